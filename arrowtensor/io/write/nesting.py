"""Walking nested Arrow types and arrays."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa

from ...memory.columns.arrays import (
    contains,
    fields_of,
    from_block,
    null_mask,
    simplified,
    take,
    with_fields,
)


def storage_type(type: pa.DataType) -> pa.DataType:
    """The type itself, or the one behind an extension type."""
    return getattr(type, "storage_type", type)


def children(type: pa.DataType) -> list[pa.Field]:
    """The fields directly inside a type."""
    return fields_of(storage_type(type))


def leaf_count(type: pa.DataType) -> int:
    """How many Parquet columns hold one Arrow column."""
    return sum(leaf_count(child.type) for child in children(type)) or 1


def writable(column: pa.Field) -> pa.Field:
    """The field without string views and without fixed-size lists of size 0.

    Parquet stores it the same way. pyarrow's writer fails on views inside a struct or a
    dictionary, and gives a fixed-size list of size 0 an element.
    """
    type = storage_type(column.type)
    if pa.types.is_string_view(type):
        return column.with_type(pa.large_string())
    if pa.types.is_binary_view(type):
        return column.with_type(pa.large_binary())
    if pa.types.is_dictionary(type):
        values = writable(pa.field("", type.value_type)).type
        return column.with_type(pa.dictionary(type.index_type, values, type.ordered))
    inner = [writable(child) for child in children(type)]
    if getattr(type, "list_size", None) == 0:
        return column.with_type(pa.large_list(inner[0]))
    if inner == children(type) or _is_list_view(type):
        return column
    return column.with_type(with_fields(type, inner))


def is_view(type: pa.DataType) -> bool:
    """Whether a slice of this type keeps all the data of the array that it came from."""
    return pa.types.is_string_view(type) or pa.types.is_binary_view(type) or _is_list_view(type)


def _is_list_view(type: pa.DataType) -> bool:
    return isinstance(type, pa.ListViewType | pa.LargeListViewType)


def compacted(array: pa.Array) -> pa.Array:
    """The array with only the data that its rows use, even if it has view types."""
    if contains(array.type, _is_list_view):
        # Joining is enough to trim these, and pyarrow cannot cast them.
        return pa.concat_arrays([array])
    return simplified(array).cast(array.type)


def with_null_indices(array: pa.DictionaryArray) -> pa.DictionaryArray:
    """The same rows with no null in the dictionary, which pyarrow can neither merge nor write."""
    is_null = null_mask(array.dictionary)
    if is_null is None:
        return array
    is_valid = ~is_null
    places = from_block(is_valid.cumsum() - 1, is_null).cast(array.type.index_type)
    values = take(array.dictionary, from_block(is_valid.nonzero()[0]))
    indices = take(places, array.indices)
    return pa.DictionaryArray.from_arrays(indices, values, ordered=array.type.ordered)


def dictionaries(array: pa.Array) -> Iterator[pa.Array]:
    """The dictionary arrays in an array, itself included."""
    array = getattr(array, "storage", array)
    if pa.types.is_dictionary(array.type):
        yield array
    elif pa.types.is_struct(array.type):
        for index in range(array.type.num_fields):
            yield from dictionaries(array.field(index))
    elif hasattr(array, "values"):
        yield from dictionaries(array.values)
