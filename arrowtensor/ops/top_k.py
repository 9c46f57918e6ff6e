"""The k best values along an axis: best first, ties to the lower index, NaN last."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..graph.kinds import Fold, Kind, Map
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import Length, Spec, at_most, length_from, require, several
from ..memory import dtypes
from ..memory.buffers import Array
from .laws import untranspose_along_axes
from .reductions import reduce
from .sets.chunks import in_chunks

State = tuple[int, Array, Array]  # rows seen, and the best values and indices in row order

_FEW = 256  # elements
# So that temporaries stay in cache, and reads across lanes fill its lines.
_SLAB_SIZE, _LEAST_LANES = 1 << 18, 16
_LEAST_ROWS_PER_RESULT = 256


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
    """For each row of a matrix, where its k smallest keys are, from left to right."""
    if k == 0 or k >= keys.shape[1]:
        return np.broadcast_to(np.arange(keys.shape[1])[:k], (len(keys), min(k, keys.shape[1])))
    edge = np.partition(keys, k - 1, axis=1)[:, k - 1 : k]
    chosen = keys <= edge
    if np.count_nonzero(chosen) != k * len(keys) or (edge != edge).any():
        open_edge, missing = edge != edge, keys != keys
        better = (keys < edge) | (open_edge & ~missing)
        tied = (keys == edge) | (open_edge & missing)
        room = k - np.count_nonzero(better, axis=1, keepdims=True)
        chosen = better | (tied & (np.cumsum(tied, axis=1) <= room))
    return (
        np.flatnonzero(chosen).reshape(len(keys), k)
        - np.arange(0, keys.size, keys.shape[1])[:, None]
    )


def _ranked_places(keys: Array, k: int) -> Array:
    """The same places, best first."""
    if 4 * k >= keys.shape[1] or keys.size < _FEW:
        return _stable_order(keys)[:, :k]
    places = _best_places(keys, k)
    return np.take_along_axis(places, _stable_order(np.take_along_axis(keys, places, 1)), 1)


def _stable_order(keys: Array) -> Array:
    """Without ties, NumPy's vectorized sort gives the same order several times sooner."""
    if keys.shape[1] >= _FEW:
        order = np.argsort(keys, axis=1)
        ranked = np.take_along_axis(keys, order, 1)
        if (ranked[:, :-1] < ranked[:, 1:]).all():
            return order
    return np.argsort(keys, axis=1, kind="stable")


def _in_slabs(fill: Callable[[slice], None], lanes: int, length: int) -> None:
    in_chunks(fill, lanes, max(_SLAB_SIZE // max(length, 1), _LEAST_LANES))


def _select(x: Array, k: int, axis: int, largest: bool, find: Callable[..., Array]) -> Array:
    """The indices that `find` gives along `axis`, for a few lanes at a time."""
    moved = np.moveaxis(x, axis, -1)
    *shape, length = moved.shape
    lanes = moved.reshape(math.prod(shape), length)
    places = np.empty((len(lanes), min(k, length)), np.int64)

    def fill(slab: slice) -> None:
        places[slab] = find(_sort_keys(lanes[slab], largest), k)

    _in_slabs(fill, len(lanes), length)
    return np.ascontiguousarray(np.moveaxis(places.reshape(*shape, places.shape[1]), -1, axis))


def _top_k(x: Array, k: int, axis: int, largest: bool) -> tuple[Array, Array]:
    indices = _select(x, k, axis, largest, _ranked_places)
    return np.take_along_axis(x, indices, axis), indices


def _split(node: Node) -> Kind:
    k, largest = node.params["k"], node.params["largest"]
    if node.params["axis"]:
        return Map((True,))

    def partial(x: Array) -> State:
        places = _select(x, k, 0, largest, _best_places)
        return len(x), np.take_along_axis(x, places, 0), places

    def merge(first: State, second: State) -> State:
        shape = (min(k, len(first[1]) + len(second[1])), *first[1].shape[1:])
        merged = np.empty(shape, first[1].dtype), np.empty(shape, np.int64)
        matrices = (
            x.reshape(len(x), math.prod(shape[1:])) for x in (*first[1:], *second[1:], *merged)
        )
        old, old_indices, new, new_indices, values, indices = matrices

        def fill(slab: slice) -> None:
            _, values[:, slab], places = partial(np.concatenate([old[:, slab], new[:, slab]]))
            both = np.concatenate([old_indices[:, slab], new_indices[:, slab] + first[0]])
            indices[:, slab] = np.take_along_axis(both, places, 0)

        _in_slabs(fill, old.shape[1], len(old) + len(new))
        return first[0] + second[0], *merged

    def update(state: State, x: Array) -> State:
        """Only the few rows that beat a current k-th best need selecting from."""
        if k == 0 or len(state[1]) < k or not x.size:
            return merge(state, partial(x))
        loses = x <= state[1].min(0) if largest else x >= state[1].max(0)
        rows = np.flatnonzero(reduce(np.logical_or, ~loses, tuple(range(1, x.ndim))))
        if not len(rows):
            return state[0] + len(x), *state[1:]
        numbers = rows.reshape((-1,) + (1,) * (x.ndim - 1))
        return merge(state, (len(x), x[rows], np.broadcast_to(numbers, (len(rows), *x.shape[1:]))))

    def finish(state: State) -> tuple[Array, Array]:
        values, places = _top_k(state[1], k, 0, largest)
        return values, np.take_along_axis(state[2], places, 0)

    # Blocks pay by dropping most rows early, which they cannot do for a large share.
    is_large_share = k * _LEAST_ROWS_PER_RESULT > at_most(node.inputs[0].shape[0])
    return Fold(
        (True,), partial, merge, finish, update, min_rows=4 * k, prefers_whole=is_large_share
    )


TOP_K = Op("top_k", _infer, _top_k, _split, untranspose=untranspose_along_axes)
