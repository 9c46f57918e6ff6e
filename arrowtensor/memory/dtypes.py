"""Dtypes. Numbers, dates and naive timestamps use NumPy's own; the rest are `ArrowDType`s."""

from __future__ import annotations

import datetime
import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from .errors import DTypeError


@dataclass(frozen=True, repr=False)
class ArrowDType:
    """A dtype that NumPy lacks. `kind` follows NumPy's letters; `itemsize` may be an estimate."""

    name: str
    kind: str
    itemsize: int
    arrow: pa.DataType

    def __repr__(self) -> str:
        return self.name


# `np.dtype[Any] | ArrowDType`, or the type of a raw column or of several outputs.
DType: TypeAlias = Any

string = ArrowDType("string", "T", 32, pa.large_string())
binary = ArrowDType("binary", "S", 32, pa.large_binary())
date = np.dtype("datetime64[D]")

# Categories, as sets of `kind` letters.
BOOL = "b"
INTEGER = "iu"
FLOATING = "fc"
REAL = "biuf"
NUMERIC = "biufc"
TEXT = "TS"
TEMPORAL = "M"

NUMERIC_DTYPES = tuple(
    np.dtype(code)
    for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()  # noqa: SIM905
)
TIME_UNITS = ("s", "ms", "us", "ns")
_NATIVE = {
    dtype: dtype
    for dtype in (*NUMERIC_DTYPES, date, *(np.dtype(f"M8[{unit}]") for unit in TIME_UNITS))
}
_BY_NAME = {"string": string, "binary": binary, "date": date}


def timestamp(unit: str = "us", tz: str | None = None) -> DType:
    """The dtype of timestamps counted in `unit` (s, ms, us or ns), naive or in the zone `tz`."""
    if unit not in TIME_UNITS:
        raise DTypeError(f"timestamp: got the unit {unit!r}; use one of {', '.join(TIME_UNITS)}")
    if tz is not None:
        check_zone("timestamp", tz)
    return _timestamp(unit, tz)


def check_zone(function: str, tz: str) -> None:
    """Raise unless Python knows this time zone."""
    try:
        epoch = pa.Array.from_buffers(pa.timestamp("s", tz), 1, [None, pa.py_buffer(bytes(8))])
        is_known = epoch[0].as_py().tzinfo is not None
    except (ValueError, TypeError, LookupError, OSError, ImportError):
        is_known = False
    if not is_known:
        raise DTypeError(
            f"{function}: the time zone {tz!r} is unknown; use a name such as 'UTC' or "
            "'Europe/Paris', or an offset such as '+02:00'. Windows needs the tzdata package"
        )


def _timestamp(unit: str, tz: str | None) -> DType:
    """With the zone unchecked: a file's times compare and sort even if its zone is unknown here."""
    if tz is None:
        return np.dtype(f"M8[{unit}]")
    if not isinstance(tz, str | datetime.tzinfo):
        raise DTypeError(f'timestamp: got tz={tz!r}, needs the name of a zone, such as "UTC"')
    return ArrowDType(f"timestamp[{unit}, {tz}]", "M", 8, pa.timestamp(unit, tz))


def as_dtype(dtype: Any) -> DType:
    """Our dtype for one of ours, its NumPy or Arrow twin, or its name."""
    if isinstance(dtype, np.dtype) and dtype in _NATIVE:
        return _NATIVE[dtype]
    if isinstance(dtype, ArrowDType):
        return dtype
    if isinstance(dtype, pa.DataType):
        return from_arrow_type(dtype)
    if isinstance(dtype, str) and dtype in _BY_NAME:
        return _BY_NAME[dtype]
    if isinstance(dtype, str) and (name := re.fullmatch(r"timestamp\[(\w+)(?:, (.+))?\]", dtype)):
        return timestamp(*name.groups())
    try:
        if dtype is None:
            raise TypeError
        twin = np.dtype(dtype)
    except (TypeError, ValueError):
        raise DTypeError(f"{dtype!r} is not a dtype; use one such as at.float32") from None
    if twin.kind in "UTS":
        return binary if twin.kind == "S" else string
    native = _NATIVE.get(twin if twin.isnative else twin.newbyteorder("="))
    if native is None:
        raise DTypeError(
            f"dtype {twin} is not supported; convert it to a number, bool, string, bytes, "
            "date or timestamp (s, ms, us or ns) dtype"
        )
    return native


def is_native(dtype: np.dtype[Any]) -> bool:
    """Whether an ndarray of this dtype can be a tensor's memory as it is."""
    return dtype in _NATIVE


def storage_dtype(dtype: DType) -> np.dtype[Any]:
    """The NumPy dtype of the blocks of a fixed-width dtype. Zoned timestamps are held in UTC."""
    return np.dtype(f"M8[{dtype.arrow.unit}]") if isinstance(dtype, ArrowDType) else dtype


def is_zoned(dtype: DType) -> bool:
    """Whether this is a timestamp with a time zone."""
    return isinstance(dtype, ArrowDType) and dtype.kind == "M"


def to_arrow_type(dtype: DType) -> pa.DataType:
    """The Arrow type of one element. Arrow has none for complex numbers."""
    return dtype.arrow if isinstance(dtype, ArrowDType) else pa.from_numpy_dtype(dtype)


def from_arrow_type(type_: pa.DataType) -> DType:
    """The dtype for elements of an Arrow type."""
    types = pa.types
    if types.is_dictionary(type_):
        return from_arrow_type(type_.value_type)
    if types.is_boolean(type_):
        return np.dtype(bool)
    if types.is_integer(type_) or types.is_floating(type_):
        kind = "f" if types.is_floating(type_) else "i" if types.is_signed_integer(type_) else "u"
        return np.dtype(f"{kind}{type_.byte_width}")
    if type_ in (pa.string(), pa.large_string(), pa.string_view()):
        return string
    if type_ in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return binary
    if types.is_fixed_size_binary(type_):
        return binary
    if types.is_date(type_):
        return date
    if types.is_timestamp(type_):
        return _timestamp(type_.unit, type_.tz)
    raise DTypeError(f"the Arrow type {type_} has no tensor dtype; cast it to one that has")


def promote(function: str, *dtypes: DType) -> DType:
    """The dtype that holds all of `dtypes`. Python scalars among them count as weak."""
    first = dtypes[0]
    kinds = {getattr(dtype, "kind", "f") for dtype in dtypes}
    if kinds <= set(NUMERIC):
        return np.result_type(*dtypes)
    if len(kinds) == 1 and all(dtype == first for dtype in dtypes):
        return first
    if kinds == {"M"} and len({is_zoned(dtype) for dtype in dtypes}) == 1:
        common = np.result_type(*map(storage_dtype, dtypes))
        return (
            _timestamp(np.datetime_data(common)[0], first.arrow.tz) if is_zoned(first) else common
        )
    names = " and ".join(str(d) if hasattr(d, "kind") else type(d).__name__ for d in dtypes)
    fix = (
        "give both a time zone (in text, a Z or an offset), or neither"
        if kinds == {"M"}
        else "cast one with astype"
    )
    raise DTypeError(f"{function}: {names} have no common dtype; {fix}")
