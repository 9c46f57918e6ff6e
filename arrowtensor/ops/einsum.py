"""Einstein sums: a Map if the label of the rows is in the result, a Fold if it is summed over.

Params: `terms`, a string of labels for each input; the `result`'s labels; and `rows`, the label
that is cut, which comes first wherever it occurs, or "" if none is.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..graph.kinds import Fold, Kind, Map
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import Spec, broadcast, common_length, known_size, require
from ..memory import dtypes
from ..memory.buffers import Array
from .reductions import wide

_WORTH_PLANNING = 1 << 15  # multiplications
_PRODUCT_ROWS = 256


def _lengths(xs: Sequence[Any], terms: Sequence[str]) -> dict[str, Any]:
    lengths: dict[str, Any] = {}
    for x, term in zip(xs, terms, strict=True):
        for label in term:
            own = (n for n, each in zip(x.shape, term, strict=True) if each == label)
            length = common_length("einsum", own, f"the lengths of the diagonal {label!r}")
            name = f"einsum, label {label!r}"
            lengths[label] = broadcast(name, (lengths.get(label, 1),), (length,))[0]
    return lengths


def _infer(*xs: Any, terms: tuple[str, ...], result: str, rows: str) -> Spec:
    for x in xs:
        require("einsum", x, dtypes.NUMERIC, "numbers")
    lengths = _lengths(xs, terms)
    return Spec(tuple(lengths[label] for label in result), np.result_type(*(x.dtype for x in xs)))


def _einsum(*xs: Array, terms: tuple[str, ...], result: str, rows: str) -> Array:
    work = math.prod(_lengths(xs, terms).values())
    # Where elements are used many times over, pairwise products by BLAS win.
    optimize = len(xs) > 1 and work > max(_WORTH_PLANNING, 2 * max(x.size for x in xs))
    dtype = np.result_type(*xs)
    operands = [x.astype(dtype, copy=False) for x in xs] if optimize else xs
    value = np.asarray(np.einsum(f"{','.join(terms)}->{result}", *operands, optimize=optimize))
    return value.copy() if any(np.may_share_memory(value, x) for x in xs) else value


def _split(node: Node) -> Kind:
    terms, rows, dtype = node.params["terms"], node.params["rows"], node.dtype
    length = _lengths(node.inputs, terms).get(rows)
    pairs = list(zip(node.inputs, terms, strict=True))
    cut = tuple(
        bool(rows) and rows in term and (x.shape[0] != 1 or length == 1) for x, term in pairs
    )
    if rows in node.params["result"]:
        return Map(cut, min_rows=1 if all(cut) else _PRODUCT_ROWS)
    kernel = functools.partial(_einsum, **node.params)
    return Fold(
        cut,
        lambda *xs: kernel(*xs).astype(wide(dtype), copy=False),
        np.add,
        lambda total: np.asarray(total, dtype),
        min_rows=min(known_size(node.shape), 4 * _PRODUCT_ROWS),
    )


EINSUM = Op("einsum", _infer, _einsum, _split, uses_blas=True)
