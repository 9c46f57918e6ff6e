"""Python values and foreign ndarrays as blocks."""

from __future__ import annotations

import datetime
from collections import deque
from typing import Any

import numpy as np

from . import dtypes, times
from .buffers import Array, Block
from .errors import ArgumentError, DTypeError, NullError, RangeError, ShapeError
from .strings import Strings

MAX_DEPTH = 64  # NumPy's limit on axes
SEQUENCES = (list, tuple, range, deque)
_MOST_VALUES = 1 << 36
_TIMES = (datetime.date, np.datetime64)
_RAGGED = (
    "asarray: the nested sequences differ in length or depth; pad them to one shape, "
    "or keep them in a TensorList"
)


def check_depth(depth: int) -> None:
    """Check how many sequences lie inside each other."""
    if depth > MAX_DEPTH:
        raise ShapeError(f"asarray: sequences are nested more than {MAX_DEPTH} deep, the limit")


def first_leaf(nested: Any) -> Any:
    """The first value in nested sequences, or the first empty sequence."""
    depth, size = 0, 1
    while isinstance(nested, SEQUENCES) and len(nested):
        depth, size, nested = depth + 1, size * len(nested), nested[0]
        check_depth(depth)
    if size > _MOST_VALUES:  # lists that repeat one row take no memory, and forever to walk
        raise ShapeError(f"asarray: the sequences hold {size:,} values; the limit is 2**36")
    return nested


def from_python(value: Any, dtype: dtypes.DType | None) -> tuple[Block, dtypes.DType]:
    """A scalar or nested sequences as a new block. `dtype` is a wish: the caller casts the rest."""
    leaf = first_leaf(value)
    is_empty = isinstance(leaf, SEQUENCES)
    is_object = isinstance(leaf, (str, bytes, *_TIMES))
    if is_object or (is_empty and dtype is not None and dtype.kind not in dtypes.NUMERIC):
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
    is_time = array.dtype.kind == dtypes.TEMPORAL
    array = array.astype((times.supported_unit if is_time else dtypes.as_dtype)(array.dtype))
    return array, array.dtype


def _from_objects(objects: Array, dtype: dtypes.DType | None) -> tuple[Block, dtypes.DType]:
    types = set(map(type, objects.flat))

    def are(*bases: type) -> bool:
        return all(issubclass(each, bases) for each in types)

    if any(issubclass(each, SEQUENCES) for each in types) or types == {np.ndarray}:
        if not are(np.ndarray, *SEQUENCES) or len(set(map(len, objects.flat))) > 1:
            raise ShapeError(_RAGGED)
        return from_python(objects.tolist(), dtype)  # as pandas holds a vector column
    wants_times = dtype is not None and dtype.kind == dtypes.TEMPORAL
    if (wants_times and are(str, *_TIMES)) or (types and are(*_TIMES)):
        return times.from_objects(objects, dtype)
    if are(str) or are(bytes):
        wished = dtype if not types and dtype is not None and dtype.kind in dtypes.TEXT else None
        found = wished or (dtypes.string if are(str) else dtypes.binary)
        return Strings.from_objects(objects, found), found
    if are(int, float, complex, np.number, np.bool_):
        array = np.array(objects.tolist())
        if array.dtype == object:
            raise RangeError("asarray: an integer does not fit 64 bits; pass dtype=at.float64")
        return array, array.dtype
    names = " and ".join(sorted(each.__name__ for each in types))
    raise DTypeError(
        f"asarray: got {names}, needs numbers, bools, strings, bytes or dates, all of one kind"
    )


def to_python(block: Block, dtype: dtypes.DType) -> Any:
    """A block as nested lists of Python values."""
    return times.to_objects(block, dtype) if dtype.kind == dtypes.TEMPORAL else block.tolist()
