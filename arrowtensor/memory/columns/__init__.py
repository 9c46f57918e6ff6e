"""Arrow columns as blocks, and blocks as Arrow columns. One decoder serves every source."""

from .decode import declared, decode, first_shape
from .encode import encode, encode_ragged, tensor_field
from .nulls import fill_nulls, null_rows
from .ragged import padded, ragged_rows
from .raw import RawColumn
from .rawtype import RawType

__all__ = [
    "RawColumn",
    "RawType",
    "declared",
    "decode",
    "encode",
    "encode_ragged",
    "fill_nulls",
    "first_shape",
    "null_rows",
    "padded",
    "ragged_rows",
    "tensor_field",
]
