"""Item assignment and in-place operators. No write is lost, and none reaches a plan or a file."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..graph import scope, shapes
from ..graph.node import make
from ..graph.op import Op
from ..graph.shapes import Spec
from ..memory import dtypes, ownership
from ..memory.errors import ArgumentError, DTypeError, LazyError, ShapeError
from ..ops.elementwise import SELECT
from ..ops.indexing import ALL, PUT, PUT_ROWS, numpy_key
from ..runtime import run
from . import conversion, dispatch, indexing, shortcuts, structure
from .tensor import Tensor

_NO_KEY = object()


@dataclass(eq=False, repr=False)
class Viewed:
    """What a lazy view is a view of. While that tensor lives, a write to the view would miss it."""

    root: weakref.ref[Tensor] | None  # None for an argument of a traced function
    key: Any = _NO_KEY  # set if the view is `root[key]`


def mark_view(view: Tensor, parent: Tensor, key: Any = _NO_KEY) -> None:
    """Record that a lazy tensor would share `parent`'s memory if both were eager."""
    viewed = getattr(parent, "_viewed", None)
    if viewed is not None and (viewed.root is None or _live_root(parent) is not None):
        view._viewed = Viewed(viewed.root)
    else:
        view._viewed = Viewed(weakref.ref(parent), key)


def _live_root(x: Tensor) -> Tensor | None:
    viewed = getattr(x, "_viewed", None)
    root = viewed.root() if viewed is not None and viewed.root is not None else None
    return None if root is None or root.closed else root


def _check_recordable(x: Tensor) -> None:
    viewed = getattr(x, "_viewed", None)
    if viewed is not None and viewed.root is None:
        raise LazyError(
            "a write to an argument of a compiled function would not reach the caller's tensor; "
            "write to x.copy() and return it"
        )
    if _live_root(x) is not None:
        raise LazyError(
            "a write to a view of a lazy tensor would not reach that tensor; index it once, as in "
            "x[0, 1] = v, or write to view.copy()"
        )


def prepare(x: Tensor) -> None:
    """Make an eager tensor's `_array` safe to write to."""
    ownership.prepare_write(x)
    if x._array.size and not ownership.cells(x._array).flags.writeable:
        raise ArgumentError("cannot write to a broadcast or overlapping view; write to its copy()")


def _assigns_directly(x: Tensor, key: Any, value: Any) -> bool:
    """Try the common case: a number, or values of `x`'s dtype, into a view of numbers."""
    is_tensor = type(value) is Tensor
    if is_tensor and (value._array is None or value._dtype is not x._dtype):
        return False
    if not is_tensor and type(value) not in dispatch.SCALARS:
        return False
    basic = indexing.basic_key(key)
    if not basic or x._array is None or x._dtype.kind not in "iufc":
        return False
    try:
        if not ownership.is_unshared(x):
            prepare(dispatch.view_of(x, x._array[basic]))
        x._array[basic] = value._array if is_tensor else value
    except (IndexError, TypeError, ValueError, OverflowError):
        return False  # nothing was written, and the long way words the error
    return True


def assign(x: Tensor, key: Any, value: Any) -> None:
    """`x[key] = value`."""
    if _assigns_directly(x, key, value):
        return
    x._check_open()
    if type(value) is not Tensor:
        is_array = isinstance(value, np.ndarray)
        value = conversion.operand(value) if is_array else conversion.convert(value, x._dtype)[0]
    if dtypes.TEMPORAL in (x._dtype.kind, value._dtype.kind):
        dtypes.promote("assignment", x._dtype, value._dtype)
    entries = indexing.parse(x, key if type(key) is tuple else (key,))
    if x._node is not None:
        _check_recordable(x)
        x._node = _with_assigned(x, entries, value.astype(x._dtype, copy=False))._node
        return
    with scope.scope(lazy=False):
        # Eager memory can only take values, so lazy ones are computed now.
        value = value.collect().astype(x._dtype, copy=False)
        _assign_now(x, [e.collect() if type(e) is Tensor else e for e in entries], value)


def _is_masked_fill(entries: list[Any], value: Tensor) -> bool:
    """Whether one value, or one row, goes wherever a leading mask is true."""
    if not entries or not indexing.is_mask(entries[0]):
        return False
    rest = entries[1:]
    return all(type(e) is slice and e == ALL for e in rest) and value.ndim <= len(rest)


