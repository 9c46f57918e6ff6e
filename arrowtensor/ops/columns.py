"""Ops on a Table's raw Arrow columns, all of them Maps."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import Spec
from ..memory import blocks, columns
from ..memory.buffers import Array, Block
from ..memory.columns.arrays import member, null_mask, plain, plain_type, validity
from .laws import split_rows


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


def _infer_filled(column: Any, value: Any, shape: tuple[int, ...] | None) -> Spec:
    columns.fill_nulls(blocks.zeros((0,), column.dtype), value, shape)  # checks the value
    return Spec(column.shape, column.dtype)


FILL_NULL = Op("fill_null", _infer_filled, columns.fill_nulls, split_rows)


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


def with_member_type(struct: Any, values: Any, name: str) -> columns.RawType:
    """The type of a struct column once `values` replace its member `name`."""
    if isinstance(values.dtype, columns.RawType):
        new = values.dtype.field.with_name(name)
    else:
        new = columns.tensor_field(name, values.dtype, values.shape[1:])
    field = struct.dtype.field
    members = [new if each.name == name else each for each in plain_type(field.type)]
    return columns.RawType(field.with_type(pa.struct(members)), origin=struct.dtype.origin)


def _with_member(struct: Block, values: Block, name: str, dtype: columns.RawType) -> Block:
    if isinstance(values, columns.RawColumn):
        new = values.merged().to_arrow()
    else:
        new = columns.encode(values.copy(), values.dtype)  # a later write must not reach Arrow
    old, type_ = plain(struct.merged().to_arrow()), dtype.field.type
    members = [new.view(f.type) if f.name == name else member(old, f.name) for f in type_]
    rows = pa.Array.from_buffers(type_, len(old), [validity(null_mask(old))], children=members)
    return columns.RawColumn(rows, dtype)


# A struct column with other values for one member. `dtype` is from `with_member_type`.
WITH_MEMBER = Op(
    "set member",
    lambda struct, values, name, dtype: Spec(struct.shape, dtype),
    _with_member,
    split_rows,
)
