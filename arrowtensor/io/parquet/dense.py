"""The direct page scan: rows that their levels prove dense and uniform are just their values."""

from __future__ import annotations

from collections.abc import Iterator

from ...memory.buffers import Array
from . import levels
from .chunk import BATCH_BYTES, Chunk, Unsuited
from .index import Entry
from .ranges import Ranges
from .values import Queue, Values, join_numbers


def read_dense(
    chunk: Chunk, ranges: Ranges, first: Entry, last: Entry, start: int, stop: int
) -> Iterator[Array]:
    """Rows `start` to `stop`. Raises Unsuited, after only proved rows, if a proof fails."""
    return _DenseScan(chunk, ranges, first, last).read(start, stop)


class _DenseScan:
    """Reads numbers from the page at `first` up to the one at `last`."""

    def __init__(self, chunk: Chunk, ranges: Ranges, first: Entry, last: Entry) -> None:
        if chunk.dtypes is None or chunk.row_entries is None:
            raise Unsuited
        self._chunk, self._first, self._last = chunk, first, last
        self._dtypes, self._row_entries = chunk.dtypes, chunk.row_entries
        self._values = Values(chunk, ranges)
        self._strides: levels.Strides | None = None

    def read(self, start: int, stop: int) -> Iterator[Array]:
        row_bytes = self._row_entries * self._chunk.width
        queue = Queue(self._pieces(start * self._row_entries, stop * self._row_entries))
        left = stop - start
        while left:
            # A page of about a batch leaves as it is. Smaller ones are joined.
            queue.fill(min(left * row_bytes, max(row_bytes, BATCH_BYTES // 2)))
            rows = queue.length // row_bytes
            numbers = join_numbers(queue.take(rows * row_bytes), *self._dtypes)
            yield numbers.reshape(rows, *levels.row_shape(self._strides or ()))
            left -= rows

    def _pieces(self, start: int, stop: int) -> Iterator[Array]:
        """The bytes of values `start` to `stop`, counted as if every row before were uniform."""
        chunk, first, last = self._chunk, self._first, self._last
        position = first.row * self._row_entries - first.skip
        # A list may run on into the next page, so a page's last piece waits for the next proof.
        may_run_on = None in chunk.lengths
        held: list[Array] = []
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
            for piece in self._values.pieces(body, at, count, low, high) if low < high else ():
                yield from held
                held = [piece]
            if after > stop or not may_run_on:
                yield from held
                held = []
            position = after
        if position != last.row * self._row_entries:
            raise Unsuited
        yield from held
