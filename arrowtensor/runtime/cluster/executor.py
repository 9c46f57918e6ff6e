"""The driver's side: submits a bounded number of a pass's tasks, and takes them in order."""

from __future__ import annotations

import itertools
import pickle
import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import dask

from ..job import Execution, Job, MergeTree, Pieces
from ..program import States
from . import faults, feeding, sizing, worker
from .cached import Cached, Kept, stays_on_cluster
from .worker import Consumer, Order, Outcome

_RECOUNT_SECONDS = 1.0  # how soon workers that join get their share of tasks
_PATIENCE_SECONDS = 10.0  # how long a failed write waits for the tasks that are still writing
# Constants go through the scheduler on purpose: scattered data would be lost with its worker.
_NO_SIZE_WARNING = {"distributed.admin.large-graph-warning-threshold": 1 << 62}


def execute(job: Job, consumer: Consumer | None = None) -> Execution:
    """Run all the partitions of `job` on its executor.

    With a `consumer`, each task hands its blocks to that, and yields only what it returns.
    """
    with closing(_Tasks(job, consumer)) as tasks:
        tree: MergeTree[States] = MergeTree(len(tasks.runs), job.program.merge)
        for number, (future, outcome) in enumerate(tasks.outcomes()):
            job.charge(outcome.cost)
            pieces = deque(outcome.pieces)
            outcome.pieces = []  # each is freed as soon as it is consumed
            while pieces:
                yield pieces.popleft()
            if outcome.failure is not None:
                outcome.failure.throw()
            if outcome.kept_sizes:
                kept: Pieces = [None] * len(job.plan.gathers)
                for gather, sizes in outcome.kept_sizes.items():
                    kept[gather] = Kept(future, gather, *sizes)
                yield kept
            tree.add(number, pickle.loads(outcome.states))
            ranges = (each for part in tasks.runs[number] for each in job.layout.partitions[part])
            job.on_rows(sum(stop - start for start, stop in ranges))
    return tree.result or job.new_states()


class _Tasks:
    """The tasks of one pass. Closing it cancels those that are not done."""

    def __init__(self, job: Job, consumer: Consumer | None) -> None:
        self._job, self._client = job, job.options.executor
        faults.check_cluster(self._client)
        self._token = uuid.uuid4().hex
        self._patience = 0.0 if consumer is None else _PATIENCE_SECONDS
        self._kept = [stays_on_cluster(gather) for gather in job.plan.gathers]
        self._fed = feeding.fed_sources(job)
        self._threads: dict[str, int] = self._client.nthreads()
        self._counted = time.monotonic()

        moved = sum(source.row_bytes for source in self._fed if not self._is_on_workers(source))
        if consumer is None:
            moved += sum(g.node.row_bytes for g in job.plan.gathers if not stays_on_cluster(g))
        self._schedule = sizing.schedule(job, sum(self._threads.values()), moved)
        self.runs = self._schedule.runs
        # Dask would put the first tasks where the parcel is, and leave other workers idle.
        turns = itertools.zip_longest(*([name] * count for name, count in self._threads.items()))
        self._hints = iter(4 * [name for turn in turns for name in turn if name])
        self._pending: deque[tuple[Any, Any]] = deque()
        contents = self._token, faults.installed_version(), worker.pack(job, self._fed, consumer)
        self._parcel = self._submit("plan", 0, worker.Parcel, *contents)

    def _is_on_workers(self, source: Any) -> bool:
        return isinstance(source, Cached) and source.is_held_by(self._client)

    def outcomes(self) -> Iterator[tuple[Any, Outcome]]:
        """Each task's future and outcome, in order. A Scan's state goes from one to the next."""
        numbers = iter(range(len(self.runs)))
        carry = pickle.dumps({})
        for done in range(len(self.runs)):
            # Where the first rows may be enough, go further ahead only as they prove not to be.
            window = self._window() if self._job.reads_ahead else min(self._window(), done + 1)
            for number in itertools.islice(numbers, max(window - len(self._pending), 0)):
                self._pending.append(self._start(number, carry))
            outcome = self._pending[0][1].result()
            carry = outcome.carry or carry
            whole, share = self._pending.popleft()
            # Not left to the garbage collector: an error's traceback would keep the results.
            share.release()
            if outcome.failure is not None:
                whole.release()
            yield whole, outcome
        self._job.carry = pickle.loads(carry)

    def _window(self) -> int:
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            self._threads, self._counted = self._client.nthreads(), time.monotonic()
        return self._schedule.window(sum(self._threads.values()))

    def _start(self, number: int, carry: bytes) -> tuple[Any, Any]:
        """Submit a task. Gives the futures of its whole outcome, and of the driver's share."""
        order = Order(number, self.runs[number], carry, self._kept, [], [])
        caches = []
        for place, source in enumerate(self._fed):
            ranges = feeding.ranges_read(self._job, order.run, source)
            if isinstance(source, Cached) and self._is_on_workers(source):
                order.rows.append([])
                for start, piece in source.pieces(ranges):
                    order.cached.append((place, start, piece.rows, piece.gather))
                    caches.append(piece.future)
            else:
                order.rows.append(feeding.copied_rows(source, ranges))
        hint = None if caches else next(self._hints, None)
        where = {"workers": [hint], "allow_other_workers": True} if hint else {}
        future = self._submit("run", number, worker.run_task, self._parcel, order, *caches, **where)
        if not any(self._kept):
            return future, future
        return future, self._submit("note", number, worker.without_kept, future, priority=1)

    def _submit(self, stage: str, number: int, *call: Any, **how: Any) -> Any:
        key = (f"arrowtensor-{stage}-{self._token}", number)
        with dask.config.set(_NO_SIZE_WARNING):
            return self._client.submit(*call, key=key, fifo_timeout="0ms", **how)

    def close(self) -> None:
        """Cancel the tasks in flight, and let go of the pass."""
        pending = [future for pair in self._pending for future in pair]
        self._pending.clear()
        if pending and self._client.status == "running":
            with suppress(Exception):  # a cluster that is gone must not hide the first error
                self._client.cancel(pending)
                self._client.run(worker.stop, self._token, self._patience, on_error="ignore")
        self._parcel.release()
