"""Finding groups of samples, and zones along a core."""
