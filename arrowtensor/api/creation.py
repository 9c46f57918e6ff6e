"""Functions that make tensors. Inside a lazy scope they record, and hold no memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ..frontend import buffers, conversion, dispatch, structure
from ..frontend.conversion import TensorLike, operand
from ..frontend.naming import public
from ..frontend.tensor import Tensor
from ..graph import scope, shapes
from ..graph.generated import Generated
from ..memory import blocks, dtypes
from ..memory.buffers import allocate
from ..memory.dtypes import DType
from ..memory.errors import ArgumentError, DTypeError, RangeError, ShapeError
from ..ops.creation import even_steps, eye_rows, float_steps, integer_steps
from ..ops.manipulation import BROADCAST_TO, BROADCAST_WITH
from ..ops.rearranging import TRIANGLE
from .manipulation import broadcast_arrays

__all__ = [
    "arange",
    "asarray",
    "empty",
    "empty_like",
    "eye",
    "from_dlpack",
    "frombuffer",
    "full",
    "full_like",
    "linspace",
    "meshgrid",
    "ones",
    "ones_like",
    "tril",
    "triu",
    "zeros",
    "zeros_like",
]

ShapeLike = int | Sequence[int]


class _NoDLPackError(DTypeError, AttributeError):
    """The standard asks for an AttributeError."""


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


@public
def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A tensor over the memory of a DLPack producer, such as a PyTorch or JAX array."""
    conversion.check_device("from_dlpack", device)
    if not hasattr(x, "__dlpack__"):
        raise _NoDLPackError(
            f"from_dlpack: got {type(x).__name__}, which has no __dlpack__; use asarray"
        )
    if type(x) is Tensor:
        return x.copy() if copy else x[...]
    return conversion.asarray(np.from_dlpack(x, device=device, copy=copy), None, None)


@public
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
        Generated("arange", shape, dtype, integer_steps, (first, stride, dtype), takes_out=True)
    )


def _filled(function: str, shape: ShapeLike, value: Tensor, device: Any) -> Tensor:
    conversion.check_device(function, device)
    lengths = shapes.as_shape(function, shape, value.dtype.itemsize)
    return dispatch.apply(BROADCAST_TO, value, shape=lengths).copy()


@public
def full(shape: ShapeLike, fill_value: Any, *, dtype: DType = None, device: Any = None) -> Tensor:
    """A tensor with `fill_value` in every place."""
    return _filled("full", shape, conversion.asarray(fill_value, dtype, True), device)


@public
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


@public
def ones(shape: ShapeLike, *, dtype: DType = None, device: Any = None) -> Tensor:
    """A tensor of ones. The default dtype is float64."""
    return _filled(
        "ones", shape, conversion.asarray(1, np.float64 if dtype is None else dtype, None), device
    )


@public
def empty(shape: ShapeLike, *, dtype: DType = None, device: Any = None) -> Tensor:
    """A tensor whose values are yet to be written. The default dtype is float64."""
    dtype = dtypes.as_dtype(np.float64 if dtype is None else dtype)
    if scope.recording.get() or dtype.kind not in dtypes.INTEGER + dtypes.FLOATING:
        return zeros(shape, dtype=dtype, device=device)  # not every byte is a valid value
    conversion.check_device("empty", device)
    lengths = shapes.as_shape("empty", shape, dtype.itemsize)
    return dispatch.from_block(allocate(lengths, dtype), dtype)


def _filled_like(function: str, x: Tensor, value: Tensor, device: Any) -> Tensor:
    conversion.check_device(function, device)
    if None in x.shape:
        return dispatch.apply(BROADCAST_WITH, value, x).copy()
    return _filled(function, x.shape, value.lazy() if x.is_lazy else value, device)


@public
def full_like(
    x: TensorLike, /, fill_value: Any, *, dtype: DType = None, device: Any = None
) -> Tensor:
    """A tensor with `fill_value` in every place, and the shape, dtype and mode of `x`."""
    x = operand(x)
    value = conversion.asarray(fill_value, x.dtype if dtype is None else dtype, True)
    return _filled_like("full_like", x, value, device)


@public
def zeros_like(x: TensorLike, /, *, dtype: DType = None, device: Any = None) -> Tensor:
    """A tensor of zeros, or of empty strings, with the shape, dtype and mode of `x`."""
    x = operand(x)
    dtype = x.dtype if dtype is None else dtype
    if x.is_lazy:
        return _filled_like("zeros_like", x, zeros((), dtype=dtype), device)
    return zeros(x.shape, dtype=dtype, device=device)


