"""Ops that copy elements to other places. They take every dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..graph.kinds import WHOLE, Kind, Map
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import UNKNOWN, Spec, may_equal, product, replaced
from ..memory import blocks
from ..memory.buffers import Array, Block, allocate
from ..memory.errors import ArgumentError, ShapeError
from .elementwise import SELECT
from .laws import same_spec, split_other_axes, split_rows

# With `axes=None`, it moves the elements in row-major order.
ROLL = Op(
    "roll",
    same_spec,
    lambda x, shifts, axes: np.roll(x, shifts, axes),
    lambda node: WHOLE if node.params["axes"] is None else split_other_axes(node),
)


def _infer_tile(x: Any, counts: tuple[int, ...]) -> Spec:
    return Spec(tuple(map(product, zip(x.shape, counts, strict=True))), x.dtype)


# There is a count for each axis.
TILE = Op(
    "tile",
    _infer_tile,
    lambda x, counts: np.tile(x, counts),
    lambda node: split_rows(node) if node.params["counts"][:1] == (1,) else WHOLE,
)

REPEAT = Op(
    "repeat",
    lambda x, count, axis: Spec(replaced(x.shape, axis, product([x.shape[axis], count])), x.dtype),
    lambda x, count, axis: np.repeat(x, count, axis),
    split_rows,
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
    return Spec(replaced(x.shape, axis, UNKNOWN), x.dtype)


REPEAT_EACH = Op(
    "repeat by counts",
    _infer_repeat_each,
    lambda x, counts, axis: np.repeat(x, checked_counts(counts), axis),
    lambda node: Map((True, node.params["axis"] == 0 and node.inputs[1].shape != (1,))),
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
