"""Reads a partition of several Sources as blocks that hold the same rows of each."""

from __future__ import annotations

import bisect
import threading
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing

from ..graph.constant import Constant
from ..graph.generated import Generated
from ..graph.source import Meter, Source
from ..memory import blocks
from ..memory.buffers import Block
from ..planner.partitions import Layout, Partition, Range

# The first row's number, and a block of each Source.
Rows = tuple[int, list[Block]]


class _Cursor:
    """Hands out a stream of batches in other sizes."""

    def __init__(self, batches: Iterator[Block]) -> None:
        self._batches = batches
        self._batch: Block = ()
        self._used = 0

    def at_hand(self) -> int:
        """How many rows can be taken with no copy."""
        while self._used == len(self._batch):
            self._batch, self._used = (), 0  # frees the last batch before the next is decoded
            self._batch = next(self._batches)
        return len(self._batch) - self._used

    def parts(self, count: int) -> list[Block]:
        """The next `count` rows, as pieces of batches."""
        parts = []
        while count:
            step = min(count, self.at_hand())
            parts.append(blocks.rows(self._batch, self._used, self._used + step))
            self._used += step
            count -= step
        return parts


class _SharedRead:
    """One read of a zone that cannot be entered in the middle, for the partitions that share it."""

    def __init__(self, source: Source, ranges: list[Range]) -> None:
        self._source, self._ranges = source, iter(ranges)
        self._row, self._stop = ranges[0][0], ranges[-1][1]
        self._lock = threading.Lock()
        self._ahead: dict[int, list[Block]] = {}  # read on the way to a later partition's rows
        self._meter = Meter()
        self._batches = self._read()
        self._cursor = _Cursor(self._batches)
        self._error: BaseException | None = None

    def _read(self) -> Generator[Block, None, None]:
        yield from self._source.read(self._row, self._stop, self._meter)

    def take(self, start: int, meter: Meter) -> list[Block]:
        with self._lock:
            if self._error is not None:
                raise self._error
            try:
                while start not in self._ahead:
                    first, last = next(self._ranges)
                    self._cursor.parts(first - self._row)
                    self._ahead[first], self._row = self._cursor.parts(last - first), last
            except BaseException as error:
                self._error = error
                raise
            if self._row == self._stop:
                self.close()
            meter.add(self._meter)
            self._meter.bytes_read = 0
            return self._ahead.pop(start)

    def close(self) -> None:
        self._batches.close()
        self._cursor = _Cursor(self._batches)


class Reader:
    """Reads the given partitions of a pass, each once, from any threads."""

    def __init__(
        self, sources: Sequence[Source], layout: Layout, partitions: Sequence[Partition]
    ) -> None:
        self._sources, self._layout = sources, layout
        self._shared: dict[tuple[int, int], _SharedRead] = {}
        at_hand = [source for source in sources if isinstance(source, Constant | Generated)]
        self._at_hand = at_hand if len(at_hand) == len(sources) else None  # they need no cursors
        for number, source in enumerate(sources):
            if number != layout.lead and source.zones() is not None:
                self._share_reads(number, sorted(each for part in partitions for each in part))

    def _share_reads(self, number: int, ranges: list[Range]) -> None:
        """Where each partition would decode a zone again from its start, read it once for all."""
        source = self._sources[number]
        zones = source.zones() or ()
        pieces = [piece for each in ranges for piece in _by_zone(each, zones)]
        counts = Counter(zone for zone, _ in pieces)
        crowded: dict[int, list[Range]] = {}
        for zone, count in counts.items():
            cuts = source.cuts(zones[zone], zones[zone + 1]) if count > 1 else None
            if cuts is not None and len(cuts) + 1 < count:
                crowded[zone] = []
        for zone, piece in pieces:
            if zone in crowded:
                crowded[zone].append(piece)
        for members in crowded.values():
            shared = _SharedRead(source, members)
            self._shared.update({(number, start): shared for start, _ in members})

    def _batches(self, number: int, rows: Range, meter: Meter) -> Generator[Block, None, None]:
        source = self._sources[number]
        zones = source.zones() if self._shared else None
        for start, stop in [rows] if zones is None else (p for _, p in _by_zone(rows, zones)):
            if (number, start) in self._shared:
                yield from self._shared[number, start].take(start, meter)
            else:
                yield from source.read(start, stop, meter)

    def read(self, partition: Partition, meter: Meter) -> Generator[Rows, None, None]:
        """The blocks of one partition, in order."""
        lead, most = self._layout.lead, self._layout.block_rows
        for start, stop in partition:
            if self._at_hand:
                for first in range(start, stop, most):
                    last = min(first + most, stop)
                    yield first, [source.rows(first, last) for source in self._at_hand]
                continue
            with ExitStack() as stack:
                streams = [
                    stack.enter_context(closing(self._batches(number, (start, stop), meter)))
                    for number in range(len(self._sources))
                ]
                cursors = [_Cursor(stream) for stream in streams]
                while start < stop:
                    if lead is None:
                        count = min(most, stop - start)
                    else:
                        at_hand = cursors[lead].at_hand()
                        count = -(-at_hand // max(round(at_hand / most), 1))  # in even parts
                    yield start, [blocks.join(cursor.parts(count)) for cursor in cursors]
                    start += count
                for stream in streams:
                    next(stream, None)  # lets a reader make its last checks

    def close(self) -> None:
        """Let go of the files that an unfinished pass still has open."""
        for shared in self._shared.values():
            shared.close()


def _by_zone(rows: Range, zones: Sequence[int]) -> Iterator[tuple[int, Range]]:
    start, stop = rows
    zone = bisect.bisect_right(zones, start) - 1
    while start < stop:
        end = min(stop, zones[zone + 1])
        yield zone, (start, end)
        start, zone = end, zone + 1
