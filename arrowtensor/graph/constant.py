"""Sources whose value is at hand: blocks in memory, and Python scalars."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from ..memory import blocks
from ..memory.buffers import Block
from ..memory.ownership import View, make_snapshot, pinned
from .shapes import Spec
from .source import Meter, Source


class Constant(Source, View):
    """A block in memory. Constants with the same `key` are equal; without one, none are.

    As a View it can be a snapshot of a tensor's memory. In `explain`, results that were not
    computed are Constants with no value.
    """

    label = "memory"

    def __init__(self, value: Block, spec: Spec, key: Hashable = None) -> None:
        self._array, self._storage = value, None
        self.shape, self.dtype = spec
        self.key = key

    @property
    def value(self) -> Block:
        """The block. Look it up for each use: a snapshot's memory can move."""
        return self._array

    @property
    def row_bytes(self) -> float:
        if self.dtype.kind in "TSV" and self.value is not None and self.shape:
            return self.value.nbytes / max(self.shape[0], 1)
        return super().row_bytes

    def rows(self, start: int, stop: int) -> Block:
        """Those rows, to be read only."""
        return blocks.rows(self._array, start, stop)

    def read(self, start: int, stop: int, meter: Meter) -> Iterator[Block]:
        yield self.rows(start, stop)

    def __eq__(self, other: object) -> bool:
        keyed = self.key is not None and isinstance(other, Constant) and self.key == other.key
        return keyed or self is other

    def __hash__(self) -> int:
        return id(self) if self.key is None else hash(self.key)

    def __reduce__(self) -> tuple[Any, ...]:
        # Out of band, the pickle shares this memory.
        value = pinned(self.value) if type(self.value) is np.ndarray else self.value
        return _restore, (value, Spec(self.shape, self.dtype), self.key)


def _restore(value: Block, spec: Spec, key: Hashable) -> Constant:
    restored = Constant(value, spec, key)
    make_snapshot(restored, value)
    return restored


class Literal(Constant):
    """A Python number. Ops get it as it is, so that it takes the other operand's dtype."""

    def __init__(self, value: complex) -> None:
        super().__init__(value, Spec((), np.dtype(type(value))), repr(value))

    def __reduce__(self) -> tuple[Any, ...]:
        return Literal, (self.value,)
