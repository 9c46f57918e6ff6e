"""The values of a chunk's data pages, as a stream that can be cut anywhere."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ...memory.buffers import Array, allocate
from ..stored import Damaged
from .chunk import Chunk
from .decode import BATCH_VALUES, decode, value_bytes
from .headers import BYTE_STREAM_SPLIT, DICTIONARY, DICTIONARY_CODED, PLAIN, Page, walk
from .pages import Body
from .ranges import Ranges
from .schema import BOOLEAN, INT32
from .thrift import Bytes

# Numbers travel as ndarrays of their stored bytes, and everything else as Arrow arrays.
Piece = Any


class Values:
    """Reads the data pages of a chunk, and fetches the dictionary once a page needs it."""

    def __init__(self, chunk: Chunk, ranges: Ranges) -> None:
        self._chunk, self._ranges = chunk, ranges
        self._dictionary: tuple[Bytes, int] | None = None
        # The length of one value in a piece.
        self.unit = chunk.leaf.width if chunk.leaf.dtypes else 1
        # pyarrow looks float16 up far more slowly than int32, so that dictionary is widened.
        self._is_half = self.unit == 2
        self._element = chunk.leaf.value_element

    def bodies(self, offset: int, until: int) -> Iterator[Body]:
        """The data pages that begin from `offset` to `until`."""
        for page in walk(self._chunk, self._ranges, offset, until):
            if page.kind == DICTIONARY:
                self._load_dictionary(self._ranges, page)
            else:
                yield Body(self._chunk, self._ranges, page)

    def is_unpacked(self, page: Page) -> bool:
        """Whether each of the page's values is a number that takes `unit` bytes."""
        return (
            self._chunk.leaf.dtypes is not None
            and self._chunk.leaf.physical != BOOLEAN
            and page.encoding in (PLAIN, BYTE_STREAM_SPLIT)
        )

    def pieces(self, body: Body, at: int, count: int, start: int, stop: int) -> Iterator[Piece]:
        """Values `start` to `stop` of the `count` that the page holds from byte `at` on."""
        page, unit = body.page, self.unit
        if not self.is_unpacked(page):
            yield from self._decoded(body, at, count, start, stop)
        elif at + count * unit > page.size:
            raise Damaged("a page holds fewer values than its header says")
        elif page.encoding == PLAIN:
            for piece in body.pieces(at + start * unit, at + stop * unit):
                yield np.frombuffer(piece, np.uint8)
        elif at + count * unit != page.size:
            raise Damaged("a page holds more values than its header says")
        else:
            streams = range(at, page.size, count) if count else ()
            for low in range(start, stop, BATCH_VALUES):
                high = min(stop, low + BATCH_VALUES)
                parts: list[Bytes] = [body.read(first + low, first + high) for first in streams]
                yield from map(value_bytes, decode(self._element, page.encoding, parts, high - low))

    def _decoded(self, body: Body, at: int, count: int, start: int, stop: int) -> Iterator[Piece]:
        page, unit, done = body.page, self.unit, 0
        data = body.read(at, page.size)
        element, dictionary = self._element, None
        if page.encoding in DICTIONARY_CODED:
            dictionary = self._needed_dictionary()
            element = {1: INT32} if self._is_half else element
        for batch in decode(element, page.encoding, [data], count, dictionary):
            low, high = max(0, start - done), stop - done
            if low < len(batch):
                piece = value_bytes(batch) if self._chunk.leaf.dtypes else batch
                if element is not self._element:
                    piece = piece.view("<i4").astype("<u2").view(np.uint8)
                yield piece[low * unit : high * unit]
            done += len(batch)
            if done >= stop:
                return

    def _needed_dictionary(self) -> tuple[Bytes, int]:
        if self._dictionary is None:
            chunk = self._chunk
            ranges = self._ranges.aside(chunk.data_start)
            for page in walk(chunk, ranges, chunk.start, chunk.start + 1):
                if page.kind == DICTIONARY:
                    self._load_dictionary(ranges, page)
        if self._dictionary is None:
            raise Damaged("a page refers to a dictionary that is missing")
        return self._dictionary

    def _load_dictionary(self, ranges: Ranges, page: Page) -> None:
        if page.offset != self._chunk.start or page.entries > page.size * 8:
            raise Damaged("a dictionary page is misplaced, or shorter than its header says")
        data: Bytes = Body(self._chunk, ranges, page).read(0, page.size)
        if self._is_half:
            data = np.frombuffer(data, "<u2", len(data) // 2).astype("<i4").tobytes()
        self._dictionary = data, page.entries


class Queue:
    """Pieces that wait to be cut to other lengths."""

    def __init__(self, pieces: Iterator[Piece]) -> None:
        self._pieces = pieces
        self._waiting: deque[Piece] = deque()
        self.length = 0

    def fill(self, length: int) -> None:
        """Read on until `length` is waiting."""
        while self.length < length:
            piece = next(self._pieces, None)
            if piece is None:
                raise Damaged("a column chunk holds fewer values than it declares")
            self._waiting.append(piece)
            self.length += len(piece)

    def take(self, length: int) -> list[Piece]:
        """The next `length`, as the pieces that make it up."""
        self.fill(length)
        self.length -= length
        taken = []
        while length:
            piece = self._waiting.popleft()
            if len(piece) > length:
                self._waiting.appendleft(piece[length:])
                piece = piece[:length]
            taken.append(piece)
            length -= len(piece)
        return taken


def join_numbers(pieces: Sequence[Array], stored: np.dtype[Any], dtype: np.dtype[Any]) -> Array:
    """One aligned array of `dtype`. A single piece that already is one is not copied."""
    if len(pieces) == 1 and pieces[0].view(stored).flags.aligned:
        data = pieces[0]
    else:
        data = allocate((sum(map(len, pieces)),), np.uint8)
        if pieces:
            np.concatenate(pieces, out=data)
    return data.view(stored).astype(dtype, copy=False)


def join_arrow(chunk: Chunk, pieces: Sequence[Piece]) -> pa.Array:
    """One Arrow array of the chunk's value type."""
    type_ = chunk.leaf.value_type
    if chunk.leaf.dtypes is None:
        return pa.concat_arrays(pieces).cast(type_) if pieces else pa.nulls(0, type_)
    numbers = join_numbers(pieces, *chunk.leaf.dtypes)
    data = np.packbits(numbers, bitorder="little") if chunk.leaf.physical == BOOLEAN else numbers
    return pa.Array.from_buffers(type_, len(numbers), [None, pa.py_buffer(data)])
