"""Discrete Fourier transforms. They keep their input's precision, and stream unless along axis 0.

`n`, or `s` for several axes, cuts the input or pads it with zeros. `norm` says which direction is
divided by the number of points: `"backward"`, `"forward"`, or both by its root, `"ortho"`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from ..frontend import dispatch
from ..frontend.conversion import TensorLike, check_device, operand
from ..frontend.naming import public
from ..frontend.tensor import Tensor
from ..graph import shapes
from ..graph.generated import Generated
from ..graph.op import Op
from ..memory import dtypes
from ..memory.dtypes import DType
from ..memory.errors import ArgumentError, DTypeError
from ..ops import fft as ops
from ..ops.contractions import computing_dtype
from ..ops.reductions import inexact

__all__ = [
    "fft",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfftn",
    "rfft",
    "rfftfreq",
    "rfftn",
]

Norm = Literal["backward", "ortho", "forward"] | None
Ints = Sequence[int] | None


def _transform(op: Op, value: TensorLike, n: int | None, axis: int, norm: Norm) -> Tensor:
    x, is_real = operand(value), op in (ops.RFFT, ops.IHFFT)
    kinds, what = (dtypes.REAL, "real numbers") if is_real else (dtypes.NUMERIC, "numbers")
    shapes.require(op.name, x, kinds, what)
    if norm not in ("backward", "ortho", "forward", None):
        raise ArgumentError(f"{op.name}: got norm={norm!r}, needs 'backward', 'ortho' or 'forward'")
    n = None if n is None else shapes.as_int(op.name, "n", n)
    axis = shapes.as_axis(op.name, axis, x.ndim)
    x = x.astype(computing_dtype(inexact(x.dtype)), copy=False)
    return dispatch.apply(op, x, n=n, axis=axis, norm=norm or "backward")


def _steps(function: str, x: Tensor, s: Ints, axes: Ints) -> list[tuple[int | None, int]]:
    """The length and the axis of each one-dimensional transform."""
    lengths = None if s is None else shapes.as_ints(function, "each of s", s)
    if axes is None:
        axes = range(x.ndim) if lengths is None else range(-len(lengths), 0)
    chosen = [shapes.as_axis(function, i, x.ndim) for i in shapes.as_ints(function, "axes", axes)]
    if not chosen and "rfft" in function:
        raise ArgumentError(f"{function}: got no axis to transform, needs at least one")
    if lengths is None:
        return [(None, axis) for axis in chosen]
    if len(lengths) != len(chosen):
        raise ArgumentError(f"{function}: got {len(lengths)} lengths in s for {len(chosen)} axes")
    pairs = zip(lengths, chosen, strict=True)
    return [(x.shape[axis] if n == -1 else n, axis) for n, axis in pairs]


def _along_each(op: Op, x: Tensor, steps: list[tuple[int | None, int]], norm: Norm) -> Tensor:
    for n, axis in reversed(steps):
        x = _transform(op, x, n, axis, norm)
    return x


@public
def fft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Tensor:
    """The transform along `axis`."""
    return _transform(ops.FFT, x, n, axis, norm)


@public
def ifft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Tensor:
    """The inverse of `fft`."""
    return _transform(ops.IFFT, x, n, axis, norm)


@public
def rfft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Tensor:
    """The transform of real values: its `n // 2 + 1` terms that have no negative frequency."""
    return _transform(ops.RFFT, x, n, axis, norm)


@public
def irfft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Tensor:
    """The inverse of `rfft`: `n` real values, by default an even number of them."""
    return _transform(ops.IRFFT, x, n, axis, norm)


@public
def hfft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Tensor:
    """The transform, which is real, of a Hermitian signal given by its first half."""
    return _transform(ops.HFFT, x, n, axis, norm)


@public
def ihfft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Tensor:
    """The inverse of `hfft`."""
    return _transform(ops.IHFFT, x, n, axis, norm)


@public
def fftn(x: TensorLike, /, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Tensor:
    """The transform along each of `axes`, by default all."""
    x = operand(x)
    steps = _steps("fftn", x, s, axes)
    return _along_each(ops.FFT, x, steps, norm) if steps else x.copy()


@public
def ifftn(
    x: TensorLike, /, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward"
) -> Tensor:
    """The inverse of `fftn`."""
    x = operand(x)
    steps = _steps("ifftn", x, s, axes)
    return _along_each(ops.IFFT, x, steps, norm) if steps else x.copy()


@public
def rfftn(
    x: TensorLike, /, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward"
) -> Tensor:
    """`rfft` along the last of `axes`, and `fft` along the others."""
    x = operand(x)
    *others, last = _steps("rfftn", x, s, axes)
    return _along_each(ops.FFT, _transform(ops.RFFT, x, *last, norm), others, norm)


@public
def irfftn(
    x: TensorLike, /, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward"
) -> Tensor:
    """The inverse of `rfftn`."""
    x = operand(x)
    *others, last = _steps("irfftn", x, s, axes)
    return _transform(ops.IRFFT, _along_each(ops.IFFT, x, others, norm), *last, norm)


def _frequencies(function: str, n: int, d: float, dtype: DType, device: Any) -> Tensor:
    check_device(function, device)
    n, dtype = shapes.as_int(function, "n", n), dtypes.as_dtype(float if dtype is None else dtype)
    if n < 1 or not d:
        raise ArgumentError(f"{function}: got n={n} and d={d}, needs n >= 1 and a d that is not 0")
    if dtype.kind != "f":
        raise DTypeError(f"{function}: got dtype {dtype}, needs a real float one")
    count, wrap = (n, (n + 1) // 2) if function == "fftfreq" else (n // 2 + 1, n + 1)
    shape = shapes.as_shape(function, count, dtype.itemsize)
    arguments = (n, wrap, 1 / (n * shapes.as_float("fftfreq", "d", d)), dtype)
    return dispatch.generate(Generated(function, shape, dtype, ops.frequencies, arguments))


@public
def fftfreq(n: int, /, *, d: float = 1.0, dtype: DType = None, device: Any = None) -> Tensor:
    """The frequency of each term of `fft`, for `n` samples that are `d` apart."""
    return _frequencies("fftfreq", n, d, dtype, device)


@public
def rfftfreq(n: int, /, *, d: float = 1.0, dtype: DType = None, device: Any = None) -> Tensor:
    """The frequency of each term of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies("rfftfreq", n, d, dtype, device)


def _shifted(function: str, x: Tensor, axes: int | Ints, sign: int) -> Tensor:
    chosen = shapes.as_axes(function, axes, x.ndim)
    return dispatch.apply(ops.SHIFT, x, axes=chosen, sign=sign) if chosen else x.copy()


@public
def fftshift(x: TensorLike, /, *, axes: int | Ints = None) -> Tensor:
    """The terms with frequency zero moved to the middle of each of `axes`, by default all."""
    return _shifted("fftshift", operand(x), axes, 1)


@public
def ifftshift(x: TensorLike, /, *, axes: int | Ints = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _shifted("ifftshift", operand(x), axes, -1)
