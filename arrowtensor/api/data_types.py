"""The dtypes, and the functions that convert and compare them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..frontend.conversion import TensorLike, check_device, operand
from ..frontend.tensor import Tensor
from ..memory.dtypes import DType

bool_ = np.dtype(np.bool_)
int8, int16, int32, int64 = (np.dtype(f"i{size}") for size in (1, 2, 4, 8))
uint8, uint16, uint32, uint64 = (np.dtype(f"u{size}") for size in (1, 2, 4, 8))
float16, float32, float64 = (np.dtype(f"f{size}") for size in (2, 4, 8))
complex64, complex128 = np.dtype("c8"), np.dtype("c16")


def astype(x: TensorLike, dtype: DType, /, *, copy: bool = True, device: Any = None) -> Tensor:
    """The values as another dtype. With `copy=False`, `x` itself if it already has it."""
    check_device("astype", device)
    return operand(x).astype(dtype, copy=copy)
