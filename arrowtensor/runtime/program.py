"""The steps that a pass runs on each block, and the scratch memory that they reuse."""

from __future__ import annotations

import functools
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from ..graph import scope
from ..graph.kinds import Fold, Scan
from ..graph.node import Node
from ..graph.shapes import Spec, is_known
from ..graph.source import Meter
from ..memory import blocks, dtypes
from ..memory.buffers import Array, Block, allocate
from ..planner.passes import Pass
from .jit import Loop
from .reading import Rows
from .short_rows import lengthened

if TYPE_CHECKING:
    from .job import Job

# The state of each Fold of a pass; None for one that has seen no row.
States: TypeAlias = list[Any]


@dataclass(eq=False, repr=False)
class Cost:
    """What some work read, and the seconds that each step took."""

    meter: Meter = field(default_factory=Meter)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, other: Cost) -> None:
        """Count `other` here too."""
        self.meter.add(other.meter)
        for label, seconds in other.seconds.items():
            self.seconds[label] += seconds


@dataclass(eq=False, repr=False)
class Step:
    """One node's work on a block. Values are found by their slot in a list."""

    node: Node
    label: str
    call: Callable[..., Any]
    inputs: list[int]
    slot: int
    rows_from: int  # the slot of an input that has the result's rows
    frees: list[int] = field(default_factory=list)
    fold: int | None = None  # its place among the Fold states
    is_quick: bool = False  # it runs at the speed of memory
    is_scan: bool = False
    needs_out: bool = False
    may_overwrite: bool = False  # whether `out` may be one of its inputs
    scratch: int | None = None


