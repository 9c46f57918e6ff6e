"""Changes of dtype, and copies."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from ..graph.shapes import Spec
from ..memory import dtypes
from ..memory.buffers import Array, Block, allocate
from ..memory.errors import DTypeError
from ..memory.strings import Strings
from .elementwise import declare
from .scalar_forms import of_cast


def _infer_astype(x: Any, dtype: dtypes.DType) -> Spec:
    kinds = x.dtype.kind + dtype.kind
    if kinds == "MM" and dtypes.is_zoned(x.dtype) and not dtypes.is_zoned(dtype):
        in_utc = f'x.astype("int64").astype("{dtypes.storage_dtype(x.dtype)}")'
        fix = f"that would drop the time zone. For days or times in UTC, start from {in_utc}"
    elif kinds == "MM" and dtypes.is_zoned(x.dtype) != dtypes.is_zoned(dtype):
        fix = "one has a time zone and the other has none. Cast through int64 to relabel"
    elif kinds[0] == "c" and kinds[1] not in "bc":
        fix = "that would drop the imaginary part. Take real(x) or abs(x) first"
    elif any(set(kinds) <= set(family) for family in (dtypes.NUMERIC, dtypes.TEXT, "Mi")):
        return Spec(x.shape, dtype)
    else:
        fix = "strings cast to bytes, dates to integers, and numbers to numbers"
    raise DTypeError(f"astype: cannot cast {x.dtype} to {dtype}; {fix}")


def _astype(x: Block, dtype: dtypes.DType, out: Array | None = None) -> Block:
    if isinstance(x, Strings):
        try:
            return Strings(x.flat() if x.dtype == dtype else x.flat().cast(dtype.arrow), x.shape)
        except pa.ArrowInvalid:
            raise DTypeError("astype: the bytes are not valid UTF-8; keep them binary") from None
    if out is None:
        out = allocate(x.shape, dtypes.storage_dtype(dtype))
    np.copyto(out, x, casting="unsafe")
    return out


# It always gives new memory, so a cast to the same dtype is a row-major copy.
ASTYPE = declare("astype", _astype, _infer_astype, loop=of_cast)
