"""Measures tables that are too large for memory, a partition at a time, here or on Dask."""
