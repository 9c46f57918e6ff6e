"""Keeps the blocks that a pass gathers: in memory while they fit, else in a temporary file."""

from __future__ import annotations

import functools
import threading

import numpy as np

from ..graph.node import Node
from ..graph.shapes import known_size
from ..graph.source import Landing
from ..memory import blocks, dtypes
from ..memory.buffers import Array, Block, allocate
from ..memory.columns import RawColumn
from ..memory.options import Options
from ..memory.strings import Strings
from ..planner.limits import too_large
from ..planner.passes import Gather
from .spill import Spill, open_spill

_LEAST_SPILL_BYTES = 1 << 16  # less is not worth a file


class Budget:
    """The bytes that a pass has gathered in memory so far, beside those of `earlier` passes."""

    def __init__(self, options: Options, earlier: int) -> None:
        self.options, self._earlier = options, earlier
        self.held = 0

    def fits(self, nbytes: int, gather: Gather) -> bool:
        """Count `nbytes` more if there is room. If not, and the gather cannot spill, raise."""
        limit = self.options.memory_bytes
        if gather.may_spill:
            limit = max(limit // 4 - self._earlier, min(limit // 4, _LEAST_SPILL_BYTES))
        if self.held + nbytes <= limit:
            self.held += nbytes
            return True
        if not gather.may_spill:
            raise too_large(gather.needed_by, self.held + nbytes, self.options)
        return False


class _DenseRows:
    """Keeps a raw column's dense chunks in one array, so that it decodes with no second copy."""

    def __init__(self, count: int, most_bytes: int) -> None:
        self._count, self._most_bytes = count, most_bytes
        self._array: Array | None = None
        self._lock = threading.Lock()

    def rows(self, start: int, shape: tuple[int, ...], dtype: dtypes.DType) -> Array | None:
        """Where a batch belongs, if it is like the first one. Any thread may ask."""
        whole = (self._count, *shape[1:])
        with self._lock:
            if self._array is None and known_size(whole) * dtype.itemsize <= self._most_bytes:
                self._array = allocate(whole, dtype)
        return _rows_of(self._array, start, shape, dtype)

    def place(self, piece: RawColumn, start: int) -> RawColumn:
        """The same rows, which begin at row `start` of the column."""
        chunks = []
        for chunk in piece.chunks:
            values, stop = chunk.values, start + chunk.size
            # Rows that were picked from a file list their origins, and stay as they are.
            is_dense = type(values) is np.ndarray and not np.ndim(chunk.rows)
            is_alone = self._array is None and chunk.size == self._count
            place = (
                self.rows(start, values.shape, values.dtype) if is_dense and not is_alone else None
            )
            if place is not None:
                np.copyto(place, values)  # which is free if the reader put them there
                first_row = chunk.rows + chunk.start - start
                chunk = chunk._replace(base=self._array, start=start, stop=stop, rows=first_row)
            chunks.append(chunk)
            start = stop
        return RawColumn.from_chunks(chunks, piece.dtype)


def _rows_of(
    array: Array | None, start: int, shape: tuple[int, ...], dtype: dtypes.DType
) -> Array | None:
    fits = array is not None and array.shape[1:] == shape[1:] and array.dtype == dtype
    return array[start : start + shape[0]] if array is not None and fits else None


class Gatherer:
    """Collects one Gather's pieces, in order."""

    def __init__(self, gather: Gather, budget: Budget) -> None:
        self._gather, self._budget = gather, budget
        self._parts: list[Block] = []
        self._spill: Spill | None = None
        self._seen = 0
        self.target: Array | None = None  # where blocks can be written directly
        node = gather.node
        is_placed = gather.is_aligned and blocks.is_fixed_width(node.dtype)
        if is_placed and budget.fits(node.nbytes, gather):
            self.target = allocate(node.shape, dtypes.storage_dtype(node.dtype))
        self._dense: _DenseRows | None = None
        self._is_mapped = False
        if gather.is_aligned and node.source and node.dtype.kind == "V":
            limit = budget.options.memory_bytes
            if not gather.may_spill:
                self._dense = _DenseRows(node.shape[0], limit)
                self._is_mapped = node.source.is_mapped
            elif gather.needed_by is node:  # the planner keeps a column only where it has room
                self._dense = _DenseRows(node.shape[0], limit // 8)

    def landing(self) -> tuple[Node, Landing] | None:
        """The leaf whose dense batches can be read straight into the result, and where they go."""
        node = self._gather.node
        if self._dense is not None:
            return node, self._dense.rows
        # Decoding leaves each value in its place. Storing another view, such as a flip, would
        # move values that other results have yet to read.
        decodes = node.op.is_view and node.cut_inputs[0].dtype.kind == "V"
        leaf = node.cut_inputs[0] if decodes else node
        if self.target is None or leaf.inputs:
            return None
        return leaf, functools.partial(_rows_of, self.target)

    @property
    def is_in_memory(self) -> bool:
        """Whether the rows take memory of their own, as those of a mapped file do not."""
        return self._spill is None and not self._is_mapped

    @property
    def is_full(self) -> bool:
        """Whether a slice has all its rows, so that the pass may end."""
        stop = self._gather.rows.stop
        return stop is not None and self._seen >= stop

    def add(self, piece: Block) -> None:
        """Take the next rows."""
        first, self._seen = self._seen, self._seen + len(piece)
        if self.target is not None:
            self.target[first : self._seen] = piece
            return
        if self._gather.result is not self._gather.node:
            kept = range(self._seen)[self._gather.rows]
            kept = kept[max(-((kept.start - first) // kept.step), 0) :]
            piece = piece[kept.start - first : kept.stop - first : kept.step] if kept else ()
            if kept.step > 1 and isinstance(piece, np.ndarray | Strings):
                piece = piece.copy()  # a view would keep the rows in between
        if not len(piece):
            return
        nbytes = 0 if self._is_mapped else piece.nbytes
        if self._spill is None and not self._budget.fits(nbytes, self._gather):
            self._spill = open_spill(self._gather.node.dtype)
            for part in self._parts:
                self._spill.append(part)
                self._budget.held -= part.nbytes
            self._parts = []
        if self._dense is not None:
            piece = self._dense.place(piece, first)
        (self._parts if self._spill is None else self._spill).append(piece)

    def finish(self) -> Block:
        """All the rows kept."""
        node = self._gather.node
        if self.target is not None:
            return self.target
        if self._spill is not None:
            return self._spill.finish(node.shape[1:])
        if not self._parts:
            return blocks.zeros([0, *(known_size((n,)) for n in node.shape[1:])], node.dtype)
        return blocks.join(self._parts)

    def close(self) -> None:
        """Drop the temporary file, if any. What `finish` mapped stays valid."""
        self._parts = []
        if self._spill is not None:
            self._spill.close()
