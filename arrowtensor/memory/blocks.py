"""What the runtime does to a block of any type: make, cut, join and measure it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from . import dtypes, threads
from .buffers import PARALLEL_COPY_BYTES, Block, allocate, join_arrays
from .columns import RawColumn, RawType
from .strings import Strings


def is_fixed_width(dtype: dtypes.DType) -> bool:
    """Whether blocks of this dtype are ndarrays."""
    return dtype.kind in "biufcM"


def zeros(shape: Sequence[int], dtype: dtypes.DType) -> Block:
    """A block of zeros or of empty strings. A raw column can only be empty."""
    if isinstance(dtype, RawType):
        return RawColumn.empty(dtype)
    if dtype.kind in dtypes.TEXT:
        return Strings(pa.array([""], dtype.arrow)).with_codes(np.zeros(shape, np.int64))
    return np.zeros(shape, dtypes.storage_dtype(dtype))


def as_block(result: Block) -> Block:
    """A kernel's result, with a NumPy scalar turned into a 0-d array."""
    return np.asarray(result) if isinstance(result, np.generic) else result


def copy_into(target: Block, source: Block) -> None:
    """Copy a block to an ndarray of its shape, on all threads if it is large."""
    if target.nbytes < PARALLEL_COPY_BYTES or np.may_share_memory(target, source):
        np.copyto(target, source)
        return
    step = -(-len(target) // (2 * threads.available()))
    threads.parallel_map(
        lambda start: np.copyto(target[start : start + step], source[start : start + step]),
        range(0, len(target), step),
    )


def copy(array: Block) -> Block:
    """A block's values in new, row-major memory."""
    if type(array) is Strings:
        return array.copy()
    target = allocate(array.shape, array.dtype)
    copy_into(target, array)
    return target


def has_compact_rows(block: Block) -> bool:
    """Whether a few rows lie close together in memory, as they do not after a transpose."""
    if type(block) is not np.ndarray:
        return True
    steps = [
        abs(step) for step, length in zip(block.strides, block.shape, strict=True) if length > 1
    ]
    return len(block) > 1 and steps[0] in (max(steps), 0)


def rows(block: Block, start: int, stop: int) -> Block:
    """Rows `start` to `stop`, to be read only."""
    if start == 0 and stop >= len(block):
        return block
    return block.rows(start, stop) if type(block) is Strings else block[start:stop]


def join(parts: Sequence[Block]) -> Block:
    """The rows of all the parts. A single part is not copied."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first, RawColumn):
        return RawColumn.concat(parts)
    if isinstance(first, Strings):
        return np.concatenate(parts)
    return join_arrays(parts, first.shape[1:], first.dtype)


def size_in_bytes(block: Block) -> int:
    """About how much memory a block, or a sequence of blocks, takes."""
    if isinstance(block, tuple | list):
        return sum(map(size_in_bytes, block))
    return getattr(block, "nbytes", 0)
