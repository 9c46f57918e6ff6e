"""Seeded random tensors. A value depends on the seed and its position, never on blocks or threads.

Inside `at.scope(lazy=True)` they are generated as they are read, so a slice costs only the slice.
Without a `seed`, each call draws a new one. The values are not those of `numpy.random`.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..frontend import dispatch
from ..frontend.conversion import TensorLike, operand
from ..frontend.naming import public
from ..frontend.tensor import Tensor
from ..graph import scope, shapes
from ..graph.generated import Generated
from ..memory import dtypes
from ..memory.dtypes import DType
from ..memory.errors import ArgumentError, DTypeError
from ..ops.random import as_seed, draw, shuffled

__all__ = ["choice", "exponential", "integers", "normal", "permutation", "random", "uniform"]


def _draw(name: str, size: Any, dtype: DType, seed: Any, method: str, *args: Any) -> Tensor:
    shape = shapes.as_shape(name, () if size is None else size, dtype.itemsize)
    arguments = (shape[1:], dtype, as_seed(name, seed), method, *args)
    try:
        getattr(np.random.default_rng(0), method)(*args, **_integer_dtype(dtype))
    except (ValueError, OverflowError) as error:
        raise ArgumentError(f"{name}: cannot draw {dtype} values for {args}: {error}") from None
    source = Generated(f"random {name}", shape or (1,), dtype, draw, arguments, takes_out=True)
    values = dispatch.generate(source)
    return values if shape else values[0]


def _integer_dtype(dtype: DType) -> dict[str, Any]:
    return {} if dtype.kind == "f" else {"dtype": dtype}


def _floating(name: str, dtype: DType) -> DType:
    dtype = dtypes.as_dtype(np.float64 if dtype is None else dtype)
    if dtype not in (np.dtype(np.float32), np.dtype(np.float64)):
        raise DTypeError(f"{name}: got dtype {dtype}, needs float32 or float64; cast the result")
    return dtype


@public
def random(size: Any = None, *, seed: int | None = None, dtype: DType = None) -> Tensor:
    """Uniform values in [0, 1), of shape `size`."""
    return _draw("random", size, _floating("random", dtype), seed, "random")


@public
def uniform(
    low: float = 0.0,
    high: float = 1.0,
    size: Any = None,
    *,
    seed: int | None = None,
    dtype: DType = None,
) -> Tensor:
    """Uniform values from `low` up to `high`, which only rounding can reach."""
    if (low, high) == (0, 1):
        return random(size, seed=seed, dtype=dtype)
    dtype = _floating("uniform", dtype)
    low, high = shapes.as_float("uniform", "low", low), shapes.as_float("uniform", "high", high)
    return _draw("uniform", size, dtype, seed, "uniform", low, high)


@public
def normal(
    loc: float = 0.0,
    scale: float = 1.0,
    size: Any = None,
    *,
    seed: int | None = None,
    dtype: DType = None,
) -> Tensor:
    """Gaussian values with mean `loc` and standard deviation `scale`."""
    dtype = _floating("normal", dtype)
    loc, scale = shapes.as_float("normal", "loc", loc), shapes.as_float("normal", "scale", scale)
    if (loc, scale) == (0, 1):
        return _draw("normal", size, dtype, seed, "standard_normal")
    return _draw("normal", size, dtype, seed, "normal", loc, scale)


@public
def exponential(
    scale: float = 1.0, size: Any = None, *, seed: int | None = None, dtype: DType = None
) -> Tensor:
    """Exponentially distributed values with mean `scale`."""
    dtype = _floating("exponential", dtype)
    scale = shapes.as_float("exponential", "scale", scale)
    return _draw("exponential", size, dtype, seed, "exponential", scale)


@public
def integers(
    low: int,
    high: int | None = None,
    size: Any = None,
    *,
    seed: int | None = None,
    dtype: DType = None,
) -> Tensor:
    """Uniform integers from `low` up to but not `high`, or from 0 up to `low`."""
    dtype = dtypes.as_dtype(np.int64 if dtype is None else dtype)
    shapes.require("integers", shapes.Spec((), dtype), "biu", "an integer dtype")
    ends = shapes.as_ints("integers", "each bound", (0, low) if high is None else (low, high))
    return _draw("integers", size, dtype, seed, "integers", *ends)


def _population(name: str, x: TensorLike) -> tuple[Tensor | None, int]:
    """The rows to draw from, if they are not just numbers, and their count."""
    rows = operand(x)
    return (rows, len(rows)) if rows.ndim else (None, shapes.as_shape(name, x, 8)[0])


@public
def permutation(x: TensorLike, *, seed: int | None = None) -> Tensor:
    """The integers below `x`, or the rows of `x`, in a random order."""
    rows, count = _population("permutation", x)
    arguments = (count, as_seed("permutation", seed))
    source = Generated("random permutation", (count,), np.dtype(np.int64), shuffled, arguments)
    with scope.scope(lazy=dispatch.will_record(rows)):
        order = dispatch.generate(source)
    return order if rows is None else rows[order]


@public
def choice(
    a: TensorLike, size: Any = None, replace: bool = True, *, seed: int | None = None
) -> Tensor:
    """Integers below `a`, or rows of `a`, each as likely as any other."""
    rows, count = _population("choice", a)
    shape = shapes.as_shape("choice", () if size is None else size, 8)
    if replace:
        chosen = integers(count, size=shape, seed=seed)
    elif math.prod(shape) > count:
        raise ArgumentError(f"choice: cannot take {shape} of {count} items; pass replace=True")
    else:
        arguments = (count, as_seed("choice", seed))
        source = Generated(
            "random choice", (math.prod(shape),), np.dtype("i8"), shuffled, arguments
        )
        chosen = dispatch.generate(source).reshape(shape)
    return chosen if rows is None else rows[chosen]
