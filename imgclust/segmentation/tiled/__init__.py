"""Cutting an image into blocks, and running on them in memory or through Dask."""
