"""Functions that find elements."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ..frontend import dispatch, structure
from ..frontend.conversion import TensorLike, elementwise_operands, operand
from ..frontend.tensor import Tensor
from ..graph import shapes
from ..memory.errors import ArgumentError, DTypeError, ShapeError
from ..ops.elementwise import SELECT
from ..ops.top_k import TOP_K


class TopK(NamedTuple):
    """The result of `top_k`."""

    values: Tensor
    indices: Tensor


def argmin(x: TensorLike, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Where the first least value is, along `axis` or among all the elements."""
    return operand(x).argmin(axis, keepdims=keepdims)


def argmax(x: TensorLike, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Where the first greatest value is, along `axis` or among all the elements."""
    return operand(x).argmax(axis, keepdims=keepdims)


def argwhere(condition: TensorLike, /) -> Tensor:
    """The coordinates of the true or nonzero elements: int64, (count, rank), in row-major order."""
    return structure.argwhere(operand(condition))


def nonzero(x: TensorLike, /) -> tuple[Tensor, ...]:
    """The coordinates of the true or nonzero elements, as a tensor for each axis."""
    x = operand(x)
    if not x.ndim:
        raise ShapeError("nonzero: a 0-d tensor has no axes; use argwhere, or reshape it")
    return structure.nonzero(x)


def where(condition: TensorLike, x1: TensorLike = None, x2: TensorLike = None, /) -> Tensor:
    """`x1` where `condition` is true and `x2` elsewhere. With `condition` alone, `argwhere`."""
    if x1 is None and x2 is None:
        return argwhere(condition)
    if x1 is None or x2 is None:
        raise DTypeError("where: give both values to choose between, or neither")
    mask = operand(condition).astype(bool, copy=False)
    is_weak = type(x1) in dispatch.SCALARS and type(x2) in dispatch.SCALARS
    return dispatch.apply(SELECT, mask, *((x1, x2) if is_weak else elementwise_operands(x1, x2)))


def top_k(
    x: TensorLike, k: int, *, axis: int = -1, mode: Literal["largest", "smallest"] = "largest"
) -> TopK:
    """The `k` best values along `axis` and their indices, best first.

    Ties go to the lower index, NaN never beats a number, and fewer than `k` gives what there is.
    """
    x, k = operand(x), shapes.as_int("top_k", "k", k)
    if k < 0 or mode not in ("largest", "smallest"):
        raise ArgumentError(
            f"top_k: got k={k} and mode={mode!r}, needs k >= 0 and 'largest' or 'smallest'"
        )
    axis = shapes.as_axis("top_k", axis, x.ndim)
    return TopK(*dispatch.apply(TOP_K, x, k=k, axis=axis, largest=mode == "largest"))
