"""NumPy's ways to split, join, pad and window tensors, beyond the standard."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..frontend import dispatch, structure
from ..frontend.conversion import TensorLike, operand, operands
from ..frontend.naming import public
from ..frontend.tensor import Axis, Tensor
from ..graph import shapes
from ..memory import dtypes
from ..memory.errors import ArgumentError, LazyError, ShapeError
from ..ops.rearranging import DIAG
from ..ops.windows import PAD, WINDOWS
from .linalg import diagonal
from .manipulation import concat

__all__ = [
    "array_split",
    "column_stack",
    "diag",
    "hstack",
    "pad",
    "sliding_window_view",
    "split",
    "swapaxes",
    "vstack",
]

_MOST_SECTIONS = 1 << 24


@public
def swapaxes(a: TensorLike, axis1: int, axis2: int) -> Tensor:
    """A view with two axes exchanged."""
    x = operand(a)
    first, second = (shapes.as_axis("swapaxes", axis, x.ndim) for axis in (axis1, axis2))
    order = list(range(x.ndim))
    order[first], order[second] = second, first
    return structure.permute(x, order)


def _with_rank(x: Tensor, rank: int) -> Tensor:
    return x if x.ndim >= rank else x[(None,) * (rank - x.ndim)]


@public
def vstack(tup: Sequence[TensorLike]) -> Tensor:
    """The tensors joined along the rows. A 1-D tensor is one row."""
    return concat([_with_rank(x, 2) for x in operands("vstack", tup)])


@public
def hstack(tup: Sequence[TensorLike]) -> Tensor:
    """The tensors joined along axis 1, or end to end if they are 1-D."""
    tensors = [_with_rank(x, 1) for x in operands("hstack", tup)]
    return concat(tensors, axis=int(any(x.ndim > 1 for x in tensors)))


@public
def column_stack(tup: Sequence[TensorLike]) -> Tensor:
    """The tensors side by side. A 1-D tensor is one column."""
    tensors = [_with_rank(x, 1) for x in operands("column_stack", tup)]
    return concat([x[:, None] if x.ndim == 1 else x for x in tensors], axis=1)


def _cuts(function: str, length: int | None, sections: Any) -> Sequence[int]:
    if operand(sections).ndim:
        return shapes.as_ints(function, "each index", sections)
    count = shapes.as_int(function, "the number of sections", sections)
    if not 1 <= count <= _MOST_SECTIONS:
        raise ArgumentError(f"{function}: got {count} sections, needs 1 to {_MOST_SECTIONS:,}")
    if length is None:
        raise LazyError(f"{function}: this length depends on the data; pass indices, or collect()")
    size, extra = divmod(length, count)
    if extra and function == "split":
        raise ShapeError(f"split: {length} is no multiple of {count}; use array_split")
    return [number * size + min(number, extra) for number in range(1, count)]


def _split(function: str, x: Tensor, sections: Any, axis: int) -> list[Tensor]:
    axis = shapes.as_axis(function, axis, x.ndim)
    ends = itertools.pairwise([None, *_cuts(function, x.shape[axis], sections), None])
    return [x[(slice(None),) * axis + (slice(start, stop),)] for start, stop in ends]


@public
def split(ary: TensorLike, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """Views of that many equal parts along `axis`, or of the parts between those indices."""
    return _split("split", operand(ary), indices_or_sections, axis)


@public
def array_split(ary: TensorLike, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """`split`, where the first parts may be one longer than the others."""
    return _split("array_split", operand(ary), indices_or_sections, axis)


def _as_tuples(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray | Tensor) else value
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value


@public
def pad(array: TensorLike, pad_width: Any, mode: str = "constant", **kwargs: Any) -> Tensor:
    """`array` extended at both ends of each axis, with the modes and keywords of NumPy's `pad`.

    It streams if no rows are added.
    """
    x, settings = operand(array), {name: _as_tuples(value) for name, value in kwargs.items()}
    try:
        pairs = np.broadcast_to(_as_tuples(pad_width), (x.ndim, 2)).tolist()
    except ValueError:
        raise ShapeError(
            f"pad: got pad_width={pad_width!r}, needs a width, a pair, or {x.ndim} pairs"
        ) from None
    widths = tuple(shapes.as_shape("pad", pair) for pair in pairs)
    if not isinstance(mode, str) or mode == "empty":
        raise ArgumentError(f"pad: got mode={mode!r}, needs a name such as 'constant' or 'edge'")
    params: dict[str, Any] = {"mode": mode, "settings": tuple(sorted(settings.items()))}
    shapes.require("pad", x, dtypes.NUMERIC + dtypes.TEMPORAL, "numbers or dates")
    try:
        sample = np.zeros((1,) * x.ndim, dtypes.storage_dtype(x.dtype))
        PAD.kernel(sample, ((0, 0),) * x.ndim, **params)
    except (ValueError, OverflowError) as error:
        raise ArgumentError(f"pad: {error}") from None
    return dispatch.apply(PAD, x, widths=widths, **params)


@public
def diag(v: TensorLike, k: int = 0) -> Tensor:
    """The `k`th diagonal of a matrix, or a square matrix with a vector on that diagonal."""
    x, k = operand(v), shapes.as_int("diag", "k", k)
    if x.ndim == 2:
        return diagonal(x, offset=k)
    if x.ndim != 1:
        raise ShapeError(f"diag: got shape {x.shape}, needs a vector or a matrix")
    shapes.require("diag", x, dtypes.NUMERIC, "numbers")
    return dispatch.apply(DIAG, x, k=k)


@public
def sliding_window_view(x: TensorLike, window_shape: Any, axis: Axis = None) -> Tensor:
    """A read-only view of every window along `axis`, whose elements lie along new last axes.

    Along lazy rows it streams. If a filter leaves fewer rows than a window, there are no windows.
    """
    x, function = operand(x), "sliding_window_view"
    sizes = shapes.as_ints(function, "each window length", window_shape)
    given = range(x.ndim) if axis is None else shapes.as_ints(function, "axis", axis)
    axes = [shapes.as_axis(function, each, x.ndim) for each in given]
    if len(sizes) != len(axes) or min(sizes, default=1) < 1:
        raise ShapeError(
            f"{function}: got window_shape={sizes}, needs a positive length for each of the "
            f"axes {tuple(axes)}; pass axis to choose them"
        )
    for size, each in zip(sizes, axes, strict=True):
        x = dispatch.apply(WINDOWS, x, size=size, axis=each)
    return x
