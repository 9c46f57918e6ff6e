"""Functions that pick elements by their indices."""

from __future__ import annotations

from ..frontend import dispatch, indexing
from ..frontend.conversion import TensorLike, operand
from ..frontend.naming import public
from ..frontend.tensor import Tensor
from ..graph import shapes
from ..memory import dtypes
from ..ops.indexing import TAKE_ALONG

__all__ = ["take", "take_along_axis"]


@public
def take(x: TensorLike, indices: TensorLike, /, axis: int | None = None) -> Tensor:
    """The slices of `x` at `indices` along `axis`. With `axis=None`, `x` is flattened first."""
    x = operand(x)
    indices = operand(indexing.parse_entry(indices) if isinstance(indices, list) else indices)
    shapes.require("take", indices, dtypes.INTEGER, "integer indices")
    if axis is None:
        x, axis = x if x.ndim == 1 else x.ravel(), 0
    return x[(slice(None),) * shapes.as_axis("take", axis, x.ndim) + (indices,)]


@public
def take_along_axis(x: TensorLike, indices: TensorLike, /, *, axis: int | None = -1) -> Tensor:
    """For each line along `axis`, the elements at that line of `indices`, as `argsort` gives them.

    The other axes broadcast. With `axis=None`, `x` is flattened first.
    """
    x, indices = operand(x), operand(indices)
    if axis is None:
        x, axis = x.ravel(), 0
    axis = shapes.as_axis("take_along_axis", axis, x.ndim)
    if x.ndim == indices.ndim == 1:
        return take(x, indices)  # which reads only the rows that it needs
    return dispatch.apply(TAKE_ALONG, x, indices, axis=axis)
