"""Decompositions and solvers, by LAPACK. A stack of matrices is a Map; a single one is Whole."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..graph.kinds import WHOLE, Kind, Map
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import (
    UNKNOWN,
    Shape,
    Spec,
    at_most,
    broadcast,
    common_length,
    is_known,
    may_equal,
    replaced,
    several,
)
from ..memory.buffers import Array, Block
from ..memory.errors import ArrowTensorError, ShapeError
from .laws import spans_rows, split_broadcast, split_rows
from .rows import INT64, sliced_length

# OpenBLAS takes a global lock for each matrix, so on small ones threads only slow each other down.
_SMALL_SIDE = 16
_one_at_a_time = threading.Lock()


class LinAlgError(ArrowTensorError, np.linalg.LinAlgError):
    """A matrix is singular or not positive definite, or an iteration did not converge."""


def _real(x: Any) -> np.dtype[Any]:
    return np.finfo(x.dtype).dtype


def _complex(x: Any) -> np.dtype[Any]:
    return np.result_type(x.dtype, np.complex64)


def _lesser(*lengths: Any) -> Any:
    return min(lengths) if is_known(lengths) else UNKNOWN


def square_shape(function: str, x: Any) -> Shape:
    """The shape of square matrices, where one known side gives the other."""
    if not may_equal(*x.shape[-2:]):
        raise ShapeError(f"{function}: got shape {x.shape}, needs square matrices")
    side = common_length(function, x.shape[-2:], "the sides")
    return (*x.shape[:-2], side, side)


def _has_small_matrices(x: Any) -> bool:
    return max(map(at_most, x.shape[-2:])) < _SMALL_SIDE


def _split_stack(node: Node) -> Kind:
    """Further inputs hold a number for each matrix."""
    x, *others = node.inputs
    if len(x.shape) == 2:
        return WHOLE
    cut = (True, *(spans_rows(each, len(x.shape) - 2, x.shape[:1]) for each in others))
    return Map(cut, prefers_whole=_has_small_matrices(x))


def _declare(
    name: str,
    infer: Callable[..., Spec],
    function: Callable[..., Any] | None = None,
    split: Callable[[Node], Kind] = _split_stack,
    fix: str = "check it for NaN and infinity",
) -> Op:
    def kernel(*blocks: Array, **params: Any) -> Block:
        try:
            with _one_at_a_time if _has_small_matrices(blocks[0]) else contextlib.nullcontext():
                result = (function or getattr(np.linalg, name))(*blocks, **params)
        except np.linalg.LinAlgError as error:
            raise LinAlgError(f"{name}: {str(error).lower()}; {fix}") from None
        return tuple(result) if isinstance(result, tuple) else result

    return Op(name, infer, kernel, split, uses_blas=True)


def _on_squares(name: str, infer: Callable[[Spec], Spec], *args: Any, **declared: Any) -> Op:
    def infer_square(x: Any, **params: Any) -> Spec:
        return infer(Spec(square_shape(name, x), x.dtype))

    return _declare(name, infer_square, *args, **declared)


def _eig(x: Array) -> tuple[Array, ...]:
    """NumPy's results are real if they happen to have no imaginary part."""
    return tuple(part.astype(_complex(x), copy=False) for part in np.linalg.eig(x))


_SINGULAR = "use pinv for a least-squares answer"

CHOLESKY = _on_squares("cholesky", lambda x: x, fix="add a small multiple of the identity")
INV = _on_squares("inv", lambda x: x, fix=_SINGULAR)
DET = _on_squares("det", lambda x: Spec(x.shape[:-2], x.dtype))
SLOGDET = _on_squares(
    "slogdet", lambda x: several(Spec(x.shape[:-2], x.dtype), Spec(x.shape[:-2], _real(x)))
)
EIGH = _on_squares("eigh", lambda x: several(Spec(x.shape[:-1], _real(x)), x))
EIGVALSH = _on_squares("eigvalsh", lambda x: Spec(x.shape[:-1], _real(x)))
EIG = _on_squares(
    "eig", lambda x: several(Spec(x.shape[:-1], _complex(x)), Spec(x.shape, _complex(x))), _eig
)
EIGVALS = _on_squares(
    "eigvals",
    lambda x: Spec(x.shape[:-1], _complex(x)),
    lambda x: np.linalg.eigvals(x).astype(_complex(x), copy=False),
)
MATRIX_POWER = _on_squares(
    "matrix_power",
    lambda x: x,
    lambda x, n: x.copy() if n == 1 else np.linalg.matrix_power(x, n),
    split=lambda node: split_rows(node) if len(node.shape) > 2 else WHOLE,
    fix=_SINGULAR,
)


