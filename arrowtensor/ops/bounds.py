"""How comparisons and logic act on a row group's least and greatest values.

Bounds are a block of two rows. For a mask, they say whether it is surely true and may be true.
The ops' own kernels run on them, so they compare exactly as the column does.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..graph.node import Node
from ..memory.buffers import Array, Block


def _column_side(node: Node, operands: tuple[Any, ...]) -> int | None:
    """Which operand is the column, in a comparison of a column with one known value."""
    ranks = [len(each.shape) for each in node.inputs]
    known = all(operand is not None for operand in operands)
    return ranks.index(1) if known and sorted(ranks) == [0, 1] else None


def mask_bounds(column: Node, surely: Any, maybe: Any) -> Array:
    """Bounds of a test that NaN fails. Statistics leave NaN out, so floats are never sure."""
    return np.array([surely and column.dtype.kind != "f", maybe], bool)


def of_order(node: Node, *operands: Any) -> Block | None:
    """For `<`, `<=`, `>` and `>=`."""
    side = _column_side(node, operands)
    if side is None:
        return None
    ends = node.op.kernel(*operands)
    return mask_bounds(node.inputs[side], ends.all(), ends.any())


def of_equal(node: Node, *operands: Any) -> Block | None:
    """For `==`."""
    side = _column_side(node, operands)
    if side is None:
        return None
    ends, value = operands[side], operands[1 - side]
    between = np.less_equal(ends, value)[0] and np.greater_equal(ends, value)[1]
    return mask_bounds(node.inputs[side], np.equal(ends, value).all(), between)


def of_not_equal(node: Node, *operands: Any) -> Block | None:
    """For `!=`."""
    equal = of_equal(node, *operands)
    return None if equal is None else ~equal[::-1]


def of_logic(node: Node, *operands: Any) -> Block | None:
    """For and, or and not: each is monotonic, so the extremes come from the extremes."""
    if any(each.dtype.kind != "b" or each.shape != node.shape for each in node.inputs):
        return None
    anything = np.array([False, True])
    return np.sort(node.op.kernel(*(anything if x is None else x for x in operands)))
