"""NumPy-style maths directly on Arrow and Parquet data."""
