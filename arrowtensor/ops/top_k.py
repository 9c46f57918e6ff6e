"""The k best values along an axis: best first, ties to the lower index, NaN last."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..graph.kinds import Fold, Kind, Map
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import Length, Spec, length_from, require, several
from ..memory import dtypes
from ..memory.buffers import Array
from .laws import untranspose_along_axes

State = tuple[int, Array, Array]  # rows seen, values, indices


def _infer(x: Any, k: int, axis: int, largest: bool) -> Spec:
    require("top_k", x, dtypes.REAL + dtypes.TEMPORAL, "real numbers or dates")
    length = x.shape[axis]
    count = length_from(("top_k", length, k), k) if type(length) is Length else min(length, k)
    shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])
    return several(Spec(shape, x.dtype), Spec(shape, np.dtype(np.int64)))


def _sort_keys(x: Array, largest: bool) -> Array:
    """Row-major keys that rise from best to worst."""
    if x.dtype.kind == "M":
        keys = _sort_keys(x.view(np.int64), largest)
        return np.where(np.isnat(x), np.iinfo(np.int64).max, keys)
    if x.dtype.kind == "f":
        dtype = np.promote_types(x.dtype, np.float32)
        return (np.negative if largest else np.positive)(x, order="C", dtype=dtype)
    return np.invert(x, order="C") if largest else np.ascontiguousarray(x)


def _best_places(keys: Array, k: int) -> Array:
    """For each row of a matrix, where its k smallest keys are, in order."""
    if k == 0 or 4 * k >= keys.shape[1] or keys.size < 256:
        return np.argsort(keys, axis=1, kind="stable")[:, :k]
    edge = np.partition(keys, k - 1, axis=1)[:, k - 1 : k]
    chosen = keys <= edge
    if np.count_nonzero(chosen) != k * len(keys) or (edge != edge).any():
        open_edge, missing = edge != edge, keys != keys
        better = (keys < edge) | (open_edge & ~missing)
        tied = (keys == edge) | (open_edge & missing)
        room = k - np.count_nonzero(better, axis=1, keepdims=True)
        chosen = better | (tied & (np.cumsum(tied, axis=1) <= room))
    flat = np.flatnonzero(chosen).reshape(len(keys), k)
    order = np.argsort(keys.take(flat), axis=1, kind="stable")
    return np.take_along_axis(flat, order, axis=1) % keys.shape[1]


def _top_k(x: Array, k: int, axis: int, largest: bool) -> tuple[Array, Array]:
    keys = _sort_keys(x.swapaxes(axis, -1), largest)
    lanes = keys.shape[:-1]
    places = _best_places(keys.reshape(int(np.prod(lanes)), keys.shape[-1]), k)
    indices = np.ascontiguousarray(places.reshape(*lanes, places.shape[1]).swapaxes(axis, -1))
    return np.take_along_axis(x, indices, axis), indices


def _split(node: Node) -> Kind:
    k, largest = node.params["k"], node.params["largest"]
    if node.params["axis"]:
        return Map((True,))

    def partial(x: Array) -> State:
        return len(x), *_top_k(x, k, 0, largest)

    def merge(first: State, second: State) -> State:
        values, places = _top_k(np.concatenate([first[1], second[1]]), k, 0, largest)
        indices = np.concatenate([first[2], second[2] + first[0]])
        return first[0] + second[0], values, np.take_along_axis(indices, places, 0)

    def update(state: State, x: Array) -> State:
        """Only the few rows that beat a current k-th best need sorting."""
        if k == 0 or len(state[1]) < k or not x.size:
            return merge(state, partial(x))
        loses = (np.less_equal if largest else np.greater_equal)(x, state[1][-1])
        rows = np.unique(np.flatnonzero(~loses) // (x.size // len(x)))
        if not len(rows):
            return state[0] + len(x), *state[1:]
        numbers = rows.reshape((-1,) + (1,) * (x.ndim - 1))
        return merge(state, (len(x), x[rows], np.broadcast_to(numbers, (len(rows), *x.shape[1:]))))

    return Fold((True,), partial, merge, lambda state: state[1:], update, min_rows=min(k, 4096))


TOP_K = Op("top_k", _infer, _top_k, _split, untranspose=untranspose_along_axes)
