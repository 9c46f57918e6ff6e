"""Counts of the elements that are not zero."""

from __future__ import annotations

import numpy as np

from ..memory.buffers import Array
from .reductions import Axes, reduce, reduction
from .rows import INT64


def _count(x: Array, axes: Axes) -> Array:
    return reduce(np.add, x if x.dtype.kind == "b" else np.asarray(x != 0), axes, INT64)


COUNT_NONZERO = reduction("count_nonzero", lambda given: INT64, _count, np.add, is_cheap=True)
