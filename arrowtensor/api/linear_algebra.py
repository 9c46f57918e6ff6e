"""Products of vectors and matrices."""

from __future__ import annotations

from collections.abc import Sequence

from ..frontend import dispatch, structure
from ..frontend.conversion import TensorLike, operand
from ..frontend.naming import public
from ..frontend.tensor import Tensor
from ..graph import shapes
from ..graph.shapes import Spec
from ..memory import dtypes
from ..memory.errors import ArgumentError, AxisError
from ..ops.contractions import TENSORDOT, VECDOT
from .manipulation import moveaxis

__all__ = ["matmul", "matrix_transpose", "tensordot", "vecdot"]


@public
def matmul(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """The matrix product `x1 @ x2`. Axes before the last two broadcast."""
    return structure.matmul(x1, x2)


@public
def matrix_transpose(x: TensorLike, /) -> Tensor:
    """A view with the last two axes swapped."""
    return operand(x).mT


@public
def tensordot(
    x1: TensorLike, x2: TensorLike, /, *, axes: int | Sequence[int | Sequence[int]] = 2
) -> Tensor:
    """The sum of products over pairs of axes. The other axes of `x1` come first, then `x2`'s.

    `axes` is the axes of `x1` and those of `x2`, or a count: the last of `x1`, the first of `x2`.
    """
    a, b = operand(x1), operand(x2)
    if not isinstance(axes, Sequence):
        count = shapes.as_int("tensordot", "axes", axes)
        if not 0 <= count <= min(a.ndim, b.ndim):
            raise AxisError(f"tensordot: got axes={count}, needs 0 to {min(a.ndim, b.ndim)}")
        axes = (range(-count, 0), range(count))
    given = [shapes.as_ints("tensordot", "each axis", each) for each in axes]
    if len(given) != 2 or len(given[0]) != len(given[1]):
        raise ArgumentError(f"tensordot: got axes={axes}, needs two equally long lists of axes")
    pairs = tuple(shapes.as_axes("tensordot", given[i], x.ndim) for i, x in enumerate((a, b)))
    if max(a.ndim, b.ndim) <= 2 and len(pairs[0]) == 1:
        TENSORDOT.infer(Spec(a._shape, a.dtype), Spec(b._shape, b.dtype), axes=pairs)
        return matmul(a if pairs[0][0] else a.T, b.T if pairs[1][0] else b)
    return dispatch.apply(TENSORDOT, a, b, axes=pairs)


@public
def vecdot(x1: TensorLike, x2: TensorLike, /, *, axis: int = -1) -> Tensor:
    """The dot products `sum(conj(x1) * x2)` along `axis`. The other axes broadcast."""
    a, b = operand(x1), operand(x2)
    for x in (a, b):
        shapes.require("vecdot", x, dtypes.NUMERIC, "numbers")
    first, second = (shapes.as_axis("vecdot", axis, x.ndim) - x.ndim for x in (a, b))
    if first != second:
        a, b, first = moveaxis(a, axis, -1), moveaxis(b, axis, -1), -1
    dtype = dtypes.promote("vecdot", a.dtype, b.dtype)
    return dispatch.apply(VECDOT, a, b, axis=first, dtype=dtype)
