"""Pieces that op declarations share: common splits, and moving a transpose past an op."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..graph.kinds import WHOLE, Kind, Map
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import Outputs, Spec
from ..memory.buffers import Block


def same_spec(x: Any, *others: Any, **params: Any) -> Spec:
    """`infer` for an op whose result is like its first input."""
    return Spec(x.shape, x.dtype)


def split_rows(node: Node) -> Kind:
    """A Map over all inputs, which have the same rows."""
    return Map((True,) * len(node.inputs))


def split_broadcast(node: Node) -> Map:
    """A Map over the inputs that broadcasting does not repeat along the rows."""
    rank = len(node.shape)
    return Map(tuple(spans_rows(each, rank, node.shape[:1]) for each in node.inputs))


def spans_rows(operand: Node, rank: int, rows: tuple[Any, ...]) -> bool:
    """Whether an operand, broadcast to `rank` axes that start with `rows`, has those rows."""
    return len(operand.shape) == rank > 0 and (operand.shape[0] != 1 or rows == (1,))


def touched_axes(node: Node) -> tuple[int, ...]:
    """The axes named by a node's `axes` or `axis` param."""
    return node.params["axes"] if "axes" in node.params else (node.params["axis"],)


def split_other_axes(node: Node) -> Kind:
    """A Map over the first input if the op leaves axis 0 alone, else Whole."""
    if not node.inputs[0].shape or 0 in touched_axes(node):
        return WHOLE
    return Map((True,) + (False,) * (len(node.inputs) - 1))


def _infer_permute(x: Any, axes: tuple[int, ...]) -> Spec:
    return Spec(tuple(x.shape[axis] for axis in axes), x.dtype)


def _merge_permutes(node: Node) -> Node | None:
    inner = node.inputs[0]
    if not inner.op.permutes_axes:
        return None
    return permuted(inner.inputs[0], [inner.params["axes"][axis] for axis in node.params["axes"]])


PERMUTE = Op(
    "permute_dims",
    _infer_permute,
    lambda x, axes: x.transpose(axes),
    lambda node: Map((True,)) if node.params["axes"][:1] == (0,) else WHOLE,
    is_view=True,
    permutes_axes=True,
    untranspose=_merge_permutes,
)


def permuted(node: Node, axes: Sequence[int]) -> Node:
    """`node` with its axes in that order."""
    return node if list(axes) == sorted(axes) else node.derive(PERMUTE, node, axes=tuple(axes))


def moved_rows(node: Node) -> tuple[int, ...] | None:
    """The order of the axes, if `node` is a transpose that takes the rows off axis 0."""
    return node.params["axes"] if node.op.permutes_axes and node.params["axes"][0] else None


def inverse(axes: Sequence[int]) -> list[int]:
    """The permutation that undoes `axes`."""
    return sorted(range(len(axes)), key=axes.__getitem__)


def untranspose_along_axes(node: Node) -> Node | None:
    """`f(x.T, axis=1)` -> `f(x, axis=0).T`, for an op that keeps or drops the axes it works on."""
    order = moved_rows(node.inputs[0])
    if order is None:
        return None
    axes = touched_axes(node)
    moved = tuple(sorted(order[axis] for axis in axes))
    params = node.params | ({"axes": moved} if "axes" in node.params else {"axis": moved[0]})
    result = node.derive(node.op, node.inputs[0].inputs[0], *node.inputs[1:], **params)
    if isinstance(node.dtype, Outputs):
        parts = (permuted(output(result, i), order) for i in range(len(node.dtype.specs)))
        return node.derive(BUNDLE, *parts)
    if len(node.shape) < len(order):
        kept = [axis for axis in order if axis not in moved]
        return permuted(result, [sorted(kept).index(axis) for axis in kept])
    return permuted(result, order)


def _pick(outputs: tuple[Block, ...], number: int) -> Block:
    return outputs[number]


def _unbundle(node: Node) -> Node | None:
    bundle = node.inputs[0]
    return bundle.inputs[node.params["number"]] if bundle.op is BUNDLE else None


OUTPUT = Op(
    "output",
    lambda outputs, number: outputs.dtype.specs[number],
    _pick,
    lambda node: split_rows(node) if node.shape else WHOLE,
    is_view=True,
    untranspose=_unbundle,
)

# Stands for an op with several results during a rewrite, until each `output` has taken its own.
BUNDLE = Op(
    "outputs",
    lambda *xs: Spec(xs[0].shape[:1], Outputs(tuple(Spec(x.shape, x.dtype) for x in xs))),
    lambda *xs: xs,
    is_view=True,
)


def output(node: Node, number: int) -> Node:
    """One result of an op that has several."""
    return node.derive(OUTPUT, node, number=number)
