"""Runs an elementwise step that repeats a short row, such as a colour's mean, on longer rows.

NumPy's loops run along the last axis, and start anew for each row of a broadcast.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..graph.node import Node
from ..graph.shapes import Shape
from ..memory import dtypes
from ..memory.buffers import Array

_SHORT_ROW, _LONG_ROW = 64, 2048  # elements


def lengthened(node: Node, kernel: Callable[..., Any]) -> Callable[..., Any]:
    """`kernel`, for an elementwise node: as it is, unless it gains from longer rows."""
    cut = node.cut_inputs
    is_numbers = all(each.dtype.kind in dtypes.NUMERIC for each in node.inputs)
    if not is_numbers or any(each.shape != node.shape for each in cut):
        return kernel
    periods = {_period(each.shape, node.shape) for each in node.inputs if each not in cut} - {1}
    period = periods.pop() if len(periods) == 1 else 0
    return functools.partial(_on_long_rows, kernel, period) if 1 < period <= _SHORT_ROW else kernel


def _period(shape: Shape, whole: Shape) -> int:
    """After how many elements of `whole` an operand repeats, if it is no more than last axes."""
    row = tuple(itertools.dropwhile(lambda length: length == 1, shape))
    return math.prod(row) if row == whole[len(whole) - len(row) :] else 0


def _on_long_rows(kernel: Callable[..., Any], period: int, *operands: Any, out: Array) -> None:
    full = [x for x in (*operands, out) if np.shape(x) == out.shape]
    if out.size < _LONG_ROW or not all(x.flags.c_contiguous for x in full):
        kernel(*operands, out=out)
        return
    width = _LONG_ROW // period * period
    edge = out.size // width * width
    for part, length in ((slice(edge), width), (slice(edge, None), period)):
        *inputs, target = (_in_rows(x, out.shape, part, length) for x in (*operands, out))
        kernel(*inputs, out=target)


def _in_rows(x: Any, shape: tuple[int, ...], part: slice, length: int) -> Any:
    if np.shape(x) == shape:
        return x.reshape(-1)[part].reshape(-1, length)
    if np.size(x) == 1:
        return x.reshape(()) if np.ndim(x) else x
    return np.tile(x.reshape(-1), length // x.size)
