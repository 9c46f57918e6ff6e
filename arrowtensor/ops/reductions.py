"""Reductions over some axes: a Fold if axis 0 is among them, else a Map.

Each is a state for one block, a merge of two states and a finish, and its kernel is those on a
single block. Floats accumulate in double precision. Params are sorted `axes` and `keepdims`.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..graph.kinds import WHOLE, Fold, Kind, Map
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import Spec, require
from ..memory import dtypes, threads
from ..memory.buffers import Array, unlocked
from ..memory.errors import ShapeError
from .laws import untranspose_along_axes

Axes = tuple[int, ...]
_FLOAT64, _COMPLEX128 = np.dtype(np.float64), np.dtype(np.complex128)
_WIDEST = (_FLOAT64, np.dtype(np.int64), np.dtype(np.uint64))
_WIDE_ROW = 512  # elements; NumPy's loops run along rows, and are slow on short ones
_NARROW_ROW = 8
_SLAB_SIZE, _LEAST_RUN_BYTES = 1 << 19, 1 << 13
_LARGE = 16 * _WIDE_ROW
_LEAST_SPREAD = 1e-3  # as a share of the squares: it costs three of sixteen digits
_FOLD_ROWS = 32  # a state is as wide as a row, so merging one for every few rows is slow


def wide(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype in which values of `dtype` accumulate."""
    return _FLOAT64 if dtype.kind == "f" else _COMPLEX128 if dtype.kind == "c" else dtype


def inexact(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype of a mean of values of `dtype`."""
    return dtype if dtype.kind in dtypes.FLOATING else _FLOAT64


def total_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype of a sum or product of values of `dtype`."""
    if dtype.kind in dtypes.FLOATING:
        return dtype
    return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)


def _as_matrix(x: Array, axes: Axes) -> tuple[Array, int] | None:
    """A large block as a matrix, and its axis that stands for `axes`, if they lead or trail."""
    if x.size < _LARGE or not x.flags.c_contiguous or not axes:
        return None
    if axes[0] == x.ndim - len(axes):
        return x.reshape(-1, _count(x, axes)), 1
    return (x.reshape(_count(x, axes), -1), 0) if axes[-1] == len(axes) - 1 else None


def _kept(x: Array, axes: Axes) -> list[int]:
    return [1 if axis in axes else length for axis, length in enumerate(x.shape)]


def _count(x: Array, axes: Axes) -> int:
    return math.prod([x.shape[axis] for axis in axes])


def reduce(ufunc: np.ufunc, x: Array, axes: Axes, dtype: Any = None) -> Array:
    """`ufunc.reduce` with the axes kept, and without its slowness on short rows."""
    as_matrix = _as_matrix(x, axes)
    if as_matrix is None:
        return ufunc.reduce(x, axes, dtype, keepdims=True)
    matrix, axis = as_matrix
    if ufunc is np.add and x.dtype.kind in "biu" and dtype is not None and dtype in _WIDEST:
        if x.dtype.kind == "b" and len(axes) == x.ndim:
            return np.full(_kept(x, axes), np.count_nonzero(x), dtype)
        largest_sum = matrix.shape[axis] * 256**x.itemsize
        if largest_sum < 1 << 31:  # pixels add up twice as fast in 32 bits
            return reduce(ufunc, x, axes, np.int32).astype(dtype)
    width = matrix.shape[1]
    if axis == 0 and 1 < width <= _WIDE_ROW // 4:
        group = _WIDE_ROW // width
        whole = len(matrix) // group * group
        grouped = ufunc.reduce(matrix[:whole].reshape(-1, group * width), 0, dtype)
        rest = np.concatenate([grouped.reshape(group, width), matrix[whole:].astype(grouped.dtype)])
        result = ufunc.reduce(rest, 0, dtype)
    elif axis == 1 and width <= _NARROW_ROW:
        result = matrix[:, 0].astype(x.dtype if dtype is None else dtype)
        for column in matrix.T[1:]:
            ufunc(result, column, out=result, casting="unsafe")
    elif axis == 1 and ufunc is np.add and dtype is _FLOAT64 and x.itemsize <= 4:
        result = np.einsum("ij->i", matrix, dtype=dtype)  # the quickest way to widen and add
    else:
        result = ufunc.reduce(matrix, axis, dtype)
    return result.reshape(_kept(x, axes))


