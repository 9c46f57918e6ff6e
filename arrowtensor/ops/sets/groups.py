"""Aggregates by group. Each is a Fold over the keys and, but for `keys` and `count`, values.

With a `size`, the groups are 0 to size - 1. Otherwise they come in order of first appearance.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ...graph.kinds import WHOLE, Fold, Kind
from ...graph.node import Node
from ...graph.op import Op
from ...graph.shapes import UNKNOWN, Spec, common_length, is_known, known_size, require
from ...memory import dtypes
from ...memory.buffers import Array, Block
from ...memory.errors import ShapeError
from ..reductions import inexact, merge_moments, total_dtype, variance, wide
from ..rows import INT64
from .segments import NARROW_ROW, Segments
from .tally import Grouping, Stats, Summary, Tally

_MANY_GROUPS = 1 << 16


def _aggregate(
    name: str,
    result_dtype: Callable[[Any], dtypes.DType],
    measure: Callable[..., Stats],
    combine: Callable[[Stats, Stats], Stats],
    finish: Callable[..., Block],
    empty: Callable[[np.dtype[Any]], Any] = lambda dtype: 0,
    kinds: str = dtypes.NUMERIC,
) -> Op:
    """`finish(summary, **params)` gives a row for each key, and `empty` fills the other groups."""

    def infer(keys: Any, *xs: Any, size: int | None, **params: Any) -> Spec:
        groups = UNKNOWN if size is None else size
        if not xs:
            return Spec((groups,), INT64)
        (x,) = xs
        require(name, x, kinds, "numbers" if "c" in kinds else "real numbers or dates")
        if not x.shape:
            raise ShapeError(f"{name}: got a 0-d tensor, needs a row for each key")
        common_length(name, (keys.shape[0], x.shape[0]), "the lengths of the keys and the values")
        return Spec((groups, *x.shape[1:]), result_dtype(x.dtype))

    def conclude(summary: Summary, xs: Any, size: int | None, **params: Any) -> Array:
        dtype = dtypes.storage_dtype(result_dtype(xs[0].dtype)) if xs else INT64
        rows = finish(summary, **params).astype(dtype, copy=False)
        if size is not None:
            present, rows = rows, np.full((size, rows.shape[1]), empty(dtype), dtype)
            rows[summary.keys] = present
        return rows.reshape(len(rows), *(xs[0].shape[1:] if xs else ()))

    def grouping_for(size: int | None, equal_nan: bool) -> Grouping:
        return Grouping(name, measure, combine, size, equal_nan, is_sum=measure is _sums)

    def kernel(
        keys: Block, *xs: Array, size: int | None, equal_nan: bool = True, **params: Any
    ) -> Array:
        summary = grouping_for(size, equal_nan).summarize(keys, *xs)
        return conclude(summary, xs, size, **params)

    def split(node: Node) -> Kind:
        params, xs = dict(node.params), node.inputs[1:]
        size, equal_nan = params["size"], params.pop("equal_nan", True)
        if not all(is_known(x.shape[1:]) for x in xs):
            return WHOLE  # until the planner has found the shape of a row
        is_narrow = all(known_size(x.shape[1:]) <= NARROW_ROW for x in xs)
        if (size or 0) > _MANY_GROUPS and is_narrow and all(x.is_constant for x in node.inputs):
            return WHOLE  # blocks would share few groups, so merging would repeat all the work
        grouping = grouping_for(size, equal_nan)
        specs = [Spec(x.shape, x.dtype) for x in xs]
        return _fold(node, grouping, lambda summary: conclude(summary, specs, **params))

    return Op(name, infer, kernel, split)


def _fold(node: Node, grouping: Grouping, finish: Callable[[Summary], Block]) -> Fold:
    return Fold(
        (True,) * len(node.inputs),
        lambda *blocks: Tally(grouping).add(*blocks),
        Tally.merge,
        lambda tally: finish(tally.summary()),
        Tally.add,
    )


def _counts(segments: Segments) -> Stats:
    return (segments.counts[:, None],)


def _sums(segments: Segments, x: Array) -> Stats:
    return (segments.reduce(np.add, x, wide(total_dtype(x.dtype))),)


def _counts_and_sums(segments: Segments, x: Array) -> Stats:
    return *_counts(segments), segments.reduce(np.add, x, wide(inexact(x.dtype)))


def _extremes(ufunc: np.ufunc, segments: Segments, x: Array) -> Stats:
    return (segments.reduce(ufunc, x, x.dtype),)


def _moments(segments: Segments, x: Array) -> Stats:
    return *_counts(segments), *segments.moments(x, wide(inexact(x.dtype)))


def _combine(ufunc: np.ufunc, first: Stats, second: Stats) -> Stats:
    return tuple(ufunc(old, new, out=old) for old, new in zip(first, second, strict=True))


def _only_stat(summary: Summary) -> Array:
    return summary.stats[0]


_add = functools.partial(_combine, np.add)


def _extreme(name: str, ufunc: np.ufunc) -> Op:
    def empty(dtype: np.dtype[Any]) -> Any:
        """NaN or NaT if there is one, else the value that loses to every other."""
        if dtype.kind in "fM":
            return np.nan if dtype.kind == "f" else np.datetime64("NaT", "D")
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return high if ufunc is np.minimum else low

    return _aggregate(
        name,
        lambda dtype: dtype,
        functools.partial(_extremes, ufunc),
        functools.partial(_combine, ufunc),
        _only_stat,
        empty,
        dtypes.REAL + dtypes.TEMPORAL,
    )


def _spread(name: str, of_variance: Callable[[Array], Array]) -> Op:
    return _aggregate(
        name,
        lambda dtype: np.finfo(inexact(dtype)).dtype,
        _moments,
        merge_moments,
        lambda summary, correction: of_variance(variance(summary.stats, correction)),
        lambda dtype: np.nan,
    )


GROUP_COUNT = _aggregate("group_by.count", lambda dtype: INT64, _counts, _add, _only_stat)
GROUP_SUM = _aggregate("group_by.sum", total_dtype, _sums, _add, _only_stat)
GROUP_MEAN = _aggregate(
    "group_by.mean",
    inexact,
    _counts_and_sums,
    _add,
    lambda summary: summary.stats[1] / summary.stats[0],
    lambda dtype: np.nan,
)
GROUP_MIN = _extreme("group_by.min", np.minimum)
GROUP_MAX = _extreme("group_by.max", np.maximum)
GROUP_VAR = _spread("group_by.var", lambda variances: variances)
GROUP_STD = _spread("group_by.std", np.sqrt)


def _of_keys(equal_nan: bool) -> Grouping:
    return Grouping("group_by.keys", _counts, _add, None, equal_nan)


GROUP_KEYS = Op(
    "group_by.keys",
    lambda keys, equal_nan: Spec((UNKNOWN, *keys.shape[1:]), keys.dtype),
    lambda keys, equal_nan: _of_keys(equal_nan).summarize(keys).keys,
    lambda node: _fold(node, _of_keys(**node.params), lambda summary: summary.keys),
)
