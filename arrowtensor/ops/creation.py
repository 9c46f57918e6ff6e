"""Evenly spaced values, computed from row numbers so that any slice costs only itself."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..memory.buffers import Array, allocate

_FLOAT64 = np.dtype(np.float64)
_RAMP_WIDTH, _LONG_RAMP = 4096, 1 << 16


def _ramp(first: int, step: int, out: Array) -> None:
    """`np.arange` holds the GIL, so a long ramp is the sum of two short ones."""
    height = len(out) // _RAMP_WIDTH if len(out) >= _LONG_RAMP and step > 0 else 0
    done = height * _RAMP_WIDTH
    if height:
        coarse = np.arange(first, first + done * step, _RAMP_WIDTH * step, dtype=out.dtype)
        fine = (np.arange(_RAMP_WIDTH) * step).astype(out.dtype)
        np.add(coarse[:, None], fine, out[:done].reshape(height, _RAMP_WIDTH))
    if done < len(out):
        out[done:] = np.arange(first + done * step, first + len(out) * step, step, dtype=out.dtype)


def integer_steps(
    start: int, stop: int, first: int, step: int, dtype: np.dtype[Any], out: Array | None = None
) -> Array:
    """Rows `start` to `stop` of `first, first + step, ...`, all of which fit `dtype`."""
    out = allocate((stop - start,), dtype) if out is None else out
    first += start * step
    if dtype.itemsize >= 4 and max(abs(first), abs(first + len(out) * step)) < 1 << 31:
        _ramp(first, step, out)
        return out
    values = np.arange(len(out), dtype=np.uint64)  # wraps, so any step is exact
    values *= np.uint64(step % (1 << 64))
    return np.add(values, np.uint64(first % (1 << 64)), out=out, casting="unsafe")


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
