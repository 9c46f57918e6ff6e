"""One Parquet file, read by column, row group and range of rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import pyarrow as pa

from ...graph.source import Landing, Meter
from ...memory.errors import BoundsError, ColumnError
from ..listing import fetch_all
from ..stored import StoredFile, naming
from .chunk import Chunk
from .footer import Footer, read_footer
from .group import Batch, GroupReader
from .members import MemberReader, reader_for
from .schema import Column, Path
from .small import Group, small_group
from .statistics import chunk_bounds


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
        self.footer = footer

    def __getstate__(self) -> StoredFile:
        return self.file

    def __setstate__(self, file: StoredFile) -> None:
        self.file = file
        self._readers: dict[tuple[Path, int], GroupReader | MemberReader] = {}

    @cached_property
    def footer(self) -> Footer:
        """Read again, if the shard was pickled."""
        return Footer(self.file, read_footer(self.file))

    @property
    def schema(self) -> pa.Schema:
        """The Arrow schema. A stored extension type is its storage type, with tags on the field."""
        return self.footer.arrow_schema

    @property
    def fields(self) -> pa.Schema:
        """The schema without the file's metadata. Files that are alike give the same object."""
        return self.footer.schema.arrow

    @property
    def group_rows(self) -> list[int]:
        """The number of rows in each row group."""
        return self.footer.group_rows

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
        footer, column = self.footer, self._column(path)
        if rows != footer.group_rows[group]:
            return None
        with naming(self.file):
            return small_group(column, [Chunk(footer, leaf, group) for leaf in column.leaves])

    def cuts(self, column: Path, group: int) -> list[int] | None:
        """The rising rows inside the group at which a read can begin cheaply."""
        return self._reader(column, group).cuts()

    def bounds(self, column: Path, group: int) -> pa.Array | None:
        """[min, max] of a flat column, NaN aside. None without proof, or if it may hold a null."""
        with naming(self.file):
            leaves = self._column(column).leaves
            return chunk_bounds(Chunk(self.footer, leaves[0], group)) if len(leaves) == 1 else None

    def codec(self, column: Path, group: int) -> str | None:
        """How the last of the column's chunks in that group is compressed."""
        with naming(self.file):
            return Chunk(self.footer, self._column(column).leaves[-1], group).codec

    def column_bytes(self, column: Path, group: int) -> int:
        """About how much memory the group's rows of this column take, decoded."""
        return self._reader(column, group).decoded_bytes

    def reader_bytes(self, column: Path, group: int) -> int:
        """About the most memory that one reader of this column and group holds at once."""
        return self._reader(column, group).held_bytes()

    def _column(self, path: Path) -> Column:
        column = self.footer.schema.columns.get(path)
        if column is None:
            raise ColumnError(f"{self.file.path}: there is no column {'.'.join(path)!r}")
        return column

    def _reader(self, path: Path, group: int) -> GroupReader | MemberReader:
        if (path, group) not in self._readers:
            with naming(self.file):
                reader = reader_for(self.footer, self._column(path), group)
            self._readers.setdefault((path, group), reader)
        return self._readers[path, group]
