"""Prepares the operands of an elementwise op on dates and times."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..graph import scope
from ..memory import dtypes, times
from ..memory.buffers import Array
from ..ops.elementwise import OPS
from . import conversion, dispatch
from .tensor import Tensor

_NANOSECONDS = np.dtype("M8[ns]")


def _is_time(x: Any) -> bool:
    return type(x) is Tensor and x._dtype.kind == dtypes.TEMPORAL


def _constant(block: Array, dtype: dtypes.DType) -> Tensor:
    stored = np.asarray(block, dtypes.storage_dtype(dtype))
    return conversion.as_bare(dispatch.from_block(stored, dtype))


def operands(converted: Sequence[Any], given: Sequence[Any]) -> list[Any]:
    """Operands, of which some are times. Those not given as Tensors may be ISO strings or NaT."""
    zoned = [x._dtype for x in converted if _is_time(x) and dtypes.is_zoned(x._dtype)]
    pairs = zip(converted, given, strict=True)
    result = [x if x is value or x.is_lazy else _as_time(x, zoned) for x, value in pairs]
    if any(_is_time(x) and dtypes.storage_dtype(x._dtype) == _NANOSECONDS for x in result):
        return [_within_nanoseconds(x) if _is_time(x) else x for x in result]
    return result


def _as_time(bare: Tensor, zoned: list[dtypes.DType]) -> Tensor:
    if bare._dtype == dtypes.string:
        bare = _constant(*times.from_objects(bare._array.to_objects(), None))
    if zoned and _is_time(bare) and np.isnat(bare._array).all():  # NaT is in every zone
        return _constant(bare._array, zoned[0])
    return bare


def _within_nanoseconds(x: Tensor) -> Tensor:
    """A coarser time, held to the range of nanoseconds: NumPy would let the year 9999 wrap."""
    unit = dtypes.storage_dtype(x._dtype)
    if unit == _NANOSECONDS:
        return x
    first, last = (_constant(end, x._dtype) for end in times.nanosecond_range(unit))
    is_bare = x._storage is not None and x._storage.is_bare
    with scope.scope(lazy=False):
        x = dispatch.apply(OPS["minimum"], dispatch.apply(OPS["maximum"], x, first), last)
    return conversion.as_bare(x) if is_bare else x
