"""Ops that only NumPy's own functions reach, when they are called on tensors."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from ..graph.op import Op
from ..graph.shapes import Spec, require
from ..memory import dtypes
from ..memory.buffers import Array
from .elementwise import declare, infer_numeric


def _infer_ufunc(*operands: Any, ufunc: np.ufunc, **settings: Any) -> Spec:
    spec = infer_numeric(ufunc.__name__, functools.partial(ufunc, **settings), *operands)
    return Spec(spec.shape, dtypes.as_dtype(spec.dtype))


def _call_ufunc(*operands: Any, ufunc: np.ufunc, **settings: Any) -> Array:
    return ufunc(*operands, **settings)


# Any elementwise ufunc with one result, such as `np.cbrt` or `scipy.special.erf`.
UFUNC = declare("ufunc", _call_ufunc, _infer_ufunc)


def _round_to(x: Array, decimals: int, out: Array | None = None) -> Array:
    return np.round(x, decimals, out)


def _infer_round_to(x: Any, decimals: int) -> Spec:
    return infer_numeric("round", functools.partial(_round_to, decimals=decimals), x)


ROUND_TO = declare("round to decimals", _round_to, _infer_round_to)


def _infer_row_order(x: Any) -> Spec:
    require("unique", x, dtypes.NUMERIC + dtypes.TEMPORAL, "numbers or dates to sort slices")
    return Spec(x.shape[:1], np.dtype(np.int64))


def _row_order(x: Array) -> Array:
    columns = x.reshape(len(x), math.prod(x.shape[1:])).T
    return np.lexsort(columns[::-1]) if len(columns) else np.arange(len(x))


# The row numbers that sort the rows as words are sorted.
ROW_ORDER = Op("order rows", _infer_row_order, _row_order)
