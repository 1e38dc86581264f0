"""The process that a model runs in, and the gate's hold on it.

The gate starts a keeper (`__main__`), which forks the worker (`worker`) and outlives it.
"""
