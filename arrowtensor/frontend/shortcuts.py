"""The commonest ops on small tensors of real numbers, each as one call of NumPy.

On a hundred elements, the checks in `apply` take longer than the op. A shortcut gives None for
all that it does not cover or NumPy refuses, and the caller then goes the long way, which words the
error. They are written for speed, with few calls.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..graph import scope
from ..graph.op import Op
from ..graph.shapes import MAX_RANK
from ..memory import dtypes
from ..ops import reductions
from ..ops.matmul import is_like_dot
from ..ops.reductions import inexact, total_dtype, wide
from . import dispatch
from .tensor import Tensor

FEW = 4096  # elements; past this, the kernels' pooled memory and wider loops pay
_SOME = 1 << 18  # the same, for ops whose kernel has only threads to add

_REAL = frozenset(dtype for dtype in dtypes.NUMERIC_DTYPES if dtype.kind in dtypes.REAL)
_BOOL, _INT64 = np.dtype(bool), np.dtype(np.int64)
_is_recording, _asarray, _concatenate = scope.recording.get, np.asarray, np.concatenate

_Reducer = Callable[[Tensor, Any, bool], Tensor | None]


def at_hand(x: Any, most: int = FEW) -> Any:
    """The array of a small tensor of real numbers, if an op on it runs now. Else None."""
    if type(x) is Tensor and x._dtype in _REAL and not _is_recording():
        array = x._array
        if array is not None and array.size <= most:
            return array
    return None


def _reducer(
    function: Callable[..., Any], result_dtype: Callable[[Any], Any], *, widens: bool = False
) -> _Reducer:
    """`function` takes the arguments of `ufunc.reduce`."""
    table = {x: (result_dtype(x), wide(result_dtype(x)) if widens else None) for x in _REAL}

    def reduce(x: Tensor, axis: Any, keepdims: bool) -> Tensor | None:
        array, found = x._array, table.get(x._dtype)
        if found is None or array is None or not 0 < array.size <= FEW or _is_recording():
            return None
        if axis is not None and (type(axis) is not int or not -array.ndim <= axis < array.ndim):
            return None
        dtype, accumulator = found
        result = function(array, axis, accumulator, None, bool(keepdims))
        return dispatch.from_block(_asarray(result, dtype), dtype)

    return reduce


def _mean(x: Any, axis: int | None, *settings: Any) -> Any:
    return np.add.reduce(x, axis, *settings) / (x.size if axis is None else x.shape[axis])


def _position(find: Callable[..., Any]) -> _Reducer:
    return _reducer(lambda x, axis, _, out, keeps: find(x, axis, keepdims=keeps), lambda _: _INT64)


sum = _reducer(np.add.reduce, total_dtype, widens=True)
REDUCERS: dict[Op, _Reducer] = {
    reductions.MEAN: _reducer(_mean, inexact, widens=True),
    reductions.MIN: _reducer(np.minimum.reduce, np.dtype),
    reductions.MAX: _reducer(np.maximum.reduce, np.dtype),
    reductions.ALL: _reducer(np.logical_and.reduce, lambda _: _BOOL),
    reductions.ANY: _reducer(np.logical_or.reduce, lambda _: _BOOL),
    reductions.ARGMIN: _position(np.ndarray.argmin),
    reductions.ARGMAX: _position(np.ndarray.argmax),
}


def reshape(x: Tensor, shape: Any) -> Tensor | None:
    """Of row-major memory, at any size."""
    array = x._array
    if x._dtype not in _REAL or array is None or not array.flags.c_contiguous or _is_recording():
        return None
    if type(shape) is not tuple:
        shape = (shape,)
    try:
        view = array.reshape(shape)
    except (TypeError, ValueError):
        return None
    # NumPy takes any negative length for -1.
    return dispatch.view_of(x, view) if view.shape == shape or -1 in shape else None


def permute(x: Tensor, axes: Any) -> Tensor | None:
    """At any size."""
    if x._dtype not in _REAL or x._array is None or _is_recording():
        return None
    try:
        return dispatch.view_of(x, x._array.transpose(axes))
    except (TypeError, ValueError):
        return None


def matmul(a: Any, b: Any) -> Tensor | None:
    """Of all but half floats, which the kernel widens."""
    first, second = at_hand(a, _SOME), at_hand(b, _SOME)
    if first is None or second is None or first.itemsize <= 2:
        return None
    try:
        # `dot` starts sooner.
        product = _asarray(first.dot(second) if is_like_dot(first, second) else first @ second)
    except ValueError:
        return None
    return dispatch.from_block(product, product.dtype)


def join(tensors: Any, axis: Any, *, stacks: bool = False) -> Tensor | None:
    """`concat`, or `stack` along the first axis."""
    if type(tensors) not in (list, tuple) or type(axis) is not int or _is_recording():
        return None
    if abs(axis) > MAX_RANK:  # NumPy overflows on a huge axis, or takes it for None
        return None
    arrays = []
    for x in tensors:
        if type(x) is not Tensor or x._dtype not in _REAL:
            return None
        array = x._array
        if array is None or array.size > FEW or array.ndim == MAX_RANK:
            return None
        arrays.append(array[None] if stacks else array)
    try:
        joined = _concatenate(arrays, axis)
    except ValueError:
        return None
    return dispatch.from_block(joined, joined.dtype)


def where(condition: Any, x1: Any, x2: Any) -> Tensor | None:
    """The second choice may be a float."""
    picks, first = at_hand(condition), at_hand(x1)
    second = x2 if type(x2) is float else at_hand(x2)
    if picks is None or first is None or second is None:
        return None
    try:
        chosen = np.where(picks, first, second)
    except ValueError:
        return None
    return dispatch.from_block(chosen, chosen.dtype)


def pick(x: Tensor, key: Any) -> Tensor | None:
    """`x[key]`, for a mask or integers."""
    picks, array = at_hand(key, _SOME), at_hand(x, _SOME)
    if picks is None or array is None or not picks.ndim or not picks.size:
        return None
    try:
        return dispatch.from_block(array[picks], x._dtype) if picks.dtype.kind in "bi" else None
    except IndexError:
        return None


def astype(x: Tensor, dtype: dtypes.DType) -> Tensor | None:
    """To another dtype of numbers."""
    array = at_hand(x)
    if array is None or dtype.kind not in dtypes.NUMERIC:
        return None
    return dispatch.from_block(array.astype(dtype, "C"), dtype)
