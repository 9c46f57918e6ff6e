"""A Source narrowed to some of its rows, which reads only the parts that hold them."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ..memory.buffers import Array, Block
from .source import Meter, Source

_GAP_BYTES = 1 << 18  # reading through a shorter gap costs less than starting again


class Picked(Source):
    """The rows of `base` at rising row numbers: a range, or an array with no repeats."""

    base: Source
    rows: range | Array

    def __init__(self, base: Source, rows: range | Array) -> None:
        if isinstance(base, Picked):
            rows = _compose(base.rows, rows)
            base = base.base
        self.base, self.rows = base, rows
        self.shape, self.dtype = (len(rows), *base.shape[1:]), base.dtype
        self.label = f"{len(rows):,} of the {base.shape[0]:,} rows of {base.label}"
        self.is_stored = base.is_stored
        self._key = (base, rows if isinstance(rows, range) else id(rows))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Picked) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> tuple[type, tuple[Source, range | Array]]:
        return Picked, (self.base, self.rows)

    @property
    def row_bytes(self) -> float:
        return self.base.row_bytes

    def _count_before(self, row: int) -> int:
        return bisect.bisect_left(self.rows, row)  # type: ignore[arg-type]

    def _base_range(self, start: int, stop: int) -> tuple[int, int]:
        return int(self.rows[start]), int(self.rows[stop - 1]) + 1

    @functools.cached_property
    def _zones(self) -> Sequence[int] | None:
        zones = self.base.zones()
        return None if zones is None else sorted(set(map(self._count_before, zones)))

    def zones(self) -> Sequence[int] | None:
        return self._zones

    def cuts(self, start: int, stop: int) -> Sequence[int] | None:
        cuts = self.base.cuts(*self._base_range(start, stop))
        return None if cuts is None else sorted(set(map(self._count_before, cuts)) - {start, stop})

    def bounds(self, start: int, stop: int) -> Block | None:
        return self.base.bounds(*self._base_range(start, stop))

    def reader_bytes(self, start: int, stop: int) -> int:
        return self.base.reader_bytes(*self._base_range(start, stop))

    def read(self, start: int, stop: int, meter: Meter) -> Iterator[Block]:
        for first, last in self._runs(start, stop):
            row, end = self._base_range(first, last)
            for batch in self.base.read(row, end, meter):
                wanted = self.rows[self._count_before(row) : self._count_before(row + len(batch))]
                if len(wanted) == len(batch):
                    yield batch
                elif len(wanted):
                    yield batch[_as_array(wanted) - row]
                row += len(batch)

    def _runs(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """The range in pieces, such that nothing worth skipping lies inside one."""
        zones = self.zones() or ()
        inner = zones[bisect.bisect_right(zones, start) : bisect.bisect_left(zones, stop)]
        for first, last in itertools.pairwise([start, *inner, stop]):
            rows = self.rows[first:last]
            edges: Sequence[int] = ()
            if len(rows) > 1 and rows[-1] - rows[0] >= len(rows):
                gaps = np.diff(_as_array(rows)) * self.row_bytes
                edges = (first + 1 + np.flatnonzero(gaps > _GAP_BYTES)).tolist()
            cuts = self.cuts(first, last) if edges else None
            if cuts is not None:
                edges = sorted(set(edges).intersection(cuts))
            if first < last:
                yield from itertools.pairwise([first, *edges, last])


def _as_array(rows: range | Array) -> Array:
    return np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows


def _compose(outer: range | Array, inner: range | Array) -> range | Array:
    if isinstance(inner, range):
        return outer[inner.start : inner.stop : inner.step]
    return outer.start + inner * outer.step if isinstance(outer, range) else outer[inner]
