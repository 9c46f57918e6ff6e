"""Elementwise ops that are no ufuncs: the parts of complex numbers, and clipping."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..graph.op import Op
from ..graph.shapes import Spec
from ..memory.buffers import Array
from .elementwise import declare
from .laws import split_broadcast


def _infer_part(x: Any) -> Spec:
    return Spec(x.shape, np.finfo(x.dtype).dtype)


REAL = Op("real", _infer_part, lambda x: x.real, split_broadcast, is_view=True)
IMAG = Op("imag", _infer_part, lambda x: x.imag, split_broadcast, is_view=True)


def _clip(x: Array, least: Any, most: Any, out: Array | None = None) -> Array:
    return x.clip(least, most, out=out)


CLIP = declare("clip", _clip)
