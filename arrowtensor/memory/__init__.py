"""Errors, dtypes, buffers, and the conversions between Arrow and NumPy."""
