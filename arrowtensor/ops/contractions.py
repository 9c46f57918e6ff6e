"""Sums of products along given axes: a Fold where they run along the rows, else a Map."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..graph.kinds import WHOLE, Fold, Kind, Map
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import Shape, Spec, broadcast, common_length, require
from ..memory import dtypes
from ..memory.buffers import Array
from .laws import spans_rows
from .reductions import Axes, wide

_SHORT_VECTOR = 32  # elements; below this, a BLAS call for each vector costs more than its work
_UNLOCKED_ROWS = 512  # `np.vecdot` holds the GIL for fewer results than this
_UNLOCKED_BYTES = 1 << 22
_QUICK_BYTES = 1 << 21
_BLAS_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
_FOLD_ROWS, _PRODUCT_ROWS = 32, 256


def computing_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Half floats are multiplied in single precision, for which BLAS has routines."""
    return np.dtype(np.float32) if dtype == np.float16 else dtype


def _without(shape: Shape, axes: Axes) -> Shape:
    return tuple(length for axis, length in enumerate(shape) if axis not in axes)


def _infer_vecdot(a: Any, b: Any, axis: int, dtype: np.dtype[Any]) -> Spec:
    common_length("vecdot", (a.shape[axis], b.shape[axis]), "the lengths of the vectors")
    others = (_without(x.shape, (len(x.shape) + axis,)) for x in (a, b))
    return Spec(broadcast("vecdot", *others), dtype)


def _dots(a: Array, b: Array, axis: int, dtype: np.dtype[Any]) -> Array:
    """The dot products, in at least the precision of `dtype`."""
    dtype = computing_dtype(dtype)
    first = a.astype(dtype, copy=False)
    second = first if b is a else b.astype(dtype, copy=False)
    if a.ndim == b.ndim == 1 and dtype.kind == "f":
        return np.dot(first, second)  # it releases the GIL
    if axis == -1 and (a.shape[-1] >= _SHORT_VECTOR or dtype.kind in "bc"):
        return np.vecdot(first, second)
    if axis != -1:
        first, second = np.moveaxis(first, axis, -1), np.moveaxis(second, axis, -1)
        dtype = wide(dtype)  # across memory, `einsum` adds one product after another
    return np.einsum("...i,...i", first.conj() if dtype.kind == "c" else first, second, dtype=dtype)


def _vecdot(a: Array, b: Array, axis: int, dtype: np.dtype[Any]) -> Array:
    return np.asarray(_dots(a, b, axis, dtype), dtype)


def _fold(partial: Any, node: Node, min_rows: int) -> Fold:
    dtype = node.dtype
    return Fold(
        (True, True),
        lambda a, b: np.asarray(partial(a, b), wide(dtype)),
        np.add,
        lambda state: state.astype(dtype),
        min_rows=min_rows,
    )


def _split_vecdot(node: Node) -> Kind:
    rank = len(node.shape) + 1
    widest = max(each.row_bytes for each in node.inputs) or 1
    # Against a single vector, values in memory go by so quickly that small blocks cost more.
    is_quick = all(x.is_constant for x in node.inputs) and len(node.inputs[1].shape) == 1
    rows = int(_QUICK_BYTES // widest) if is_quick and node.dtype in _BLAS_FLOATS else 1
    if node.params["axis"] == -rank:
        return _fold(functools.partial(_dots, **node.params), node, max(rows, _FOLD_ROWS))
    if widest * _UNLOCKED_ROWS <= _UNLOCKED_BYTES:
        rows = max(rows, _UNLOCKED_ROWS)
    cut = tuple(spans_rows(each, rank, node.shape[:1]) for each in node.inputs)
    return Map(cut, min_rows=max(rows, 1))


# `axis` is negative, and the first input is conjugated.
VECDOT = Op("vecdot", _infer_vecdot, _vecdot, _split_vecdot, uses_blas=True)


def _infer_tensordot(a: Any, b: Any, axes: tuple[Axes, Axes]) -> Spec:
    for operand in (a, b):
        require("tensordot", operand, dtypes.NUMERIC, "numbers")
    for i, j in zip(*axes, strict=True):
        common_length("tensordot", (a.shape[i], b.shape[j]), f"the lengths of axes {i} and {j}")
    shape = _without(a.shape, axes[0]) + _without(b.shape, axes[1])
    return Spec(shape, np.result_type(a.dtype, b.dtype))


def _contract(a: Array, b: Array, axes: tuple[Axes, Axes]) -> Array:
    dtype = computing_dtype(np.result_type(a, b))
    a, b = a.astype(dtype, copy=False), b.astype(dtype, copy=False)
    if a.size == 1 or b.size == 1:  # BLAS would scale by that number, and a zero then hides NaN
        return np.multiply.outer(a.squeeze(axes[0]), b.squeeze(axes[1]))
    return np.tensordot(a, b, axes)


def _split_tensordot(node: Node) -> Kind:
    (a, b), axes = node.inputs, node.params["axes"]
    if a.is_constant and b.is_constant and 8 * b.nbytes > a.nbytes:
        return WHOLE  # BLAS shares out a product of two large tensors better than blocks do
    if (0, 0) in zip(*axes, strict=True):
        return _fold(functools.partial(_contract, axes=axes), node, _PRODUCT_ROWS)
    is_free = bool(a.shape) and 0 not in axes[0]
    return Map((is_free, False), min_rows=_PRODUCT_ROWS if len(a.shape) == 2 else 1)


TENSORDOT = Op(
    "tensordot",
    _infer_tensordot,
    lambda a, b, axes: _contract(a, b, axes).astype(np.result_type(a, b), copy=False),
    _split_tensordot,
    uses_blas=True,
    is_blas_call=True,
)
