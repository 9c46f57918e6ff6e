"""Counts of the elements that are not zero."""

from __future__ import annotations

import numpy as np

from ..memory.buffers import Array
from .reductions import Axes, reduce, reduction
from .rows import INT64


def _count(x: Array, axes: Axes) -> Array:
    mask = x if x.dtype.kind == "b" else x != 0
    if len(axes) == x.ndim:
        return np.full((1,) * x.ndim, np.count_nonzero(mask), INT64)
    return reduce(np.add, mask, axes, INT64)


COUNT_NONZERO = reduction("count_nonzero", lambda given: INT64, _count, np.add, is_cheap=True)
