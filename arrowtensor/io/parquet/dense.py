"""The direct page scan: rows that their levels prove dense and uniform are just their values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from ...graph.source import Landing
from ...memory.buffers import Array, allocate
from . import levels
from .chunk import DENSE_BATCH_BYTES, Chunk, Unsuited, rows_per_batch
from .headers import PLAIN, Page, count_copies
from .index import Entry
from .pages import Body
from .ranges import Extent, Ranges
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
        position = self._first.row * self._row_entries - self._first.skip
        # A list may run on into the next page, so a page's last piece waits for the next proof.
        held: list[Piece] = []
        for body, at, copies in self._proved(position, stop):
            after = position + (1 + copies) * body.page.entries
            low, high = max(start, position) - position, min(stop, after) - position
            for piece in self._page_pieces(body, at, copies, low, high) if low < high else ():
                yield from held
                held = [piece]
            if after > stop or self._chunk.leaf.is_fixed:
                yield from held
                held = []
            position = after
        yield from held

    def _proved(self, position: int, stop: int) -> Iterator[tuple[Body, int, int]]:
        """Each dense page, where its values begin, and how many copies of its layout follow it."""
        last, total = self._last, self._last.row * self._row_entries
        bodies = self._values.bodies(self._first.offset, last.offset)
        while (body := next(bodies, None)) is not None:
            proof = levels.prove_dense(self._chunk, body, position, self._strides)
            if proof is None:
                raise Unsuited
            (self._strides, at), page = proof, body.page
            copies = self._copies(body, at, stop - position)
            position += (1 + copies) * page.entries
            end = page.end + copies * (page.end - page.offset)
            if end >= last.offset and position != total:
                raise Unsuited
            if copies:
                bodies = self._values.bodies(end, last.offset)
            yield body, at, copies
        if position != total:
            raise Unsuited

    def _copies(self, body: Body, at: int, wanted: int) -> int:
        """Writers cut uniform rows into pages that are alike, which one proof then covers."""
        page = body.page
        is_all_values = self._is_plain(page) and at + page.entries * self._values.unit == page.size
        if not (is_all_values and body.is_as_stored) or page.entries % self._row_entries:
            return 0
        room = min(self._last.offset - page.end, 4 * DENSE_BATCH_BYTES) // (page.end - page.offset)
        return count_copies(self._ranges, page, at, min(room, wanted // page.entries - 1))

    def _is_plain(self, page: Page) -> bool:
        return page.encoding == PLAIN and self._values.is_unpacked(page)

    def _page_pieces(
        self, body: Body, at: int, copies: int, start: int, stop: int
    ) -> Iterable[Piece]:
        page, unit = body.page, self._values.unit
        if copies:
            gap = page.start + at - page.offset
            return [Extent(page.start + at, start * unit, stop * unit, page.entries * unit, gap)]
        if self._is_plain(page) and at + page.entries * unit <= page.size:
            return body.extents(at + start * unit, at + stop * unit)
        return self._values.pieces(body, at, page.entries, start, stop)
