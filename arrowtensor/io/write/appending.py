"""Adding to a folder: names that sort after its parts, and columns that fit them."""

from __future__ import annotations

import re
from typing import Any

import pyarrow as pa

from ...graph.source import Meter
from ...memory.columns import RawType, declared, first_shape
from ...memory.columns.arrays import fields_of, plain_type
from ...memory.columns.unify import unify
from ...memory.errors import DTypeError, ShapeError
from ..dataset import Dataset
from ..discovery import natural_key

FIRST_STEM = "part-00000"


def next_stem(existing: list[str]) -> str:
    """The start of a name that sorts after all of `existing`, which are in natural order."""
    if not existing:
        return FIRST_STEM
    last = existing[-1].split("/")[0]
    numbered = re.match(r"([^0-9]*)([0-9]+)", last)
    if numbered and (numbered[1] == "part-" or natural_key(last) > natural_key(FIRST_STEM)):
        return numbered[1] + str(int(numbered[2]) + 1).zfill(len(numbered[2]))
    return FIRST_STEM if natural_key(last) < natural_key(FIRST_STEM) else f"{last}-{FIRST_STEM}"


def misfit(part: Dataset, schema: pa.Schema) -> str | None:
    """Why rows of this schema cannot join an existing part, or None if they can."""
    if sorted(part.schema.names) != sorted(schema.names):
        return f"its parts have the columns {part.schema.names}, the new rows {schema.names}"
    for column in schema:
        source = part.column((column.name,))
        old, new = source.dtype, RawType(column, origin="the new rows")
        try:
            unify([old, new])
        except (DTypeError, ShapeError):
            fits = False
        else:
            # A scan would widen numbers, but other readers cast them to the first part's type.
            was, now = _number_types(old.field.type), _number_types(column.type)
            fits = was == now or not was or not now
        name = repr(column.name)
        if not fits:
            return f"column {name} is {old.field.type} in its parts, {column.type} in the new rows"
        shape = _declared_shape(new)
        if shape is not None and _declared_shape(old) is None and part.num_rows:
            found = _first_row_shape(source)
            if found not in (None, shape):
                return f"column {name} has the shape {found} in its parts, {shape} in the new rows"
    return None


def _number_types(type: pa.DataType) -> set[pa.DataType]:
    type = plain_type(type)
    if pa.types.is_integer(type) or pa.types.is_floating(type):
        return {type}
    return {number for child in fields_of(type) for number in _number_types(child.type)}


def _declared_shape(dtype: RawType) -> Any:
    """The shape of a row, if the type is a tensor's and gives every length."""
    try:
        _, shape = declared(dtype)
    except DTypeError:
        return None
    return None if shape is None or None in shape else tuple(shape)


def _first_row_shape(source: Any) -> tuple[int, ...] | None:
    (row,) = source.read(0, 1, Meter())
    try:
        return first_shape(row)
    except (DTypeError, ShapeError):
        return None
