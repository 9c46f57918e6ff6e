"""Fourier transforms along one axis: Whole along the rows, else a Map."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..graph.op import Op
from ..graph.shapes import UNKNOWN, Length, Spec, replaced
from ..memory.buffers import Array, Block, allocate
from ..memory.errors import ShapeError
from .laws import same_spec, split_other_axes, untranspose_along_axes


def _declare(name: str, *, takes_half: bool = False, gives_half: bool = False) -> Op:
    """Real values have a symmetric transform, of which only the first half is kept."""

    def infer(x: Any, n: int | None, axis: int, norm: str) -> Spec:
        length = x.shape[axis] if n is None else n
        if type(length) is Length:
            length = UNKNOWN if takes_half or gives_half else length
        else:
            length = 2 * (length - 1) if takes_half and n is None else length
            if length < 1:
                raise ShapeError(
                    f"{name}: got {length} points along axis {axis} of shape {x.shape}, "
                    "needs at least 1; pass a longer input or n"
                )
            length = length // 2 + 1 if gives_half else length
        dtype = np.finfo(x.dtype).dtype if takes_half else np.result_type(x.dtype, np.complex64)
        return Spec(replaced(x.shape, axis, length), dtype)

    def kernel(x: Array, n: int | None, axis: int, norm: str, out: Array | None = None) -> Array:
        out = allocate(*infer(x, n, axis, norm)) if out is None else out
        result = getattr(np.fft, name)(x, n, axis, norm, out=out)
        if result is not out:  # `hfft` ignores `out`
            out[...] = result
        return out

    return Op(
        name, infer, kernel, split_other_axes, takes_out=True, untranspose=untranspose_along_axes
    )


FFT, IFFT = _declare("fft"), _declare("ifft")
RFFT, IHFFT = _declare("rfft", gives_half=True), _declare("ihfft", gives_half=True)
IRFFT, HFFT = _declare("irfft", takes_half=True), _declare("hfft", takes_half=True)


def _shift(x: Block, axes: tuple[int, ...], sign: int) -> Block:
    return np.roll(x, [sign * (x.shape[axis] // 2) for axis in axes], axes)


# A roll by half of each length, which need not be known.
SHIFT = Op("fftshift", same_spec, _shift, split_other_axes)


def frequencies(start: int, stop: int, n: int, wrap: int, step: float, dtype: Any) -> Array:
    """Rows `start` to `stop` of the multiples of `step`, less `n` steps from row `wrap` on."""
    values = np.arange(start, stop, dtype=np.float64)
    values[max(wrap - start, 0) :] -= n
    values *= step
    return values.astype(dtype, copy=False)
