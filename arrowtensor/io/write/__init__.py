"""Writers: a stream of Arrow record batches into a Parquet or IPC file, or a folder of parts."""

from .destination import Destination, Part, write

__all__ = ["Destination", "Part", "write"]
