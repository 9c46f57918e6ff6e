"""Reduces the rows of a matrix by group. No group's arithmetic touches another's values."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...memory.buffers import Array, allocate

_NARROW_ROW = 6  # elements; up to here, a scatter for each column beats moving the rows
_STACK_BYTES = 1 << 20


class Segments:
    """Rows, each in one of some numbered groups. Results leave out the empty groups."""

    def __init__(self, ids: Array, size: int) -> None:
        self._ids, self._size = ids.astype(np.intp, copy=False), size
        self._all_counts = np.bincount(self._ids, minlength=size)
        self.groups = np.flatnonzero(self._all_counts)
        self.counts = self._all_counts.take(self.groups)

    def reduce(self, ufunc: np.ufunc, x: Array, dtype: np.dtype[Any]) -> Array:
        """A row for each group: its rows reduced by `ufunc`, in `dtype`."""
        result = allocate((len(self.groups), x.shape[1]), dtype)
        if x.shape[1] <= _NARROW_ROW:
            for column in range(x.shape[1]):
                values = x[:, column].astype(dtype, copy=False)
                result[:, column] = self._scatter(ufunc, values).take(self.groups)
        else:
            for places, stack in self._stacks(x):
                result[places] = ufunc.reduce(stack, 1, dtype)
        return result

    def moments(self, x: Array, dtype: np.dtype[Any]) -> tuple[Array, Array]:
        """For each group, the mean, and the sum of squared distances from it."""
        means = allocate((len(self.groups), x.shape[1]), dtype)
        squares = allocate(means.shape, np.float64)
        if x.shape[1] <= _NARROW_ROW:
            for column in range(x.shape[1]):
                centred = x[:, column].astype(dtype)
                mean = self._scatter(np.add, centred) / np.maximum(self._all_counts, 1)
                centred -= mean.take(self._ids)
                means[:, column] = mean.take(self.groups)
                squares[:, column] = self._scatter(np.add, _square(centred)).take(self.groups)
        else:
            for places, stack in self._stacks(x):
                centred = stack.astype(dtype)
                means[places] = mean = centred.mean(axis=1)
                centred -= mean[:, None]
                squares[places] = _square(centred).sum(axis=1)
        return means, squares

    def _scatter(self, ufunc: np.ufunc, values: Array) -> Array:
        result = np.zeros(self._size, values.dtype)
        if ufunc.identity is None:
            result[self._ids] = values
        ufunc.at(result, self._ids, values)
        return result

    def _stacks(self, x: Array) -> Iterator[tuple[Array, Array]]:
        """Groups of one length, as their places and an array of (group, row, column).

        Such a stack reduces in one call, and n rows have fewer than sqrt(2n) different lengths.
        """
        by_length = np.argsort(self.counts, kind="stable")
        # NumPy's stable sort is a radix sort for 16 bits or less.
        ranks = np.empty(self._size, np.min_scalar_type(len(by_length)))
        ranks[self.groups.take(by_length)] = np.arange(len(by_length))
        order = np.argsort(ranks.take(self._ids), kind="stable")
        lengths = self.counts.take(by_length)
        edges = np.flatnonzero(np.diff(lengths, prepend=0, append=0)).tolist()
        x, row = np.ascontiguousarray(x), 0
        for first, last in itertools.pairwise(edges):
            length = int(lengths[first])
            step = max(_STACK_BYTES // (length * x[0].nbytes), 1)
            for start in range(first, last, step):
                places = by_length[start : min(start + step, last)]
                rows = order[row : row + len(places) * length]
                row += len(rows)
                yield places, x.take(rows.reshape(-1, length), axis=0)


def _square(x: Array) -> Array:
    """Squared magnitudes. It may overwrite `x`."""
    return x.real**2 + x.imag**2 if x.dtype.kind == "c" else np.square(x, out=x)
