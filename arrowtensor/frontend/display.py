"""How tensors print. Nothing here computes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..memory import columns, dtypes
from ..memory.errors import ArrowTensorError
from .tensor import Tensor


def values_text(x: Tensor, prefix: str = "", width: int | None = None) -> str:
    """An eager tensor's values, shortened as NumPy shortens them."""
    block = x._array
    formatter: Any = None
    if dtypes.is_zoned(x._dtype):
        formatter = {"datetime": lambda time: f"'{np.datetime_as_string(time, timezone='UTC')}'"}
    elif x._dtype.kind in dtypes.TEXT:
        formatter = {"all": lambda place: repr(x._array.element(place))}
        block = np.arange(block.size).reshape(block.shape)
    return np.array2string(block, width, separator=", ", prefix=prefix, formatter=formatter)


def column_type(data: Tensor) -> str:
    """A Table column's dtype and row shape, or its Arrow type where that declares neither."""
    shape: Any
    dtype, shape = data.dtype, data.shape[1:]
    if isinstance(dtype, columns.RawType):
        try:
            dtype, shape = columns.declared(dtype)
        except ArrowTensorError:  # no tensor
            return str(dtype)
        if shape is None:
            return str(data.dtype)
    return f"{dtype} {tuple(shape)}" if shape else str(dtype)


def scalar_text(x: Tensor) -> str:
    """`str(x)` of an eager 0-d tensor. NumPy's has the digits that the dtype needs, and no more."""
    return str(x._array[()] if x._dtype.kind in dtypes.NUMERIC else x.item())


def tensor_text(x: Tensor) -> str:
    """`repr(x)`."""
    shown = "closed" if x.closed else "lazy" if x.is_lazy else values_text(x, "Tensor(")
    return f"Tensor({shown}, shape={x.shape}, dtype={x.dtype})"
