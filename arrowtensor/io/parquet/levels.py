"""Repetition and definition levels: decoding them, and proving that they describe dense rows.

Levels are stored as runs, each either one repeated level or bit-packed groups of eight.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

import numpy as np

from ...memory.buffers import Array
from ..stored import Damaged
from .chunk import Chunk
from .decode import BATCH_VALUES, decode, value_bytes
from .headers import RLE_DICTIONARY
from .pages import HUGE_PAGE_BYTES, Body
from .schema import INT32
from .thrift import Bytes, read_varint

# For each list level, from the outermost, how many values one of its lists spans.
Strides = tuple[int, ...]

_REMEMBERED_BYTES = 1 << 16
_SEARCHED_RUNS = 1 << 12


def decode_levels(data: Bytes, most: int, count: int) -> Iterator[Array]:
    """`count` levels, none above `most`, in batches of `BATCH_VALUES`."""
    if _is_one_run(data, most, count):
        for at in range(0, count, BATCH_VALUES):
            yield np.full(min(BATCH_VALUES, count - at), most, np.uint8)
        return
    # Dictionary indices are stored as levels are, after a byte that gives their width.
    identity = np.arange(most + 1, dtype="<i4").tobytes(), most + 1
    parts = [bytes([most.bit_length()]), data]
    for batch in decode({1: INT32}, RLE_DICTIONARY, parts, count, identity):
        yield value_bytes(batch).view(np.int32).astype(np.uint8)


def prove_dense(
    chunk: Chunk, body: Body, position: int, strides: Strides | None
) -> tuple[Strides, int] | None:
    """The strides of a page's rows and where its values begin, if it is dense and uniform.

    The page begins at value `position` of the chunk. `strides` are those of the pages before it.
    """
    page = body.page
    proof = chunk.proofs.get((page.offset, position))
    if proof is not None and strides in (None, proof[0]):
        return proof
    repetition, definition, at = body.levels()
    if strides is None:
        strides = guess_strides(chunk, repetition, page.entries, position)
    if (
        strides is None
        or not is_regular(repetition, page.entries, strides, position)
        or not all_present(definition, chunk.leaf.max_definition, page.entries)
    ):
        return None
    if page.size > HUGE_PAGE_BYTES:
        chunk.proofs[page.offset, position] = strides, at
    return strides, at


def begins_row(repetition: Bytes, depth: int) -> bool:
    """Whether the first repetition level is 0."""
    try:
        at = read_varint(repetition, 0)[1]
        return not repetition[at] & ((1 << depth.bit_length()) - 1)
    except IndexError:
        raise Damaged("a page has no repetition levels") from None


def all_present(definition: Bytes, most: int, count: int) -> bool:
    """Whether no list is empty and nothing is null."""
    return _is_one_run(definition, most, count) or _follows(definition, most, count, (), 0)


def is_regular(repetition: Bytes, count: int, strides: Strides, position: int) -> bool:
    """Whether `count` levels, from value `position` of the chunk on, are those of uniform rows."""
    return not strides or _follows(repetition, len(strides), count, strides, position % strides[0])


def guess_strides(chunk: Chunk, repetition: Bytes, count: int, position: int) -> Strides | None:
    """The only strides that a page could prove, by the type, the counts and its first row."""
    row = chunk.row_entries
    if row is None:
        return None
    strides = [row] if chunk.leaf.depth else []
    first: Array | None = None
    for level, length in enumerate(chunk.leaf.lengths[:-1], 1):
        inner = chunk.leaf.lengths[level:]
        if None not in inner:
            stride = math.prod(filter(None, inner))
        elif length is not None:
            stride = strides[-1] // length
        else:
            if first is None:
                first = _first_row(repetition, chunk.leaf.depth, count, -position % row, row)
            starts = np.flatnonzero(first[1:] <= level)
            stride = int(starts[0]) + 1 if len(starts) else strides[-1]
        if not stride or strides[-1] % stride:
            return None
        strides.append(stride)
    pairs = zip(chunk.leaf.lengths, row_shape(tuple(strides)), strict=True)
    return tuple(strides) if all(length in (None, found) for length, found in pairs) else None


def row_shape(strides: Strides) -> tuple[int, ...]:
    """The length of each list level."""
    return tuple(outer // inner for outer, inner in zip(strides, (*strides[1:], 1), strict=False))


def _first_row(repetition: Bytes, depth: int, count: int, start: int, size: int) -> Array:
    batches = decode_levels(repetition, depth, min(count, start + size))
    return np.concatenate(list(batches))[start:]


def _is_one_run(data: Bytes, level: int, count: int) -> bool:
    if not level:
        return True
    try:
        header, at = read_varint(data, 0)
        return not header & 1 and header >> 1 >= count and data[at] == level
    except IndexError:
        return False


def _follows(data: Bytes, most: int, count: int, strides: Strides, phase: int) -> bool:
    # A chunk's pages mostly have the same level bytes, so a proof is looked up far more than made.
    prove = _remembered_proof if len(data) <= _REMEMBERED_BYTES else _proof
    return prove(bytes(data), most, count, strides, phase)


def _proof(data: bytes, most: int, count: int, strides: Strides, phase: int) -> bool:
    """Whether the levels are `most`, except `d` at each multiple of `strides[d]`."""
    data, count = _without_repeats(data, most.bit_length(), count, strides[0] if strides else 1)
    compare = _remembered_comparison if len(data) <= _REMEMBERED_BYTES else _comparison
    return compare(data, most, count, strides, phase)


def _comparison(data: bytes, most: int, count: int, strides: Strides, phase: int) -> bool:
    for levels in decode_levels(data, most, count):
        expected = np.full(len(levels), most, np.uint8)
        for level, stride in reversed(list(enumerate(strides))):
            expected[-phase % stride :: stride] = level
        if not np.array_equal(levels, expected):
            return False
        phase += len(levels)
    return True


_remembered_proof = functools.lru_cache(64)(_proof)
_remembered_comparison = functools.lru_cache(64)(_comparison)


def _without_repeats(data: bytes, bits: int, count: int, period: int) -> tuple[bytes, int]:
    """Shorter levels that follow a pattern of this period exactly when `data` does.

    Runs that span whole periods, followed by copies of their own bytes, need checking only once.
    """
    seen: dict[int, tuple[int, int]] = {}  # by phase, the last run that began at it
    at = position = 0
    for _ in range(_SEARCHED_RUNS):
        if position >= count or at + 10 > len(data):
            break
        if position % period in seen:
            earlier, earlier_position = seen[position % period]
            size, span = at - earlier, position - earlier_position
            if span and data.startswith(data[earlier:at], at):
                view = np.frombuffer(data, np.uint8)
                differs = view[at:] != view[earlier:-size]
                same = int(differs.argmax()) if differs.any() else len(differs)
                copies = min(same // size, (count - position) // span)
                return data[:at] + data[at + copies * size :], count - copies * span
        seen[position % period] = at, position
        header, at = read_varint(data, at)
        length, is_packed = divmod(header, 2)
        at += length * bits if is_packed else 1
        position += length * 8 if is_packed else length
    return data, count
