"""Reductions that leave NaN out, and elementwise ops that treat it specially."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..graph.kinds import WHOLE, Fold, Kind
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import Spec, broadcast, require, shape_of
from ..memory import dtypes
from ..memory.buffers import Array
from .elementwise import SELECT, declare
from .laws import same_spec, split_broadcast
from .reductions import Axes, inexact, merge_moments, reduce, reduction, variance, wide


def _filled(x: Array, is_number: Array, value: int) -> Array:
    return x if is_number.all() else SELECT.kernel(is_number, x, value, out=np.empty_like(x))


def _accumulation(name: str, ufunc: Any) -> Op:
    return reduction(
        name,
        lambda given: given,
        lambda x, axes: reduce(ufunc, _filled(x, x == x, ufunc.identity), axes, wide(x.dtype)),
        ufunc,
    )


def _extreme(name: str, ufunc: np.ufunc) -> Op:
    return reduction(
        name,
        lambda given: given,
        lambda x, axes: reduce(ufunc, x, axes),
        ufunc,
        kinds=dtypes.REAL,
        needs_values=True,
    )


def _count_and_sum(x: Array, axes: Axes) -> tuple[Array, Array]:
    is_number = x == x
    total = reduce(np.add, _filled(x, is_number, 0), axes, wide(x.dtype))
    return reduce(np.add, is_number, axes, np.int64), total


def _moments(x: Array, axes: Axes, correction: float) -> tuple[Array, Array, Array]:
    count, total = _count_and_sum(x, axes)
    mean = total / np.maximum(count, 1)
    distances = _filled(np.asarray(x - mean), x == x, 0)
    distances = np.abs(distances) if x.dtype.kind == "c" else distances
    return count, mean, reduce(np.add, np.square(distances), axes)


def _spread(name: str, finish: Any) -> Op:
    return reduction(
        name, lambda given, correction: np.finfo(given).dtype, _moments, merge_moments, finish
    )


# These take floating dtypes only: the others have no NaN to leave out.
NANSUM = _accumulation("nansum", np.add)
NANPROD = _accumulation("nanprod", np.multiply)
NANMIN = _extreme("nanmin", np.fmin)
NANMAX = _extreme("nanmax", np.fmax)
NANMEAN = reduction(
    "nanmean",
    inexact,
    _count_and_sum,
    lambda first, second: (first[0] + second[0], first[1] + second[1]),
    lambda state: state[1] / np.where(state[0] > 0, state[0], np.nan),
)
NANVAR = _spread("nanvar", variance)
NANSTD = _spread("nanstd", lambda state, correction: np.sqrt(variance(state, correction)))


def _unless(x: Array, is_wrong: Array, error: type[Exception], message: str) -> Array:
    if is_wrong.any():
        raise error(message)
    return x.copy()


# `x`, or an error if a mask that broadcasts to it is true anywhere.
UNLESS = Op("check", same_spec, _unless, split_broadcast)


def _nan_to_num(x: Array, out: Array | None = None, **values: Any) -> Array:
    out = np.empty_like(x) if out is None else out
    np.copyto(out, x)
    if not np.isfinite(out).all():
        np.nan_to_num(out, copy=False, **values)
    return out


def _infer_nan_to_num(x: Any, **values: Any) -> Spec:
    require("nan_to_num", x, dtypes.NUMERIC, "numbers")
    return same_spec(x)


NAN_TO_NUM = declare("nan_to_num", _nan_to_num, _infer_nan_to_num)


def _infer_isclose(*operands: Any, equal_nan: bool) -> Spec:
    for operand in operands:
        if hasattr(operand, "dtype"):
            require("isclose", operand, dtypes.NUMERIC, "numbers")
    return Spec(broadcast("isclose", *map(shape_of, operands)), np.dtype(bool))


def _isclose(a: Any, b: Any, rtol: Any, atol: Any, equal_nan: bool, out: Any = None) -> Array:
    return np.logical_or(np.isclose(a, b, rtol, atol, equal_nan), False, out=out)


ISCLOSE = declare("isclose", _isclose, _infer_isclose)


def _infer_array_equal(a: Any, b: Any, equal_nan: bool) -> Spec:
    if (a.dtype.kind in dtypes.NUMERIC) == (b.dtype.kind in dtypes.NUMERIC):
        dtypes.promote("array_equal", a.dtype, b.dtype)
    return Spec((), np.dtype(bool))


def _array_equal(a: Any, b: Any, equal_nan: bool) -> Any:
    if a.shape != b.shape or (a.dtype.kind in dtypes.NUMERIC) != (b.dtype.kind in dtypes.NUMERIC):
        return np.False_
    is_equal = np.equal(a, b)
    return (is_equal | (np.not_equal(a, a) & np.not_equal(b, b)) if equal_nan else is_equal).all()


def _split_array_equal(node: Node) -> Kind:
    a, b = node.inputs
    if not a.shape or a.shape[:1] != b.shape[:1]:
        return WHOLE  # lengths of different origin may differ without that being an error
    partial = functools.partial(_array_equal, **node.params)
    return Fold((True, True), partial, np.logical_and, np.asarray)


ARRAY_EQUAL = Op("array_equal", _infer_array_equal, _array_equal, _split_array_equal)
