"""Walking nested Arrow types and arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import pyarrow as pa

from ...memory.columns.arrays import fields_of, simplified, with_fields


def storage_type(type: pa.DataType) -> pa.DataType:
    """The type itself, or the one behind an extension type."""
    return getattr(type, "storage_type", type)


def children(type: pa.DataType) -> list[pa.Field]:
    """The fields directly inside a type."""
    return fields_of(storage_type(type))


def contains(type: pa.DataType, test: Callable[[pa.DataType], bool]) -> bool:
    """Whether a type, or any type inside it, passes the test."""
    return test(storage_type(type)) or any(contains(child.type, test) for child in children(type))


def leaf_count(type: pa.DataType) -> int:
    """How many Parquet columns hold one Arrow column."""
    return sum(leaf_count(child.type) for child in children(type)) or 1


def writable(column: pa.Field) -> pa.Field:
    """The field without string views and without fixed-size lists of size 0.

    Parquet stores it the same way. pyarrow's writer cannot slice views inside a struct, and it
    gives a fixed-size list of size 0 an element.
    """
    type = storage_type(column.type)
    if pa.types.is_string_view(type):
        return column.with_type(pa.large_string())
    if pa.types.is_binary_view(type):
        return column.with_type(pa.large_binary())
    inner = [writable(child) for child in children(type)]
    if getattr(type, "list_size", None) == 0:
        return column.with_type(pa.large_list(inner[0]))
    return column if inner == children(type) else column.with_type(with_fields(type, inner))


def is_view(type: pa.DataType) -> bool:
    """Whether a slice of this type keeps all the data of the array that it came from."""
    views = pa.types.is_string_view, pa.types.is_binary_view
    list_views = pa.types.is_list_view, pa.types.is_large_list_view
    return any(test(type) for test in (*views, *list_views))


def compacted(array: pa.Array) -> pa.Array:
    """The array with only the data that its rows use, even if it has view types."""
    return simplified(array).cast(array.type)


def dictionaries(array: pa.Array) -> Iterator[pa.Array]:
    """The values of each dictionary in an array."""
    array = getattr(array, "storage", array)
    if pa.types.is_dictionary(array.type):
        yield array.dictionary
    elif pa.types.is_struct(array.type):
        for index in range(array.type.num_fields):
            yield from dictionaries(array.field(index))
    elif hasattr(array, "values"):
        yield from dictionaries(array.values)
