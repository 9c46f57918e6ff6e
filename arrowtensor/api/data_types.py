"""The dtypes, and the functions that convert and compare them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..frontend.conversion import TensorLike, check_device, operand
from ..frontend.dispatch import SCALARS
from ..frontend.naming import public
from ..frontend.tensor import Tensor
from ..memory import dtypes
from ..memory.dtypes import DType
from ..memory.errors import ArgumentError, DTypeError

__all__ = [
    "astype",
    "can_cast",
    "complex64",
    "complex128",
    "finfo",
    "float16",
    "float32",
    "float64",
    "iinfo",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
    "result_type",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]


class _Float64:
    """NumPy's float64 dtype, except that it does not equal None.

    NumPy reads None as "the default dtype" even in a comparison, which misleads code written for
    the standard that compares an optional dtype with `xp.float64`.
    """

    dtype = np.dtype(np.float64)  # NumPy takes any object that has this as a dtype

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # Unless `isinstance` takes this for a dtype, `np.isdtype` silently answers False.
        return type(self.dtype)

    def __eq__(self, other: object) -> bool:
        return other is not None and self.dtype == other

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.dtype, name)

    def __repr__(self) -> str:
        return repr(self.dtype)

    def __str__(self) -> str:
        return str(self.dtype)

    def __reduce__(self) -> str:
        return "float64"


bool_ = np.dtype(np.bool_)
int8, int16, int32, int64 = (np.dtype(f"i{size}") for size in (1, 2, 4, 8))
uint8, uint16, uint32, uint64 = (np.dtype(f"u{size}") for size in (1, 2, 4, 8))
float16, float32 = np.dtype("f2"), np.dtype("f4")
float64: DType = _Float64()
complex64, complex128 = np.dtype("c8"), np.dtype("c16")

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


@dataclass(frozen=True)
class FloatInfo:
    """The limits of a float dtype."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType

    @property
    def tiny(self) -> float:
        """NumPy's name for `smallest_normal`."""
        return self.smallest_normal


@dataclass(frozen=True)
class IntegerInfo:
    """The limits of an integer dtype."""

    bits: int
    max: int
    min: int
    dtype: DType


@public
def astype(x: TensorLike, dtype: DType, /, *, copy: bool = True, device: Any = None) -> Tensor:
    """The values as another dtype. With `copy=False`, `x` itself if it already has it."""
    check_device("astype", device)
    return operand(x).astype(dtype, copy=copy)


def _dtype_of(value: Any) -> DType:
    """A dtype, given itself or an array that has it."""
    is_array = isinstance(value, Tensor | np.ndarray | np.generic)
    return dtypes.as_dtype(value.dtype if is_array else value)


@public
def can_cast(from_: DType | Tensor, to: DType, /) -> bool:
    """Whether promoting the two dtypes gives `to`."""
    source, target = _dtype_of(from_), dtypes.as_dtype(to)
    try:
        return dtypes.promote("can_cast", target, source) == target
    except DTypeError:
        return False


@public
def finfo(type: DType | Tensor, /) -> FloatInfo:
    """The limits of a float dtype, or of the parts of a complex one."""
    dtype = _dtype_of(type)
    if dtype.kind not in dtypes.FLOATING:
        raise DTypeError(f"finfo: got dtype {dtype}, needs a float one; for integers use iinfo")
    info = np.finfo(dtype)
    eps, most, least = float(info.eps), float(info.max), float(info.smallest_normal)
    return FloatInfo(info.bits, eps, most, -most, least, info.dtype)


@public
def iinfo(type: DType | Tensor, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    dtype = _dtype_of(type)
    if dtype.kind not in dtypes.INTEGER:
        raise DTypeError(f"iinfo: got dtype {dtype}, needs an integer one; for floats use finfo")
    info = np.iinfo(dtype)
    return IntegerInfo(info.bits, info.max, info.min, dtype)


@public
def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> bool:
    """Whether `dtype` is `kind`: a dtype, a name such as `"real floating"`, or any in a tuple."""
    dtype = dtypes.as_dtype(dtype)
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return dtype == dtypes.as_dtype(kind)
    if kind not in _KINDS:
        raise ArgumentError(f"isdtype: got the kind {kind!r}, needs a dtype or one of {[*_KINDS]}")
    return dtype.kind in _KINDS[kind]


@public
def result_type(*arrays_and_dtypes: Tensor | DType | complex) -> DType:
    """The dtype that an op on these tensors, dtypes and Python numbers gives."""
    if not arrays_and_dtypes:
        raise ArgumentError("result_type: needs at least one tensor or dtype")
    given = (each if type(each) in SCALARS else _dtype_of(each) for each in arrays_and_dtypes)
    return dtypes.promote("result_type", *given)