def _by_slabs(function: Callable[[Array], Array], x: Array, axes: Axes) -> Array:
    """A reduction of a large array, in slabs across an axis that it keeps, on all threads."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    axis = max(kept, key=lambda each: (x.shape[each] > 1, abs(x.strides[each])), default=None)
    if axis is None:
        return function(x)
    step = max(_SLAB_SIZE * x.shape[axis] // x.size, 1)
    if step * abs(x.strides[axis]) < _LEAST_RUN_BYTES:
        return function(x)  # the slabs would be scattered through memory
    slabs = np.split(x, range(step, x.shape[axis], step), axis)
    return np.concatenate(threads.parallel_map(function, slabs), axis)


def reduction(
    name: str,
    result_dtype: Callable[..., dtypes.DType],
    partial: Callable[..., Any],
    merge: Callable[[Any, Any], Any],
    finish: Callable[..., Array] = lambda state, **params: state,
    *,
    kinds: str = dtypes.NUMERIC,
    needs_values: bool = False,
    untranspose: Callable[[Node], Node | None] = untranspose_along_axes,
    state_of_sum: Callable[[int, Array], Any] | None = None,
    is_cheap: bool = False,
    lends: str | None = None,
    borrows: tuple[str, Callable[[Any], Any]] | None = None,
) -> Op:
    """Declare a reduction. `partial(x, axes, **params)` keeps the axes that it reduces.

    `result_dtype(dtype, **params)` and `finish(state, **params)` get the params other than `axes`
    and `keepdims`. `state_of_sum(count, sums)` is `partial` for one that needs no more than those.
    """

    def infer(x: Any, axes: Axes, keepdims: bool, **params: Any) -> Spec:
        require(name, x, kinds, "numbers" if "c" in kinds else "real numbers")
        if needs_values and any(x.shape[axis] == 0 for axis in axes):
            raise ShapeError(f"{name}: shape {x.shape} has no values along the axes {axes}")
        if keepdims:
            shape = [1 if axis in axes else length for axis, length in enumerate(x.shape)]
        else:
            shape = [length for axis, length in enumerate(x.shape) if axis not in axes]
        return Spec(tuple(shape), result_dtype(x.dtype, **params))

    def conclude(given: Any, state: Any, /, axes: Axes, keepdims: bool, **params: Any) -> Array:
        result = np.asarray(finish(state, **params), result_dtype(given, **params))
        return result if keepdims else result.squeeze(axes)

    def kernel(x: Array, axes: Axes, keepdims: bool, **params: Any) -> Array:
        def of(part: Array) -> Array:
            return conclude(x.dtype, partial(part, axes, **params), axes, True, **params)

        result = of(x) if x.size < _SLAB_SIZE * 4 else _by_slabs(of, x, axes)
        return result if keepdims else result.squeeze(axes)

    def split(node: Node) -> Kind:
        x, params = node.inputs[0], dict(node.params)
        if 0 not in params["axes"]:
            return Map((bool(x.shape),))
        if x.is_constant and _FOLD_ROWS * node.nbytes > x.nbytes > _SLAB_SIZE * 16:
            return WHOLE  # few, long rows: merging their states would be most of the work
        last = functools.partial(conclude, dtypes.storage_dtype(x.dtype), **params)
        del params["keepdims"]
        return Fold(
            (True,),
            functools.partial(partial, **params),
            merge,
            last,
            lends=lends and (lends, params["axes"]),
            borrows=borrows and ((borrows[0], params["axes"]), borrows[1]),
            min_rows=_FOLD_ROWS,
        )

    def from_sum(node: Node, shape: tuple[int, ...], totals: Array) -> Any:
        axes = node.params["axes"]
        kept = [1 if axis in axes else length for axis, length in enumerate(shape)]
        count = math.prod(shape[axis] for axis in axes)
        state = state_of_sum and state_of_sum(count, totals.reshape(kept))
        return state if 0 in axes else conclude(node.inputs[0].dtype, state, **node.params)

    law = state_of_sum and from_sum
    return Op(name, infer, kernel, split, is_cheap=is_cheap, untranspose=untranspose, from_sum=law)


def _accumulation(name: str, ufunc: np.ufunc, **declared: Any) -> Op:
    return reduction(
        name,
        lambda given, dtype: dtype,
        lambda x, axes, dtype: reduce(ufunc, x, axes, wide(dtype)),
        ufunc,
        **declared,
    )


def _by_ufunc(name: str, ufunc: np.ufunc, dtype: Any = None, **declared: Any) -> Op:
    return reduction(
        name,
        lambda given: given if dtype is None else np.dtype(dtype),
        lambda x, axes: reduce(ufunc, x, axes, dtype),
        ufunc,
        is_cheap=True,
        **declared,
    )


_ORDERED: dict[str, Any] = {"kinds": dtypes.REAL + dtypes.TEMPORAL, "needs_values": True}

SUM = _accumulation("sum", np.add, state_of_sum=lambda count, sums: sums)
PROD = _accumulation("prod", np.multiply)
MIN = _by_ufunc("min", np.minimum, **_ORDERED)
MAX = _by_ufunc("max", np.maximum, **_ORDERED)
ALL = _by_ufunc("all", np.logical_and, bool)
ANY = _by_ufunc("any", np.logical_or, bool)


MEAN = reduction(
    "mean",
    inexact,
    lambda x, axes: (_count(x, axes), reduce(np.add, x, axes, wide(inexact(x.dtype)))),
    lambda first, second: (first[0] + second[0], first[1] + second[1]),
    lambda state: state[1] / (state[0] or np.nan),
    state_of_sum=lambda count, sums: (count, sums),
    borrows=("moments", lambda state: (state[0], state[3])),
)


def _squared(x: Array) -> Array:
    return x.real**2 + x.imag**2 if x.dtype.kind == "c" else np.multiply(x, x)


def _sum_of_squares(x: Array, axes: Axes) -> Array:
    matrix, axis = _as_matrix(x, axes) or (x, None)
    if (
        axis is None
        or x.dtype.kind == "c"
        or matrix.shape[1] <= (_WIDE_ROW // 16, _NARROW_ROW)[axis]
    ):
        return reduce(np.add, _squared(x), axes)
    return np.einsum("ij,ij->" + "ji"[axis], matrix, matrix).reshape(_kept(x, axes))


def _moments(x: Array, axes: Axes, **params: Any) -> tuple[Any, Array, Array, Array]:
    """The count, the mean, the sum of squared distances from the mean, and the sum."""
    count = _count(x, axes)
    values = x.astype(wide(inexact(x.dtype)), copy=False)
    sums = reduce(np.add, values, axes)
    mean = sums / (count or np.nan)
    if x.size >= _LARGE and x.dtype.kind == "f" and x.itemsize <= 4:
        # Double precision has digits to spare for these, unless the mean dwarfs the spread.
        squares = _sum_of_squares(values, axes)
        distances = squares - count * mean * mean
        if (distances >= squares * _LEAST_SPREAD).all():
            return count, mean, distances, sums
    centred = values - mean if values is x or not x.ndim else np.subtract(values, mean, out=values)
    return count, mean, _sum_of_squares(centred, axes), sums


def merge_moments(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, Array, Array]:
    """The count, mean and squared distances of two sets of values together."""
    count = first[0] + second[0]
    shift = second[1] - first[1]
    share = second[0] / np.maximum(count, 1)
    between = _squared(shift) * (first[0] * share)
    return count, first[1] + shift * share, first[2] + second[2] + between


def variance(state: tuple[Any, ...], correction: float) -> Array:
    """The variance from moments: NaN where the correction leaves no degree of freedom."""
    freedom = state[0] - correction
    return state[2] / np.where(freedom > 0, freedom, np.nan)


def _spread(name: str, of_variance: Callable[[Array], Array]) -> Op:
    return reduction(
        name,
        lambda given, correction: np.finfo(inexact(given)).dtype,
        _moments,
        # A mean needs the sums: merged means turn an infinity into NaN.
        lambda first, second: (*merge_moments(first, second), first[3] + second[3]),
        lambda state, correction: of_variance(variance(state, correction)),
        lends="moments",
        borrows=("moments", lambda state: state),
    )


VAR, STD = _spread("var", lambda variances: variances), _spread("std", np.sqrt)


def _untranspose_one_axis(node: Node) -> Node | None:
    """A position among all the elements depends on the order of the axes."""
    return untranspose_along_axes(node) if len(node.params["axes"]) == 1 else None


def _position_of(name: str, find: Callable[..., Array], beats: np.ufunc) -> Op:
    """`argmin` or `argmax`, over one axis or all. The first NaN wins, as in NumPy."""

    def partial(x: Array, axes: Axes) -> tuple[int, Array, Array]:
        if len(axes) == 1:
            index = find(unlocked(x), axis=axes[0], keepdims=True)
            # Only a Fold compares the values of one block with another's.
            return x.shape[axes[0]], index if axes[0] else np.take_along_axis(x, index, 0), index
        index = np.asarray(find(unlocked(x), keepdims=True))
        return x.size, x.flat[index.ravel()].reshape(index.shape), index

    def merge(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[int, Array, Array]:
        (count, old, old_index), (more, new, new_index) = first, second
        wins = beats(new, old) | ((new != new) & (old == old))
        return count + more, np.where(wins, new, old), np.where(wins, new_index + count, old_index)

    return reduction(
        name,
        lambda given: np.dtype(np.int64),
        partial,
        merge,
        lambda state: state[2],
        untranspose=_untranspose_one_axis,
        **_ORDERED,
    )


ARGMIN = _position_of("argmin", np.argmin, np.less)
ARGMAX = _position_of("argmax", np.argmax, np.greater)
