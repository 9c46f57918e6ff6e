"""A Table's columns: raw Arrow rows, which become a tensor only when they are asked for.

A raw column is held as a Tensor whose dtype is a RawType, so that the ops that choose rows take
it in either mode. Users never see such a Tensor.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from typing import Any

import pyarrow as pa

from ..graph import scope
from ..graph.node import Node, make, read, walk
from ..memory import blocks, columns, imports, options, ownership
from ..memory.columns import RawColumn, RawType
from ..memory.columns.arrays import plain_type
from ..memory.errors import ShapeError
from ..memory.ownership import Owner
from ..ops.columns import DECODE, MEMBER, WITH_MEMBER, with_member_type
from ..ops.rows import SLICE_ROWS
from ..runtime import run
from . import conversion, dispatch
from .tensor import Tensor


class Column:
    """One column. `origin` is the column before any rows were dropped, if that is still needed.

    With `is_writable`, raw numbers become a tensor that owns its memory, and then stay one.
    """

    def __init__(
        self, data: Tensor, origin: Tensor | None = None, *, is_writable: bool = False
    ) -> None:
        self._data, self._origin, self._is_writable = data, origin, is_writable
        self._tensor: Tensor | None = None  # what `tensor` gave, to see the user's writes to it
        self._unwritten: Any = None
        self._closed: list[Node] = []  # the last node of a lazy `_tensor` that the user closed
        self._shape: tuple[int, ...] | None = None
        self._members: dict[str, Column] = {}

    @classmethod
    def of(cls, name: str, value: Any) -> Column:
        """A column for anything that a Table accepts as one."""
        if isinstance(value, Column):
            return value.sibling()
        if isinstance(value, RawColumn):
            return cls(dispatch.from_block(value, value.dtype))
        if type(value) is not Tensor and conversion.is_arrow(value):
            if hasattr(value, "__arrow_c_array__") and not isinstance(value, pa.Array):
                value = pa.array(value)
            if not isinstance(value, pa.Scalar):
                array = pa.chunked_array([value] if isinstance(value, pa.Array) else value)
                return cls.of_arrow(pa.field(name, array.type), array)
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
        if self._was_written():
            return self._tensor  # type: ignore[return-value]
        data = self._data
        for name, member in self._members.items():
            if (values := member.data) is not member._data:
                dtype = with_member_type(data, values, name)
                with scope.scope(lazy=False):
                    data = dispatch.apply(WITH_MEMBER, data, values, name=name, dtype=dtype)
        return data

    def _was_written(self) -> bool:
        tensor = self._reopened()
        return tensor is not None and _state(tensor) is not self._unwritten

    def _reopened(self) -> Tensor | None:
        if self._closed:
            self._hold(dispatch.from_node(self._closed.pop()))
        return self._tensor

    def _hold(self, tensor: Tensor) -> None:
        self._tensor = tensor
        if tensor.is_lazy:
            tensor._on_close = self._closed.append

    @property
    def is_raw(self) -> bool:
        """Whether the rows are still Arrow's."""
        return isinstance(self._data._dtype, RawType) and not self._was_written()

    @property
    def is_lazy(self) -> bool:
        """Whether the rows are a handle to a plan."""
        return self._data.is_lazy

    @property
    def length(self) -> Any:
        """The number of rows, which may be unknown."""
        return self._data._shape[0]

    def sibling(self) -> Column:
        """The same rows for another Table. Eager memory is shared; later lazy writes are not."""
        if not self.is_lazy:
            return self
        column = Column(_alias(self.data), self._origin)
        column._shape = self._shape
        return column

    def with_data(self, data: Tensor) -> Column:
        """This column after an op on its rows. If no row is left to tell their shape, it knows."""
        origin = self._data if self._origin is None else self._origin
        needs_origin = self.is_raw and (data.is_lazy or _has_only_nulls(data._array))
        return Column(data, origin if needs_origin else None)

    def row_shape(self) -> tuple[int, ...]:
        """The shape of a row. Where the type declares none, this reads the first row."""
        if not self.is_raw:
            return self.data.shape[1:]
        if self._shape is None:
            with closing(self._first_blocks()) as first:
                self._shape = imports.row_shape(self._data._dtype, first)
        return self._shape

    def _first_blocks(self) -> Generator[RawColumn, None, None]:
        for data in [self._data] if self._origin is None else [self._data, self._origin]:
            if data._node is None:
                yield data._array
            # A user's function gets no trial call, so the rows that it chooses cannot be asked.
            elif not any(node.op.is_costly for node in walk([data._node])):
                yield from _first_blocks(data._node)

    def tensor(self) -> Tensor:
        """The column as a tensor. Writes to it show in the Table."""
        tensor = self._reopened()
        if tensor is None:
            tensor = self._decoded() if self.is_raw else _alias(self._data)
            self._unwritten = _state(tensor)
            self._hold(tensor)
            if self._is_writable and ownership.is_writable(tensor._array):
                self._unwritten = None  # NumPy and PyTorch write to it unseen
        # An eager tensor is handed out as a view, so closing it leaves the Table whole.
        return tensor if tensor.is_lazy else _alias(tensor)

    def _decoded(self) -> Tensor:
        data, shape = self.data, self.row_shape()
        dtype = columns.declared(data._dtype)[0]
        if data._node is not None:
            return dispatch.from_node(make(DECODE, data._node, dtype=dtype, shape=shape))
        block = columns.decode(data._array, dtype, shape)
        if self._is_writable and blocks.is_fixed_width(dtype):
            is_own = block.flags.writeable and block.flags.owndata and block.flags.c_contiguous
            return dispatch.from_block(block if is_own else blocks.copy(block), dtype)
        # Borrowed even if decoding made a copy, so that a write shows as a move.
        return dispatch.from_block(ownership.read_only(block), dtype, Owner.BORROWED)

    def member(self, path: str) -> Column:
        """A member of a struct column, by its exact name or else by a dotted path."""
        names = getattr(plain_type(self._data._dtype.field.type), "names", ())
        starts = [name for name in names if f"{path}.".startswith(f"{name}.")]
        name = max(starts, key=len, default=path)
        if name not in self._members:
            origin = None if self._origin is None else _member(self._origin, name)
            data = _member(self._data, name)
            self._members[name] = Column(data, origin, is_writable=self._is_writable)
        member = self._members[name]
        return member if name == path else member.member(path[len(name) + 1 :])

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
        return Column, (self.data, self._origin), {"_is_writable": self._is_writable}


def _has_only_nulls(column: RawColumn) -> bool:
    return all(getattr(chunk.values, "null_count", 0) == chunk.size for chunk in column.chunks)


def _state(tensor: Tensor) -> Any:
    return tensor._array if tensor._node is None else tensor._node


def _alias(tensor: Tensor) -> Tensor:
    """Another handle to the same values, which closing the first leaves open."""
    if tensor._node is not None:
        return dispatch.from_node(tensor._node)
    return dispatch.view_of(tensor, tensor._array)


def _first_blocks(node: Node) -> Generator[RawColumn, None, None]:
    """A raw column's first row, which is nearly always enough; else its blocks one at a time."""
    with options.override({"executor": None, "progress": False}):
        (first,) = run.collect([node.derive(SLICE_ROWS, node, rows=slice(0, 1))])
        is_null = columns.null_rows(first).any()
        rest = run.stream(node, reads_ahead=False) if is_null else None
    if rest is None:
        yield first
        return
    with closing(rest):
        yield from rest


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
