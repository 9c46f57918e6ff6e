"""Folds that describe how values are distributed: covariances, histograms and counts."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..graph.kinds import Fold
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import UNKNOWN, Spec, common_length, known_size, require
from ..memory import dtypes, options
from ..memory.buffers import Array, unlocked
from ..memory.errors import ArgumentError, MemoryLimitError, ShapeError
from .reductions import inexact, reduce, wide

_INT64, _FLOAT64 = np.dtype(np.int64), np.dtype(np.float64)
_PRODUCT_ROWS = 2048  # a state is a whole matrix, so merging one for every few rows is slow
_SMALL_BYTES = 1 << 20

# The total weight, the total of weight times reliability, the mean, and the centred products.
Comoments = tuple[Any, Any, Array, Array]


def _infer_cov(x: Any, *weights: Any, ddof: float) -> Spec:
    require("cov", x, dtypes.NUMERIC, "numbers")
    common_length("cov", (each.shape[0] for each in (x, *weights)), "the numbers of observations")
    return Spec((x.shape[1], x.shape[1]), wide(inexact(x.dtype)))


def _comoments(x: Array, counts: Array | None = None, trust: Array | None = None) -> Comoments:
    centred = x.astype(wide(inexact(x.dtype)))
    if counts is None or trust is None:
        mean = reduce(np.add, centred, (0,))[0] / max(len(x), 1)
        centred -= mean
        return len(x), len(x), mean, centred.T @ centred.conj()
    if (counts < 0).any() or (trust < 0).any() or (counts % 1).any():
        raise ArgumentError("cov: weights must not be negative, and fweights must be whole numbers")
    weights = np.multiply(counts, trust, dtype=np.float64)
    total = weights.sum()
    mean = weights @ centred / (total or 1)
    centred -= mean
    return total, weights @ trust, mean, (centred.T * weights) @ centred.conj()


def _merge_comoments(first: Comoments, second: Comoments) -> Comoments:
    total, shift = first[0] + second[0], second[2] - first[2]
    share = second[0] / (total or 1)
    products = first[3]
    products += second[3]
    products += np.outer(shift * (first[0] * share), shift.conj())
    return total, first[1] + second[1], first[2] + shift * share, products


def _covariance(state: Comoments, ddof: float) -> Array:
    freedom = state[0] - ddof * state[1] / state[0] if state[0] else 0
    return state[3] / (freedom if freedom > 0 else np.nan)


def _split_cov(node: Node) -> Fold:
    finish = functools.partial(_covariance, **node.params)
    rows = min(_PRODUCT_ROWS, 8 * known_size(node.shape[:1]))
    return Fold((True,) * len(node.inputs), _comoments, _merge_comoments, finish, min_rows=rows)


# Of a matrix with an observation in each row, and maybe NumPy's `fweights` and `aweights`.
COVARIANCE = Op(
    "cov",
    _infer_cov,
    lambda *inputs, ddof: _covariance(_comoments(*inputs), ddof),
    _split_cov,
    uses_blas=True,
)


def _correlation(covariance: Array) -> Array:
    spread = np.sqrt(covariance.diagonal().real)
    result = covariance / spread[:, None] / spread
    parts = result.view(np.float64) if result.flags.c_contiguous else result.T.view(np.float64)
    parts.clip(-1, 1, out=parts)
    return result


CORRELATION = Op("corrcoef", lambda c: Spec(c.shape, c.dtype), _correlation)


def _extent(x: Array) -> Array:
    return np.array([x.min(), x.max()]) if x.size else x.ravel().copy()


def _edges(extent: Array, bins: int, limits: tuple[float, float] | None = None) -> Array:
    try:
        return np.histogram_bin_edges(extent, bins, limits)
    except ValueError as error:
        raise ArgumentError(f"histogram: {error}; pass a finite range or the edges") from None


def edges_between(dtype: Any, bins: int, limits: tuple[float, float] | None) -> Array:
    """The edges of equal bins for values of `dtype`."""
    return _edges(np.empty(0, dtype), bins, limits)


def _split_edges(node: Node) -> Fold:
    finish = functools.partial(_edges, **node.params)
    return Fold((True,), _extent, lambda *both: _extent(np.concatenate(both)), finish)


# The edges of equal bins from the least value to the greatest.
BIN_EDGES = Op(
    "histogram edges",
    lambda x, bins: Spec((bins + 1,), inexact(x.dtype)),
    lambda x, bins: _edges(_extent(x), bins),
    _split_edges,
)


def _infer_histogram(x: Any, edges: Any, *weights: Any, is_even: bool) -> Spec:
    for each in weights:
        require("histogram", each, dtypes.REAL, "real weights")
        common_length("histogram", (x.shape[0], each.shape[0]), "the sizes of a and weights")
    bins = max(edges.shape[0] - 1, 0) if isinstance(edges.shape[0], int) else UNKNOWN
    return Spec((bins,), weights[0].dtype if weights else _INT64)


def _even_bins(x: Array, edges: Array) -> Array:
    """The bin of each value in range: a guess, then a step to either side for its rounding."""
    count, first, last = len(edges) - 1, float(edges[0]), float(edges[-1])
    bins = (np.subtract(x, first, dtype=np.float64) / (last - first) * count).astype(np.intp)
    np.minimum(bins, count - 1, out=bins)
    bins -= x < edges.take(bins)
    bins += (x >= edges[1:].take(bins)) & (bins < count - 1)
    return bins


def _bin_totals(x: Array, edges: Array, weights: Array | None = None, *, is_even: bool) -> Array:
    if not (edges[:-1] <= edges[1:]).all():
        raise ArgumentError("histogram: the edges must not decrease; sort them")
    if weights is None:
        return np.histogram(x, edges)[0]
    inside = (x >= edges[0]) & (x <= edges[-1])
    if not inside.all():
        x, weights = x[inside], weights[inside]
    bins = _even_bins(x, edges) if is_even else np.searchsorted(edges[1:-1], x, side="right")
    totals = np.zeros(len(edges) - 1, wide(weights.dtype))
    np.add.at(totals, bins, weights.astype(totals.dtype, copy=False))
    return totals


def _histogram(x: Array, edges: Array, *weights: Array, is_even: bool) -> Array:
    totals = _bin_totals(x, edges, *weights, is_even=is_even)
    return totals.astype(weights[0].dtype) if weights else totals


def _split_histogram(node: Node) -> Fold:
    partial, dtype = functools.partial(_bin_totals, **node.params), node.dtype
    cut, bins = (True, False, True)[: len(node.inputs)], known_size(node.shape)
    return Fold(cut, partial, np.add, lambda totals: totals.astype(dtype), min_rows=bins)


# Of 1-D values, the edges, and maybe 1-D weights.
HISTOGRAM = Op("histogram", _infer_histogram, _histogram, _split_histogram)


def _infer_bincount(x: Any, *weights: Any, minlength: int) -> Spec:
    require("bincount", x, "biu", "integers")
    for each in (x, *weights):
        require("bincount", each, dtypes.REAL, "real weights")
        if len(each.shape) != 1:
            raise ShapeError(f"bincount: got shape {each.shape}, needs 1-D; flatten it")
    common_length("bincount", (each.shape[0] for each in (x, *weights)), "the lengths")
    return Spec((UNKNOWN,), _FLOAT64 if weights else _INT64)


def _add_counts(totals: Array | None, x: Array, *weights: Array, minlength: int) -> Array:
    if x.size and x.min() < 0:
        raise ArgumentError(f"bincount: got {x.min()}, needs values from 0 up; shift or filter")
    length = max(int(x.max(initial=0)) + bool(x.size), minlength)
    if 8 * length > _SMALL_BYTES and 8 * length > options.current().memory_bytes:
        raise MemoryLimitError(
            f"bincount: {length:,} bins take more than memory_limit; use unique_counts"
        )
    if totals is None or len(totals) < length:
        longer = np.zeros(length, _FLOAT64 if weights else _INT64)
        totals = longer if totals is None else _merge_counts(longer, totals)
    places = unlocked(x.astype(np.intp, copy=False))
    amounts = unlocked(weights[0].astype(np.float64, copy=False)) if weights else None
    if length <= len(x):
        totals[:length] += np.bincount(places, amounts, length)  # it releases the GIL
    else:
        np.add.at(totals, places, 1 if amounts is None else amounts)
    return totals


def _merge_counts(first: Array, second: Array) -> Array:
    longer, shorter = (first, second) if len(first) >= len(second) else (second.copy(), first)
    longer[: len(shorter)] += shorter
    return longer


def _split_bincount(node: Node) -> Fold:
    update = functools.partial(_add_counts, **node.params)
    partial = functools.partial(update, None)
    return Fold((True,) * len(node.inputs), partial, _merge_counts, np.asarray, update)


BINCOUNT = Op("bincount", _infer_bincount, functools.partial(_add_counts, None), _split_bincount)
