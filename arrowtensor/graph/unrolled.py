"""A Source for a result that is too large to hold, but whose rows can be made a few at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..memory.buffers import Block
from .node import Node
from .source import Meter, Source


class Unrolled(Source):
    """The rows of a Whole node that declares `some_rows`, and whose inputs are all constants."""

    def __init__(self, node: Node, batch_bytes: int) -> None:
        self._batch_bytes = batch_bytes
        self.node, self.shape, self.dtype, self.label = node, node.shape, node.dtype, node.label

    @property
    def row_bytes(self) -> float:
        return max(super().row_bytes, *(each.row_bytes for each in self.node.inputs))

    def read(self, start: int, stop: int, meter: Meter) -> Iterator[Block]:
        kind: Any = self.node.kind
        step = max(int(self._batch_bytes // max(self.row_bytes, 1)), 1)
        for first in range(start, stop, step):
            inputs = (each.value for each in self.node.inputs)
            yield kind.some_rows(range(first, min(first + step, stop)), *inputs, **self.node.params)
