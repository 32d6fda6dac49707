"""HDF5, NeXus and Zarr arrays, which are read lazily."""
