"""Sorting along an axis, and searching in sorted values. NaN and NaT count as the greatest."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..graph.kinds import WHOLE, Kind, Map
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import Spec
from ..memory import blocks, dtypes, threads
from ..memory.buffers import Array, Block
from ..memory.errors import ShapeError
from ..memory.strings import Strings
from .laws import same_spec, split_other_axes, untranspose_along_axes
from .rows import INT64

_PARALLEL_SIZE = 1 << 20


def _argsort(x: Block, axis: int, descending: bool, stable: bool) -> Array:
    keys = x.ranks() if isinstance(x, Strings) else x
    if not descending:
        return np.argsort(keys, axis, stable=stable)
    # Reversed before and after, so that equal elements keep their order.
    order = np.argsort(np.flip(keys, axis), axis, stable=stable)
    return keys.shape[axis] - 1 - np.flip(order, axis)


def _sort_in_place(values: Array, axis: int) -> None:
    if values.size < _PARALLEL_SIZE or axis or threads.available() == 1:
        values.sort(axis)
    elif values.ndim > 1:
        parts = np.array_split(values, min(threads.available(), values.shape[1]), axis=1)
        threads.parallel_map(lambda part: part.sort(0), parts)
    elif values.dtype.kind in "iuf" and values.itemsize >= 4:  # NumPy partitions these with SIMD
        middle = len(values) // 2
        values.partition(middle)
        threads.parallel_map(np.ndarray.sort, [values[:middle], values[middle:]])
    else:
        values.sort()


def _sort(x: Block, axis: int, descending: bool, stable: bool) -> Block:
    if isinstance(x, Strings) or x.dtype.kind == "c":
        return np.take_along_axis(x, _argsort(x, axis, descending, stable), axis)
    result = blocks.copy(x)
    has_signed_zeros = stable and x.dtype.kind == "f" and _has_negative_zero(result)
    _sort_in_place(result, axis)
    if descending:
        result = blocks.copy(np.flip(result, axis))
    if has_signed_zeros:
        # Only zeros are equal and yet differ, so this makes the quick, unstable sort stable.
        before, after = np.moveaxis(x, axis, -1), np.moveaxis(result, axis, -1)
        after[after == 0] = before[before == 0]
    return result


def _has_negative_zero(x: Array) -> bool:
    """Its bits are those of the least integer."""
    bits = x.view(f"i{x.itemsize}")
    return bits.min(initial=0) == -(1 << 8 * x.itemsize - 1)


SORT = Op("sort", same_spec, _sort, split_other_axes, untranspose=untranspose_along_axes)
ARGSORT = Op(
    "argsort",
    lambda x, **params: Spec(x.shape, INT64),
    _argsort,
    split_other_axes,
    untranspose=untranspose_along_axes,
)


def _infer_search(values: Any, needles: Any, side: str) -> Spec:
    if len(values.shape) != 1:
        raise ShapeError(f"searchsorted: the sorted values must be 1-D, got shape {values.shape}")
    return Spec(needles.shape, INT64)


def _search(values: Block, needles: Block, side: Any) -> Block:
    if isinstance(values, Strings):
        return np.searchsorted(values.to_objects(), needles.to_objects(), side)
    return np.searchsorted(values, needles, side)


def _split_search(node: Node) -> Kind:
    """Strings stay whole, since each block would convert all the sorted values again."""
    is_text = node.inputs[0].dtype.kind in dtypes.TEXT
    return WHOLE if is_text else Map((False, bool(node.shape)))


# Both inputs have one dtype.
SEARCH_SORTED = Op("searchsorted", _infer_search, _search, _split_search)
