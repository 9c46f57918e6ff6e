"""Distinct values and membership."""

from __future__ import annotations

from collections.abc import KeysView, Set, ValuesView
from typing import Any, NamedTuple

import numpy as np

from ..frontend import dispatch, structure
from ..frontend.conversion import TensorLike, operand, operand_as
from ..frontend.naming import public
from ..frontend.tensor import Tensor
from ..graph import shapes
from ..memory import dtypes, times
from ..memory.errors import DTypeError
from ..ops.laws import inverse
from ..ops.rows import ARRANGE_ROWS, FILTER_ROWS, INT64
from ..ops.sets.groups import GROUP_COUNT, GROUP_KEYS
from ..ops.sets.membership import ISIN, MEMBER_MASK, MEMBER_TABLE, MEMBERS
from ..ops.sets.unique import (
    DISTINCT,
    NARROW_COUNTS,
    REPEATED_HASHES,
    SHAPED_LIKE,
    SORT_DISTINCT,
    UNIQUE,
)

__all__ = [
    "first_occurrence",
    "isin",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "unique_with_counts",
]

_INT32 = np.dtype(np.int32)
_WIDE_ROW_BYTES = 128  # from here on, reading twice is better than keeping every distinct row


class Unique(NamedTuple):
    """The result of `unique`."""

    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    """The result of `unique_with_counts`."""

    y: Tensor
    idx: Tensor
    counts: Tensor


class UniqueAll(NamedTuple):
    """The result of `unique_all`."""

    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    """The result of `unique_counts`."""

    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    """The result of `unique_inverse`."""

    values: Tensor
    inverse_indices: Tensor


def _flat(x: Tensor) -> Tensor:
    return x if x.ndim == 1 else structure.flatten(x)


def _as_rows(function: str, x: Tensor, axis: int | None) -> tuple[Tensor, list[int] | None]:
    """`x` with the things to compare along axis 0, and the order of axes that undoes that."""
    if axis is None:
        return _flat(x), None
    axis = shapes.as_axis(function, axis, x.ndim)
    if axis == 0:
        return x, None
    order = [axis, *range(axis), *range(axis + 1, x.ndim)]
    return structure.permute(x, order), inverse(order)


def _index_dtype(function: str, given: Any) -> np.dtype[Any]:
    dtype = dtypes.as_dtype(given)
    if dtype not in (_INT32, INT64):
        raise DTypeError(f"{function}: got index_dtype={dtype}, needs at.int32 or at.int64")
    return dtype


def _number(function: str, rows: Tensor, dtype: Any, equal_nan: bool) -> tuple[Tensor, Tensor]:
    """For each row, its number among the distinct rows, and whether it is the first of them."""
    params = {"function": function, "equal_nan": bool(equal_nan)}
    inputs, node = [rows], rows._node
    is_unread = node is not None and not node.is_constant and rows.dtype.kind not in dtypes.TEXT
    if is_unread and shapes.known_size(rows._shape[1:]) * rows.dtype.itemsize >= _WIDE_ROW_BYTES:
        inputs.append(dispatch.apply(REPEATED_HASHES, rows, **params))
    return dispatch.apply(UNIQUE, *inputs, dtype=dtype, **params)


def _unique(function: str, x: TensorLike, axis: int | None, dtype: Any, equal_nan: bool) -> Unique:
    rows, order = _as_rows(function, operand(x), axis)
    if dispatch.will_record(rows):
        idx, is_first = _number(function, rows, dtype, equal_nan)
        y = dispatch.apply(FILTER_ROWS, rows, is_first)
    else:
        y, idx = dispatch.apply(DISTINCT, rows, function=function, dtype=dtype, equal_nan=equal_nan)
    return Unique(y if order is None else structure.permute(y, order), idx)


def _counts(idx: Tensor, size: int | None) -> Tensor:
    return dispatch.apply(GROUP_COUNT, idx, size=size)


@public
def unique(
    x: TensorLike, axis: int | None = None, *, index_dtype: Any = _INT32, equal_nan: bool = False
) -> Unique:
    """The distinct elements, or slices along `axis`, in order of first appearance.

    `idx` is 1-D, and `take(y, idx, axis)` rebuilds `x`; `axis=None` flattens it. +0 and -0 are
    equal and the first wins. Each NaN or NaT is distinct unless `equal_nan`.
    """
    return _unique("unique", x, axis, _index_dtype("unique", index_dtype), equal_nan)


@public
def unique_with_counts(
    x: TensorLike, axis: int | None = None, *, index_dtype: Any = _INT32, equal_nan: bool = False
) -> UniqueWithCounts:
    """`unique`, and how often each value occurs, in `index_dtype`."""
    function = "unique_with_counts"
    dtype = _index_dtype(function, index_dtype)
    y, idx = _unique(function, x, axis, dtype, equal_nan)
    counts = _counts(idx, y.shape[axis or 0])
    counts = dispatch.apply(NARROW_COUNTS, counts, function=function, dtype=dtype)
    return UniqueWithCounts(y, idx, counts)


