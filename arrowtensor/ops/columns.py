"""Ops on a Table's raw Arrow columns, all of them Maps."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import Spec
from ..memory import blocks, columns
from ..memory.buffers import Array, Block
from .laws import same_spec, split_rows


def _decoded_bounds(node: Node, ends: Block | None) -> Block | None:
    return None if ends is None or node.shape[1:] else columns.decode(ends, **node.params)


# The column as a tensor, with its null and shape checks.
DECODE = Op(
    "decode",
    lambda column, dtype, shape: Spec((*column.shape, *shape), dtype),
    columns.decode,
    split_rows,
    is_view=True,
    bounds=_decoded_bounds,
)


def _null_rows(column: Block) -> Array:
    is_raw = isinstance(column, columns.RawColumn)
    return columns.null_rows(column) if is_raw else np.zeros(len(column), bool)


IS_NULL = Op("is_null", lambda x: Spec(x.shape[:1], np.dtype(bool)), _null_rows, split_rows)
FILL_NULL = Op("fill_null", same_spec, columns.fill_nulls, split_rows)


def _infer_padded(column: Any, shape: tuple[int, ...], value: Any) -> Spec:
    is_raw = isinstance(column.dtype, columns.RawType)
    _padded(blocks.zeros((0, *column.shape[1:]), column.dtype), shape, value)  # checks the rest
    dtype = columns.declared(column.dtype)[0] if is_raw else column.dtype
    return Spec((column.shape[0], *shape), dtype)


def _padded(column: Block, shape: tuple[int, ...], value: Any) -> Block:
    if not isinstance(column, columns.RawColumn):
        field = columns.tensor_field("values", column.dtype, column.shape[1:])
        column = columns.RawColumn(columns.encode(column, column.dtype), columns.RawType(field))
    return columns.padded(column, shape, value)


PADDED = Op("padded", _infer_padded, _padded, split_rows)

MEMBER = Op(
    "struct member",
    lambda column, name: Spec(column.shape, column.dtype.child(name)),
    lambda column, name: column.child(name),
    split_rows,
    is_view=True,
)
