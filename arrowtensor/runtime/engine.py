"""Computes for the planner: single nodes on whole inputs, and passes through an executor."""

from __future__ import annotations

import time
import weakref
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

from ..graph import scope
from ..graph.constant import Constant
from ..graph.node import Node, read
from ..graph.shapes import Outputs, Spec
from ..graph.source import Source
from ..memory import blocks
from ..memory.buffers import Block
from ..memory.options import Options
from ..planner.passes import Gather, Pass
from . import local
from .gathering import Budget, Gatherer
from .job import Execution, Job
from .profile import Profile
from .program import States
from .progress import Progress


class Engine:
    """One run. With a `profile`, it times the steps and counts what it reads."""

    def __init__(self, options: Options, profile: Profile | None = None) -> None:
        self.options, self.profile = options, profile
        self._passes = 0
        self._held = 0  # the bytes that passes gathered in memory, and that the plan still needs

    def evaluate(self, node: Node) -> Node:
        """The constant for a small Source, or for a node whose inputs are all constants."""
        return _computed(node, self.compute(node, [each.value for each in node.inputs]))

    def compute(self, node: Node, inputs: list[Block]) -> Block:
        """The value of a Source, or of a node on these whole inputs."""
        if not node.inputs:
            return node.source.whole()
        started = time.perf_counter()
        value = _call(node, node.op.kernel, *inputs, **node.params)
        if self.profile is not None:
            self.profile.steps.append(("memory", node.label, time.perf_counter() - started))
        return value

    def run(self, plan: Pass) -> dict[Node, Node]:
        """The constant for each Fold and each Gather's result."""
        held: list[Node] = []
        values = self.complete(self.job(plan), held.append)
        results = {node: _computed(node, value) for node, value in values.items()}
        for node in held:
            nbytes = blocks.size_in_bytes(values[node])
            self._count(nbytes)
            weakref.finalize(results[node], self._count, -nbytes)
        return results

    def complete(self, job: Job, on_held: Callable[[Node], object] = id) -> dict[Node, Block]:
        """The value of each Fold and each Gather's result, telling of those that take memory."""
        plan, budget = job.plan, Budget(self.options, self._held)
        values = {}
        with ExitStack() as stack:
            gatherers = [
                stack.enter_context(closing(_gatherer(job, g, budget))) for g in plan.gathers
            ]
            job.targets = [gatherer.target for gatherer in gatherers]
            job.has_new_targets = True
            for landing in filter(None, (gatherer.landing() for gatherer in gatherers)):
                job.land(*landing)
            states = _drain(self.execute(job), job, gatherers)
            for gather, gatherer in zip(plan.gathers, gatherers, strict=True):
                values[gather.result] = gatherer.finish()
                if isinstance(gatherer, Gatherer) and gatherer.is_in_memory:
                    on_held(gather.result)
        for fold in plan.folds:
            values[fold] = _finish(fold, job.program.state_of(fold, states), job)
        return values

    def _count(self, nbytes: int) -> None:
        self._held += nbytes

    def job(self, plan: Pass) -> Job:
        """`plan`, cut into partitions."""
        return Job(plan, self.options, timed=self.profile is not None)

    def execute(self, job: Job, consumer: Any = None) -> Execution:
        """Run `job` on the executor in force, with progress and profile.

        A `consumer` is for a cluster, whose workers then hand their blocks to it.
        """
        self._passes += 1
        rows = sum(stop - start for part in job.layout.partitions for start, stop in part)
        with closing(Progress(f"Pass {self._passes}", rows, self.options.progress)) as progress:
            job.on_rows = progress.advance
            try:
                return (yield from execute(job, consumer))
            finally:
                self._record(job)

    def _record(self, job: Job) -> None:
        profile, meter = self.profile, job.cost.meter
        if profile is not None:
            profile.passes += 1
            profile.bytes_read += meter.bytes_read
            profile.row_groups_read += len(meter.row_groups)
            profile.row_groups_skipped += max(job.layout.row_groups - len(meter.row_groups), 0)
            profile.readers |= meter.readers
            profile.steps += [(f"pass {self._passes}", *each) for each in job.cost.seconds.items()]


def execute(job: Job, consumer: Any = None) -> Execution:
    """Run `job` on the executor in force."""
    cluster = cluster_for(job)
    states = yield from (cluster.execute(job, consumer) if cluster else local.execute(job))
    job.program.check_scans(job.carry)
    return states


def cluster_for(job: Job) -> Any:
    """The cluster's executor, if `job` is to run there. It imports Dask."""
    if job.options.executor is None:
        return None
    from . import cluster

    return cluster if cluster.is_worth_sending(job) else None


def _gatherer(job: Job, gather: Gather, budget: Budget) -> Gatherer:
    cluster = cluster_for(job)
    if cluster and cluster.stays_on_cluster(gather):
        return cluster.Keeper(gather)
    return Gatherer(gather, budget)


def _drain(execution: Execution, job: Job, gatherers: list[Gatherer]) -> States:
    """Hand out the pieces, until the pass ends or nothing needs more rows."""
    with closing(execution):
        while job.plan.folds or not all(gatherer.is_full for gatherer in gatherers):
            try:
                pieces = next(execution)
            except StopIteration as end:
                return end.value
            for gatherer, piece in zip(gatherers, pieces, strict=True):
                if piece is not None:
                    gatherer.add(piece)
    return job.new_states()


def _call(node: Node, function: Any, /, *args: Any, **params: Any) -> Block:
    try:
        value = function(*args, **params)
    except Exception as error:
        scope.blame(error, node.scope, node.op.name)
        raise
    if isinstance(node.dtype, Outputs):
        return tuple(map(blocks.as_block, value))
    return blocks.as_block(value)


def _finish(fold: Node, state: Any, job: Job) -> Block:
    kind: Any = fold.kind
    if state is not None:
        return _call(fold, kind.finish, state)
    inputs = [
        blocks.zeros((0, *each.shape[1:]), each.dtype) if cut else job.value_of(each)
        for each, cut in zip(fold.inputs, kind.cut, strict=True)
    ]
    specs = (Spec(x.shape, each.dtype) for x, each in zip(inputs, fold.inputs, strict=True))
    # `max` of no rows fails as it does eagerly.
    fold.with_inputs([read(Constant(None, spec)) for spec in specs])
    return _call(fold, fold.op.kernel, *inputs, **fold.params)


def _computed(node: Node, value: Block) -> Node:
    """A constant in `node`'s place, with the lengths that it turned out to have."""
    if isinstance(value, Source):
        return read(value)  # the rows stayed on a cluster
    if isinstance(node.dtype, Outputs):
        specs = tuple(Spec(v.shape, s.dtype) for v, s in zip(value, node.dtype.specs, strict=True))
        return read(Constant(value, Spec(specs[0].shape[:1], Outputs(specs))))
    return read(Constant(value, Spec(value.shape, node.dtype)))
