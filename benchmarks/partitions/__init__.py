"""Tables that exceed memory: beside DuckDB and Spark, as they grow, and on Dask."""
