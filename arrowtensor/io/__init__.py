"""Sources that read files, and writers."""
