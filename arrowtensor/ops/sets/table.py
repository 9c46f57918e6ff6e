"""Hash tables of 64-bit keys that look up or add a whole array at a time.

NumPy has none, and Arrow's cannot be kept from one call to the next.
"""

from __future__ import annotations

import numpy as np

from ...memory.buffers import Array
from .state import Growing

ABSENT = -1
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ROOMY_SLOTS = 1 << 16  # a table this small stays in cache, so it can afford to be nearly empty


def spread(keys: Array) -> Array:
    """Integers mapped one to one onto uint64s whose high bits depend on all the others."""
    if keys.itemsize == 8:
        return keys.view(np.uint64) * _GOLDEN
    return np.multiply(keys, _GOLDEN, dtype=np.uint64, casting="unsafe")


def remix(hashes: Array) -> Array:
    """Another one-to-one step, after which hashes that shared their high bits seldom do."""
    mixed = hashes >> np.uint64(29)
    mixed ^= hashes
    mixed *= _GOLDEN
    mixed += _GOLDEN  # or zero would stay zero
    return mixed


def slots_of(hashes: Array, size: int, out: Array | None = None) -> Array:
    """Places in a table whose size is a power of two."""
    return np.right_shift(hashes, np.uint64(65 - size.bit_length()), out=out).view(np.int64)


def _probe(hashes: Array, attempt: int) -> Array:
    """The next hashes to try. With `attempt` in them, no key can circle among full slots."""
    return remix(hashes + np.uint64(attempt))


def _place(slots: Array, keys: Array, first: int) -> None:
    hashes, entries = spread(keys), np.arange(first, first + len(keys), dtype=slots.dtype)
    attempt = 0
    while len(entries):
        places = slots_of(hashes, len(slots))
        free = np.flatnonzero(slots.take(places) == ABSENT)
        slots[places.take(free)] = entries.take(free)
        lost = np.flatnonzero(slots.take(places) != entries)
        attempt += 1
        hashes, entries = _probe(hashes.take(lost), attempt), entries.take(lost)


def build_slots(keys: Array) -> Array:
    """A table that holds the position of each of some distinct keys."""
    wanted = max(3 * len(keys), min(64 * len(keys), _ROOMY_SLOTS), 2)
    dtype = np.int32 if wanted < 1 << 31 else np.int64
    slots = np.full(1 << (wanted - 1).bit_length(), ABSENT, dtype)
    for start in range(0, len(keys), _ROOMY_SLOTS):
        _place(slots, keys[start : start + _ROOMY_SLOTS], start)
    return slots


def find(slots: Array, known: Array, keys: Array, out: Array | None = None) -> Array:
    """For each key, its position in `known`, from which `slots` was built; or ABSENT."""
    if not len(known):
        return slots.take(np.zeros(len(keys), np.intp), out=out)
    hashes = spread(keys)
    entries = slots.take(slots_of(hashes, len(slots), hashes), out=out, mode="clip")
    rows = _taken_by_others(entries, known, keys)
    hashes, attempt = spread(keys.take(rows)), 0
    while len(rows):
        attempt += 1
        hashes = _probe(hashes, attempt)
        entries[rows] = found = slots.take(slots_of(hashes, len(slots)))
        again = _taken_by_others(found, known, keys.take(rows))
        rows, hashes = rows.take(again), hashes.take(again)
    return entries


def _taken_by_others(entries: Array, known: Array, keys: Array) -> Array:
    differs = known.take(entries, mode="clip") != keys
    differs &= entries != ABSENT
    return differs.nonzero()[0]


class KeyTable:
    """Numbers distinct keys in the order in which they are added."""

    def __init__(self, keys: Array) -> None:
        self._keys, self._slots = Growing(keys), build_slots(keys)

    @property
    def nbytes(self) -> int:
        return self._keys.nbytes + self._slots.nbytes

    def find(self, keys: Array, out: Array | None = None) -> Array:
        """The number of each key, or ABSENT."""
        return find(self._slots, self._keys.values, keys, out)

    def add(self, keys: Array) -> None:
        """Take keys that differ from each other and from all before."""
        first = len(self._keys)
        self._keys.append(keys)
        if 2 * len(self._keys) > len(self._slots):
            self._slots = build_slots(self._keys.values)
        else:
            _place(self._slots, keys, first)


def addresses(keys: Array, low: np.int64) -> Array:
    """Places in a table of the keys from `low` on. Its ends stay empty, to clip others to."""
    return np.subtract(keys, np.subtract(low, 1), dtype=np.int64)


class RangeTable:
    """The same look-up for keys that lie close together: a key is its own address."""

    def __init__(self, keys: Array) -> None:
        self._low = np.int64(keys.min())
        self._slots = np.full(int(keys.max()) - int(self._low) + 3, ABSENT, np.int32)
        self._slots[addresses(keys, self._low)] = np.arange(len(keys))

    def find(self, keys: Array, out: Array | None = None) -> Array:
        """The number of each key, or ABSENT."""
        return self._slots.take(addresses(keys, self._low), out=out, mode="clip")
