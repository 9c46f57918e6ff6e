"""The ways to run a plan: into memory, into a given array, or block by block."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Any, TypeVar

import numpy as np

from ..graph.node import Node, constant
from ..graph.picked import Picked
from ..graph.shapes import Outputs
from ..graph.unrolled import Unrolled
from ..memory import blocks, options
from ..memory.buffers import Array, Block
from ..memory.options import Options
from ..ops.laws import output
from ..planner.limits import check_results
from ..planner.partitions import sources_of
from ..planner.passes import Gather, Pass
from ..planner.rounds import resolve, resolve_until_streaming
from . import replay
from .engine import Engine, cluster_for
from .profile import Profile

T = TypeVar("T")


def collect(nodes: Sequence[Node], profile: Profile | None = None) -> list[Block]:
    """The values of `nodes`, computed as one plan."""
    engine = Engine(options.current(), profile)
    check_results(nodes, engine.options)
    return replay.compute(list(nodes), engine)


def repeat(form: replay.Form, arrays: Sequence[Block]) -> list[Block] | None:
    """The results of a form on these arrays, if it has been planned for such arrays before."""
    return replay.replay(form, arrays, Engine(options.current()))


def cache(nodes: Sequence[Node]) -> list[Node]:
    """Leaves for `nodes`: in memory while there is room, in mapped files, or on a cluster."""
    return resolve(list(nodes), Engine(options.current()), may_spill=True)


def _eager_engine() -> Engine:
    """Eager work stays in this process, and its memory is the user's own business."""
    now = options.current()
    kept: Any = {"threads": now.threads, "jit": now.jit, "block_bytes": now.block_bytes}
    return Engine(Options(memory_limit=1 << 62, optimize=False, progress=False, **kept))


def run_eagerly(node: Node) -> Block:
    """The value of a Source, or of one op on constants, on threads where that pays."""
    if not isinstance(node.dtype, Outputs):
        return replay.compute([node], _eager_engine())[0]
    outputs = [output(node, number) for number in range(len(node.dtype.specs))]
    return tuple(replay.compute(outputs, _eager_engine()))


def fill_eagerly(node: Node, target: Array) -> None:
    """Like `run_eagerly`, for a Map that keeps its rows, into `target`."""
    plan = Pass(node.shape[0], gathers=[Gather(node, node, None, False, True)])
    _fill(plan, target, _eager_engine())


def stream(
    node: Node, *, avoiding: Array | None = None, reads_ahead: bool = True
) -> Generator[Block, None, None]:
    """The blocks of `node` in order, computed ahead in bounded memory.

    The caller may write to `avoiding` between blocks, even if the plan reads that memory.
    """
    engine = Engine(options.current())
    last = resolve_until_streaming(node, engine)
    if avoiding is not None and isinstance(last, Pass) and _reads_elsewhere(last, avoiding):
        last = engine.run(last)[last.gathers[0].result]
    if (
        avoiding is not None
        and isinstance(last, Node)
        and np.may_share_memory(last.value, avoiding)
    ):
        last = constant(last.value.copy(), last.dtype)
    return _blocks(last, engine, reads_ahead)


def consume(
    node: Node,
    on_worker: Callable[[int, Iterator[Block]], T],
    on_driver: Callable[[Iterator[Block]], list[T]],
) -> list[T]:
    """Hand the blocks of `node` to a function where they are computed, and give its results.

    On a cluster, `on_worker` gets each run of rows with its number, and a retry may repeat one.
    """
    engine = Engine(options.current())
    last = resolve_until_streaming(node, engine)
    if isinstance(last, Pass) and cluster_for(job := engine.job(last)):
        with closing(engine.execute(job, on_worker)) as execution:
            return [result for (result,) in execution]  # type: ignore[misc]
    with closing(_blocks(last, engine, True)) as ordered:
        return on_driver(ordered)


def _blocks(last: Pass | Node, engine: Engine, reads_ahead: bool) -> Generator[Block, None, None]:
    if isinstance(last, Pass):
        job = engine.job(last)
        job.reads_ahead = reads_ahead
        with closing(engine.execute(job)) as execution:
            for (piece,) in execution:
                yield piece
    elif not last.shape:
        yield last.value
    else:
        parts = last.value if isinstance(last.value, tuple) else (last.value,)
        row_bytes = max(blocks.size_in_bytes(parts) // max(last.shape[0], 1), 1)
        step = max(engine.options.block_size // row_bytes, 1)
        for start in range(0, last.shape[0], step):
            pieces = tuple(blocks.rows(part, start, start + step) for part in parts)
            yield pieces if isinstance(last.value, tuple) else pieces[0]


def fill(node: Node, target: Array) -> None:
    """Compute `node`, whose shape is known, straight into `target`."""
    engine = Engine(options.current())
    last = resolve_until_streaming(node, engine)
    if isinstance(last, Node):
        blocks.copy_into(target, last.value)
    else:
        _fill(last, target, engine)


def _fill(last: Pass, target: Array, engine: Engine) -> None:
    if _reads_elsewhere(last, target):
        blocks.copy_into(target, engine.run(last)[last.gathers[0].result].value)
    else:
        job = engine.job(last)
        job.targets = [target if last.gathers[0].is_aligned else None]
        row = 0
        with closing(engine.execute(job)) as execution:
            for (piece,) in execution:
                if piece is not None:
                    target[row : row + len(piece)] = piece
                    row += len(piece)


def _reads_elsewhere(plan: Pass, target: Array) -> bool:
    """Whether writing a block to `target` could change what another block reads."""
    nodes = plan.nodes()
    whole = {
        each
        for node in nodes
        if node.inputs
        for each, cut in zip(node.inputs, node.kind.cut, strict=True)  # type: ignore[union-attr]
        if not cut
    }
    for source in sources_of(nodes):
        if isinstance(base := source.base if isinstance(source, Picked) else source, Unrolled):
            whole.update(base.node.inputs)
    for node in {*nodes, *whole}:
        value = node.value
        if isinstance(value, np.ndarray) and np.may_share_memory(value, target):
            in_place = value.ctypes.data == target.ctypes.data and value.strides == target.strides
            if node in whole or not (in_place and plan.gathers[0].is_aligned):
                return True
    return False
