"""Ways to find the leading components: directly, or in passes over the data."""
