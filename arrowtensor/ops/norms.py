"""Reductions of magnitudes. The 2-norm is a dot product instead."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..memory.buffers import Array
from .reductions import Axes, inexact, reduce, reduction, wide


def norm_dtype(dtype: np.dtype[Any], **params: Any) -> np.dtype[Any]:
    """The dtype of a norm of values of `dtype`."""
    return np.finfo(inexact(dtype)).dtype


def _magnitudes(x: Array) -> Array:
    return np.asarray(np.abs(x.astype(inexact(x.dtype), copy=False)))


def _powers(x: Array, axes: Axes, order: float) -> Array:
    sizes = _magnitudes(x)
    if order != 1:
        sizes = sizes.astype(np.promote_types(sizes.dtype, np.float32), copy=False)
        with np.errstate(divide="ignore"):  # a zero makes a norm of negative order zero
            sizes **= order
    return reduce(np.add, sizes, axes, wide(sizes.dtype))


def _largest(x: Array, axes: Axes) -> Array:
    sizes = _magnitudes(x)
    return reduce(np.maximum, sizes, axes) if x.size else sizes.sum(axes, keepdims=True)


POWER_NORM = reduction(
    "vector_norm", norm_dtype, _powers, np.add, lambda state, order: state ** (1 / order)
)
# It is zero if there are no values.
LARGEST = reduction("largest magnitude", norm_dtype, _largest, np.maximum)
SMALLEST = reduction(
    "smallest magnitude",
    norm_dtype,
    lambda x, axes: reduce(np.minimum, _magnitudes(x), axes),
    np.minimum,
    needs_values=True,
)
