"""Blocks as Arrow columns. These layouts are a stored format: old files must stay readable."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from .. import dtypes
from ..buffers import Block
from ..errors import RangeError, ShapeError
from .arrays import from_block
from .extensions import METADATA_KEY, NAME_KEY, SHAPE_KEY, UNIT_KEY, complex_type
from .layout import MAX_RANK, MAX_ROW_ELEMENTS
from .lists import Level, join, nest, uniform_levels
from .raw import RawColumn
from .rawtype import RawType


def tensor_field(
    name: str, dtype: dtypes.DType, row_shape: Sequence[int], for_file: bool = False
) -> pa.Field:
    """The field of a tensor whose rows have this shape.

    With `for_file` it is not nullable, which writes faster, and it survives Parquet, which has
    neither fixed-size lists of length zero nor timestamps in seconds.
    """
    shape, metadata = tuple(row_shape), {}
    if for_file and 0 in shape:
        metadata[SHAPE_KEY] = json.dumps([int(length) for length in shape]).encode()
    if for_file and _is_seconds(dtype):
        metadata[UNIT_KEY] = b"s"
    return pa.field(name, _tensor_type(dtype, shape, for_file), not for_file, metadata or None)


def encode(block: Block, dtype: dtypes.DType, for_file: bool = False) -> pa.Array:
    """A block as an array of its `tensor_field`'s type. Contiguous numbers are not copied."""
    if not block.ndim:
        raise ShapeError("an Arrow array needs rows, got a 0-d tensor; reshape it to (1,)")
    count, *shape = block.shape
    type_ = _tensor_type(dtype, tuple(shape), for_file)
    lengths = [count, *([math.prod(shape)] if shape else []), *([2] if dtype.kind == "c" else [])]
    return nest(type_, uniform_levels(lengths), _elements(block, dtype, for_file))


def encode_ragged(name: str, blocks: Sequence[Block], dtype: dtypes.DType, ndim: int) -> RawColumn:
    """Blocks of one dtype and rank as the rows of an `arrow.variable_shape_tensor` column."""
    if ndim > MAX_RANK or any(block.ndim != ndim for block in blocks):
        ranks = sorted({block.ndim for block in blocks} | {ndim})
        raise ShapeError(f"a ragged column needs one rank of at most {MAX_RANK}, got {ranks}")
    field = _ragged_field(name, dtype, ndim)
    struct = getattr(field.type, "storage_type", field.type)
    shapes = np.array([block.shape for block in blocks], np.int64).reshape(len(blocks), ndim)
    for shape in shapes[np.maximum(shapes, 1).prod(axis=1, dtype=float) > MAX_ROW_ELEMENTS]:
        _check_limits(tuple(shape.tolist()))
    sizes = shapes.prod(axis=1)
    ends, arrays, start = np.cumsum(sizes), [], 0
    while start < len(blocks):  # the type's offsets have 32 bits
        stop = int(np.searchsorted(ends, ends[start] - sizes[start] + MAX_ROW_ELEMENTS, "right"))
        flat = np.concatenate([block.reshape(-1) for block in blocks[start:stop]])
        levels = [Level(stop - start, sizes[start:stop])]
        levels += [Level(len(flat), 2)] if dtype.kind == "c" else []
        members = [
            nest(struct[0].type, levels, _elements(flat, dtype, for_file=True)),
            join(
                struct[1].type,
                Level(stop - start, ndim),
                from_block(shapes[start:stop].astype("i4")),
            ),
        ]
        rows = pa.Array.from_buffers(struct, stop - start, [None], children=members)
        arrays.append(nest(field.type, [], rows))
        start = stop
    itemsize = dtype.itemsize * sizes.mean() if len(sizes) else None
    return RawColumn(pa.chunked_array(arrays, field.type), RawType(field, itemsize))


def _ragged_field(name: str, dtype: dtypes.DType, ndim: int) -> pa.Field:
    metadata = {UNIT_KEY: b"s"} if _is_seconds(dtype) else {}
    # pyarrow refuses the extension's name on text and complex numbers, and Parquet its shapes at
    # rank 0. Those get the bare struct, which is recognized by its members.
    if not ndim:
        metadata[SHAPE_KEY] = b"[]"
    elif dtype.kind not in dtypes.TEXT + "c":
        metadata |= {NAME_KEY: b"arrow.variable_shape_tensor", METADATA_KEY: b"{}"}
    data = pa.list_(_element_type(dtype, for_file=True))
    struct = pa.struct([("data", data), ("shape", pa.list_(pa.int32(), ndim or -1))])
    # The extension type has no constructor in Python, but a schema that is read back has it.
    return pa.ipc.read_schema(pa.schema([pa.field(name, struct, True, metadata)]).serialize())[0]


def _is_seconds(dtype: dtypes.DType) -> bool:
    return dtype.kind == "M" and dtypes.storage_dtype(dtype) == np.dtype("M8[s]")


def _element_type(dtype: dtypes.DType, for_file: bool) -> pa.DataType:
    if dtype.kind == "c":
        return complex_type(pa.float32() if dtype.itemsize == 8 else pa.float64())
    type_ = dtypes.to_arrow_type(dtype)
    return pa.timestamp("ms", type_.tz) if for_file and _is_seconds(dtype) else type_


def _elements(block: Block, dtype: dtypes.DType, for_file: bool) -> pa.Array:
    if dtype.kind != "M":
        return from_block(block)
    if for_file and _is_seconds(dtype):
        seconds, block = block, block.astype("M8[ms]")
        if (block.astype("M8[s]").view(np.int64) != seconds.view(np.int64)).any():
            raise RangeError("a file's timestamps end at the year 292 million; filter later ones")
    return from_block(block).view(_element_type(dtype, for_file))


def _check_limits(shape: tuple[int, ...]) -> None:
    if len(shape) > MAX_RANK or math.prod(length or 1 for length in shape) > MAX_ROW_ELEMENTS:
        raise ShapeError(
            f"an Arrow row has at most {MAX_RANK} axes and {MAX_ROW_ELEMENTS} elements, "
            f"got rows of shape {shape}; reshape the tensor to more rows"
        )


@functools.lru_cache(256)
def _tensor_type(dtype: dtypes.DType, shape: tuple[int, ...], for_file: bool) -> pa.DataType:
    _check_limits(shape)
    element = _element_type(dtype, for_file)
    item = pa.field("item", element, nullable=not for_file)
    if for_file and 0 in shape:
        return pa.list_(item)
    if len(shape) > 1:
        return pa.fixed_shape_tensor(element, shape)
    return pa.list_(item, shape[0]) if shape else element
