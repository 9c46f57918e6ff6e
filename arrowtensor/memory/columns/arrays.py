"""Flat Arrow arrays to and from NumPy, through buffers: pyarrow's converters import pandas."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pyarrow as pa

from .. import dtypes
from ..buffers import Array, Block
from ..errors import RangeError
from ..strings import Strings

_LIST_MAKERS = {
    pa.ListType: pa.list_,
    pa.LargeListType: pa.large_list,
    pa.FixedSizeListType: pa.list_,
    pa.ListViewType: pa.list_view,
    pa.LargeListViewType: pa.large_list_view,
}
LIST_VIEWS = (pa.ListViewType, pa.LargeListViewType)
_UNVIEWED = {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}


def is_list(type_: pa.DataType) -> bool:
    """Whether this is a list of any kind. A map is not."""
    return type(type_) in _LIST_MAKERS


def plain_type(type_: pa.DataType) -> pa.DataType:
    """The type under any extension, dictionary or run-end encoding."""
    while True:
        if isinstance(type_, pa.BaseExtensionType):
            type_ = type_.storage_type
        elif isinstance(type_, pa.DictionaryType | pa.RunEndEncodedType):
            type_ = type_.value_type
        else:
            return type_


def plain(array: pa.Array) -> pa.Array:
    """The same values in their `plain_type`, or in its large twin where repeats could overflow."""
    while True:
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        elif isinstance(array, pa.DictionaryArray):
            array = take(_widened(array.dictionary), array.indices)
        elif isinstance(array, pa.RunEndEncodedArray):
            rows = np.arange(array.offset, array.offset + len(array))
            runs = np.searchsorted(to_block(array.run_ends), rows, "right")
            array = take(_widened(array.values), from_block(runs))
        else:
            return array


def _widened(array: pa.Array) -> pa.Array:
    if pa.types.is_string(array.type) or pa.types.is_binary(array.type):
        return array.cast(dtypes.from_arrow_type(array.type).arrow)
    return array


def _bits(buffer: pa.Buffer, offset: int, count: int) -> Array:
    skipped = offset % 8
    packed = np.frombuffer(buffer, np.uint8, (skipped + count + 7) // 8, offset // 8)
    return np.unpackbits(packed, bitorder="little")[skipped : skipped + count].view(bool)


def _bitmap(flags: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def null_mask(array: pa.Array) -> Array | None:
    """Which items of a plain array are null. None if none is."""
    if not array.null_count:
        return None
    if array.null_count == len(array):
        return np.ones(len(array), bool)
    return ~_bits(array.buffers()[0], array.offset, len(array))


def validity(null: Array | None) -> pa.Buffer | None:
    """Arrow's bitmap for a `null_mask`."""
    return None if null is None else _bitmap(~null)


def to_block(array: pa.Array) -> Block:
    """A plain, flat array as a block. Numbers are viewed, read-only; nulls hold any value."""
    type_, count = array.type, len(array)
    if pa.types.is_null(type_):
        return np.zeros(count)
    dtype = dtypes.from_arrow_type(type_)
    if dtype.kind in dtypes.TEXT:
        return Strings(array)
    dtype = dtypes.storage_dtype(dtype)
    if not count:
        return np.empty(0, dtype)
    data = array.buffers()[1]
    if dtype.kind == "b":
        return _bits(data, array.offset, count)
    stored = dtype
    if dtype == dtypes.date:
        stored = np.dtype("i4" if pa.types.is_date32(type_) else "M8[ms]")
    values = np.frombuffer(data, stored, count, array.offset * stored.itemsize)
    values.flags.writeable = False
    return values.astype(dtype, copy=False)


def from_block(block: Block, null: Array | None = None) -> pa.Array:
    """A block's elements in row-major order. A complex number takes two items."""
    if isinstance(block, Strings):
        return block.flat()
    values = np.ascontiguousarray(block).reshape(-1)
    if values.dtype.kind == "c":
        values = values.view(values.real.dtype)
    type_ = dtypes.to_arrow_type(values.dtype)
    if values.dtype == dtypes.date:
        days = values.view(np.int64)
        values = days.astype(np.int32)
        if (values != days).any():
            raise RangeError("Arrow's dates hold neither NaT nor years past 5 million; filter them")
    data = _bitmap(values) if values.dtype.kind == "b" else pa.py_buffer(values.view(np.uint8))
    return pa.Array.from_buffers(type_, len(values), [validity(null), data])