def _assign_now(x: Tensor, entries: list[Any], value: Tensor) -> None:
    if _is_masked_fill(entries, value):
        PUT.infer(Spec(x.shape[entries[0].ndim :], None), value, key=tuple(entries[1:]))
        prepare(x)
        x._array[entries[0]._array] = value._array
        return
    target, key, arrays = indexing.with_index_arrays(x, entries)
    PUT.infer(target._array, value._array, *(array._array for array in arrays), key=key)
    filled = numpy_key(target._array, key, [array._array for array in arrays])
    # Only the part written matters, so snapshots of other parts are not copied.
    part = target if arrays else dispatch.view_of(target, target._array[filled])
    prepare(part)
    part._array[filled if arrays else ...] = value._array


def _with_assigned(x: Tensor, entries: list[Any], value: Tensor) -> Tensor:
    if _is_masked_fill(entries, value):
        PUT.infer(Spec(x._shape[entries[0].ndim :], None), value, key=tuple(entries[1:]))
        mask = indexing.fitted_mask(x, entries[0], 0)
        return dispatch.apply(SELECT, mask[(..., *[None] * len(entries[1:]))], value, x)
    target, key, arrays = indexing.with_index_arrays(x, entries)
    names_rows = bool(key) and type(key[0]) in (int, slice) and key[0] != ALL
    if names_rows and not arrays and shapes.is_known(x._shape + value._shape):
        PUT.infer(x, value, key=key)
        chosen = slice(key[0], key[0] + 1 or None) if type(key[0]) is int else key[0]
        rows = range(len(x))[chosen]
        rows = rows if len(rows) > 1 else range(rows.start, rows.start + len(rows))  # a small step
        return dispatch.apply(PUT_ROWS, x, structure.positions(x), value, rows=rows, key=key[1:])
    result = dispatch.apply(PUT, target, value, *arrays, key=key)
    return result if target is x else result.reshape(x.shape)


def _check_fits(function: str, x: Tensor, result: Spec) -> None:
    if len(result.shape) != x.ndim or not all(map(shapes.may_equal, result.shape, x._shape)):
        raise ShapeError(f"{function}: a result of shape {result.shape} cannot replace {x.shape}")
    if not np.can_cast(result.dtype, x._dtype, "same_kind"):
        raise DTypeError(
            f"{function}: a {result.dtype} result cannot be stored in place in a tensor of dtype "
            f"{x._dtype}; use the plain operator, as in x = x / y"
        )


def _updates_directly(op: Op, x: Tensor, other: Any) -> bool:
    """Try the common case: a few real numbers, for which the ufunc makes every check itself."""
    is_tensor = type(other) is Tensor
    most = dispatch.LARGE - 1
    is_plain = (
        shortcuts.at_hand(other, most) is not None if is_tensor else type(other) in dispatch.SCALARS
    )
    if not is_plain or shortcuts.at_hand(x, most) is None:
        return False
    if not ownership.is_unshared(x):
        prepare(x)
    try:
        op.kernel(x._array, other._array if is_tensor else other, out=x._array)
    except (TypeError, ValueError, OverflowError):
        return False  # the long way words the error
    return True


def update(op: Op, x: Tensor, other: Any) -> Tensor:
    """`x += other`, for any elementwise `op`."""
    if _updates_directly(op, x, other):
        return x
    x._check_open()
    _, other = conversion.elementwise_operands(x, other)
    if x._node is not None:
        return _update_lazily(op, x, other)
    is_tensor = type(other) is Tensor
    other = other.collect() if is_tensor else other
    result = op.infer(x, other)
    _check_fits(op.name, x, result)
    prepare(x)
    if x._array.size >= dispatch.LARGE and result.dtype == x._dtype and x._array.flags.c_contiguous:
        run.fill_eagerly(make(op, *map(dispatch.passing_node, (x, other))), x._array)
    else:
        op.kernel(x._array, other._array if is_tensor else other, out=x._array)
    return x


def _update_lazily(op: Op, x: Tensor, other: Any) -> Tensor:
    root, viewed = _live_root(x), getattr(x, "_viewed", None)
    if root is None or viewed is None or viewed.key is _NO_KEY:
        return replace(x, dispatch.apply(op, x, other), op.name)
    # Python runs `root[key] += other` as an update of `root[key]`, so that has to reach `root`.
    result = replace(root[viewed.key].copy(), dispatch.apply(op, root[viewed.key], other), op.name)
    root[viewed.key] = result
    x._node = result._node
    return x


def replace(x: Tensor, result: Tensor, function: str) -> Tensor:
    """Store a result that has `x`'s shape in `x`."""
    _check_fits(function, x, Spec(result._shape, result._dtype))
    if x._node is None:
        x[...] = result
    else:
        _check_recordable(x)
        x._node = result.astype(x._dtype, copy=False).lazy()._node
    return x
