"""Tables that are not in memory: Parquet files, and frames on Dask workers."""
