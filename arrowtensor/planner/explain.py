"""Describes a plan in words, by running the planner with an engine that only takes notes."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from ..graph.kinds import Map, Scan, Whole
from ..graph.node import Node, stand_in
from ..graph.shapes import Outputs, is_known
from ..memory.options import Options
from .partitions import needed_zones
from .passes import Gather, Pass
from .rounds import resolve

# A notebook would typeset users' text between dollar signs.
NO_MATHS = 'class="tex2jax_ignore mathjax_ignore"'

_MOST_NAMES = 40


@dataclass(eq=False, repr=False)
class Stage:
    """A pass, or the work in memory between two passes: a title, and verbs with their objects."""

    title: str
    lines: list[tuple[str, str]] = field(default_factory=list)


def _names(nodes: Iterable[Node]) -> str:
    runs = [(name, len(list(run))) for name, run in itertools.groupby(n.label for n in nodes)]
    names = [name if count == 1 else f"{name} (x{count})" for name, count in runs]
    more = f", and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


def _described(node: Node) -> str:
    specs = node.dtype.specs if isinstance(node.dtype, Outputs) else [node]
    return f"{node.label} -> {' and '.join(f'{spec.dtype} {spec.shape}' for spec in specs)}"


def _gather_line(gather: Gather) -> tuple[str, str]:
    node, user = gather.node, gather.needed_by
    if user is None:
        return "result", _described(node)
    if user is node:
        return "cache", f"{node.label}, which a later pass needs too"
    if gather.result is not node:
        return "keep", f"a slice of {node.label}"
    place = "in memory or a temporary file" if gather.may_spill else "in memory"
    return "gather", f"all of {node.label} {place}, for {user.label}"


class _Notes:
    def __init__(self, options: Options) -> None:
        self.options = replace(options, memory_limit=1 << 80)  # to show what would not fit, too
        self.stages: list[Stage] = []
        self.passes = 0
        self._direct: list[Node] = []

    def evaluate(self, node: Node) -> Node:
        self._direct.append(node)
        return stand_in(node)

    def flush(self) -> None:
        """Note the steps computed since the last pass."""
        if self._direct:
            stage = Stage("In memory", [("compute", _names(self._direct))])
            whole = [n for n in self._direct if n.inputs and isinstance(n.kind, Whole)]
            if whole := [node for node in whole if node.inputs[0].shape and not node.op.is_view]:
                stage.lines.append(("gather", f"the whole input of {_names(whole)}"))
            self.stages.append(stage)
            self._direct = []

    def run(self, plan: Pass) -> dict[Node, Node]:
        self.flush()
        self.passes += 1
        nodes = plan.nodes()
        rows = f"{plan.rows:,} rows" if is_known((plan.rows,)) else "rows that are not known yet"
        lines = [("read", label) for label in dict.fromkeys(n.label for n in nodes if not n.inputs)]
        if is_known((plan.rows,)) and any(node.op.mask_input is not None for node in nodes):
            kept, count = needed_zones(plan, nodes, self.options)
            if len(kept) < count:
                skipped = f"{count - len(kept):,} of {count:,} row groups"
                lines.append(("skip", f"{skipped}, which the filter excludes"))
        for verb, kind in (("per block", Map), ("in order", Scan)):
            if names := _names(node for node in nodes if isinstance(node.kind, kind)):
                lines.append((verb, names))
        lines += [("reduce", _described(fold)) for fold in plan.folds]
        lines += map(_gather_line, plan.gathers)
        self.stages.append(Stage(f"Pass {self.passes}, over {rows}", lines))
        return {node: stand_in(node) for node in [*plan.folds, *(g.result for g in plan.gathers)]}


class Explanation(str):
    """A plan in words. It shows without quotes at a prompt, and as a drawing in a notebook."""

    stages: Sequence[Stage] = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        import html

        box = "border:1px solid #8888;border-radius:6px;padding:4px 10px"
        cell = "text-align:left;vertical-align:top;padding:1px 8px 1px 0"
        label = f"{cell};opacity:.6;white-space:nowrap"
        boxes = []
        for stage in self.stages:
            rows = "".join(
                f'<tr style="background:none"><td style="{label}">{verb}</td>'
                f'<td style="{cell}">{html.escape(text)}</td></tr>'
                for verb, text in stage.lines
            )
            table = f'<table style="margin:0">{rows}</table>'
            boxes.append(f'<div style="{box}"><b>{html.escape(stage.title)}</b>{table}</div>')
        arrow = '<div style="text-align:center">&darr;</div>'
        return f'<div {NO_MATHS} style="display:inline-block">{arrow.join(boxes)}</div>'


def explain(roots: list[Node], options: Options) -> Explanation:
    """The stages that computing `roots` would go through. It reads no data."""
    notes = _Notes(options)
    resolve(roots, notes)
    notes.flush()
    stages = notes.stages or [Stage("Nothing to compute: the values are in memory")]
    lines = []
    for stage in stages:
        lines += [stage.title, *(f"  {verb:<10}{text}" for verb, text in stage.lines)]
    text = Explanation("\n".join(lines))
    text.stages = stages
    return text
