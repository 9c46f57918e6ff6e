"""Rows that stay on the workers. Dask computes them again if a worker is lost."""

from __future__ import annotations

import bisect
import itertools
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...graph.constant import Constant
from ...graph.node import Node
from ...graph.shapes import Spec, is_known
from ...graph.source import Meter, Source
from ...memory import blocks
from ...memory.buffers import Block
from ...memory.errors import ClosedError, ClusterError
from ...planner.partitions import Range
from ...planner.passes import Gather, may_read_mapped
from .feeding import rows_between


def stays_on_cluster(gather: Gather) -> bool:
    """Whether its rows are kept only so that later passes can stream them."""
    node, user = gather.node, gather.needed_by
    is_streamed = user is None or user is node or not may_read_mapped(user)
    return gather.may_spill and is_streamed and gather.result is node and is_known(node.shape[1:])


@dataclass(frozen=True)
class Kept:
    """The rows that one task kept of one gather."""

    future: Any  # of the task's Outcome
    gather: int
    rows: int
    nbytes: int


class Keeper:
    """Stands in for a Gatherer, and collects where the rows are."""

    target = None
    is_full = False

    def __init__(self, gather: Gather) -> None:
        self._node = gather.node
        self._pieces: list[Kept] = []

    def landing(self) -> None:
        """Nothing is read into this process."""

    def add(self, piece: Kept) -> None:
        """Take the next rows."""
        if piece.rows:
            self._pieces.append(piece)

    def finish(self) -> Cached | Block:
        """All the rows kept."""
        if self._pieces:
            return Cached(self._node, self._pieces)
        return blocks.zeros((0, *self._node.shape[1:]), self._node.dtype)

    def close(self) -> None:
        """Let go of the rows. What `finish` gave stays valid."""
        self._pieces = []


class Cached(Source):
    """The value of a node, in pieces on the workers, which free them when this is collected.

    Like a constant it has no zones, so passes cut it as they would cut a cache on threads.
    """

    label = "a cache on the cluster"
    is_cached = True

    def __init__(self, node: Node, pieces: list[Kept]) -> None:
        self._pieces = pieces
        self._starts = [0, *itertools.accumulate(piece.rows for piece in pieces)]
        self.shape, self.dtype = (self._starts[-1], *node.shape[1:]), node.dtype
        self._nbytes = sum(piece.nbytes for piece in pieces)
        self._pid = os.getpid()
        self._fetched: tuple[int, Any] = (-1, None)

    @property
    def row_bytes(self) -> float:
        if self.dtype.kind not in "TSV":
            return super().row_bytes
        # Threads decode a cached raw column before they cut it. So that the blocks are the same
        # here, its offsets and bitmaps must not make it wider than the tensor that views it.
        return self._nbytes / self.shape[0] / (2 if self.dtype.kind == "V" else 1)

    def is_held_by(self, client: Any) -> bool:
        """Whether that client's tasks can depend on the pieces."""
        future = self._pieces[0].future
        return future.client is client and not future.cancelled()

    def pieces(self, ranges: Sequence[Range]) -> list[tuple[int, Kept]]:
        """The pieces that hold those rows, each with the number of its first row."""
        numbers = (
            range(
                bisect.bisect_right(self._starts, start) - 1, bisect.bisect_left(self._starts, stop)
            )
            for start, stop in ranges
        )
        return [
            (self._starts[n], self._pieces[n]) for n in dict.fromkeys(itertools.chain(*numbers))
        ]

    def read(self, start: int, stop: int, meter: Meter) -> Iterator[Block]:
        """Bring rows to the driver, for a pass that runs with another executor."""
        for first, piece in self.pieces([(start, stop)]):
            fetched, outcome = self._fetched  # neighbouring partitions mostly share a piece
            if fetched != first:
                outcome = self._fetch(piece)
                self._fetched = first, outcome
            yield from rows_between(outcome.stretches(piece.gather, first, piece.rows), start, stop)

    def _fetch(self, piece: Kept) -> Any:
        if os.getpid() != self._pid:
            raise ClusterError(
                "cache: its rows are on a cluster, which a forked process cannot reach; "
                "collect() it first, or write it to files and scan those"
            )
        if piece.future.client.status not in ("closing", "closed"):
            with suppress(CancelledError):
                return piece.future.result()
        raise ClosedError(
            "cache: its rows were on a cluster that has been closed or restarted; call cache() "
            "again, or collect() the result before closing the client"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        value = blocks.join(list(self.read(0, self.shape[0], Meter())))
        return Constant(value, Spec(self.shape, self.dtype)).__reduce__()
