"""What code written for any array library can ask about this one."""

from __future__ import annotations

from typing import Any

from ..frontend.conversion import check_device
from ..frontend.tensor import DEVICE
from ..graph import scope
from ..graph.shapes import MAX_RANK
from ..memory.dtypes import NUMERIC_DTYPES, DType
from .data_types import complex128, float16, float64, int64, isdtype

__all__ = ["__array_namespace_info__"]


class Info:
    """The capabilities, devices and dtypes of the library."""

    def capabilities(self) -> dict[str, Any]:
        """The optional features. Inside a lazy scope, a length that depends on data is None."""
        return {
            "boolean indexing": True,
            "data-dependent shapes": not scope.recording.get(),
            "max dimensions": MAX_RANK,
        }

    def default_device(self) -> str:
        """The CPU."""
        return DEVICE

    def devices(self) -> tuple[str, ...]:
        """The CPU alone."""
        return (DEVICE,)

    def default_dtypes(self, *, device: Any = None) -> dict[str, DType]:
        """The dtype that each kind of Python number, and an index, takes by default."""
        check_device("default_dtypes", device)
        return {
            "real floating": float64,
            "complex floating": complex128,
            "integral": int64,
            "indexing": int64,
        }

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, DType]:
        """The standard's dtypes by name: all, or those of a `kind` as `isdtype` takes it."""
        check_device("dtypes", device)
        return {
            dtype.name: dtype
            for dtype in NUMERIC_DTYPES
            if dtype != float16 and (kind is None or isdtype(dtype, kind))
        }


def __array_namespace_info__() -> Info:
    """An object that tells the capabilities, devices and dtypes of the library."""
    return Info()
