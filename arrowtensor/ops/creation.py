"""Evenly spaced values, computed from row numbers so that any slice costs only itself."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..memory.buffers import Array


def integer_steps(start: int, stop: int, first: int, step: int, dtype: np.dtype[Any]) -> Array:
    """Rows `start` to `stop` of `first, first + step, ...`, all of which fit `dtype`."""
    first += start * step
    if dtype.itemsize >= 4 and max(abs(first), abs(first + (stop - start) * step)) < 1 << 31:
        return np.arange(first, first + (stop - start) * step, step, dtype=dtype)
    values = np.arange(stop - start, dtype=np.uint64)  # wraps, so any step is exact
    values *= np.uint64(step % (1 << 64))
    values += np.uint64(first % (1 << 64))
    return values.astype(dtype)


def float_steps(start: int, stop: int, first: float, step: float, dtype: np.dtype[Any]) -> Array:
    """Rows `start` to `stop` of `first + row * step`, computed in double precision."""
    values = np.arange(start, stop, dtype=np.float64)
    values *= step
    values += first
    return values.astype(dtype, copy=False)
