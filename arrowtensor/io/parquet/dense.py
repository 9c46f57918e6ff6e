"""The direct page scan: rows that their levels prove dense and uniform are just their values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from ...graph.source import Landing
from ...memory.buffers import Array, allocate
from . import levels
from .chunk import Chunk, Unsuited, rows_per_batch
from .headers import PLAIN
from .index import Entry
from .pages import Body
from .ranges import LOCAL_AHEAD, Extent, Ranges
from .values import Piece, Queue, Values


def read_dense(
    chunk: Chunk,
    ranges: Ranges,
    first: Entry,
    last: Entry,
    start: int,
    stop: int,
    landing: Landing | None,
) -> Iterator[Array]:
    """Rows `start` to `stop`. Raises Unsuited, after only proved rows, if a proof fails."""
    return _DenseScan(chunk, ranges, first, last).read(start, stop, landing)


class _DenseScan:
    """Reads numbers from the page at `first` up to the one at `last`."""

    def __init__(self, chunk: Chunk, ranges: Ranges, first: Entry, last: Entry) -> None:
        if chunk.leaf.dtypes is None or chunk.row_entries is None:
            raise Unsuited
        self._chunk, self._first, self._last = chunk, first, last
        self._dtypes, self._row_entries = chunk.leaf.dtypes, chunk.row_entries
        self._ranges, self._values = ranges, Values(chunk, ranges)
        self._strides: levels.Strides | None = None

    def read(self, start: int, stop: int, landing: Landing | None) -> Iterator[Array]:
        file, (stored, dtype) = self._chunk.file, self._dtypes
        self._ranges.checks_reads = file.is_remote
        row_bytes = self._row_entries * self._chunk.leaf.width
        queue = Queue(self._pieces(start * self._row_entries, stop * self._row_entries))
        step = rows_per_batch(stop - start, row_bytes)
        for first in range(start, stop, step):
            rows = min(step, stop - first)
            pieces = queue.take(rows * row_bytes)
            shape = (rows, *levels.row_shape(self._strides or ()))
            batch = landing(first, shape, dtype) if landing and stored == dtype else None
            batch = allocate(shape, stored) if batch is None else batch
            self._fill(batch.reshape(-1).view(np.uint8), pieces)
            if not file.is_remote:
                file.check()
            yield batch.astype(dtype, copy=False)

    def _fill(self, data: Array, pieces: list[Piece]) -> None:
        """Put the pieces side by side. Those still in the file are read straight into place."""
        at, unread = 0, []
        for piece in pieces:
            place, at = data[at : at + len(piece)], at + len(piece)
            if isinstance(piece, Extent):
                unread.append((piece, place.data))
            else:
                place[:] = piece
        self._ranges.read_into(unread)

    def _pieces(self, start: int, stop: int) -> Iterator[Piece]:
        """The bytes of values `start` to `stop`, counted as if every row before were uniform."""
        chunk, first, last = self._chunk, self._first, self._last
        position = first.row * self._row_entries - first.skip
        # A list may run on into the next page, so a page's last piece waits for the next proof.
        may_run_on = None in chunk.leaf.lengths
        held: list[Piece] = []
        for body in self._values.bodies(first.offset, last.offset):
            count = body.page.entries
            after = position + count
            if body.page.end >= last.offset and after != last.row * self._row_entries:
                raise Unsuited
            proof = levels.prove_dense(chunk, body, position, self._strides)
            if proof is None:
                raise Unsuited
            self._strides, at = proof
            low, high = max(start, position) - position, min(stop, after) - position
            for piece in self._page_pieces(body, at, low, high) if low < high else ():
                yield from held
                held = [piece]
            if after > stop or not may_run_on:
                yield from held
                held = []
            position = after
        if position != last.row * self._row_entries:
            raise Unsuited
        yield from held

    def _page_pieces(self, body: Body, at: int, start: int, stop: int) -> Iterable[Piece]:
        page, unit = body.page, self._values.unit
        is_plain = page.encoding == PLAIN and self._values.is_unpacked(page)
        is_whole = at + page.entries * unit <= page.size
        if is_plain and is_whole and body.is_as_stored and page.size > LOCAL_AHEAD:
            return [Extent(page.start + at + start * unit, page.start + at + stop * unit)]
        return self._values.pieces(body, at, page.entries, start, stop)
