"""The executor that runs partitions on this process's threads."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing
from typing import Any

from ..memory import blocks, threads
from .job import Execution, Job, MergeTree, Pieces
from .program import Cost, States
from .reading import Reader, Rows

_CHUNK_BYTES = 1 << 24  # what a worker may produce before the consumer has taken it


def execute(job: Job) -> Execution:
    """Run all the partitions of `job`."""
    partitions = job.layout.partitions
    tree: MergeTree[States] = MergeTree(len(partitions), job.program.merge)
    workers = job.most_workers(min(threads.available(), len(partitions))) if job.reads_ahead else 1
    with closing(job.reader(partitions)) as reader:
        if job.has_scan:
            yield from _compute_in_order(job, reader, tree, workers)
        elif any(target is None for target in job.targets):
            runs = (_run(job, reader, tree, number) for number in range(len(partitions)))
            with closing(_in_order(job, runs, workers)) as ordered:
                for _, pieces in ordered:
                    yield pieces
        else:
            threads.parallel_map(
                lambda number: deque(_run(job, reader, tree, number), 0),
                range(len(partitions)),
                most=workers,
            )
    return tree.result or job.new_states()


def _read(job: Job, reader: Reader, number: int) -> Generator[Rows, None, None]:
    cost = Cost()
    try:
        yield from reader.read(job.layout.partitions[number], cost.meter)
    finally:
        job.charge(cost)


def _compute(
    job: Job,
    rows: Iterable[Rows],
    tree: MergeTree[States],
    number: int,
    carry: dict[int, Any],
    cost: Cost,
) -> Iterator[Pieces]:
    states = job.new_states()
    try:
        yield from job.compute(rows, states, carry, cost)
    except KeyboardInterrupt:
        job.is_stopped = True
        raise
    finally:
        job.charge(cost)
    if states:
        tree.add(number, states)


def _run(
    job: Job, reader: Reader, tree: MergeTree[States], number: int
) -> Generator[Pieces, None, None]:
    cost = Cost()
    with closing(reader.read(job.layout.partitions[number], cost.meter)) as rows:
        yield from _compute(job, rows, tree, number, {}, cost)


def _compute_in_order(
    job: Job, reader: Reader, tree: MergeTree[States], workers: int
) -> Iterator[Pieces]:
    """A Scan needs the blocks in order, so the workers only read ahead."""
    reads = (_read(job, reader, number) for number in range(len(job.layout.partitions)))
    is_stored = any(source.is_stored for source in job.sources)
    with closing(_in_order(job, reads, workers if is_stored else 1)) as ordered:
        for number, group in itertools.groupby(ordered, key=lambda item: item[0]):
            yield from _compute(job, (rows for _, rows in group), tree, number, job.carry, Cost())


def _in_order(
    job: Job, streams: Iterable[Generator[Any, None, None]], workers: int
) -> Generator[tuple[int, Any], None, None]:
    """The items of each stream in turn, with its number, while workers advance the next ones.

    A worker never waits for the consumer: it returns after a chunk, and is asked for the next. So
    an iterator that the user abandons holds no thread.
    """
    numbered = enumerate(streams)
    if workers <= 1:
        for number, stream in numbered:
            with closing(stream):
                yield from zip(itertools.repeat(number), stream)
        return
    pool = threads.available()
    width = 2 * workers if 4 * workers * job.worker_bytes() < job.options.memory_bytes else workers
    chunk_bytes = min(_CHUNK_BYTES, job.options.memory_bytes // (8 * width))
    window: deque[tuple[int, Any, Future[tuple[deque[Any], bool]]]] = deque()
    try:
        while True:
            for number, stream in itertools.islice(numbered, width - len(window)):
                window.append((number, stream, threads.submit(pool, _advance, stream, chunk_bytes)))
            if not window:
                return
            number, stream, future = window[0]
            items, is_done = threads.result_of(future)
            if is_done:
                window.popleft()
            else:
                window[0] = (number, stream, threads.submit(pool, _advance, stream, chunk_bytes))
            while items:
                yield number, items.popleft()
    except BaseException:
        job.is_stopped = True
        raise
    finally:
        threads.abandon(future for _, _, future in window)
        for _, stream, _ in window:
            stream.close()


def _advance(stream: Iterator[Any], most_bytes: int) -> tuple[deque[Any], bool]:
    """The stream's next items, and whether they are its last."""
    items: deque[Any] = deque()
    for item in stream:
        items.append(item)
        most_bytes -= blocks.size_in_bytes(item)
        if most_bytes <= 0:
            return items, False
    return items, True