@public
def first_occurrence(x: TensorLike, axis: int | None = None, *, equal_nan: bool = False) -> Tensor:
    """A 1-D mask of the elements, or slices along `axis`, that equal no earlier one.

    `table.filter(first_occurrence(x, axis=0))` drops duplicate rows. Lazy rows of 128 bytes or
    more are read twice, so that only those whose hash repeats have to be kept.
    """
    rows, _ = _as_rows("first_occurrence", operand(x), axis)
    return _number("first_occurrence", rows, INT64, equal_nan)[1]


def _take(x: Tensor, order: Tensor) -> Tensor:
    return dispatch.apply(ARRANGE_ROWS, x, order)


def _inverse_indices(ranks: Tensor, idx: Tensor, x: Tensor) -> Tensor:
    flat = _take(ranks, idx)
    return flat if x.ndim == 1 else dispatch.apply(SHAPED_LIKE, flat, x)


@public
def unique_all(x: TensorLike, /) -> UniqueAll:
    """The sorted distinct values, where each first occurs, each element's value, and the counts."""
    x = operand(x)
    flat = _flat(x)
    idx, is_first = _number("unique_all", flat, INT64, False)
    values = dispatch.apply(FILTER_ROWS, flat, is_first)
    order, ranks = dispatch.apply(SORT_DISTINCT, values)
    return UniqueAll(
        _take(values, order),
        _take(structure.nonzero(is_first)[0], order),
        _inverse_indices(ranks, idx, x),
        _take(_counts(idx, values.shape[0]), order),
    )


def _distinct_and_counts(function: str, x: Tensor) -> tuple[Tensor, Tensor]:
    """Lazily these are Folds, which need no order among the blocks and so use every core."""
    if dispatch.will_record(x):
        flat = _flat(x)
        counts = dispatch.apply(GROUP_COUNT, flat, size=None, equal_nan=False)
        return dispatch.apply(GROUP_KEYS, flat, equal_nan=False), counts
    values, idx = _unique(function, x, None, INT64, False)
    return values, _counts(idx, len(values))


@public
def unique_counts(x: TensorLike, /) -> UniqueCounts:
    """The sorted distinct values, and how often each occurs. Each NaN is distinct."""
    values, counts = _distinct_and_counts("unique_counts", operand(x))
    order, _ = dispatch.apply(SORT_DISTINCT, values)
    return UniqueCounts(_take(values, order), _take(counts, order))


@public
def unique_inverse(x: TensorLike, /) -> UniqueInverse:
    """The sorted distinct values, and indices into them that rebuild `x`, in its shape."""
    x = operand(x)
    values, idx = _unique("unique_inverse", x, None, INT64, False)
    order, ranks = dispatch.apply(SORT_DISTINCT, values)
    return UniqueInverse(_take(values, order), _inverse_indices(ranks, idx, x))


@public
def unique_values(x: TensorLike, /) -> Tensor:
    """The sorted distinct values. Each NaN is distinct."""
    values = dispatch.apply(GROUP_KEYS, _flat(operand(x)), equal_nan=False)
    return _take(values, dispatch.apply(SORT_DISTINCT, values)[0])


def _beside(value: Any, other: Tensor) -> Tensor:
    """An operand of `isin`. A scalar adapts to the other's dtype, and text to its dates."""
    if isinstance(value, Set | KeysView | ValuesView):
        value = list(value)
    is_text_array = isinstance(value, np.ndarray) and value.dtype.kind in "UTO"
    if other.dtype.kind == "M" and (is_text_array or isinstance(value, str | list | tuple)):
        return dispatch.from_block(*times.from_objects(np.array(value, object), None))
    if other.dtype.kind in dtypes.FLOATING and type(value) in dispatch.SCALARS:
        return operand_as(value, other.dtype)
    return operand(value)


@public
def isin(x1: TensorLike, x2: TensorLike, /, *, invert: bool = False) -> Tensor:
    """For each element of `x1`, whether it equals one in `x2`. NaN is in nothing.

    `x2` may also be a set or a scalar, and for dates it may hold ISO strings. As a filter on a
    file's column, this skips the row groups whose bounds hold none of the values.
    """
    if type(x2) is Tensor:
        x1 = _beside(x1, x2)
    x1 = operand(x1)
    members, keys = dispatch.apply(MEMBERS, _flat(_beside(x2, x1)), dtype=x1.dtype)
    tables = (dispatch.apply(op, members, keys) for op in (MEMBER_MASK, MEMBER_TABLE))
    return dispatch.apply(ISIN, x1, members, keys, *tables, invert=bool(invert))
