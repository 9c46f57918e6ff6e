"""Numbers signed integers in order of first appearance, on all threads.

With few distinct keys, the first rows hold nearly all of them, and the rest are only looked up.
With many, each row writes its position at its key's address, and the one that stays there leads
all the rows with that key.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...memory.buffers import Array, allocate
from .chunks import gather, in_chunks
from .table import ABSENT, KeyTable, RangeTable, remix, slots_of, spread

_SORTED_ROWS = 512  # up to here, a sort takes less time than setting up a table
_SAMPLED_ROWS = 1 << 17
_CACHED_RANGE = 1 << 18


class Numbering(NamedTuple):
    """Distinct rows, numbered in order of first appearance."""

    ids: Array  # for each row, its number
    firsts: Array  # for each number, its first row


def id_dtype(count: int) -> type[np.signedinteger]:
    """The narrowest usual dtype that can number `count` rows."""
    return np.int32 if count < 1 << 31 else np.int64


def number_integers(keys: Array) -> Numbering:
    """The numbering of a 1-D array."""
    if len(keys) <= _SORTED_ROWS:
        leaders = _leaders_by_sorting(keys)
        firsts = (leaders == np.arange(len(keys))).nonzero()[0]
        return Numbering(firsts.searchsorted(leaders).astype(np.int32), firsts)
    if len(keys) < _SAMPLED_ROWS:
        low, high = int(keys.min()), int(keys.max())
        if high - low < len(keys):
            return _by_address(np.subtract(keys, low, dtype=np.int64), high - low + 1)
    elif len(keys) < 1 << 31:
        head = 6 * estimate_distinct(keys[:: sample_step(len(keys))]) + 4096
        if head <= len(keys) // 4:
            return _by_lookup(keys, head)
    return _by_leaders(keys)


def sample_step(count: int) -> int:
    """A stride that leaves enough rows for keys to repeat, unless most are distinct."""
    return math.isqrt(count) // 4 | 1


def estimate_distinct(sample: Array) -> int:
    """About how many keys there are in all, judged by those seen once and twice (Chao1)."""
    counts = np.unique(sample, return_counts=True)[1]
    once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
    return int(len(counts) + once * once // (2 * twice + 1))


def _by_address(addresses: Array, size: int) -> Numbering:
    """The fewest calls, for a block of keys from 0 to size - 1."""
    count = len(addresses)
    table = np.full(size, count)
    np.minimum.at(table, addresses, np.arange(count))
    firsts = np.sort(table[table < count])
    numbers = np.empty(size, np.int32)
    numbers[addresses.take(firsts)] = np.arange(len(firsts))
    return Numbering(numbers.take(addresses), firsts)


def _by_lookup(keys: Array, head: int) -> Numbering:
    firsts = number_integers(keys[:head]).firsts
    known = keys[firsts]
    is_narrow = int(known.max()) - int(known.min()) < max(_CACHED_RANGE, 8 * len(known))
    table = RangeTable(known) if is_narrow else KeyTable(known)
    ids = allocate(keys.shape, np.int32)

    def look_up(rows: slice) -> Array:
        found = table.find(keys[rows], ids[rows])
        if found.min() != ABSENT:
            return firsts[:0]
        return np.flatnonzero(found == ABSENT) + rows.start

    missed = np.concatenate(in_chunks(look_up, len(keys)))
    if len(missed):
        later = _by_leaders(gather(keys, missed))
        ids[missed] = later.ids + len(firsts)
        firsts = np.concatenate([firsts, missed.take(later.firsts)])
    return Numbering(ids, firsts)


def _leaders_by_sorting(keys: Array) -> Array:
    order = keys.argsort(kind="stable")
    return order.take(keys.take(order).searchsorted(keys))


def _leaders(keys: Array) -> Array:
    """For each row, one row that stands for all with its key. It is nearly always the first."""
    count, dtype = len(keys), id_dtype(len(keys))
    if count <= _SORTED_ROWS:
        return _leaders_by_sorting(keys)
    keys = np.ascontiguousarray(keys)
    ends = in_chunks(lambda rows: (int(keys[rows].min()), int(keys[rows].max())), count)
    low, high = min(end[0] for end in ends), max(end[1] for end in ends)
    is_direct = high - low < 4 * count
    size = high - low + 1 if is_direct else 1 << (3 * count // 2).bit_length()
    table, leaders = allocate((size,), dtype), allocate((count,), dtype)

    def addresses(rows: slice) -> Array:
        if is_direct:
            return np.subtract(keys[rows], low, dtype=np.int64)
        hashes = spread(keys[rows])
        return slots_of(hashes, size, hashes)

    def write(mirrored: slice) -> None:
        # Backwards, so that early rows write last. Threads race, and any winner will do.
        start, stop = count - mirrored.stop, count - mirrored.start
        table[addresses(slice(start, stop))[::-1]] = np.arange(stop - 1, start - 1, -1, dtype=dtype)

    def read(rows: slice) -> Array:
        found = table.take(addresses(rows), out=leaders[rows], mode="clip")
        if is_direct:
            return np.empty(0, np.intp)
        return np.flatnonzero(keys.take(found, mode="clip") != keys[rows]) + rows.start

    in_chunks(write, count)
    displaced = np.concatenate(in_chunks(read, count))
    if len(displaced):
        # Keys that were made to collide get the sort, whose time does not depend on luck.
        settle = _leaders if 8 * len(displaced) < 7 * count else _leaders_by_sorting
        others = remix(spread(gather(keys, displaced))).view(np.int64)
        leaders[displaced] = gather(displaced, settle(others))
    return leaders


def _by_leaders(keys: Array) -> Numbering:
    count, dtype = len(keys), id_dtype(len(keys))
    leaders = _leaders(keys).astype(dtype, copy=False)
    is_first = allocate((count,), bool)

    def mark(rows: slice) -> Array:
        positions = np.arange(rows.start, rows.stop, dtype=dtype)
        np.equal(leaders[rows], positions, out=is_first[rows])
        return np.flatnonzero(leaders[rows] > positions) + rows.start

    early = np.concatenate(in_chunks(mark, count))
    late = early
    if len(early):
        late, places = np.unique(leaders.take(early), return_index=True)
        early = early.take(places)
        is_first[late], is_first[early] = False, True
    firsts = np.flatnonzero(is_first)
    numbers = allocate((count,), dtype)

    def number(part: slice) -> None:
        numbers[firsts[part]] = np.arange(part.start, part.stop, dtype=dtype)

    in_chunks(number, len(firsts))
    numbers[late] = numbers.take(early)
    return Numbering(gather(numbers, leaders), firsts)
