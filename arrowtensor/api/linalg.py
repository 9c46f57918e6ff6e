"""Linear algebra. The last two axes hold the matrices, and a stack of them streams.

Decompositions and solvers compute integers as float64 and half floats as float32.
"""

from __future__ import annotations

import math
import numbers
from typing import Any, Literal, NamedTuple

from ..frontend import dispatch, structure
from ..frontend.conversion import TensorLike, operand
from ..frontend.naming import public
from ..frontend.tensor import Axis, Tensor
from ..graph import shapes
from ..graph.op import Op
from ..memory import dtypes
from ..memory.dtypes import DType
from ..memory.errors import ArgumentError, ShapeError
from ..ops import linalg as ops, norms
from ..ops.contractions import VECDOT, computing_dtype
from ..ops.linalg import LinAlgError
from ..ops.reductions import inexact
from .elementwise import real, sqrt
from .linear_algebra import matmul, matrix_transpose, tensordot, vecdot
from .manipulation import expand_dims, moveaxis
from .searching import count_nonzero

__all__ = [
    "LinAlgError",
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


class Eigen(NamedTuple):
    """The result of `eig` and `eigh`. Each eigenvector is a column."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class QR(NamedTuple):
    """The result of `qr`."""

    Q: Tensor
    R: Tensor


class SVD(NamedTuple):
    """The result of `svd`."""

    U: Tensor
    S: Tensor
    Vh: Tensor


class LogDeterminant(NamedTuple):
    """The result of `slogdet`."""

    sign: Tensor
    logabsdet: Tensor


def _matrices(function: str, value: TensorLike) -> Tensor:
    x = operand(value)
    if x.ndim < 2:
        raise ShapeError(f"{function}: got shape {x.shape}, needs a matrix or a stack of them")
    return x


def _floats(function: str, x: Tensor) -> Tensor:
    shapes.require(function, x, dtypes.NUMERIC, "numbers")
    return x.astype(computing_dtype(inexact(x.dtype)), copy=False)


def _apply(op: Op, x: TensorLike, *others: Tensor, **params: Any) -> Any:
    return dispatch.apply(op, _floats(op.name, _matrices(op.name, x)), *others, **params)


@public
def cholesky(x: TensorLike, /, *, upper: bool = False) -> Tensor:
    """The triangular `L` with `L @ conj(L).mT == x`, or, if `upper`, its conjugate transpose."""
    return _apply(ops.CHOLESKY, x, upper=bool(upper))


@public
def cross(x1: TensorLike, x2: TensorLike, /, *, axis: int = -1) -> Tensor:
    """The cross products of the vectors of length 3 along `axis`. The other axes broadcast."""
    a, b = operand(x1), operand(x2)
    for x in (a, b):
        shapes.require("cross", x, dtypes.INTEGER + dtypes.FLOATING, "numbers")
    first, second = (shapes.as_axis("cross", axis, x.ndim) - x.ndim for x in (a, b))
    if first != second:
        raise ArgumentError(f"cross: got axis={axis} for unequal ranks; count it from the end")
    return dispatch.apply(ops.CROSS, a, b, axis=first)


@public
def det(x: TensorLike, /) -> Tensor:
    """The determinant of each square matrix."""
    return _apply(ops.DET, x)


@public
def diagonal(x: TensorLike, /, *, offset: int = 0) -> Tensor:
    """A view of a diagonal of each matrix. A positive `offset` is above the main one."""
    x, offset = _matrices("diagonal", x), shapes.as_int("diagonal", "offset", offset)
    if x.is_lazy and x.ndim == 2 and x.shape[1] is not None:
        x = x[: max(x.shape[1] - offset, 0)]  # later rows need not be read
    return dispatch.apply(ops.DIAGONAL, x, offset=offset)


@public
def eig(x: TensorLike, /) -> Eigen:
    """The eigenvalues and eigenvectors of each square matrix, always complex."""
    return Eigen(*_apply(ops.EIG, x))


@public
def eigh(x: TensorLike, /) -> Eigen:
    """The rising eigenvalues and the eigenvectors of each symmetric or Hermitian matrix."""
    return Eigen(*_apply(ops.EIGH, x))


@public
def eigvals(x: TensorLike, /) -> Tensor:
    """The eigenvalues of each square matrix, always complex."""
    return _apply(ops.EIGVALS, x)


@public
def eigvalsh(x: TensorLike, /) -> Tensor:
    """The rising eigenvalues of each symmetric or Hermitian matrix."""
    return _apply(ops.EIGVALSH, x)


@public
def inv(x: TensorLike, /) -> Tensor:
    """The inverse of each square matrix. A singular one raises `LinAlgError`."""
    return _apply(ops.INV, x)


@public
def matrix_power(x: TensorLike, n: int, /) -> Tensor:
    """Each square matrix multiplied by itself `n` times. A negative `n` inverts it first."""
    x, n = _matrices("matrix_power", x), shapes.as_int("matrix_power", "n", n)
    if n >= 0 and x.dtype.kind in dtypes.INTEGER:
        return dispatch.apply(ops.MATRIX_POWER, x, n=n)
    return _apply(ops.MATRIX_POWER, x, n=n)


def _tolerance(function: str, rtol: TensorLike) -> list[Tensor]:
    given = [] if rtol is None else [operand(rtol)]
    for each in given:
        shapes.require(function, each, dtypes.REAL, "real numbers as rtol")
    return given


@public
def matrix_rank(x: TensorLike, /, *, rtol: TensorLike = None) -> Tensor:
    """How many singular values of each matrix exceed `rtol` times the greatest.

    By default `rtol` is the dtype's epsilon times the longer side.
    """
    return _apply(ops.MATRIX_RANK, x, *_tolerance("matrix_rank", rtol))


@public
def outer(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """The matrix of the products `x1[i] * x2[j]` of two vectors."""
    a, b = operand(x1), operand(x2)
    if a.ndim != 1 or b.ndim != 1:
        raise ShapeError(f"outer: got shapes {a.shape} and {b.shape}, needs vectors; flatten them")
    return a[:, None] * b


@public
def pinv(x: TensorLike, /, *, rtol: TensorLike = None) -> Tensor:
    """The pseudo-inverse of each matrix. `rtol` is as in `matrix_rank`."""
    return _apply(ops.PINV, x, *_tolerance("pinv", rtol))


@public
def qr(x: TensorLike, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QR:
    """Each matrix as `Q @ R`: orthonormal columns, and an upper triangle."""
    if mode not in ("reduced", "complete"):
        raise ArgumentError(f"qr: got mode={mode!r}, needs 'reduced' or 'complete'")
    return QR(*_apply(ops.QR, x, mode=mode))


@public
def slogdet(x: TensorLike, /) -> LogDeterminant:
    """The sign of each determinant and the logarithm of its size, which cannot overflow."""
    return LogDeterminant(*_apply(ops.SLOGDET, x))


@public
def solve(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """The `y` with `x1 @ y == x2`. `x2` is one vector, or matrices that broadcast with `x1`."""
    b = _floats("solve", operand(x2))
    if b.ndim == 1:
        return _apply(ops.SOLVE, x1, b[:, None])[..., 0]
    return _apply(ops.SOLVE, x1, _matrices("solve", b))


@public
def svd(x: TensorLike, /, *, full_matrices: bool = True) -> SVD:
    """Each matrix as `U @ diag(S) @ Vh`, with falling `S`. `full_matrices` makes both square."""
    return SVD(*_apply(ops.SVD, x, full_matrices=bool(full_matrices)))


@public
def svdvals(x: TensorLike, /) -> Tensor:
    """The falling singular values of each matrix."""
    return _apply(ops.SVDVALS, x)


@public
def trace(x: TensorLike, /, *, offset: int = 0, dtype: DType = None) -> Tensor:
    """The sum of a diagonal of each matrix."""
    return diagonal(_matrices("trace", x), offset=offset).sum(-1, dtype)


def _euclidean(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """One dot product for each vector, with no temporary of the size of `x`."""
    if len(axes) == x.ndim != 1 and (x._node is None or x._node.is_constant):
        x, axes = x.ravel(), (0,)
    dtype = computing_dtype(inexact(x.dtype))
    squares = real(dispatch.apply(VECDOT, x, x, axis=axes[-1] - x.ndim, dtype=dtype))
    total = squares.sum(axes[:-1]) if axes[:-1] else squares
    return sqrt(total).astype(norms.norm_dtype(x.dtype), copy=False)


@public
def vector_norm(
    x: TensorLike, /, *, axis: Axis = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """`sum(abs(x) ** ord) ** (1 / ord)` along `axis`, or over all the elements.

    `ord=inf` gives the greatest magnitude, `-inf` the least, and 0 the count of nonzero elements.
    """
    x = operand(x)
    shapes.require("vector_norm", x, dtypes.NUMERIC, "numbers")
    if not isinstance(ord, numbers.Real):
        raise ArgumentError(f"vector_norm: got ord={ord!r}, needs a number, inf or -inf")
    axes = tuple(sorted(shapes.as_axes("vector_norm", axis, x.ndim)))
    if ord == 2 and axes:
        result = _euclidean(x, axes)
        return expand_dims(result, axes) if keepdims else result
    if ord == 0:
        return count_nonzero(x, axis=axes, keepdims=keepdims).astype(norms.norm_dtype(x.dtype))
    if math.isinf(ord) or not axes:
        return structure.reduce(norms.SMALLEST if ord < 0 else norms.LARGEST, x, axes, keepdims)
    return structure.reduce(norms.POWER_NORM, x, axes, keepdims, order=float(ord))


@public
def matrix_norm(
    x: TensorLike, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro"
) -> Tensor:
    """A norm of each matrix: by default the square root of its sum of squares.

    `ord` 1, 2 and inf give the greatest column sum, singular value and row sum of magnitudes;
    their negatives give the least; `"nuc"` gives the sum of the singular values.
    """
    x = _matrices("matrix_norm", x)
    if ord in ("fro", None):
        result = vector_norm(x, axis=(-2, -1))
    elif ord == "nuc":
        result = svdvals(x).sum(-1)
    elif isinstance(ord, numbers.Real) and abs(ord) in (1, 2, math.inf):
        axis = -2 if abs(ord) == 1 else -1
        sizes = svdvals(x) if abs(ord) == 2 else vector_norm(x, axis=axis, ord=1)
        result = vector_norm(sizes, axis=-1, ord=math.copysign(math.inf, ord))
    else:
        raise ArgumentError(
            f"matrix_norm: got ord={ord!r}, needs 'fro', 'nuc', or 1, 2 or inf with either sign"
        )
    return result[..., None, None] if keepdims else result


@public
def norm(x: TensorLike, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """NumPy's spelling: `vector_norm` along one axis, or `matrix_norm` over two."""
    x = operand(x)
    axes = shapes.as_axes("norm", axis, x.ndim)
    if ord is None or len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ShapeError(f"norm: got {len(axes)} axes, needs one or two; use vector_norm for more")
    result = matrix_norm(moveaxis(x, axes, (-2, -1)), ord=ord)
    return expand_dims(result, axes) if keepdims else result
