"""Byte ranges of an open file, read with a look-ahead so that no byte is fetched twice in a row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa

from ...graph.source import Meter
from ..stored import Damaged, Handle, StoredFile, read_into

LOCAL_AHEAD = 1 << 14  # the next page's header and levels
REMOTE_AHEAD = 1 << 23  # a request costs as much as megabytes do
_SMALL_READ = 1 << 16
_NOTHING, _UNMETERED = pa.BufferReader(b""), Meter()
_DISCARDED = memoryview(bytearray(_SMALL_READ))  # takes headers and levels; nothing reads it
_MOST_BUFFERS = 512  # for one system call; the least IOV_MAX in use is 1,024


@dataclass(frozen=True)
class Extent:
    """Bytes that are still in the file, and that slice as they would once read.

    They are `start` to `stop` of those from `origin` on, which have a `gap` after each `period`.
    """

    origin: int
    start: int
    stop: int
    period: int = 1 << 62
    gap: int = 0

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, part: slice) -> Extent:
        kept = range(self.start, self.stop)[part]
        return Extent(self.origin, kept.start, kept.stop, self.period, self.gap)

    def parts(self, target: memoryview) -> Iterator[tuple[int, memoryview]]:
        """Each unbroken part's offset in the file, and its place in the memory for them all."""
        period, stride = self.period, self.period + self.gap
        number, skipped = divmod(self.start, period)
        offset = self.origin + number * stride
        yield offset + skipped, target[: period - skipped]
        for at in range(period - skipped, len(target), period):
            offset += stride
            yield offset, target[at : at + period]


def as_view(buffer: pa.Buffer) -> memoryview:
    """A buffer's bytes as unsigned numbers. pyarrow's own view is signed."""
    return memoryview(buffer).cast("B")


class Ranges:
    """One reader's access to a file. It looks `ahead` by some bytes, but never past `until`."""

    def __init__(self, file: StoredFile, handle: Handle, meter: Meter, until: int) -> None:
        self.file, self.handle, self.meter, self.until = file, handle, meter, until
        self.ahead = REMOTE_AHEAD if file.is_remote else LOCAL_AHEAD
        self.checks_reads = True  # False if the caller checks the file before it uses the bytes
        self._offset, self._window = 0, memoryview(b"")

    @classmethod
    def holding(cls, file: StoredFile, offset: int, data: memoryview) -> Ranges:
        """Just these bytes of a file, which were read from `offset`."""
        ranges = cls(file, _NOTHING, _UNMETERED, offset + len(data))
        ranges._offset, ranges._window = offset, data
        return ranges

    def aside(self, until: int) -> Ranges:
        """A reader of another part of the file, which leaves this one's look-ahead in place."""
        return Ranges(self.file, self.handle, self.meter, until)

    def peek(self, offset: int) -> memoryview:
        """Some bytes from `offset` on: those read already, or else a look-ahead."""
        if not self._offset <= offset < self._offset + len(self._window):
            self.read(offset, 1)
        return self._window[offset - self._offset :]

    def read(self, offset: int, size: int, prefix: bytes = b"") -> memoryview:
        """`prefix`, then `size` bytes from `offset`. Bytes that need a read come back aligned."""
        at = offset - self._offset
        held = self._window[at if at >= 0 else len(self._window) :]
        if size <= len(held):
            return memoryview(prefix + held[:size]) if prefix else held[:size]
        if offset + size > self.file.size:
            raise Damaged("a page reaches past the end of the file")
        wanted = max(size, min(size + self.ahead, self.until - offset))
        if wanted < _SMALL_READ:  # one call, since each gives up the GIL
            data = self.handle.read_at(wanted - len(held), offset + len(held))
            buffer, count = memoryview(b"".join([prefix, held, data])), len(data)
        else:
            buffer = as_view(pa.allocate_buffer(len(prefix) + wanted))
            buffer[: len(prefix) + len(held)] = prefix + held
            count = read_into(self.handle, buffer[len(prefix) + len(held) :], offset + len(held))
        self._account(count, wanted - len(held))
        self._offset, self._window = offset, buffer[len(prefix) :]
        return buffer[: len(prefix) + size]

    def _account(self, count: int, wanted: int) -> None:
        self.meter.bytes_read += count
        if self.checks_reads or count != wanted:
            self.file.check()
        if count != wanted:
            raise Damaged("it ended in the middle of a read")

    def read_into(self, places: Sequence[tuple[Extent, memoryview]]) -> None:
        """Read rising extents of a local file, each straight into its own memory."""
        buffers: list[memoryview] = []
        start = end = 0
        for offset, target in chain.from_iterable(extent.parts(to) for extent, to in places):
            if not buffers or offset - end > _SMALL_READ or len(buffers) > _MOST_BUFFERS:
                self._scatter(start, buffers)
                start, buffers = offset, []
            elif offset > end:
                buffers.append(_DISCARDED[: offset - end])
            buffers.append(target)
            end = offset + len(target)
        self._scatter(start, buffers)

    def _scatter(self, offset: int, buffers: list[memoryview]) -> None:
        if buffers:
            self._account(self.handle.scatter(buffers, offset), sum(map(len, buffers)))


@contextmanager
def open_ranges(file: StoredFile, meter: Meter, until: int) -> Iterator[Ranges]:
    """Open `file` for ranged reads, each of which checks that the file is unchanged."""
    with file.open_unchecked() as handle:
        yield Ranges(file, handle, meter, until)
