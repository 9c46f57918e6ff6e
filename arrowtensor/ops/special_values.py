"""Kernels for the few functions where NumPy and the standard differ on infinities, NaN or -0.0.

Ordinary values get NumPy's results. `out` may be an input, so the special places are found first.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..memory.buffers import Array


def _has_infinity(x: Any) -> bool:
    if isinstance(x, np.ndarray):
        return x.dtype.kind == "f" and bool(np.count_nonzero(np.isinf(x)))
    return type(x) is float and math.isinf(x)


def floor_divide(a: Any, b: Any, out: Array | None = None) -> Array:
    """With an infinity on either side, the plain quotient: `inf // 2` is inf, `-1 // inf` is -0."""
    if not (_has_infinity(a) or _has_infinity(b)):
        return np.floor_divide(a, b, out=out)
    special = (abs(a) == math.inf) | (abs(b) == math.inf)
    with np.errstate(invalid="ignore"):
        result = np.asarray(np.floor_divide(a, b))
    np.divide(a, b, out=result, where=special)
    return _deliver(result, out)


def _deliver(result: Array, out: Array | None) -> Array:
    if out is None:
        return result
    np.copyto(out, result)
    return out


def expm1(x: Array, out: Array | None = None) -> Array:
    """Where a complex number is zero or not finite, `exp(x) - 1`."""
    if x.dtype.kind != "c":
        return np.expm1(x, out=out)
    special = ~np.isfinite(x) | (x == 0)
    if not special.any():
        return np.expm1(x, out=out)
    result = np.expm1(x, out=np.empty(x.shape, x.dtype), where=~special)
    result[special] = np.exp(x[special]) - 1
    return _deliver(result, out)


def tanh(x: Array, out: Array | None = None) -> Array:
    """Where the real part is infinite, the result's imaginary zero has the sign of the input's."""
    if x.dtype.kind != "c":
        return np.tanh(x, out=out)
    result = np.asarray(np.tanh(x))
    np.copysign(0, x.imag, out=result.imag, where=np.isinf(x.real))
    # Older C libraries lose the real zero beside an imaginary part that is not finite.
    np.copyto(result.real, x.real, where=x.real == 0)
    return _deliver(result, out)
