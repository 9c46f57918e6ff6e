"""What the footer says about one column chunk, and what that means for reading it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pyarrow as pa

from ..stored import Damaged, StoredFile
from .footer import Footer
from .thrift import member

BATCH_BYTES = 1 << 20

BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED_BYTES = range(8)
_WIDTHS = {BOOLEAN: 1, INT32: 4, INT64: 8, INT96: 12, FLOAT: 4, DOUBLE: 8}
_CODECS = {
    "UNCOMPRESSED": "none",
    "SNAPPY": "snappy",
    "ZSTD": "zstd",
    "GZIP": "gzip",
    "BROTLI": "brotli",
    "LZ4": "lz4_raw",  # pyarrow has no name for the older, framed kind
    "LZ4_RAW": "lz4_raw",
}


class Unsuited(Exception):
    """The rows that come next are valid, but need a more general reader."""


class Chunk:
    """One leaf of one row group. `type_` is the Arrow type of the column that it stores."""

    def __init__(
        self, file: StoredFile, footer: Footer, leaf: int, group: int, type_: pa.DataType
    ) -> None:
        self.file, self.footer, self.key = file, footer, (leaf, group)
        self.leaf, self.rows = footer.leaves[leaf], footer.group_rows[group]
        self.metadata = metadata = footer.metadata.row_group(group).column(leaf)
        self.entries: int = metadata.num_values  # levels: values, nulls and empty lists
        self.size: int = metadata.total_uncompressed_size
        self.codec = _CODECS.get(metadata.compression)
        self.data_start: int = metadata.data_page_offset
        self.start = self.data_start
        if 0 < (metadata.dictionary_page_offset or 0) < self.data_start:
            self.start = metadata.dictionary_page_offset
        self.end: int = self.start + metadata.total_compressed_size
        if not 0 <= self.start <= self.end <= footer.data_end or self.size < 0:
            raise Damaged("a column chunk lies outside the file")
        if self.entries < self.rows:
            raise Damaged("a column chunk has fewer values than its row group has rows")

        self.physical: int = member(self.leaf.element, 1, int)
        # The bytes of one stored value, or 0 where they vary.
        self.width: int = _WIDTHS.get(self.physical, 0)
        if self.physical == FIXED_BYTES:
            self.width = member(self.leaf.element, 2, int)

        self.list_types: list[pa.DataType] = []
        while isinstance(type_, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
            self.list_types.append(type_)
            type_ = type_.value_type
        self.value_type = type_
        self.depth = len(self.leaf.item_levels)
        self.lengths = [getattr(level, "list_size", None) for level in self.list_types]
        self.dtypes = _number_dtypes(type_, self.physical, self.width)
        # What the many readers of one huge page work out only once.
        self.snappy_maps: dict[int, Any] = {}
        self.proofs: dict[tuple[int, int], tuple[tuple[int, ...], int]] = {}

    @property
    def is_simple(self) -> bool:
        """Whether the column is lists around one plain type, in a codec that we can undo."""
        return (
            self.codec is not None
            and len(self.list_types) == self.depth
            and 0 not in self.lengths
            and not pa.types.is_nested(self.value_type)
        )

    @property
    def row_entries(self) -> int | None:
        """How many values a row has if all are alike. None if the counts rule that out."""
        if not self.is_simple or not self.rows:
            return None
        known = math.prod(length or 1 for length in self.lengths)
        if None not in self.lengths:
            return known if known <= self.entries else None
        return None if self.entries % (self.rows * known) else self.entries // self.rows

    @property
    def is_uniform_by_count(self) -> bool:
        """No row of a fixed-size type has more entries than its size, so the total is a proof."""
        return None not in self.lengths and self.entries == self.rows * (self.row_entries or 0)


def _number_dtypes(
    type_: pa.DataType, physical: int, width: int
) -> tuple[np.dtype[Any], np.dtype[Any]] | None:
    """For numbers and bools, the dtype that pages hold and the column's own."""
    if pa.types.is_boolean(type_) and physical == BOOLEAN:
        return np.dtype(bool), np.dtype(bool)
    if pa.types.is_integer(type_) and physical in (INT32, INT64):
        kind = "i" if pa.types.is_signed_integer(type_) else "u"
        return np.dtype(f"<{kind}{width}"), np.dtype(f"{kind}{type_.byte_width}")
    if pa.types.is_floating(type_) and type_.byte_width == width:
        return np.dtype(f"<f{width}"), np.dtype(f"f{width}")
    return None
