"""Finds everything that one read of the data can compute, and groups it into passes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..graph.kinds import Fold, Whole
from ..graph.node import Node, walk
from ..graph.shapes import is_known
from ..memory.options import Options

_LEAST_KEPT_BYTES = 1 << 25  # decoding less again takes no time worth saving


@dataclass(eq=False, repr=False)
class Lane:
    """Nodes in one lane have the same rows in every block."""

    source_rows: Any
    is_root: bool  # its rows are the Sources' rows


@dataclass(eq=False, repr=False)
class Gather:
    """A streaming node whose blocks a pass keeps."""

    node: Node
    result: Node  # the node that the kept rows replace: `node`, or a slice of it
    needed_by: Node | None  # None for a result that the user asked for
    may_spill: bool
    is_aligned: bool  # its rows are the Sources' rows, so each block has a known place

    @property
    def rows(self) -> slice:
        """The rows to keep."""
        return slice(None) if self.result is self.node else self.result.params["rows"]


@dataclass(eq=False, repr=False)
class Pass:
    """One read of Sources that have `rows` rows, and all that it computes."""

    rows: Any
    folds: list[Node] = field(default_factory=list)
    gathers: list[Gather] = field(default_factory=list)

    @property
    def sinks(self) -> list[Node]:
        """What the pass is run for."""
        return [*self.folds, *(gather.node for gather in self.gathers)]

    def nodes(self) -> list[Node]:
        """The Sources, the steps and the Folds, each after its inputs."""
        return walk(self.sinks, lambda node: node.cut_inputs)


def can_unroll(node: Node) -> bool:
    """Whether `node` needs its inputs whole, but can give its rows a few at a time."""
    return isinstance(node.kind, Whole) and node.kind.some_rows is not None


def may_read_mapped(node: Node) -> bool:
    """Whether the inputs that `node` needs whole can be mapped files of any size."""
    return node.op.is_view or node.op.reads_little or can_unroll(node)


class Readiness:
    """Sorts the nodes of a plan into those that can stream now and those that must wait."""

    def __init__(self, roots: Sequence[Node], options: Options) -> None:
        self._options = options
        self.lanes: dict[Node, Lane] = {}
        self._interned: dict[Any, Lane] = {}
        self._waiting: set[Node] = set()
        self._folds: list[Node] = []
        self._gathers: dict[Node, Gather] = {}
        for node in walk(roots):
            if node.is_constant:
                continue
            if not node.inputs:
                self.lanes[node] = self._lane(None, node.shape[0])
            elif not self._waiting.isdisjoint(node.inputs) or not self._admit(node):
                self._waiting.add(node)

    def _lane(self, parent: Lane | None, length: Any) -> Lane:
        lane = Lane(parent.source_rows if parent else length, parent is None)
        return self._interned.setdefault((parent, length), lane)

    def _admit(self, node: Node) -> bool:
        """Give `node` a lane if it streams now. If not, ask for what it lacks."""
        streaming = [each for each in node.inputs if each in self.lanes]
        if node.op.selects_rows and node.inputs[0] in streaming:
            # Once the row numbers are known, a rewrite may spare reading most of the rows.
            self.gather(streaming[-1], node)
            return False
        kind = node.kind
        if isinstance(kind, Whole):
            lacking = streaming
        else:
            whole = {each for each, cut in zip(node.inputs, kind.cut, strict=True) if not cut}
            lacking = [x for x in streaming if x in whole or not is_known(x.shape[1:])]
        for each in lacking:
            self.gather(each, node)
        if lacking:
            return False
        cut = node.cut_inputs
        lanes = [self.lanes.get(each) or self._lane(None, each.shape[0]) for each in cut]
        if len(set(lanes)) > 1 and not all(lane.is_root for lane in lanes):
            # Rows of different origin pair by position, which takes knowing where each one is.
            for each, lane in zip(cut, lanes, strict=True):
                if not lane.is_root:
                    self.gather(each, node, may_spill=True)
            return False
        if isinstance(kind, Fold):
            self._folds.append(node)
            return False
        same_rows = any(node.shape[0] == each.shape[0] for each in cut)
        self.lanes[node] = lanes[0] if same_rows else self._lane(lanes[0], node.shape[0])
        return True

    def gather(self, node: Node, needed_by: Node | None, *, may_spill: bool = False) -> None:
        """Ask for all the blocks of a streaming node, or for those that a slice of it keeps."""
        result = node
        if needed_by is not None:
            may_spill = may_spill or may_read_mapped(needed_by)
            if needed_by.op.selects_rows and _counts_from_front(needed_by.params.get("rows")):
                result = needed_by
        if result not in self._gathers or not may_spill:
            is_aligned = self.lanes[node].is_root and result is node
            self._gathers[result] = Gather(node, result, needed_by, may_spill, is_aligned)

    def passes(self) -> list[Pass]:
        """The passes that can run now."""
        gathers = list(self._gathers.values())
        # A transpose may yet be rewritten away, when more is known.
        firm = [g for g in gathers if g.needed_by is None or not g.needed_by.op.permutes_axes]
        if firm or self._folds:
            self._gathers = {gather.result: gather for gather in firm}
        self._keep_costly_results()
        passes: dict[Any, Pass] = {}

        def pass_of(node: Node) -> Pass:
            rows = self.lanes[node].source_rows if node in self.lanes else node.shape[0]
            return passes.setdefault(rows, Pass(rows))

        for fold in self._folds:
            pass_of(fold.cut_inputs[0]).folds.append(fold)
        for gather in self._gathers.values():
            pass_of(gather.node).gathers.append(gather)
        return list(passes.values())

    def _keep_costly_results(self) -> None:
        """Keep what is costly to compute if it runs now and a later pass needs it too."""
        costly = {node for node in self.lanes if node.op.is_costly} or self._slow_columns()
        if not costly:
            return
        settled = {*self._folds, *self._gathers}
        kept = costly.intersection(walk([*self._folds, *(g.node for g in self._gathers.values())]))

        later = sorted(self._waiting - settled, key=lambda node: node.serial)
        for node in walk(
            later, lambda node: () if node in settled or node in kept else node.inputs
        ):
            if node in kept and node not in settled:
                self.gather(node, node, may_spill=True)

    def _slow_columns(self) -> set[Node]:
        """Those worth decompressing only once, where memory abounds and all their rows are used."""
        options, steps = self._options, [*self.lanes, *self._waiting]
        if not options.optimize or options.executor is not None or not self._waiting:
            return set()
        if any(node.op.mask_input is not None or node.op.selects_rows for node in steps):
            return set()
        large = (x for x in self.lanes if not x.inputs and x.nbytes >= _LEAST_KEPT_BYTES)
        slow = {node for node in large if node.source.is_slow}
        return slow if sum(node.nbytes for node in slow) <= options.memory_bytes // 16 else set()


def _counts_from_front(rows: slice | None) -> bool:
    return rows is not None and min(rows.start or 0, rows.stop or 0, rows.step or 0) >= 0
