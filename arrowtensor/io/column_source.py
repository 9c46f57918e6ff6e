"""One column of a dataset, as a Source of raw rows."""

from __future__ import annotations

import heapq
from abc import abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..graph.source import Meter, Source
from ..memory.buffers import Array
from ..memory.columns import RawColumn, RawType, null_rows
from ..memory.columns.arrays import from_block, plain_type, take
from ..memory.columns.lists import conform, dense_view
from ..memory.columns.raw import Chunk
from ..memory.columns.rawtype import estimated_bytes, has_fixed_size
from ..memory.columns.unify import convert
from ..memory.errors import DTypeError

if TYPE_CHECKING:
    from .dataset import Dataset

_BATCH_BYTES = 1 << 22
_SAMPLED_GROUPS = 8


class Piece(NamedTuple):
    """Rows `start` to `stop` of a row group, which begins at `first_row` of its file."""

    shard: int
    group: int
    first_row: int
    start: int
    stop: int
    origin: int  # the group's first row in the dataset


class ColumnSource(Source):
    """A top-level column, a member of a struct, or a hive key. Files that lack it give nulls."""

    is_stored = True

    def __init__(self, dataset: Dataset, path: tuple[str, ...], itemsize: int = 0) -> None:
        self.dataset, self.path = dataset, path
        self.shape = (dataset.num_rows,)
        self.label = f'column "{".".join(path)}" of {dataset.label}'
        self._stored, found = dataset.types(path)
        itemsize = itemsize or self._measure(found.field.type)
        self.dtype = RawType(found.field, itemsize, found.origin, found.conflict)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.dataset, self.path, self.dtype.itemsize)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, ColumnSource)
            and self.path == other.path
            and self.dataset == other.dataset
        )

    def __hash__(self) -> int:
        return hash((self.dataset.digest, self.path))

    def child(self, name: str) -> ColumnSource:
        """A member of this struct column. Only that member is read."""
        return self.dataset.column((*self.path, name))

    def _measure(self, type_: pa.DataType) -> int:
        """The bytes of a row: from its type if that tells, else from a sample of row groups."""
        if has_fixed_size(type_):
            return estimated_bytes(type_)
        zones, groups = self.dataset.zones, self.dataset.groups
        sizes = [estimated_bytes(type_, list_length=1)]
        for zone in range(0, len(groups), len(groups) // _SAMPLED_GROUPS + 1):
            shard, group, _ = groups[zone]
            if self._stored_type(shard):
                size = self.dataset.shards[shard].column_bytes(self.path, group)
                sizes.append(size // (zones[zone + 1] - zones[zone]))
        return max(sizes)

    @property
    def is_stored_as_typed(self) -> bool:
        """Whether every file has the column, in the type that they share."""
        return not self.dtype.conflict and all(stored == self.dtype for stored in self._stored)

    def _stored_type(self, shard: int) -> RawType | None:
        return self._stored[self.dataset.schema_numbers[shard]]

    def _pieces(self, start: int, stop: int) -> Iterator[Piece]:
        zones = self.dataset.zones
        if start < stop:
            for zone in range(bisect_right(zones, start) - 1, bisect_left(zones, stop)):
                first, last = max(start, zones[zone]), min(stop, zones[zone + 1])
                origin = zones[zone]
                yield Piece(*self.dataset.groups[zone], first - origin, last - origin, origin)

    def read(self, start: int, stop: int, meter: Meter) -> Iterator[RawColumn]:
        self.dtype.raise_conflict()
        numbers = self.dataset.schema_numbers
        for number, pieces in groupby(self._pieces(start, stop), lambda at: numbers[at.shard]):
            read = self._read_stored if self._stored[number] else self._read_constant
            yield from read(pieces, meter)

    @abstractmethod
    def _read_stored(self, pieces: Iterable[Piece], meter: Meter) -> Iterator[RawColumn]:
        """The rows of pieces whose files have one schema."""

    def _read_constant(self, pieces: Iterable[Piece], meter: Meter) -> Iterator[RawColumn]:
        for piece in pieces:
            for start, stop in self._batches(piece):
                values = self._constant(piece.shard, stop - start)
                yield self._raw(values, piece.shard, piece.first_row + start)

    def _batches(self, piece: Piece) -> Iterator[tuple[int, int]]:
        step = max(1, _BATCH_BYTES // self.dtype.itemsize)
        for start in range(piece.start, piece.stop, step):
            yield start, min(start + step, piece.stop)

    def _raw(self, values: Any, shard: int, first_row: int) -> RawColumn:
        return RawColumn(values, self.dtype, self.dataset.shards[shard].file.path, first_row)

    def _converted(self, column: RawColumn, shard: int) -> RawColumn:
        """Rows in their file's type, now in the dataset's."""
        stored = self._stored_type(shard)
        if stored is None or stored == self.dtype:
            return column
        chunks: list[Chunk] = []
        for chunk in column.chunks:
            try:
                chunks.append(chunk.with_values(convert(chunk, stored, self.dtype)))
            except pa.ArrowException as error:
                raise self._misfit(chunk.path, error) from None
        return RawColumn.from_chunks(chunks, self.dtype)

    def _misfit(self, place: str, error: Exception) -> DTypeError:
        return DTypeError(
            f'column "{self.dtype.field.name}" of {place} does not fit {self.dtype}, the type '
            f"that its files share ({error}); scan them apart"
        )

    @cached_property
    def _constants(self) -> pa.Array | None:
        """Each shard's hive value. Where some files store the column, it takes their type."""
        values = self.dataset.partition_values(self.path, as_text=any(self._stored))
        type_ = self.dtype.field.type
        try:
            return None if values is None else conform(values.cast(plain_type(type_)), type_)
        except pa.ArrowException as error:
            raise self._misfit(f"the folder names in {self.dataset.label}", error) from None

    def _constant(self, shard: int, count: int) -> pa.Array | Array:
        if self._constants is None:
            return pa.nulls(count, self.dtype.field.type)
        if (number := dense_view(self._constants, shard, shard + 1)) is not None:
            return number.repeat(count)
        return take(self._constants, from_block(np.full(count, shard, np.int32)))

    def zones(self) -> Sequence[int]:
        return self.dataset.zones

    def cuts(self, start: int, stop: int) -> Sequence[int] | None:
        piece = next(self._pieces(start, stop), None)
        if piece is None or not self._stored_type(piece.shard):
            return None
        cuts = self.dataset.shards[piece.shard].cuts(self.path, piece.group)
        if cuts is None:
            return None
        return [start - piece.start + cut for cut in cuts if piece.start < cut < piece.stop]

    def bounds(self, start: int, stop: int) -> RawColumn | None:
        pieces = list(self._pieces(start, stop))
        if len(pieces) != 1 or self.dtype.conflict:
            return None
        shard, group, *_ = pieces[0]
        if not self._stored_type(shard):
            column = self._raw(self._constant(shard, 2), shard, 0)
            return None if null_rows(column)[0] else column
        values = self.dataset.shards[shard].bounds(self.path, group)
        try:
            return None if values is None else self._converted(self._raw(values, shard, 0), shard)
        except DTypeError:  # a bound need not be one of the values, so it may not fit where they do
            return None

    def reader_bytes(self, start: int, stop: int) -> int:
        stored = (piece for piece in self._pieces(start, stop) if self._stored_type(piece.shard))
        longest = heapq.nlargest(_SAMPLED_GROUPS, stored, lambda piece: piece.stop - piece.start)
        sizes = (self.dataset.shards[p.shard].reader_bytes(self.path, p.group) for p in longest)
        return max(sizes, default=0)
