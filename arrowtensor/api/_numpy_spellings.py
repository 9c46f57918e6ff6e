"""NumPy functions whose arguments or meaning differ from the standard's, in terms of ours.

Each takes NumPy's arguments, and gives NotImplemented for those that it cannot honour.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..frontend import dispatch, structure
from ..frontend.conversion import TensorLike, operand
from ..frontend.tensor import Axis, Tensor
from ..graph import shapes
from ..memory.errors import LazyError
from ..ops.numpy_calls import ROUND_TO, ROW_ORDER
from . import elementwise, indexing, linalg, linear_algebra, manipulation, searching, sets, sorting

Function = Callable[..., Any]


def flat_if_no_axis(function: Function, default: int | None) -> Function:
    """`function(x, axis=...)`, for which NumPy takes `axis=None` to mean the flattened tensor."""

    def along(a: TensorLike, /, axis: int | None = default) -> Tensor:
        x = operand(a)
        return function(x.ravel(), axis=0) if axis is None else function(x, axis=axis)

    return along


def cumulative(function: Function, default: int | None) -> Function:
    """`cumsum`, `cumprod` and `ufunc.accumulate`."""

    def along(a: TensorLike, /, axis: int | None = default, dtype: Any = None) -> Tensor:
        x = operand(a)
        x, axis = (x.ravel(), 0) if axis is None else (x, axis)
        return function(x, axis=axis, dtype=dtype)

    return along


def ufunc_reduce(function: Function, accumulates: bool) -> Function:
    """`ufunc.reduce`, which works along the rows unless told otherwise."""

    def reduce(a: TensorLike, axis: Axis = 0, dtype: Any = None, keepdims: bool = False) -> Tensor:
        if accumulates:
            return function(a, axis=axis, dtype=dtype, keepdims=keepdims)
        return function(
            a if dtype is None else operand(a).astype(dtype), axis=axis, keepdims=keepdims
        )

    return reduce


def over_two_axes(function: Function) -> Function:
    """`fft2` and its kin."""

    def transform(
        a: TensorLike, /, s: Any = None, axes: Any = (-2, -1), norm: Any = None
    ) -> Tensor:
        return function(a, s=s, axes=axes, norm=norm or "backward")

    return transform


def at_least(rank: int) -> Function:
    """`atleast_1d` and `atleast_2d`."""

    def widen(*arys: TensorLike) -> Any:
        tensors = [
            x if x.ndim >= rank else x[(None,) * (rank - x.ndim)] for x in map(operand, arys)
        ]
        return tensors[0] if len(tensors) == 1 else tuple(tensors)

    return widen


def size(a: Tensor, axis: Axis = None) -> int:
    """`np.size`."""
    lengths = [a.shape[each] for each in shapes.as_axes("size", axis, a.ndim)]
    if None in lengths:
        raise LazyError("size: this length depends on the data; call collect() first")
    return math.prod(lengths)


def where(condition: TensorLike, /, *choices: TensorLike) -> Any:
    """`np.where`, which gives a tuple of coordinates for a condition alone."""
    return searching.where(condition, *choices) if choices else searching.nonzero(condition)


def concatenate(arrays: Any, /, axis: int | None = 0, *, dtype: Any = None) -> Tensor:
    """`np.concatenate`."""
    joined = manipulation.concat(arrays, axis=axis)
    return joined if dtype is None else joined.astype(dtype, copy=False)


def append(arr: TensorLike, values: TensorLike, axis: int | None = None) -> Tensor:
    """`np.append`."""
    return manipulation.concat([arr, values], axis=axis)


def clip(a: TensorLike, a_min: Any = None, a_max: Any = None, **bounds: Any) -> Tensor:
    """`np.clip`, whose result has the dtype of all three together."""
    if bounds.keys() - {"min", "max"}:
        return NotImplemented
    x, limits = operand(a), (bounds.get("min", a_min), bounds.get("max", a_max))
    typed = [operand(each).dtype for each in limits if hasattr(each, "dtype")]
    if typed and x.dtype.kind != "M":
        x = x.astype(np.result_type(x.dtype, *typed), copy=False)
    return elementwise.clip(x, *limits)


def round_to(a: TensorLike, decimals: int = 0) -> Tensor:
    """`np.round`."""
    return dispatch.apply(
        ROUND_TO, operand(a), decimals=shapes.as_int("round", "decimals", decimals)
    )


def take(a: TensorLike, /, indices: TensorLike, axis: int | None = None) -> Tensor:
    """`np.take`, whose indices have any rank."""
    x, indices = operand(a), operand(indices)
    x, axis = (x.ravel(), 0) if axis is None else (x, shapes.as_axis("take", axis, x.ndim))
    if indices.dtype.kind == "b" or indices.size == 0:
        indices = indices.astype(np.int64)
    return x[(slice(None),) * axis + (indices,)]


def take_along_axis(arr: TensorLike, indices: TensorLike, axis: int | None = -1) -> Tensor:
    """`np.take_along_axis`."""
    x = operand(arr)
    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    return indexing.take_along_axis(x, indices, axis=axis)


def ptp(a: TensorLike, /, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """`np.ptp`."""
    x = operand(a)
    return x.max(axis, keepdims=keepdims) - x.min(axis, keepdims=keepdims)


def diagonal(a: TensorLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """`np.diagonal`."""
    return linalg.diagonal(manipulation.moveaxis(a, (axis1, axis2), (-2, -1)), offset=offset)


def trace(
    a: TensorLike, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None
) -> Tensor:
    """`np.trace`."""
    return diagonal(a, offset, axis1, axis2).sum(-1, dtype)


def outer(a: TensorLike, b: TensorLike) -> Tensor:
    """`np.outer`, which flattens."""
    return operand(a).ravel()[:, None] * operand(b).ravel()


def inner(a: TensorLike, b: TensorLike, /) -> Tensor:
    """`np.inner`."""
    a, b = operand(a), operand(b)
    return linear_algebra.tensordot(a, b, axes=((-1,), (-1,))) if a.ndim and b.ndim else a * b


def eigen(function: Function) -> Function:
    """`eig` and `eigvals`. NumPy's dtype depends on the values, so only a lazy result is ours."""
    return lambda a: function(a) if a.is_lazy else NotImplemented


