"""Reading and writing one Parquet file."""