class Program:
    """A pass, ready to run on any block. It holds no state, so threads share it."""

    def __init__(self, plan: Pass, nodes: list[Node], loops: dict[Node, Loop]) -> None:
        self.folds = plan.folds
        self._fold_numbers = {fold: number for number, fold in enumerate(plan.folds)}
        everything = dict.fromkeys([*nodes, *(each for node in nodes for each in node.inputs)])
        self._slots = {node: slot for slot, node in enumerate(everything)}
        self._source_slots = [self._slots[node] for node in nodes if not node.inputs]
        self._gather_slots = [self._slots[gather.node] for gather in plan.gathers]
        self._whole: dict[Node, int] = {}
        fused = {member for loop in loops.values() for member in loop.members[:-1]}
        self._lenders = _lenders(plan.folds)
        skipped = fused | self._lenders.keys()
        self.steps = [self._step(n, loops.get(n)) for n in nodes if n.inputs and n not in skipped]
        # For a result, scratch that may be its target: writing to cold memory is then done early.
        self._scratch_in_target: dict[int, int] = {}
        self._plan_memory()
        self._copy_narrow_views({gather.node for gather in plan.gathers})

    def _step(self, node: Node, loop: Loop | None) -> Step:
        kind: Any = node.kind
        operands = loop.inputs if loop else list(zip(node.inputs, kind.cut, strict=True))
        inputs = [self._slots[each] if cut else self._whole_slot(each) for each, cut in operands]
        rows_from = next(self._slots[each] for each, cut in operands if cut)
        call = loop or functools.partial(node.op.kernel, **node.block_params)
        label = (
            f"compiled loop ({', '.join(n.label for n in loop.members)})" if loop else node.label
        )
        step = Step(node, label, call, inputs, self._slots[node], rows_from)
        step.is_quick = node.op.is_cheap or loop is not None
        if isinstance(kind, Fold):
            kind = replace(kind, partial=loop, update=None) if loop else kind
            step.call, step.fold = functools.partial(_fold, kind), self._fold_numbers[node]
        elif isinstance(kind, Scan):
            step.call, step.is_scan = kind.step, True
        else:
            step.needs_out = node.op.takes_out and blocks.is_fixed_width(node.dtype)
            # A compiled loop is vectorized only if its output overlaps no input.
            step.may_overwrite = node.op.is_elementwise and loop is None
            if step.needs_out and step.may_overwrite:
                step.call = lengthened(node, call)
        return step

    def _whole_slot(self, node: Node) -> int:
        """A constant may be cut for one step and whole for another, so this is a second slot."""
        return self._whole.setdefault(node, len(self._slots) + len(self._whole))

    def _plan_memory(self) -> None:
        """Free each value after its last use, and let later results take over its scratch."""
        last_use = {slot: step for step in self.steps for slot in step.inputs}
        gathered = set(self._gather_slots)
        escaping = set(gathered)
        for step in self.steps:
            if step.node.op.is_view or step.node.op.is_costly or step.is_scan:
                escaping.update(step.inputs)
        whole = set(self._whole.values())
        holders: dict[int, Step] = {}
        spare: dict[Any, list[int]] = defaultdict(list)

        def release(slots: list[int]) -> None:
            for holder in [holders.pop(slot) for slot in slots if slot in holders]:
                spare[holder.node.dtype, holder.node.shape[1:]].append(holder.scratch or 0)

        for step in self.steps:
            dying = {slot for slot in step.inputs if last_use[slot] is step}
            step.frees = sorted(dying - whole - gathered)
            if step.may_overwrite:
                release(step.frees)
            fitting = spare[step.node.dtype, step.node.shape[1:]] if step.needs_out else []
            if step.needs_out and step.slot not in escaping:
                step.scratch = fitting.pop() if fitting else step.slot
                holders[step.slot] = step
            elif fitting and step.may_overwrite and step.slot in gathered:
                self._scratch_in_target[step.slot] = fitting.pop()
            release(step.frees)

    def _copy_narrow_views(self, kept: set[Node]) -> None:
        """A column of a block that outlives it must not keep the whole block in memory."""
        for step in reversed(self.steps):
            node = step.node
            if node not in kept or not node.op.is_view or step.is_scan:
                continue
            base = node.inputs[0]
            is_tensor = node.dtype.kind not in "VO" and base.dtype.kind not in "VO"
            if is_tensor and node.row_bytes < base.row_bytes:
                step.call = functools.partial(_copied, step.call)
            else:
                kept.update(node.cut_inputs)

    def check_scans(self, carry: dict[int, Any]) -> None:
        """Make the checks that needed the count of each Scan's rows, now that all have gone by."""
        for step in self.steps:
            node = step.node
            if step.is_scan and not is_known(node.cut_inputs[0].shape):
                count, _ = carry.get(step.slot, (0, None))
                cut = {x: Spec((count, *x.shape[1:]), x.dtype) for x in node.cut_inputs}
                try:
                    node.op.infer(*(cut.get(x, x) for x in node.inputs), **node.params)
                except Exception as error:
                    scope.blame(error, node.scope, node.op.name)
                    raise

    def run(
        self,
        job: Job,
        rows: Iterable[Rows],
        states: States,
        carry: dict[int, Any],
        seconds: dict[str, float] | None,
    ) -> Iterator[list[Block | None]]:
        """Run the steps on each block, and yield the blocks that the pass gathers.

        `carry` holds each Scan's count of rows and its state. A gather with a target is written
        there, and yields None. Steps are timed if there are `seconds` to add to.
        """
        values: list[Any] = [None] * len(self._slots) + list(map(job.value_of, self._whole))
        targets = job.targets
        target_of = {
            s: t for s, t in zip(self._gather_slots, targets, strict=True) if t is not None
        }
        try:
            scratch = job.spare_scratch.pop()
        except IndexError:
            scratch = {}
        clock = time.perf_counter()
        for start, read in rows:
            if job.is_stopped:
                return
            for slot, block in zip(self._source_slots, read, strict=True):
                values[slot] = block
            stop = start + len(read[0])
            places = {slot: target[start:stop] for slot, target in target_of.items()}
            for slot, number in self._scratch_in_target.items() if job.has_new_targets else ():
                if slot in places:
                    scratch[number] = places[slot]
            if seconds is not None:
                clock = _charge(seconds, "read", clock)
            for step in self.steps:
                if job.is_stopped:  # a block of a long plan can take seconds
                    return
                try:
                    self._run_step(step, values, states, carry, scratch, places)
                except Exception as error:
                    scope.blame(error, step.node.scope, step.node.op.name)
                    raise
                for slot in step.frees:
                    values[slot] = None
                if seconds is not None:
                    clock = _charge(seconds, step.label, clock)
            for slot, place in places.items():
                if values[slot] is not place:
                    np.copyto(place, values[slot])
            yield [
                values[slot] if target is None else None
                for slot, target in zip(self._gather_slots, targets, strict=True)
            ]
            job.on_rows(stop - start)
            clock = time.perf_counter()
        job.spare_scratch.append(scratch)

    @staticmethod
    def _run_step(
        step: Step,
        values: list[Any],
        states: list[Any],
        carry: dict[int, Any],
        scratch: dict[int, Array],
        places: dict[int, Array],
    ) -> None:
        inputs = [values[slot] for slot in step.inputs]
        if step.needs_out:
            out = places.get(step.slot)
            if out is None:
                out = _output_for(step, len(values[step.rows_from]), scratch)
            step.call(*inputs, out=out)
            values[step.slot] = out
        elif step.fold is not None:
            if len(values[step.rows_from]):
                states[step.fold] = step.call(states[step.fold], *inputs)
        elif step.is_scan:
            count, state = carry.get(step.slot, (0, None))
            state, values[step.slot] = step.call(state, *inputs)
            carry[step.slot] = count + len(values[step.rows_from]), state
        else:
            values[step.slot] = step.call(*inputs)

    def state_of(self, fold: Node, states: States) -> Any:
        """A Fold's state, which may come from another's."""
        lender, kind = self._lenders.get(fold), cast(Any, fold.kind)
        state = states[self._fold_numbers[lender or fold]]
        return state if lender is None or state is None else kind.borrows[1](state)

    def merge(self, first: States, second: States) -> States:
        """The states of two neighbouring runs of partitions together. It may reuse `first`."""
        kinds: list[Any] = [fold.kind for fold in self.folds]
        return [
            new if old is None else old if new is None else kind.merge(old, new)
            for kind, old, new in zip(kinds, first, second, strict=True)
        ]


