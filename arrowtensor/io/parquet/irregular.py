"""Lists with nulls or uneven lengths, assembled from their levels.

pyarrow cannot do this for a page that begins mid-row, nor for DuckDB's NULL arrays, which keep one
entry for each missing element. Here an entry counts only in the lists that its levels define.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...memory.buffers import Array
from ..stored import Damaged
from .chunk import Chunk
from .decode import BATCH_VALUES
from .index import Entry
from .levels import all_present, decode_levels
from .ranges import Ranges
from .values import Piece, Queue, Values, join_arrow


class _Entries(NamedTuple):
    repetition: Array
    definition: Array
    values: list[Piece]


def read_irregular(
    chunk: Chunk, ranges: Ranges, first: Entry, last: Entry, start: int, stop: int
) -> Iterator[pa.Array]:
    """Rows `start` to `stop`, from the page at `first` up to the one at `last`."""
    source = Values(chunk, ranges)
    most, row = chunk.leaf.max_definition, first.row
    waiting: list[_Entries] = []
    size = 0
    batches = _level_batches(chunk, source, first, last)
    for repetition, definition, queue in batches:
        starts = np.flatnonzero(repetition == 0)
        begun = row + len(starts)
        take = functools.partial(_take, repetition, definition, most, queue, source.unit)
        low = 0
        if row <= start:
            low = starts[start - row] if begun > start else len(repetition)
            take(0, low)
        if begun > stop:
            final = _assemble(chunk, [*waiting, take(low, starts[stop - row])])
            # Damaged levels shift the rows after them, which only the total shows.
            if (last.row - stop) * chunk.entries <= 2 * BATCH_VALUES * chunk.rows:
                begun += sum(int(np.count_nonzero(levels == 0)) for levels, _, _ in batches)
                if begun != last.row:
                    raise Damaged("a column has more or fewer rows than its row group")
            yield final
            return
        size += len(repetition) - low
        if size >= BATCH_VALUES // 2 and begun > max(row, start + 1):
            yield _assemble(chunk, [*waiting, take(low, starts[-1])])
            waiting, low, size = [], starts[-1], 0
        if low < len(repetition):
            waiting.append(take(low, len(repetition)))
        row = begun
    if row != last.row:
        raise Damaged("a column has fewer rows than its row group")
    yield _assemble(chunk, waiting)


def _take(
    repetition: Array, definition: Array, most: int, queue: Queue, unit: int, low: int, high: int
) -> _Entries:
    """Entries `low` to `high` of a batch of levels, with their values, which are next in line."""
    present = int(np.count_nonzero(definition[low:high] == most))
    return _Entries(repetition[low:high], definition[low:high], queue.take(present * unit))


def _level_batches(
    chunk: Chunk, source: Values, first: Entry, last: Entry
) -> Iterator[tuple[Array, Array, Queue]]:
    """Repetition and definition levels, each time with the queue of their page's values."""
    most = chunk.leaf.max_definition
    for body in source.bodies(first.offset, last.offset):
        count = present = body.page.entries
        repetition, definition, at = body.levels()
        if source.is_unpacked(body.page):
            present = (body.page.size - at) // source.unit
        elif not all_present(definition, most, count):
            batches = decode_levels(definition, most, count)
            present = sum(int(np.count_nonzero(batch == most)) for batch in batches)
        queue = Queue(source.pieces(body, at, present, 0, present))
        for pair in zip(
            decode_levels(repetition, chunk.leaf.depth, count),
            decode_levels(definition, most, count),
            strict=True,
        ):
            yield *pair, queue


def _assemble(chunk: Chunk, parts: list[_Entries]) -> pa.Array:
    """Whole rows, built from the values outwards."""
    repetition = np.concatenate([part.repetition for part in parts])
    definition = np.concatenate([part.definition for part in parts])
    array = join_arrow(chunk, [piece for part in parts for piece in part.values])
    item_levels = (0, *chunk.leaf.item_levels)
    is_item = definition >= item_levels[-1]
    if np.count_nonzero(is_item) != len(array):
        array = _spread(array, definition[is_item] == chunk.leaf.max_definition)
    for level in reversed(range(chunk.leaf.depth)):
        has_items = definition >= item_levels[level + 1]
        if np.any((has_items[1:] != has_items[:-1]) & (repetition[1:] == level + 1)):
            raise Damaged("a page's levels give items to a list that is null or empty")
        is_list = (repetition <= level) & (definition >= item_levels[level])
        starts = np.flatnonzero(is_list)
        if np.count_nonzero(is_item[: starts[0]] if len(starts) else is_item):
            raise Damaged("a page's levels put a value outside any list")
        offsets = np.append(starts, len(is_item))
        if not is_item.all():
            offsets -= np.searchsorted(np.flatnonzero(~is_item), offsets)
        is_valid = definition[starts] >= item_levels[level + 1] - 1
        array, is_item = _lists(chunk.leaf.list_types[level], array, offsets, is_valid), is_list
    return array


def _bitmap(is_valid: Array) -> pa.Buffer | None:
    return None if is_valid.all() else pa.py_buffer(np.packbits(is_valid, bitorder="little"))


def _spread(values: pa.Array, is_valid: Array) -> pa.Array:
    """`values` where `is_valid`, and nulls between them."""
    places = np.zeros(len(is_valid), np.int64)
    places[is_valid] = np.arange(len(values))
    buffers = [_bitmap(is_valid), pa.py_buffer(places)]
    return values.take(pa.Array.from_buffers(pa.int64(), len(places), buffers))


def _lists(type_: pa.DataType, items: pa.Array, offsets: Array, is_valid: Array) -> pa.Array:
    buffers = [_bitmap(is_valid)]
    if pa.types.is_fixed_size_list(type_):
        if not np.array_equal(np.diff(offsets), is_valid * type_.list_size):
            raise Damaged(f"a row of {type_} has another length")
        if buffers[0] is not None:
            items = _spread(items, np.repeat(is_valid, type_.list_size))
    else:
        width = np.int64 if pa.types.is_large_list(type_) else np.int32
        if offsets[-1] > np.iinfo(width).max:
            raise Damaged("a row holds more than 2**31 - 1 values")
        buffers.append(pa.py_buffer(offsets.astype(width)))
    return pa.Array.from_buffers(type_, len(is_valid), buffers, children=[items])
