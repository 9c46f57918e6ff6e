"""Reductions that leave NaN out, and comparisons that allow for rounding and NaN."""

from __future__ import annotations

import math

import numpy as np

from ..frontend import dispatch, structure
from ..frontend.conversion import TensorLike, elementwise_operands, operand
from ..frontend.naming import public
from ..frontend.tensor import Axis, Tensor
from ..graph import shapes
from ..graph.op import Op
from ..memory import dtypes
from ..memory.dtypes import DType
from ..memory.errors import ArgumentError
from ..ops import nan_reductions as nans, reductions
from ..ops.elementwise import SELECT

__all__ = [
    "allclose",
    "array_equal",
    "isclose",
    "nan_to_num",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
]


def _reduce(
    op: Op, plain: Op, a: TensorLike, axis: Axis, keepdims: bool, **params: float
) -> Tensor:
    x = operand(a)
    chosen = op if x.dtype.kind in dtypes.FLOATING else plain
    return structure.reduce(chosen, x, axis, keepdims, **params)


def _total(op: Op, plain: Op, x: Tensor, axis: Axis, dtype: DType, keepdims: bool) -> Tensor:
    if x.dtype.kind in dtypes.FLOATING:
        if dtype is None:
            return structure.reduce(op, x, axis, keepdims)
        x = dispatch.apply(SELECT, x == x, x, 0 if op is nans.NANSUM else 1)
    return structure.total(plain, x, axis, dtype, keepdims)


@public
def nansum(
    a: TensorLike, axis: Axis = None, dtype: DType = None, *, keepdims: bool = False
) -> Tensor:
    """The sum, with NaN counted as 0."""
    return _total(nans.NANSUM, reductions.SUM, operand(a), axis, dtype, keepdims)


@public
def nanprod(
    a: TensorLike, axis: Axis = None, dtype: DType = None, *, keepdims: bool = False
) -> Tensor:
    """The product, with NaN counted as 1."""
    return _total(nans.NANPROD, reductions.PROD, operand(a), axis, dtype, keepdims)


@public
def nanmean(a: TensorLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The mean of the values that are not NaN; NaN if there is none."""
    return _reduce(nans.NANMEAN, reductions.MEAN, a, axis, keepdims)


@public
def nanvar(a: TensorLike, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
    """The variance of the values that are not NaN, with their count less `ddof` as its divisor."""
    ddof = shapes.as_float("nanvar", "ddof", ddof)
    return _reduce(nans.NANVAR, reductions.VAR, a, axis, keepdims, correction=ddof)


@public
def nanstd(a: TensorLike, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
    """The square root of `nanvar`."""
    ddof = shapes.as_float("nanstd", "ddof", ddof)
    return _reduce(nans.NANSTD, reductions.STD, a, axis, keepdims, correction=ddof)


@public
def nanmin(a: TensorLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The least value that is not NaN; NaN if there is none."""
    return _reduce(nans.NANMIN, reductions.MIN, a, axis, keepdims)


@public
def nanmax(a: TensorLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The greatest value that is not NaN; NaN if there is none."""
    return _reduce(nans.NANMAX, reductions.MAX, a, axis, keepdims)


def _position(op: Op, worst: float, x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    if x.dtype.kind != "f":
        return structure.position(op, x, axis, keepdims)
    is_number = x == x
    found = structure.position(op, dispatch.apply(SELECT, is_number, x, worst), axis, keepdims)
    is_empty = ~is_number.any(axis, keepdims=keepdims)
    message = f"nan{op.name}: a slice holds only NaN, so it has no position; filter it out first"
    return dispatch.apply(nans.UNLESS, found, is_empty, error=ArgumentError, message=message)


@public
def nanargmin(a: TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """Where the first least value that is not NaN is. Only NaN is a ValueError."""
    return _position(reductions.ARGMIN, math.inf, operand(a), axis, keepdims)


@public
def nanargmax(a: TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """Where the first greatest value that is not NaN is. Only NaN is a ValueError."""
    return _position(reductions.ARGMAX, -math.inf, operand(a), axis, keepdims)


@public
def nan_to_num(
    x: TensorLike, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """A copy with NaN as `nan`, and the infinities as given or as the largest finite numbers."""
    given = {"nan": nan, "posinf": posinf, "neginf": neginf}
    values = {
        name: shapes.as_float("nan_to_num", name, value)
        for name, value in given.items()
        if value is not None
    }
    return dispatch.apply(nans.NAN_TO_NUM, operand(x), **values)


@public
def isclose(
    a: TensorLike, b: TensorLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Where `abs(a - b) <= atol + rtol * abs(b)`. Equal infinities are close."""
    operands = elementwise_operands(a, b, rtol, atol)
    return dispatch.apply(nans.ISCLOSE, *operands, equal_nan=bool(equal_nan))


@public
def allclose(
    a: TensorLike, b: TensorLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether `isclose` holds everywhere, as a 0-d tensor."""
    return isclose(a, b, rtol, atol, equal_nan).all()


@public
def array_equal(a1: TensorLike, a2: TensorLike, equal_nan: bool = False) -> Tensor:
    """Whether the shapes and all the elements are equal, as a 0-d tensor."""
    a, b = operand(a1), operand(a2)
    if not shapes.matches(a._shape, b.shape):
        different = dispatch.from_block(np.array(False), np.dtype(bool))
        return different.lazy() if dispatch.will_record(a, b) else different
    return dispatch.apply(nans.ARRAY_EQUAL, a, b, equal_nan=bool(equal_nan))
