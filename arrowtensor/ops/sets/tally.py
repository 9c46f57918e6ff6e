"""The state of an aggregate by group: summaries of runs of rows, merged once that pays."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...memory import options
from ...memory.buffers import Array, Block, allocate
from ...memory.errors import BoundsError
from .chunks import gather_copy, in_chunks, rows_in_chunk
from .equality import width_of
from .numbering import number_rows
from .segments import NARROW_ROW, Segments
from .state import check_fits

# Matrices with a row for each group.
Stats: TypeAlias = tuple[Array, ...]


def check_keys(keys: Array, size: int) -> None:
    """Check that keys are numbers of groups."""
    # Read as unsigned, a negative key is a large one, so one sweep mostly settles it.
    sign_bit = 1 << (8 * keys.itemsize - 1)
    if not len(keys) or keys.view(f"u{keys.itemsize}").max() < min(size, sign_bit):
        return
    for key in (int(keys.min()), int(keys.max())):
        if not 0 <= key < size:
            raise BoundsError(
                f"group_by: got the key {key}, but size={size} needs keys from 0 to "
                f"{size - 1}; raise size, filter those rows out, or leave size out"
            )


class Summary(NamedTuple):
    """Distinct keys, and the statistics of each."""

    keys: Block
    stats: Stats

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + sum(each.nbytes for each in self.stats)


@dataclass(eq=False, repr=False)
class Grouping:
    """How an aggregate sums up rows. Its functions are module-level ones, so that it pickles."""

    name: str
    measure: Callable[..., Stats]  # (segments, *matrices)
    combine: Callable[[Stats, Stats], Stats]
    size: int | None
    equal_nan: bool
    is_sum: bool = False  # a group with no rows then needs no special value

    def summarize(self, keys: Block, *xs: Array) -> Summary:
        """The summary of some rows."""
        if self.size is not None:
            check_keys(keys, self.size)
        if self.size is not None and self.size <= 4 * len(keys):
            is_scattered = self.is_sum and width_of(xs[0]) <= NARROW_ROW
            segments = Segments(keys, self.size, keeps_all=is_scattered)
            distinct = segments.groups
        else:
            keys = keys if self.size is None else keys.astype(np.intp, copy=False)
            ids, firsts = number_rows(keys, self.equal_nan)
            segments = Segments(ids, len(firsts), keeps_all=True)
            distinct = gather_copy(keys, firsts)
        with np.errstate(invalid="ignore", over="ignore"):
            stats = self.measure(segments, *(x.reshape(len(x), width_of(x)) for x in xs))
        return Summary(distinct, stats)

    def join(self, parts: list[Summary]) -> Summary:
        """The summary of consecutive runs of rows. It may reuse the first."""
        keys = np.concatenate([part.keys for part in parts])
        ids, firsts = number_rows(keys, self.equal_nan)
        stats, filled = parts[0].stats, len(parts[0].keys)
        if len(firsts) > filled or not all(each.flags.writeable for each in stats):
            stats = tuple(allocate((len(firsts), each.shape[1]), each.dtype) for each in stats)
            for target, source in zip(stats, parts[0].stats, strict=True):
                target[:filled] = source
        edges = itertools.accumulate(len(part.keys) for part in parts)
        with np.errstate(invalid="ignore", over="ignore"):
            for part, (start, stop) in zip(parts[1:], itertools.pairwise(edges), strict=True):
                self._add(stats, int(firsts.searchsorted(start)), ids[start:stop], part.stats)
        return Summary(gather_copy(keys, firsts), stats)

    def _add(self, stats: Stats, filled: int, ids: Array, more: Stats) -> None:
        """Put `more` into the groups `ids`, of which those from `filled` on are new."""

        def add(part: slice) -> None:
            rows, values = ids[part].astype(np.intp), tuple(each[part] for each in more)
            old = np.flatnonzero(rows < filled)
            if len(old) < len(rows):
                new = np.flatnonzero(rows >= filled)
                first = rows[new[0]]  # new groups are numbered in order
                for target, source in zip(stats, values, strict=True):
                    source.take(new, 0, target[first : first + len(new)], "clip")
                rows, values = rows.take(old), tuple(each.take(old, axis=0) for each in values)
            combined = self.combine(tuple(each.take(rows, axis=0) for each in stats), values)
            for target, source in zip(stats, combined, strict=True):
                target[rows] = source

        in_chunks(add, len(ids), rows_in_chunk(more[-1]))


class Tally:
    """Rows wait in a batch, since summing up takes as many calls for few rows as for many."""

    def __init__(self, grouping: Grouping) -> None:
        self._grouping = grouping
        self._parts: list[Summary] = []
        self._keys: list[Block] = []
        self._batch: list[Array] = []
        self._waiting = 0

    def add(self, keys: Block, *xs: Array) -> Tally:
        """Take the next block."""
        row_bytes = sum(each.nbytes for each in (keys, *xs)) // len(keys)
        room = options.current().block_size // max(row_bytes, 8)
        if self._batch:
            room = len(self._batch[0])
        is_large = 2 * len(keys) > room
        if is_large or self._waiting + len(keys) > room:
            self._flush()
        if is_large:
            self._extend([self._grouping.summarize(keys, *xs)])
            return self
        self._batch = self._batch or [allocate((room, *x.shape[1:]), x.dtype) for x in xs]
        for batch, x in zip(self._batch, xs, strict=True):
            batch[self._waiting : self._waiting + len(x)] = x
        self._keys.append(np.concatenate([keys]))
        self._waiting += len(keys)
        return self

    def _flush(self) -> None:
        if self._waiting:
            keys, xs = np.concatenate(self._keys), [x[: self._waiting] for x in self._batch]
            self._keys, self._batch, self._waiting = [], [], 0
            self._extend([self._grouping.summarize(keys, *xs)])

    def _extend(self, parts: list[Summary]) -> None:
        self._parts += parts
        sizes = [part.nbytes for part in self._parts]
        # Joining only once the rest outweighs the largest part keeps the total time in bounds.
        if sum(sizes) > min(3 * max(sizes), options.current().memory_bytes):
            self._join()

    def _join(self) -> None:
        if len(self._parts) > 1:
            self._parts = [self._grouping.join(self._parts)]
        keys, _ = summary = self._parts[0]
        check_fits(self._grouping.name, f"{len(keys):,} groups", summary.nbytes)

    def merge(self, later: Tally) -> Tally:
        """Take the rows that follow."""
        self._flush()
        later._flush()
        self._extend(later._parts)
        return self

    def summary(self) -> Summary:
        """The summary of all the rows."""
        self._flush()
        self._join()
        return self._parts[0]

    def __getstate__(self) -> dict[str, Any]:
        self._flush()
        return self.__dict__
