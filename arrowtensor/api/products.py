"""NumPy's products beyond the standard."""

from __future__ import annotations

import math
import re
import string
from collections import Counter
from typing import Any

from ..frontend import dispatch, structure
from ..frontend.conversion import TensorLike, operand
from ..frontend.naming import public
from ..frontend.tensor import Tensor
from ..graph import shapes
from ..memory.errors import ArgumentError, ShapeError
from ..ops.einsum import EINSUM

__all__ = ["dot", "einsum"]

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


def _parse(subscripts: str, ranks: list[int]) -> tuple[list[str], str]:
    """The labels of each operand and of the result, with letters in place of each ellipsis."""
    left, arrow, result = subscripts.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(ranks) or not all(map(_TERM.fullmatch, [*terms, result])):
        raise ArgumentError(
            f"einsum: got {subscripts!r} for {len(ranks)} operands; needs letters and at most one "
            "'...' for each, as in 'ij,jk->ik'"
        )
    hidden = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    for term, count, rank in zip(terms, hidden, ranks, strict=True):
        if count < 0 or (count and "..." not in term):
            raise ShapeError(f"einsum: the labels {term!r} do not fit an operand with {rank} axes")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    if max(hidden) > len(spare):
        raise ShapeError(f"einsum: {subscripts!r} needs more than the limit of 52 labels")
    batch, uses = spare[: max(hidden)], Counter(filter(str.isalpha, left))
    if not arrow:
        result = "..." + "".join(sorted(label for label in uses if uses[label] == 1))
    named = result.replace("...", "")
    if len(set(named) & set(uses)) < len(named) or (batch and named == result):
        raise ArgumentError(
            f"einsum: the result {result!r} must name labels of the operands, each at most once, "
            "and keep their '...'"
        )
    pairs = zip(terms, hidden, strict=True)
    terms = [term.replace("...", batch[len(batch) - count :]) for term, count in pairs]
    return terms, result.replace("...", batch)


def _first(label: str, term: str) -> str:
    return label + term.replace(label, "") if label in term else term


def _relabel(x: Tensor, old: str, new: str) -> Tensor:
    """`x`, whose axes have the labels `old`, transposed to have those of `new`."""
    if old == new:
        return x
    return structure.permute(x, sorted(range(x.ndim), key=lambda axis: old[axis] != new[0]))


def _as_matmul(xs: list[Tensor], terms: list[str], result: str) -> Tensor | None:
    """The sum as one matrix product, if it is one. That spares planning it for each block."""
    summed = "".join(set("".join(terms)) - set(result))
    if list(map(len, terms)) != [2, 2] or len(result) != 2 or len(summed) != 1:
        return None
    if any(term.count(summed) != 1 for term in terms):
        return None
    (a, first), (b, second) = sorted(
        zip(xs, terms, strict=True), key=lambda p: result[0] not in p[1]
    )
    a, b = a if first[1] == summed else a.T, b if second[0] == summed else b.T
    return a @ b if a._shape[1] == b._shape[0] else None


@public
def einsum(subscripts: str, /, *operands: TensorLike, optimize: Any = None) -> Tensor:
    """The Einstein sum, such as `einsum("nd,kd->nk", x, y)`. The largest operand's rows stream.

    The order of the products is always chosen for you, so `optimize` has no effect.
    """
    if not isinstance(subscripts, str):
        raise ArgumentError("einsum: the subscripts must be one string, such as 'ij,jk->ik'")
    xs = [operand(x) for x in operands]
    terms, result = _parse(subscripts, [x.ndim for x in xs])
    if (product := _as_matmul(xs, terms, result)) is not None:
        return product
    sizes = [(x.is_lazy, math.prod(map(shapes.at_most, x._shape))) for x in xs]
    rows = terms[sizes.index(max(sizes))][:1]
    if any(term.count(rows) > 1 for term in terms):
        rows = ""  # a diagonal needs all the rows
    moved, made = [_first(rows, term) for term in terms], _first(rows, result)
    xs = [_relabel(*each) for each in zip(xs, terms, moved, strict=True)]
    value = dispatch.apply(EINSUM, *xs, terms=tuple(moved), result=made, rows=rows)
    return value if made == result else structure.permute(value, [*map(made.index, result)])


@public
def dot(a: TensorLike, b: TensorLike, /) -> Tensor:
    """NumPy's `dot`: a sum over the last axis of `a` and the last but one, or only one, of `b`."""
    a, b = operand(a), operand(b)
    if not a.ndim or not b.ndim:
        return a * b
    if b.ndim <= 2:
        return a @ b
    if not shapes.may_equal(a._shape[-1], b._shape[-2]):
        raise ShapeError(
            f"dot: shapes {a.shape} and {b.shape} do not fit; transpose or reshape one"
        )
    left, right = string.ascii_lowercase[: a.ndim - 1], string.ascii_uppercase[: b.ndim - 1]
    return einsum(f"{left}z,{right[:-1]}z{right[-1]}->{left}{right}", a, b)
