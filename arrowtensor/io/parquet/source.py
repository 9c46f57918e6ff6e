"""A column of Parquet files, as a Source."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby, islice

import pyarrow as pa

from ...graph.source import Landing, Meter
from ...memory.buffers import Array
from ...memory.columns import RawColumn
from ...memory.columns.lists import dense_view
from ...memory.columns.raw import Chunk as RawChunk
from ..column_source import ColumnSource, Piece
from .small import RUN_BYTES, Group, read_small

# Pieces that are read together. One that is not a whole small row group has None, and is alone.
_Run = list[tuple[Piece, Group | None]]
_SLOW_CODECS = ("zstd", "gzip", "brotli")


class ParquetColumnSource(ColumnSource):
    """Reads runs of small row groups together, across files, and any other group by itself."""

    _landing: Landing | None = None

    def landing_in(self, landing: Landing) -> ColumnSource:
        source = object.__new__(type(self))
        vars(source).update(vars(self), _landing=landing)
        return source

    @cached_property
    def is_slow(self) -> bool:  # type: ignore[override]
        first = next(self._pieces(0, self.shape[0]), None)
        if first is None or not self._stored_type(first.shard):
            return False
        return self.dataset.shards[first.shard].codec(self.path, first.group) in _SLOW_CODECS

    def reader_bytes(self, start: int, stop: int) -> int:
        # A run holds its stored bytes, their values, and perhaps a copy of one of them.
        run = 3 * min((stop - start) * self.dtype.itemsize, RUN_BYTES)
        has_several = len(list(islice(self._pieces(start, stop), 2))) > 1
        return max(super().reader_bytes(start, stop), run if has_several else 0)

    def _read_stored(self, pieces: Iterable[Piece], meter: Meter) -> Iterator[RawColumn]:
        for run in self._runs(pieces):
            groups = [group for _, group in run if group]
            array = read_small(groups, meter) if groups else None
            if array is not None:
                yield self._together([piece for piece, _ in run], array)
            else:
                for piece, _ in run:
                    yield from self._read_alone(piece, meter)

    def _runs(self, pieces: Iterable[Piece]) -> Iterator[_Run]:
        run: _Run = []
        last, nbytes = None, 0
        for piece in pieces:
            rows = piece.stop - piece.start
            group = self.dataset.shards[piece.shard].small_group(self.path, piece.group, rows)
            # No run is longer than the rows before it, so that a `head` reads little in vain.
            has_room = run and nbytes < RUN_BYTES and piece.origin < 2 * run[0][0].origin
            if run and not (group and last and has_room and group.can_follow(last)):
                yield run
                run, nbytes = [], 0
            run.append((piece, group))
            last = group
            nbytes += max(group.nbytes, rows * self.dtype.itemsize) if group else 0
        yield run

    def _together(self, pieces: list[Piece], array: pa.Array | Array) -> RawColumn:
        """The rows of a run, as one chunk for each file."""
        values = self._landed(array, pieces[0].shard, pieces[0].origin)
        chunks, start = [], 0
        for number, (first, *others) in groupby(pieces, lambda piece: piece.shard):
            stop = start + first.stop + sum(piece.stop for piece in others)
            path = self.dataset.shards[number].file.path
            chunks.append(RawChunk(values, start, stop, path, first.first_row - start))
            start = stop
        return self._converted(RawColumn.from_chunks(chunks, self.dtype), pieces[0].shard)

    def _read_alone(self, piece: Piece, meter: Meter) -> Iterator[RawColumn]:
        number, group, first_row, row, stop, origin = piece
        shard, landing = self.dataset.shards[number], self._landing_for(number, origin)
        for values in shard.read(self.path, group, row, stop, meter, landing):
            if isinstance(values, pa.NumericArray):
                values = self._landed(values, number, origin + row)
            yield self._converted(self._raw(values, number, first_row + row), number)
            row += len(values)

    def _landing_for(self, shard: int, origin: int) -> Landing | None:
        """The landing for rows counted from `origin`, unless they have yet to be converted."""
        landing = self._landing
        if landing is None or self._stored_type(shard) != self.dtype:
            return None
        return lambda row, shape, dtype: landing(origin + row, shape, dtype)

    def _landed(self, values: pa.Array | Array, shard: int, row: int) -> pa.Array | Array:
        """Dense numbers that pyarrow decoded, moved to their place while they are in cache."""
        numbers = dense_view(values, 0, len(values)) if isinstance(values, pa.Array) else values
        if numbers is None or not numbers.size:
            return values
        landing = self._landing_for(shard, row)
        place = landing(0, numbers.shape, numbers.dtype) if landing else None
        if place is None:
            return numbers
        place[...] = numbers
        return place
