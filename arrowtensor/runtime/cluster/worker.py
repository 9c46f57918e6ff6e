"""What runs on a worker: loading a pass once, and running its tasks."""

from __future__ import annotations

import asyncio
import dataclasses
import io
import pickle
import threading
import time
import weakref
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import cloudpickle
import numpy as np
from distributed import get_worker

from ...graph.node import flatten, unflatten
from ...graph.source import Source
from ...memory import blocks, options
from ...memory.buffers import Block
from ...memory.errors import ClusterError
from ...planner.passes import Gather, Pass
from .. import local
from ..job import Job, Pieces
from ..program import Cost
from . import faults, feeding
from .faults import Failure

# Takes a task's number and the blocks of its one gather, and gives what goes to the driver.
Consumer: TypeAlias = Callable[[int, Iterator[Block]], Any]

_WRITER_BYTES = 1 << 27  # about what a consumer holds; under a low limit, a sixth of that limit

_parcels: weakref.WeakSet[Parcel] = weakref.WeakSet()
_parcels_lock = threading.Lock()


def pack(job: Job, fed: Sequence[Source], consumer: Consumer | None) -> bytes:
    """All that the tasks of a pass share. The rows of the `fed` Sources are left out."""
    numbers = {id(source): number for number, source in enumerate(fed)}

    class Packer(cloudpickle.Pickler):
        def reducer_override(self, x: Any) -> Any:
            if id(x) in numbers:
                return feeding.Fed, (numbers[id(x)], x.shape, x.dtype, x.label, x.row_bytes)
            return super().reducer_override(x)

    plan, file = job.plan, io.BytesIO()
    gathers = [(gather.may_spill, gather.is_aligned) for gather in plan.gathers]
    settings = dataclasses.replace(job.options, executor=None, progress=False)
    contents = flatten(plan.sinks), plan.rows, gathers, job.layout, settings, job.timed
    try:
        Packer(file).dump((contents, np.geterr(), consumer))
    except Exception as error:
        raise faults.unsendable(plan.nodes(), error) from error
    return file.getvalue()


def _unpack_job(contents: tuple[Any, ...]) -> Job:
    graph, rows, flags, layout, settings, timed = contents
    sinks = unflatten(graph)
    folds = len(sinks) - len(flags)
    gathers = [Gather(x, x, None, *each) for x, each in zip(sinks[folds:], flags, strict=True)]
    return Job(Pass(rows, sinks[:folds], gathers), settings, timed=timed, layout=layout)


@dataclass
class Order:
    """What one task is to do."""

    number: int
    run: range  # its partitions
    carry: bytes  # the Scans' states where it begins
    kept: list[bool]  # for each gather, whether its rows stay on the worker
    rows: list[feeding.Stretches]  # for each Fed Source, those that the driver sends
    # Those that come from a cache: the Source's number, the first row, the count and the gather.
    cached: list[tuple[int, int, int, int]]


@dataclass
class Outcome:
    """What one task gives.

    States are pickled, since merges and Scan steps change them in place, while Dask may hand one
    result or argument out twice.
    """

    pieces: list[Pieces] = field(default_factory=list)
    kept: dict[int, list[Block]] = field(default_factory=dict)  # by the gather's number
    kept_sizes: dict[int, tuple[int, int]] = field(default_factory=dict)  # rows and bytes
    states: bytes = b""
    carry: bytes = b""
    cost: Cost = field(default_factory=Cost)
    failure: Failure | None = None

    def __sizeof__(self) -> int:
        """Dask spills and places results by this."""
        held = blocks.size_in_bytes([self.pieces, *self.kept.values()])
        return held + len(self.states) + len(self.carry)

    def stretches(self, gather: int, start: int, count: int) -> feeding.Stretches:
        """The kept rows of a gather. After a worker was lost, they have been computed again."""
        if self.failure is not None:
            self.failure.throw()
        if self.kept_sizes[gather][0] != count:
            raise ClusterError(
                "cache: rows that were lost with a worker came out differently when computed "
                "again; a filter depends on a function that is not deterministic. Write the "
                "result to files, and scan those"
            )
        stretches = []
        for block in self.kept[gather]:
            stretches.append((start, block))
            start += len(block)
        return stretches


def without_kept(outcome: Outcome) -> Outcome:
    """What the driver needs of a task that caches."""
    return dataclasses.replace(outcome, kept={})