def _lenders(folds: list[Node]) -> dict[Node, Node]:
    """For each Fold that can take its state from another, that one."""
    kinds: dict[Node, Any] = {fold: fold.kind for fold in folds}
    offers = {(fold.inputs, kind.lends): fold for fold, kind in kinds.items() if kind.lends}
    wants = {fold: (fold.inputs, kind.borrows[0]) for fold, kind in kinds.items() if kind.borrows}
    return {
        fold: offers[want] for fold, want in wants.items() if offers.get(want, fold) is not fold
    }


def _copied(view: Callable[..., Block], *inputs: Block) -> Block:
    return view(*inputs).copy()


def _fold(kind: Fold, state: Any, *inputs: Block) -> Any:
    if state is None:
        return kind.partial(*inputs)
    return kind.update(state, *inputs) if kind.update else kind.merge(state, kind.partial(*inputs))


def _output_for(step: Step, rows: int, scratch: dict[int, Array]) -> Array:
    memory = None if step.scratch is None else scratch.get(step.scratch)
    if memory is None or len(memory) < rows:
        memory = allocate((rows, *step.node.shape[1:]), dtypes.storage_dtype(step.node.dtype))
        if step.scratch is not None:
            scratch[step.scratch] = memory
    return memory if len(memory) == rows else memory[:rows]


def _charge(seconds: dict[str, float], label: str, since: float) -> float:
    now = time.perf_counter()
    seconds[label] += now - since
    return now
