"""Running sums and products: a Scan along the rows, else a Map.

Floats accumulate in double precision, one element after another, so cuts change no bit.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from ..graph.kinds import WHOLE, Kind, Map, Scan
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import UNKNOWN, Length, Spec, replaced
from ..memory import threads
from ..memory.buffers import Array, allocate
from .laws import untranspose_along_axes
from .reductions import wide

_CHUNK = 1 << 15  # elements; their wide copy stays in the cache
_WIDE_ROW = 256  # from here on, a call for each row beats `accumulate`, which goes down columns
# `accumulate` releases the GIL only for a single long line, or for this many at once.
_LONG_LINE, _UNLOCKED_LINES = 1024, 512


def _along_rows(ufunc: np.ufunc, carry: Array | None, x: Array, out: Array) -> Array | None:
    """Fill `out`, going on from the row `carry`. Gives the last row, in double precision."""
    width, dtype = math.prod(x.shape[1:]), wide(out.dtype)
    if carry is None and width == 1 and x.dtype == out.dtype == dtype and len(x):
        return ufunc.accumulate(x, 0, dtype, out)[-1:].copy()
    step = max(_CHUNK // max(width, 1), 1)
    given, running = np.empty((2, min(step, len(x)), *x.shape[1:]), dtype)
    for start in range(0, len(x), step):
        count = min(step, len(x) - start)
        rows = given[:count]
        rows[...] = x[start : start + count]
        if carry is not None:
            ufunc(carry, rows[:1], out=rows[:1])
        if width < _WIDE_ROW:
            rows = ufunc.accumulate(rows, 0, dtype, running[:count])
        else:
            for before, row in itertools.pairwise(rows):
                ufunc(before, row, out=row)
        carry = rows[-1:].copy()
        out[start : start + count] = rows
    return carry


def _within_rows(ufunc: np.ufunc, x: Array, axis: int, out: Array) -> None:
    width, dtype = math.prod(x.shape[1:]), wide(out.dtype)
    is_long = x.ndim == 2 and width > _LONG_LINE
    step = max((_CHUNK * 4 if is_long else _LONG_LINE * _UNLOCKED_LINES) // max(width, 1), 1)

    def fill(start: int) -> None:
        rows, target = x[start : start + step], out[start : start + step]
        given, running = rows, target
        if dtype != out.dtype:
            given, running = allocate((2, *rows.shape), dtype)
            given[...] = rows
        if is_long:
            for line, result in zip(given, running, strict=True):
                ufunc.accumulate(line, 0, dtype, result)
        else:
            ufunc.accumulate(given, axis, dtype, running)
        if running is not target:
            target[...] = running

    threads.parallel_map(fill, range(0, len(x), step))


def _declare(name: str, ufunc: np.ufunc) -> Op:
    def infer(x: Any, axis: int, dtype: np.dtype[Any], initial: bool) -> Spec:
        length = x.shape[axis]
        if initial:
            length = UNKNOWN if type(length) is Length else length + 1
        return Spec(replaced(x.shape, axis, length), dtype)

    def new_result(x: Array, axis: int, dtype: np.dtype[Any], initial: bool) -> tuple[Array, Array]:
        """The result, and its part after any initial value."""
        result = allocate(replaced(x.shape, axis, x.shape[axis] + initial), dtype)
        before: Any = (slice(None),) * axis
        if initial:
            result[(*before, 0)] = ufunc.identity
        return result, result[(*before, slice(int(initial), None))]

    def kernel(x: Array, axis: int, dtype: np.dtype[Any], initial: bool) -> Array:
        result, rest = new_result(x, axis, dtype, initial)
        if axis == 0:
            _along_rows(ufunc, None, x, rest)
        else:
            _within_rows(ufunc, x, axis, rest)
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

    return Op(name, infer, kernel, split, is_parallel=True, untranspose=untranspose_along_axes)


CUMULATIVE_SUM = _declare("cumulative_sum", np.add)
CUMULATIVE_PROD = _declare("cumulative_prod", np.multiply)
