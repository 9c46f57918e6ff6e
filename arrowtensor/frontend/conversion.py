"""Whatever users pass, as a Tensor: no copy where the layout allows."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from ..graph import scope
from ..memory import columns, dtypes, imports, objects
from ..memory.buffers import Block
from ..memory.errors import ArgumentError, DTypeError, LazyError, ShapeError
from ..memory.ownership import Owner, Storage, is_writable, read_only
from ..ops.manipulation import STACK
from . import dispatch, temporal
from .tensor import DEVICE, Tensor

# A Tensor, an ndarray, a Python scalar, or anything else that `asarray` takes.
TensorLike: TypeAlias = Tensor | Any

_PYTHON_VALUES = (int, float, complex, str, bytes, datetime.date, np.generic, *objects.SEQUENCES)
_WEAKER_KINDS = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc", "M": "MT"}
_PROTOCOLS = ("__array__", "__dlpack__", "__arrow_c_array__", "__arrow_c_stream__")


def check_device(function: str, device: Any) -> None:
    """Check a `device` argument."""
    if device is not None and not (isinstance(device, str) and device == DEVICE):
        raise ArgumentError(f"{function}: got the device {device!r}; the only one is {DEVICE!r}")


def is_operand(value: Any) -> bool:
    """Whether an operator should take `value`, rather than leave the operation to it."""
    return type(value) is Tensor or isinstance(value, _PYTHON_VALUES) or is_array(value)


def is_array(value: Any) -> bool:
    """Whether `value` is a Tensor, or another library's array."""
    return any(hasattr(type(value), name) for name in _PROTOCOLS)


def operand(value: Any) -> Tensor:
    """A function's tensor argument. A plan that records a bare array keeps a copy of it."""
    if type(value) is Tensor:
        return value
    tensor, _ = convert(value, None)
    return tensor if tensor._array is None or is_arrow(value) else as_bare(tensor)


def operands(function: str, values: Any) -> list[Tensor]:
    """A function's argument that is a sequence of tensors."""
    if not isinstance(values, Iterable):
        raise DTypeError(f"{function}: got {type(values).__name__}, needs a list of tensors")
    tensors = [operand(value) for value in values]
    if not tensors:
        raise ShapeError(f"{function}: needs at least one tensor")
    return tensors


def as_bare(tensor: Tensor) -> Tensor:
    """`tensor`, marked as made for one call: a plan copies it, and knows it by its values."""
    (tensor._storage or Storage(tensor, Owner.TENSOR)).is_bare = True
    return tensor


def operand_as(value: Any, dtype: dtypes.DType) -> Tensor:
    """An operand, where Python values take `dtype` if they are of its kind or a lower one."""
    tensor = operand(value)
    if tensor._dtype is dtype:
        return tensor
    is_weak = isinstance(value, _PYTHON_VALUES) and not isinstance(value, np.generic)
    if is_weak and (tensor.size == 0 or tensor._dtype.kind in _WEAKER_KINDS.get(dtype.kind, "")):
        return convert(value, dtype)[0].astype(dtype, copy=False)
    return tensor


def elementwise_operands(*values: Any) -> list[Any]:
    """Operands for an elementwise op. Python numbers stay as they are, and so promote weakly."""
    converted = [x if type(x) in dispatch.SCALARS else operand(x) for x in values]
    tensors = [x for x in converted if type(x) is Tensor]
    if not tensors:
        return [operand(values[0]), *values[1:]]
    if any(x._dtype.kind == dtypes.TEMPORAL for x in tensors):
        return temporal.operands(converted, values)
    return converted


def asarray(value: Any, dtype: dtypes.DType | None, copy: bool | None) -> Tensor:
    """`at.asarray`."""
    is_plain = type(value) is np.ndarray and dtype is None and not copy
    if is_plain and dtypes.is_native(value.dtype) and not scope.recording.get():
        return lend(value, value.dtype)
    dtype = None if dtype is None else dtypes.as_dtype(dtype)
    tensor, is_new = (value, False) if type(value) is Tensor else convert(value, dtype)
    tensor._check_open()
    casts = dtype is not None and dtype != tensor._dtype
    if copy is False and (is_new or casts):
        raise ArgumentError(
            f"asarray: this {type(value).__name__} needs a copy to become a tensor of "
            f"{tensor._dtype if dtype is None else dtype}; pass copy=None to allow one"
        )
    if casts or (copy and not is_new):
        with scope.scope(lazy=False):  # a recorded copy would still follow the caller's writes
            tensor = tensor.astype(tensor._dtype if dtype is None else dtype)
    return tensor.lazy() if scope.recording.get() and tensor is not value else tensor