def take(array: pa.Array, indices: pa.Array) -> pa.Array:
    """`array.take(indices)`, also for the types that pyarrow has no sound kernel for."""
    if contains(array.type, _is_fixed_nesting):
        array = _rebased(array)
    try:
        return array.take(indices)
    except pa.ArrowNotImplementedError:
        pass
    if isinstance(array, pa.ExtensionArray):
        return pa.ExtensionArray.from_storage(array.type, take(array.storage, indices))
    # List views cannot be cast, and casting taken maps aborts pyarrow 25.
    if not has_list_view(array.type) and not contains(array.type, pa.types.is_map):
        with suppress(pa.ArrowNotImplementedError):
            return simplified(array).take(indices).cast(array.type)
    return _take_runs(array, indices)


def _is_fixed_nesting(type_: pa.DataType) -> bool:
    is_fixed = pa.types.is_fixed_size_list
    return is_fixed(type_) and is_fixed(plain_type(type_.value_type))


def _rebased(array: pa.Array) -> pa.Array:
    """The same rows, with no offset on a fixed-size list.

    pyarrow takes the wrong rows from a slice of nested ones, and may read past their memory.
    """
    type_ = array.type
    if not contains(type_, pa.types.is_fixed_size_list):
        return array
    if isinstance(array, pa.ExtensionArray):
        return pa.ExtensionArray.from_storage(type_, _rebased(array.storage))
    if isinstance(array, pa.FixedSizeListArray):
        size = type_.list_size
        children = [array.values.slice(array.offset * size, len(array) * size)]
    elif isinstance(array, pa.StructArray):
        children = [array.field(index) for index in range(type_.num_fields)]
    else:
        return pa.concat_arrays([array])
    buffers, children = [validity(null_mask(array))], list(map(_rebased, children))
    return pa.Array.from_buffers(type_, len(array), buffers, children=children)


def member(struct: pa.Array, name: str) -> pa.Array:
    """A member of a struct array. It is null wherever the struct is."""
    struct = plain(struct)
    index = struct.type.get_field_index(name)
    return struct.flatten()[index] if struct.null_count else struct.field(index)


def fields_of(type_: pa.DataType) -> list[pa.Field]:
    """The children of a nested type."""
    return [type_.field(i) for i in range(type_.num_fields)]


def with_fields(type_: pa.DataType, fields: list[pa.Field]) -> pa.DataType:
    """A struct, map or list type with other children. Any other type is returned as it is."""
    if isinstance(type_, pa.StructType):
        return pa.struct(fields)
    if isinstance(type_, pa.MapType):
        return pa.map_(*fields[0].type, keys_sorted=type_.keys_sorted)
    if isinstance(type_, pa.FixedSizeListType):
        return pa.list_(fields[0], type_.list_size)
    return _LIST_MAKERS[type(type_)](fields[0]) if is_list(type_) else type_


def simplified(array: pa.Array) -> pa.Array:
    """A copy, in its `simple_type`, that holds no other rows' data. Not for list views."""
    # Joining drops the children that a slice leaves out, which a cast would convert too.
    array, type_ = pa.concat_arrays([array]), simple_type(array.type)
    return array if type_ == array.type else array.cast(type_)


def simple_type(type_: pa.DataType) -> pa.DataType:
    """The type with no extension types and no views, of strings or lists, at any depth."""
    if isinstance(type_, pa.BaseExtensionType):
        return simple_type(type_.storage_type)
    fields = [field.with_type(simple_type(field.type)) for field in fields_of(type_)]
    if isinstance(type_, LIST_VIEWS):
        return pa.large_list(fields[0])
    return _UNVIEWED.get(type_.id) or with_fields(type_, fields)


def has_list_view(type_: pa.DataType) -> bool:
    """Whether there is a list view at any depth."""
    return contains(type_, lambda inner: isinstance(plain_type(inner), LIST_VIEWS))


def contains(type_: pa.DataType, test: Callable[[pa.DataType], bool]) -> bool:
    """Whether a type, or any type inside it, passes the test. A dictionary is not entered."""
    if isinstance(type_, pa.BaseExtensionType):
        return contains(type_.storage_type, test)
    return test(type_) or any(contains(field.type, test) for field in fields_of(type_))


def _take_runs(array: pa.Array, indices: pa.Array) -> pa.Array:
    if not len(indices):
        return array.slice(0, 0)
    rows = to_block(indices).astype(np.int64)
    null = null_mask(indices)
    if null is not None:
        rows[null] = len(array)
        array = pa.concat_arrays([array, pa.nulls(1, array.type)])
    edges = [0, *(np.flatnonzero(np.diff(rows) != 1) + 1), len(rows)]
    return pa.concat_arrays([array.slice(rows[a], b - a) for a, b in pairwise(edges)])
