"""Checks and normalizes the arguments of the ops that are both methods and functions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..graph import shapes
from ..graph.op import Op
from ..memory import dtypes
from ..memory.errors import AxisError, ShapeError
from ..ops import reductions
from ..ops.casting import ASTYPE
from ..ops.laws import PERMUTE
from ..ops.manipulation import EXPECT, MERGE_LEADING, RESHAPE
from ..ops.matmul import MATMUL
from ..ops.rows import row_numbers
from ..ops.searching import ARGWHERE
from . import conversion, dispatch, shortcuts
from .tensor import Tensor

Pattern = tuple[int | None, ...]


def astype(x: Tensor, dtype: dtypes.DType, copy: bool) -> Tensor:
    """`x.astype`."""
    dtype = dtypes.as_dtype(dtype)
    if dtype == x._dtype:
        x._check_open()
        if not copy:
            return x
        if x._node is not None:
            return dispatch.from_node(x._node)
    if (result := shortcuts.astype(x, dtype)) is not None:
        return result
    return dispatch.apply(ASTYPE, x, dtype=dtype)


def reshape(x: Tensor, shape: Any) -> Tensor:
    """`x.reshape`. None, as in a lazy tensor's own shape, means the same as -1."""
    if isinstance(shape, tuple | list):
        shape = [-1 if length is None else length for length in shape]
    lengths = shapes.as_ints("reshape", "each length", shape)
    shapes.as_shape("reshape", [abs(length) for length in lengths], x._dtype.itemsize)
    return dispatch.apply(RESHAPE, x, shape=lengths)


def flatten(x: Tensor, count: int | None = None) -> Tensor:
    """`x` with its first `count` axes, or all of them, as one."""
    return dispatch.apply(MERGE_LEADING, x, count=x.ndim if count is None else count)


def permute(x: Tensor, axes: Sequence[int] | None) -> Tensor:
    """`x` with its axes in that order, or reversed."""
    if (view := shortcuts.permute(x, axes)) is not None:
        return view
    axes = shapes.as_ints(
        "permute_dims", "each axis", range(x.ndim)[::-1] if axes is None else axes
    )
    order = shapes.as_axes("permute_dims", axes, x.ndim)
    if len(order) != x.ndim:
        raise AxisError(f"permute_dims: got the axes {axes}, needs all {x.ndim} of them")
    return dispatch.apply(PERMUTE, x, axes=order)


def squeeze(x: Tensor, axis: Any) -> Tensor:
    """`x` without some axes of length 1."""
    ones = [number for number, length in enumerate(x.shape) if length == 1]
    axes = shapes.as_axes("squeeze", ones if axis is None else axis, x.ndim)
    x = with_shape(x, tuple(1 if number in axes else None for number in range(x.ndim)), "squeeze")
    return x[*(0 if number in axes else slice(None) for number in range(x.ndim)), ...]


def as_pattern(function: str, shape: Any) -> Pattern:
    """A shape argument in which None stands for any length."""
    given = list(shape) if isinstance(shape, Iterable) else [shape]
    lengths = shapes.as_shape(function, [0 if n is None else n for n in given])
    return tuple(None if n is None else length for n, length in zip(given, lengths, strict=True))


def with_shape(x: Tensor, pattern: Pattern, function: str) -> Tensor:
    """`x`, whose shape must match `pattern`: checked now where known, else when it is computed."""
    if x.shape == pattern:
        return x
    if not shapes.matches(x._shape, pattern):
        raise ShapeError(f"{function}: got shape {x.shape}, needs {pattern}")
    pairs = zip(x.shape, pattern, strict=True)
    if any(length is None and wanted is not None for length, wanted in pairs):
        return dispatch.apply(EXPECT, x, shape=pattern, function=function)
    return x


def reduce(op: Op, x: Tensor, axis: Any, keepdims: bool, **params: Any) -> Tensor:
    """A reduction over `axis`: one, several, or None for all."""
    shortcut = shortcuts.REDUCERS.get(op)
    if shortcut and (result := shortcut(x, axis, keepdims)) is not None:
        return result
    axes = tuple(sorted(shapes.as_axes(op.name, axis, x.ndim)))
    return dispatch.apply(op, x, axes=axes, keepdims=bool(keepdims), **params)


def total(op: Op, x: Tensor, axis: Any, dtype: dtypes.DType | None, keepdims: bool) -> Tensor:
    """A sum or a product, of the values as `dtype`."""
    shapes.require(op.name, x, dtypes.NUMERIC, "numbers")
    if dtype is None:
        return reduce(op, x, axis, keepdims, dtype=reductions.total_dtype(x._dtype))
    dtype = dtypes.as_dtype(dtype)
    is_exact = dtype.kind in dtypes.NUMERIC and np.can_cast(x._dtype, dtype)
    return reduce(op, x if is_exact else x.astype(dtype), axis, keepdims, dtype=dtype)


def spread(op: Op, x: Tensor, axis: Any, correction: float, keepdims: bool) -> Tensor:
    """A variance or a standard deviation."""
    correction = shapes.as_float(op.name, "the correction to the count", correction)
    return reduce(op, x, axis, keepdims, correction=correction)


def position(op: Op, x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    """`argmin` or `argmax`, which take one axis or all."""
    return reduce(op, x, axis if axis is None else shapes.as_axis(op.name, axis, x.ndim), keepdims)


def matmul(a: Any, b: Any) -> Tensor:
    """`a @ b`."""
    if (result := shortcuts.matmul(a, b)) is not None:
        return result
    return dispatch.apply(MATMUL, conversion.operand(a), conversion.operand(b))


def positions(x: Tensor) -> Tensor:
    """0, 1, 2... beside the rows of `x`, in its mode."""
    if dispatch.will_record(x):
        return dispatch.from_node(row_numbers(dispatch.node_of(x)))
    return dispatch.from_block(np.arange(len(x)), np.dtype(np.int64))


def argwhere(x: Tensor) -> Tensor:
    """The coordinates of the true or nonzero elements."""
    streams = x.ndim and dispatch.will_record(x)
    return dispatch.apply(ARGWHERE, x, *([positions(x)] if streams else []))


def nonzero(x: Tensor) -> tuple[Tensor, ...]:
    """The coordinates of the true or nonzero elements, a tensor for each axis."""
    coordinates = argwhere(x)
    return tuple(coordinates[:, axis] for axis in range(x.ndim))
