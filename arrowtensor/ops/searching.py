"""Ops that find where elements are."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..graph.kinds import WHOLE
from ..graph.op import Op
from ..graph.shapes import UNKNOWN, Spec, require
from ..memory import dtypes
from ..memory.buffers import Array
from .laws import split_rows
from .rows import INT64


def _infer_argwhere(x: Any, *numbers: Any) -> Spec:
    require("where", x, dtypes.NUMERIC, "a boolean or numeric condition")
    return Spec((UNKNOWN, len(x.shape)), INT64)


def _argwhere(x: Array, numbers: Array | None = None) -> Array:
    """`numbers` are those of the block's rows, where it is not the whole input."""
    coordinates = np.ascontiguousarray(np.argwhere(x))
    if numbers is not None and len(numbers):
        coordinates[:, 0] += numbers[0]
    return coordinates


ARGWHERE = Op(
    "argwhere",
    _infer_argwhere,
    _argwhere,
    lambda node: split_rows(node) if len(node.inputs) == 2 else WHOLE,
    is_parallel=True,
    mask_input=0,
)
