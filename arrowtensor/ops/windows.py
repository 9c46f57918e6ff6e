"""Ops that look past an element to its neighbours: sliding windows and padding."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..graph.kinds import WHOLE, Kind, Map, Scan, Whole
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import UNKNOWN, Length, Spec, is_known, require
from ..memory import dtypes
from ..memory.buffers import Array, Block
from ..memory.errors import ShapeError
from ..memory.strings import Strings
from .rows import sliced_length

Widths = tuple[tuple[int, int], ...]


def _infer_windows(x: Any, size: int, axis: int) -> Spec:
    length = x.shape[axis]
    if type(length) is not Length and length < size:
        raise ShapeError(
            f"sliding_window_view: a window of {size} is longer than axis {axis} of {x.shape}"
        )
    count = sliced_length(length, slice(size - 1 or None, None))
    return Spec((*x.shape[:axis], count, *x.shape[axis + 1 :], size), x.dtype)


def _windows(x: Block, size: int, axis: int) -> Block:
    if isinstance(x, Strings):
        return x.with_codes(_windows(x.codes, size, axis))
    shape = (*x.shape[:axis], max(x.shape[axis] - size + 1, 0), *x.shape[axis + 1 :], size)
    return np.lib.stride_tricks.as_strided(x, shape, (*x.strides, x.strides[axis]), writeable=False)


def _slide(tail: Block | None, x: Block, size: int) -> tuple[Block, Block]:
    """The windows that end in this block, given the rows just before it."""
    rows = x if tail is None else np.concatenate([tail, x])
    return rows[max(len(rows) - size + 1, 0) :].copy(), _windows(rows, size, 0)


def _split_windows(node: Node) -> Kind:
    if node.params["axis"] or (node.params["size"] == 1 and is_known(node.shape)):
        return Map((True,))
    return Scan((True,), functools.partial(_slide, size=node.params["size"]))


# The windows along one axis; their elements lie along a new last axis.
WINDOWS = Op("sliding_window_view", _infer_windows, _windows, _split_windows, is_view=True)


def _infer_pad(x: Any, widths: Widths, mode: str, settings: tuple[Any, ...]) -> Spec:
    require("pad", x, dtypes.NUMERIC + dtypes.TEMPORAL, "numbers or dates")
    shape = []
    for length, extra in zip(x.shape, map(sum, widths), strict=True):
        if length == 0 and extra and mode != "constant":
            raise ShapeError(f"pad: mode {mode!r} cannot extend an empty axis of {x.shape}")
        shape.append(length + extra if type(length) is not Length else UNKNOWN if extra else length)
    return Spec(tuple(shape), x.dtype)


def _pad(x: Array, widths: Widths, mode: Any, settings: tuple[Any, ...]) -> Array:
    return np.pad(x, widths, mode, **dict(settings)) if x.ndim else x.copy()


def _mirrored(places: Array, period: int, turn: int) -> Array:
    places = places % max(period, 1)
    return np.minimum(places, turn - places)


# For the modes that copy rows: which of `n` rows lies at each place, counted from the first row.
_COPIED_ROWS = {
    "edge": lambda places, n: np.clip(places, 0, n - 1),
    "wrap": lambda places, n: places % n,
    "reflect": lambda places, n: _mirrored(places, 2 * n - 2, 2 * n - 2),
    "symmetric": lambda places, n: _mirrored(places, 2 * n, 2 * n - 1),
}


def _pad_rows(rows: range, x: Array, widths: Widths, mode: str, settings: tuple[Any, ...]) -> Array:
    start, stop = rows.start - widths[0][0], rows.stop - widths[0][0]
    if mode != "constant":
        part = x[_COPIED_ROWS[mode](np.arange(start, stop), len(x))]
        return _pad(part, ((0, 0), *widths[1:]), mode, settings)
    part, before = x[max(start, 0) : max(stop, 0)], min(max(-start, 0), len(rows))
    return _pad(part, ((before, len(rows) - before - len(part)), *widths[1:]), mode, settings)


def _split_pad(node: Node) -> Kind:
    if node.params["widths"][:1] == ((0, 0),):
        return Map((True,))
    mode = node.params["mode"]
    copies_rows = mode in _COPIED_ROWS and not node.params["settings"]
    return Whole(_pad_rows) if node.shape and (copies_rows or mode == "constant") else WHOLE


# `settings` are the keyword arguments of NumPy's `pad`, as pairs.
PAD = Op("pad", _infer_pad, _pad, _split_pad)
