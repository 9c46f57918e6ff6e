"""Runs a plan in memory again on other arrays, without planning it again.

Planning takes about as long as a sweep of ten megabytes, and loops repeat their plans. So when a
plan's form is seen a second time, what the planner has the engine do is kept on a tape.
"""

from __future__ import annotations

import weakref
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..graph.constant import Literal
from ..graph.generated import Generated
from ..graph.node import Node, freeze, stand_in, substitute, walk
from ..graph.shapes import Outputs, is_known
from ..memory.blocks import is_fixed_width
from ..memory.buffers import Block
from ..memory.options import Options
from ..planner.passes import Pass
from ..planner.rounds import resolve
from .engine import Engine
from .job import Job

_MOST_FORMS, _MOST_NODES = 256, 512
_SEEN_ONCE, _NOT_REPEATABLE = object(), object()

_tapes: dict[Hashable, Any] = {}


class Form:
    """A plan apart from its `inputs`: the leaves that are neither numbers nor generated.

    Its `key` is None if the planner may look at the inputs' values.
    """

    def __init__(self, roots: Sequence[Node]) -> None:
        self.inputs: list[Node] = []
        self.key: Hashable = None
        numbers: dict[Node, int] = {}
        parts: list[Hashable] = []
        for node in walk(roots):
            op, source = node.op, node.source
            if op.reads_values or op.cheaper or op.is_costly or len(parts) == _MOST_NODES:
                return
            numbers[node] = len(parts)
            if source is None:
                parts.append((op, node.key[2], node.scope, *map(numbers.get, node.inputs)))
            elif type(source) is Literal:
                parts.append(source.key)
            elif type(source) is Generated:
                parts.append((source, freeze(source.arguments)))
            else:
                parts.append((node.shape, node.dtype))
                self.inputs.append(node)
        self.key = tuple(parts), tuple(map(numbers.get, roots))

    def key_for(self, arrays: Sequence[Block], options: Options) -> Hashable:
        """All that the planner's choices depend on, with these as the inputs' values."""
        if self.key is None or options.executor or any(type(x) is not np.ndarray for x in arrays):
            return None
        return self.key, options, *np.geterr().values(), *(x.strides for x in arrays)


class _Tape:
    """Steps and passes whose constants are stand-ins, so that it keeps no array alive."""

    def __init__(self, inputs: list[Node]) -> None:
        self.inputs = inputs
        self.outputs: list[Node] = []
        # A node or a Job, the stand-ins that it reads, and the stand-in for each of its results.
        self.steps: list[tuple[Node | Job, set[Node], dict[Node, Node]]] = []
        self.last_use: dict[Node, int | None] = {}  # by place, since a step can occur twice

    def play(self, arrays: Sequence[Block], engine: Engine) -> list[Block]:
        values = dict(zip(self.inputs, arrays, strict=True))
        for place, (step, reads, makes) in enumerate(self.steps):
            if isinstance(step, Job):
                made = engine.complete(step.on(values))
                values.update((name, made.pop(node)) for node, name in makes.items())
            else:
                values[makes[step]] = engine.compute(
                    step, [values[x] if x in reads else x.value for x in step.inputs]
                )
            for each in reads:
                if self.last_use[each] == place:
                    del values[each]
        return [values[output] for output in self.outputs]


class _Recorder:
    """An engine that also writes a tape, for as long as no step depends on the inputs' values."""

    def __init__(self, engine: Engine, inputs: list[Node]) -> None:
        self._engine, self.options = engine, engine.options
        self._names = weakref.WeakKeyDictionary({node: stand_in(node) for node in inputs})
        self._tape = _Tape(list(self._names.values()))
        self._is_repeatable, self._has_sized_by_data = True, False

    def evaluate(self, node: Node) -> Node:
        result = self._engine.evaluate(node)
        if (reads := self._reads([node])) is not None:
            twin = self._twins([node])[node]
            self._add(twin, reads, {twin: result})
        return result

    def run(self, plan: Pass) -> dict[Node, Node]:
        results = self._engine.run(plan)
        self._is_repeatable &= not any(each.may_spill or each.needed_by for each in plan.gathers)
        if (reads := self._reads(plan.sinks)) is not None:
            twins = self._twins(plan.sinks)
            gathers = [replace(g, node=twins[g.node], result=twins[g.node]) for g in plan.gathers]
            job = self._engine.job(Pass(plan.rows, [twins[x] for x in plan.folds], gathers))
            self._add(job, reads, {twins[node]: result for node, result in results.items()})
        return results

    def _reads(self, sinks: list[Node]) -> set[Node] | None:
        """The stand-ins that a step reads, or None if it cannot be repeated."""
        leaves = [
            node
            for node in walk(sinks)
            if not node.inputs and type(node.source) not in (Literal, Generated)
        ]
        # What follows a length that data decided was planned for that length.
        self._is_repeatable &= not self._has_sized_by_data and all(x in self._names for x in leaves)
        return {self._names[leaf] for leaf in leaves} if self._is_repeatable else None

    def _twins(self, nodes: list[Node]) -> dict[Node, Node]:
        return dict(zip(nodes, substitute(nodes, self._names), strict=True))

    def _add(self, step: Node | Job, reads: set[Node], results: dict[Node, Node]) -> None:
        for twin, result in results.items():
            self._names[result] = stand_in(twin)
            specs = twin.dtype.specs if isinstance(twin.dtype, Outputs) else [twin]
            self._has_sized_by_data |= not all(is_known(spec.shape) for spec in specs)
            self._is_repeatable &= all(is_fixed_width(spec.dtype) for spec in specs)
        self._tape.steps.append((step, reads, {x: self._names[y] for x, y in results.items()}))
        self._tape.last_use.update(dict.fromkeys(reads, len(self._tape.steps) - 1))

    def tape_for(self, results: list[Node]) -> Any:
        if not self._is_repeatable or not all(each in self._names for each in results):
            return _NOT_REPEATABLE
        self._tape.outputs = [self._names[each] for each in results]
        self._tape.last_use.update(dict.fromkeys(self._tape.outputs))
        return self._tape


def replay(form: Form, arrays: Sequence[Block], engine: Engine) -> list[Block] | None:
    """The results of `form` on `arrays`, if there is a tape for that."""
    tape = _tapes.get(form.key_for(arrays, engine.options))
    return tape.play(arrays, engine) if type(tape) is _Tape else None


def compute(roots: list[Node], engine: Engine) -> list[Block]:
    """The values of `roots`: from a tape if their form has one, and else by planning."""
    form = Form(roots)
    arrays = [node.value for node in form.inputs]
    key = form.key_for(arrays, engine.options) if engine.profile is None else None
    tape = _tapes.get(key)
    if type(tape) is _Tape:
        return tape.play(arrays, engine)
    del arrays
    recorder = _Recorder(engine, form.inputs) if tape is _SEEN_ONCE else None
    results = resolve(roots, recorder or engine)
    if key is not None and tape is not _NOT_REPEATABLE:
        if len(_tapes) >= _MOST_FORMS:
            _tapes.clear()
        _tapes[key] = recorder.tape_for(results) if recorder else _SEEN_ONCE
    return [result.value for result in results]
