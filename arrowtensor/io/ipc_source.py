"""A column of Arrow IPC files, as a Source."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby

from ..graph.source import Meter
from ..memory.columns import RawColumn
from .column_source import ColumnSource, Piece


class IpcColumnSource(ColumnSource):
    """Yields slices that remember their record batch, so that joining them again copies nothing."""

    @cached_property
    def is_mapped(self) -> bool:  # type: ignore[override]
        return all(
            self._stored_type(shard) == self.dtype and self.dataset.shards[shard].is_mapped(group)
            for shard, group, _ in self.dataset.groups
        )

    def _read_stored(self, pieces: Iterable[Piece], meter: Meter) -> Iterator[RawColumn]:
        for number, group in groupby(pieces, lambda piece: piece.shard):
            shard, own = self.dataset.shards[number], list(group)
            arrays = shard.read_batches(self.path, [piece.group for piece in own])
            for array, piece in zip(arrays, own, strict=True):
                shard.count(self.path, piece.group, piece.stop - piece.start, meter)
                whole = self._raw(array, number, piece.first_row)
                for start, stop in self._batches(piece):
                    yield self._converted(whole[start:stop], number)
