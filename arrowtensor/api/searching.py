"""Functions that find elements."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ..frontend import dispatch, shortcuts, structure
from ..frontend.conversion import TensorLike, elementwise_operands, operand, operand_as
from ..frontend.naming import public
from ..frontend.tensor import Axis, Tensor
from ..graph import shapes
from ..memory import dtypes
from ..memory.errors import ArgumentError, DTypeError, ShapeError
from ..ops.counting import COUNT_NONZERO
from ..ops.elementwise import SELECT
from ..ops.sorting import SEARCH_SORTED
from ..ops.top_k import TOP_K

__all__ = [
    "argmax",
    "argmin",
    "argwhere",
    "count_nonzero",
    "nonzero",
    "searchsorted",
    "top_k",
    "where",
]


class TopK(NamedTuple):
    """The result of `top_k`."""

    values: Tensor
    indices: Tensor


@public
def argmin(x: TensorLike, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Where the first least value is, along `axis` or among all the elements."""
    return operand(x).argmin(axis, keepdims=keepdims)


@public
def argmax(x: TensorLike, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Where the first greatest value is, along `axis` or among all the elements."""
    return operand(x).argmax(axis, keepdims=keepdims)


@public
def argwhere(condition: TensorLike, /) -> Tensor:
    """The coordinates of the true or nonzero elements: int64, (count, rank), in row-major order."""
    return structure.argwhere(operand(condition))


@public
def nonzero(x: TensorLike, /) -> tuple[Tensor, ...]:
    """The coordinates of the true or nonzero elements, as a tensor for each axis."""
    x = operand(x)
    if not x.ndim:
        raise ShapeError("nonzero: a 0-d tensor has no axes; use argwhere, or reshape it")
    return structure.nonzero(x)


@public
def count_nonzero(x: TensorLike, /, *, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """How many elements along `axis` are true or not zero."""
    return structure.reduce(COUNT_NONZERO, operand(x), axis, keepdims)


@public
def searchsorted(
    x1: TensorLike,
    x2: TensorLike,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: TensorLike = None,
) -> Tensor:
    """For each of `x2`, where it belongs in the rising vector `x1`: left or right of its equals.

    `sorter` holds the indices that put `x1` in order, if it is not.
    """
    if side not in ("left", "right"):
        raise ArgumentError(f"searchsorted: got side={side!r}, needs 'left' or 'right'")
    values, needles = elementwise_operands(operand(x1), x2)
    if type(needles) is not Tensor:
        try:
            needles = operand_as(needles, values.dtype)
        except OverflowError:
            needles = operand(needles)  # it lies beyond every value that the dtype has
    if sorter is not None:
        sorter = operand(sorter)
        shapes.require("searchsorted", sorter, dtypes.INTEGER, "integers as the sorter")
        values = values[structure.with_shape(sorter, values.shape, "searchsorted")]
    dtype = dtypes.promote("searchsorted", values.dtype, needles.dtype)
    values, needles = (x.astype(dtype, copy=False) for x in (values, needles))
    return dispatch.apply(SEARCH_SORTED, values, needles, side=side)


@public
def where(condition: TensorLike, x1: TensorLike = None, x2: TensorLike = None, /) -> Tensor:
    """`x1` where `condition` is true and `x2` elsewhere. With `condition` alone, `argwhere`."""
    if x1 is None and x2 is None:
        return argwhere(condition)
    if x1 is None or x2 is None:
        raise DTypeError("where: give both values to choose between, or neither")
    if (chosen := shortcuts.where(condition, x1, x2)) is not None:
        return chosen
    mask = operand(condition).astype(bool, copy=False)
    is_weak = type(x1) in dispatch.SCALARS and type(x2) in dispatch.SCALARS
    return dispatch.apply(SELECT, mask, *((x1, x2) if is_weak else elementwise_operands(x1, x2)))


@public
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
