"""Which passes go to the cluster, and in how many tasks. No result depends on these choices."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ...graph.picked import Picked
from ...graph.source import Source
from ..job import Job

_LEAST_TASK_BLOCKS = 4  # on less, a task costs more to schedule than to run
_ROW_GROUP_BYTES = 1 << 20  # opening a row group takes about as long as reading this much
_MOST_TASK_BYTES = 256 << 20  # read by a task, and so about the largest part that it writes
_MOST_MOVED_BYTES = 32 << 20  # passed between the driver and one task
_TASKS_PER_THREAD = 4  # both in a pass, so that threads end together, and in flight


@dataclass(frozen=True)
class Schedule:
    """The partitions of each task, and the most tasks whose results the driver has room for."""

    runs: list[range]
    room: int

    def window(self, threads: int) -> int:
        """How many tasks may be in flight on that many worker threads."""
        return min(_TASKS_PER_THREAD * max(threads, 1), self.room)


def base_of(source: Source) -> Source:
    """The Source whose rows `source` reads."""
    return source.base if isinstance(source, Picked) else source


def _is_costly(job: Job) -> bool:
    return any(node.op.is_costly for node in job.plan.nodes())


def _widest_row(job: Job) -> float:
    gathered = sum(gather.node.row_bytes for gather in job.plan.gathers)
    return max(sum(source.row_bytes for source in job.sources), gathered, 1)


def is_worth_sending(job: Job) -> bool:
    """False for a pass over so little of the driver's memory that the driver is quicker."""
    if not job.layout.partitions:
        return False
    if any(source.is_stored or base_of(source).is_cached for source in job.sources):
        return True
    is_large = job.plan.rows * _widest_row(job) > _LEAST_TASK_BLOCKS * job.options.block_size
    return is_large or _is_costly(job)


def schedule(job: Job, threads: int, moved_row_bytes: float) -> Schedule:
    """Batch the partitions, given the bytes of each row that pass through the driver.

    A task has an aligned run of a power of two of them. That is a subtree of the merge tree, so
    Fold states merge just as they do on threads.
    """
    partitions = job.layout.partitions
    rows = sum(stop - start for part in partitions for start, stop in part) / len(partitions)
    read, moved = rows * _widest_row(job), max(rows * moved_row_bytes, 1)
    # Tasks with a Scan run one after another, and each hands on its state, so few are best.
    tasks = _TASKS_PER_THREAD * (1 if job.has_scan else max(threads, 1))
    budget = job.options.memory_bytes // 4  # the rest is for whoever consumes the results

    work = read + _ROW_GROUP_BYTES * job.layout.row_groups / len(partitions)
    least = 1 if _is_costly(job) else _LEAST_TASK_BLOCKS * job.options.block_size / work
    wanted = least if not job.reads_ahead else max(len(partitions) / tasks, least)
    most = min(_MOST_TASK_BYTES / read, min(_MOST_MOVED_BYTES, budget / tasks) / moved)
    size = 1 << int(math.log2(max(min(wanted, most), 1)))
    numbers = range(len(partitions))
    runs = [numbers[first : first + size] for first in numbers[::size]]
    return Schedule(runs, 1 if job.has_scan else max(int(budget / (size * moved)), 1))
