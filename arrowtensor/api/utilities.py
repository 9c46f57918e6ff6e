"""Differences between neighbours."""

from __future__ import annotations

from ..frontend import dispatch
from ..frontend.conversion import TensorLike, operand, operand_as
from ..frontend.naming import public
from ..frontend.tensor import Tensor
from ..graph import shapes
from ..memory import dtypes
from ..memory.errors import ArgumentError
from ..ops.elementwise import OPS
from .manipulation import broadcast_arrays, broadcast_to, concat

__all__ = ["diff"]


def _edge(value: TensorLike, x: Tensor, axis: int) -> Tensor:
    """What to join to `x`. A scalar stands for one slice."""
    edge = operand_as(value, x.dtype)
    if edge.ndim:
        return edge
    shape = shapes.replaced(x.shape, axis, 1)
    if None not in shape:
        return broadcast_to(edge, shape)
    # A reduction has the lengths that depend on data, even if `x` has no slice to take them from.
    return broadcast_arrays(edge, x.any(axis, keepdims=True))[0]


@public
def diff(
    x: TensorLike,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: TensorLike = None,
    append: TensorLike = None,
) -> Tensor:
    """Each element less the one before it along `axis`, `n` times over. Booleans use `!=`.

    `prepend` and `append` are joined to `x` first.
    """
    x, n = operand(x), shapes.as_int("diff", "n", n)
    shapes.require("diff", x, dtypes.NUMERIC, "numbers")
    axis = shapes.as_axis("diff", axis, x.ndim)
    if n < 0:
        raise ArgumentError(f"diff: got n={n}, needs n >= 0")
    before, after = ([] if end is None else [_edge(end, x, axis)] for end in (prepend, append))
    if before or after:
        x = concat([*before, x, *after], axis=axis)
    op = OPS["not_equal" if x.dtype.kind == "b" else "subtract"]
    later, earlier = ((slice(None),) * axis + (part,) for part in (slice(1, None), slice(-1)))
    rounds = n if x.shape[axis] is None else min(n, x.shape[axis])
    for _ in range(rounds):
        x = dispatch.binary(op, x[later], x[earlier])
    return x if rounds else x.copy()
