"""Functions that rearrange, join and split tensors. They give views where NumPy does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..frontend import dispatch, structure
from ..frontend.conversion import TensorLike, operand
from ..frontend.tensor import Tensor
from ..graph import shapes
from ..memory import ownership
from ..memory.errors import ArgumentError, ShapeError
from ..ops.manipulation import CONCAT, STACK


def reshape(x: TensorLike, /, shape: int | Sequence[int], *, copy: bool | None = None) -> Tensor:
    """The same elements, row-major, in another shape. One length may be -1."""
    x = operand(x)
    result = (x.copy() if copy else x).reshape(shape)
    must_view = copy is False and result._array is not None and result.size
    if must_view and not ownership.is_view_of(result._array, x._array):
        raise ArgumentError(f"reshape: these strides need a copy to take the shape {shape}")
    return result


def permute_dims(x: TensorLike, /, axes: Sequence[int]) -> Tensor:
    """A view with the axes in the given order."""
    return structure.permute(operand(x), axes)


def _operands(function: str, arrays: Any) -> list[Tensor]:
    tensors = [operand(array) for array in arrays]
    if not tensors:
        raise ShapeError(f"{function}: needs at least one tensor")
    return tensors


def concat(arrays: Sequence[TensorLike], /, *, axis: int | None = 0) -> Tensor:
    """The tensors joined along an existing axis. With `axis=None` they are flattened first."""
    tensors = _operands("concat", arrays)
    if axis is None:
        tensors, axis = [tensor.ravel() for tensor in tensors], 0
    return dispatch.apply(CONCAT, *tensors, axis=shapes.as_axis("concat", axis, tensors[0].ndim))


def stack(arrays: Sequence[TensorLike], /, *, axis: int = 0) -> Tensor:
    """The tensors, which have one shape, joined along a new axis."""
    tensors = _operands("stack", arrays)
    return dispatch.apply(STACK, *tensors, axis=shapes.as_axis("stack", axis, tensors[0].ndim + 1))


def unstack(x: TensorLike, /, *, axis: int = 0, num: int | None = None) -> tuple[Tensor, ...]:
    """A view for each place along `axis`, without that axis: the inverse of `stack`.

    `num` must equal the axis's length. It is required where that length depends on the data.
    """
    x = operand(x)
    axis = shapes.as_axis("unstack", axis, x.ndim)
    length = x.shape[axis]
    num = length if num is None else shapes.as_int("unstack", "num", num)
    if num is None:
        raise ShapeError(f"unstack: the length of axis {axis} depends on the data; pass num")
    if num < 0 or length not in (None, num):
        raise ShapeError(f"unstack: got num={num}, but axis {axis} has the length {length}")
    x = structure.with_shape(x, tuple(num if i == axis else None for i in range(x.ndim)), "unstack")
    return tuple(x[(slice(None),) * axis + (place,)] for place in range(num))
