"""One Parquet file, read by column, row group and range of rows."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from typing import Any, TypeAlias

import pyarrow as pa

from ...graph.source import Landing, Meter
from ...memory.buffers import Array
from ...memory.errors import BoundsError, ColumnError
from ..listing import fetch_all
from ..stored import StoredFile, naming
from .chunk import BATCH_BYTES, DENSE_BATCH_BYTES, Chunk, Unsuited
from .dense import read_dense
from .fallback import ShownFile, read_with_pyarrow, show_pages
from .footer import Footer, read_footer
from .index import Index, build_index, unindexed
from .irregular import read_irregular
from .pages import HUGE_PAGE_BYTES
from .ranges import REMOTE_AHEAD, open_ranges
from .schema import BOOLEAN, Column, Path
from .small import Group, small_group
from .statistics import chunk_bounds, decoded_bytes

Batch: TypeAlias = pa.Array | Array

_WIDE_LEAVES = 200  # opening pyarrow's reader takes time for every column of the file


def open_shards(files: Sequence[StoredFile]) -> list[ParquetShard]:
    """Read the files' footers. Neighbours with one schema share the work on it."""
    stored = fetch_all(read_footer, files, any(file.is_remote for file in files))
    shards, like = [], None
    for file, data in zip(files, stored, strict=True):
        footer = Footer(file, data, like)
        if like is None or like.schema is not footer.schema:
            like = footer
        shards.append(ParquetShard(footer))
    return shards


class ParquetShard:
    """A Parquet file whose footer has been read. It is thread-safe, and pickles as its name.

    A `column` is a tuple of names: a top-level column, or a path into structs.
    """

    def __init__(self, footer: Footer) -> None:
        self.__setstate__(footer.file)
        self._footer = footer

    def __getstate__(self) -> StoredFile:
        return self.file

    def __setstate__(self, file: StoredFile) -> None:
        self.file = file
        self._readers: dict[tuple[Path, int], _GroupReader] = {}

    @cached_property
    def _footer(self) -> Footer:
        return Footer(self.file, read_footer(self.file))

    @property
    def schema(self) -> pa.Schema:
        """The Arrow schema. A stored extension type is its storage type, with tags on the field."""
        return self._footer.arrow_schema

    @property
    def fields(self) -> pa.Schema:
        """The schema without the file's metadata. Files that are alike give the same object."""
        return self._footer.schema.arrow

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

    def small_group(self, path: Path, group: int, rows: int) -> Group | None:
        """The group's chunks, if `rows` is all its rows and it is best read along with others."""
        footer, column = self._footer, self._column(path)
        if rows != footer.group_rows[group]:
            return None
        with naming(self.file):
            return small_group(column, [Chunk(footer, leaf, group) for leaf in column.leaves])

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

    def _column(self, path: Path) -> Column:
        column = self._footer.schema.columns.get(path)
        if column is None:
            raise ColumnError(f"{self.file.path}: there is no column {'.'.join(path)!r}")
        return column

    def _reader(self, path: Path, group: int) -> _GroupReader:
        if (path, group) not in self._readers:
            with naming(self.file):
                reader = _GroupReader(self._footer, self._column(path), group)
            self._readers.setdefault((path, group), reader)
        return self._readers[path, group]


class _GroupReader:
    """Chooses how to read one column of one row group, and keeps what reads have learnt."""

    def __init__(self, footer: Footer, column: Column, group: int) -> None:
        self._file, self._footer, self._column, self._group = footer.file, footer, column, group
        self._rows = footer.group_rows[group]
        self.chunks = [Chunk(footer, leaf, group) for leaf in column.leaves]
        self._index: Index | None = None
        self._lock = threading.Lock()
        is_simple = len(self.chunks) == 1 and self.chunks[0].is_simple
        self._scans_pages = is_simple and _repays_scan(self.chunks[0])
        self._reads_levels = is_simple and self.chunks[0].needs_level_reader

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
        if self._reads_levels or (self._scans_pages and self.chunks[0].leaf.depth):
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
        with open_ranges(file, meter, 0) as ranges, ExitStack() as stack:
            source: Any
            rows = range(start, stop)
            is_direct = stop - start == self._rows and not file.is_remote
            if is_direct:  # pyarrow then reads with no call into Python, and so without the GIL
                source = stack.enter_context(pa.OSFile(file.path))
                meter.bytes_read += sum(chunk.end - chunk.start for chunk in self.chunks)
            elif index is None:
                source = ShownFile(ranges, 0, [(0, file.size)])
            else:
                first, last = index.span(start, stop, whole_rows=True)
                source = show_pages(self.chunks[0], index, ranges, first, last)
                rows = range(start - first.row, stop - first.row)
            for batch in read_with_pyarrow(
                self._footer, source, self._column, self._group, rows, row_bytes
            ):
                if is_direct:
                    file.check()
                yield batch


def _repays_scan(chunk: Chunk) -> bool:
    """Lists of numbers do. pyarrow is as quick on flat columns of codes, nulls or bits."""
    if chunk.leaf.dtypes is None or chunk.leaf.depth:
        return chunk.leaf.dtypes is not None
    is_mostly_plain = (
        chunk.leaf.physical != BOOLEAN and chunk.size >= chunk.entries * chunk.leaf.width
    )
    has_dictionary = chunk.start < chunk.data_start
    return is_mostly_plain and (
        not has_dictionary or len(chunk.footer.schema.tree.nodes) > _WIDE_LEAVES
    )
