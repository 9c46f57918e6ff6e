"""One Parquet file, read by column, row group and range of rows."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeAlias

import pyarrow as pa

from ...graph.source import Landing, Meter
from ...memory.buffers import Array
from ...memory.errors import BoundsError
from ..stored import StoredFile, naming
from .chunk import BATCH_BYTES, BOOLEAN, DENSE_BATCH_BYTES, Chunk, Unsuited
from .dense import read_dense
from .fallback import ShownFile, read_with_pyarrow, show_pages
from .footer import Column, Footer
from .index import Index, build_index, unindexed
from .irregular import read_irregular
from .pages import HUGE_PAGE_BYTES
from .ranges import REMOTE_AHEAD, open_ranges
from .statistics import chunk_bounds, decoded_bytes

Path = tuple[str, ...]
Batch: TypeAlias = pa.Array | Array

_WIDE_LEAVES = 200  # opening pyarrow's reader takes time for every column of the file


class ParquetShard:
    """A Parquet file whose footer has been read. It is thread-safe, and pickles as its name.

    A `column` is a tuple of names: a top-level column, or a path into structs.
    """

    def __init__(self, file: StoredFile) -> None:
        self.__setstate__(file)
        self._footer = Footer(file)

    def __getstate__(self) -> StoredFile:
        return self.file

    def __setstate__(self, file: StoredFile) -> None:
        self.file = file
        self._readers: dict[tuple[Path, int], _GroupReader] = {}

    @cached_property
    def _footer(self) -> Footer:
        return Footer(self.file)

    @property
    def schema(self) -> pa.Schema:
        """The Arrow schema. A stored extension type is its storage type, with tags on the field."""
        return self._footer.schema

    @property
    def group_rows(self) -> list[int]:
        """The number of rows in each row group."""
        return self._footer.group_rows

    def read(
        self,
        column: Path,
        group: int,
        start: int,
        stop: int,
        meter: Meter,
        landing: Landing | None = None,
    ) -> Iterator[Batch]:
        """Rows `start` to `stop` of a row group, in batches of a few megabytes.

        A batch is an Arrow array of the column's type or, where rows of numbers are proved dense
        and uniform, an aligned ndarray with one axis for the rows and one for each list level.
        """
        rows = self.group_rows[group]
        if not 0 <= start <= stop <= rows:
            raise BoundsError(f"{self.file.path}: rows {start}:{stop} are not in a group of {rows}")
        if start < stop:
            meter.row_groups.add((self.file.path, group))
            with naming(self.file):
                yield from self._reader(column, group).read(start, stop, meter, landing)

    def cuts(self, column: Path, group: int) -> list[int] | None:
        """The rising rows inside the group at which a read can begin cheaply."""
        return self._reader(column, group).cuts()

    def bounds(self, column: Path, group: int) -> pa.Array | None:
        """[min, max] of a flat column, NaN aside. None without proof, or if it may hold a null."""
        chunks = self._reader(column, group).chunks
        with naming(self.file):
            return chunk_bounds(chunks[0]) if len(chunks) == 1 else None

    def column_bytes(self, column: Path, group: int) -> int:
        """About how much memory the group's rows of this column take, decoded."""
        return self._reader(column, group).decoded_bytes

    def reader_bytes(self, column: Path, group: int) -> int:
        """About the most memory that one reader of this column and group holds at once."""
        return self._reader(column, group).held_bytes()

    def _reader(self, path: Path, group: int) -> _GroupReader:
        if (path, group) not in self._readers:
            with naming(self.file):
                reader = _GroupReader(self.file, self._footer, self._footer.column(path), group)
            self._readers.setdefault((path, group), reader)
        return self._readers[path, group]