def _infer_qr(x: Any, mode: str) -> Spec:
    *batch, height, width = x.shape
    inner = height if mode == "complete" else _lesser(height, width)
    return several(Spec((*batch, height, inner), x.dtype), Spec((*batch, inner, width), x.dtype))


def _infer_svdvals(x: Any) -> Spec:
    return Spec((*x.shape[:-2], _lesser(*x.shape[-2:])), _real(x))


def _infer_svd(x: Any, full_matrices: bool) -> Spec:
    *batch, height, width = x.shape
    left, right = (height, width) if full_matrices else (_lesser(height, width),) * 2
    u, vh = Spec((*batch, height, left), x.dtype), Spec((*batch, right, width), x.dtype)
    return several(u, _infer_svdvals(x), vh)


QR = _declare("qr", _infer_qr)
SVD = _declare("svd", _infer_svd)
SVDVALS = _declare("svdvals", _infer_svdvals)


def _batch_with(function: str, x: Any, rtol: tuple[Any, ...]) -> Shape:
    """The stack's shape, to which a tolerance must broadcast."""
    batch = x.shape[:-2]
    common = broadcast(function, batch, *(each.shape for each in rtol))
    if len(common) > len(batch) or not all(map(may_equal, common, batch)):
        raise ShapeError(f"{function}: rtol of shape {rtol[0].shape} must broadcast to {batch}")
    return batch


def _rank(x: Array, rtol: Array | None = None) -> Block:
    values = np.linalg.svdvals(x)
    share = max(x.shape[-2:]) * np.finfo(x.dtype).eps if rtol is None else rtol[..., None]
    return np.sum(values > values[..., :1] * share, -1, INT64)


# Both take the relative tolerance as an optional second input.
PINV = _declare(
    "pinv",
    lambda x, *rtol: Spec((*_batch_with("pinv", x, rtol), *x.shape[:-3:-1]), x.dtype),
    lambda x, rtol=None: np.linalg.pinv(x, rtol=rtol),
)
MATRIX_RANK = _declare(
    "matrix_rank", lambda x, *rtol: Spec(_batch_with("matrix_rank", x, rtol), INT64), _rank
)


def _infer_solve(a: Any, b: Any) -> Spec:
    side = common_length(
        "solve", (square_shape("solve", a)[-1], b.shape[-2]), "the rows of the two inputs"
    )
    batch = broadcast("solve", a.shape[:-2], b.shape[:-2])
    return Spec((*batch, side, b.shape[-1]), np.result_type(a.dtype, b.dtype))


def _split_solve(node: Node) -> Kind:
    if len(node.shape) == 2:
        return WHOLE
    return replace(split_broadcast(node), prefers_whole=_has_small_matrices(node.inputs[0]))


SOLVE = _declare("solve", _infer_solve, split=_split_solve, fix=_SINGULAR)


def _infer_cross(a: Any, b: Any, axis: int) -> Spec:
    if not all(may_equal(x.shape[axis], 3) for x in (a, b)):
        raise ShapeError(f"cross: got shapes {a.shape} and {b.shape}, needs 3 along axis {axis}")
    shapes = (replaced(x.shape, len(x.shape) + axis, 3) for x in (a, b))
    return Spec(broadcast("cross", *shapes), np.result_type(a.dtype, b.dtype))


# `axis` is negative.
CROSS = Op(
    "cross",
    _infer_cross,
    lambda a, b, axis: np.cross(a, b, axis=axis),
    lambda node: WHOLE if node.params["axis"] == -len(node.shape) else split_broadcast(node),
)


def _infer_diagonal(x: Any, offset: int) -> Spec:
    skipped = (slice(max(-offset, 0), None), slice(max(offset, 0), None))
    return Spec((*x.shape[:-2], _lesser(*map(sliced_length, x.shape[-2:], skipped))), x.dtype)


def _diagonal(x: Block, offset: int) -> Block:
    """Unlike `np.diagonal`'s, the view of an ndarray can be written through."""
    if not isinstance(x, np.ndarray):
        return x.with_codes(_diagonal(x.codes, offset))
    corner = x[..., max(-offset, 0) :, max(offset, 0) :]
    side = min(corner.shape[-2:])
    return np.einsum("...ii->...i", corner[..., :side, :side])


DIAGONAL = Op(
    "diagonal",
    _infer_diagonal,
    _diagonal,
    lambda node: split_rows(node) if len(node.shape) > 1 else WHOLE,
    is_view=True,
)
