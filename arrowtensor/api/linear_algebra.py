"""Products of vectors and matrices."""

from __future__ import annotations

from ..frontend import structure
from ..frontend.conversion import TensorLike, operand
from ..frontend.tensor import Tensor


def matmul(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """The matrix product `x1 @ x2`. Axes before the last two broadcast."""
    return structure.matmul(x1, x2)


def matrix_transpose(x: TensorLike, /) -> Tensor:
    """A view with the last two axes swapped."""
    return operand(x).mT
