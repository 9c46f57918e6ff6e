"""Dates and times from Python objects and ISO strings, and back."""

from __future__ import annotations

import datetime
import re
from typing import Any

import numpy as np
import pyarrow as pa

from . import dtypes
from .buffers import Array
from .errors import ArgumentError, DTypeError, RangeError

# NumPy's parser would also take "now", "" and the year 20240517, and it drops zones.
_ISO = re.compile(
    r"(NaT|\d{4}(?:-\d\d){0,2})|(\d{4}-\d\d-\d\d[T ][\d:.]+)(Z|[+-]\d\d(?::?\d\d)?)?", re.ASCII
)
_NAT = np.datetime64("NaT", "D")

# A time in UTC and its zone, or a date or naive time and None.
Instant = tuple[np.datetime64, Any]


def _parse(text: str) -> Instant:
    match = _ISO.fullmatch(text)
    try:
        if match is None:
            raise ValueError
        time = np.datetime64(match[1] or match[2])
        if match[3] is None:
            return time, None
        zoned = datetime.datetime.fromisoformat(f"2000-01-01T00:00{match[3]}")
        return time - _offset(zoned), zoned.tzinfo
    except ValueError:
        raise ArgumentError(f"{text!r} is not an ISO date or time, such as '2024-05-17'") from None


def _offset(time: Any) -> np.timedelta64:
    return np.timedelta64(int(time.utcoffset().total_seconds()), "s")


def _instant(value: Any) -> Instant:
    if isinstance(value, str):
        return _parse(value)
    if value != value:  # NumPy's NaT, or pandas'
        return _NAT, None
    zone = getattr(value, "tzinfo", None)
    if getattr(value, "nanosecond", 0):
        return value.to_datetime64(), zone
    if zone is None:
        return np.datetime64(value), None
    return np.datetime64(value.replace(tzinfo=None)) - _offset(value), zone


def supported_unit(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype that holds times of a unit that Arrow lacks, such as months or minutes."""
    unit = np.datetime_data(dtype)[0]
    if unit in ("generic", "Y", "M", "W", "D"):
        return dtypes.date
    return np.dtype("M8[s]") if unit in ("h", "m") else dtypes.as_dtype(f"M8[{unit}]")


def from_objects(objects: Array, dtype: dtypes.DType | None) -> tuple[Array, dtypes.DType]:
    """Dates, times or ISO strings as a block: of `dtype`, if that is a time of their kind."""
    instants = [_instant(value) for value in objects.flat]
    zones = [zone for time, zone in instants if not np.isnat(time)]
    if len({zone is None for zone in zones}) > 1:
        raise DTypeError("asarray: the values mix naive and zoned times; give all a zone, or none")
    times = [time for time, _ in instants]
    is_wished = dtype is not None and dtype.kind == dtypes.TEMPORAL
    if not is_wished or (zones and dtypes.is_zoned(dtype) != (zones[0] is not None)):
        dtype = supported_unit(np.result_type(dtypes.date, *{time.dtype for time in times}))
        if zones and zones[0] is not None:
            unit = np.datetime_data(dtype)[0]
            dtype = dtypes.from_arrow_type(pa.timestamp(unit, zones[0]))
    block = np.array(times, dtypes.storage_dtype(dtype))
    if block.dtype == "M8[ns]":
        _check_nanosecond_range(np.array(times, "M8[D]"))
    return block.reshape(objects.shape), dtype


def nanosecond_range(dtype: np.dtype[Any]) -> Array:
    """The first and last day that nanoseconds can count. Past them, NumPy wraps around."""
    return np.array(["1677-09-22", "2262-04-11"], dtype)


def _check_nanosecond_range(times: Array) -> None:
    """Check that times can be counted in nanoseconds."""
    first, last = nanosecond_range(times.dtype)
    if ((times < first) | (times > last)).any():
        raise RangeError(f"nanoseconds only reach from {first} to {last}; use a coarser unit")


def to_objects(block: Array, dtype: dtypes.DType) -> Any:
    """A block as nested lists of dates or datetimes. NaT is None."""
    if not dtypes.is_zoned(dtype) and dtype != "M8[ns]":
        return block.tolist()
    if dtypes.is_zoned(dtype):
        dtypes.check_zone("tolist", dtype.arrow.tz)
    flat = pa.array(block.ravel(), dtypes.to_arrow_type(dtype)).to_pylist()
    return np.array(flat, object).reshape(block.shape).tolist()
