"""Exact quantiles. Over more rows than fit in memory they take a few passes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..frontend import dispatch, structure
from ..frontend.conversion import TensorLike, operand
from ..frontend.naming import public
from ..frontend.tensor import Axis, Tensor
from ..graph import shapes
from ..memory import dtypes
from ..memory.errors import ArgumentError, LazyError
from ..ops.quantiles import METHODS
from ..ops.radix_select import QUANTILE, in_passes
from ..ops.reductions import inexact

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]


def _fractions(function: str, q: Any) -> Any:
    if type(q) is Tensor and q.is_lazy:
        raise LazyError(f"{function}: q must be known at the call; collect() it first")
    given = operand(q)
    shapes.require(function, given, dtypes.REAL, "real numbers for q")
    whole = 100 if function.endswith("percentile") else 1
    fractions = given.to_numpy().astype(np.float64) / whole
    if not ((fractions >= 0) & (fractions <= 1)).all():
        raise ArgumentError(f"{function}: q must lie between 0 and {whole}, got {q!r}")
    return fractions


def _result_dtype(function: str, x: Tensor, q: Any, method: str) -> Any:
    shapes.require(function, x, dtypes.REAL, "real numbers")
    if method not in METHODS:
        raise ArgumentError(f"{function}: got the method {method!r}; use one of {METHODS}")
    if method not in ("linear", "midpoint"):
        return x.dtype
    is_weak = type(q) in dispatch.SCALARS
    return inexact(x.dtype if is_weak else np.result_type(x.dtype, operand(q).dtype, 1.0))


def _quantiles(function: str, a: Any, q: Any, axis: Axis, method: str, keepdims: bool) -> Tensor:
    x, fractions = operand(a), _fractions(function, q)
    axes = tuple(sorted(shapes.as_axes(function, axis, x.ndim)))
    result = dispatch.apply(
        QUANTILE,
        x,
        axes=axes,
        q=tuple(np.ravel(fractions).tolist()),
        dtype=_result_dtype(function, x, q, method),
        method="median" if function.endswith("median") else method,
        skip_nan=function.startswith("nan"),
    )
    if result.is_lazy and result._node.inputs[0].is_constant:
        # The planner would take it for small, though it may be a mapped file of any size.
        result = dispatch.from_node(in_passes(result._node) or result._node)
    if keepdims:
        result = result[tuple(None if i in axes else slice(None) for i in range(x.ndim))]
    if not fractions.ndim:
        return result[..., 0]
    result = structure.permute(result, [-1, *range(result.ndim - 1)])
    return result if fractions.ndim == 1 else result.reshape(*fractions.shape, *result.shape[1:])


@public
def quantile(
    a: TensorLike, q: Any, axis: Axis = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """The exact quantiles for the fractions `q`, whose axes come first. NaN if a value is NaN.

    `method` is NumPy's "linear", "lower", "higher", "midpoint" or "nearest".
    """
    return _quantiles("quantile", a, q, axis, method, keepdims)


@public
def percentile(
    a: TensorLike, q: Any, axis: Axis = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """`quantile`, with `q` from 0 to 100."""
    return _quantiles("percentile", a, q, axis, method, keepdims)


@public
def median(a: TensorLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The middle value, or the mean of the middle two. NaN if a value is NaN."""
    return _quantiles("median", a, 0.5, axis, "linear", keepdims)


@public
def nanquantile(
    a: TensorLike, q: Any, axis: Axis = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """`quantile` of the values that are not NaN."""
    return _quantiles("nanquantile", a, q, axis, method, keepdims)


@public
def nanpercentile(
    a: TensorLike, q: Any, axis: Axis = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """`percentile` of the values that are not NaN."""
    return _quantiles("nanpercentile", a, q, axis, method, keepdims)


@public
def nanmedian(a: TensorLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """`median` of the values that are not NaN."""
    return _quantiles("nanmedian", a, 0.5, axis, "linear", keepdims)
