"""Raw rows as a dense block."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from .. import dtypes
from ..buffers import Block, join_arrays
from ..errors import ShapeError
from ..strings import Strings
from .arrays import null_mask, plain
from .layout import Declared, Layout
from .lists import dense_view
from .nulls import null_rows
from .raw import Chunk, RawColumn
from .rawtype import RawType
from .unpack import Unpacked, as_elements

# A batch is searched for its first row in windows, so that the search costs little.
_SEARCH_ROWS = 1024


def declared(dtype: RawType) -> tuple[dtypes.DType, Declared | None]:
    """The element dtype and logical row shape that a column's type gives. None is unknown."""
    return dtype.layout.dtype, dtype.layout.shape


def first_shape(column: RawColumn) -> tuple[int, ...] | None:
    """The logical shape of the first row that is not null, or None if there is none.

    Nearby rows with no null inside are preferred: a null list does not tell its length.
    """
    for start in range(0, len(column), _SEARCH_ROWS):
        for chunk in column[start : start + _SEARCH_ROWS].chunks:
            row = 0 if isinstance(chunk.base, np.ndarray) else _first_row(chunk, column.dtype)
            if row is not None:
                return Unpacked(chunk.cut(row, row + 1), column.dtype).shape_of(0)
    return None


def _first_row(chunk: Chunk, dtype: RawType) -> int | None:
    null = null_mask(plain(chunk.values))
    if null is not None and null.all():
        return None
    row = 0 if null is None else int(null.argmin())
    levels = Unpacked(chunk.cut(row, row + 1), dtype).levels
    if any(level.null is not None for level in levels):
        whole = ~null_rows(RawColumn.from_chunks([chunk], dtype))
        if whole.any():
            return int(whole.argmax())
        if levels[0].null is not None:
            return None
    return row


def decode(column: RawColumn, dtype: dtypes.DType, shape: Sequence[int]) -> Block:
    """The rows as a block of shape `(len(column), *shape)`.

    A single chunk of numbers is viewed, read-only. A null raises `NullError`, and a row of another
    shape `ShapeError`.
    """
    shape = tuple(shape)
    if len(column.chunks) > 1 and isinstance(column.chunks[0].base, np.ndarray):
        # Dense rows can fail only at the first, so the origin of the others is not needed.
        column = column.spanned()
    blocks = [_decode_chunk(chunk, column.dtype, shape) for chunk in column.chunks]
    block = blocks[0] if len(blocks) == 1 else join_blocks(blocks, dtype, shape)
    return block if dtype is column.dtype.layout.dtype else as_elements(block, dtype)


def join_blocks(blocks: list[Block], dtype: dtypes.DType, shape: tuple[int, ...]) -> Block:
    """Any number of blocks whose rows have this shape, as one."""
    if dtype.kind in dtypes.TEXT:
        return np.concatenate(blocks) if blocks else Strings(pa.nulls(0, dtype.arrow), (0, *shape))
    return join_arrays(blocks, shape, dtypes.storage_dtype(dtype))


def _decode_chunk(chunk: Chunk, dtype: RawType, shape: tuple[int, ...]) -> Block:
    layout = dtype.layout
    base, start, stop = chunk[:3]
    values = base[start:stop] if isinstance(base, np.ndarray) else dense_view(base, start, stop)
    if values is not None:
        is_same = layout.is_nested and values.shape[1:] == shape == (layout.shape or ())
        if is_same or _fits(values.shape[1:], layout, shape):
            values.flags.writeable = False
            if values.dtype is not layout.dtype:
                values = as_elements(values, layout.dtype)
            return values if is_same else arrange(values, len(values), shape, layout)
    unpacked = Unpacked(chunk, dtype)
    unpacked.check()
    row = unpacked.first_misfit(shape)
    if row is not None:
        name, found = dtype.field.name, unpacked.shape_of(row)
        fault = "holds lists of different lengths" if found == shape else f"has shape {found}"
        raise ShapeError(
            f"{unpacked.name(row)} {fault}, but the column's rows have shape {shape}; "
            f'for rows that differ use table.ragged("{name}") or table.padded("{name}", shape)'
        )
    return arrange(unpacked.elements(), chunk.size, shape, layout)


@functools.lru_cache(1024)
def _fits(lengths: tuple[int, ...], layout: Layout, shape: tuple[int, ...]) -> bool:
    """Whether lists of these lengths, one for each level, are rows of this shape."""
    if layout.dtype.kind == "c":
        lengths = lengths[:-1]
    if layout.kind != "lists" or len(lengths) != len(layout.levels):
        return False
    physical: list[int | None] = []
    for length, axes in zip(lengths, layout.levels, strict=True):
        known = (length,) if axes == (None,) else axes
        if math.prod(n or 0 for n in known) != length:
            return False
        physical += known
    return layout.to_logical(tuple(physical)) == shape


def arrange(elements: Block, count: int, shape: tuple[int, ...], layout: Layout) -> Block:
    """Elements in stored order as `count` rows of this logical shape."""
    stored = (count, *layout.to_physical(shape))
    if isinstance(elements, Strings):
        block = Strings(elements.flat(), stored)
    else:
        block = elements.reshape(stored)
    if layout.permutation:
        return block.transpose(0, *(axis + 1 for axis in layout.permutation))
    return block
