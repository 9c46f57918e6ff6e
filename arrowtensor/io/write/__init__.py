"""Writers: a stream of Arrow record batches into a Parquet or IPC file, or a folder of parts."""

from .destination import Destination, write
from .parts import Part

__all__ = ["Destination", "Part", "write"]
