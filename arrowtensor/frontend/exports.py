"""Hands a tensor's values to Python, NumPy, Arrow, DLPack and pickle."""

from __future__ import annotations

import pickle
from typing import Any

import numpy as np
import pyarrow as pa

from ..memory import blocks, columns, dtypes, objects, ownership
from ..memory.buffers import Array
from ..memory.errors import ArgumentError, DTypeError, ShapeError
from ..memory.strings import Strings
from . import buffers, dispatch
from .tensor import Tensor


class ScalarError(ShapeError, TypeError):
    """A tensor with axes was used as one value. NumPy raises either builtin for that."""


def scalar(x: Tensor, function: str, kinds: str | None = None) -> Any:
    """The Python value of a 0-d tensor whose dtype is of those kinds."""
    array = x._array
    if array is not None and not array.shape and array.dtype.kind in (kinds or dtypes.NUMERIC):
        return array.tolist()
    x._check_open()
    if x._shape:
        fix = (
            "use &, | and ~ on masks, or any() or all()" if function == "bool" else "index it first"
        )
        raise ScalarError(f"{function}: got shape {x.shape}, needs a 0-d tensor; {fix}")
    if kinds is not None and x._dtype.kind not in kinds:
        raise DTypeError(f"{function}: cannot convert a tensor of {x._dtype}; use item()")
    return objects.to_python(x._values(), x._dtype)


def to_numpy(x: Tensor, dtype: Any, copy: bool | None) -> Array:
    """`x.__array__`."""
    block = ownership.exported(x if x._array is not None else x.collect())
    if isinstance(block, Strings):
        if copy is False:
            raise ArgumentError("strings need a copy to become an ndarray; pass copy=None")
        block = block.to_objects()
    # A view, so that the caller cannot change this tensor's shape or flags.
    return np.array(block.view(), dtype, copy=copy)


def to_arrow(x: Tensor) -> pa.Array:
    """The rows of `x`. A 0-d tensor gives one row."""
    x = x.collect()
    block = ownership.exported(x)
    block = block if x.ndim else block.reshape(1)
    array = columns.encode(block, x._dtype)
    if type(block) is np.ndarray and block.size:
        addresses = {buffer.address for buffer in array.buffers() if buffer is not None}
        if block.ctypes.data in addresses:
            ownership.hand_to_arrow(x)
    return array


def for_dlpack(x: Tensor, copy: bool | None) -> Array:
    """An array that is safe to hand to a consumer that may write to it."""
    if x._dtype.kind not in dtypes.NUMERIC:
        raise BufferError(f"DLPack has no type for {x._dtype}; use to_arrow or to_numpy")
    array = x._values()
    # PyTorch ignores the read-only flag, and aborts on a negative stride.
    is_safe = array.flags.writeable and array.flags.aligned and min(array.strides, default=0) >= 0
    if not is_safe and copy is False and not x.is_lazy:  # a plan has no memory to share
        raise BufferError(
            "this tensor's memory is read-only, reversed or unaligned, so DLPack needs a copy of it"
        )
    return array if is_safe and not copy else blocks.copy(array)


def reduce(x: Tensor, protocol: int) -> tuple[Any, ...]:
    """`x.__reduce_ex__`. From protocol 5 on, fixed-width values can travel out of band."""
    x._check_open()
    block = x._array
    if block is None:
        return dispatch.from_node, (x._node,)
    if protocol < 5 or type(block) is not np.ndarray:
        return dispatch.from_block, (block, x._dtype)
    data = ownership.pinned(buffers.as_bytes(block))
    return _unpickle, (pickle.PickleBuffer(data.data), block.shape, x._dtype)


def _unpickle(data: Any, shape: tuple[int, ...], dtype: dtypes.DType) -> Tensor:
    """In band, writable bytes arrive as a new bytearray. Others may still be the sender's."""
    block = np.ndarray(shape, dtypes.storage_dtype(dtype), data)
    return (dispatch.from_block if type(data) is bytearray else dispatch.snapshot_of)(block, dtype)
