"""Finding and filling nulls."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..buffers import Array, Block
from ..errors import DTypeError, ShapeError
from .arrays import from_block, null_mask, plain, take, to_block
from .layout import IMAGE_AXES, struct_kind
from .lists import Level, conform, nest, owners, split_all
from .raw import RawColumn
from .rawtype import RawType
from .values import fitted


def null_rows(column: RawColumn) -> Array:
    """For each row of a column of any type, whether it or an element in it is null."""
    found, start = np.zeros(len(column), bool), 0
    for chunk in column.chunks:
        if not isinstance(chunk.base, np.ndarray):
            _mark_nulls(chunk.values, found[start : start + chunk.size])
        start += chunk.size
    return found


def _mark_nulls(array: pa.Array, found: Array) -> None:
    array = plain(array)
    if kind := struct_kind(array.type):
        array = array.flatten()[array.type.get_field_index(kind[1])]
    levels, items = split_all(array)
    last = to_block(items.is_null()) if pa.types.is_union(items.type) else null_mask(items)
    for depth, mask in enumerate([*(level.null for level in levels), last]):
        if mask is not None:
            found[owners(levels[:depth], np.flatnonzero(mask))] = True


def fill_nulls(column: RawColumn, value: Any, shape: Sequence[int] | None) -> RawColumn:
    """The column with each null replaced. `shape` is None if the column is no tensor.

    `value` is a scalar or a row. A null element takes the value at its place; a null row takes the
    whole row, or the value broadcast to `shape`. The value is checked even if nothing is null.
    """
    dtype = column.dtype
    label = f"fill_null: {dtype.label}"
    filler = _Whole(dtype, value, label) if shape is None else _Filler(dtype, value, shape, label)
    chunks = []
    for chunk in column.chunks:
        if null_rows(RawColumn.from_chunks([chunk], dtype)).any():
            chunk = chunk.with_values(filler.fill(chunk.to_arrow(dtype.field.type)))
        chunks.append(chunk)
    return RawColumn.from_chunks(chunks, dtype)


def _replace(array: pa.Array, null: Array | None, row: pa.Array) -> pa.Array:
    if null is None:
        return array
    indices = np.where(null, len(array), np.arange(len(array)))
    return take(pa.concat_arrays([array, conform(row, array.type)]), from_block(indices))


class _Whole:
    """Fills the null rows of a column that is no tensor."""

    def __init__(self, dtype: RawType, value: Any, label: str) -> None:
        self.label = label
        try:
            self.row = pa.array([value], dtype.field.type)
        except (pa.ArrowException, TypeError, OverflowError) as error:
            raise DTypeError(
                f"{label} is {dtype}, which cannot hold {value!r:.80}: {error}"
            ) from None

    def fill(self, array: pa.Array) -> pa.Array:
        filled = _replace(array, null_mask(plain(array)), self.row)
        left = np.zeros(len(filled), bool)
        _mark_nulls(filled, left)
        if left.any():
            raise DTypeError(
                f"{self.label} is no tensor, so only whole rows can be filled, and nulls would be "
                "left; use drop_nulls"
            )
        return filled


class _Filler:
    """Fills the null rows, lists and elements of a tensor column."""

    def __init__(self, dtype: RawType, value: Any, shape: Sequence[int], label: str) -> None:
        self.label, self.layout = label, dtype.layout
        layout, shape = self.layout, tuple(shape)
        row: Block = fitted(value, layout.dtype, label)
        self.is_scalar = row.ndim == 0
        declared = layout.shape or (None,) * len(shape)
        # Where the type leaves lengths open, a whole row may have its own.
        if row.ndim == len(shape) and all(
            said in (None, length) for said, length in zip(declared, row.shape, strict=False)
        ):
            shape = row.shape
        try:
            row = np.broadcast_to(row, shape)
        except ValueError:
            raise ShapeError(
                f"{label} has rows of shape {shape}, got a value of shape {row.shape}; "
                "give a scalar or a row"
            ) from None
        self.scalar = from_block(fitted(value, layout.dtype, label)) if self.is_scalar else None
        self.row = row.transpose(layout.to_physical(tuple(range(row.ndim)))) if row.ndim else row

    def _lengths(self) -> list[int]:
        """The length of the row's lists at each level."""
        if self.layout.kind != "lists":
            lengths = [self.row.size]
        else:
            rest = iter(self.row.shape)
            lengths = [math.prod(next(rest) for _ in axes) for axes in self.layout.levels]
        return [*lengths, 2] if self.layout.dtype.kind == "c" else lengths

    def fill(self, array: pa.Array) -> pa.Array:
        struct = plain(array)
        kind = struct_kind(struct.type)
        if kind is None:
            return self._fill_lists(array)
        members = dict(zip(struct.type.names, struct.flatten(), strict=True))
        null = null_mask(members[kind[1]])
        if (
            kind[0] == "vector"
            and not self.is_scalar
            and split_all(members["values"])[1].null_count
        ):
            raise ShapeError(f"{self.label} has null elements in its vectors; fill with a scalar")
        members[kind[1]] = self._fill_lists(members[kind[1]])
        for name, value in self._descriptions(kind[0]).items():
            members[name] = _replace(members[name], null, pa.array([value], members[name].type))
        struct = pa.Array.from_buffers(
            struct.type, len(array), [None], children=[*members.values()]
        )
        return conform(struct, array.type)

    def _descriptions(self, kind: str) -> dict[str, Any]:
        """The other members of a struct that holds the row."""
        shape = self.row.shape
        if kind == "image":
            # Daft numbers its 8-bit modes by their channels.
            return {**dict(zip(IMAGE_AXES, shape, strict=True)), "mode": shape[-1]}
        return {"shape": shape} if kind == "shaped" else {"type": 1}

    def _fill_lists(self, array: pa.Array) -> pa.Array:
        levels, items = split_all(array)
        if pa.types.is_null(items.type):
            raise DTypeError(
                f"{self.label} has Arrow's null type, so there is no dtype to fill it in; "
                "replace it by with_columns"
            )
        # For each item at the current depth: where it was, and its twin in the row. -1 is nowhere.
        sources, twins = np.arange(len(array)), np.zeros(len(array), np.int64)
        filled = []
        for level, length in zip(levels, self._lengths(), strict=True):
            kept = _present(sources, level.null)
            lengths = np.full(len(sources), length)
            lengths[kept] = level.each[sources[kept]]
            new = Level(len(sources), lengths)
            places, twins = new.positions(), new.spread(twins)
            sources = np.where(new.spread(kept), new.spread(level.offsets[sources]) + places, -1)
            twins = np.where((twins >= 0) & (places < length), twins * length + places, -1)
            filled.append(new)
        kept = _present(sources, null_mask(items))
        if self.scalar is not None:
            row, twins = self.scalar, places if len(self.scalar) == 2 else np.zeros_like(twins)
        elif (twins[~kept] < 0).any():
            raise ShapeError(
                f"{self.label} has a null outside the value's shape {self.row.shape}; give a scalar"
            )
        else:
            row = from_block(self.row)
        if pa.types.is_fixed_size_binary(items.type):
            items = items.cast(row.type)
        pool = pa.concat_arrays([items, row.cast(items.type)])
        indices = np.where(kept, sources, len(items) + twins)
        try:
            return nest(array.type, filled, take(pool, from_block(indices)))
        except pa.ArrowInvalid as error:
            raise DTypeError(
                f"{self.label} cannot hold the value in {array.type}: {error}"
            ) from None


def _present(sources: Array, null: Array | None) -> Array:
    present = sources >= 0
    if null is not None:
        present[present] = ~null[sources[present]]
    return present
