"""Functions that pick elements by their indices."""

from __future__ import annotations

from ..frontend import indexing
from ..frontend.conversion import TensorLike, operand
from ..frontend.tensor import Tensor
from ..graph import shapes
from ..memory import dtypes


def take(x: TensorLike, indices: TensorLike, /, axis: int | None = None) -> Tensor:
    """The slices of `x` at `indices` along `axis`. With `axis=None`, `x` is flattened first."""
    x = operand(x)
    indices = operand(indexing.parse_entry(indices) if isinstance(indices, list) else indices)
    shapes.require("take", indices, dtypes.INTEGER, "integer indices")
    if axis is None:
        x, axis = x if x.ndim == 1 else x.ravel(), 0
    return x[(slice(None),) * shapes.as_axis("take", axis, x.ndim) + (indices,)]
