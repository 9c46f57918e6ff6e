"""Taking a list array apart, one level at a time, and putting one together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..buffers import Array
from ..dtypes import NUMERIC_DTYPES
from ..errors import ShapeError
from .arrays import LIST_VIEWS, from_block, is_list, null_mask, plain, take, to_block, validity

_MAX_SMALL_OFFSET = 2**31 - 1
_NUMBERS = {pa.from_numpy_dtype(d).id: d for d in NUMERIC_DTYPES if d.kind in "iuf"}


class Level(NamedTuple):
    """The lists at one depth. A null list has no items, whatever its buffers hold."""

    size: int  # how many lists there are
    lengths: Any  # an int if all are equally long, else an array
    null: Array | None = None

    @property
    def each(self) -> Array:
        """The length of each list."""
        return np.broadcast_to(self.lengths, self.size)

    @property
    def offsets(self) -> Array:
        """Where each list begins among the next level's items, then their count."""
        return np.concatenate([[0], np.cumsum(self.each, dtype=np.int64)])

    def spread(self, values: Any) -> Array:
        """One value for each list, repeated for each of its items."""
        return np.repeat(np.broadcast_to(values, self.size), self.lengths)

    def positions(self) -> Array:
        """For each item, its place in its list."""
        offsets = self.offsets
        return np.arange(offsets[-1]) - self.spread(offsets[:-1])


def split(array: pa.Array) -> tuple[Level, pa.Array]:
    """The level of a plain list array, and the items of its non-null lists in order."""
    count, null = len(array), null_mask(array)
    if not count:
        return Level(0, 0), array.values.slice(0, 0)
    lengths: Any
    if isinstance(array, pa.FixedSizeListArray):
        lengths = array.type.list_size
        first, total = array.offset * lengths, count * lengths
    elif isinstance(array, pa.ListViewArray | pa.LargeListViewArray):
        lengths, first, total = to_block(array.sizes), None, None
    else:
        offsets = to_block(array.offsets)
        lengths, first, total = offsets[1:] - offsets[:-1], offsets[0], offsets[-1] - offsets[0]
    if null is not None:
        lengths = np.where(null, 0, lengths)
    if not isinstance(lengths, int) and (lengths == lengths[0]).all():
        lengths = int(lengths[0])
    items = array.values.slice(first, total) if null is None and total is not None else None
    return Level(count, lengths, null), array.flatten() if items is None else items


def split_all(array: pa.Array) -> tuple[list[Level], pa.Array]:
    """Every level of lists from the outside in, and the plain array of what they hold."""
    levels = []
    while is_list((array := plain(array)).type):
        level, array = split(array)
        levels.append(level)
    return levels, array


def dense_view(array: pa.Array, start: int, stop: int) -> Array | None:
    """Some rows as an ndarray with an axis for each level, if they are that already.

    It is the common case of `split_all`, at a fraction of the cost: it builds no Arrow slices.
    """
    shape = [stop - start]
    while not array.null_count and start < stop:
        kind = type(array)
        if kind is pa.FixedSizeListArray:
            length, first = array.type.list_size, array.offset + start
            start, stop = first * length, (first + stop - start) * length
        elif kind is pa.ListArray or kind is pa.LargeListArray:
            width = np.dtype(np.int32 if kind is pa.ListArray else np.int64)
            skipped = (array.offset + start) * width.itemsize
            offsets = np.frombuffer(array.buffers()[1], width, stop - start + 1, skipped)
            start, stop, length = (
                offsets.item(0),
                offsets.item(-1),
                offsets.item(1) - offsets.item(0),
            )
            if np.count_nonzero(offsets[1:] - offsets[:-1] != length):
                return None
        elif isinstance(array, pa.ExtensionArray):
            array = array.storage
            continue
        elif (dtype := _NUMBERS.get(array.type.id)) is not None:
            skipped = (array.offset + start) * dtype.itemsize
            return np.frombuffer(array.buffers()[1], dtype, stop - start, skipped).reshape(shape)
        else:
            return None
        shape.append(length)
        array = array.values
    return None


