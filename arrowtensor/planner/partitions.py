"""Cuts a pass into blocks and partitions. No cut depends on the number of workers."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..graph.kinds import Fold, Map, Streaming
from ..graph.node import Node
from ..graph.picked import Picked
from ..graph.source import Source
from ..memory.options import Options
from .passes import Pass
from .pruning import Pruner

Range = tuple[int, int]
Partition = tuple[Range, ...]

_LIVE_BLOCKS = 6  # all that a block's steps hold at once is at most this many blocks
_PARTITION_BLOCKS = 4
_LEAST_PARTITIONS, _MOST_PARTITIONS = 8, 1 << 16
_ENOUGH_ZONES = 6
_LEAST_BLOCK_BYTES = 1 << 21
_ROWS_PER_STATE = 8  # a partition's rows take this many times the bytes of a large Fold state


@dataclass(eq=False, repr=False)
class Layout:
    """How a pass is cut."""

    block_rows: int
    partitions: list[Partition]
    lead: int | None  # the Source whose batches the blocks follow; None for blocks of equal size
    working_bytes: int  # what a worker holds, readers aside
    row_groups: int  # in the files that the pass reads from


def sources_of(nodes: Sequence[Node]) -> list[Source]:
    """The Sources among a pass's nodes."""
    return [node.source for node in nodes if not node.inputs]


def lay_out(plan: Pass, nodes: list[Node], options: Options, block_bytes: int) -> Layout:
    """Size the blocks, drop the row groups that cannot matter, and group the rest."""
    sources = sources_of(nodes)
    kinds = [node.kind for node in nodes if isinstance(node.kind, Streaming)]
    widest = max(1, *(node.row_bytes for node in nodes if not isinstance(node.kind, Fold)))
    live = max(_live_row_bytes(plan, nodes), 1)
    # A short input gets smaller blocks, so that there are enough to share out.
    share = max(plan.rows * widest / _LEAST_PARTITIONS, _LEAST_BLOCK_BYTES)
    cached_rows = min(block_bytes, share) / widest
    least_rows = max((kind.min_rows for kind in kinds), default=1)
    most_rows = _LIVE_BLOCKS * max(block_bytes, options.block_size) / live
    block_rows = max(int(min(max(cached_rows, least_rows), most_rows)), 1)
    blocks = plan.rows // block_rows
    size = max(min(blocks // _LEAST_PARTITIONS, _PARTITION_BLOCKS), blocks // _MOST_PARTITIONS, 1)
    if block_rows == int(cached_rows) and blocks > 1:
        # An even number of equal partitions leaves no thread working on alone at the end.
        block_rows = -(-plan.rows // (2 * size * round(plan.rows / block_rows / (2 * size))))
    partition_rows = block_rows * size
    state_bytes = sum(fold.nbytes for fold in plan.folds)
    if state_bytes > options.block_size and state_bytes > options.memory_bytes // 32:
        # Each partition makes a state of its own, which waits in memory until it is merged.
        partition_rows = max(partition_rows, int(_ROWS_PER_STATE * state_bytes / widest))
    batch_rows = max((k.batch_rows or 0 for k in kinds if isinstance(k, Map)), default=0)
    if batch_rows:
        is_stored = any(source.is_stored for source in sources)
        block_rows = batch_rows
        partition_rows = batch_rows * (max(partition_rows // batch_rows, 1) if is_stored else 1)

    zoned = [number for number, source in enumerate(sources) if source.zones() is not None]
    lead = max(zoned, key=lambda number: sources[number].row_bytes, default=None)
    kept, _ = needed_zones(plan, nodes, options)
    # Finding where to cut a row group takes time, which is lost if there are enough of them.
    uncut_rows = _PARTITION_BLOCKS * block_rows if len(kept) >= _ENOUGH_ZONES else 0
    lead_source = None if lead is None else sources[lead]
    pieces = [p for zone in kept for p in _split(zone, lead_source, partition_rows, uncut_rows)]
    if len(pieces) == 1 and kinds and pieces[0][1] - pieces[0][0] > 4 * partition_rows:
        # It can only be read from its start, but its rows can still be computed on every core.
        pieces, lead = list(_split(pieces[0], None, partition_rows)), None
    bases = [source.base if isinstance(source, Picked) else source for source in sources]
    return Layout(
        block_rows,
        list(_group(pieces, partition_rows)),
        None if batch_rows or least_rows > cached_rows else lead,
        math.ceil(block_rows * live) + 4 * state_bytes,
        sum(len(zones) - 1 for zones in _distinct_zones(bases)),
    )


def needed_zones(plan: Pass, nodes: list[Node], options: Options) -> tuple[list[Range], int]:
    """The row groups that may matter, judged from footers alone, and how many there are in all."""
    edges = _distinct_zones(sources_of(nodes))
    zones = list(itertools.pairwise(sorted({0, plan.rows}.union(*edges))))
    if options.optimize and edges and (pruner := Pruner(plan, nodes)).applies:
        return [zone for zone in zones if not pruner.excludes(*zone)], len(zones)
    return zones, len(zones)


def _distinct_zones(sources: Sequence[Source]) -> list[Sequence[int]]:
    """The columns of one dataset share their list of zones."""
    lists = (source.zones() for source in sources)
    return list({id(zones): zones for zones in lists if zones is not None}.values())


def _live_row_bytes(plan: Pass, nodes: list[Node]) -> float:
    """The most that the steps hold at once, for each row of a block."""
    kept = {gather.node for gather in plan.gathers}
    last_use = {each: node for node in nodes for each in node.cut_inputs}
    live = peak = sum(node.row_bytes for node in nodes if not node.inputs)
    for node in nodes:
        if node.inputs and not isinstance(node.kind, Fold):
            live += node.row_bytes
        peak = max(peak, live)
        live -= sum(x.row_bytes for x in set(node.cut_inputs) - kept if last_use[x] is node)
    return peak


def _split(zone: Range, lead: Source | None, rows: int, uncut: int = 0) -> Iterator[Range]:
    """A zone in pieces of about `rows` rows, cut where the lead Source can begin a read."""
    start, stop = zone
    if stop - start < max(2 * rows, uncut):
        yield zone
        return
    cuts = None if lead is None else lead.cuts(start, stop)
    if cuts is None:
        cuts = range(start, stop, rows)
    while (next_cut := bisect.bisect_left(cuts, start + rows)) < len(cuts):
        if stop - cuts[next_cut] < rows // 2:
            break
        yield start, cuts[next_cut]
        start = cuts[next_cut]
    yield start, stop


def _group(pieces: list[Range], rows: int) -> Iterator[Partition]:
    """Small pieces together, joined where they touch."""
    ranges: list[Range] = []
    count = 0
    for start, stop in pieces:
        count += stop - start
        if ranges and ranges[-1][1] == start:
            start = ranges.pop()[0]
        ranges.append((start, stop))
        if 4 * count >= 3 * rows:
            yield tuple(ranges)
            ranges, count = [], 0
    if ranges:
        yield tuple(ranges)
