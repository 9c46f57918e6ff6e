"""When rows are equal, and 64-bit keys that agree with it.

+0 equals -0. NaN and NaT equal nothing, or with `equal_nan` each other.
"""

from __future__ import annotations

import functools
import math
import zlib
from collections.abc import Hashable

import numpy as np

from ...memory import blocks
from ...memory.buffers import Array, Block, allocate
from ...memory.strings import Strings
from .chunks import CHUNK, gather, in_chunks, rows_in_chunk
from .table import remix, spread

_WORDS_HASHED = 16  # of a string; zlib takes the rest of a longer one
_BYTE_MASKS = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def width_of(x: Block) -> int:
    """The number of elements in a row."""
    return math.prod(x.shape[1:])


def may_be_nan(x: Block) -> bool:
    """Whether the dtype has a value that differs from itself."""
    return x.dtype.kind in "fcM"


def _any_in_row(mask: Array) -> Array:
    return mask if mask.ndim == 1 else np.logical_or.reduce(mask, tuple(range(1, mask.ndim)))


def has_nan(x: Block) -> Array:
    """For each row, whether it holds a NaN or NaT."""
    return _any_in_row(x != x) if may_be_nan(x) else np.zeros(len(x), bool)


def canonical(x: Array, equal_nan: bool) -> Array:
    """Row-major values whose bits are the same if they are equal."""
    if x.dtype.kind not in "fc":
        return np.ascontiguousarray(x)
    with np.errstate(invalid="ignore"):  # a signalling NaN
        result = np.add(x, 0, order="C")
    if equal_nan:
        np.copyto(result, np.nan, where=result != result)
    return result


def fits_a_key(x: Block) -> bool:
    """Whether a row's bits make one integer, so that it needs no hash."""
    return type(x) is np.ndarray and width_of(x) * x.itemsize in (1, 2, 4, 8)


def as_integers(x: Array) -> Array:
    """The bits of rows that fit a key."""
    dtype = f"i{width_of(x) * x.itemsize}"
    return x.view(dtype) if x.ndim == 1 else np.ascontiguousarray(x).reshape(-1).view(dtype)


def keys_of(x: Block, equal_nan: bool) -> Array:
    """An int64 for each row: its bits if they fit, else its hash."""
    if fits_a_key(x):
        return as_integers(canonical(x, equal_nan)).astype(np.int64, copy=False)
    return hash_rows(x, equal_nan)


def hash_rows(x: Block, equal_nan: bool) -> Array:
    """An int64 for each row, the same for equal rows in any process."""
    if not x.size:
        return np.zeros(len(x), np.int64)
    hashes = allocate((len(x),), np.uint64)

    def fill(rows: slice) -> None:
        part = blocks.rows(x, rows.start, rows.stop)
        if type(part) is Strings:
            words = _hash_strings(part).reshape(len(part), -1)
        else:
            words = _words(canonical(part, equal_nan).reshape(len(part), -1))
        # Products only carry upwards, so bring down the high bits, where floats differ most.
        mixed = words >> np.uint64(29)
        mixed ^= words
        np.einsum("ij,j->i", mixed, _multipliers(mixed.shape[1]), out=hashes[rows])

    in_chunks(fill, len(x), rows_in_chunk(x))
    return hashes.view(np.int64)


def _words(matrix: Array) -> Array:
    data = matrix.view(np.uint8)
    if data.shape[1] % 8:
        padded = np.zeros((len(data), data.shape[1] // 8 * 8 + 8), np.uint8)
        padded[:, : data.shape[1]] = data
        data = padded
    return data.view(np.uint64)


@functools.lru_cache(4)
def _multipliers(count: int) -> Array:
    return remix(remix(spread(np.arange(count)))) | np.uint64(1)


def _string_words(strings: Strings, count: int = 1) -> tuple[Array, Array, Array, Array]:
    """The strings' bytes, the `count` words that begin at each byte, the starts and the lengths."""
    offsets, data = strings.offsets_and_data()
    padded = np.empty(data.size + 8 * count, np.uint8)
    padded[: data.size] = np.frombuffer(data, np.uint8)
    word_at = np.ndarray(data.size + 1, f"V{8 * count}", padded, strides=(1,))
    return padded, word_at, offsets[:-1], np.diff(offsets)


def words_to_pack(x: Strings) -> int:
    """How many words `pack_strings` needs, judged by the first strings."""
    return int(np.diff(x.rows(0, min(len(x), 1024)).offsets_and_data()[0]).max()) // 8 + 1


def pack_strings(x: Strings, count: int) -> Array | None:
    """For 1-D strings, rows of `count` int64s that hold the bytes and the length, if all fit."""
    keys = allocate((len(x), count), np.int64)
    places = np.arange(8 * count)
    masks = np.where(places < places[:, None], -1, 0).astype(np.int8).view(np.int64)

    def pack(rows: slice) -> bool:
        _, word_at, starts, lengths = _string_words(x.rows(rows.start, rows.stop), count)
        if lengths.max() >= len(masks):
            return False
        words = word_at[starts].view(np.int64).reshape(-1, count)
        np.bitwise_and(words, masks.take(lengths, 0, mode="clip"), out=keys[rows])
        keys[rows].view(np.uint8)[:, -1] = lengths
        return True

    return keys if all(in_chunks(pack, len(x), CHUNK // 2)) else None


def _hash_strings(strings: Strings) -> Array:
    padded, word_at, starts, left = _string_words(strings)
    hashes = spread(left)
    rows: slice | Array = slice(None)
    for _ in range(_WORDS_HASHED):
        words = word_at[starts].view("<u8")
        words &= _BYTE_MASKS.take(left, mode="clip")
        words ^= hashes[rows]
        hashes[rows] = remix(words)
        goes_on = left > 8
        if not goes_on.all():
            longer = np.flatnonzero(goes_on)
            if not len(longer):
                return hashes
            rows = longer if isinstance(rows, slice) else rows.take(longer)
            starts, left = starts.take(longer), left.take(longer)
        starts, left = starts + 8, left - 8
    memory, spans = padded.data, zip(starts.tolist(), (starts + left).tolist(), strict=True)
    hashes[rows] ^= np.array([zlib.crc32(memory[start:stop]) for start, stop in spans], np.uint64)
    return hashes


def _pick(x: Block, rows: Array) -> Block:
    """Rising rows, to be read only. Neighbours are not copied."""
    if len(rows) and rows[-1] - rows[0] == len(rows) - 1:
        return blocks.rows(x, int(rows[0]), int(rows[-1]) + 1)
    return gather(x, rows)


def differ(x: Block, rows: Array | None, other: Block, other_rows: Array, equal_nan: bool) -> Array:
    """Whether each of the rising `rows` of `x`, or of all, is unequal to its partner in `other`."""

    def compare(part: slice) -> Array:
        first = blocks.rows(x, part.start, part.stop) if rows is None else _pick(x, rows[part])
        second = gather(other, other_rows[part])
        unequal = np.not_equal(first, second)
        if not np.count_nonzero(unequal):
            return np.zeros(len(unequal), bool)
        if equal_nan and may_be_nan(x):
            unequal &= (first == first) | (second == second)
        return _any_in_row(unequal)

    return np.concatenate(in_chunks(compare, len(other_rows), rows_in_chunk(x)))


def exact_keys(x: Block) -> list[Hashable]:
    """A dictionary key for each row, with NaNs equal: slow, for rows whose hashes collide."""
    if type(x) is Strings:
        return list(map(tuple, x.reshape(len(x), width_of(x)).tolist()))
    return [row.tobytes() for row in canonical(x, True).reshape(len(x), width_of(x))]