def convert(value: Any, dtype: dtypes.DType | None, depth: int = 0) -> tuple[Tensor, bool]:
    """A tensor for anything but a Tensor, and whether its values had to be copied."""
    if isinstance(value, np.ndarray):
        block, found = objects.from_ndarray(value, dtype)
        if block is value or (type(block) is np.ndarray and np.may_share_memory(block, value)):
            return lend(block, found), False
        return dispatch.from_block(block, found), True
    if isinstance(value, _PYTHON_VALUES):
        if isinstance(value, list | tuple) and _holds_tensors(value):
            return _stack_nested(value, dtype, depth + 1), True
        return dispatch.from_block(*objects.from_python(value, dtype)), True
    if is_arrow(value):
        return from_arrow(value)
    return convert(_as_ndarray(value), dtype)


def lend(array: Block, dtype: dtypes.DType) -> Tensor:
    """A tensor over the caller's memory, which writes reach if it is writable."""
    owner = Owner.CALLER if array.flags.writeable else Owner.BORROWED
    return dispatch.from_block(array.view(), dtype, owner)


def reinterpret(x: Tensor, dtype: dtypes.DType) -> Tensor:
    """`x.view`."""
    dtype = dtypes.as_dtype(dtype)
    if dtype == x._dtype:
        return x[...]
    x._check_open()
    if x._dtype.kind not in dtypes.NUMERIC or dtype.kind not in dtypes.NUMERIC:
        raise DTypeError(f"view: got {x._dtype} and {dtype}, needs numeric dtypes; use astype")
    if x.is_lazy:
        raise LazyError(
            f"view: a lazy tensor has no bytes to read as {dtype}; call collect() first, or "
            "convert its values with astype"
        )
    try:
        view = dispatch.view_of(x, x._array.view(dtype))
    except ValueError:
        raise ShapeError(
            f"view: got {x._dtype} of shape {x.shape}, needs a contiguous last axis whose bytes "
            f"make whole {dtype} elements; copy or reshape it first"
        ) from None
    view._dtype = dtype
    return view


def _holds_tensors(items: list[Any] | tuple[Any, ...]) -> bool:
    return type(objects.first_leaf(items)) is Tensor or Tensor in set(map(type, items))


def _stack_nested(items: Any, dtype: dtypes.DType | None, depth: int) -> Tensor:
    objects.check_depth(depth)
    parts = [x if type(x) is Tensor else as_bare(convert(x, dtype, depth)[0]) for x in items]
    try:
        return dispatch.apply(STACK, *parts, axis=0)
    except ShapeError as error:
        raise ShapeError(f"asarray: the nested items differ in shape ({error})") from None


def is_arrow(value: Any) -> bool:
    """Whether `value` is an Arrow column or scalar, or best taken as one."""
    if isinstance(value, pa.Array | pa.ChunkedArray | pa.Scalar):
        return True
    # A frame is a matrix, and pandas would turn its NaNs into nulls.
    is_numpy_backed = isinstance(getattr(value, "dtype", None), np.dtype)
    has_capsule = hasattr(value, "__arrow_c_array__") or hasattr(value, "__arrow_c_stream__")
    return has_capsule and not is_numpy_backed and not hasattr(value, "columns")


def _as_ndarray(value: Any) -> Any:
    if hasattr(value, "__dlpack__"):
        try:
            return np.from_dlpack(value)
        except (BufferError, RuntimeError) as error:
            raise DTypeError(f"asarray: cannot take this {type(value).__name__}: {error}") from None
    if hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
        return np.asarray(value)
    try:
        return np.asarray(memoryview(value))
    except (TypeError, ValueError):
        raise DTypeError(
            f"asarray: got {type(value).__name__}, needs a number, a string, nested sequences of "
            "those, an array, a buffer, or an Arrow or DLPack producer"
        ) from None


def from_arrow(value: Any) -> tuple[Tensor, bool]:
    """A tensor for an Arrow array or scalar, and whether its values had to be copied."""
    if isinstance(value, pa.Scalar):
        return from_arrow(pa.repeat(value, 1))[0][0], True
    column = value if isinstance(value, columns.RawColumn) else imports.import_arrow(value)
    if not isinstance(column, columns.RawColumn):
        raise DTypeError("asarray: got a table, needs one column; use at.Table(table)[name]")
    dtype = columns.declared(column.dtype)[0]
    block = columns.decode(column, dtype, imports.row_shape(column.dtype, [column]))
    if is_writable(block):
        return dispatch.from_block(block, dtype), True
    return dispatch.from_block(read_only(block), dtype, Owner.BORROWED), False
