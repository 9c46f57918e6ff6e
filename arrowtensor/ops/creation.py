"""Evenly spaced values, computed from row numbers so that any slice costs only itself."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..memory.buffers import Array, allocate

_FLOAT64 = np.dtype(np.float64)
_RAMP_WIDTH = 4096


def _ramp(first: int, count: int, step: int, dtype: np.dtype[Any]) -> Array:
    """`np.arange` holds the GIL, so a long ramp is the sum of two short ones."""
    last = first + count * step
    if count < _RAMP_WIDTH**2 // 64 or step < 0:
        return np.arange(first, last, step, dtype=dtype)
    coarse = np.arange(first, last, _RAMP_WIDTH * step, dtype=dtype)
    fine = (np.arange(_RAMP_WIDTH) * step).astype(dtype)
    return np.add(coarse[:, None], fine, allocate((len(coarse), len(fine)), dtype)).ravel()[:count]


def integer_steps(start: int, stop: int, first: int, step: int, dtype: np.dtype[Any]) -> Array:
    """Rows `start` to `stop` of `first, first + step, ...`, all of which fit `dtype`."""
    first += start * step
    if dtype.itemsize >= 4 and max(abs(first), abs(first + (stop - start) * step)) < 1 << 31:
        return _ramp(first, stop - start, step, dtype)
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


def even_steps(
    start: int, stop: int, first: complex, last: complex, steps: int, dtype: np.dtype[Any]
) -> Array:
    """Rows `start` to `stop` of values that go from `first` to exactly `last` in `steps` steps."""
    if dtype.kind == "c":
        values = np.empty(stop - start, dtype)
        values.real = even_steps(start, stop, first.real, last.real, steps, _FLOAT64)
        values.imag = even_steps(start, stop, first.imag, last.imag, steps, _FLOAT64)
        return values
    low, high = first.real, last.real
    if math.isinf(high - low) and math.isfinite(low) and math.isfinite(high):
        return (2 * even_steps(start, stop, low / 2, high / 2, steps, _FLOAT64)).astype(dtype)
    values = float_steps(start, stop, low, (high - low) / max(steps, 1), _FLOAT64)
    if start <= steps < stop and steps:
        values[steps - start] = high
    if start == 0 < stop:
        values[0] = low
    return (np.floor(values) if dtype.kind in "iu" else values).astype(dtype, copy=False)


def eye_rows(start: int, stop: int, width: int, k: int, dtype: np.dtype[Any]) -> Array:
    """Rows `start` to `stop` of a matrix with ones on its `k`th diagonal."""
    return np.eye(stop - start, width, k + start, dtype)
