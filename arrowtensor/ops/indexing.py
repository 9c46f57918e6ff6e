"""Indexing in general, to read and to write.

A `key` has one entry for each axis, in order, and `None` for each new one. An entry is an int, a
slice, `ARRAY` for the next of the op's integer index inputs, or an Ellipsis that stands for no
axis and only keeps index arrays apart.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..graph.kinds import WHOLE, Kind, Map
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import Shape, Spec, broadcast, may_equal, replaced, require
from ..memory import dtypes
from ..memory.buffers import Array, Block
from ..memory.errors import BoundsError, ShapeError
from .laws import moved_rows, permuted, same_spec, split_broadcast
from .rows import SLICE_ROWS, MaskError, check_indices, sliced_length

ARRAY = "array"
ALL = slice(None)
Key = tuple[Any, ...]


def _array_places(key: Key) -> list[int]:
    """The entries that index together. Beside an index array, an int acts as one."""
    return [i for i, entry in enumerate(key) if entry == ARRAY or type(entry) is int]


def _are_adjacent(places: list[int]) -> bool:
    return places[-1] - places[0] == len(places) - 1


def indexed_shape(shape: Shape, key: Key, arrays: Sequence[Any]) -> Shape:
    """The shape of `x[key]`, by NumPy's rules."""
    lengths: list[Any] = []
    axes, values = enumerate(shape), iter(arrays)
    first = None  # where the index arrays' axes go
    for entry in key:
        if entry is None:
            lengths.append(1)
        elif type(entry) is slice:
            lengths.append(sliced_length(next(axes)[1], entry))
        elif entry is not Ellipsis:
            axis, length = next(axes)
            known = getattr(next(values), "value", None) if entry == ARRAY else entry
            check_indices(known, length, axis)
            first = len(lengths) if first is None else first
    if arrays:
        first = first if _are_adjacent(_array_places(key)) else 0
        try:
            lengths[first:first] = broadcast("index", *(array.shape for array in arrays))
        except ShapeError as error:
            raise BoundsError(*error.args) from None
    return tuple(lengths)


def numpy_key(x: Block, key: Key, arrays: Sequence[Array]) -> Key:
    """The key for NumPy, once the index arrays are checked."""
    values = iter(arrays)
    filled = tuple(next(values) if entry == ARRAY else entry for entry in key)
    axes = [entry for entry in filled if entry is not None and entry is not Ellipsis]
    for axis, entry in enumerate(axes if arrays else ()):
        if isinstance(entry, np.ndarray):
            check_indices(entry, x.shape[axis], axis)
    # An Ellipsis makes NumPy give a 0-d view instead of a scalar.
    return filled if Ellipsis in key else (*filled, ...)


def _keeps_rows(key: Key, arrays: Sequence[Any]) -> bool:
    return key[:1] == (ALL,) and (not arrays or _are_adjacent(_array_places(key)))


def _infer_index(x: Any, *arrays: Any, key: Key) -> Spec:
    return Spec(indexed_shape(x.shape, key, arrays), x.dtype)


def _index(x: Block, *arrays: Array, key: Key) -> Block:
    return x[numpy_key(x, key, arrays)]


def _split_index(node: Node) -> Kind:
    arrays = node.inputs[1:]
    keeps_rows = _keeps_rows(node.params["key"], arrays)
    return Map((True,) + (False,) * len(arrays)) if keeps_rows else WHOLE


def _untranspose_index(node: Node) -> Node | None:
    """`x.T[3, a:b]` -> `x[a:b][:, 3]`."""
    order, key = moved_rows(node.inputs[0]), node.params["key"]
    if order is None or len(key) != len(order) or type(key[order.index(0)]) is not slice:
        return None
    rows, *rest = (key[order.index(axis)] for axis in range(len(order)))
    kept = [axis for axis, entry in zip(order, key, strict=True) if type(entry) is slice]
    x = node.inputs[0].inputs[0]
    x = x if rows == ALL else node.derive(SLICE_ROWS, x, rows=rows)
    result = node.derive(INDEX, x, key=(ALL, *rest))
    return permuted(result, [sorted(kept).index(axis) for axis in kept])


# With ints, slices and new axes only.
INDEX = Op(
    "index", _infer_index, _index, _split_index, is_view=True, untranspose=_untranspose_index
)
INDEX_BY_ARRAYS = Op(
    "index by arrays", _infer_index, _index, _split_index, reads_little=True, reads_values=True
)


