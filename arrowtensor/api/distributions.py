"""How values are distributed: averages, covariances, histograms and counts. All stream."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..frontend import dispatch, structure
from ..frontend.conversion import TensorLike, operand
from ..frontend.naming import public
from ..frontend.tensor import Axis, Tensor
from ..graph import shapes
from ..memory import dtypes
from ..memory.dtypes import DType
from ..memory.errors import ArgumentError, DTypeError, ShapeError, ZeroWeightError
from ..ops import distributions as ops
from ..ops.elementwise import SELECT
from ..ops.manipulation import CONCAT
from ..ops.nan_reductions import UNLESS
from ..ops.reductions import inexact

__all__ = ["average", "bincount", "corrcoef", "cov", "histogram", "histogram_bin_edges"]


def _ones_like(x: Tensor, dtype: DType) -> Tensor:
    one = operand(np.ones((), dtype))
    return dispatch.apply(SELECT, x.astype(bool), one, one)


def _spread_weights(x: Tensor, weights: Tensor, axis: Axis) -> Tensor:
    """Weights with the rank of `x`."""
    if shapes.matches(weights._shape, x.shape):
        return weights
    if axis is None:
        raise DTypeError(f"average: shapes {x.shape} and {weights.shape} differ; pass axis")
    axes = shapes.as_axes("average", axis, x.ndim)
    if not shapes.matches(weights._shape, [x.shape[each] for each in axes]):
        raise ShapeError(
            f"average: weights of shape {weights.shape} do not fit the axes {axes} of {x.shape}"
        )
    weights = structure.permute(weights, np.argsort(axes).tolist())
    return weights[tuple(slice(None) if each in axes else None for each in range(x.ndim))]


@public
def average(
    a: TensorLike,
    axis: Axis = None,
    weights: TensorLike = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """The weighted mean. With `returned`, a pair of it and the sum of the weights."""
    x = operand(a)
    if weights is None:
        mean = x.mean(axis, keepdims=keepdims)
        return (mean, _ones_like(x, mean.dtype).sum(axis, keepdims=keepdims)) if returned else mean
    weights = _spread_weights(x, operand(weights), axis)
    dtype = dtypes.promote("average", inexact(x.dtype), weights.dtype)
    weights = weights.astype(dtype, copy=False)
    total = weights.sum(axis, keepdims=keepdims)
    message = "average: the weights sum to zero, so they cannot be normalized"
    total = dispatch.apply(UNLESS, total, total == 0, error=ZeroWeightError, message=message)
    mean = (x * weights).sum(axis, keepdims=keepdims) / total
    return (mean, total * _ones_like(mean, dtype)) if returned else mean


def _observations(function: str, m: TensorLike, y: TensorLike, rowvar: bool) -> Tensor:
    """A matrix with a row for each observation and a column for each variable."""
    parts = []
    for x in map(operand, [m] if y is None else [m, y]):
        if x.ndim > 2:
            raise ShapeError(f"{function}: got shape {x.shape}, needs 1 or 2 axes; reshape it")
        parts.append(x.ravel()[:, None] if x.ndim < 2 else x.T if rowvar else x)
    return parts[0] if y is None else dispatch.apply(CONCAT, *parts, axis=1)


def _as_numpy_gives(matrix: Tensor, dtype: DType) -> Tensor:
    matrix = matrix[0, 0] if matrix.shape == (1, 1) else matrix
    return matrix if dtype is None else matrix.astype(dtype, copy=False)


@public
def cov(
    m: TensorLike,
    y: TensorLike = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: TensorLike = None,
    aweights: TensorLike = None,
    *,
    dtype: DType = None,
) -> Tensor:
    """The covariance matrix, in double precision and one pass.

    As in NumPy, each row is a variable: pass `rowvar=False` for a row for each observation.
    """
    x = _observations("cov", m, y, rowvar)
    weights = [None if each is None else operand(each) for each in (fweights, aweights)]
    given = [each for each in weights if each is not None]
    for each in given:
        shapes.require("cov", each, dtypes.REAL, "real weights")
        if each.ndim != 1:
            raise ShapeError(f"cov: got weights of shape {each.shape}, needs 1-D ones")
    filled = [_ones_like(given[0], "f8") if w is None else w for w in weights] if given else []
    correction = shapes.as_float("cov", "ddof", not bias if ddof is None else ddof)
    return _as_numpy_gives(dispatch.apply(ops.COVARIANCE, x, *filled, ddof=correction), dtype)


@public
def corrcoef(
    x: TensorLike, y: TensorLike = None, rowvar: bool = True, *, dtype: DType = None
) -> Tensor:
    """Pearson's correlation matrix. The arguments are those of `cov`."""
    covariance = dispatch.apply(ops.COVARIANCE, _observations("corrcoef", x, y, rowvar), ddof=0.0)
    return _as_numpy_gives(dispatch.apply(ops.CORRELATION, covariance), dtype)


