"""Reduces the rows of a matrix by group. No group's arithmetic touches another's values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...memory.buffers import Array, allocate, unlocked

NARROW_ROW = 6  # elements; up to here, a scatter for each column beats moving the rows
_PADDING_BYTES = 1 << 19  # adding up this much takes as long as one more call among threads


class Segments:
    """Rows, each in one of some numbered groups.

    Results leave out the empty groups, unless it `keeps_all`, which may spare counting them.
    """

    def __init__(self, ids: Array, size: int, *, keeps_all: bool) -> None:
        self._ids, self._size = unlocked(ids.astype(np.intp, copy=False)), size
        self._bins: Array | None = None
        self.groups = np.arange(size) if keeps_all else np.flatnonzero(self._all_counts)

    @property
    def _all_counts(self) -> Array:
        if self._bins is None:  # `cached_property` has one lock for all threads before Python 3.12
            self._bins = np.bincount(self._ids, minlength=self._size)
        return self._bins

    @property
    def counts(self) -> Array:
        """The number of rows in each group."""
        return self._all_counts.take(self.groups)

    def reduce(self, ufunc: np.ufunc, x: Array, dtype: np.dtype[Any]) -> Array:
        """A row for each group: its rows reduced by `ufunc` (add, minimum or maximum)."""
        if x.shape[1] > NARROW_ROW:
            stacks = _Stacks(self._ids, self._size, self.counts, x)
            return stacks.reduce(ufunc, stacks.rows, dtype)
        result = allocate((len(self.groups), x.shape[1]), dtype)
        for column in range(x.shape[1]):
            values = x[:, column].astype(dtype, copy=False)
            result[:, column] = self._scatter(ufunc, values).take(self.groups)
        return result

    def moments(self, x: Array, dtype: np.dtype[Any]) -> tuple[Array, Array]:
        """For each group, the mean, and the sum of squared distances from it."""
        if x.shape[1] > NARROW_ROW:
            stacks = _Stacks(self._ids, self._size, self.counts, x)
            means = stacks.reduce(np.add, stacks.rows, dtype)
            means /= self.counts[:, None]
            return means, stacks.reduce(np.add, _square(stacks.minus(means)), np.dtype(float))
        means = allocate((len(self.groups), x.shape[1]), dtype)
        squares = allocate(means.shape, np.float64)
        for column in range(x.shape[1]):
            centred = x[:, column].astype(dtype)
            mean = self._scatter(np.add, centred) / np.maximum(self._all_counts, 1)
            centred -= mean.take(self._ids)
            means[:, column] = mean.take(self.groups)
            squares[:, column] = self._scatter(np.add, _square(centred)).take(self.groups)
        return means, squares

    def _scatter(self, ufunc: np.ufunc, values: Array) -> Array:
        if ufunc is np.add and values.dtype == np.float64:
            return np.bincount(self._ids, unlocked(values), self._size)  # it releases the GIL
        result = np.zeros(self._size, values.dtype)
        if ufunc.identity is None:
            result[self._ids] = values
        ufunc.at(result, self._ids, values)
        return result


class _Stacks:
    """The rows, sorted by group, longest group first, as a few arrays of (group, row, column).

    Each reduces in one call, at the speed of a plain sum. `ufunc.at` and `reduceat` are slow on
    rows, and a product with a 0/1 matrix would spread a NaN to every group. To share a stack with
    longer groups, a group repeats its last row.
    """

    def __init__(self, ids: Array, size: int, counts: Array, x: Array) -> None:
        self._by_length = np.argsort(-counts, kind="stable")
        lengths = counts.take(self._by_length)
        most_padding = min(_PADDING_BYTES // (x.shape[1] * x.itemsize), len(x))
        self._shapes = _stack_shapes(lengths, most_padding)
        padded = np.repeat(self._shapes[:, 1], self._shapes[:, 0])
        ends = np.cumsum(counts).take(self._by_length)
        places = np.repeat(ends - lengths - (np.cumsum(padded) - padded), padded)
        places += np.arange(len(places))
        last = np.repeat(ends - 1, padded)
        self._padding = np.flatnonzero(places > last)
        # NumPy's stable sort is a radix sort for 16 bits or less.
        order = np.argsort(ids.astype(np.min_scalar_type(size)), kind="stable")
        self.rows = _take(np.ascontiguousarray(x), order.take(np.minimum(places, last)))

    def _cut(self, rows: Array) -> Iterator[tuple[slice, Array]]:
        group = row = 0
        for count, length in self._shapes.tolist():
            stack = rows[row : row + count * length].reshape(count, length, -1)
            yield slice(group, group + count), stack
            group, row = group + count, row + count * length

    def reduce(self, ufunc: np.ufunc, rows: Array, dtype: np.dtype[Any]) -> Array:
        """A row for each group, from values laid out like `self.rows`."""
        if ufunc.identity is not None:
            rows[self._padding] = ufunc.identity
        result = allocate((len(self._by_length), rows.shape[1]), dtype)
        for groups, stack in self._cut(rows):
            ufunc.reduce(stack, 1, None if dtype.kind == "M" else dtype, result[groups])
        return _take(result, np.argsort(self._by_length))

    def minus(self, centres: Array) -> Array:
        """`self.rows`, each less its group's row of `centres`."""
        centres = _take(centres, self._by_length)
        result = allocate(self.rows.shape, centres.dtype)
        for (groups, stack), (_, out) in zip(self._cut(self.rows), self._cut(result), strict=True):
            np.subtract(stack, centres[groups, None], out=out)
        return result


def _stack_shapes(lengths: Array, most_padding: int) -> Array:
    """For falling group lengths, each stack's number of groups and its length."""
    shapes: list[list[int]] = []
    tally, padding = np.bincount(lengths), 0
    for length in np.flatnonzero(tally)[::-1].tolist():
        count = int(tally[length])
        padding += count * (shapes[-1][1] - length) if shapes else 0
        if shapes and padding <= most_padding:
            shapes[-1][0] += count
        else:
            shapes.append([count, length])
            padding = 0
    return np.array(shapes, np.intp).reshape(-1, 2)


def _take(x: Array, rows: Array) -> Array:
    return x.take(rows, 0, allocate((len(rows), x.shape[1]), x.dtype), "clip")


def _square(x: Array) -> Array:
    """Squared magnitudes. It may overwrite `x`."""
    return x.real**2 + x.imag**2 if x.dtype.kind == "c" else np.square(x, out=x)
