"""What the footer says about one column chunk, and what that means for reading it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pyarrow as pa

from ..stored import Damaged, StoredFile
from .footer import Footer
from .thrift import Struct, member

BATCH_BYTES = 1 << 20
DENSE_BATCH_BYTES = 1 << 22  # as large as a block, so that a step takes several pages in one call

BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED_BYTES = range(8)
_WIDTHS = {BOOLEAN: 1, INT32: 4, INT64: 8, INT96: 12, FLOAT: 4, DOUBLE: 8}
_CODECS = {0: "none", 1: "snappy", 2: "gzip", 4: "brotli", 6: "zstd", 7: "lz4_raw"}


class Unsuited(Exception):
    """The rows that come next are valid, but need a more general reader."""


class Chunk:
    """One leaf of one row group. `type_` is the Arrow type of the column that it stores."""

    def __init__(
        self, file: StoredFile, footer: Footer, leaf: int, group: int, type_: pa.DataType
    ) -> None:
        self.file, self.footer = file, footer
        self.leaf, self.rows = footer.leaves[leaf], footer.group_rows[group]
        record = footer.records.get(leaf, self.leaf.path, group)
        metadata = member(record, 3, dict)
        self.codec = _CODECS.get(member(metadata, 4, int))
        self.entries: int = member(metadata, 5, int)  # levels: values, nulls and empty lists
        self.size: int = member(metadata, 6, int)  # of the pages, decompressed
        self.statistics: Struct = member(metadata, 12, dict, {})
        self.offset_index: tuple[int, int] = member(record, 4, int, 0), member(record, 5, int, 0)
        self.data_start: int = member(metadata, 9, int)
        self.start: int = min(self.data_start, member(metadata, 11, int, 0) or self.data_start)
        self.end: int = self.start + member(metadata, 7, int)
        if self.end > footer.data_end:
            raise Damaged("a column chunk lies outside the file")
        if self.entries < self.rows or (self.entries > self.rows and not self.leaf.item_levels):
            raise Damaged(f"a column has {self.entries} values for {self.rows} rows")

        self.physical: int = member(self.leaf.element, 1, int)
        if member(metadata, 1, int) != self.physical:
            raise Damaged("a column chunk has another type than the schema gives it")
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
        self.headers: dict[int, Any] = {}  # the pages that indexing found, by offset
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
