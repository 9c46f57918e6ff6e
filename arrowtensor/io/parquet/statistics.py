"""What a chunk's metadata proves about its values, and suggests about their size."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from ...graph.source import Meter
from .chunk import BOOLEAN, BYTE_ARRAY, INT32, INT64, Chunk
from .pages import DICTIONARY, walk
from .ranges import open_ranges

_TEXT = (pa.string(), pa.large_string(), pa.string_view())
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
_CONVERTED_UNITS = {9: "ms", 10: "us"}
_LOGICAL_UNITS = {1: "ms", 2: "us", 3: "ns"}


def chunk_bounds(chunk: Chunk) -> pa.Array | None:
    """[min, max] of a flat chunk without nulls, or None where the statistics prove nothing."""
    type_ = chunk.value_type
    if pa.types.is_dictionary(type_):
        type_ = type_.value_type
    if chunk.depth or pa.types.is_nested(type_):
        return None
    # pyarrow withholds statistics without a sort order (INT96), and from writers known to be wrong.
    statistics = chunk.metadata.statistics
    if statistics is None or not statistics.has_min_max:
        return None
    if chunk.leaf.max_definition and not (statistics.has_null_count and statistics.null_count == 0):
        return None
    is_unsigned = pa.types.is_unsigned_integer(type_) or chunk.physical >= BYTE_ARRAY
    if is_unsigned and not chunk.footer.declares_sort_orders:
        return None  # the older statistics were compared as signed
    raw = statistics.min_raw, statistics.max_raw
    if type_ in _TEXT or type_ in _BYTES:
        return _byte_bounds(*raw, type_)
    if chunk.dtypes is not None:
        return _number_bounds(chunk, raw, *chunk.dtypes)
    if pa.types.is_date32(type_) and chunk.physical == INT32:
        return _ordered(np.array(raw, np.int32), type_)
    is_timestamp = pa.types.is_timestamp(type_) and chunk.physical == INT64
    if is_timestamp and _stored_unit(chunk.leaf.element) == type_.unit:
        return _ordered(np.array(raw, np.int64), type_)
    return None


def _ordered(pair: Any, type_: pa.DataType) -> pa.Array | None:
    if not pair[0] <= pair[1]:  # also true of NaN
        return None
    data = np.packbits(pair, bitorder="little") if pair.dtype == bool else pair
    return pa.Array.from_buffers(type_, 2, [None, pa.py_buffer(data)])


def _number_bounds(
    chunk: Chunk, raw: tuple[Any, Any], stored: np.dtype[Any], dtype: np.dtype[Any]
) -> pa.Array | None:
    if isinstance(raw[0], bytes):
        pair = np.frombuffer(b"".join(raw), stored).copy()
    elif stored.kind == "u":
        pair = np.array(raw, f"<i{stored.itemsize}").view(stored)
    else:
        pair = np.array(raw, stored)
    if stored.kind == "f":
        # Writers need not tell the two zeros apart.
        pair = np.where(pair == 0, np.array([-0.0, 0.0], stored), pair)
    narrow = pair.astype(dtype)
    return _ordered(narrow, chunk.value_type) if np.array_equal(narrow, pair) else None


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


def decoded_bytes(chunk: Chunk) -> int:
    """About how much memory the chunk's values take once they are read."""
    if chunk.dtypes is not None:
        return chunk.entries * chunk.dtypes[1].itemsize
    if chunk.physical != BYTE_ARRAY:
        return chunk.entries * (1 if chunk.physical == BOOLEAN else chunk.width)
    return max(chunk.size, chunk.entries * _dictionary_value_bytes(chunk)) + 4 * chunk.entries


def _dictionary_value_bytes(chunk: Chunk) -> int:
    """The usual length of the values in the dictionary, which the chunk's size counts only once."""
    if not any("DICTIONARY" in encoding for encoding in chunk.metadata.encodings):
        return 0
    if chunk.file.is_remote:
        # Spare a request. Writers leave statistics out where values are long.
        statistics = chunk.metadata.statistics
        if statistics is not None and statistics.has_min_max:
            return max(len(statistics.min_raw), len(statistics.max_raw))
    with open_ranges(chunk.file, Meter(), min(chunk.end, chunk.start + 64)) as ranges:
        for page in walk(chunk, ranges, chunk.start, min(chunk.end, chunk.start + 1)):
            if page.kind == DICTIONARY and page.entries:
                return page.size // page.entries
    return 0