def _real_values(a: TensorLike) -> Tensor:
    x = operand(a).ravel()
    shapes.require("histogram", x, dtypes.REAL, "real numbers")
    return x.astype(np.uint8) if x.dtype.kind == "b" else x


@public
def histogram_bin_edges(
    a: TensorLike, bins: Any = 10, range: tuple[float, float] | None = None
) -> Tensor:
    """The edges that `histogram` uses."""
    x = _real_values(a)
    if isinstance(bins, str):
        raise ArgumentError(f"histogram: got bins={bins!r}, needs their number or their edges")
    edges = operand(bins)
    if edges.ndim:
        shapes.require("histogram", edges, dtypes.REAL, "real edges")
        if edges.ndim > 1 or edges.shape[0] in (0, 1):
            raise ShapeError(f"histogram: got edges of shape {edges.shape}, needs 2 or more in 1-D")
        edges = edges.copy()
    else:
        count = shapes.as_int("histogram", "bins", bins)
        if count < 1:
            raise ArgumentError(f"histogram: got bins={count}, needs at least 1")
        if range is None:
            return dispatch.apply(ops.BIN_EDGES, x, bins=count)
        if operand(range).shape != (2,):
            raise ArgumentError(f"histogram: got range={range!r}, needs a pair (low, high)")
        ends = [operand(end) for end in range]
        if any(end.is_lazy for end in ends):
            return dispatch.apply(ops.BIN_EDGES, operand(ends), bins=count)
        limits: Any = tuple(end.item() if type(end) is Tensor else end for end in range)
        edges = operand(ops.edges_between(x.dtype, count, limits)).copy()
    return edges.lazy() if x.is_lazy else edges


@public
def histogram(
    a: TensorLike,
    bins: Any = 10,
    range: tuple[float, float] | None = None,
    density: bool = False,
    weights: TensorLike = None,
) -> tuple[Tensor, Tensor]:
    """The count or total weight in each bin, and the edges. The last bin holds its right edge.

    `bins` is their number or their edges. One pass, and one more to find a missing `range`.
    """
    x = operand(a)
    given = [] if weights is None else [operand(weights)]
    if given and not shapes.matches(given[0]._shape, x.shape):
        raise ShapeError(f"histogram: got weights of shape {given[0].shape}, needs {x.shape}")
    x, is_even = _real_values(x), not np.ndim(bins)
    edges = histogram_bin_edges(x, bins, range)
    totals = dispatch.apply(ops.HISTOGRAM, x, edges, *map(_real_values, given), is_even=is_even)
    if density:
        totals = totals / (edges[1:] - edges[:-1]).astype(np.float64) / totals.sum()
    return totals, edges


@public
def bincount(x: TensorLike, /, weights: TensorLike = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2... occurs in a 1-D tensor, or its total weight."""
    minlength = shapes.as_int("bincount", "minlength", minlength)
    if minlength < 0:
        raise ArgumentError(f"bincount: got minlength={minlength}, needs 0 or more")
    given = [] if weights is None else [operand(weights)]
    return dispatch.apply(ops.BINCOUNT, operand(x), *given, minlength=minlength)
