"""A chunk of any layout in one form: levels of lists, the axes in each, and flat elements."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from .. import dtypes
from ..buffers import Array, Block
from ..errors import NullError, ShapeError
from .arrays import from_block, null_mask, plain, to_block
from .layout import IMAGE_AXES, MAX_RANK, MAX_ROW_ELEMENTS
from .lists import Level, owners, split, split_all
from .raw import Chunk
from .rawtype import RawType

_SPARSE, _DENSE = 0, 1  # the `type` of a Spark vector


class Unpacked:
    """`axes[k]` has the lengths of the axes in the lists of `levels[k]`: ints, or one a list.

    A complex number's two parts are one more level, which has no axes.
    """

    def __init__(self, chunk: Chunk, dtype: RawType) -> None:
        self.chunk, self.dtype, self.layout = chunk, dtype, dtype.layout
        self.ranks: Array | None = None  # of each row, where they differ
        self.axes: list[tuple[Any, ...]]
        array = chunk.values
        if isinstance(array, np.ndarray) or array.type != dtype.field.type:
            array = chunk.to_arrow(dtype.field.type)
        if self.layout.kind == "lists":
            self.levels, self.items = split_all(array)
            self.axes = [
                (level.lengths,) if axes == (None,) else axes
                for level, axes in zip(self.levels, self.layout.levels, strict=False)
            ]
        else:
            struct = plain(array)
            members = dict(zip(struct.type.names, map(plain, struct.flatten()), strict=True))
            (self._unpack_vectors if self.layout.kind == "vector" else self._unpack_shaped)(members)

    def _unpack_shaped(self, members: dict[str, pa.Array]) -> None:
        self.levels, self.items = split_all(members["data"])
        count = self.chunk.size
        if self.layout.kind == "image":
            self._reject_missing([null_mask(members[name]) for name in IMAGE_AXES])
            shapes = np.stack([to_block(members[name]) for name in IMAGE_AXES], 1).astype(np.int64)
        else:
            level, lengths = split(members["shape"])
            self._reject_missing([level.null])
            self._reject(level.each > MAX_RANK, f"has more than the limit of {MAX_RANK} axes")
            declared = self.layout.levels
            rank = len(declared[0]) if declared else int(level.each.max())
            self._reject(level.each > rank, f"has more than the {rank} axes that its type declares")
            shapes = np.ones((count, rank), np.int64)
            given = np.arange(rank) < level.each[:, None]
            missing, lengths = null_mask(lengths), to_block(lengths).astype(np.int64)
            shapes[given] = lengths if missing is None else np.where(missing, -1, lengths)
            if declared:
                self._reject(level.each < rank, f"lacks some of the {rank} axes of its type")
            elif not given.all():
                self.ranks = level.each
        self._reject(
            shapes.min(axis=1, initial=0) < 0, "has a negative or null length in its shape"
        )
        sizes = np.maximum(shapes, 1).prod(axis=1, dtype=float)
        self._reject(sizes > MAX_ROW_ELEMENTS, f"passes the limit of {MAX_ROW_ELEMENTS} elements")
        for axis, length in enumerate(sum(self.layout.levels, ())):
            if length is not None:
                self._reject(
                    shapes[:, axis] != length, "contradicts the shape that its type declares"
                )
        self.axes = [tuple(shapes.T)]

    def _unpack_vectors(self, members: dict[str, pa.Array]) -> None:
        """Only the sizes: `elements` spreads out sparse vectors, once their shape has passed."""
        self.levels, self.items = split_all(members["values"])
        self._reject_missing([null_mask(members["type"])])
        kinds = to_block(members["type"])
        self._reject((kinds != _SPARSE) & (kinds != _DENSE), "is neither sparse nor dense")
        self._sparse, self._indices = kinds == _SPARSE, members["indices"]
        sizes, unsized = to_block(members["size"]), null_mask(members["size"])
        bad = (sizes < 0) | (sizes > MAX_ROW_ELEMENTS) | (False if unsized is None else unsized)
        self._reject(self._sparse & bad, "is a sparse vector with no valid size")
        self.axes = [(np.where(self._sparse, sizes, self.levels[0].each).astype(np.int64),)]

    def _reject(self, rows: Array, fault: str) -> None:
        """Raise if any of these rows is not null."""
        null = self.levels[0].null
        rows = rows if null is None else rows & ~null
        if rows.any():
            raise ShapeError(f"{self.name(rows.argmax())} {fault}; write the column again")

    def _reject_missing(self, masks: list[Array | None]) -> None:
        for mask in masks:
            if mask is not None:
                self._reject(mask, "has values but no shape")

    def name(self, row: Any) -> str:
        """A row, as a message names it."""
        path, number = self.chunk.origins(int(row))
        column = f'column "{self.dtype.field.name}"'
        return f"row {number} of {column}" + (f" in {path}" if path else "")

    def _nulls(self) -> Iterator[Array]:
        masks = [*(level.null for level in self.levels), null_mask(self.items)]
        for depth, mask in enumerate(masks):
            if mask is not None:
                yield owners(self.levels[:depth], np.flatnonzero(mask))

    def check(self) -> None:
        """Raise for a null, or for a row that does not hold what its metadata declares."""
        rows = [found[0] for found in self._nulls()]
        if rows:
            name = self.dtype.field.name
            raise NullError(
                f"{self.name(min(rows))} is null or holds a null, which has no tensor value; use "
                f'table.drop_nulls("{name}"), table.fill_null({{"{name}": value}}), '
                f'or filter by table.is_null("{name}")'
            )
        self.check_lengths()

    def check_lengths(self) -> None:
        """Raise for a list that is not null, and not as long as its metadata declares."""
        if self.layout.kind == "vector":
            return
        for depth, (level, axes) in enumerate(zip(self.levels, self.axes, strict=False)):
            wrong = level.lengths != math.prod(axes)
            if level.null is not None:
                wrong = wrong & ~level.null
            if level.size and wrong is not False and np.any(wrong):
                item = np.argmax(wrong)
                shape = tuple(int(np.broadcast_to(n, level.size)[item]) for n in axes)
                raise ShapeError(
                    f"{self.name(owners(self.levels[:depth], item))} has a list of "
                    f"{level.each[item]} values where its metadata declares the shape {shape}; "
                    "write the column again"
                )

    def row_shapes(self) -> tuple[Array, Array]:
        """Each row's stored shape, going by its longest lists, and whether its lists differ."""
        count = self.chunk.size
        columns, uneven, rows = [], np.zeros(count, bool), np.arange(count)
        for depth, axes in enumerate(self.axes):
            if depth:
                rows = self.levels[depth - 1].spread(rows)
            for lengths, declared in zip(axes, self._declared(depth), strict=False):
                column = np.full(count, declared or 0)
                np.maximum.at(column, rows, lengths)
                uneven[rows[column[rows] != lengths]] = True
                columns.append(column)
        return np.array(columns, np.int64).reshape(len(columns), count).T, uneven

    def _declared(self, depth: int) -> tuple[int | None, ...]:
        return self.layout.levels[depth] if self.layout.levels else (None,) * MAX_RANK

    def shape_of(self, row: int) -> tuple[int, ...]:
        """The logical shape of one row."""
        single = Unpacked(self.chunk.cut(row, row + 1), self.dtype)
        return self.layout.to_logical(tuple(single.row_shapes()[0][0].tolist()))

    def first_misfit(self, shape: tuple[int, ...]) -> int | None:
        """The first row that does not have this logical shape, if there is one."""
        rank = sum(map(len, self.axes))
        if self.ranks is not None:
            return int(np.argmax(self.ranks != len(shape)))
        if rank != len(shape):
            return 0
        wanted, rows = iter(self.layout.to_physical(shape)), []
        for depth, (level, axes) in enumerate(zip(self.levels, self.axes, strict=False)):
            for lengths in axes:
                wrong = lengths != next(wanted)
                if level.size and wrong is not False and np.any(wrong):
                    rows.append(int(owners(self.levels[:depth], np.argmax(wrong))))
        return min(rows, default=None)

    def elements(self) -> Block:
        """The elements of all rows, flat, in stored order. Call `check` first."""
        flat = to_block(self.items)
        if self.layout.kind == "vector" and self._sparse.any():
            level, places = self.vector_places()
            dense = np.zeros(int(level.offsets[-1]), flat.dtype)
            dense[self.levels[0].spread(level.offsets[:-1]) + places] = flat
            return dense
        return as_elements(flat, self.layout.dtype)

    def vector_places(self) -> tuple[Level, Array]:
        """The lengths of Spark's vectors when dense, and where in its vector each value goes."""
        stored, sizes = self.levels[0], self.axes[0][0]
        places = stored.positions()
        if self._sparse.any():
            level, indices = split(self._indices)
            self._reject(
                self._sparse & (level.each != stored.each), "lacks an index for each value"
            )
            if indices.null_count:
                indices = indices.fill_null(from_block(np.array([-1])).cast(indices.type)[0])
            places[stored.spread(self._sparse)] = to_block(indices)[level.spread(self._sparse)]
            outside = np.flatnonzero((places < 0) | (places >= stored.spread(sizes)))
            rows = np.isin(np.arange(stored.size), owners([stored], outside[:1]))
            self._reject(rows, "has an index outside its sparse vector")
        return Level(stored.size, sizes), places


def as_elements(values: Block, dtype: dtypes.DType) -> Block:
    """Stored values in the column's dtype. Pairs along the last axis become complex numbers."""
    if dtype.kind in dtypes.TEXT:
        return values
    if dtype.kind == "c" and values.dtype.kind != "c":
        return np.ascontiguousarray(values, f"f{dtype.itemsize // 2}").view(dtype)
    return values.astype(dtypes.storage_dtype(dtype), copy=False)