@public
def ones_like(x: TensorLike, /, *, dtype: DType = None, device: Any = None) -> Tensor:
    """A tensor of ones with the shape, dtype and mode of `x`."""
    x = operand(x)
    return _filled_like("ones_like", x, ones((), dtype=x.dtype if dtype is None else dtype), device)


@public
def empty_like(x: TensorLike, /, *, dtype: DType = None, device: Any = None) -> Tensor:
    """A tensor whose values are yet to be written, with the shape, dtype and mode of `x`."""
    x = operand(x)
    if x.is_lazy:
        return zeros_like(x, dtype=dtype, device=device)
    return empty(x.shape, dtype=x.dtype if dtype is None else dtype, device=device)


def _numeric_dtype(function: str, dtype: DType, default: DType) -> np.dtype[Any]:
    dtype = dtypes.as_dtype(default if dtype is None else dtype)
    if dtype.kind not in dtypes.NUMERIC:
        raise DTypeError(f"{function}: got dtype {dtype}, needs a numeric one")
    return dtype


@public
def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DType = None,
    device: Any = None,
) -> Tensor:
    """A matrix with ones on its `k`th diagonal. A positive `k` is above the main one."""
    conversion.check_device("eye", device)
    dtype, k = _numeric_dtype("eye", dtype, np.float64), shapes.as_int("eye", "k", k)
    shape = shapes.as_shape("eye", (n_rows, n_rows if n_cols is None else n_cols), dtype.itemsize)
    arguments = (shape[1], k, dtype)
    return dispatch.generate(Generated("eye", shape, dtype, eye_rows, arguments, is_sparse=True))


@public
def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DType = None,
    device: Any = None,
    endpoint: bool = True,
) -> Tensor:
    """`num` evenly spaced values from `start` to `stop`, which is the last one if `endpoint`."""
    conversion.check_device("linspace", device)
    ends = [end.item() if hasattr(end, "item") else end for end in (start, stop)]
    if not all(isinstance(end, int | float | complex) for end in ends):
        raise DTypeError(f"linspace: start and stop must be numbers, got {start!r} and {stop!r}")
    is_complex = any(isinstance(end, complex) for end in ends)
    dtype = _numeric_dtype("linspace", dtype, np.complex128 if is_complex else np.float64)
    if is_complex and dtype.kind != "c":
        raise DTypeError(f"linspace: got complex ends and dtype {dtype}, needs a complex dtype")
    shape = shapes.as_shape("linspace", shapes.as_int("linspace", "num", num), dtype.itemsize)
    arguments = (*map(complex, ends), shape[0] - bool(endpoint), dtype)
    return dispatch.generate(Generated("linspace", shape, dtype, even_steps, arguments))


@public
def meshgrid(*arrays: TensorLike, indexing: Literal["xy", "ij"] = "xy") -> tuple[Tensor, ...]:
    """For each vector, its values on the grid that they all span.

    With `"ij"`, vector i runs along axis i. With `"xy"`, the first two axes are swapped.
    """
    if indexing not in ("xy", "ij"):
        raise ArgumentError(f"meshgrid: got indexing={indexing!r}, needs 'xy' or 'ij'")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    vectors = [
        operand(array).ravel()[tuple(slice(None) if i == axis else None for i in range(len(axes)))]
        for array, axis in zip(arrays, axes, strict=True)
    ]
    return tuple(grid.copy() for grid in broadcast_arrays(*vectors))


def _triangle(function: str, x: Tensor, k: int) -> Tensor:
    if x.ndim < 2:
        raise ShapeError(f"{function}: got shape {x.shape}, needs at least 2 axes")
    k = max(-(1 << 62), min(shapes.as_int(function, "k", k), 1 << 62))
    rows = [structure.positions(x)] if x.ndim == 2 else []
    return dispatch.apply(TRIANGLE, x, *rows, k=k, lower=function == "tril")


@public
def tril(x: TensorLike, /, *, k: int = 0) -> Tensor:
    """Each matrix with zeros above its `k`th diagonal."""
    return _triangle("tril", operand(x), k)


@public
def triu(x: TensorLike, /, *, k: int = 0) -> Tensor:
    """Each matrix with zeros below its `k`th diagonal."""
    return _triangle("triu", operand(x), k)
