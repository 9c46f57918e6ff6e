"""Sorting. Along axis 0 it needs the whole tensor; along any other axis it streams."""

from __future__ import annotations

from ..frontend import dispatch
from ..frontend.conversion import TensorLike, operand
from ..frontend.naming import public
from ..frontend.tensor import Tensor
from ..graph import shapes
from ..graph.op import Op
from ..ops.sorting import ARGSORT, SORT

__all__ = ["argsort", "sort"]


def _sorted(op: Op, x: Tensor, axis: int | None, descending: bool, stable: bool) -> Tensor:
    if axis is None:
        x, axis = x.ravel(), 0
    axis = shapes.as_axis(op.name, axis, x.ndim)
    return dispatch.apply(op, x, axis=axis, descending=bool(descending), stable=bool(stable))


@public
def sort(
    x: TensorLike, /, *, axis: int | None = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """The values in order along `axis`. NaN counts as the greatest; strings go by their bytes."""
    return _sorted(SORT, operand(x), axis, descending, stable)


@public
def argsort(
    x: TensorLike, /, *, axis: int | None = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """The indices that sort `x` along `axis`. If `stable`, equal values keep their order."""
    return _sorted(ARGSORT, operand(x), axis, descending, stable)
