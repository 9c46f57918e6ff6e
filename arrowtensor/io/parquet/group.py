"""One column of one row group, and the choice of a reader for it."""

from __future__ import annotations

import threading
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeAlias

import pyarrow as pa

from ...graph.source import Landing, Meter
from ...memory.buffers import Array
from ..stored import naming
from .chunk import BATCH_BYTES, DENSE_BATCH_BYTES, Chunk, Unsuited
from .dense import read_dense
from .fallback import read_chunks, read_pages
from .footer import Footer
from .index import Index, build_index, unindexed
from .irregular import read_irregular
from .pages import HUGE_PAGE_BYTES
from .ranges import REMOTE_AHEAD, open_ranges
from .schema import BOOLEAN, Column
from .statistics import decoded_bytes

Batch: TypeAlias = pa.Array | Array


class GroupReader:
    """Chooses how to read one column of one row group, and keeps what reads have learnt."""

    def __init__(self, footer: Footer, column: Column, group: int) -> None:
        self._file, self._column = footer.file, column
        self._rows = footer.group_rows[group]
        self.chunks = [Chunk(footer, leaf, group) for leaf in column.leaves]
        self._index: Index | None = None
        self._lock = threading.Lock()
        self._stored = sum(chunk.end - chunk.start for chunk in self.chunks)
        self._scans_pages = len(self.chunks) == 1 and _repays_scan(self.chunks[0])
        self._reads_levels = len(self.chunks) == 1 and self.chunks[0].needs_level_reader

    @cached_property
    def decoded_bytes(self) -> int:
        """About how much memory the rows take."""
        with naming(self._file):
            return sum(map(decoded_bytes, self.chunks))

    def _indexed(self, meter: Meter) -> Index:
        with self._lock, naming(self._file):
            if self._index is None:
                self._index = build_index(self.chunks[0], meter)
            return self._index

    def _index_for(self, start: int, stop: int, meter: Meter) -> Index:
        # Not by whether the index is cached: batches must not depend on what was read before.
        is_all = stop - start == self._rows
        is_one_request = self._file.is_remote and self._stored < BATCH_BYTES // 4
        return unindexed(self.chunks[0]) if is_all or is_one_request else self._indexed(meter)

    def cuts(self) -> list[int]:
        """The rising rows at which a read can begin cheaply."""
        # The pages of several leaves do not begin at the same rows.
        if len(self.chunks) != 1 or not self._rows:
            return []
        return self._indexed(Meter()).cuts(whole_rows=not self._scans_pages)

    def held_bytes(self) -> int:
        """About the most memory that one reader holds at once."""
        if len(self.chunks) != 1 or self._file.is_remote or not self._rows:
            pages = sum(unindexed(chunk).page_bytes for chunk in self.chunks)
        elif self._index or self.chunks[0].size > 4 * HUGE_PAGE_BYTES:
            pages = self._indexed(Meter()).page_bytes
        else:
            pages = self.chunks[0].size + self._stored  # it may be one page
        ahead = len(self.chunks) * (2 * REMOTE_AHEAD if self._file.is_remote else BATCH_BYTES)
        return pages + min(self._stored, ahead) + min(self.decoded_bytes, 2 * DENSE_BATCH_BYTES)

    def read(
        self, start: int, stop: int, meter: Meter, landing: Landing | None = None
    ) -> Generator[Batch, None, None]:
        """Each reader takes over at the row where the one before it gave up."""
        scans: list[Any] = [partial(read_dense, landing=landing)] if self._scans_pages else []
        if self._reads_levels or (scans and self.chunks[0].leaf.depth):
            scans.append(read_irregular)
        for scan in scans:
            index = self._index_for(start, stop, meter)
            if scan is read_irregular and not self._reads_levels and not index.splits_rows:
                break  # pyarrow is quicker, where it can begin at any page
            first, last = index.span(start, stop)
            if not first.row:
                first = first._replace(offset=self.chunks[0].start)  # with the dictionary
            with open_ranges(self._file, meter, last.offset) as ranges, suppress(Unsuited):
                for batch in scan(self.chunks[0], ranges, first, last, start, stop):
                    meter.readers.add("pages")
                    start += len(batch)
                    yield batch
                return
        yield from self._read_with_pyarrow(start, stop, meter)

    def _read_with_pyarrow(self, start: int, stop: int, meter: Meter) -> Iterator[pa.Array]:
        meter.readers.add("pyarrow")
        column, rows, row_bytes = self._column, range(start, stop), self.decoded_bytes / self._rows
        if len(self.chunks) > 1 or len(rows) == self._rows:
            return read_chunks(column, self.chunks, rows, row_bytes, meter)
        index = self._index_for(start, stop, meter)
        return read_pages(column, self.chunks[0], index, rows, row_bytes, meter)


def _repays_scan(chunk: Chunk) -> bool:
    """Lists of numbers do. pyarrow is as quick on flat columns of codes, nulls or bits."""
    leaf = chunk.leaf
    if not chunk.is_simple or leaf.dtypes is None:
        return False
    is_mostly_plain = leaf.physical != BOOLEAN and chunk.size >= chunk.entries * leaf.width
    has_dictionary = chunk.start < chunk.data_start
    return leaf.depth > 0 or (is_mostly_plain and not has_dictionary)
