"""Where blocks come from: the interface that memory, generated values and files all follow."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from ..memory import blocks
from ..memory.buffers import Array, Block
from ..memory.dtypes import DType

# For a batch's first row, shape and dtype: the memory where it belongs in the end, or None.
Landing: TypeAlias = Callable[[int, tuple[int, ...], DType], Array | None]


@dataclass(eq=False, repr=False)
class Meter:
    """What the reading of one partition cost. Only that partition's thread adds to it."""

    bytes_read: int = 0
    row_groups: set[Hashable] = field(default_factory=set)  # (path, number) of each one touched
    readers: set[str] = field(default_factory=set)  # "pages", "pyarrow", "ipc"

    def add(self, other: Meter) -> None:
        """Count `other`'s reads here too."""
        self.bytes_read += other.bytes_read
        self.row_groups |= other.row_groups
        self.readers |= other.readers


class Source(ABC):
    """Rows that can be read by range, from several threads at once. A Source pickles.

    Two Sources that compare equal are one node in a plan.
    """

    shape: tuple[int, ...]
    dtype: DType
    label: str  # how `explain` names it
    is_stored = False  # whether reading it means I/O
    is_mapped = False  # whether its batches view a mapped file, and so take no memory to keep
    is_slow = False  # whether decoding its rows takes several times as long as copying them
    is_cached = False  # whether it is the result of `cache`, held by a cluster's workers

    @abstractmethod
    def read(self, start: int, stop: int, meter: Meter) -> Iterator[Block]:
        """Rows `start` to `stop` in order, in batches of a few megabytes at most.

        Consumers may keep a batch, and never write to it. Where batches end must depend on the
        data and the range alone, so that results have the same bits on any number of threads.
        """

    def whole(self) -> Block:
        """All the rows, as one block."""
        parts = list(self.read(0, self.shape[0] if self.shape else 1, Meter()))
        return blocks.join(parts or [blocks.zeros(self.shape, self.dtype)])

    @property
    def row_bytes(self) -> float:
        """About how much memory a decoded row takes."""
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    def landing_in(self, landing: Landing) -> Source:
        """These rows, read straight into the memory that `landing` gives where that is possible."""
        return self

    def zones(self) -> Sequence[int] | None:
        """Where row groups begin, strictly rising from 0, then the length. None if it has none."""
        return None

    def cuts(self, start: int, stop: int) -> Sequence[int] | None:
        """Rising rows inside one zone's `start` to `stop` where a read begins at little cost.

        None if any row will do. It is asked only of zones that are large and will be read.
        """
        return None

    def bounds(self, start: int, stop: int) -> Block | None:
        """A block of two rows, at most the least and at least the greatest in a range of one zone.

        NaN is not covered. None if there is no proof, or if the range may hold a null.
        """
        return None

    def reader_bytes(self, start: int, stop: int) -> int:
        """The memory that a reader of this range holds at once, such as its largest page."""
        return 0
