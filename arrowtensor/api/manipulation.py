"""Functions that rearrange, join and split tensors. They give views where NumPy does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..frontend import dispatch, shortcuts, structure
from ..frontend.conversion import TensorLike, operand, operands
from ..frontend.naming import public
from ..frontend.tensor import Axis, Tensor
from ..graph import scope, shapes
from ..graph.generated import Generated
from ..graph.node import Node, walk
from ..memory import dtypes, ownership
from ..memory.errors import ArgumentError, ShapeError
from ..ops.manipulation import BROADCAST_TO, BROADCAST_WITH, CONCAT, STACK
from ..ops.rearranging import REPEAT, REPEAT_EACH, ROLL, TILE, checked_counts

__all__ = [
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "concat",
    "expand_dims",
    "flip",
    "moveaxis",
    "permute_dims",
    "repeat",
    "reshape",
    "roll",
    "squeeze",
    "stack",
    "tile",
    "unstack",
]

_LITERAL_BYTES = 1 << 16


@public
def reshape(x: TensorLike, /, shape: int | Sequence[int], *, copy: bool | None = None) -> Tensor:
    """The same elements, row-major, in another shape. One length may be -1."""
    x = operand(x)
    result = (x.copy() if copy else x).reshape(shape)
    must_view = copy is False and result._array is not None and result.size
    if must_view and not ownership.is_view_of(result._array, x._array):
        raise ArgumentError(f"reshape: these strides need a copy to take the shape {shape}")
    return result


@public
def permute_dims(x: TensorLike, /, axes: Sequence[int]) -> Tensor:
    """A view with the axes in the given order."""
    return structure.permute(operand(x), axes)


@public
def moveaxis(
    x: TensorLike, source: int | Sequence[int], destination: int | Sequence[int], /
) -> Tensor:
    """A view with some axes moved to new places, and the others in their old order."""
    x = operand(x)
    moved, places = (
        shapes.as_axes("moveaxis", shapes.as_ints("moveaxis", "each axis", axes), x.ndim)
        for axes in (source, destination)
    )
    if len(moved) != len(places):
        raise ArgumentError(f"moveaxis: got {len(moved)} axes and {len(places)} places for them")
    order = [axis for axis in range(x.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return structure.permute(x, order)


@public
def expand_dims(x: TensorLike, /, axis: int | tuple[int, ...] = 0) -> Tensor:
    """A view with new axes of length 1. `axis` gives their places in the result."""
    x, given = operand(x), shapes.as_ints("expand_dims", "axis", axis)
    rank = len(shapes.as_shape("expand_dims", (1,) * (x.ndim + len(given))))
    axes = shapes.as_axes("expand_dims", given, rank)
    return x[*(None if each in axes else slice(None) for each in range(rank)), ...]


@public
def squeeze(x: TensorLike, /, axis: Axis = None) -> Tensor:
    """A view without the given axes, which must have length 1, or without all such axes."""
    return operand(x).squeeze(axis)


@public
def flip(x: TensorLike, /, *, axis: Axis = None) -> Tensor:
    """A view with the elements in reverse order along `axis`, or along every axis."""
    x = operand(x)
    axes = shapes.as_axes("flip", axis, x.ndim)
    return x[*(slice(None, None, -1 if each in axes else None) for each in range(x.ndim)), ...]


@public
def broadcast_shapes(*shapes: Sequence[int | None]) -> tuple[int | None, ...]:
    """The shape that the given ones broadcast to. None stands for a length not yet known."""
    return _broadcast_shapes(shapes)


def _broadcast_shapes(given: Sequence[Any]) -> tuple[int | None, ...]:
    checked = []
    for shape in given:
        lengths = shape if isinstance(shape, Sequence) else (shape,)
        known = iter(shapes.as_shape("broadcast_shapes", [n for n in lengths if n is not None], 0))
        checked.append(tuple(shapes.UNKNOWN if n is None else next(known) for n in lengths))
    return shapes.public(shapes.broadcast("broadcast_shapes", *checked))


@public
def broadcast_to(x: TensorLike, /, shape: int | Sequence[int | None]) -> Tensor:
    """A view that repeats `x` to fill `shape`. A first length of None keeps the rows of `x`."""
    x = operand(x)
    lengths = list(shape) if isinstance(shape, Sequence) else [shape]
    keeps_rows = len(lengths) == x.ndim > 0 and lengths[0] is None
    if any(length is None for length in lengths[keeps_rows:]):
        raise ShapeError(
            f"broadcast_to: the shape {shape} has a length that depends on the data; "
            "use broadcast_arrays with the tensor that has it"
        )
    known = shapes.as_shape("broadcast_to", lengths[keeps_rows:], x.dtype.itemsize)
    return dispatch.apply(BROADCAST_TO, x, shape=(-1,) * keeps_rows + known)


@public
def broadcast_arrays(*arrays: TensorLike) -> tuple[Tensor, ...]:
    """Views of the tensors that all have the shape that they broadcast to."""
    xs = [operand(array) for array in arrays]
    shape = shapes.broadcast("broadcast_arrays", *(x._shape for x in xs))
    if not all(shapes.is_known(x._shape) for x in xs):
        return tuple(dispatch.apply(BROADCAST_WITH, x, *xs) for x in xs)
    if dispatch.will_record(*xs):
        xs = [x.lazy() for x in xs]
    return tuple(x[...] if x.shape == shape else broadcast_to(x, shape) for x in xs)


@public
def roll(x: TensorLike, /, shift: int | Sequence[int], *, axis: Axis = None) -> Tensor:
    """The elements moved on by `shift` places along `axis`; those that fall off come back first.

    With `axis=None` they move in row-major order.
    """
    x, shifts = operand(x), shapes.as_ints("roll", "shift", shift)
    given = (None,) if axis is None else shapes.as_ints("roll", "axis", axis)
    if len(shifts) != len(given) and 1 not in (len(shifts), len(given)):
        raise ArgumentError(f"roll: got {len(shifts)} shifts for {len(given)} axes")
    if axis is None:
        return dispatch.apply(ROLL, x, shifts=(sum(shifts),), axes=None)
    axes = tuple(shapes.as_axis("roll", each, x.ndim) for each in given)
    return dispatch.apply(ROLL, x, shifts=shifts, axes=axes) if axes and shifts else x.copy()


def _check_size(function: str, x: Tensor, counts: Sequence[int]) -> None:
    """Refuse negative counts, and results past the limits on rank and size."""
    if min(counts, default=0) < 0:
        raise ArgumentError(f"{function}: got the count {min(counts)}, needs counts of 0 or more")
    lengths = [count * (length or 1) for count, length in zip(counts, x.shape, strict=True)]
    shapes.as_shape(function, lengths, x.dtype.itemsize)


@public
def tile(x: TensorLike, repetitions: int | Sequence[int], /) -> Tensor:
    """Copies of the whole of `x` side by side, so many along each of the last axes."""
    x, counts = operand(x), shapes.as_ints("tile", "each count", repetitions)
    if len(counts) > x.ndim:
        x = expand_dims(x, tuple(range(len(counts) - x.ndim)))
    counts = (1,) * (x.ndim - len(counts)) + counts
    _check_size("tile", x, counts)
    return dispatch.apply(TILE, x, counts=counts)


@public
def repeat(x: TensorLike, repeats: int | TensorLike, /, *, axis: int | None = None) -> Tensor:
    """Each slice along `axis` several times in a row. With `axis=None`, `x` is flattened first.

    `repeats` is one count, or a count for each slice.
    """
    x = operand(x)
    if axis is None:
        x, axis = x.ravel(), 0
    axis = shapes.as_axis("repeat", axis, x.ndim)
    if type(repeats) is int:
        _check_size("repeat", x, shapes.replaced((1,) * x.ndim, axis, repeats))
        if axis == 0 and x.ndim < shapes.MAX_RANK and dispatch.will_record(x):
            # As wider rows first, so that the planner sizes blocks by the result.
            wide = dispatch.apply(REPEAT, x[:, None], count=repeats, axis=1)
            return structure.flatten(wide, 2).copy()
        return dispatch.apply(REPEAT, x, count=repeats, axis=axis)
    counts = operand(repeats)
    shapes.require("repeat", counts, dtypes.INTEGER, "integer counts")
    if counts.ndim > 1:
        raise ShapeError(f"repeat: got counts of shape {counts.shape}, needs one axis at most")
    is_unknown = counts.is_lazy and not _is_literal(counts)
    if is_unknown or not dispatch.will_record(x, counts):
        return dispatch.apply(REPEAT_EACH, x, counts.ravel(), axis=axis)
    values = checked_counts(counts._values())
    if values.size == 1:
        return repeat(x, values.item(), axis=axis)
    REPEAT_EACH.infer(shapes.Spec(x._shape, x.dtype), values, axis=axis)
    # As a take, the result has a known length.
    x = structure.with_shape(x, shapes.replaced((None,) * x.ndim, axis, len(values)), "repeat")
    return x[(slice(None),) * axis + (np.repeat(np.arange(len(values)), values),)]


def _is_literal(x: Tensor) -> bool:
    """Whether a few numbers in memory are lazy only because a lazy scope made them so."""

    def is_at_hand(node: Node) -> bool:
        if not node.inputs and node.value is None and not isinstance(node.source, Generated):
            return False
        is_small = shapes.is_known(node.shape) and node.nbytes <= _LITERAL_BYTES
        return is_small and not node.op.is_costly

    return scope.recording.get() and all(map(is_at_hand, walk([dispatch.node_of(x)])))


@public
def concat(arrays: Sequence[TensorLike], /, *, axis: int | None = 0) -> Tensor:
    """The tensors joined along an existing axis. With `axis=None` they are flattened first."""
    if (joined := shortcuts.join(arrays, axis)) is not None:
        return joined
    tensors = operands("concat", arrays)
    if axis is None:
        tensors, axis = [tensor.ravel() for tensor in tensors], 0
    return dispatch.apply(CONCAT, *tensors, axis=shapes.as_axis("concat", axis, tensors[0].ndim))


@public
def stack(arrays: Sequence[TensorLike], /, *, axis: int = 0) -> Tensor:
    """The tensors, which have one shape, joined along a new axis."""
    if axis == 0 and (joined := shortcuts.join(arrays, axis, stacks=True)) is not None:
        return joined
    tensors = operands("stack", arrays)
    return dispatch.apply(STACK, *tensors, axis=shapes.as_axis("stack", axis, tensors[0].ndim + 1))


@public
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
    return tuple(x[(slice(None),) * axis + (place, ...)] for place in range(num))
