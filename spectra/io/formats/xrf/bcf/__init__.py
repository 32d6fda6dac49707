"""Bruker .bcf maps: the `container`, the `pixels` in it, and the `reader` that joins them."""
