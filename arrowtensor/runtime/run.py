"""The ways to run a plan: into memory, into a given array, or block by block."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import TypeVar

import numpy as np

from ..graph.generated import Generated
from ..graph.kinds import Fold, Map
from ..graph.node import Node, constant
from ..graph.picked import Picked
from ..graph.shapes import Outputs
from ..graph.unrolled import Unrolled
from ..memory import blocks, options
from ..memory.buffers import Array, Block
from ..ops.laws import output
from ..planner.limits import check_results
from ..planner.partitions import sources_of
from ..planner.passes import Gather, Pass
from ..planner.rounds import resolve, resolve_until_streaming
from .engine import Engine, cluster_for
from .profile import Profile

T = TypeVar("T")


def collect(nodes: Sequence[Node], profile: Profile | None = None) -> list[Block]:
    """The values of `nodes`, computed as one plan."""
    engine = Engine(options.current(), profile)
    check_results(nodes, engine.options)
    return [root.value for root in resolve([_made_whole(node, engine) for node in nodes], engine)]


def is_one_blas_call(node: Node) -> bool:
    """Whether it is a product of floats in memory, which BLAS's own threads share out as well."""
    if not node.op.is_blas_call or not all(each.is_constant for each in node.inputs):
        return False
    is_float = {each.dtype.char for each in node.inputs} in ({"f"}, {"d"})
    return is_float and isinstance(node.kind, Map) and len(node.shape) == 2


def _made_whole(root: Node, engine: Engine) -> Node:
    """A result that is quicker to make in one piece than in a pass."""
    if isinstance(root.source, Generated) and root.source.is_sparse:
        return constant(root.source.rows(0, root.shape[0]))
    if is_one_blas_call(root) and all(each.value.flags.forc for each in root.inputs):
        return engine.evaluate(root)
    return root


def cache(nodes: Sequence[Node]) -> list[Node]:
    """Leaves for `nodes`: in memory while there is room, in mapped files, or on a cluster."""
    return resolve(list(nodes), Engine(options.current()), may_spill=True)


def _eager_engine() -> Engine:
    """Eager work stays in this process, and its memory is the user's own business."""
    unlimited = {"memory_limit": 1 << 62, "executor": None, "progress": False}
    return Engine(dataclasses.replace(options.current(), **unlimited))  # type: ignore[arg-type]


def _single_pass(node: Node) -> Pass:
    rows = (node.cut_inputs or [node])[0].shape[0]
    if isinstance(node.kind, Fold):
        return Pass(rows, folds=[node])
    is_bundle = isinstance(node.dtype, Outputs)
    parts = [output(node, i) for i in range(len(node.dtype.specs))] if is_bundle else [node]
    return Pass(rows, gathers=[Gather(x, x, None, False, x.shape[0] == rows) for x in parts])


def run_eagerly(node: Node) -> Block:
    """The value of a Source, or of one Map or Fold on constants, on threads, with no planning."""
    results = _eager_engine().run(_single_pass(node))
    return results[node].value if node in results else tuple(x.value for x in results.values())


def fill_eagerly(node: Node, target: Array) -> None:
    """Like `run_eagerly`, for a Map, into `target`."""
    _fill(_single_pass(node), target, _eager_engine())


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
