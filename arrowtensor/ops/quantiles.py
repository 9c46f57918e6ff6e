"""Exact quantiles of values that are at hand. `radix_select` finds them in rows that do not fit.

Params: sorted `axes`, the fractions `q`, a `method`, whether to `skip_nan`, and the result's
`dtype`. The result has the axes that are kept, then one for `q`.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..graph.shapes import Spec, require
from ..memory import dtypes, threads
from ..memory.buffers import Array

METHODS = ("linear", "lower", "higher", "midpoint", "nearest")
_GROUP_SIZE = 1 << 18  # elements that one thread orders at a time
_FEW_RANKS, _LONG_LANE = 8, 4096  # for a few ranks in a long lane, selecting beats sorting


def places(counts: Array, q: tuple[float, ...], method: str) -> Array:
    """Where the quantiles lie among `counts` sorted values: (lanes, len(q)), maybe fractional."""
    place = np.maximum(counts - 1, 0)[:, None] * np.array(q)
    if method in ("midpoint", "median"):
        return (np.floor(place) + np.ceil(place)) / 2
    rounding = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}.get(method)
    return rounding(place) if rounding else place


def neighbours(place: Array) -> Array:
    """The rank below each place, then the rank above each."""
    return np.concatenate([np.floor(place), np.ceil(place)], axis=1).astype(np.int64)


def interpolate(values: Array, place: Array, is_nan: Array, method: str, dtype: Any) -> Array:
    """The quantiles, from the values at `neighbours(place)`. Lanes that `is_nan` marks give NaN."""
    if dtype.kind != "f":
        return values[:, : place.shape[1]].copy()
    low, high = np.split(values.astype(np.float64), 2, axis=1)
    share = place - np.floor(place)
    with np.errstate(invalid="ignore", over="ignore"):
        if method == "median":
            between = low / 2 + high / 2
        else:
            gap = high - low
            between = np.where(share < 0.5, low + gap * share, high - gap * (1 - share))
    result = np.where(low == high, low, between).astype(dtype)
    result[is_nan] = np.nan
    return result


def infer(x: Any, axes: tuple[int, ...], q: tuple[float, ...], dtype: Any, **params: Any) -> Spec:
    """`infer` for quantiles."""
    require("quantile", x, dtypes.REAL, "real numbers")
    return Spec((*(n for axis, n in enumerate(x.shape) if axis not in axes), len(q)), dtype)


def _order(lanes: Array, ranks: Array) -> None:
    """Put in place the values of those ranks. NaN goes last."""
    wanted = np.unique(ranks) if lanes.shape[1] >= _LONG_LANE else None
    if lanes.itemsize == 1 or wanted is None or len(wanted) > _FEW_RANKS:
        lanes.sort(kind="stable" if lanes.itemsize == 1 else None)
        return
    start = 0
    for rank in wanted.tolist():  # one by one, since only then does NumPy use vector instructions
        lanes[:, start:].partition(rank - start)
        start = rank + 1


def _of_lanes(lanes: Array, q: tuple[float, ...], method: str, skip_nan: bool, dtype: Any) -> Array:
    """The quantiles of each row of a matrix, which this reorders."""
    length = lanes.shape[1]
    counts = np.full(len(lanes), length)
    if lanes.dtype.kind == "f" and np.isnan(lanes.max()):
        counts -= np.isnan(lanes).sum(axis=1)
    place = places(counts, q, method)
    ranks = neighbours(place)
    _order(lanes, ranks)
    is_nan = counts == 0 if skip_nan else counts < length
    return interpolate(np.take_along_axis(lanes, ranks, 1), place, is_nan, method, dtype)


def kernel(x: Array, axes: tuple[int, ...], q: tuple[float, ...], dtype: Any, **how: Any) -> Array:
    """The quantiles of a whole block. With no values they are NaN."""
    shape = infer(x, axes, q, dtype).shape
    if not x.size or not q:
        return np.full(shape, np.nan if dtype.kind == "f" else 0, dtype)
    length = math.prod(x.shape[axis] for axis in axes)
    moved = np.moveaxis(x, axes, range(x.ndim - len(axes), x.ndim))
    moved = moved if shape[:-1] else moved[None]
    step = max(_GROUP_SIZE * len(moved) // x.size, 1)
    working = np.float32 if x.dtype == np.float16 else x.dtype

    def of_group(start: int) -> Array:
        lanes = moved[start : start + step].astype(working, order="C").reshape(-1, length)
        return _of_lanes(lanes, q, dtype=dtype, **how)

    return np.concatenate(threads.parallel_map(of_group, range(0, len(moved), step))).reshape(shape)