class Parcel:
    """A packed pass. Tasks depend on it, so Dask brings it to each worker once and frees it."""

    def __init__(self, token: str, version: str | None, packed: bytes) -> None:
        self.token, self._version, self._packed = token, version, packed
        self._lock = threading.Condition()
        self._job: Job | None = None
        self._is_stopped = False
        self.running: list[Job] = []
        self.float_errors: dict[str, Any] = {}  # the driver's `np.geterr()`
        self.consumer: Consumer | None = None
        with _parcels_lock:
            _parcels.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.token, self._version, self._packed)

    def __sizeof__(self) -> int:
        return len(self._packed)

    def load(self, worker: Any) -> Job:
        """The pass, unpacked on first use."""
        with self._lock:
            if self._job is None:
                # This worker may have joined since the driver asked.
                faults.check_version(worker.address, faults.installed_version(), self._version)
                try:
                    contents, self.float_errors, self.consumer = pickle.loads(self._packed)
                except Exception as error:
                    raise faults.unloadable(worker.address, error) from error
                self._job = _unpack_job(contents)
            return self._job

    @contextmanager
    def admitted(self, part: Job, most: int) -> Iterator[None]:
        """Wait until fewer than `most` tasks of this pass run here."""
        with self._lock:
            self._lock.wait_for(lambda: len(self.running) < most)
            self.running.append(part)
            part.is_stopped = self._is_stopped
        try:
            yield
        finally:
            with self._lock:
                self.running.remove(part)
                self._lock.notify_all()

    def stop(self) -> None:
        """End the running tasks at their next block. Nobody will look at what they give."""
        self._is_stopped = True
        for part in list(self.running):
            part.is_stopped = True


async def stop(token: str, patience: float) -> None:
    """Stop a pass's tasks here, and wait that many seconds at most. Dask cannot interrupt them."""
    with _parcels_lock:
        parcels = [parcel for parcel in _parcels if parcel.token == token]
    for parcel in parcels:
        parcel.stop()
    deadline = time.monotonic() + patience
    while any(parcel.running for parcel in parcels) and time.monotonic() < deadline:
        await asyncio.sleep(0.01)


def run_task(parcel: Parcel, order: Order, *caches: Outcome) -> Outcome:
    """Run some partitions of a pass on this thread."""
    worker, outcome = get_worker(), Outcome()
    sources: Sequence[Source] = ()
    try:
        job = parcel.load(worker)
        sources = job.sources
        part = job.part(order.run, pickle.loads(order.carry))
        outcome.cost = part.cost
        most = part.most_workers(worker.state.nthreads)
        if parcel.consumer is not None:
            most = min(most, max(job.options.memory_bytes // 2 // _WRITER_BYTES, 2))
        with (
            options.override({**vars(job.options), "threads": 1}),
            np.errstate(**parcel.float_errors),
            _handing(order, caches),
            parcel.admitted(part, most),
            closing(_noting_states(part, outcome)) as execution,
        ):
            if parcel.consumer is None:
                _gather(execution, order.kept, outcome)
            else:
                outcome.pieces = [[parcel.consumer(order.number, (x for (x,) in execution))]]
    except Exception as error:
        outcome.failure = Failure(error, worker.address, sources)
    return outcome


@contextmanager
def _handing(order: Order, caches: Sequence[Outcome]) -> Iterator[None]:
    rows = [list(stretches) for stretches in order.rows]
    for (number, start, count, gather), cache in zip(order.cached, caches, strict=True):
        rows[number] += cache.stretches(gather, start, count)
    token = feeding.handed.set(rows)
    try:
        yield
    finally:
        feeding.handed.reset(token)


def _noting_states(part: Job, outcome: Outcome) -> Generator[Pieces, None, None]:
    states = yield from local.execute(part)
    outcome.states, outcome.carry = pickle.dumps(states), pickle.dumps(part.carry)


def _gather(execution: Iterator[Pieces], kept: list[bool], outcome: Outcome) -> None:
    outcome.kept = {gather: [] for gather, is_kept in enumerate(kept) if is_kept}
    for pieces in execution:
        for gather, held in outcome.kept.items():
            held.append(pieces[gather])
            pieces[gather] = None
        if not all(kept):
            outcome.pieces.append(pieces)
    for gather, held in outcome.kept.items():
        outcome.kept_sizes[gather] = sum(map(len, held)), blocks.size_in_bytes(held)
