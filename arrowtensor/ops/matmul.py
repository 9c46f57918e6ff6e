"""Matrix products: a Map when rows meet a whole matrix, a Fold when the rows are summed over."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..graph.kinds import Fold, Kind, Map
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import Spec, at_most, broadcast, known_size, may_equal, require
from ..memory import dtypes
from ..memory.buffers import Array, allocate
from ..memory.errors import ShapeError
from .laws import moved_rows, permuted, spans_rows
from .reductions import wide

# BLAS repacks the whole operand for each call, and a Fold adds up a matrix for each block.
_MAP_ROWS, _FOLD_ROWS = 256, 2048
_UNLOCKED_SIZE = 500


def _infer(a: Any, b: Any) -> Spec:
    for operand in (a, b):
        require("matmul", operand, dtypes.NUMERIC, "numbers")
    if not a.shape or not b.shape:
        raise ShapeError("matmul: a 0-d tensor is no matrix; use * to scale")
    inner = b.shape[-2] if len(b.shape) > 1 else b.shape[0]
    if not may_equal(a.shape[-1], inner):
        raise ShapeError(
            f"matmul: shapes {a.shape} and {b.shape} do not fit: the inner lengths are "
            f"{a.shape[-1]} and {inner}. Transpose or reshape one of them"
        )
    batch = broadcast("matmul", a.shape[:-2], b.shape[:-2])
    columns = b.shape[-1:] if len(b.shape) > 1 else ()
    return Spec((*batch, *a.shape[-2:-1], *columns), np.result_type(a.dtype, b.dtype))


def is_like_dot(a: Array, b: Array) -> bool:
    """Whether `np.dot` gives `a @ b`. It scales by a single number, and a zero then hides NaN."""
    return a.ndim <= 2 and b.ndim <= 2 and a.size > 1 and b.size > 1


def _product(a: Array, b: Array) -> Array:
    """`a @ b`. Half floats are multiplied in single precision, for which BLAS has routines."""
    dtype = np.result_type(a, b)
    dtype = np.dtype(np.float32) if dtype == np.float16 else dtype
    first = a.astype(dtype, copy=False)
    second = first if b is a else b.astype(dtype, copy=False)
    # `np.matmul` holds the GIL where the result is small, however long the sums are.
    is_small = math.prod(a.shape[:-1] + b.shape[1:]) <= _UNLOCKED_SIZE
    if is_small and dtype.kind in "fc" and is_like_dot(a, b):
        return np.dot(first, second)
    out = allocate((len(a), b.shape[1]), dtype) if a.ndim == b.ndim == 2 else None
    return np.matmul(first, second, out=out)


def _matmul(a: Array, b: Array) -> Array:
    return _product(a, b).astype(np.result_type(a, b), copy=False)


def _fold_rows(node: Node) -> Kind:
    dtype = node.dtype

    def partial(a: Array, b: Array) -> Array:
        return np.asarray(_product(a.T, b), wide(dtype))

    width = max(known_size(each.shape[1:]) for each in node.inputs)
    rows = min(_FOLD_ROWS, 8 * width)
    return Fold((True, True), partial, np.add, lambda s: s.astype(dtype), min_rows=rows)


def _is_quick_sweep(a: Node, b: Node) -> bool:
    """Whether BLAS takes a matrix and a vector as they are, and the result is small."""
    is_float = a.dtype == b.dtype and a.dtype.char in "fd"
    return is_float and len(b.shape) == 1 and at_most(a.shape[-1]) >= 32


def _split(node: Node) -> Kind:
    a, b = node.inputs
    rank = max(len(a.shape), len(b.shape))
    if rank > 2:
        return Map(tuple(spans_rows(each, rank, node.shape[:1]) for each in node.inputs))
    if len(a.shape) == 1:
        return _fold_rows(node)
    # BLAS shares out a product of two large matrices better than blocks do.
    is_whole = 8 * b.nbytes > a.nbytes or _is_quick_sweep(a, b)
    rows = _MAP_ROWS if len(b.shape) == 2 else 1
    return Map((True, False), min_rows=rows, prefers_whole=is_whole)


def _untranspose(node: Node) -> Node | None:
    """`w @ x.T` -> `(x @ w.T).T`, and `x.T @ y` -> a sum over the rows of `x` and `y`."""
    a, b = node.inputs
    if len(a.shape) > 2 or len(b.shape) > 2:
        return None

    def flipped(x: Node) -> Node:
        return permuted(x, range(len(x.shape))[::-1])

    if moved_rows(b) and at_most(b.shape[1]) > at_most(a.shape[0] if a.shape[1:] else 0):
        return flipped(node.derive(MATMUL, b.inputs[0], flipped(a)))
    if len(a.shape) == 2 and (moved_rows(a) or (a.is_constant and not b.is_constant)):
        if moved_rows(b) or (a.is_constant and at_most(a.shape[0]) >= at_most(a.shape[1])):
            return None
        return node.derive(ROW_PRODUCTS, flipped(a), b)
    return None


MATMUL = Op(
    "matmul", _infer, _matmul, _split, uses_blas=True, is_blas_call=True, untranspose=_untranspose
)

ROW_PRODUCTS = Op(
    "matmul over rows",
    lambda a, b: _infer(Spec(a.shape[::-1], a.dtype), b),
    lambda a, b: _matmul(a.T, b),
    _fold_rows,
    uses_blas=True,
)
