"""Undecoded rows. They go through a Table's filters as they are, and remember where they began."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..buffers import Array, allocate
from ..errors import BoundsError
from .arrays import from_block, has_list_view, member, simple_type, take
from .lists import conform, nest, uniform_levels
from .rawtype import RawType


class Chunk(NamedTuple):
    """Rows `start` to `stop` of `base`. Keeping `base` lets adjacent slices join with no copy."""

    base: Any  # an Arrow array, or a dense ndarray with an axis for each level of lists
    start: int
    stop: int
    path: Any  # the file of `base`, or an object array with that of each row
    rows: Any  # the number in that file of the first row of `base`, or an array with each one's

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def values(self) -> Any:
        return self.base if self.size == len(self.base) else self.base[self.start : self.stop]

    def cut(self, start: int, stop: int) -> Chunk:
        """A range of these rows."""
        return Chunk(self.base, self.start + start, self.start + stop, self.path, self.rows)

    def origins(self, indices: Any) -> tuple[Any, Any]:
        """The files and row numbers of some of these rows."""
        indices = indices + self.start
        path = self.path[indices] if isinstance(self.path, np.ndarray) else self.path
        return path, self.rows[indices] if isinstance(
            self.rows, np.ndarray
        ) else self.rows + indices

    def take(self, indices: Array) -> Chunk:
        """Some of these rows, copied."""
        values = self.values
        if isinstance(values, np.ndarray):
            values = values.take(indices, axis=0)
        else:
            values = take(values, from_block(indices))
            # Taken list views still hold the rows left out, which a writer would then store.
            if has_list_view(values.type):
                values = conform(conform(values, simple_type(values.type)), values.type)
        return Chunk(values, 0, len(indices), *self.origins(indices))

    def with_values(self, values: Any) -> Chunk:
        """Other values for the same rows."""
        path = self.path[self.start : self.stop] if isinstance(self.path, np.ndarray) else self.path
        if isinstance(self.rows, np.ndarray):
            return Chunk(values, 0, self.size, path, self.rows[self.start : self.stop])
        return Chunk(values, 0, self.size, path, self.rows + self.start)

    def to_arrow(self, type_: pa.DataType) -> pa.Array:
        """The rows as an array of exactly `type_`."""
        values = self.values
        if isinstance(values, np.ndarray):
            return nest(type_, uniform_levels(values.shape), from_block(values))
        return conform(values, type_)


class RawColumn:
    """A 1-D block whose elements are the rows of an Arrow column.

    `values` is an Arrow array, a chunked one, or an ndarray with an axis for each level of lists.
    `path` and `first_row` say where they were read, for error messages.
    """

    __slots__ = ("_edges", "chunks", "dtype")
    ndim = 1

    def __init__(
        self, values: Any, dtype: RawType, path: str | None = None, first_row: int = 0
    ) -> None:
        chunks = []
        for part in values.chunks if isinstance(values, pa.ChunkedArray) else (values,):
            if count := len(part):
                chunks.append(Chunk(part, 0, count, path, first_row))
                first_row += count
        self._set(chunks, dtype)

    def _set(self, chunks: list[Chunk], dtype: RawType) -> None:
        self.chunks, self.dtype = chunks, dtype
        self._edges = [0, *accumulate([chunk.stop - chunk.start for chunk in chunks])]

    @classmethod
    def from_chunks(cls, chunks: list[Chunk], dtype: RawType) -> RawColumn:
        """From chunks that are not empty."""
        column = object.__new__(cls)
        column._set(chunks, dtype)
        return column

    @classmethod
    def empty(cls, dtype: RawType) -> RawColumn:
        """No rows."""
        return cls.from_chunks([], dtype)

    @classmethod
    def concat(cls, parts: Iterable[RawColumn]) -> RawColumn:
        """The rows of one or more columns of one type. No data is copied."""
        parts = list(parts)
        chunks: list[Chunk] = []
        for part in parts:
            for chunk in part.chunks:
                if chunks and _continues(chunks[-1], chunk):
                    chunks[-1] = chunks[-1]._replace(stop=chunk.stop)
                else:
                    chunks.append(chunk)
        return cls.from_chunks(chunks, parts[0].dtype)

    def __len__(self) -> int:
        return self._edges[-1]

    @property
    def shape(self) -> tuple[int]:
        return (self._edges[-1],)

    @property
    def nbytes(self) -> int:
        return sum(_nbytes(chunk) for chunk in self.chunks)

    def __repr__(self) -> str:
        return f"RawColumn({len(self)} rows of {self.dtype})"

    def __getitem__(self, key: Any) -> RawColumn:
        """Rows by a slice, a mask, or a 1-D array of indices."""
        count = self._edges[-1]
        if isinstance(key, tuple) and len(key) == 1:
            key = key[0]
        if isinstance(key, slice):
            start, stop, step = key.indices(count)
            if step == 1:
                return self._slice(start, stop)
            return self._take(np.arange(start, stop, step))
        key = np.asarray(key)
        if key.dtype.kind == "b" and key.shape == (count,):
            indices = key.nonzero()[0]
            return self if len(indices) == count else self._take(indices)
        if key.ndim != 1 or (key.size and key.dtype.kind not in "iu"):
            raise BoundsError(
                f"{count} rows take a slice, a mask of that length or 1-D integers, "
                f"got {key.dtype} of shape {key.shape}"
            )
        for index in (int(key.min()), int(key.max())) if key.size else ():
            if not -count <= index < count:
                raise BoundsError(f"index {index} is out of range for {count} rows")
        key = key.astype(np.int64, copy=False)
        return self._take(np.where(key < 0, key + count, key))

    def _slice(self, start: int, stop: int) -> RawColumn:
        edges, chunks = self._edges, []
        if start < stop:
            for i in range(bisect_right(edges, start) - 1, bisect_left(edges, stop)):
                first = edges[i]
                chunks.append(
                    self.chunks[i].cut(max(start - first, 0), min(stop, edges[i + 1]) - first)
                )
        return self.from_chunks(chunks, self.dtype)

    def _take(self, indices: Array) -> RawColumn:
        if not len(indices):
            return self.empty(self.dtype)
        if len(self.chunks) == 1:
            return self.from_chunks([self.chunks[0].take(indices)], self.dtype)
        homes = np.searchsorted(self._edges, indices, "right") - 1
        order = None
        if (homes[1:] < homes[:-1]).any():
            order = np.argsort(homes, kind="stable")
            homes, indices = homes[order], indices[order]
        runs = [0, *(np.flatnonzero(np.diff(homes)) + 1), len(homes)]
        chunks = [
            self.chunks[homes[a]].take(indices[a:b] - self._edges[homes[a]])
            for a, b in pairwise(runs)
        ]
        if order is not None:
            chunks = [_merged(chunks, self.dtype.field.type).take(np.argsort(order))]
        return self.from_chunks(chunks, self.dtype)

    def merged(self) -> RawColumn:
        """The rows in one chunk, which a take is quick on. Several chunks are copied."""
        if len(self.chunks) < 2:
            return self
        return self.from_chunks([_merged(self.chunks, self.dtype.field.type)], self.dtype)

    def spanned(self) -> RawColumn:
        """The rows in one chunk if they already lie side by side, whichever files they are from."""
        for last, chunk in pairwise(self.chunks):
            if last.base is not chunk.base or last.stop != chunk.start:
                return self
        whole = [first._replace(stop=self.chunks[-1].stop) for first in self.chunks[:1]]
        return self.from_chunks(whole, self.dtype)

    def to_arrow(self) -> pa.Array | pa.ChunkedArray:
        """The rows, in exactly the field's type."""
        type_ = self.dtype.field.type
        chunks = [piece for chunk in self.chunks for piece in _within_offsets(chunk)]
        arrays = [chunk.to_arrow(type_) for chunk in chunks] or [pa.nulls(0, type_)]
        return arrays[0] if len(arrays) == 1 else pa.chunked_array(arrays, type_)

    def child(self, name: str) -> RawColumn:
        """A member of a struct column. It is null wherever the struct is."""
        dtype, type_ = self.dtype.child(name), self.dtype.field.type
        chunks = [chunk.with_values(member(chunk.to_arrow(type_), name)) for chunk in self.chunks]
        return self.from_chunks(chunks, dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        chunks = [chunk.with_values(_compact(chunk.values)) for chunk in self.chunks]
        return RawColumn.from_chunks, (chunks, self.dtype)


def _within_offsets(chunk: Chunk) -> list[Chunk]:
    """A dense chunk in pieces whose elements a list's 32-bit offsets can count."""
    if not isinstance(chunk.base, np.ndarray) or chunk.base.size < 1 << 31:
        return [chunk]
    step = max(((1 << 31) - 1) // chunk.base[0].size, 1)
    return [chunk.cut(at, min(at + step, chunk.size)) for at in range(0, chunk.size, step)]


def _compact(values: Any) -> Any:
    """A slice would pickle its parent's whole buffers, and some extension types do not pickle."""
    if isinstance(values, np.ndarray):
        return values
    return pa.concat_arrays([conform(values, simple_type(values.type))])


def _continues(last: Chunk, chunk: Chunk) -> bool:
    if last.base is not chunk.base or last.stop != chunk.start:
        return False
    if isinstance(last.rows, np.ndarray) or isinstance(chunk.rows, np.ndarray):
        return last.rows is chunk.rows
    return last.path == chunk.path and last.rows == chunk.rows


def _nbytes(chunk: Chunk) -> int:
    if isinstance(chunk.base, np.ndarray):
        return chunk.values.nbytes
    try:
        return chunk.values.nbytes
    except pa.ArrowException:  # pyarrow cannot measure a slice of every type
        return chunk.base.get_total_buffer_size() * chunk.size // len(chunk.base)


def _merged(chunks: list[Chunk], type_: pa.DataType) -> Chunk:
    """Chunks as one."""
    parts = [chunk.values for chunk in chunks]
    if all(isinstance(p, np.ndarray) and p.shape[1:] == parts[0].shape[1:] for p in parts):
        shape = (sum(map(len, parts)), *parts[0].shape[1:])
        values = np.concatenate(parts, out=allocate(shape, parts[0].dtype))
    else:
        values = pa.concat_arrays([chunk.to_arrow(type_) for chunk in chunks])
    paths, rows = zip(*(chunk.origins(np.arange(chunk.size)) for chunk in chunks), strict=True)
    path = paths[0]
    if any(isinstance(each, np.ndarray) or each != path for each in paths):
        pairs = zip(paths, rows, strict=True)
        path = np.concatenate([np.broadcast_to(np.asarray(p, object), len(r)) for p, r in pairs])
    return Chunk(values, 0, len(values), path, np.concatenate(rows))
