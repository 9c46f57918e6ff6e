"""Proves, from statistics, that no row of a row group can reach a pass's results."""

from __future__ import annotations

import numpy as np

from ..graph.kinds import Map, Scan
from ..graph.node import Node, walk
from ..memory.buffers import Block
from .passes import Pass

_MOST_GUARDS = 16  # masks remembered for a node, so that a long chain of filters plans linearly


class Pruner:
    """A row group is skipped if each consumer sits behind a mask that is false all through it."""

    def __init__(self, plan: Pass, nodes: list[Node]) -> None:
        guards: dict[Node, tuple[Node, ...]] = {}
        for node in nodes:
            # A node's cut inputs share a lane, so any of them tells which masks came before.
            inherited = guards[node.cut_inputs[0]] if node.inputs else ()
            own = node.op.mask_input
            if own is not None and isinstance(node.kind, Map):
                inherited = (*inherited, node.inputs[own])[:_MOST_GUARDS]
            guards[node] = inherited
        consumers = [*plan.sinks, *(node for node in nodes if isinstance(node.kind, Scan))]
        self._guards = {guards[consumer] for consumer in consumers}
        masks = [] if () in self._guards else [mask for masks in self._guards for mask in masks]
        self._steps = walk(masks, lambda node: node.cut_inputs if node.op.bounds else ())

    @property
    def applies(self) -> bool:
        """Whether there is any chance of skipping."""
        return any(not step.inputs and step.source.is_stored for step in self._steps)

    def excludes(self, start: int, stop: int) -> bool:
        """Whether rows `start` to `stop`, within one zone of each Source, can be skipped."""
        bounds: dict[Node, Block | None] = {}
        with np.errstate(all="ignore"):
            for node in self._steps:
                if not node.inputs:
                    bounds[node] = node.source.bounds(start, stop)
                elif node.op.bounds and isinstance(node.kind, Map):
                    inputs = zip(node.inputs, node.kind.cut, strict=True)
                    bounds[node] = node.op.bounds(
                        node, *(bounds[x] if cut else x.value for x, cut in inputs)
                    )
                else:
                    bounds[node] = None

        def is_false(mask: Node) -> bool:
            ends = bounds[mask]
            return ends is not None and mask.dtype.kind == "b" and not ends[1]

        return all(any(map(is_false, masks)) for masks in self._guards)
