"""A user's row-wise function as a Map, called on batches of a bounded size."""

from __future__ import annotations

import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..graph.kinds import Map
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import Spec, common_length
from ..memory import blocks, threads
from ..memory.buffers import Block
from ..memory.errors import ShapeError


def _infer(*xs: Any, row: Spec, **params: Any) -> Spec:
    if not all(x.shape for x in xs):
        raise ShapeError("map_batches: got a 0-d input, needs rows; let fn close over constants")
    rows = common_length("map_batches", (x.shape[0] for x in xs), "the lengths of the inputs")
    return Spec((rows, *row.shape), row.dtype)


def _map_batches(
    *xs: Block, function: Callable[..., Block], row: Spec, batch_size: int | None, concurrency: int
) -> Block:
    count = len(xs[0])
    if not count:
        return blocks.zeros((0, *row.shape), row.dtype)
    step = batch_size or -(-count // concurrency)
    batches = [[blocks.rows(x, start, start + step) for x in xs] for start in range(0, count, step)]
    if concurrency == 1 or len(batches) == 1:
        return blocks.join([function(*batch) for batch in batches])
    # Threads of its own, so that a function that waits on I/O is not held to the number of cores.
    with ThreadPoolExecutor(concurrency, "arrowtensor-map") as pool:
        calls = [pool.submit(contextvars.copy_context().run, function, *each) for each in batches]
        try:
            return blocks.join([call.result() for call in calls])
        finally:
            threads.abandon(calls)


def _split(node: Node) -> Map:
    size = node.params["batch_size"]
    return Map((True,) * len(node.inputs), batch_rows=size and size * node.params["concurrency"])


# `row` is the shape and dtype of one output row. `function` takes and gives blocks.
MAP_BATCHES = Op("map_batches", _infer, _map_batches, _split, is_costly=True)
