"""Running sums and products: a Scan along the rows, else a Map.

Floats accumulate in double precision, one element after another, so cuts change no bit.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..graph.kinds import WHOLE, Kind, Map, Scan
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import UNKNOWN, Length, Spec, replaced
from ..memory.buffers import Array, allocate
from .laws import untranspose_along_axes
from .reductions import wide

_CHUNK = 1 << 15  # elements; their wide copy stays in the cache
_WIDE_ROW = 256  # from here on, a call for each row beats `accumulate`, which goes down columns


def _along_rows(ufunc: np.ufunc, carry: Array | None, x: Array, out: Array) -> Array | None:
    """Fill `out`, going on from the row `carry`. Gives the last row, in double precision."""
    width = math.prod(x.shape[1:])
    step = max(_CHUNK // max(width, 1), 1)
    dtype = wide(out.dtype)
    for start in range(0, len(x), step):
        rows, target = x[start : start + step], out[start : start + step]
        if carry is None or dtype != out.dtype or rows.dtype != dtype or width < _WIDE_ROW:
            rows = rows.astype(dtype)
        running = target if dtype == out.dtype else rows
        if width < _WIDE_ROW:
            if carry is not None:
                ufunc(carry, rows[:1], out=rows[:1])
            ufunc.accumulate(rows, 0, dtype, running)
        else:
            running[:1] = rows[:1] if carry is None else ufunc(carry, rows[:1])
            for row in range(1, len(rows)):
                ufunc(running[row - 1], rows[row], out=running[row])
        carry = running[-1:].copy()
        if running is not target:
            target[...] = running
    return carry


def _declare(name: str, ufunc: np.ufunc) -> Op:
    def infer(x: Any, axis: int, dtype: np.dtype[Any], initial: bool) -> Spec:
        length = x.shape[axis]
        if initial:
            length = UNKNOWN if type(length) is Length else length + 1
        return Spec(replaced(x.shape, axis, length), dtype)

    def new_result(x: Array, axis: int, dtype: np.dtype[Any], initial: bool) -> tuple[Array, Array]:
        """The result, and its part after any initial value."""
        result = allocate(replaced(x.shape, axis, x.shape[axis] + initial), dtype)
        before = (slice(None),) * axis
        if initial:
            result[(*before, 0)] = ufunc.identity
        return result, result[(*before, slice(int(initial), None))]

    def kernel(x: Array, axis: int, dtype: np.dtype[Any], initial: bool) -> Array:
        result, rest = new_result(x, axis, dtype, initial)
        if axis == 0:
            _along_rows(ufunc, None, x, rest)
        elif wide(dtype) == dtype:
            ufunc.accumulate(x, axis, dtype, rest)
        else:
            rest[...] = ufunc.accumulate(x, axis, wide(dtype))
        return result

    def split(node: Node) -> Kind:
        axis, dtype, initial = (node.params[key] for key in ("axis", "dtype", "initial"))
        if axis:
            return Map((True,))
        if initial and (type(node.shape[0]) is Length or node.shape[0] == 1):
            return WHOLE  # there may be no block to yield the initial row

        def step(state: tuple[Any] | None, x: Array) -> tuple[tuple[Any], Array]:
            result, rest = new_result(x, 0, dtype, initial and state is None)
            return (_along_rows(ufunc, state[0] if state else None, x, rest),), result

        return Scan((True,), step)

    return Op(name, infer, kernel, split, untranspose=untranspose_along_axes)


CUMULATIVE_SUM = _declare("cumulative_sum", np.add)
CUMULATIVE_PROD = _declare("cumulative_prod", np.multiply)
