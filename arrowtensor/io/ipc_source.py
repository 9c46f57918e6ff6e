"""A column of Arrow IPC files, as a Source."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby

from ..graph.source import Meter
from ..memory.columns import RawColumn
from .column_source import ColumnSource, Piece

_JOINED_BYTES = 1 << 21


class IpcColumnSource(ColumnSource):
    """Yields slices that remember their record batch, so that joining them again copies nothing."""

    @cached_property
    def is_mapped(self) -> bool:  # type: ignore[override]
        return all(
            self._stored_type(shard) == self.dtype and self.dataset.shards[shard].is_mapped(group)
            for shard, group, _ in self.dataset.groups
        )

    def _read_stored(self, pieces: Iterable[Piece], meter: Meter) -> Iterator[RawColumn]:
        """Small batches go together, since each block costs a pass more than such a batch does."""
        first, *others = pieces
        waiting: list[RawColumn] = []
        rows, before = 0, first.origin + first.start
        for column in self._slices([first, *others], meter):
            if waiting and (rows + len(column)) * self.dtype.itemsize > _JOINED_BYTES:
                yield RawColumn.concat(waiting)
                waiting, rows, before = [], 0, before + rows
            waiting.append(column)
            rows += len(column)
            if rows >= before:  # so that a `head` reads little in vain
                yield RawColumn.concat(waiting)
                waiting, rows, before = [], 0, before + rows
        if waiting:
            yield RawColumn.concat(waiting)

    def _slices(self, pieces: Iterable[Piece], meter: Meter) -> Iterator[RawColumn]:
        for number, group in groupby(pieces, lambda piece: piece.shard):
            shard, own = self.dataset.shards[number], list(group)
            arrays = shard.read_batches(self.path, [piece.group for piece in own])
            for array, piece in zip(arrays, own, strict=True):
                meter.readers.add("ipc")
                meter.row_groups.add((shard.file.path, piece.group))
                size = array.get_total_buffer_size()
                meter.bytes_read += size * (piece.stop - piece.start) // len(array)
                whole = self._raw(array, number, piece.first_row)
                for start, stop in self._batches(piece):
                    yield self._converted(whole[start:stop], number)
