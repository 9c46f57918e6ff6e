"""The Arrow array that a block of strings points into, and that writes append to."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .buffers import Array, allocate

_SPARE_BYTES = 1 << 16
_lock = threading.Lock()  # unrelated tensors can share a pool


def pack(items: Sequence[Any], type_: pa.DataType) -> pa.Array:
    """`str` or `bytes` objects as a large Arrow array. `pyarrow.array` would import pandas."""
    if type_ == pa.large_binary():
        data = b"".join(item.encode() if isinstance(item, str) else item for item in items)
    else:
        data = "".join(items).encode()
    lengths = np.fromiter(map(len, items), np.int64, len(items))
    if lengths.sum() != len(data):  # not all ASCII
        encoded = (item.encode() if isinstance(item, str) else item for item in items)
        lengths = np.fromiter(map(len, encoded), np.int64, len(items))
    return from_parts(type_, np.append(0, np.cumsum(lengths)), data)


def from_parts(type_: pa.DataType, offsets: Array, data: Any) -> pa.Array:
    """A large string or binary array over int64 offsets and the bytes that they point into."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(type_, len(offsets) - 1, buffers)


def to_parts(values: pa.Array) -> tuple[Array, pa.Buffer]:
    """Where each value starts in the data, counted from 0, then its end; and the data."""
    if not len(values):
        return np.zeros(1, np.int64), pa.py_buffer(b"")
    width = 4 if values.type in (pa.string(), pa.binary()) else 8
    _, offsets, data = values.buffers()
    offsets = np.frombuffer(offsets, f"i{width}", len(values) + 1, width * values.offset)
    first, last = int(offsets[0]), int(offsets[-1])
    return offsets - np.int64(first), data[first:last] if last else pa.py_buffer(b"")


def _extended(array: Array, used: int, more: Array) -> Array:
    """`array` with `more` after its first `used` items. It doubles when it is full."""
    if used + len(more) > len(array):
        array, old = allocate((2 * used + len(more),), array.dtype), array
        array[:used] = old[:used]
    array[used : used + len(more)] = more
    return array


class StringPool:
    """The values that codes point to. It only grows, so a code keeps its meaning."""

    __slots__ = ("_allowance", "_data", "_offsets", "values")

    def __init__(self, values: pa.Array, code_bytes: int = 0) -> None:
        self.values = values
        self._offsets: Any = None  # with `_data`, buffers with room, from the first append on
        self._data: Any = None
        self._allowance = _SPARE_BYTES + code_bytes

    @property
    def is_cluttered(self) -> bool:
        """Whether so much was appended that it pays to drop the values no longer used."""
        return self._allowance < 0

    def append(self, values: pa.Array, type_: pa.DataType) -> Array:
        """Add values, and give their codes. Arrays that were made from the pool stay valid."""
        offsets, data = to_parts(values)
        with _lock:
            if self._offsets is None:
                self._offsets, old = to_parts(self.values)
                self._data = np.frombuffer(old, np.uint8)
                self._allowance += self._offsets.nbytes + len(old)
            count = len(self.values)
            used = int(self._offsets[count])
            self._offsets = _extended(self._offsets, count + 1, offsets[1:] + used)
            if len(data):
                self._data = _extended(self._data, used, np.frombuffer(data, np.uint8))
            self._allowance -= offsets.nbytes + len(data)
            all_offsets = self._offsets[: count + len(offsets)]
            self.values = from_parts(type_, all_offsets, self._data[: used + len(data)])
        return np.arange(count, count + len(values))
