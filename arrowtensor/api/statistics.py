"""Reductions. One over axis 0 reads its input once, in bounded memory."""

from __future__ import annotations

from ..frontend.conversion import TensorLike, operand
from ..frontend.tensor import Axis, Tensor
from ..memory.dtypes import DType


def sum(
    x: TensorLike, /, *, axis: Axis = None, dtype: DType = None, keepdims: bool = False
) -> Tensor:
    """The sum along `axis`. Floats accumulate in double precision."""
    return operand(x).sum(axis, dtype, keepdims=keepdims)


def prod(
    x: TensorLike, /, *, axis: Axis = None, dtype: DType = None, keepdims: bool = False
) -> Tensor:
    """The product along `axis`."""
    return operand(x).prod(axis, dtype, keepdims=keepdims)


def mean(x: TensorLike, /, *, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The mean along `axis`."""
    return operand(x).mean(axis, keepdims=keepdims)


def var(
    x: TensorLike, /, *, axis: Axis = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The variance along `axis`, with the count less `correction` as its divisor."""
    return operand(x).var(axis, ddof=correction, keepdims=keepdims)


def std(
    x: TensorLike, /, *, axis: Axis = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The standard deviation along `axis`: the square root of `var`."""
    return operand(x).std(axis, ddof=correction, keepdims=keepdims)


def min(x: TensorLike, /, *, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The least value along `axis`; NaN if there is one."""
    return operand(x).min(axis, keepdims=keepdims)


def max(x: TensorLike, /, *, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The greatest value along `axis`; NaN if there is one."""
    return operand(x).max(axis, keepdims=keepdims)


def all(x: TensorLike, /, *, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """Whether every value along `axis` is true."""
    return operand(x).all(axis, keepdims=keepdims)


def any(x: TensorLike, /, *, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """Whether some value along `axis` is true."""
    return operand(x).any(axis, keepdims=keepdims)
