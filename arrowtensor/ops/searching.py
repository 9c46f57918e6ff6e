"""Ops that find where elements are."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from ..graph.kinds import WHOLE
from ..graph.op import Op
from ..graph.shapes import UNKNOWN, Spec, require
from ..memory import dtypes, threads
from ..memory.buffers import Array, allocate
from .laws import split_rows
from .rows import INT64
from .sets.chunks import in_chunks

_SMALL = 1 << 12  # elements
_SPARSE = 10  # below one in so many, NumPy branches on each byte
_VERY_SPARSE = 400  # and below this, its branches are mostly foreseen
_COUNTED = 1 << 21  # elements in a chunk
_FILLED = 1 << 16  # coordinates at a time, which stay in cache while each column is written


def _infer_argwhere(x: Any, *numbers: Any) -> Spec:
    require("where", x, dtypes.NUMERIC, "a boolean or numeric condition")
    return Spec((UNKNOWN, len(x.shape)), INT64)


def _unravel(places: Array, shape: tuple[int, ...], out: Array) -> None:
    """Write the coordinates of flat `places`, which it overwrites.

    `np.unravel_index` divides one element at a time; division by one number is vectorized.
    """
    for axis in range(len(shape) - 1, 0, -1):
        outer = places // shape[axis]
        places -= outer * shape[axis]
        out[:, axis], places = places, outer
    out[:, 0] = places


def _sparse_places(mask: Array, share: float) -> Array:
    """`flatnonzero` that first drops the words of eight false bytes, in one vectorized call."""
    words = mask.view(np.uint64)
    # With enough true values after them, NumPy scans these without a branch.
    extra = len(words) // (_SPARSE - 2) if _VERY_SPARSE * share > 1 else 0
    flags = np.empty(len(words) + extra, bool)
    np.not_equal(words, 0, out=flags[: len(words)])
    flags[len(words) :] = True
    occupied = flags.nonzero()[0][: -extra or None]
    places = words.take(occupied).view(bool).nonzero()[0]
    occupied -= np.arange(len(occupied))
    occupied <<= 3  # the bytes dropped before each word
    places += occupied.take(places >> 3)
    return places


def _count_then_fill(x: Array) -> Array:
    """Counts tell each chunk where its coordinates go, so threads write straight to the result."""
    flat = x.reshape(-1)

    def count(part: slice) -> tuple[int, Array, int]:
        mask = flat[part]
        if mask.dtype.kind != "b":
            mask = np.not_equal(mask, 0, out=allocate(mask.shape, bool))
        return part.start, mask, int(np.count_nonzero(mask))

    chunks = in_chunks(count, len(flat), _COUNTED)
    starts = [0, *itertools.accumulate(found for _, _, found in chunks)]
    result = allocate((starts[-1], x.ndim), INT64)
    places_dtype = np.uint32 if x.size < 1 << 32 and x.ndim > 1 else INT64

    def fill(number: int) -> None:
        (first, mask, found), row = chunks[number], starts[number]
        step = len(mask) // -(-found // _FILLED) // 8 * 8 + 8
        is_sparse = found * _SPARSE < len(mask) and len(mask) % 8 == 0 and mask.flags.c_contiguous
        for start in range(0, len(mask), step):
            piece = mask[start : start + step]
            places = _sparse_places(piece, found / len(mask)) if is_sparse else piece.nonzero()[0]
            out = result[row : row + len(places)]
            row += len(places)
            if x.ndim == 1:
                np.add(places, first + start, out=out[:, 0])
            else:
                places = places.astype(places_dtype, copy=False)
                places += first + start
                _unravel(places, x.shape, out)

    threads.parallel_map(fill, [number for number, chunk in enumerate(chunks) if chunk[2]])
    return result


def _argwhere(x: Array, numbers: Array | None = None) -> Array:
    """`numbers` are those of the block's rows, where it is not the whole input."""
    coordinates = _count_then_fill(x) if x.size > _SMALL else np.argwhere(x).copy()
    if numbers is not None and len(numbers) and numbers[0]:
        coordinates[:, 0] += numbers[0]
    return coordinates


ARGWHERE = Op(
    "argwhere",
    _infer_argwhere,
    _argwhere,
    lambda node: split_rows(node) if len(node.inputs) == 2 else WHOLE,
    is_parallel=True,
    mask_input=0,
)
