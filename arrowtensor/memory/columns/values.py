"""Fill and pad values, checked against a column's dtype: none is rounded or wrapped silently."""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from .. import dtypes
from ..buffers import Array, Block
from ..errors import DTypeError, RangeError, ShapeError
from ..strings import Strings
from .arrays import to_block


def fitted(value: Any, dtype: dtypes.DType, label: str) -> Block:
    """A scalar or a row as a block of `dtype`. Errors begin with `label`."""
    refusal = f"{label} has dtype {dtype}, which cannot hold {value!r:.80}; give a value that fits"
    if dtype.kind in dtypes.TEXT:
        objects = value.to_objects() if isinstance(value, Strings) else np.asarray(value, object)
        if not all(isinstance(item, str if dtype.kind == "T" else bytes) for item in objects.flat):
            raise DTypeError(refusal)
        return Strings.from_objects(objects, dtype)
    try:
        given = np.asarray(value)
    except ValueError:
        raise ShapeError(f"{label} needs a scalar or a row, got the ragged {value!r:.80}") from None
    if not given.size:
        return np.empty(given.shape, dtypes.storage_dtype(dtype))
    if dtype.kind == "M":
        return _times(given, dtype, refusal)
    if given.dtype.kind not in (dtypes.NUMERIC if dtype.kind == "c" else dtypes.REAL):
        raise (RangeError if isinstance(value, int) else DTypeError)(refusal)
    with np.errstate(all="ignore"):
        cast = given.astype(dtype)
    if dtype.kind in dtypes.FLOATING:
        if (np.isfinite(cast) != np.isfinite(given)).any():
            raise RangeError(refusal)
    elif (cast != given).any():
        raise (DTypeError if given.dtype.kind == "f" or dtype.kind == "b" else RangeError)(refusal)
    return cast


def _times(given: Array, dtype: dtypes.DType, refusal: str) -> Array:
    try:
        if given.dtype.kind in "OU":
            items = [
                datetime.datetime.fromisoformat(item) if isinstance(item, str) else item
                for item in given.ravel().tolist()
            ]
            if any(bool(getattr(item, "tzinfo", None)) != dtypes.is_zoned(dtype) for item in items):
                raise DTypeError("give both a time zone, or neither")
            given = to_block(pa.array(items)).reshape(given.shape)
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise DTypeError(f"{refusal} ({error})") from None
    if given.dtype.kind != "M":
        raise DTypeError(refusal)
    cast = given.astype(dtypes.storage_dtype(dtype))
    if (cast.astype(given.dtype) != given).any():
        raise DTypeError(refusal)
    return cast
