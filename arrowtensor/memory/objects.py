"""Python values and foreign ndarrays as blocks."""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from . import dtypes
from .buffers import Array, Block
from .columns import RawColumn, RawType, decode
from .errors import ArgumentError, DTypeError, NullError, RangeError, ShapeError
from .strings import Strings

MAX_DEPTH = 64  # NumPy's limit on axes
SEQUENCES = (list, tuple, range)
_RAGGED = (
    "asarray: the nested sequences differ in length or depth; pad them to one shape, "
    "or keep them in a TensorList"
)


def first_leaf(nested: Any) -> Any:
    """The first value in nested sequences, or the first empty sequence."""
    for _ in range(MAX_DEPTH + 1):
        if not isinstance(nested, SEQUENCES) or not len(nested):
            return nested
        nested = nested[0]
    raise ShapeError(f"asarray: sequences are nested more than {MAX_DEPTH} deep, the limit")


def from_python(value: Any, dtype: dtypes.DType | None) -> tuple[Block, dtypes.DType]:
    """A scalar or nested sequences as a new block. `dtype` is a wish: the caller casts the rest."""
    leaf = first_leaf(value)
    is_empty = isinstance(leaf, SEQUENCES)
    if isinstance(leaf, str | bytes | datetime.date) or (
        is_empty and dtype and dtype.kind in "TSM"
    ):
        return _from_objects(_array_of(value, object), dtype)
    array = _array_of(value, None)
    if dtype is not None and dtype.kind in dtypes.NUMERIC and array.dtype != dtype:
        is_real = array.dtype.kind in dtypes.REAL
        if is_real or (array.dtype == object and _are_numbers(array)):
            array = _array_of(value, dtype)  # a second time, for exact big ints and range checks
    if array.dtype.kind in "US" and not isinstance(leaf, np.ndarray):
        raise DTypeError("asarray: the values mix numbers and strings; give them one type")
    return from_ndarray(array, dtype)


def _are_numbers(objects: Array) -> bool:
    return all(isinstance(item, int | float) for item in objects.flat)


def _array_of(value: Any, dtype: Any) -> Array:
    try:
        return np.array(value, dtype)
    except OverflowError as error:
        raise RangeError(f"asarray: {error}; use a wider dtype") from None
    except ValueError as error:
        if "sequence" in str(error) or "broadcast" in str(error):
            raise ShapeError(_RAGGED) from None
        raise ArgumentError(f"asarray: {error}") from None


def from_ndarray(array: Array, dtype: dtypes.DType | None = None) -> tuple[Block, dtypes.DType]:
    """An ndarray as a block: itself if its dtype is one of ours, else a converted copy."""
    if type(array) is not np.ndarray:
        if np.ma.is_masked(array):
            raise NullError("asarray: the array has masked values; use its filled() method first")
        array = np.asarray(array)
    if dtypes.is_native(array.dtype):
        return array, array.dtype
    if array.dtype.kind in "OUST":
        wish = dtype if dtype is not None or array.dtype == object else dtypes.as_dtype(array.dtype)
        return _from_objects(array.astype(object, copy=False), wish)
    if array.dtype.kind == "M" and np.datetime_data(array.dtype)[0] in ("Y", "M", "W", "h", "m"):
        array = array.astype(np.promote_types(array.dtype, "M8[D]"))
        array = array if array.dtype == dtypes.date else array.astype("M8[s]")
    array = array.astype(dtypes.as_dtype(array.dtype), copy=False)
    return array, array.dtype


def _from_objects(objects: Array, dtype: dtypes.DType | None) -> tuple[Block, dtypes.DType]:
    types = set(map(type, objects.flat))

    def are(*bases: type) -> bool:
        return all(issubclass(each, bases) for each in types)

    if any(issubclass(each, SEQUENCES) for each in types) or types == {np.ndarray}:
        if not are(np.ndarray, *SEQUENCES) or len(set(map(len, objects.flat))) > 1:
            raise ShapeError(_RAGGED)
        return from_python(objects.tolist(), dtype)  # as pandas holds a vector column
    if dtype is not None and dtype.kind == "M" and are(str):
        times = [parse_time(text) for text in objects.flat]
        if not times or not dtypes.is_zoned(dtype):
            return np.array(times, dtypes.storage_dtype(dtype)).reshape(objects.shape), dtype
        return _from_times(np.array(times, object).reshape(objects.shape))
    if are(str) or are(bytes):
        wished = dtype if not types and dtype is not None and dtype.kind in dtypes.TEXT else None
        found = wished or (dtypes.string if are(str) else dtypes.binary)
        return Strings.from_objects(objects, found), found
    if are(datetime.date):
        return _from_times(objects)
    if are(int, float, complex, np.number, np.bool_):
        array = np.array(objects.tolist())
        if array.dtype == object:
            raise RangeError("asarray: an integer does not fit 64 bits; pass dtype=at.float64")
        return array, array.dtype
    names = " and ".join(sorted(each.__name__ for each in types))
    raise DTypeError(
        f"asarray: got {names}, needs numbers, bools, strings, bytes or dates, all of one kind"
    )


def _from_times(objects: Array) -> tuple[Block, dtypes.DType]:
    values = objects.ravel().tolist()
    kinds = {(hasattr(each, "hour"), bool(getattr(each, "tzinfo", None))) for each in values}
    if len(kinds) > 1:
        raise DTypeError("asarray: the values mix dates, naive times and zoned times; use one kind")
    has_nanos = any(getattr(each, "nanosecond", 0) for each in values)
    array = pa.array(values, pa.timestamp("ns", values[0].tzinfo) if has_nanos else None)
    dtype = dtypes.from_arrow_type(array.type)
    block = decode(RawColumn(array, RawType(pa.field("values", array.type))), dtype, ())
    return block.reshape(objects.shape).copy(), dtype


def parse_time(text: str) -> Any:
    """An ISO date or time: a `datetime` if it has a zone, else a `datetime64`."""
    try:
        zoned = len(text) > 10 and datetime.datetime.fromisoformat(text)
        return zoned if zoned and zoned.tzinfo else np.datetime64(text)
    except ValueError:
        raise ArgumentError(f"{text!r} is not an ISO date or time, such as '2024-05-17'") from None


def to_python(block: Block, dtype: dtypes.DType) -> Any:
    """A block as nested lists of Python values."""
    if dtype.kind != "M" or dtype == dtypes.date:
        return block.tolist()
    flat = pa.array(block.ravel(), dtypes.to_arrow_type(dtype)).to_pylist()
    return np.array(flat, object).reshape(block.shape).tolist()
