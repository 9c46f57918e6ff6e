"""Reductions. One over axis 0 reads its input once, in bounded memory."""

from __future__ import annotations

import numpy as np

from ..frontend import dispatch
from ..frontend.conversion import TensorLike, operand
from ..frontend.naming import public
from ..frontend.tensor import Axis, Tensor
from ..graph import shapes
from ..graph.op import Op
from ..memory import dtypes
from ..memory.dtypes import DType
from ..memory.errors import ArgumentError, DTypeError
from ..ops.cumulative import CUMULATIVE_PROD, CUMULATIVE_SUM
from ..ops.reductions import total_dtype

__all__ = [
    "all",
    "any",
    "cumulative_prod",
    "cumulative_sum",
    "max",
    "mean",
    "min",
    "prod",
    "std",
    "sum",
    "var",
]


@public
def sum(
    x: TensorLike, /, *, axis: Axis = None, dtype: DType = None, keepdims: bool = False
) -> Tensor:
    """The sum along `axis`. Floats accumulate in double precision."""
    return operand(x).sum(axis, dtype, keepdims=keepdims)


@public
def prod(
    x: TensorLike, /, *, axis: Axis = None, dtype: DType = None, keepdims: bool = False
) -> Tensor:
    """The product along `axis`."""
    return operand(x).prod(axis, dtype, keepdims=keepdims)


@public
def mean(x: TensorLike, /, *, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The mean along `axis`."""
    return operand(x).mean(axis, keepdims=keepdims)


@public
def var(
    x: TensorLike, /, *, axis: Axis = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The variance along `axis`, with the count less `correction` as its divisor."""
    return operand(x).var(axis, ddof=correction, keepdims=keepdims)


@public
def std(
    x: TensorLike, /, *, axis: Axis = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The standard deviation along `axis`: the square root of `var`."""
    return operand(x).std(axis, ddof=correction, keepdims=keepdims)


@public
def min(x: TensorLike, /, *, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The least value along `axis`; NaN if there is one."""
    return operand(x).min(axis, keepdims=keepdims)


@public
def max(x: TensorLike, /, *, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The greatest value along `axis`; NaN if there is one."""
    return operand(x).max(axis, keepdims=keepdims)


@public
def all(x: TensorLike, /, *, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """Whether every value along `axis` is true."""
    return operand(x).all(axis, keepdims=keepdims)


@public
def any(x: TensorLike, /, *, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """Whether some value along `axis` is true."""
    return operand(x).any(axis, keepdims=keepdims)


def _cumulative(op: Op, x: Tensor, axis: int | None, dtype: DType, initial: bool) -> Tensor:
    shapes.require(op.name, x, dtypes.NUMERIC, "numbers")
    if axis is None and x.ndim > 1:
        raise ArgumentError(f"{op.name}: got shape {x.shape} and no axis; pass one, or flatten x")
    x = x if x.ndim else x[None]
    axis = shapes.as_axis(op.name, 0 if axis is None else axis, x.ndim)
    dtype = total_dtype(x.dtype) if dtype is None else dtypes.as_dtype(dtype)
    if dtype.kind not in dtypes.NUMERIC:
        raise DTypeError(f"{op.name}: got dtype={dtype}, needs a numeric one")
    if not np.can_cast(x.dtype, dtype):
        x = x.astype(dtype)
    return dispatch.apply(op, x, axis=axis, dtype=dtype, initial=bool(initial))


@public
def cumulative_sum(
    x: TensorLike, /, *, axis: int | None = None, dtype: DType = None, include_initial: bool = False
) -> Tensor:
    """The running sum along `axis`, after a 0 if `include_initial`. Only a vector needs no axis.

    Floats accumulate in double precision.
    """
    return _cumulative(CUMULATIVE_SUM, operand(x), axis, dtype, include_initial)


@public
def cumulative_prod(
    x: TensorLike, /, *, axis: int | None = None, dtype: DType = None, include_initial: bool = False
) -> Tensor:
    """The running product along `axis`, after a 1 if `include_initial`. See `cumulative_sum`."""
    return _cumulative(CUMULATIVE_PROD, operand(x), axis, dtype, include_initial)
