"""Ops that copy elements to other places. They take every dtype."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..graph.kinds import WHOLE, Kind, Map, Whole
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import MAX_RANK, UNKNOWN, Spec, as_shape, is_known, may_equal, product, replaced
from ..memory import blocks
from ..memory.buffers import Array, Block, allocate
from ..memory.errors import ArgumentError, ShapeError
from .elementwise import SELECT
from .laws import same_spec, split_other_axes, split_rows

_LARGE_SIZE = 1 << 13
_FEW_COPIES = 8


def _cycled(x: Block, start: int, count: int) -> Block:
    """`count` rows from row `start` on, where the first row follows the last."""
    return x[(np.arange(count) + start % len(x)) % len(x)]


def _roll_rows(rows: range, x: Block, shifts: tuple[int, ...], axes: Any) -> Block:
    if axes is None:
        width = math.prod(x.shape[1:])
        whole_rows, rest = divmod(shifts[0], width)
        run = _cycled(x, rows.start - whole_rows - 1, len(rows) + 1).reshape(-1)
        return run[width - rest :][: len(rows) * width].reshape(len(rows), *x.shape[1:])
    count = max(len(shifts), len(axes))
    moves = list(zip(shifts * (count // len(shifts)), axes * (count // len(axes)), strict=True))
    part = _cycled(x, rows.start - sum(shift for shift, axis in moves if not axis), len(rows))
    others = [(shift, axis) for shift, axis in moves if axis]
    return np.roll(part, *zip(*others, strict=True)) if others else part


def _split_roll(node: Node) -> Kind:
    axes = node.params["axes"]
    if not node.shape:
        return WHOLE
    return Whole(_roll_rows) if axes is None or 0 in axes else split_other_axes(node)


# With `axes=None`, it moves the elements in row-major order.
ROLL = Op("roll", same_spec, lambda x, shifts, axes: np.roll(x, shifts, axes), _split_roll)


def _infer_tile(x: Any, counts: tuple[int, ...]) -> Spec:
    return Spec(tuple(map(product, zip(x.shape, counts, strict=True))), x.dtype)


def _spread(x: Array, axis: int, count: int, *, adjacent: bool) -> Array:
    """`count` copies along `axis`: of each slice if `adjacent`, else of them all."""
    length, place = x.shape[axis], axis + adjacent
    out = allocate(replaced(x.shape, axis, length * count), x.dtype)
    split = (length, count) if adjacent else (count, length)
    target = out.reshape(*x.shape[:axis], *split, *x.shape[axis + 1 :])
    if count <= _FEW_COPIES and math.prod(target.shape[place + 1 :]) <= _FEW_COPIES:
        for copy in np.moveaxis(target, place, 0):  # NumPy's loops are slow on short runs
            blocks.copy_into(copy, x)
    else:
        blocks.copy_into(target, np.broadcast_to(np.expand_dims(x, place), target.shape))
    return out


def _is_large(x: Block) -> bool:
    """Whether it pays to copy into pooled memory, on threads."""
    return isinstance(x, np.ndarray) and x.size >= _LARGE_SIZE and x.ndim < MAX_RANK


def _tile(x: Block, counts: tuple[int, ...]) -> Block:
    axes = [axis for axis, count in enumerate(counts) if count != 1]
    if not axes or not _is_large(x) or 0 in counts:
        return np.tile(x, counts)
    for axis in reversed(axes):
        x = _spread(x, axis, counts[axis], adjacent=False)
    return x


def _repeat(x: Block, count: int, axis: int) -> Block:
    if not _is_large(x):
        return np.repeat(x, count, axis)
    return _spread(x, axis, count, adjacent=True)


def _tile_rows(rows: range, x: Block, counts: tuple[int, ...]) -> Block:
    return _tile(_cycled(x, rows.start, len(rows)), (1, *counts[1:]))


def _split_tile(node: Node) -> Kind:
    if not node.shape:
        return WHOLE
    return split_rows(node) if node.params["counts"][0] == 1 else Whole(_tile_rows)


# There is a count for each axis.
TILE = Op("tile", _infer_tile, _tile, _split_tile, is_parallel=True)

REPEAT = Op(
    "repeat",
    lambda x, count, axis: Spec(replaced(x.shape, axis, product([x.shape[axis], count])), x.dtype),
    _repeat,
    split_rows,
    is_parallel=True,
)


def checked_counts(counts: Array) -> Array:
    """How often to repeat elements, as int64."""
    signed = counts.astype(np.int64, copy=False)
    if signed.size and signed.min() < 0:
        got = counts.flat[signed.argmin()]
        raise ArgumentError(f"repeat: got the count {got}, needs counts from 0 to 2**63 - 1")
    return signed


def _infer_repeat_each(x: Any, counts: Any, axis: int) -> Spec:
    if counts.shape[0] != 1 and not may_equal(counts.shape[0], x.shape[axis]):
        raise ShapeError(
            f"repeat: got {counts.shape[0]} counts, needs one, or one for each of the "
            f"{x.shape[axis]} places along axis {axis}"
        )
    length: Any = UNKNOWN
    values = getattr(counts, "value", None)
    if axis and values is not None:  # blocks need rows of a known width
        total = int(checked_counts(values).sum())
        length = product([x.shape[axis], total]) if len(values) == 1 else total
    return Spec(replaced(x.shape, axis, length), x.dtype)


REPEAT_EACH = Op(
    "repeat by counts",
    _infer_repeat_each,
    lambda x, counts, axis: np.repeat(x, checked_counts(counts), axis),
    lambda node: Map((True, node.params["axis"] == 0 and node.inputs[1].shape != (1,))),
    is_parallel=True,  # blocks of unknown length would only be copied again
    reads_values=True,
)


def _triangle(x: Block, rows: Array | None = None, *, k: int, lower: bool) -> Block:
    height, width = x.shape[-2:]
    narrow = np.min_scalar_type(width)
    numbers = np.arange(height) if rows is None else rows
    edges = np.clip(numbers + (k + lower), 0, width).astype(narrow)[:, None]
    kept = (np.less if lower else np.greater_equal)(np.arange(width, dtype=narrow), edges)
    out = allocate(x.shape, x.dtype) if isinstance(x, np.ndarray) else None
    return SELECT.kernel(kept, x, blocks.zeros((), x.dtype), out=out)


def _split_triangle(node: Node) -> Kind:
    return split_rows(node) if len(node.shape) > 2 or len(node.inputs) > 1 else WHOLE


# One matrix streams if its row numbers come with it.
TRIANGLE = Op("triangle", same_spec, _triangle, _split_triangle)


def _infer_diag(x: Any, k: int) -> Spec:
    if not is_known(x.shape):
        return Spec((UNKNOWN, UNKNOWN) if k else x.shape * 2, x.dtype)
    side = x.shape[0] + abs(k)
    return Spec(as_shape("diag", (side, side), x.dtype.itemsize), x.dtype)


def _diag_rows(rows: range, x: Array, k: int) -> Array:
    matrix, below = np.zeros((len(rows), len(x) + abs(k)), x.dtype), max(-k, 0)
    filled = np.arange(max(rows.start, below), min(rows.stop, below + len(x)))
    matrix[filled - rows.start, filled + k] = x[filled - below]
    return matrix


# The square matrix with a vector on its `k`th diagonal.
DIAG = Op(
    "diag",
    _infer_diag,
    lambda x, k: _diag_rows(range(len(x) + abs(k)), x, k),
    lambda node: Whole(_diag_rows),
)
