"""Cuts a table's rows into batches of one size: in order or shuffled, all of them or a shard."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from ..graph.kinds import Scan
from ..graph.node import Node, constant, read
from ..graph.picked import Picked
from ..graph.source import Source
from ..memory import blocks, options
from ..memory.buffers import Block, format_bytes
from ..memory.columns import RawColumn
from ..memory.errors import MemoryLimitError
from ..memory.options import Options
from ..memory.strings import Strings
from ..ops.rows import ALIGNED, SLICE_ROWS
from ..planner.partitions import Partition, needed_zones
from ..planner.passes import Gather, Pass
from ..planner.rounds import resolve_until_streaming
from .engine import Engine, execute
from .job import Job
from .reading import Reader

# The same rows of each column.
Columns: TypeAlias = tuple[Block, ...]

_WINDOW_BYTES = 1 << 27  # of rows that are shuffled together
_WINDOW_BLOCKS = 64  # a partition has up to four, so a window mixes sixteen or more
_DRAW_BYTES = 1 << 20  # taken from a window at once, so that small batches share the cost
_INDEX_BYTES = 8


def batches(
    table: Node, size: int, random: np.random.Generator | None, shard: tuple[int, int] | None
) -> Generator[Columns, None, None]:
    """The rows of aligned columns, `size` at a time but for the last. `random` shuffles them.

    Earlier passes run when the first batch is asked for, under the options in force now.
    """
    return _batches(table, size, random, shard, options.current())


def _batches(
    table: Node,
    size: int,
    random: np.random.Generator | None,
    shard: tuple[int, int] | None,
    settings: Options,
) -> Generator[Columns, None, None]:
    engine = Engine(settings)
    plan = _last_pass(table, engine)
    if random is not None or shard is not None:
        plan = _without_scans(plan, engine)
    if shard is not None:
        plan = _restricted(plan, _share(plan, settings, *shard))
    # One window is drawn from while the next one fills, and the executor may take half the limit.
    window = min(_WINDOW_BYTES, settings.memory_bytes // 6)
    job = Job(plan, settings) if random is None else _ShuffledJob(plan, settings, window, random)
    with closing(execute(job)) as execution:
        pieces: Iterator[Any] = (columns for (columns,) in execution)
        if random is not None:
            pieces = _mixed(pieces, window, random)
        yield from _resized(pieces, size, settings.memory_bytes)


def _pass_of(table: Node, rows: int) -> Pass:
    return Pass(rows, gathers=[Gather(table, table, None, False, False)])


def _last_pass(table: Node, engine: Engine) -> Pass:
    last = resolve_until_streaming(table, engine)
    if isinstance(last, Pass):
        return last
    columns = map(constant, last.value, (column.dtype for column in table.inputs))
    return _pass_of(table.derive(ALIGNED, *columns), last.shape[0])


def _without_scans(plan: Pass, engine: Engine) -> Pass:
    """An equal pass that can begin at any row, which one with a running state cannot.

    To slice a column, the planner computes its Scans, and turns its filters into row numbers.
    """
    if not any(isinstance(node.kind, Scan) for node in plan.nodes()):
        return plan
    table = plan.gathers[0].node
    columns = [column.derive(SLICE_ROWS, column, rows=slice(0, None)) for column in table.inputs]
    return _last_pass(table.with_inputs(columns), engine)


def _share(plan: Pass, settings: Options, number: int, count: int) -> range:
    """One of `count` runs of the Sources' rows, with equally many that pruning does not skip."""
    kept, _ = needed_zones(plan, plan.nodes(), settings)
    total = sum(stop - start for start, stop in kept)

    def row_after(skipped: int) -> int:
        for start, stop in kept:
            if skipped < stop - start:
                return start + skipped
            skipped -= stop - start
        return plan.rows

    return range(row_after(total * number // count), row_after(total * (number + 1) // count))


def _restricted(plan: Pass, rows: range) -> Pass:
    """A pass of Maps, on some rows of its Sources."""
    new: dict[Node, Node] = {}
    for node in plan.nodes():
        if node.inputs:
            kind: Any = node.kind
            inputs = (new[x] if cut else x for x, cut in zip(node.inputs, kind.cut, strict=True))
            new[node] = node.derive(node.op, *inputs, **node.block_params)
        else:
            new[node] = read(Picked(node.source, rows))
    return _pass_of(new[plan.gathers[0].node], len(rows))


class _ShuffledJob(Job):
    """Reads small partitions in a random order."""

    def __init__(
        self, plan: Pass, settings: Options, window: int, random: np.random.Generator
    ) -> None:
        block_bytes = max(min(settings.block_size, window // _WINDOW_BLOCKS), 1)
        super().__init__(plan, replace(settings, block_bytes=block_bytes))
        widest = max(self.sources, key=lambda source: source.row_bytes)
        partitions = _joined_between_cuts(self.layout.partitions, widest)
        shuffled = [partitions[number] for number in random.permutation(len(partitions))]
        self.layout = replace(self.layout, partitions=shuffled)

    def reader(self, partitions: Sequence[Partition]) -> Reader:
        return super().reader([])  # a read that partitions share would hold rows for a whole epoch


def _joined_between_cuts(partitions: list[Partition], source: Source) -> list[Partition]:
    """Partitions that each begin where `source` can, or else each would decode the rows before."""
    zones = set(source.zones() or ())
    joined = partitions[:1]
    for partition in partitions[1:]:
        (start, stop), (earlier, end) = partition[0], joined[-1][-1]
        is_inside = start == end and start not in zones
        if is_inside and source.cuts(start - 1, start + 1) == []:
            joined[-1] = (*joined[-1][:-1], (earlier, stop), *partition[1:])
        else:
            joined.append(partition)
    return joined


def _mixed(
    pieces: Iterator[Columns], window_bytes: int, random: np.random.Generator
) -> Iterator[Columns]:
    """The same rows, shuffled within windows. Each draw lets as much of the next window in."""
    waiting: list[Columns] = []
    held = 0

    def fill(wanted: float) -> None:
        nonlocal held
        while held < wanted and (piece := next(pieces, None)) is not None:
            if len(piece[0]):
                waiting.append(tuple(map(_compact, piece)))
                held += _weight(waiting[-1])

    fill(window_bytes)
    while waiting:
        window = tuple(_merged(parts) for parts in zip(*waiting, strict=True))
        order = random.permutation(len(window[0]))
        step = max(len(order) * _DRAW_BYTES * len(window) // held, 1)
        step = min(step, len(order) // 8 + 1)
        waiting, held = [], 0
        for start in range(0, len(order), step):
            yield tuple(column[order[start : start + step]] for column in window)
            fill(window_bytes * min((start + step) / len(order), 1))
        del window, order


def _weight(piece: Columns) -> int:
    """Bytes in a window, with the permutation, each raw row's origin and each string's code."""
    indices = 1 + 2 * sum(type(column) is not np.ndarray for column in piece)
    return blocks.size_in_bytes(piece) + len(piece[0]) * indices * _INDEX_BYTES


def _compact(block: Block) -> Block:
    """The rows, without the wider block that they may be a view of."""
    if type(block) is Strings:
        return block.copy()
    return np.ascontiguousarray(block) if type(block) is np.ndarray else block


def _merged(parts: Sequence[Block]) -> Block:
    joined = blocks.join(parts)
    return joined.merged() if type(joined) is RawColumn else joined


def _resized(pieces: Iterable[Columns], size: int, memory_limit: int) -> Iterator[Columns]:
    """The same rows, `size` at a time."""
    parts: deque[Columns] = deque()
    count = held = 0
    for piece in pieces:
        start, length = 0, len(piece[0])
        while start < length:
            stop = min(start + size - count, length)
            parts.append(tuple(blocks.rows(column, start, stop) for column in piece))
            count, start = count + stop - start, stop
            if count == size:
                yield _drained(parts)
                count = held = 0
            elif (held := held + blocks.size_in_bytes(parts[-1])) > memory_limit:
                raise MemoryLimitError(
                    f"batches: {size:,} rows need more than {format_bytes(held)}, but "
                    f"memory_limit is {format_bytes(memory_limit)}; ask for smaller batches, or "
                    "raise the limit with at.options(memory_limit=...)"
                )
    if parts:
        yield _drained(parts)


def _drained(parts: deque[Columns]) -> Columns:
    """The parts as one batch, whose tensors share no memory with anything."""
    columns = list(zip(*parts, strict=True))
    parts.clear()
    return tuple(blocks.join(each) if len(each) > 1 else _private(each[0]) for each in columns)


def _private(block: Block) -> Block:
    if type(block) is RawColumn:
        return block  # never written to: it is copied if it is asked for as a tensor
    return block.copy() if type(block) is Strings else blocks.copy(block)
