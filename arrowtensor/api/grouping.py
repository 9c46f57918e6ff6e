"""Aggregates over the rows that share a key."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..frontend import dispatch
from ..frontend.conversion import TensorLike, operand
from ..frontend.naming import public
from ..frontend.table import Table
from ..frontend.tensor import Tensor
from ..graph import shapes
from ..graph.op import Op
from ..memory import dtypes
from ..memory.errors import ArgumentError, DTypeError, ShapeError
from ..ops.sets import groups
from ..ops.sets.tally import check_keys
from .manipulation import stack
from .sets import first_occurrence, unique

__all__ = ["group_by"]


class GroupBy:
    """Rows grouped by key. An aggregate of `x` has a row for each group, in the order of `keys`."""

    def __init__(self, keys: Tensor, size: int | None, table: Table | None = None) -> None:
        self._ids, self._size, self._keys = keys, size, None
        self._table = table  # the columns that `keys` stands for, if there are several
        if size is None and not dispatch.will_record(keys):
            # Numbered once, the keys serve every aggregate.
            index_dtype = np.int32 if len(keys) < 1 << 31 else np.int64
            self._keys, self._ids = unique(keys, 0, index_dtype=index_dtype, equal_nan=True)
            self._size = len(self._keys)

    def __repr__(self) -> str:
        return f"GroupBy({'an unknown number of' if self._size is None else self._size} groups)"

    @property
    def keys(self) -> Any:
        """The distinct keys in order of first appearance, or with `size` 0 to size - 1.

        They are a Tensor, or a Table if the rows were grouped by one.
        """
        if self._table is not None:
            return self._table.filter(first_occurrence(self._ids, 0))
        if self._keys is not None:
            return self._keys
        if self._size is None:
            return dispatch.apply(groups.GROUP_KEYS, self._ids, equal_nan=True)
        given = self._ids.dtype
        fits = given.kind != "b" and self._size - 1 <= np.iinfo(given).max
        numbers = np.arange(self._size, dtype=given if fits else np.int64)
        keys = dispatch.from_block(numbers, numbers.dtype)
        return keys.lazy() if self._ids.is_lazy else keys

    @property
    def indices(self) -> Tensor:
        """The number of each row's group, as int64: `g.mean(x)[g.indices]` has the rows of `x`."""
        return _numbered(self._ids) if self._size is None else self._ids.astype(np.int64)

    def _aggregate(self, op: Op, x: TensorLike, **params: Any) -> Tensor:
        return dispatch.apply(op, self._ids, operand(x), size=self._size, **params)

    def count(self) -> Tensor:
        """The number of rows in each group, as int64."""
        return dispatch.apply(groups.GROUP_COUNT, self._ids, size=self._size)

    def sum(self, x: TensorLike) -> Tensor:
        """The sum of each group's rows; 0 for an empty group. Floats add up in float64."""
        return self._aggregate(groups.GROUP_SUM, x)

    def mean(self, x: TensorLike) -> Tensor:
        """The mean of each group's rows; NaN for an empty group."""
        return self._aggregate(groups.GROUP_MEAN, x)

    def min(self, x: TensorLike) -> Tensor:
        """The least of each group's rows. An empty group gets NaN, NaT or the greatest integer."""
        return self._aggregate(groups.GROUP_MIN, x)

    def max(self, x: TensorLike) -> Tensor:
        """The greatest of each group's rows. An empty group gets NaN, NaT or the least integer."""
        return self._aggregate(groups.GROUP_MAX, x)

    def var(self, x: TensorLike, *, correction: float = 0.0) -> Tensor:
        """The variance of each group's rows; NaN for a group of at most `correction` rows."""
        correction = shapes.as_float("group_by.var", "correction", correction)
        return self._aggregate(groups.GROUP_VAR, x, correction=correction)

    def std(self, x: TensorLike, *, correction: float = 0.0) -> Tensor:
        """The square root of `var`."""
        correction = shapes.as_float("group_by.std", "correction", correction)
        return self._aggregate(groups.GROUP_STD, x, correction=correction)


def _numbered(keys: Tensor) -> Tensor:
    return unique(keys, 0, index_dtype=np.int64, equal_nan=True).idx


def _group_by_columns(table: Table, size: int | None) -> GroupBy:
    """Columns of any dtypes make one key, once the values of each are numbered."""
    if size is not None or not table.keys():
        raise ArgumentError("group_by: a Table of keys needs at least one column, and no size")
    return GroupBy(stack([_numbered(table[name]) for name in table], axis=1), None, table)


@public
def group_by(keys: TensorLike | Table, *, size: int | None = None) -> GroupBy:
    """Group rows by key, for `count`, `sum`, `mean`, `min`, `max`, `var` and `std`.

    Keys have any dtype, and NaNs form one group. If they have several axes, each row is a key.
    A Table groups by all its columns. With `size`, keys must be integers from 0 to size - 1, and
    each of those is a group, even an empty one. Lazy aggregates that are collected together take
    one pass.
    """
    if isinstance(keys, Table):
        return _group_by_columns(keys, size)
    if isinstance(keys, list | tuple) and any(type(key) is Tensor and key.ndim for key in keys):
        raise DTypeError(
            "group_by: got a list of tensors, needs one tensor or a Table; to group by several "
            'columns, pass table.select("a", "b") or at.Table({"a": a, "b": b})'
        )
    keys = operand(keys)
    if not keys.ndim or (size is not None and keys.ndim > 1):
        raise ShapeError(
            f"group_by: got keys of shape {keys.shape}, needs one key for each row, "
            "such as table[name]"
        )
    if size is not None:
        size = shapes.as_int("group_by", "size", size)
        if size < 0:
            raise ArgumentError(f"group_by: got size={size}, needs 0 or more")
        shapes.as_shape("group_by", size, 8)
        shapes.require("group_by", keys, dtypes.BOOL + dtypes.INTEGER, "integer keys under size=")
        if not keys.is_lazy:
            keys._check_open()
            check_keys(keys._array, size)
    return GroupBy(keys, size)
