"""The quantile op, and its form for rows that do not fit in memory: a radix selection.

Each value has an unsigned key in the same order. A pass counts the next few bits of the keys that
start like a wanted one, and so learns those bits of it. Once few keys are left, or all are equal,
one pass settles the rest. Memory depends on the number of columns and of quantiles only.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..graph.kinds import Fold
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import Spec, at_most, is_known
from ..memory import options
from ..memory.buffers import Array
from . import quantiles
from .laws import permuted, split_other_axes
from .manipulation import MERGE_LEADING

# A search is a uint64 array of these planes, each (wanted ranks, columns): the bits found so far,
# the rank among the keys that start with them, how many keys do (0 once the whole key is found),
# and the column's numbers of values and of NaNs.
_PREFIX, _RANK, _LEFT, _VALID, _NANS = range(5)
_UINT64 = np.dtype(np.uint64)
_LEAST_BITS, _MOST_BITS = 4, 16
_MOST_COUNTERS = 1 << 22


def _keys(x: Array) -> Array:
    """Unsigned integers in the order of the values, as (rows, columns). NaN is the greatest."""
    x = x.reshape(len(x), math.prod(x.shape[1:]))
    unsigned, top = np.dtype(f"u{x.itemsize}"), 8 * x.itemsize - 1
    if x.dtype.kind != "f":
        return x.view(unsigned) ^ unsigned.type(1 << top if x.dtype.kind == "i" else 0)
    keys = (x.view(f"i{x.itemsize}") >> top).view(unsigned)
    keys |= unsigned.type(1 << top)
    keys ^= x.view(unsigned)
    if x.size and np.isnan(x.max()):
        keys[np.isnan(x)] = np.iinfo(unsigned).max
    return keys


def _values(keys: Array, dtype: Any) -> Array:
    """The inverse of `_keys`."""
    keys = keys.astype(f"u{dtype.itemsize}")
    sign = keys.dtype.type(1 << (8 * dtype.itemsize - 1))
    if dtype.kind == "f":
        return np.where(keys & sign, keys ^ sign, ~keys).view(dtype)
    return (keys ^ sign if dtype.kind == "i" else keys).view(dtype)


@dataclass(eq=False, repr=False)
class _Tally:
    """What a pass has seen of each bucket: the keys of one column that share a wanted prefix."""

    search: Array | None
    rows: int
    nans: Array
    least: Array
    most: Array
    counts: Array  # for each bucket and next digit; empty if the keys themselves are kept
    kept: list[tuple[Array, Array]] = field(default_factory=list)  # buckets and keys


def _buckets(search: Array) -> tuple[Array, Array]:
    """The bucket of each wanted rank, and which ranks are the first of an unsettled bucket."""
    prefixes = search[_PREFIX]
    columns = np.broadcast_to(np.arange(prefixes.shape[1], dtype=_UINT64), prefixes.shape)
    order = np.lexsort((prefixes.ravel(), columns.ravel()))
    pairs = np.stack([prefixes.ravel(), columns.ravel()])[:, order]
    starts = np.concatenate([[True], (pairs[:, 1:] != pairs[:, :-1]).any(axis=0)])
    numbers, is_first = np.empty(prefixes.size, np.intp), np.empty(prefixes.size, bool)
    numbers[order], is_first[order] = np.cumsum(starts) - 1, starts
    return numbers.reshape(prefixes.shape), is_first.reshape(prefixes.shape) & (search[_LEFT] > 0)


@dataclass(eq=False, repr=False)
class _Round:
    """One pass, which learns `bits` bits of the wanted keys, above their lowest `shift`."""

    shift: int
    bits: int
    capacity: int  # how many keys it may keep
    q: tuple[float, ...]
    method: str
    buckets: tuple[Array, Array] | None = None

    def _buckets(self, search: Array) -> tuple[Array, Array]:
        self.buckets = self.buckets or _buckets(search)
        return self.buckets

    def partial(self, x: Array, search: Array | None = None) -> _Tally:
        size = columns = math.prod(x.shape[1:])
        keeps_keys = False
        if search is not None:
            numbers, is_first = self._buckets(search)
            size, keeps_keys = numbers.max() + 1, search[_LEFT][is_first].sum() <= self.capacity
        unsigned = np.dtype(f"u{x.itemsize}")
        least, most = np.full(size, np.iinfo(unsigned).max, unsigned), np.zeros(size, unsigned)
        counts = np.zeros(0 if keeps_keys else size << self.bits, np.uint32)
        tally = _Tally(search, 0, np.zeros(columns, np.int64), least, most, counts)
        return self.update(tally, x, search)

    def _matches(self, keys: Array, search: Array) -> Iterator[tuple[Array, Array]]:
        numbers, is_first = self._buckets(search)
        prefixes = keys >> (self.shift + self.bits)
        # No prefix has all its bits set, since it is shorter than a key.
        wanted = np.where(is_first, search[_PREFIX], np.iinfo(keys.dtype).max).astype(keys.dtype)
        for rank in np.flatnonzero(is_first.any(axis=1)):
            hits = np.flatnonzero(prefixes == wanted[rank])
            yield numbers[rank][hits % keys.shape[1]], keys.take(hits)

    def update(self, tally: _Tally, x: Array, search: Array | None = None) -> _Tally:
        keys = _keys(x)
        _make_room(tally, len(x))
        one = tally.counts.dtype.type(1)
        if search is None:
            if x.dtype.kind == "f" and x.size and keys.max() == np.iinfo(keys.dtype).max:
                tally.nans += np.isnan(x).sum(axis=0).ravel()
            cells = (keys >> self.shift).astype(np.intp)
            cells += np.arange(keys.shape[1]) << self.bits
            np.add.at(tally.counts, cells.ravel(), one)
            return tally
        for buckets, found in self._matches(keys, search):
            if not tally.counts.size:
                tally.kept += [(buckets, found)] if len(found) else []
                continue
            digits = ((found >> self.shift) & ((1 << self.bits) - 1)).astype(np.intp)
            np.add.at(tally.counts, (buckets << self.bits) + digits, one)
            np.minimum.at(tally.least, buckets, found)
            np.maximum.at(tally.most, buckets, found)
        return tally

    def _start(self, tally: _Tally) -> tuple[Array, Array]:
        """The search before any bit is known, and its buckets, which are the columns."""
        valid = tally.rows - tally.nans
        search = np.zeros((5, 2 * len(self.q), len(valid)), _UINT64)
        search[_RANK] = quantiles.neighbours(quantiles.places(valid, self.q, self.method)).T
        search[_LEFT], search[_VALID], search[_NANS] = tally.rows, valid, tally.nans
        return search, np.broadcast_to(np.arange(len(valid)), search.shape[1:])

    def finish(self, tally: _Tally) -> Array:
        if tally.search is None:
            search, numbers = self._start(tally)
        else:
            search, numbers = tally.search.copy(), self._buckets(tally.search)[0]
        if not search[_LEFT].any():
            return search
        ranks = search[_RANK].astype(np.int64)
        if tally.kept:
            buckets, keys = map(np.concatenate, zip(*tally.kept, strict=True))
            order = np.lexsort((keys, buckets))
            search[_PREFIX] = keys[order][np.searchsorted(buckets[order], numbers) + ranks]
            search[_LEFT] = 0
            return search
        ends = np.cumsum(tally.counts, dtype=np.int64)
        first = numbers << self.bits
        ranks += ends[first] - tally.counts[first]
        cells = np.searchsorted(ends, ranks, side="right")
        search[_PREFIX] = (search[_PREFIX] << self.bits) | (cells - first).astype(_UINT64)
        search[_RANK] = ranks - (ends[cells] - tally.counts[cells])
        search[_LEFT] = tally.counts[cells] if self.shift else 0
        if (tally.least == tally.most).all():
            search[_PREFIX], search[_LEFT] = tally.least[numbers], 0
        return search


def _make_room(tally: _Tally, rows: int) -> None:
    tally.rows += rows
    if tally.rows >= 1 << 32:
        tally.counts = tally.counts.astype(np.int64, copy=False)


def _merge(first: _Tally, second: _Tally) -> _Tally:
    _make_room(first, second.rows)
    first.nans += second.nans
    first.counts += second.counts
    first.kept += second.kept
    np.minimum(first.least, second.least, out=first.least)
    np.maximum(first.most, second.most, out=first.most)
    return first


def _narrow(x: Array, search: Array | None = None, **params: Any) -> Array:
    step = _Round(**params)
    return step.finish(step.partial(x, search))


def _split_narrow(node: Node) -> Fold:
    step = _Round(**node.params)
    return Fold((True, False)[: len(node.inputs)], step.partial, _merge, step.finish, step.update)


def _skip_if_settled(node: Node) -> Node | None:
    search = node.inputs[1].value if len(node.inputs) > 1 else None
    return node.inputs[1] if search is not None and not search[_LEFT].any() else None


NARROW = Op(
    "narrow quantile",
    lambda x, *search, q, **params: Spec((5, 2 * len(q), math.prod(x.shape[1:])), _UINT64),
    _narrow,
    _split_narrow,
    cheaper=_skip_if_settled,
)


def _conclude(
    search: Array, given: Any, spec: Spec, q: tuple[float, ...], method: str, skip_nan: bool
) -> Array:
    valid = search[_VALID, 0].astype(np.int64)
    is_nan = (valid == 0) | ((search[_NANS, 0] > 0) & (not skip_nan))
    values, place = _values(search[_PREFIX].T, given), quantiles.places(valid, q, method)
    return quantiles.interpolate(values, place, is_nan, method, spec[1]).reshape(spec[0])


CONCLUDE = Op("interpolate quantile", lambda search, spec, **params: spec, _conclude)


def in_passes(node: Node) -> Node | None:
    """A quantile over rows as a chain of Folds, if the rows may not fit in memory."""
    x, (axes, q, method) = node.inputs[0], (node.params[name] for name in ("axes", "q", "method"))
    memory = options.current().memory_bytes
    fits = 4 * math.prod(map(at_most, x.shape)) * x.dtype.itemsize <= memory
    if fits or 0 not in axes or not is_known(x.shape[1:]) or not node.nbytes:
        return None
    x = permuted(x, [*axes, *(axis for axis in range(len(x.shape)) if axis not in axes)])
    x = node.derive(MERGE_LEADING, x, count=len(axes))
    counters = min(memory // 32, _MOST_COUNTERS)
    digits = counters // (2 * math.prod(node.shape))
    most_bits = min(max(digits.bit_length() - 1, _LEAST_BITS), _MOST_BITS)
    shift = 8 * x.dtype.itemsize
    search: list[Node] = []
    while shift:
        bits = min(most_bits, shift)
        shift -= bits
        sizes = {"shift": shift, "bits": bits, "capacity": counters // 4}
        search = [node.derive(NARROW, x, *search, q=q, method=method, **sizes)]
    how = {"q": q, "method": method, "skip_nan": node.params["skip_nan"]}
    return node.derive(CONCLUDE, *search, given=x.dtype, spec=Spec(node.shape, node.dtype), **how)


QUANTILE = Op("quantile", quantiles.infer, quantiles.kernel, split_other_axes, cheaper=in_passes)
