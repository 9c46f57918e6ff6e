"""Reading parts of a Snappy stream.

Compressors work on blocks of 64 KiB that never refer to each other. The stream does not say where
they begin, but its tags can be followed without touching the data. Floats barely compress, so they
have few tags, and mapping a huge page lets every core read its own megabyte at a time. Most
of their blocks are a single literal, which needs no decompression at all.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterator

import pyarrow as pa

from ..stored import Damaged
from .ranges import Extent, Ranges, as_view
from .thrift import Bytes, read_varint, varint

BLOCK_BYTES = 1 << 16
# Following a tag costs about as much as decompressing a kilobyte. Past that, mapping cannot pay.
_BYTES_PER_TAG = 1 << 10
_TAG_WINDOW = 1 << 9
_LONGEST_TAG = 5
_LONGEST_COPY = 64
_MEDIUM_LITERAL, _LONG_LITERAL = 60 << 2, 61 << 2  # the length follows in one byte, or in two
_WHOLE_LITERAL = bytes([_LONG_LITERAL, 255, 255])
_LITERAL_RUN = re.compile(rb"\x01{8,}")  # fewer would not repay cutting a read around them
_SAME_COPIES = re.compile(rb"(...)\1*", re.DOTALL)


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
        self._is_literal = bytearray()  # for each block that was followed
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
                self._follow_literals(ranges.handle.read_at, needed)
                if len(self._blocks) < needed:
                    self._follow_block(ranges.handle.read_at)
            return len(self._blocks) >= needed

    def _follow_literals(self, read_at: Callable[[int, int], bytes], needed: int) -> None:
        """Add the starts that follow whole blocks of one literal each."""
        tag = len(_WHOLE_LITERAL)
        stride, first = tag + BLOCK_BYTES, self._blocks[-1]
        most = min(needed - 1, self._size // BLOCK_BYTES) - len(self._is_literal)
        for offset in range(first, min(first + most * stride, self._end - stride + 1), stride):
            if read_at(tag, offset) != _WHOLE_LITERAL:
                break
            self._is_literal.append(True)
            self._blocks.append(offset + stride)

    def _follow_block(self, read_at: Callable[[int, int], bytes]) -> None:
        """Add the next block's start, or give up for good."""
        wanted = min(BLOCK_BYTES, self._size - (len(self._blocks) - 1) * BLOCK_BYTES)
        offset, window, at, produced = self._blocks[-1], b"", 0, 0
        last, tags_left = -1, self._tags_left
        while produced < wanted and tags_left:
            if at > last:
                offset, at = offset + at, 0
                window = read_at(_TAG_WINDOW, offset) if offset < self._end else b""
                last = len(window) - _LONGEST_TAG
                if last < 0:
                    break
            tags_left -= 1
            tag = window[at]
            if tag == _LONG_LITERAL:
                length = (window[at + 1] | window[at + 2] << 8) + 1
                at += 3 + length
            elif tag == _MEDIUM_LITERAL:
                length = window[at + 1] + 1
                at += 2 + length
            elif tag & 3 == 0 and tag < _MEDIUM_LITERAL:
                length = (tag >> 2) + 1
                at += 1 + length
            elif tag & 3 == 1 and (tag >> 5) << 8 | window[at + 1] <= produced:
                length = (tag >> 2 & 7) + 4
                at += 2
            elif tag & 3 == 2 and window[at + 1] | window[at + 2] << 8 <= produced:
                length, copies = (tag >> 2) + 1, 1
                # Levels repeat, so they compress to one copy many times over.
                if length == _LONGEST_COPY and (run := _SAME_COPIES.match(window, at)):
                    copies = max(1, min((run.end() - at) // 3, (wanted - produced) // length))
                at += 3 * copies
                length *= copies
            else:
                break  # it reaches outside the block
            produced += length
        if produced == wanted and offset + at <= self._end:
            self._is_literal.append(False)
            self._blocks.append(offset + at)
            self._tags_left = tags_left
        else:
            self._tags_left = 0

    def literals(self, start: int, stop: int) -> Iterator[tuple[int, Extent]]:
        """The long stretches of bytes `start` to `stop` that are stored as they are, and where."""
        first, tag = start // BLOCK_BYTES, len(_WHOLE_LITERAL)
        for run in _LITERAL_RUN.finditer(self._is_literal[first : -(-stop // BLOCK_BYTES)]):
            block = first + run.start()
            at, size = block * BLOCK_BYTES, len(run[0]) * BLOCK_BYTES
            extent = Extent(self._blocks[block] + tag, 0, size, BLOCK_BYTES, tag)
            yield max(at, start), extent[max(start - at, 0) : stop - at]

    def read(self, ranges: Ranges, start: int, stop: int) -> tuple[int, memoryview]:
        """The blocks around bytes `start` to `stop`, which it `reaches`, and where they begin."""
        first, last = start // BLOCK_BYTES, -(-stop // BLOCK_BYTES)
        origin = first * BLOCK_BYTES
        size = min(last * BLOCK_BYTES, self._size) - origin
        offset = self._blocks[first]
        stream = ranges.read(offset, self._blocks[last] - offset, prefix=varint(size))
        return origin, as_view(pa.decompress(stream, size, "snappy"))