def uniform_levels(shape: Sequence[int]) -> list[Level]:
    """The levels of `shape[0]` rows whose lists have the other lengths."""
    levels, count = [], shape[0]
    for length in shape[1:]:
        levels.append(Level(count, length))
        count *= length
    return levels


def owners(levels: Sequence[Level], items: Any) -> Any:
    """The rows that hold these items of the lists at the last of `levels`."""
    for level in reversed(levels):
        if isinstance(level.lengths, int):
            items = items // level.lengths
        else:
            items = np.searchsorted(level.offsets, items, "right") - 1
    return items


def nest(type_: pa.DataType, levels: Sequence[Level], items: pa.Array) -> pa.Array:
    """The inverse of `split_all`, as an array of exactly `type_`."""
    if not levels and items.type.equals(type_):
        return items
    if isinstance(type_, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(type_, nest(type_.storage_type, levels, items))
    if isinstance(type_, pa.DictionaryType):
        values = nest(type_.value_type, levels, items)
        if not levels:
            return values.dictionary_encode().cast(type_)
        indices = from_block(np.arange(len(values))).cast(type_.index_type)
        return pa.DictionaryArray.from_arrays(indices, values, ordered=type_.ordered)
    if isinstance(type_, pa.RunEndEncodedType):
        values = nest(type_.value_type, levels, items)
        ends = from_block(np.arange(1, len(values) + 1)).cast(type_.run_end_type)
        return pa.RunEndEncodedArray.from_arrays(ends, values, type_)
    if not levels:
        return items.cast(type_)
    return join(type_, levels[0], nest(type_.value_type, levels[1:], items))


def join(type_: pa.DataType, level: Level, items: pa.Array) -> pa.Array:
    """The inverse of `split`, as lists of any kind."""
    buffers = [validity(level.null)]
    if isinstance(type_, pa.FixedSizeListType):
        lengths = level.lengths if level.null is None else level.each[~level.null]
        if level.size and np.any(lengths != type_.list_size):
            raise ShapeError(f"some lists have another length than their type {type_} declares")
        if level.null is not None:
            items = _with_gaps(items, np.repeat(level.null, type_.list_size))
    else:
        offsets = level.offsets
        if isinstance(type_, pa.ListType | pa.ListViewType):
            if offsets[-1] > _MAX_SMALL_OFFSET:
                raise ShapeError(
                    f"one {type_} array holds at most {_MAX_SMALL_OFFSET} elements, "
                    f"got {offsets[-1]}; convert fewer rows at a time"
                )
            offsets = offsets.astype(np.int32)
        buffers.append(pa.py_buffer(offsets))
        if isinstance(type_, LIST_VIEWS):
            buffers.append(pa.py_buffer(np.diff(offsets)))
    return pa.Array.from_buffers(type_, level.size, buffers, children=[items])


def _with_gaps(items: pa.Array, gaps: Array) -> pa.Array:
    """A null fixed-size list still takes up its items. They may be declared non-null."""
    if not len(items):
        return pa.nulls(len(gaps), items.type)
    return take(items, from_block(np.maximum(np.cumsum(~gaps) - 1, 0)))


def conform(array: pa.Array, type_: pa.DataType) -> pa.Array:
    """The same values in a wider type of the same structure. Struct members match by name."""
    if array.type.equals(type_, check_metadata=True):
        return array
    if pa.types.is_null(array.type):
        return pa.nulls(len(array), type_)
    if isinstance(type_, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(type_, conform(array, type_.storage_type))
    if isinstance(array, pa.ExtensionArray):
        return conform(array.storage, type_)
    array = plain(array)
    if is_list(type_):
        level, items = split(array)
        return join(type_, level, conform(items, type_.value_type))
    if isinstance(type_, pa.StructType):
        members = [
            conform(array.field(field.name), field.type)
            if field.name in array.type.names
            else pa.nulls(len(array), field.type)
            for field in type_
        ]
        buffers = [validity(null_mask(array))]
        return pa.Array.from_buffers(type_, len(array), buffers, children=members)
    return nest(type_, [], array)
