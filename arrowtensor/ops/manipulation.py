"""Ops that change a shape or join tensors. They take every dtype."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from ..graph.kinds import WHOLE, Kind, Map, Whole
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import (
    MAX_RANK,
    UNKNOWN,
    Length,
    Shape,
    Spec,
    broadcast,
    common_length,
    is_known,
    matches,
    may_equal,
    product,
)
from ..memory import dtypes
from ..memory.buffers import PARALLEL_COPY_BYTES, Block, join_arrays
from ..memory.errors import ShapeError
from .laws import spans_rows, split_broadcast, split_rows


def _infer_reshape(x: Any, shape: tuple[int, ...]) -> Spec:
    """One length of `shape` may be -1."""
    given = math.prod(length for length in shape if length != -1)
    if is_known(x.shape):
        size = math.prod(x.shape)
        free = size // given if given else 0
        fits = given > 0 and size % given == 0 if -1 in shape else size == given
    else:
        factor = math.prod(length for length in x.shape if type(length) is not Length)
        unknown = [length for length in x.shape if type(length) is Length]
        free = product([*unknown, factor // given]) if given and factor % given == 0 else UNKNOWN
        fits = given > 0 or -1 not in shape
    if not fits or shape.count(-1) > 1 or min(shape, default=0) < -1:
        raise ShapeError(
            f"reshape: cannot turn shape {x.shape} into {shape}; the sizes must be equal, "
            "and one length at most may be -1"
        )
    return Spec(tuple(free if length == -1 else length for length in shape), x.dtype)


def _split_reshape(node: Node) -> Kind:
    """A Map when each row becomes a whole number of rows."""
    before, after = node.inputs[0].shape, node.shape
    if not (before and after and is_known(before[1:] + after[1:])):
        return WHOLE
    if is_known(after) and not is_known(before):
        return WHOLE  # the length has yet to be checked
    old_width, new_width = math.prod(before[1:]), math.prod(after[1:])
    if not old_width or not new_width or old_width % new_width:
        return WHOLE
    return Map((True,), {"shape": (-1, *after[1:])})


RESHAPE = Op(
    "reshape", _infer_reshape, lambda x, shape: x.reshape(shape), _split_reshape, is_view=True
)


def _merge_leading(shape: Shape, count: int) -> Shape:
    return (product(shape[:count]), *shape[count:])


# Unlike `reshape`, it names no length, so any number of them may be unknown or zero.
MERGE_LEADING = Op(
    "flatten",
    lambda x, count: Spec(_merge_leading(x.shape, count), x.dtype),
    lambda x, count: x.reshape(_merge_leading(x.shape, count)),
    lambda node: split_rows(node) if node.params["count"] else WHOLE,
    is_view=True,
)


def _with_rows(x: Any, shape: tuple[int, ...]) -> Shape:
    """A first length of -1 stands for the rows of `x`."""
    return (x.shape[0], *shape[1:]) if shape[:1] == (-1,) else shape


def _infer_broadcast_to(x: Any, shape: tuple[int, ...]) -> Spec:
    shape = _with_rows(x, shape)
    result = broadcast("broadcast_to", x.shape, shape)
    if len(result) != len(shape) or not all(map(may_equal, result, shape)):
        raise ShapeError(f"broadcast_to: shape {x.shape} does not broadcast to {shape}")
    return Spec(shape, x.dtype)


def _split_broadcast_to(node: Node) -> Kind:
    x = node.inputs[0]
    if not spans_rows(x, len(node.shape), node.shape[:1]) or x.shape[0] != node.shape[0]:
        return WHOLE
    return Map((True,), {"shape": (-1, *node.shape[1:])})


BROADCAST_TO = Op(
    "broadcast_to",
    _infer_broadcast_to,
    lambda x, shape: np.broadcast_to(x, _with_rows(x, shape)),
    _split_broadcast_to,
    is_view=True,
)


def _broadcast_with(*xs: Block) -> Block:
    return np.broadcast_to(xs[0], np.broadcast_shapes(*(x.shape for x in xs)))


# The first input, broadcast against the others. Unlike `broadcast_to`, it names no length.
BROADCAST_WITH = Op(
    "broadcast",
    lambda *xs: Spec(broadcast("broadcast_arrays", *(x.shape for x in xs)), xs[0].dtype),
    _broadcast_with,
    split_broadcast,
    is_view=True,
)


def _joined_lengths(function: str, xs: tuple[Any, ...], skip: int | None) -> list[Any]:
    """The length that the inputs share on each axis but `skip`."""
    ranks = {len(x.shape) for x in xs}
    if len(ranks) > 1:
        raise ShapeError(f"{function}: the tensors must have one rank, got {sorted(ranks)}")
    return [
        lengths if axis == skip else common_length(function, lengths, f"the lengths of axis {axis}")
        for axis, lengths in enumerate(zip(*(x.shape for x in xs), strict=True))
    ]


def _infer_stack(*xs: Any, axis: int) -> Spec:
    shape = _joined_lengths("stack", xs, None)
    shape.insert(axis, len(xs))
    if len(shape) > MAX_RANK:
        raise ShapeError(f"stack: the result has {len(shape)} axes; the limit is {MAX_RANK}")
    return Spec(tuple(shape), dtypes.promote("stack", *{x.dtype for x in xs}))


def _infer_concat(*xs: Any, axis: int) -> Spec:
    shape = _joined_lengths("concat", xs, axis)
    shape[axis] = sum(shape[axis]) if is_known(shape[axis]) else UNKNOWN
    return Spec(tuple(shape), dtypes.promote("concat", *{x.dtype for x in xs}))


def _split_stack(node: Node) -> Kind:
    return split_rows(node) if node.params["axis"] else WHOLE


def _concat(*xs: Block, axis: int) -> Block:
    is_large = all(type(x) is np.ndarray and x.nbytes >= PARALLEL_COPY_BYTES for x in xs)
    if axis or not is_large:
        return np.concatenate(xs, axis=axis)
    return join_arrays(xs, xs[0].shape[1:], np.result_type(*xs))


def _stack(*xs: Block, axis: int) -> Block:
    return np.stack(xs, axis=axis) if axis else _concat(*(x[None] for x in xs), axis=0)


STACK = Op("stack", _infer_stack, _stack, _split_stack)


def _concat_rows(rows: range, *xs: Block, axis: int) -> Block:
    # Empty parts stay, so that the dtypes promote as they do for the whole.
    starts = itertools.accumulate(map(len, xs[:-1]), initial=0)
    pairs = zip(xs, starts, strict=True)
    return np.concatenate([x[max(rows.start - n, 0) : max(rows.stop - n, 0)] for x, n in pairs])


CONCAT = Op(
    "concat",
    _infer_concat,
    _concat,
    lambda node: split_rows(node) if node.params["axis"] else Whole(_concat_rows),
)


def _pad_to(x: Block, fill: Block, shape: tuple[int, ...]) -> Block:
    result = np.broadcast_to(fill, shape).copy()
    corner: Any = (*(slice(min(pair)) for pair in zip(x.shape, shape, strict=True)), ...)
    result[corner] = x[corner]
    return result


# `x`, cut or filled out at the end of each axis.
PAD_TO = Op("padded element", lambda x, fill, shape: Spec(shape, x.dtype), _pad_to)


def _infer_expect(x: Any, shape: tuple[int | None, ...], function: str) -> Spec:
    if not matches(x.shape, shape):
        raise ShapeError(f"{function}: got shape {x.shape}, needs {shape}")
    lengths = zip(x.shape, shape, strict=True)
    return Spec(tuple(length if wanted is None else wanted for length, wanted in lengths), x.dtype)


# Claims lengths that depend on data. Like every `infer`, it checks them once they are known.
EXPECT = Op("expect", _infer_expect, lambda x, shape, function: x, is_view=True)
