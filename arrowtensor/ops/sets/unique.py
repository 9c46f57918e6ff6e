"""The ops behind `unique` and its relatives. `function` names the caller, for errors."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...graph.kinds import Fold, Kind, Scan
from ...graph.node import Node
from ...graph.op import Op
from ...graph.shapes import UNKNOWN, Spec, several
from ...memory.buffers import Array, Block
from ...memory.errors import RangeError
from ...memory.strings import Strings
from ..laws import split_rows
from ..rows import INT64
from . import equality
from .chunks import gather_copy
from .numbering import number_rows
from .seen import Seen
from .state import check_fits


def _check_range(function: str, what: str, highest: int, dtype: np.dtype[Any]) -> None:
    if highest >> (8 * dtype.itemsize - 1) > 0:
        raise RangeError(
            f"{function}: {what} reaches {highest:,}, which does not fit {dtype}; "
            "pass index_dtype=at.int64"
        )


def _mask(count: int, rows: Array) -> Array:
    mask = np.zeros(count, bool)
    mask[rows] = True
    return mask


def _infer_unique(x: Any, *repeated: Any, dtype: np.dtype[Any], **params: Any) -> Spec:
    return several(Spec(x.shape[:1], dtype), Spec(x.shape[:1], np.dtype(bool)))


def _unique(
    x: Block, *repeated: Array, function: str, dtype: np.dtype[Any], equal_nan: bool
) -> tuple[Array, Array]:
    ids, firsts = number_rows(x, equal_nan)
    _check_range(function, "an index", len(firsts) - 1, dtype)
    return ids.astype(dtype, copy=False), _mask(len(x), firsts)


def _split_unique(node: Node) -> Kind:
    function, dtype, equal_nan = (node.params[name] for name in ("function", "dtype", "equal_nan"))

    def step(seen: Seen | None, x: Block, *repeated: Array) -> tuple[Seen, Block]:
        seen = seen or Seen(function, equal_nan, *repeated)
        ids, numbers, new = seen.add(x)
        _check_range(function, "an index", seen.count - 1, dtype)
        return seen, (numbers.astype(dtype).take(ids), _mask(len(x), new))

    return Scan((True, False)[: len(node.inputs)], step)


# For each row, its number among the distinct rows, and whether it is the first with that number.
# A second input, from REPEATED_HASHES, lets a pass forget the rows that will not come again.
UNIQUE = Op("unique", _infer_unique, _unique, _split_unique, is_parallel=True)


def _distinct(
    x: Block, function: str, dtype: np.dtype[Any], equal_nan: bool
) -> tuple[Block, Array]:
    ids, firsts = number_rows(x, equal_nan)
    _check_range(function, "an index", len(firsts) - 1, dtype)
    return gather_copy(x, firsts), ids.astype(dtype, copy=False)


def _infer_distinct(x: Any, dtype: np.dtype[Any], **params: Any) -> Spec:
    return several(Spec((UNKNOWN, *x.shape[1:]), x.dtype), Spec(x.shape[:1], dtype))


# The distinct rows and each row's number, for an eager call, which has no use for the mask.
DISTINCT = Op("distinct rows", _infer_distinct, _distinct)


def _at_most_twice(parts: list[Array]) -> Array:
    hashes = np.concatenate(parts)
    parts.clear()
    hashes.sort()
    keep = np.ones(len(hashes), bool)
    np.not_equal(hashes[2:], hashes[:-2], out=keep[2:])
    return hashes if keep.all() else hashes[keep]


def _twice(parts: list[Array]) -> Array:
    hashes = _at_most_twice(parts)
    return hashes[1:][hashes[1:] == hashes[:-1]]


def _split_repeated(node: Node) -> Kind:
    function, equal_nan = node.params["function"], node.params["equal_nan"]

    def merge(first: list[Array], second: list[Array]) -> list[Array]:
        first += second
        lengths = list(map(len, first))
        check_fits(function, "a hash of each distinct row", 8 * sum(lengths))
        # Sorting only once the rest outweighs the longest part keeps the total time in bounds.
        if sum(lengths) > 3 * max(lengths):
            return [_at_most_twice(first)]
        return first

    return Fold((True,), lambda x: [equality.hash_rows(x, equal_nan)], merge, _twice)


REPEATED_HASHES = Op(
    "repeated row hashes",
    lambda x, **params: Spec((UNKNOWN,), INT64),
    lambda x, function, equal_nan: _twice([equality.hash_rows(x, equal_nan)]),
    _split_repeated,
)


def _narrow_counts(counts: Array, function: str, dtype: np.dtype[Any]) -> Array:
    _check_range(function, "a count", int(counts.max(initial=0)), dtype)
    return counts.astype(dtype)


NARROW_COUNTS = Op(
    "narrow counts", lambda x, function, dtype: Spec(x.shape, dtype), _narrow_counts, split_rows
)


def sorted_order(x: Block) -> Array:
    """The order that sorts 1-D values, with NaNs last and in their own order."""
    if type(x) is Strings:
        import pyarrow.compute as pc

        return np.from_dlpack(pc.sort_indices(x.flat())).astype(np.int64)
    return np.argsort(x, kind="stable" if equality.has_nan(x).any() else None)


def _order_and_ranks(x: Block) -> tuple[Array, Array]:
    order = sorted_order(x)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return order, ranks


SORT_DISTINCT = Op(
    "sort distinct values",
    lambda x: several(Spec(x.shape, INT64), Spec(x.shape, INT64)),
    _order_and_ranks,
)

# Undoes flattening where `reshape` cannot, because several lengths are unknown.
SHAPED_LIKE = Op(
    "reshape like",
    lambda flat, like: Spec(like.shape, flat.dtype),
    lambda flat, like: flat.reshape(like.shape),
    is_view=True,
)
