"""Cuts a very deep plan into segments, so that planning and running it take linear time.

A step that needs a pass to end before the next can begin starts a new stage. Without cuts, each
round would plan all the later stages again, and each pass would compute all the earlier ones.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

from ..graph.kinds import Fold, Whole
from ..graph.node import Node, substitute, walk
from ..graph.shapes import Outputs

_SEGMENT_STAGES = 12
_LEAST_STAGES = 40  # a shallower plan is planned whole, and keeps no rows between passes
_LONG_HISTORY = _SEGMENT_STAGES // 2


def shortened(roots: Sequence[Node], compute: Callable[[list[Node]], list[Node]]) -> list[Node]:
    """`roots`, with all their segments but the last replaced by what `compute` gives."""
    order = walk(roots)
    stages: dict[Node, int] = {}
    for node in order:
        stages[node] = max((stages[x] + _ends_stage(x) for x in node.inputs), default=0)
    deepest = max(stages.values(), default=0)
    if deepest < _LEAST_STAGES:
        return list(roots)
    segments = {node: stage // _SEGMENT_STAGES for node, stage in stages.items()}
    worth_keeping = _worth_keeping(order, segments)
    final = deepest // _SEGMENT_STAGES
    last_use = dict.fromkeys(roots, final)
    made: dict[int, list[Node]] = defaultdict(list)
    dropped: dict[int, list[Node]] = defaultdict(list)
    for node in reversed(order):
        computed_in = last_use[node]
        if node in worth_keeping and segments[node] < computed_in:
            computed_in = segments[node]
            made[computed_in].append(node)
            dropped[last_use[node]].append(node)
        for each in node.inputs:
            last_use[each] = max(last_use.get(each, 0), computed_in)
    kept: dict[Node, Node] = {}
    for segment in range(final):
        kept.update(zip(made[segment], compute(substitute(made[segment], kept)), strict=True))
        for node in dropped[segment]:
            del kept[node]
    return substitute(roots, kept)


def _maker(node: Node) -> Node:
    """The node that does the work: for one of several results, the op that has them."""
    return node.inputs[0] if node.inputs and isinstance(node.inputs[0].dtype, Outputs) else node


def _ends_stage(node: Node) -> bool:
    if not node.inputs or isinstance(node.dtype, Outputs):
        return False
    maker = _maker(node)
    needs_all_rows = isinstance(maker.kind, Fold | Whole) and not maker.op.is_view
    return needs_all_rows or maker.op.selects_rows


def _worth_keeping(order: list[Node], segments: dict[Node, int]) -> set[Node]:
    """Folds, and rows that are costly or went through many stages. Other rows are read again."""
    histories: dict[Node, int] = {}
    worth: set[Node] = set()
    for node in order:
        inherited = (
            histories[x] for x in node.inputs if x not in worth or segments[x] == segments[node]
        )
        history = max(inherited, default=0) + any(map(_ends_stage, node.inputs))
        is_fold = isinstance(_maker(node).kind, Fold)
        histories[node] = _LONG_HISTORY if node.op.is_costly else 0 if is_fold else history
        if (is_fold or histories[node] >= _LONG_HISTORY) and not isinstance(node.dtype, Outputs):
            worth.add(node)
    return worth
