"""The row-wise steps of machine learning: softmax, unit rows, one-hot rows and distances."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..graph.kinds import Map
from ..graph.op import Op
from ..graph.shapes import Spec, common_length, require
from ..memory import dtypes, threads
from ..memory.buffers import Array, allocate
from ..memory.errors import ShapeError
from .laws import split_other_axes, split_rows, untranspose_along_axes
from .reductions import Axes, inexact, reduce, reduction

METRICS = ("euclidean", "sqeuclidean", "cosine", "cityblock")
_TILE_SIZE = 1 << 17  # elements; temporaries of this size stay in cache
_PRODUCT_ROWS = 256
_FEW_CLASSES = 64
_LONG_ROW = 4096  # from here on, a sum needs NumPy's pairwise order to stay accurate


def _floats(x: Array) -> Array:
    """`x` in at least single precision."""
    return x.astype(np.promote_types(inexact(x.dtype), np.float32), copy=False)


def _finite(peak: Array) -> Array:
    return np.where(np.isfinite(peak), peak, 0)


def _peak(x: Array, axes: Axes) -> Array:
    return reduce(np.maximum, x, axes) if x.size else x.max(axes, keepdims=True, initial=-np.inf)


def _peak_and_sum(x: Array, axes: Axes) -> tuple[Array, Array]:
    """The greatest value, and the sum of `exp(x - it)`."""
    x = _floats(x)
    peak = _peak(x, axes)
    with np.errstate(over="ignore"):
        return peak, reduce(np.add, np.exp(x - _finite(peak)), axes, np.float64)


def _merge_sums(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    peak = np.maximum(first[0], second[0])
    shift = _finite(peak).astype(np.float64)
    with np.errstate(over="ignore"):
        return peak, first[1] * np.exp(first[0] - shift) + second[1] * np.exp(second[0] - shift)


def _log_of_sum(state: tuple[Array, Array]) -> Array:
    with np.errstate(divide="ignore"):
        return _finite(state[0]) + np.log(state[1])


LOGSUMEXP = reduction(
    "logsumexp", inexact, _peak_and_sum, _merge_sums, _log_of_sum, kinds=dtypes.REAL
)


def _part_of_softmax(name: str, number: int) -> Op:
    return reduction(
        name,
        lambda given: np.promote_types(inexact(given), np.float32),
        _peak_and_sum if number else lambda x, axes: (_peak(_floats(x), axes),),
        _merge_sums if number else lambda first, second: (np.maximum(first[0], second[0]),),
        lambda state: state[number],
        kinds=dtypes.REAL,
    )


# Kept apart, since their logarithmic sum would round away the differences between large values.
PEAK = _part_of_softmax("softmax peak", 0)
SHIFTED_SUM = _part_of_softmax("softmax sum", 1)


def _row_sums(x: Array) -> Array:
    return np.einsum("...i->...", x) if x.shape[-1] < _LONG_ROW else x.sum(axis=-1)


def _shifted_softmax(x: Array, axes: Axes, out: Array | None = None) -> Array:
    out = np.subtract(x, _peak(x, axes), out=out)
    np.exp(out, out=out)
    return np.divide(out, reduce(np.add, out, axes, np.float64).astype(out.dtype), out=out)


def _softmax(x: Array, axes: Axes, out: Array) -> None:
    if axes != (x.ndim - 1,):
        _shifted_softmax(x, axes, out)
        return
    # Most rows need no shift, which saves two passes. The sums tell which ones do.
    with np.errstate(all="ignore"):
        sums = _row_sums(np.exp(x, out=out))
        out *= np.reciprocal(sums)[..., None]
    is_safe = (sums > 1e-3) & (sums < 1e30)
    if not is_safe.all():
        out[~is_safe] = _shifted_softmax(x[~is_safe], (1,))


def _log_softmax(x: Array, axes: Axes, out: Array) -> None:
    np.subtract(x, _peak(x, axes), out=out)
    out -= np.log(reduce(np.add, np.exp(out), axes, np.float64)).astype(out.dtype)


def _normalize(x: Array, axes: Axes, out: Array) -> None:
    x, out = np.moveaxis(x, axes[0], -1), np.moveaxis(out, axes[0], -1)
    with np.errstate(all="ignore"):
        squares = np.vecdot(x, x)
        np.divide(x, np.sqrt(squares)[..., None], out=out)
        is_safe = (squares > 1e-30) & (squares < np.inf)
        if not is_safe.all():  # zero, or its squares overflow or underflow
            rows = x[~is_safe]
            largest = np.abs(rows).max(axis=1, keepdims=True, initial=0)
            rows /= np.where(largest == 0, 1, largest)
            out[~is_safe] = rows / np.maximum(np.sqrt(np.vecdot(rows, rows)), 1)[:, None]


def _within_rows(name: str, fill: Any) -> Op:
    """An op that `fill(x, axes, out)` computes in single or double precision."""

    def infer(x: Any, axes: Axes) -> Spec:
        require(name, x, dtypes.REAL, "real numbers")
        return Spec(x.shape, inexact(x.dtype))

    def kernel(x: Array, axes: Axes, out: Array | None = None) -> Array:
        out = allocate(x.shape, inexact(x.dtype)) if out is None else out
        x = _floats(x)
        working = out if out.dtype == x.dtype else np.empty_like(x)
        fill(x, axes, working)
        if working is not out:
            out[...] = working
        return out

    return Op(
        name, infer, kernel, split_other_axes, takes_out=True, untranspose=untranspose_along_axes
    )


SOFTMAX = _within_rows("softmax", _softmax)
LOG_SOFTMAX = _within_rows("log_softmax", _log_softmax)
NORMALIZE = _within_rows("normalize", _normalize)


def _infer_one_hot(x: Any, classes: int, dtype: Any) -> Spec:
    require("one_hot", x, dtypes.INTEGER, "integer labels")
    require("one_hot", Spec((), dtype), dtypes.NUMERIC, "a numeric dtype")
    return Spec((*x.shape, classes), dtype)


def _one_hot(x: Array, classes: int, dtype: Any) -> Array:
    out, labels = allocate((*x.shape, classes), dtype), x.ravel().astype(np.intp, copy=False)
    if classes <= _FEW_CLASSES:
        table = np.eye(classes + 1, classes, dtype=dtype)  # its last row is for other labels
        places = np.minimum(labels.view(np.uintp), classes).view(np.intp)
        table.take(places, 0, out.reshape(len(labels), classes), "clip")
        return out
    out.fill(0)  # reused pages are quicker to clear than new ones are to touch
    rows = np.flatnonzero((labels >= 0) & (labels < classes))
    out.ravel()[rows * classes + labels[rows]] = 1
    return out


ONE_HOT = Op(
    "one_hot", _infer_one_hot, _one_hot, lambda n: split_rows(n) if n.shape[1:] else Map((False,))
)


def _infer_distances(a: Any, b: Any, metric: str) -> Spec:
    for x in (a, b):
        require("cdist", x, dtypes.REAL, "real numbers")
        if len(x.shape) != 2:
            raise ShapeError(f"cdist: got shape {x.shape}, needs a matrix with a point in each row")
    common_length("cdist", (a.shape[1], b.shape[1]), "the numbers of columns")
    return Spec((a.shape[0], b.shape[0]), np.promote_types(inexact(a.dtype), inexact(b.dtype)))


def _cityblock(a: Array, b: Array, out: Array) -> None:
    width = max(min(_TILE_SIZE // max(b.shape[1], 1), len(b)), 1)
    height = max(_TILE_SIZE // max(width * b.shape[1], 1), 1)
    for top in range(0, len(a), height):
        for left in range(0, len(b), width):
            gaps = a[top : top + height, None] - b[left : left + width]
            out[top : top + height, left : left + width] = _row_sums(np.abs(gaps, out=gaps))


class _Squares:
    """Squared distances to the points `b`, by a matrix product wherever that is accurate."""

    def __init__(self, b: Array) -> None:
        # Distances do not change with the origin, and cancel less when it is among the points.
        self.b, self.origin = b, _finite(b[:: max(len(b) // 64, 1)].mean(axis=0))
        centred = b - self.origin
        self.norms, self.doubled = np.vecdot(centred, centred), -2 * centred.T
        self.least_share = 1 / 32 if b.dtype == np.float32 else 1 / 4096

    def __call__(self, a: Array, out: Array) -> None:
        centred = a - self.origin
        norms = np.vecdot(centred, centred)[:, None]
        np.matmul(centred, self.doubled, out=out)
        out += self.norms
        out += norms
        # Digits cancel only for points much closer to each other than to the origin.
        unsure = np.flatnonzero(~((out > 2 * self.least_share * norms) & (out < np.inf)))
        step = max(_TILE_SIZE // max(a.shape[1], 1), 1)
        for start in range(0, len(unsure), step):
            rows, columns = np.divmod(unsure[start : start + step], out.shape[1])
            gaps = a.take(rows, axis=0) - self.b.take(columns, axis=0)
            out[rows, columns] = np.einsum("ij,ij->i", gaps, gaps)


def _directions(x: Array) -> Array:
    """Unit rows. A zero row has no direction, so its distances are NaN."""
    unit = NORMALIZE.kernel(x, (1,))
    unit[~x.any(axis=1)] = np.nan
    return unit


def _distances(a: Array, b: Array, metric: str) -> Array:
    shape, dtype = _infer_distances(a, b, metric)
    out = allocate(shape, np.promote_types(dtype, np.float32))
    a, b = (np.ascontiguousarray(x, out.dtype) for x in (a, b))
    if metric == "cosine":
        a, b = _directions(a), _directions(b)
    step = max(_TILE_SIZE // max(len(b), 1), _PRODUCT_ROWS)
    tiles = [(a[i : i + step], out[i : i + step]) for i in range(0, len(a) if len(b) else 0, step)]
    with np.errstate(invalid="ignore", over="ignore"):
        if metric == "cityblock":
            threads.parallel_map(lambda tile: _cityblock(tile[0], b, tile[1]), tiles)
        elif tiles:
            _fill_by_products(_Squares(b), tiles, metric)
    return out.astype(dtype, copy=False)


def _fill_by_products(squares: _Squares, tiles: list[tuple[Array, Array]], metric: str) -> None:
    for points, out in tiles:
        squares(points, out)
        if metric == "euclidean":
            np.sqrt(out, out=out)
        elif metric == "cosine":
            out *= 0.5  # for unit vectors, |a - b|**2 is 2 - 2 cos


DISTANCES = Op(
    "cdist",
    _infer_distances,
    _distances,
    lambda node: Map((True, False), min_rows=_PRODUCT_ROWS),
    uses_blas=True,
)