class _GroupReader:
    """Chooses how to read one column of one row group, and keeps what reads have learnt."""

    def __init__(self, file: StoredFile, footer: Footer, column: Column, group: int) -> None:
        self._file, self._footer, self._column, self._group = file, footer, column, group
        self._rows = footer.group_rows[group]
        self.chunks = [Chunk(file, footer, leaf, group, column.type) for leaf in column.leaves]
        self._index: Index | None = None
        self._lock = threading.Lock()
        is_simple = len(self.chunks) == 1 and self.chunks[0].is_simple
        self._scans_pages = is_simple and _repays_scan(self.chunks[0])
        self._reads_levels = is_simple and _needs_level_reader(self.chunks[0])

    @cached_property
    def decoded_bytes(self) -> int:
        with naming(self._file):
            return sum(map(decoded_bytes, self.chunks))

    def _indexed(self, meter: Meter) -> Index:
        with self._lock, naming(self._file):
            if self._index is None:
                self._index = build_index(self.chunks[0], meter)
            return self._index

    def _index_for(self, start: int, stop: int, meter: Meter) -> Index:
        # Not by whether the index is cached: batches must not depend on what was read before.
        chunk = self.chunks[0]
        is_all = stop - start == self._rows
        is_one_request = self._file.is_remote and chunk.end - chunk.start < BATCH_BYTES // 4
        return unindexed(chunk) if is_all or is_one_request else self._indexed(meter)

    def cuts(self) -> list[int]:
        # The pages of several leaves do not begin at the same rows.
        if len(self.chunks) != 1 or not self._rows:
            return []
        return self._indexed(Meter()).cuts(whole_rows=not self._scans_pages)

    def held_bytes(self) -> int:
        stored = sum(chunk.end - chunk.start for chunk in self.chunks)
        is_large = len(self.chunks) == 1 and self.chunks[0].size > HUGE_PAGE_BYTES and self._rows
        if is_large and not self._file.is_remote:
            pages = self._indexed(Meter()).page_bytes
        else:
            pages = sum(unindexed(chunk).page_bytes for chunk in self.chunks)
        ahead = len(self.chunks) * (2 * REMOTE_AHEAD if self._file.is_remote else BATCH_BYTES)
        return pages + min(stored, ahead) + min(self.decoded_bytes, 2 * DENSE_BATCH_BYTES)

    def read(self, start: int, stop: int, meter: Meter, landing: Landing | None) -> Iterator[Batch]:
        """Each reader takes over at the row where the one before it gave up."""
        scans: list[Any] = [partial(read_dense, landing=landing)] if self._scans_pages else []
        if self._reads_levels or (self._scans_pages and self.chunks[0].depth):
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
        meter.readers.add("pyarrow")
        yield from self._read_with_pyarrow(start, stop, meter)

    def _read_with_pyarrow(self, start: int, stop: int, meter: Meter) -> Iterator[pa.Array]:
        file, row_bytes = self._file, self.decoded_bytes / self._rows
        index = self._index_for(start, stop, meter) if len(self.chunks) == 1 else None
        with open_ranges(file, meter, 0) as ranges:
            source: Any
            is_direct = stop - start == self._rows and not file.is_remote
            if is_direct:  # pyarrow then reads with no call into Python, and so without the GIL
                source, rows = ranges.handle, range(start, stop)
                meter.bytes_read += sum(chunk.end - chunk.start for chunk in self.chunks)
            elif index is None:
                source, rows = ShownFile(ranges, 0, [(0, file.size)]), range(start, stop)
            else:
                first, last = index.span(start, stop, whole_rows=True)
                source = show_pages(self.chunks[0], index, ranges, first, last)
                rows = range(start - first.row, stop - first.row)
            for batch in read_with_pyarrow(
                self._footer, source, self._column, self._group, rows, row_bytes, file.is_remote
            ):
                if is_direct:
                    file.check()
                yield batch


def _repays_scan(chunk: Chunk) -> bool:
    """Lists of numbers do. pyarrow is as quick on flat columns of codes, nulls or bits."""
    if chunk.dtypes is None or chunk.depth:
        return chunk.dtypes is not None
    is_mostly_plain = chunk.physical != BOOLEAN and chunk.size >= chunk.entries * chunk.width
    has_dictionary = chunk.start < chunk.data_start
    return is_mostly_plain and (not has_dictionary or len(chunk.footer.leaves) > _WIDE_LEAVES)


def _needs_level_reader(chunk: Chunk) -> bool:
    """pyarrow fails on DuckDB's NULL arrays and, up to version 25, on null fixed-size lists."""
    if not chunk.depth or chunk.statistics.get(3) == 0:
        return False
    return chunk.footer.is_from_duckdb or (chunk.dtypes is not None and any(chunk.lengths))
