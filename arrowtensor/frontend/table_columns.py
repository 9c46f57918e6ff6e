"""A Table's columns: raw Arrow rows, which become a tensor only when they are asked for.

A raw column is held as a Tensor whose dtype is a RawType, so that the ops that choose rows take
it in either mode. Users never see such a Tensor.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa

from ..graph import scope
from ..graph.node import Node, read
from ..memory import columns, imports, options, ownership
from ..memory.buffers import Block
from ..memory.columns import RawColumn, RawType
from ..memory.dtypes import DType
from ..memory.errors import ShapeError
from ..memory.ownership import Owner
from ..ops.columns import DECODE, MEMBER
from ..runtime import run
from . import conversion, dispatch
from .tensor import Tensor


class Column:
    """One column. `origin` is the column before any rows were dropped, if that is still needed."""

    def __init__(self, data: Tensor, origin: Tensor | None = None) -> None:
        self._data, self._origin = data, origin
        self._tensor: Tensor | None = None  # what `tensor` gave, to see the user's writes to it
        self._unwritten: Any = None
        self._shape: tuple[int, ...] | None = None
        self._members: dict[str, Column] = {}

    @classmethod
    def of(cls, name: str, value: Any) -> Column:
        """A column for anything that a Table accepts as one."""
        if isinstance(value, Column):
            return value.sibling()
        if conversion.is_arrow(value) and not isinstance(value, pa.Scalar):
            array = value if isinstance(value, pa.Array) else pa.chunked_array(value)
            return cls.of_arrow(pa.field(name, array.type), array)
        if isinstance(value, RawColumn):
            return cls(dispatch.from_block(value, value.dtype))
        tensor = conversion.operand(value)
        tensor._check_open()
        if not tensor.ndim:
            raise ShapeError(f'Table: column "{name}" is 0-d, but needs a value for each row')
        return cls(_alias(tensor))

    @classmethod
    def of_arrow(cls, field: pa.Field, array: pa.Array | pa.ChunkedArray) -> Column:
        """A column that holds Arrow data as it is."""
        return cls.of(field.name, RawColumn(array, RawType(field)))

    @property
    def data(self) -> Tensor:
        """The rows as they are now: raw, unless they are a tensor or were written to."""
        tensor = self._tensor
        if tensor is not None and not tensor.closed and _state(tensor) is not self._unwritten:
            return tensor
        return self._data

    @property
    def is_raw(self) -> bool:
        """Whether the rows are still Arrow's."""
        return isinstance(self.data._dtype, RawType)

    def sibling(self) -> Column:
        """The same rows for another Table. Eager memory is shared; later lazy writes are not."""
        column = Column(_alias(self.data), self._origin)
        column._shape = self._shape
        if self._tensor is not None and not self._tensor.is_lazy and self.is_raw:
            column._tensor = dispatch.view_of(self._tensor, self._tensor._array)
            column._unwritten = column._tensor._array
        return column

    def with_data(self, data: Tensor) -> Column:
        """This column after an op on its rows. An empty result still knows its rows' shape."""
        needs_origin = data.is_lazy or not len(data)
        origin = self._data if self._origin is None else self._origin
        return Column(data, origin if needs_origin and self.is_raw else None)

    def row_shape(self) -> tuple[int, ...]:
        """The shape of a row. Where the type declares none, this reads the first row."""
        if not self.is_raw:
            return self.data.shape[1:]
        if self._shape is None:
            with closing(self._blocks()) as blocks:
                self._shape = imports.row_shape(self._data._dtype, blocks)
        return self._shape

    def _blocks(self) -> Any:
        for data in (self._data, self._origin):
            if data is not None:
                yield from _first_blocks(data)

    def tensor(self) -> Tensor:
        """The column as a tensor. Writes to it show in the Table."""
        if self._tensor is None or self._tensor.closed:
            tensor = _alias(self._data)
            if self.is_raw:
                dtype = columns.declared(tensor._dtype)[0]
                with scope.scope(lazy=False):
                    tensor = dispatch.apply(DECODE, tensor, dtype=dtype, shape=self.row_shape())
                if not tensor.is_lazy:
                    # Borrowed even if decoding made a copy, so that a write shows as a move.
                    block = ownership.read_only(tensor._array)
                    tensor = dispatch.from_block(block, dtype, Owner.BORROWED)
                tensor._viewed = None
            self._tensor, self._unwritten = tensor, _state(tensor)
        # An eager tensor is handed out as a view, so closing it leaves the Table whole.
        return self._tensor if self._tensor.is_lazy else _alias(self._tensor)

    def member(self, name: str) -> Column:
        """A member of a struct column."""
        if name not in self._members:
            origin = None if self._origin is None else _member(self._origin, name)
            self._members[name] = Column(_member(self.data, name), origin)
        return self._members[name]

    def field(self, name: str, *, for_file: bool = False) -> pa.Field:
        """The Arrow field that this column has under `name`."""
        data = self.data
        if self.is_raw:
            data._dtype.raise_conflict()
            return data._dtype.field.with_name(name)
        if None in data.shape[1:]:
            raise ShapeError(f'column "{name}" has rows of unknown shape; call cache() on it first')
        return columns.tensor_field(name, data._dtype, data.shape[1:], for_file)

    def __reduce__(self) -> tuple[Any, ...]:
        return Column, (self.data, self._origin)


def _state(tensor: Tensor) -> Any:
    return tensor._array if tensor._node is None else tensor._node


def _alias(tensor: Tensor) -> Tensor:
    """Another handle to the same values, which closing the first leaves open."""
    if tensor._node is not None:
        return dispatch.from_node(tensor._node)
    return dispatch.view_of(tensor, tensor._array)


def _first_blocks(data: Tensor) -> Iterator[RawColumn]:
    """A raw column's blocks, read one at a time, since the first is nearly always enough."""
    if data._node is None:
        yield data._array
        return
    with options.override({"executor": None, "progress": False}):
        blocks = run.stream(data._node, reads_ahead=False)
    with closing(blocks):
        yield from blocks


def _member(data: Tensor, name: str) -> Tensor:
    """Where the rows come from a file, only that member is read."""
    chain: list[Node] = []
    node = data._node
    while node is not None and (node.op.filters_rows or node.op.selects_rows):
        chain.append(node)
        node = node.inputs[0]
    child = getattr(node and node.source, "child", None)
    if child is None:
        with scope.scope(lazy=False):
            return dispatch.apply(MEMBER, data, name=name)
    node = read(child(name))
    for step in reversed(chain):
        node = step.with_inputs([node, *step.inputs[1:]])
    return dispatch.from_node(node)


def record_batches(
    blocks: Sequence[Block], dtypes: Sequence[DType], schema: pa.Schema, for_file: bool, copy: bool
) -> list[pa.RecordBatch]:
    """The same rows of each column as Arrow data. With `copy`, it shares no ndarray's memory."""
    arrays = []
    for block, dtype in zip(blocks, dtypes, strict=True):
        if isinstance(block, RawColumn):
            arrays.append(block.to_arrow())
        else:
            block = block.copy() if copy and isinstance(block, np.ndarray) else block
            arrays.append(columns.encode(block, dtype, for_file))
    return pa.Table.from_arrays(arrays, schema=schema).to_batches()
