"""What a chunk's metadata proves about its values, and suggests about their size."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from ...memory.buffers import Array
from .chunk import Chunk
from .headers import DICTIONARY
from .schema import BOOLEAN, BYTE_ARRAY, INT32, INT64
from .thrift import Bytes, member, read_struct

_TEXT = (pa.string(), pa.large_string(), pa.string_view())
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
_CONVERTED_UNITS = {9: "ms", 10: "us"}
_DICTIONARY_HEADER_BYTES = 64
_LOGICAL_UNITS = {1: "ms", 2: "us", 3: "ns"}


def chunk_bounds(chunk: Chunk) -> pa.Array | None:
    """[min, max] of a flat chunk without nulls, or None where the statistics prove nothing."""
    type_ = chunk.leaf.value_type
    if pa.types.is_dictionary(type_):
        type_ = type_.value_type
    if chunk.leaf.depth or pa.types.is_nested(type_):
        return None
    if chunk.leaf.max_definition and member(chunk.statistics, 3, int, 1) != 0:
        return None
    is_signed = chunk.leaf.physical < BYTE_ARRAY and not pa.types.is_unsigned_integer(type_)
    if chunk.footer.declares_sort_orders and {5, 6} <= chunk.statistics.keys():
        fields = 6, 5
    elif is_signed and {1, 2} <= chunk.statistics.keys():
        fields = 2, 1  # the older pair, for which writers compared everything as signed
    else:
        return None
    low, high = (member(chunk.statistics, number, bytes) for number in fields)
    if (type_ in _TEXT or type_ in _BYTES) and chunk.leaf.physical == BYTE_ARRAY:
        return _byte_bounds(low, high, type_)
    if not len(low) == len(high) == chunk.leaf.width:
        return None
    if chunk.leaf.dtypes is not None:
        return _number_bounds(
            chunk, np.frombuffer(low + high, chunk.leaf.dtypes[0]), chunk.leaf.dtypes[1]
        )
    is_date = pa.types.is_date32(type_) and chunk.leaf.physical == INT32
    is_timestamp = pa.types.is_timestamp(type_) and chunk.leaf.physical == INT64
    if is_date or (is_timestamp and _stored_unit(chunk.leaf.element) == type_.unit):
        return _ordered(np.frombuffer(low + high, f"<i{chunk.leaf.width}"), type_)
    return None


def _ordered(pair: Array, type_: pa.DataType) -> pa.Array | None:
    if not pair[0] <= pair[1]:  # also true of NaN
        return None
    data = np.packbits(pair, bitorder="little") if pair.dtype == bool else pair
    return pa.Array.from_buffers(type_, 2, [None, pa.py_buffer(data)])


def _number_bounds(chunk: Chunk, pair: Array, dtype: np.dtype[Any]) -> pa.Array | None:
    if dtype.kind == "f":
        # Writers need not tell the two zeros apart.
        pair = np.where(pair == 0, np.array([-0.0, 0.0], dtype), pair)
    narrow = pair.astype(dtype)
    return _ordered(narrow, chunk.leaf.value_type) if np.array_equal(narrow, pair) else None


def _byte_bounds(low: bytes, high: bytes, type_: pa.DataType) -> pa.Array | None:
    """A writer that shortens a maximum also raises it, so shortened values still are bounds."""
    if low > high:
        return None
    if type_ in _TEXT:
        try:
            low.decode(), high.decode()
        except UnicodeDecodeError:
            return None
    offsets = np.array([0, len(low), len(low) + len(high)], np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(low + high)]
    pair = pa.Array.from_buffers(pa.string() if type_ in _TEXT else pa.binary(), 2, buffers)
    return pair if pair.type == type_ else pair.cast(type_)


def _stored_unit(element: dict[int, Any]) -> str | None:
    match element:
        case {10: {8: {2: dict(unit)}}} if len(unit) == 1:
            return _LOGICAL_UNITS.get(next(iter(unit)))
        case {6: int(converted)}:
            return _CONVERTED_UNITS.get(converted)
    return None


def decoded_bytes(chunk: Chunk, stored: Bytes | None = None) -> int:
    """About how much memory the chunk's values take once read. `stored` spares reading bytes."""
    if chunk.leaf.dtypes is not None:
        return chunk.entries * chunk.leaf.dtypes[1].itemsize
    if chunk.leaf.physical != BYTE_ARRAY:
        return chunk.entries * (1 if chunk.leaf.physical == BOOLEAN else chunk.leaf.width)
    value_bytes = _dictionary_value_bytes(chunk, stored)
    return max(chunk.size, chunk.entries * value_bytes) + 4 * chunk.entries


def _dictionary_value_bytes(chunk: Chunk, stored: Bytes | None) -> int:
    """The usual length of the values in the dictionary, which the chunk's size counts only once."""
    if not chunk.entries:
        return 0
    if stored is None:
        if chunk.file.is_remote and 5 in chunk.statistics:
            # Spare a request. Writers leave statistics out where values are long.
            return len(member(chunk.statistics, 5, bytes))
        with chunk.file.open() as handle:
            stored = handle.read_at(_DICTIONARY_HEADER_BYTES, chunk.start)
    header, at = read_struct(stored, last_field=1)
    if header.get(1) != DICTIONARY:
        return 0
    header = read_struct(stored, at, after_field=1)[0]
    return member(header, 2, int) // max(member(member(header, 7, dict), 1, int), 1)
