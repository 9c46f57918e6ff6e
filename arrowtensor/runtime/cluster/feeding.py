"""Rows that a worker cannot read itself, and so is handed with each task."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np

from ...graph.picked import Picked
from ...graph.source import Meter, Source
from ...memory import blocks, ownership
from ...memory.buffers import Block
from ...memory.dtypes import DType
from ...planner.partitions import Range
from ..job import Job
from .sizing import base_of

# Blocks in row order, each with the number of its first row.
Stretches: TypeAlias = list[tuple[int, Block]]

handed: ContextVar[Sequence[Stretches]] = ContextVar("arrowtensor_handed")


class Fed(Source):
    """On a worker, what stands for a large constant or a cache: the running task's rows of it."""

    def __init__(
        self, number: int, shape: tuple[int, ...], dtype: DType, label: str, row_bytes: float
    ) -> None:
        self.shape, self.dtype, self.label = shape, dtype, label
        self._number, self._row_bytes = number, row_bytes

    @property
    def row_bytes(self) -> float:
        return self._row_bytes

    def read(self, start: int, stop: int, meter: Meter) -> Iterator[Block]:
        return rows_between(handed.get()[self._number], start, stop)


def rows_between(stretches: Iterable[tuple[int, Block]], start: int, stop: int) -> Iterator[Block]:
    """What the stretches hold of rows `start` to `stop`, read-only."""
    for first, block in stretches:
        if first < stop and start < first + len(block):
            rows = blocks.rows(block, max(start - first, 0), min(stop - first, len(block)))
            if isinstance(rows, np.ndarray):
                # What came over the network may be unaligned, which changes how NumPy sums.
                rows = ownership.read_only(rows if rows.flags.aligned else rows.copy(order="K"))
            yield rows


def fed_sources(job: Job) -> list[Source]:
    """The caches, and the large constants that no step needs whole."""
    whole = {
        each.source
        for node in job.plan.nodes()
        if node.inputs
        for each, is_cut in zip(node.inputs, node.kind.cut, strict=True)  # type: ignore[union-attr]
        if not is_cut
    }
    constants = [
        node.source
        for node in job.plan.nodes()
        if node.is_constant and node.source not in whole and node.nbytes > job.options.block_size
    ]
    caches = [base for base in map(base_of, job.sources) if base.is_cached]
    return list(dict.fromkeys([*constants, *caches]))


def ranges_read(job: Job, run: range, fed: Source) -> list[Range]:
    """The rows of `fed` that a run of partitions reads, in order and with no overlap."""
    wanted = []
    for source in job.sources:
        if base_of(source) == fed:
            for start, stop in (each for number in run for each in job.layout.partitions[number]):
                if isinstance(source, Picked):
                    start, stop = int(source.rows[start]), int(source.rows[stop - 1]) + 1
                wanted.append((start, stop))
    joined: list[Range] = []
    for start, stop in sorted(wanted):
        if joined and start <= joined[-1][1]:
            start, last = joined.pop()
            stop = max(stop, last)
        joined.append((start, stop))
    return joined


def copied_rows(source: Any, ranges: Sequence[Range]) -> Stretches:
    """Those rows of a Source in the driver's memory, to send."""
    stretches = []
    for start, stop in ranges:
        for block in source.read(start, stop, Meter()):
            if isinstance(block, np.ndarray) and not block.flags.c_contiguous:
                block = block.copy(order="K")  # pickle would reorder it, and so its sums
            stretches.append((start, block))
            start += len(block)
    return stretches