def pinv(a: TensorLike, /, rtol: Any = 1e-15) -> Tensor:
    """`np.linalg.pinv`, whose default cutoff is not the standard's."""
    return linalg.pinv(a, rtol=rtol)


def svd(a: TensorLike, /, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """`np.linalg.svd`."""
    return linalg.svd(a, full_matrices=full_matrices) if compute_uv else linalg.svdvals(a)


def _sorted_values(x: Tensor, equal_nan: bool) -> Tensor:
    values = sets.unique_values(x)
    if not equal_nan or x.dtype.kind not in "fM":
        return values
    is_number = values == values
    return values[structure.positions(values) <= is_number.sum()]


def unique(
    ar: Tensor,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    equal_nan: bool = True,
) -> Any:
    """`np.unique`: sorted, and with all NaNs as one."""
    if axis is not None and shapes.as_axis("unique", axis, ar.ndim) == ar.ndim - 1 == 0:
        axis = None
    if ar.dtype.kind == "c" or (axis is not None and not ar.is_lazy):
        return NotImplemented
    if axis is None and not (return_index or return_inverse or return_counts):
        return _sorted_values(ar, equal_nan)
    rows = ar.ravel() if axis is None else manipulation.moveaxis(ar, axis, 0)
    equal_nan = equal_nan and axis is None
    values, groups, counts = sets.unique_with_counts(rows, 0, index_dtype="i8", equal_nan=equal_nan)
    order = sorting.argsort(values) if axis is None else dispatch.apply(ROW_ORDER, values)
    results = [manipulation.moveaxis(values[order], 0, axis or 0)]
    if return_index:
        results.append(structure.nonzero(sets.first_occurrence(groups))[0][order])
    if return_inverse:
        inverse = sorting.argsort(order)[groups]
        results.append(inverse.reshape(ar.shape) if axis is None and ar.ndim != 1 else inverse)
    if return_counts:
        results.append(counts[order])
    return tuple(results) if len(results) > 1 else results[0]
