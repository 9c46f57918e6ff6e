"""Functions that make tensors. Inside a lazy scope they record, and hold no memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..frontend import buffers, conversion, dispatch
from ..frontend.tensor import Tensor
from ..graph import scope, shapes
from ..graph.generated import Generated
from ..memory import blocks, dtypes
from ..memory.dtypes import DType
from ..memory.errors import ArgumentError, DTypeError, RangeError
from ..ops.creation import float_steps, integer_steps
from ..ops.manipulation import BROADCAST_TO

ShapeLike = int | Sequence[int]


def asarray(
    obj: Any, /, *, dtype: DType = None, device: Any = None, copy: bool | None = None
) -> Tensor:
    """A tensor for a scalar, nested sequences, an array, a buffer, or Arrow or DLPack data.

    It shares `obj`'s memory where the layout allows, and a Tensor comes back as itself.
    `copy=True` always copies, and `copy=False` raises where a copy is needed.
    """
    conversion.check_device("asarray", device)
    return conversion.asarray(obj, dtype, copy)


def frombuffer(
    buffer: Any, dtype: DType, shape: ShapeLike, *, offset: int = 0, copy: bool | None = None
) -> Tensor:
    """A tensor over the bytes of `buffer` from `offset` on, which must hold exactly `shape`.

    Strings and bytes are read from TensorFlow's portable layout, and copied.
    """
    tensor = buffers.frombuffer(buffer, dtype, shape, offset, copy)
    return tensor.lazy() if scope.recording.get() else tensor


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DType = None,
    device: Any = None,
) -> Tensor:
    """Values from `start` up to but not including `stop`, `step` apart."""
    conversion.check_device("arange", device)
    given = (0, start, step) if stop is None else (start, stop, step)
    numbers = [value.item() if hasattr(value, "item") else value for value in given]
    if not all(isinstance(number, int | float) for number in numbers):
        raise DTypeError(f"arange: start, stop and step must be real numbers, got {given}")
    first, last, stride = numbers
    if not stride or not all(map(math.isfinite, numbers)):
        raise ArgumentError(f"arange: got {given}, needs finite numbers and a step that is not 0")
    is_whole = all(isinstance(number, int) for number in numbers)
    dtype = dtypes.as_dtype(dtype if dtype is not None else np.int64 if is_whole else np.float64)
    if dtype.kind not in dtypes.INTEGER + dtypes.FLOATING:
        raise DTypeError(f"arange: got dtype {dtype}, needs an integer or float one")
    count = max(-((first - last) // stride) if is_whole else math.ceil((last - first) / stride), 0)
    shape = shapes.as_shape("arange", count, dtype.itemsize)
    if not is_whole or dtype.kind in dtypes.FLOATING:
        stride = (float(first) + stride) - first  # as NumPy steps
        return dispatch.generate(
            Generated("arange", shape, dtype, float_steps, (first, stride, dtype))
        )
    limits = np.iinfo(dtype)
    if count and not all(
        limits.min <= end <= limits.max for end in (first, first + (count - 1) * stride)
    ):
        raise RangeError(f"arange: values from {first} to {last} do not fit {dtype}")
    return dispatch.generate(
        Generated("arange", shape, dtype, integer_steps, (first, stride, dtype))
    )


def _filled(function: str, shape: ShapeLike, value: Tensor, device: Any) -> Tensor:
    conversion.check_device(function, device)
    lengths = shapes.as_shape(function, shape, value.dtype.itemsize)
    return dispatch.apply(BROADCAST_TO, value, shape=lengths).copy()


def full(shape: ShapeLike, fill_value: Any, *, dtype: DType = None, device: Any = None) -> Tensor:
    """A tensor with `fill_value` in every place."""
    return _filled("full", shape, conversion.asarray(fill_value, dtype, True), device)


def zeros(shape: ShapeLike, *, dtype: DType = None, device: Any = None) -> Tensor:
    """A tensor of zeros, or of empty strings. The default dtype is float64."""
    dtype = dtypes.as_dtype(np.float64 if dtype is None else dtype)
    if scope.recording.get():
        return _filled("zeros", shape, dispatch.from_block(blocks.zeros((), dtype), dtype), device)
    conversion.check_device("zeros", device)
    # The system zeroes these pages only when they are first used.
    return dispatch.from_block(
        blocks.zeros(shapes.as_shape("zeros", shape, dtype.itemsize), dtype), dtype
    )


def ones(shape: ShapeLike, *, dtype: DType = None, device: Any = None) -> Tensor:
    """A tensor of ones. The default dtype is float64."""
    return _filled(
        "ones", shape, conversion.asarray(1, np.float64 if dtype is None else dtype, None), device
    )
