"""Reading parts of a Snappy stream.

Compressors work on blocks of 64 KiB that never refer to each other. The stream does not say where
they begin, but its tags can be followed without touching the data. Floats barely compress, so they
have about one tag a block, and a page of 100 MB is mapped in milliseconds.
"""

from __future__ import annotations

import threading

import pyarrow as pa

from ..stored import Damaged
from .ranges import Ranges, as_view
from .thrift import Bytes, read_varint, varint

BLOCK_BYTES = 1 << 16
# Following a tag costs about as much as decompressing a kilobyte. Past that, mapping cannot pay.
_BYTES_PER_TAG = 1 << 10
_TAG_WINDOW = 1 << 9
_LONGEST_TAG = 5


def declared_size(data: Bytes) -> tuple[int, int]:
    """The decompressed size at the start of a stream, and where the tags begin."""
    try:
        return read_varint(data, 0)
    except IndexError:
        raise Damaged("a compressed page is cut short") from None


class Map:
    """Where the blocks begin in the stream from `start` to `end`, as far as anyone has asked."""

    def __init__(self, start: int, end: int, size: int) -> None:
        self._start, self._end, self._size = start, end, size
        self._blocks: list[int] = []
        self._tags_left = size // _BYTES_PER_TAG
        self._lock = threading.Lock()

    def reaches(self, ranges: Ranges, stop: int) -> bool:
        """Whether the first `stop` decompressed bytes can be read block by block."""
        needed = -(-stop // BLOCK_BYTES) + 1
        with self._lock:
            if not self._blocks:
                size, at = declared_size(ranges.handle.read_at(_LONGEST_TAG, self._start))
                if size != self._size:
                    raise Damaged("a page does not decompress to the size in its header")
                self._blocks.append(self._start + at)
            while len(self._blocks) < needed and self._tags_left > 0:
                self._follow_block(ranges.handle)
            return len(self._blocks) >= needed

    def _follow_block(self, handle: pa.NativeFile) -> None:
        """Add the next block's start, or give up for good."""
        wanted = min(BLOCK_BYTES, self._size - (len(self._blocks) - 1) * BLOCK_BYTES)
        offset, window, at, produced = self._blocks[-1], b"", 0, 0
        while produced < wanted and self._tags_left > 0 and offset + at < self._end:
            if at + _LONGEST_TAG > len(window):
                offset, at = offset + at, 0
                window = handle.read_at(_TAG_WINDOW, offset).ljust(_LONGEST_TAG, b"\0")
            self._tags_left -= 1
            length, kind = divmod(window[at], 4)
            if kind == 0:
                extra = max(0, length - 59)
                if extra:
                    length = int.from_bytes(window[at + 1 : at + 1 + extra], "little")
                at += extra + length + 2
                produced += length + 1
                continue
            if kind == 1:
                distance, length = (length >> 3) << 8 | window[at + 1], (length & 7) + 3
            else:
                distance = window[at + 1] | window[at + 2] << 8
            if kind == 3 or distance > produced:
                break  # a copy from an earlier block
            at += kind + 1
            produced += length + 1
        if produced == wanted and offset + at <= self._end:
            self._blocks.append(offset + at)
        else:
            self._tags_left = 0

    def read(self, ranges: Ranges, start: int, stop: int) -> tuple[int, memoryview]:
        """The blocks around bytes `start` to `stop`, which it `reaches`, and where they begin."""
        first, last = start // BLOCK_BYTES, -(-stop // BLOCK_BYTES)
        origin = first * BLOCK_BYTES
        size = min(last * BLOCK_BYTES, self._size) - origin
        offset = self._blocks[first]
        stream = ranges.read(offset, self._blocks[last] - offset, prefix=varint(size))
        return origin, as_view(pa.decompress(stream, size, "snappy"))
