"""Decides, from the plan alone, which steps of a pass become compiled loops."""

from __future__ import annotations

import functools
import importlib.util
import math
from collections import defaultdict

import numpy as np

from ...graph.node import Node
from ...memory.options import Options
from ...planner.passes import Pass
from .loop import Loop, operand_form, sum_form

# Importing Numba and compiling take about a second, and a fused op saves about 0.1 ns an element.
_REPAYING_WORK = 2e10
_MOST_MEMBERS = 64


@functools.cache
def _has_numba() -> bool:
    return importlib.util.find_spec("numba") is not None


def find_loops(plan: Pass, nodes: list[Node], options: Options) -> dict[Node, Loop]:
    """The loops to run, each by its last node."""
    if options.jit is False or "raise" in np.geterr().values():
        return {}
    if not options.jit and plan.rows * sum(node.row_bytes for node in nodes) < _REPAYING_WORK:
        return {}
    groups = [group for group in _groups(plan, nodes) if len(group) > 1]
    work = plan.rows * sum(len(group) * math.prod(group[0].shape[1:]) for group in groups)
    if not (options.jit or work >= _REPAYING_WORK * len(groups)) or not _has_numba():
        return {}
    return {group[-1]: Loop(group) for group in groups}


def _is_fusable(node: Node) -> bool:
    if node.op.loop is None or not math.prod(node.shape[1:]) or node.op.loop(node) is None:
        return False
    return all(operand_form(node, number) for number in range(len(node.inputs)))


def _groups(plan: Pass, nodes: list[Node]) -> list[list[Node]]:
    """Nodes of one shape whose results, but for the last one's, nothing outside the group uses."""
    users: dict[Node, list[Node | None]] = defaultdict(list)
    for gather in plan.gathers:
        users[gather.node].append(None)
    for node in nodes:
        for each in node.cut_inputs:
            users[each].append(node)
    last_of: dict[Node | None, Node] = {}
    members: dict[Node, list[Node]] = {}
    for node in reversed(nodes):
        if sum_form(node):
            last_of[node], members[node] = node, [node]
        elif _is_fusable(node):
            lasts = {last_of.get(user) for user in users[node]}
            last = lasts.pop() if len(lasts) == 1 else None
            if last is None or len(members[last]) >= _MOST_MEMBERS or not _fits(node, last):
                last, members[node] = node, []
            last_of[node] = last
            members[last].append(node)
    return [group[::-1] for group in members.values()]


def _fits(node: Node, last: Node) -> bool:
    return node.shape == (last.inputs[0] if sum_form(last) else last).shape