def _infer_take_along(x: Any, indices: Any, axis: int) -> Spec:
    require("take_along_axis", indices, dtypes.INTEGER, "integer indices")
    if len(indices.shape) != len(x.shape):
        raise ShapeError(
            f"take_along_axis: got indices of shape {indices.shape} for shape {x.shape}, "
            "needs the same number of axes; add some with expand_dims"
        )
    check_indices(getattr(indices, "value", None), x.shape[axis], axis)
    return Spec(broadcast("take_along_axis", replaced(x.shape, axis, 1), indices.shape), x.dtype)


def _take_along(x: Block, indices: Array, axis: int) -> Block:
    check_indices(indices, x.shape[axis], axis)
    indices = indices.astype(np.int64, copy=False)
    is_plain = isinstance(x, np.ndarray) and x.flags.c_contiguous and x.size
    if is_plain and x.shape[:axis] == indices.shape[:-1] and axis == x.ndim - 1:
        # One flat index is several times as quick as an index for each axis.
        width = x.shape[-1]
        starts = np.arange(0, x.size, width).reshape(*x.shape[:-1], 1)
        return x.take(starts + (indices % width if indices.min(initial=0) < 0 else indices))
    return np.take_along_axis(x, indices, axis)


TAKE_ALONG = Op(
    "take_along_axis",
    _infer_take_along,
    _take_along,
    lambda node: split_broadcast(node) if node.params["axis"] else Map((False, True)),
    reads_little=True,
    reads_values=True,
)


def check_mask(mask: Shape, covered: Shape) -> None:
    """Check that a mask has the lengths of the axes that it indexes."""
    if not all(map(may_equal, mask, covered)):
        raise MaskError(f"index: got a mask of shape {mask} for axes of lengths {covered}")


def _infer_fitted_mask(mask: Any, x: Any, axis: int) -> Spec:
    check_mask(mask.shape, x.shape[axis:])
    return Spec(mask.shape, mask.dtype)


# The mask itself, once the lengths of both are known and agree.
FITTED_MASK = Op("check mask", _infer_fitted_mask, lambda mask, x, axis: mask, is_view=True)


def check_assignable(value: Shape, target: Shape) -> None:
    """Check that a value broadcasts to the part of a tensor that it is written to."""
    extra = max(len(value) - len(target), 0)
    pairs = zip(value[::-1], target[::-1] + (1,) * extra, strict=False)
    if not all(given == 1 or may_equal(given, needed) for given, needed in pairs):
        raise ShapeError(
            f"assignment: a value of shape {value} does not broadcast to the {target} indexed"
        )


def _infer_put(x: Any, value: Any, *arrays: Any, key: Key) -> Spec:
    check_assignable(value.shape, indexed_shape(x.shape, key, arrays))
    return Spec(x.shape, x.dtype)


def _put(x: Block, value: Block, *arrays: Array, key: Key) -> Block:
    result = x.copy()
    result[numpy_key(x, key, arrays)] = value
    return result


def _split_put(node: Node) -> Kind:
    x, value, *arrays = node.inputs
    key = node.params["key"]
    rank = len(indexed_shape(x.shape, key, arrays))
    if not _keeps_rows(key, arrays) or len(value.shape) > rank:
        return WHOLE
    has_rows = len(value.shape) == rank and value.shape[0] != 1
    return Map((True, has_rows) + (False,) * len(arrays))


# A copy of `x` with `value`, which has its dtype, written at `key`.
PUT = Op("assign", _infer_put, _put, _split_put, reads_values=True)


def _put_rows(x: Block, numbers: Array, value: Block, rows: range, key: Key) -> Block:
    result = x.copy()
    places, rest = np.divmod(numbers - rows.start, rows.step)
    hits = np.flatnonzero((rest == 0) & (places >= 0) & (places < len(rows)))
    if len(hits):
        part = result[(ALL, *key)]
        value = value.reshape(value.shape[-part.ndim :])  # without spare leading axes
        part[hits] = np.broadcast_to(value, (len(rows), *part.shape[1:]))[places[hits]]
    return result


# Like `PUT` at `(rows, *key)`, with no index arrays. The row numbers of `x` let it stream.
PUT_ROWS = Op(
    "assign rows", same_spec, _put_rows, lambda node: Map((True, True, False)), reads_little=True
)
