"""Rows that differ in shape: one by one, or padded to a common shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .. import dtypes
from ..buffers import Array, Block, allocate
from ..errors import ShapeError
from ..strings import Strings
from .arrays import to_block
from .decode import arrange, join_blocks
from .layout import MAX_ROW_ELEMENTS
from .raw import RawColumn
from .unpack import Unpacked, as_elements
from .values import fitted


def ragged_rows(column: RawColumn) -> list[Block]:
    """Each row as a block of its own shape. They are views where the column's memory allows."""
    layout, rows = column.dtype.layout, []
    for chunk in column.chunks:
        unpacked = Unpacked(chunk, column.dtype)
        unpacked.check()
        shapes, uneven = unpacked.row_shapes()
        if uneven.any():
            raise ShapeError(
                f"{unpacked.name(uneven.argmax())} holds lists of different lengths, so it is no "
                f'tensor; use table.padded("{column.dtype.field.name}", shape)'
            )
        elements, start = unpacked.elements(), 0
        for number, shape in enumerate(shapes.tolist()):
            if unpacked.ranks is not None:
                shape = shape[: unpacked.ranks[number]]
            stop = start + math.prod(shape)
            if isinstance(elements, Strings):
                row = Strings(elements.flat()[start:stop], shape)
            else:
                row = elements[start:stop].reshape(shape)
            rows.append(row.transpose(layout.permutation) if layout.permutation else row)
            start = stop
    return rows


def padded(column: RawColumn, shape: Sequence[int], value: Any = 0) -> Block:
    """The rows as one block, each cut or padded with `value` at the end of every axis.

    For text, the default of 0 stands for an empty string.
    """
    layout, shape = column.dtype.layout, tuple(shape)
    label = f"padded: {column.dtype.label}"
    if layout.dtype.kind in dtypes.TEXT and type(value) is int and value == 0:
        value = "" if layout.dtype.kind == "T" else b""
    pad = fitted(value, layout.dtype, label)
    if pad.ndim:
        raise ShapeError(f"{label} is padded with a scalar, got a value of shape {pad.shape}")
    if min(shape, default=0) < 0 or math.prod(n or 1 for n in shape) > MAX_ROW_ELEMENTS:
        raise ShapeError(f"{label} needs a shape of 0 to {MAX_ROW_ELEMENTS} elements, got {shape}")
    if layout.shape is not None and len(layout.shape) != len(shape):
        raise ShapeError(f"{label} has rows of {len(layout.shape)} axes, got the shape {shape}")
    blocks = [_pad(Unpacked(chunk, column.dtype), shape, pad) for chunk in column.chunks]
    return blocks[0] if len(blocks) == 1 else join_blocks(blocks, layout.dtype, shape)


def _pad(unpacked: Unpacked, shape: tuple[int, ...], pad: Block) -> Block:
    unpacked.check()
    layout, count = unpacked.layout, unpacked.chunk.size
    if unpacked.ranks is not None or sum(map(len, unpacked.axes)) != len(shape):
        row = unpacked.first_misfit(shape) or 0
        raise ShapeError(
            f"padded: {unpacked.name(row)} has shape {unpacked.shape_of(row)}, which has another "
            f"number of axes than {shape}"
        )
    elements = as_elements(to_block(unpacked.items), layout.dtype)
    size = count * math.prod(shape)
    targets, kept = _targets(unpacked, layout.to_physical(shape))
    if isinstance(elements, Strings):
        pool = pa.concat_arrays([elements.flat().cast(layout.dtype.arrow), pad.flat()])
        codes = np.full(size, len(elements))
        codes[targets[kept]] = np.flatnonzero(kept)
        return arrange(Strings(pool).with_codes(codes), count, shape, layout)
    flat = allocate((size,), elements.dtype)
    flat[...] = pad
    if layout.kind == "vector":  # what a sparse vector leaves out is zero, not padding
        flat.reshape(count, *shape)[np.arange(shape[0]) < unpacked.axes[0][0][:, None]] = 0
    if kept.all():
        flat[targets] = elements
    else:
        flat[targets[kept]] = elements[kept]
    return arrange(flat, count, shape, layout)


def _targets(unpacked: Unpacked, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """For each element, its flat place among rows of this stored shape, and whether it has one."""
    count, limits = unpacked.chunk.size, iter(shape)
    targets, kept = np.arange(count), np.ones(count, bool)
    for level, axes in zip(unpacked.levels, unpacked.axes, strict=False):
        targets, kept = level.spread(targets), level.spread(kept)
        is_vector = unpacked.layout.kind == "vector"
        places = unpacked.vector_places()[1] if is_vector else level.positions()
        for axis in range(len(axes)):
            coordinates, limit = places, next(limits)
            if axis + 1 < len(axes):
                coordinates, places = np.divmod(places, level.spread(math.prod(axes[axis + 1 :])))
            targets *= limit
            targets += coordinates
            kept &= coordinates < limit
    return targets, kept
