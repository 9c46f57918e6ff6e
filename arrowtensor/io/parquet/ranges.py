"""Byte ranges of an open file, read with a look-ahead so that no byte is fetched twice in a row."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from ...graph.source import Meter
from ..stored import Damaged, StoredFile

LOCAL_AHEAD = 1 << 14  # the next page's header and levels
REMOTE_AHEAD = 1 << 23  # a request costs as much as megabytes do


def as_view(buffer: pa.Buffer) -> memoryview:
    """A buffer's bytes as unsigned numbers. pyarrow's own view is signed."""
    return memoryview(buffer).cast("B")


class Ranges:
    """One reader's access to a file. It looks `ahead` by some bytes, but never past `until`."""

    def __init__(self, file: StoredFile, handle: pa.NativeFile, meter: Meter, until: int) -> None:
        self.file, self.handle, self.meter, self.until = file, handle, meter, until
        self.ahead = REMOTE_AHEAD if file.is_remote else LOCAL_AHEAD
        self._offset, self._window = 0, memoryview(b"")

    def aside(self, until: int) -> Ranges:
        """A reader of another part of the file, which leaves this one's look-ahead in place."""
        return Ranges(self.file, self.handle, self.meter, until)

    def held(self, offset: int) -> memoryview:
        """The bytes from `offset` on that were read already."""
        return self._window[
            offset - self._offset if offset >= self._offset else len(self._window) :
        ]

    def read(self, offset: int, size: int, prefix: bytes = b"") -> memoryview:
        """`prefix`, then `size` bytes from `offset`. Bytes that need a read come back aligned."""
        held = self.held(offset)
        if size <= len(held):
            return memoryview(prefix + held[:size]) if prefix else held[:size]
        if offset + size > self.file.size:
            raise Damaged("a page reaches past the end of the file")
        wanted = max(size, min(size + self.ahead, self.until - offset))
        buffer = as_view(pa.allocate_buffer(len(prefix) + wanted))
        buffer[: len(prefix)] = prefix
        window = buffer[len(prefix) :]
        window[: len(held)] = held
        self.handle.seek(offset + len(held))
        count = self.handle.readinto(window[len(held) :])
        self.meter.bytes_read += count
        self.file.check()
        if count != wanted - len(held):
            raise Damaged("it ended in the middle of a read")
        self._offset, self._window = offset, window
        return buffer[: len(prefix) + size]


@contextmanager
def open_ranges(file: StoredFile, meter: Meter, until: int) -> Iterator[Ranges]:
    """Open `file` for ranged reads, each of which checks that the file is unchanged."""
    with file.open_unchecked() as handle:
        yield Ranges(file, handle, meter, until)
