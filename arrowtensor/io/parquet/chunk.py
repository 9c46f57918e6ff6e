"""What the footer says about one column chunk, and what that means for reading it."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from ..stored import Damaged
from .footer import Footer
from .schema import Leaf
from .thrift import Struct, member

BATCH_BYTES = 1 << 20
DENSE_BATCH_BYTES = 1 << 22  # as large as a block, so that a step takes several pages in one call

_CODECS = {0: "none", 1: "snappy", 2: "gzip", 4: "brotli", 6: "zstd", 7: "lz4_raw"}


def rows_per_batch(rows: int, row_bytes: float) -> int:
    """The length that cuts these rows into even batches of about `DENSE_BATCH_BYTES`."""
    return -(-rows // max(round(rows * row_bytes / DENSE_BATCH_BYTES), 1))


class Unsuited(Exception):
    """The rows that come next are valid, but need a more general reader."""


class Chunk:
    """One leaf of one row group."""

    def __init__(self, footer: Footer, leaf: Leaf, group: int) -> None:
        self.file, self.footer, self.leaf = footer.file, footer, leaf
        self.group, self.rows = group, footer.group_rows[group]
        metadata = footer.records.placement(leaf, group)
        self.codec_number: int = member(metadata, 4, int)
        self.codec = _CODECS.get(self.codec_number)
        self.entries: int = member(metadata, 5, int)  # levels: values, nulls and empty lists
        self.size: int = member(metadata, 6, int)  # of the pages, decompressed
        self.data_start: int = member(metadata, 9, int)
        self.start: int = min(self.data_start, member(metadata, 11, int, 0) or self.data_start)
        self.end: int = self.start + member(metadata, 7, int)
        if self.end > footer.data_end:
            raise Damaged("a column chunk lies outside the file")
        if self.entries < self.rows or (self.entries > self.rows and not leaf.depth):
            raise Damaged(f"a column has {self.entries} values for {self.rows} rows")
        if metadata.get(1) != leaf.physical:
            raise Damaged("a column chunk has another type than the schema gives it")
        if not leaf.is_checked:
            self._check_levels()
            leaf.is_checked = True
        self.headers: dict[int, Any] = {}  # the pages that indexing found, by offset
        # What the many readers of one huge page work out only once.
        self.snappy_maps: dict[int, Any] = {}
        self.proofs: dict[tuple[int, int], tuple[tuple[int, ...], int]] = {}

    def _check_levels(self) -> None:
        """Under a damaged schema, levels change their meaning. Some writers count each level."""
        histograms = member(member(self._record, 3, dict), 16, dict, {})
        for number, most in ((2, self.leaf.depth), (3, self.leaf.max_definition)):
            if len(member(histograms, number, list, [])) not in (0, most + 1):
                raise Damaged("a column chunk has other levels than the schema gives it")

    @cached_property
    def _record(self) -> Struct:
        return self.footer.records.get(self.leaf, self.group)

    @property
    def statistics(self) -> Struct:
        """Thrift's Statistics struct, which may be empty."""
        return member(member(self._record, 3, dict), 12, dict, {})

    @property
    def offset_index(self) -> tuple[int, int]:
        """Where the offset index lies, and its size, which is 0 if there is none."""
        return member(self._record, 4, int, 0), member(self._record, 5, int, 0)

    @property
    def is_simple(self) -> bool:
        """Whether the column is lists around one plain type, in a codec that we can undo."""
        return self.codec is not None and self.leaf.is_simple

    @property
    def row_entries(self) -> int | None:
        """How many values a row has if all are alike. None if the counts rule that out."""
        if not self.is_simple or not self.rows:
            return None
        known = self.leaf.known_entries
        if self.leaf.is_fixed:
            return known if known <= self.entries else None
        return None if self.entries % (self.rows * known) else self.entries // self.rows

    @property
    def is_uniform_by_count(self) -> bool:
        """No row of a fixed-size type has more entries than its size, so the total is a proof."""
        leaf = self.leaf
        return leaf.is_fixed and self.is_simple and self.entries == self.rows * leaf.known_entries

    @property
    def needs_level_reader(self) -> bool:
        """pyarrow fails on DuckDB's NULL arrays and, up to version 25, on null fixed-size lists."""
        leaf = self.leaf
        is_fixed = leaf.dtypes is not None and any(leaf.lengths)
        is_exposed = self.footer.schema.is_from_duckdb or is_fixed
        return bool(leaf.depth) and is_exposed and self.is_simple and self.statistics.get(3) != 0
