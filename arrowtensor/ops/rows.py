"""Ops that choose rows: by slice, by number, by mask. They also take a Table's raw columns."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from ..graph.generated import Generated
from ..graph.kinds import Map, Scan
from ..graph.node import Node, read
from ..graph.op import Op
from ..graph.shapes import UNKNOWN, Length, Spec, common_length, length_from, require, several
from ..memory import blocks, dtypes, threads
from ..memory.buffers import PARALLEL_COPY_BYTES, Array, Block, allocate
from ..memory.errors import BoundsError, ShapeError
from .laws import moved_rows, permuted, split_other_axes, split_rows

_FILTERED_ROWS = 1 << 18  # their numbers stay in cache
INT64 = np.dtype(np.int64)


class MaskError(ShapeError, BoundsError):
    """A mask does not have the shape of what it indexes. NumPy raises an IndexError for it."""


def sliced_length(length: Any, rows: slice) -> Any:
    """The length of a slice of `length` items."""
    if type(length) is not Length:
        return len(range(length)[rows])
    if rows.start is None and rows.stop is None and rows.step in (None, 1, -1):
        return length
    origin = (length, rows.start, rows.stop, rows.step)
    return length_from(origin, len(range(length.most)[rows]))


def _infer_slice_axis(x: Any, axis: int, part: slice) -> Spec:
    length = sliced_length(x.shape[axis], part)
    return Spec((*x.shape[:axis], length, *x.shape[axis + 1 :]), x.dtype)


_SLICE_AXIS = Op(
    "slice axis",
    _infer_slice_axis,
    lambda x, axis, part: x[(slice(None),) * axis + (part,)],
    split_other_axes,
    is_view=True,
)


def _untranspose_slice(node: Node) -> Node | None:
    """`x.T[a:b]` -> `x[:, a:b].T`."""
    order = moved_rows(node.inputs[0])
    if order is None:
        return None
    x = node.inputs[0].inputs[0]
    return permuted(node.derive(_SLICE_AXIS, x, axis=order[0], part=node.params["rows"]), order)


SLICE_ROWS = Op(
    "slice",
    lambda x, rows: _infer_slice_axis(x, 0, rows),
    lambda x, rows: x[rows],
    is_view=True,
    selects_rows=True,
    untranspose=_untranspose_slice,
)


def _infer_one_row(x: Any, index: int) -> Spec:
    if x.shape[0] == 0:
        needed = index + 1 if index >= 0 else -index
        raise BoundsError(
            f"index {index} is out of range for axis 0, whose length turned out less than {needed}"
        )
    return Spec((1, *x.shape[1:]), x.dtype)


# The slice for row `index` of an unknown length, once it is known to hold that row.
ONE_ROW = Op("check index", _infer_one_row, lambda x, index: x, is_view=True)


def check_indices(indices: Any, length: Any, axis: int = 0) -> None:
    """Check row numbers against a length, as far as both are known."""
    if indices is None or type(length) is Length or not np.size(indices):
        return
    for index in (int(np.min(indices)), int(np.max(indices))):
        if not -length <= index < length:
            raise BoundsError(f"index {index} is out of range for axis {axis} of length {length}")


def _infer_take(x: Any, indices: Any) -> Spec:
    require("take", indices, dtypes.INTEGER, "integer indices")
    check_indices(getattr(indices, "value", None), x.shape[0])
    return Spec((*indices.shape, *x.shape[1:]), x.dtype)


def _take(x: Block, indices: Array) -> Block:
    check_indices(indices, len(x))
    indices = indices.astype(np.int64, copy=False)
    if isinstance(x, np.ndarray) and x.flags.c_contiguous:
        return x.take(indices, axis=0)  # it would copy any other layout whole
    return x[indices]


def _split_take(node: Node) -> Map:
    return Map((False, bool(node.inputs[1].shape)))


TAKE_ROWS = Op(
    "take", _infer_take, _take, _split_take, reads_little=True, reads_values=True, selects_rows=True
)

# A take that uses every row, so that there is nothing to gain from reading less.
ARRANGE_ROWS = Op("arrange", _infer_take, _take, _split_take, reads_little=True)


def _infer_filter(x: Any, mask: Any) -> Spec:
    require("filter", mask, dtypes.BOOL, "a boolean mask")
    if len(mask.shape) != 1:
        raise MaskError(f"filter: the mask must be 1-D, got shape {mask.shape}")
    try:
        common_length("filter", (x.shape[0], mask.shape[0]), "the lengths of the rows and the mask")
    except ShapeError as error:
        raise MaskError(*error.args) from None
    return Spec((UNKNOWN, *x.shape[1:]), x.dtype)


def _filter(x: Block, mask: Array) -> Block:
    if not isinstance(x, np.ndarray) or not x.flags.c_contiguous:
        return x[mask]
    if x.nbytes > 2 * PARALLEL_COPY_BYTES:
        return _filter_on_threads(x, mask)
    # `x[mask]` branches on each row, which is quick only where nearly all of them are kept.
    if x.ndim > 1 or np.count_nonzero(mask) < 0.97 * len(mask):
        return x.take(np.flatnonzero(mask), axis=0)
    return x[mask]


def _filter_on_threads(x: Array, mask: Array) -> Array:
    """Counts tell each run of rows where it goes, so threads write straight to the result."""
    step = max(min(PARALLEL_COPY_BYTES * len(x) // x.nbytes, _FILTERED_ROWS), 1)
    runs = [slice(start, start + step) for start in range(0, len(x), step)]
    starts = [0, *itertools.accumulate(int(np.count_nonzero(mask[run])) for run in runs)]
    result = allocate((starts[-1], *x.shape[1:]), x.dtype)

    def fill(number: int) -> None:
        run, out = runs[number], result[starts[number] : starts[number + 1]]
        x[run].take(np.flatnonzero(mask[run]), 0, out, "clip")

    threads.parallel_map(fill, range(len(runs)))
    return result


FILTER_ROWS = Op(
    "filter",
    _infer_filter,
    _filter,
    lambda node: Map((True, True), prefers_whole=blocks.is_fixed_width(node.dtype)),
    length_inputs=(1,),
    mask_input=1,
    filters_rows=True,
    bounds=lambda node, x, mask: x,
)


def _infer_aligned(*columns: Any) -> Spec:
    rows = common_length("Table", (x.shape[0] for x in columns), "the lengths of the columns")
    return several(*(Spec((rows, *x.shape[1:]), x.dtype) for x in columns))


# Columns side by side, so that each block holds the same rows of them all.
ALIGNED = Op("align columns", _infer_aligned, lambda *columns: columns, split_rows, is_view=True)


def _count_rows(seen: int | None, x: Block) -> tuple[int, Array]:
    start = seen or 0
    return start + len(x), np.arange(start, start + len(x))


ROW_NUMBERS = Op(
    "row numbers",
    lambda x: Spec(x.shape[:1], INT64),
    lambda x: _count_rows(None, x)[1],
    lambda node: Scan((True,), _count_rows),
)


def _numbers(start: int, stop: int) -> Array:
    return np.arange(start, stop)


def row_numbers(x: Node) -> Node:
    """0, 1, 2... beside the rows of `x`. Where their count is known, `x` need not be read."""
    if type(x.shape[0]) is Length:
        return x.derive(ROW_NUMBERS, x)
    return read(Generated("row numbers", x.shape[:1], INT64, _numbers))


# The rows where a 1-D mask is true, given its row numbers.
TRUE_ROWS = Op(
    "true rows",
    lambda mask, numbers: Spec((UNKNOWN,), INT64),
    lambda mask, numbers: _filter(numbers, mask),
    split_rows,
    mask_input=0,
)
