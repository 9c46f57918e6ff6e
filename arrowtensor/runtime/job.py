"""A pass with its layout and program: what an executor is given to run."""

from __future__ import annotations

import copy
import dataclasses
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

from ..graph.constant import Constant
from ..graph.kinds import Scan
from ..graph.node import Node
from ..graph.shapes import Spec
from ..graph.source import Landing
from ..memory.buffers import Array, Block
from ..memory.options import Options
from ..planner.partitions import Layout, Partition, lay_out, sources_of
from ..planner.passes import Pass
from . import blas
from .jit import find_loops
from .program import Cost, Program, States
from .reading import Reader, Rows

T = TypeVar("T")

# For one block, a piece of each of the pass's gathers; None where it went straight to its target.
Pieces: TypeAlias = list[Block | None]
# An executor yields the pieces in row order, and returns the Folds' states.
Execution: TypeAlias = Generator[Pieces, None, States]


class Job:
    """One pass, cut into partitions."""

    def __init__(
        self, plan: Pass, options: Options, *, timed: bool = False, layout: Layout | None = None
    ) -> None:
        nodes = plan.nodes()
        self.plan, self.options, self.timed = plan, options, timed
        self.sources = sources_of(nodes)
        self.program = Program(plan, nodes, find_loops(plan, nodes, options))
        self.layout = layout or lay_out(plan, nodes, options, self._block_bytes())
        self._uses = Counter([*plan.sinks, *(each for node in nodes for each in node.inputs)])
        self._leaves = {leaf: n for n, leaf in enumerate(x for x in nodes if not x.inputs)}
        self.has_scan = any(isinstance(node.kind, Scan) for node in nodes)
        self._uses_blas = any(node.op.uses_blas for node in nodes)
        # Where the first rows may be all that is needed, reading ahead is a waste.
        self.reads_ahead = bool(plan.folds) or any(g.rows.stop is None for g in plan.gathers)
        self._begin({})

    def _block_bytes(self) -> int:
        """In memory, a chain of steps gains from smaller blocks, and one quick step from larger."""
        steps, usual = self.program.steps, self.options.block_size
        if any(source.is_stored for source in self.sources):
            return usual
        if len(steps) == 1 and steps[0].is_quick and usual < self.options.memory_bytes >> 8:
            return 2 * usual
        return max(usual // 2, 1) if len(steps) > 2 else usual

    def _begin(self, given: dict[Node, Block]) -> None:
        self._given = given
        self.targets: list[Array | None] = [None] * len(self.plan.gathers)
        self.has_new_targets = False  # nothing else reads them, so steps may work in them
        self.on_rows: Callable[[int], None] = lambda count: None  # called as rows are done
        self.is_stopped = False
        self.carry: dict[int, Any] = {}  # the Scans' states after the rows so far
        self.cost, self._lock = Cost(), threading.Lock()
        self.spare_scratch: list[dict[int, Array]] = []

    def on(self, given: dict[Node, Block]) -> Job:
        """A new run of this job, with values for the constants that are stand-ins."""
        job = copy.copy(self)
        job._begin(given)
        job.sources = [
            Constant(given[leaf], Spec(leaf.shape, leaf.dtype)) if leaf in given else leaf.source
            for leaf in self._leaves
        ]
        return job

    def value_of(self, constant: Node) -> Block:
        """The block of a constant that a step needs whole."""
        return self._given.get(constant, constant.value)

    def part(self, run: range, carry: dict[int, Any]) -> Job:
        """The job for some neighbouring partitions, given the Scans' states where they begin."""
        part = copy.copy(self)
        partitions = self.layout.partitions[run.start : run.stop]
        part.layout = dataclasses.replace(self.layout, partitions=partitions)
        part.carry, part.cost = carry, Cost()
        return part

    def land(self, leaf: Node, landing: Landing) -> None:
        """Have a leaf read into a result's memory, unless anything else in the pass uses it."""
        if self._uses[leaf] == 1:
            number = self._leaves[leaf]
            self.sources[number] = self.sources[number].landing_in(landing)

    def new_states(self) -> States:
        """The Folds' states before any row."""
        return [None] * len(self.plan.folds)

    def charge(self, cost: Cost) -> None:
        """Count what a partition cost. Any thread may call it."""
        if self.timed:
            with self._lock:
                self.cost.add(cost)

    def reader(self, partitions: Sequence[Partition]) -> Reader:
        """A reader for some of the partitions."""
        return Reader(self.sources, self.layout, partitions)

    def compute(
        self, rows: Iterable[Rows], states: States, carry: dict[int, Any], cost: Cost
    ) -> Iterator[Pieces]:
        """Run the program on the blocks of one partition."""
        seconds = cost.seconds if self.timed else None
        pieces = self.program.run(self, rows, states, carry, seconds)
        # So that the bits do not depend on the number of cores.
        return blas.on_one_thread(pieces) if self._uses_blas else pieces

    def most_workers(self, wanted: int) -> int:
        """How many of `wanted` partitions may run at once within the memory limit."""
        if wanted <= 1:
            return wanted
        # Half the limit is left for results, and for the writer or whoever else consumes them.
        return max(min(wanted, self.options.memory_bytes // 2 // max(self.worker_bytes(), 1)), 1)

    def worker_bytes(self) -> int:
        """The memory that one running partition holds, judged from some of them."""
        stored = [source for source in self.sources if source.is_stored]
        partitions = self.layout.partitions
        sample = partitions[:: max(len(partitions) // 4, 1)] if stored else []
        readers = (sum(source.reader_bytes(*part[0]) for source in stored) for part in sample)
        return self.layout.working_bytes + max(readers, default=0)


class MergeTree(Generic[T]):
    """Merges numbered items pairwise in a fixed tree, whatever order they arrive in."""

    def __init__(self, count: int, merge: Callable[[T, T], T]) -> None:
        self._count, self._merge = count, merge
        self._waiting: dict[tuple[int, int], T] = {}
        self._lock = threading.Lock()
        self.result: T | None = None  # set once all the items have arrived

    def add(self, number: int, item: T) -> None:
        """Take the item with that number, and merge as far up as its neighbours allow."""
        level = 0
        while (1 << level) < self._count:
            sibling = number ^ 1
            if sibling << level < self._count:
                with self._lock:
                    if (level, sibling) not in self._waiting:
                        self._waiting[level, number] = item
                        return
                    other = self._waiting.pop((level, sibling))
                item = self._merge(other, item) if number & 1 else self._merge(item, other)
            number, level = number >> 1, level + 1
        self.result = item
