"""Cuts a whole-input kernel's work into pieces that stay in cache, and runs them on threads."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ...memory import threads
from ...memory.buffers import Array, Block, allocate
from ...memory.strings import Strings

T = TypeVar("T")

CHUNK = 1 << 17  # elements


def in_chunks(function: Callable[[slice], T], count: int, step: int = CHUNK) -> list[T]:
    """`function(rows)` for slices that cover `count` rows."""
    if count <= step:
        return [function(slice(0, count))]
    starts = range(0, count, step)
    return threads.parallel_map(lambda at: function(slice(at, min(at + step, count))), starts)


def rows_in_chunk(x: Block) -> int:
    """How many rows of `x` make a chunk."""
    return max(CHUNK * len(x) // max(x.size, 1), 1)


def gather(x: Block, rows: Array) -> Block:
    """`x[rows]`, for row numbers that are in range."""
    if type(x) is Strings and x.ndim == 1 and x.is_in_order:
        return x.with_codes(rows.astype(np.int64))  # indexing would first number every string
    if type(x) is not np.ndarray or not x.flags.c_contiguous:
        return x[rows]
    step = rows_in_chunk(x)
    if len(rows) <= step:
        return x.take(rows, axis=0)
    result = allocate((len(rows), *x.shape[1:]), x.dtype)
    # In its default mode, `take` fills a temporary and copies that to `out`.
    in_chunks(lambda part: x.take(rows[part], 0, result[part], "clip"), len(rows), step)
    return result


def gather_copy(x: Block, rows: Array) -> Block:
    """`gather`, where even strings keep none of the memory of `x` alive."""
    picked = gather(x, rows)
    return picked if type(x) is np.ndarray else picked.copy()
