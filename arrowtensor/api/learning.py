"""The steps that machine learning takes on rows: softmax, unit rows, one-hot rows, distances."""

from __future__ import annotations

import numpy as np

from ..frontend import dispatch, structure
from ..frontend.conversion import TensorLike, operand
from ..frontend.naming import public
from ..frontend.tensor import Axis, Tensor
from ..graph import shapes
from ..graph.op import Op
from ..memory import dtypes
from ..memory.dtypes import DType
from ..memory.errors import ArgumentError
from ..ops import learning as ops
from ..ops.elementwise import OPS, SELECT
from ..ops.reductions import inexact

__all__ = ["cdist", "log_softmax", "logsumexp", "normalize", "one_hot", "softmax"]


@public
def logsumexp(x: TensorLike, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """`log(sum(exp(x)))` along `axis`, in one pass and without overflow."""
    return structure.reduce(ops.LOGSUMEXP, operand(x), axis, keepdims)


def _softmax(op: Op, x: Tensor, axis: Axis) -> Tensor:
    shapes.require(op.name, x, dtypes.REAL, "real numbers")
    axes = tuple(sorted(shapes.as_axes(op.name, axis, x.ndim)))
    if axes and 0 not in axes:
        return dispatch.apply(op, x, axes=axes)
    shifted = x - structure.reduce(ops.PEAK, x, axes, True)
    total = structure.reduce(ops.SHIFTED_SUM, x, axes, True)
    if op is ops.SOFTMAX:
        result = dispatch.unary(OPS["exp"], shifted) / total
    else:
        result = shifted - dispatch.unary(OPS["log"], total)
    return result.astype(inexact(x.dtype), copy=False)


@public
def softmax(x: TensorLike, /, axis: Axis = -1) -> Tensor:
    """`exp(x) / sum(exp(x))` along `axis`, without overflow. Along the rows it takes two passes."""
    return _softmax(ops.SOFTMAX, operand(x), axis)


@public
def log_softmax(x: TensorLike, /, axis: Axis = -1) -> Tensor:
    """The logarithm of `softmax`, accurate where that would round to zero."""
    return _softmax(ops.LOG_SOFTMAX, operand(x), axis)


@public
def normalize(x: TensorLike, /, axis: int = -1) -> Tensor:
    """`x` scaled to Euclidean length 1 along `axis`. Vectors of zeros stay zero."""
    x = operand(x)
    axis = shapes.as_axis("normalize", axis, x.ndim)
    if axis or not x.is_lazy:
        return dispatch.apply(ops.NORMALIZE, x, axes=(axis,))
    shapes.require("normalize", x, dtypes.REAL, "real numbers")
    values = x.astype(np.float64, copy=False)
    # Scaled by the mean size, so that the squares neither overflow nor underflow.
    values = values / _one_for_zero(abs(values).mean(0, keepdims=True))
    norms = dispatch.unary(OPS["sqrt"], (values * values).sum(0, keepdims=True))
    return (values / _one_for_zero(norms)).astype(inexact(x.dtype), copy=False)


def _one_for_zero(x: Tensor) -> Tensor:
    return dispatch.apply(SELECT, x == 0, 1.0, x)


@public
def one_hot(x: TensorLike, /, num_classes: int, *, dtype: DType = None, axis: int = -1) -> Tensor:
    """A new axis of `num_classes` with 1 at each label. A label out of range gives only zeros."""
    x, dtype = operand(x), dtypes.as_dtype(np.float64 if dtype is None else dtype)
    (classes,) = shapes.as_shape("one_hot", [num_classes], dtype.itemsize)
    order = list(range(x.ndim))
    order.insert(shapes.as_axis("one_hot", axis, x.ndim + 1), x.ndim)
    result = dispatch.apply(ops.ONE_HOT, x, classes=classes, dtype=dtype)
    return result if order[-1] == x.ndim else structure.permute(result, order)


@public
def cdist(a: TensorLike, b: TensorLike, /, metric: str = "euclidean") -> Tensor:
    """The distance from each row of `a` to each row of `b`, in their floating dtype.

    `metric` is "euclidean", "sqeuclidean", "cosine" or "cityblock". The operand with more rows
    streams. Points that nearly coincide keep their digits, however far they are from the origin.
    """
    a, b = operand(a), operand(b)
    if metric not in ops.METRICS:
        raise ArgumentError(f"cdist: got the metric {metric!r}; use one of {ops.METRICS}")
    if (
        b.is_lazy
        and a.ndim
        and b.ndim
        and shapes.at_most(b._shape[0]) > shapes.at_most(a._shape[0])
    ):
        return dispatch.apply(ops.DISTANCES, b, a, metric=metric).T
    return dispatch.apply(ops.DISTANCES, a, b, metric=metric)
