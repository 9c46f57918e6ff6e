"""The public functions, a file per section of the Array API standard."""
