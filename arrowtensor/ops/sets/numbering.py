"""Numbers the distinct rows of a block of any dtype, in order of first appearance."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import pyarrow as pa

from ...memory import threads
from ...memory.buffers import Array, Block, allocate
from ...memory.strings import Strings
from . import equality
from .chunks import CHUNK, gather, in_chunks
from .integers import Numbering, estimate_distinct, id_dtype, number_integers, sample_step

_HEAD_BYTES = 64  # a cache line
_SAMPLED_ROWS = 256
_WORDS_PACKED, _CACHED_STRINGS = 8, 1 << 13


def number_rows(x: Block, equal_nan: bool, hashes: Array | None = None) -> Numbering:
    """The numbering of `x` along axis 0. `hashes` are its `hash_rows`, if those are at hand."""
    if not x.size:
        return Numbering(np.zeros(len(x), np.int32), np.arange(min(len(x), 1)))
    if equality.fits_a_key(x):
        return _by_bits(x, equal_nan)
    if type(x) is Strings and x.ndim == 1 and (numbering := _of_strings(x)) is not None:
        return numbering
    if hashes is None and (heads := _telling_heads(x, equal_nan)) is not None:
        return _by_heads(x, heads, equal_nan)
    return _by_hashes(x, equality.hash_rows(x, equal_nan) if hashes is None else hashes, equal_nan)


def _by_bits(x: Array, equal_nan: bool) -> Numbering:
    """Zeros and NaNs are put right afterwards, since the distinct values show if there are any."""
    numbering = number_integers(equality.as_integers(x))
    if not equality.may_be_nan(x):
        return numbering
    distinct = gather(x, numbering.firsts)
    is_nan = equality.has_nan(distinct)
    bits = equality.as_integers(equality.canonical(distinct, equal_nan))
    if (bits != equality.as_integers(distinct)).any():
        merged = number_integers(bits)
        numbering = Numbering(gather(merged.ids, numbering.ids), numbering.firsts[merged.firsts])
        is_nan = is_nan[merged.firsts]
    if equal_nan or not is_nan.any():
        return numbering
    alone = np.flatnonzero(gather(is_nan, numbering.ids))
    return _regroup(numbering, alone, alone)


def _strays(x: Block, numbering: Numbering, equal_nan: bool) -> Array:
    """The rows that differ from the first row with their number."""
    ids, firsts = numbering
    if len(firsts) == len(x):
        return firsts[:0]
    if 3 * len(firsts) < len(x):  # checking the first rows too costs less than leaving them out
        return np.flatnonzero(equality.differ(x, None, gather(x, firsts), ids, equal_nan))
    is_checked = np.ones(len(x), bool)
    is_checked[firsts] = False
    checked = np.flatnonzero(is_checked)
    claimed = gather(firsts, gather(ids, checked))
    return checked[equality.differ(x, checked, x, claimed, equal_nan)]


def _by_hashes(x: Block, hashes: Array, equal_nan: bool) -> Numbering:
    numbering = number_integers(hashes)
    strays = _strays(x, numbering, equal_nan)
    if not len(strays):
        return numbering
    leaders = strays.copy()
    collided = np.arange(len(strays))
    if not equal_nan:
        collided = collided[~equality.has_nan(x[strays])]
    rows = strays[collided]
    seen: dict[Hashable, int] = {}
    leaders[collided] = list(map(seen.setdefault, equality.exact_keys(x[rows]), rows.tolist()))
    return _regroup(numbering, strays, leaders)


def _telling_heads(x: Block, equal_nan: bool) -> Array | None:
    """The start of each of many wide rows, if that tells a sample apart as well as all of it."""
    if type(x) is not np.ndarray or not x.flags.c_contiguous or len(x) < 16 * _SAMPLED_ROWS:
        return None
    if x[0].nbytes < 4 * _HEAD_BYTES:
        return None
    heads, step = x.reshape(len(x), -1)[:, : _HEAD_BYTES // x.itemsize], len(x) // _SAMPLED_ROWS
    counts = {len(number_rows(each[::step], equal_nan).firsts) for each in (x, heads)}
    return heads if len(counts) == 1 else None


def _by_heads(x: Array, heads: Array, equal_nan: bool) -> Numbering:
    """Matches must be confirmed anyway, so only the rows that fail that need their full hash."""
    numbering = number_integers(equality.hash_rows(heads, equal_nan))
    strays = _strays(x, numbering, equal_nan)
    if not len(strays):
        return numbering
    rows = gather(x, strays)
    ids, firsts = _by_hashes(rows, equality.hash_rows(rows, equal_nan), equal_nan)
    return _regroup(numbering, strays, strays[firsts[ids]])


def _regroup(numbering: Numbering, rows: Array, leaders: Array) -> Numbering:
    """Move `rows` to groups of their own, each of which begins at the row in `leaders`."""
    is_first = np.zeros(len(numbering.ids), bool)
    is_first[numbering.firsts] = is_first[leaders] = True
    firsts = np.flatnonzero(is_first)
    numbers = allocate(is_first.shape, numbering.ids.dtype)
    numbers[firsts] = np.arange(len(firsts))
    ids = gather(numbers[numbering.firsts], numbering.ids)
    ids[rows] = numbers[leaders]
    return Numbering(ids, firsts)


def _of_strings(x: Strings) -> Numbering | None:
    """Short strings are quicker as integers, unless they are few enough for Arrow's table."""
    if len(x) <= CHUNK:
        return _by_arrow(x.flat())
    words = equality.words_to_pack(x)
    if words == 1 and (packed := equality.pack_strings(x, words)) is not None:
        return number_rows(packed, False)
    sample = Strings(x.flat()).with_codes(np.arange(0, len(x), sample_step(len(x))))
    distinct = estimate_distinct(_encode(sample.flat())[0])
    is_short = 1 < words <= _WORDS_PACKED and distinct > _CACHED_STRINGS * words
    if is_short and (packed := equality.pack_strings(x, words)) is not None:
        return number_rows(packed, False)
    # Its pieces must share most of their strings.
    return _by_arrow(x.flat()) if distinct <= min(len(x) // 32, CHUNK) else None


def _encode(values: pa.Array) -> tuple[Array, pa.Array]:
    encoded = values.dictionary_encode()
    return np.frombuffer(encoded.indices.buffers()[1], np.int32, len(values)), encoded.dictionary


def _firsts(ids: Array, count: int) -> Array:
    """Where each number first appears. They appear in order, and often all near the start."""
    head = 16 * count
    while True:
        highest = np.maximum.accumulate(ids[:head])
        if highest[-1] == count - 1:
            return highest.searchsorted(np.arange(count, dtype=ids.dtype))
        head *= 8


def _by_arrow(values: pa.Array) -> Numbering:
    step = max(-(-len(values) // threads.available()), CHUNK)
    pieces = in_chunks(lambda rows: _encode(values[rows]), len(values), step)
    if len(pieces) == 1:
        ids, distinct = pieces[0]
        return Numbering(ids, _firsts(ids, len(distinct)))
    numbers, distinct = _encode(pa.concat_arrays([piece[1] for piece in pieces]))
    renumbered = np.split(numbers, np.cumsum([len(piece[1]) for piece in pieces]))
    ids = allocate((len(values),), id_dtype(len(values)))

    def renumber(rows: slice) -> None:
        number = rows.start // step
        local, target = pieces[number][0], ids[rows]
        in_chunks(
            lambda part: renumbered[number].take(local[part], 0, target[part], "clip"), len(local)
        )

    in_chunks(renumber, len(values), step)
    return Numbering(ids, _firsts(ids, len(distinct)))
