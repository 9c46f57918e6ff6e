"""Other libraries' Arrow data as raw columns, and the shape that their rows turn out to have."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from .columns import RawColumn, RawType, declared, first_shape


def import_arrow(value: Any) -> RawColumn | pa.Table:
    """What an Arrow PyCapsule producer holds: one column, or a table. Nothing is copied."""
    if isinstance(value, pa.Table | pa.RecordBatch | pa.RecordBatchReader):
        return pa.table(value)
    array = value
    if not isinstance(value, pa.Array | pa.ChunkedArray):
        is_stream = hasattr(value, "__arrow_c_stream__")
        if is_stream and hasattr(value, "columns"):
            return pa.table(value)
        array = pa.chunked_array(value) if is_stream else pa.array(value)
        if pa.types.is_struct(array.type):  # how the interface passes record batches
            return pa.Table.from_struct_array(array)
    return RawColumn(array, RawType(pa.field("values", array.type)))


def row_shape(dtype: RawType, blocks: Iterable[RawColumn]) -> tuple[int, ...]:
    """The shape that the type declares, or else that of the first row that is not null.

    `blocks` is not touched if the type is enough. With no row at all, free lengths are zero.
    """
    shape = declared(dtype)[1]
    if shape is None or None in shape:
        for found in map(first_shape, blocks):
            if found is not None:
                return found
    return (0,) if shape is None else tuple(length or 0 for length in shape)
