"""Answers NumPy's own functions and ufuncs when they are given a Tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..ops.elementwise import OPS
from . import dispatch, structure

_BY_UFUNC: dict[Any, Any] = {op.kernel: op for op in OPS.values()}


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Any, kwargs: dict[str, Any]) -> Any:
    """`Tensor.__array_ufunc__`."""
    if method != "__call__" or kwargs:
        return NotImplemented
    if ufunc is np.matmul:
        return structure.matmul(*inputs)
    if ufunc not in _BY_UFUNC:
        return NotImplemented
    return (dispatch.unary if ufunc.nin == 1 else dispatch.binary)(_BY_UFUNC[ufunc], *inputs)


def call_function(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """`Tensor.__array_function__`."""
    return NotImplemented
