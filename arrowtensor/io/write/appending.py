"""Adding to a folder: names that sort after its parts, and columns that fit them."""

from __future__ import annotations

import re
from operator import attrgetter

import pyarrow as pa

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


def misfit(old: pa.Schema, new: pa.Schema) -> str | None:
    """Why rows of schema `new` cannot join parts of schema `old`, or None if they can."""
    if sorted(old.names) != sorted(new.names):
        return f"its parts have the columns {old.names}, but the new rows have {new.names}"
    by_name = attrgetter("name")
    for was, now in zip(sorted(old, key=by_name), sorted(new, key=by_name), strict=True):
        if not _fits(was.type, now.type):
            return f"column {was.name!r} is {was.type} in its parts, but {now.type} in the new rows"
    return None


def _fits(old: pa.DataType, new: pa.DataType) -> bool:
    """Whether two types hold the same values, however each lays them out."""
    if old == new or pa.types.is_null(old) or pa.types.is_null(new):
        return True
    (old_shape, old), (new_shape, new) = _split(old), _split(new)
    if len(old_shape) != len(new_shape):
        return False
    if any(a != b and None not in (a, b) for a, b in zip(old_shape, new_shape, strict=True)):
        return False
    if pa.types.is_map(old) and pa.types.is_map(new):
        return _fits(old.key_type, new.key_type) and _fits(old.item_type, new.item_type)
    if pa.types.is_struct(old) and pa.types.is_struct(new):
        return misfit(pa.schema(old), pa.schema(new)) is None
    return bool(old == new or pa.null() in (old, new))


def _split(type: pa.DataType) -> tuple[list[int | None], pa.DataType]:
    """The shape of a row, with None for lengths that the type leaves open, and its element type."""
    shape: list[int | None] = []
    while True:
        if isinstance(type, pa.FixedShapeTensorType):
            shape += [type.shape[axis] for axis in type.permutation or range(len(type.shape))]
        elif isinstance(type, pa.BaseExtensionType):
            type = type.storage_type
            continue
        elif pa.types.is_map(type) or not hasattr(type, "value_type"):
            break
        elif not pa.types.is_dictionary(type):
            shape.append(getattr(type, "list_size", None))
        type = type.value_type
    if type in (pa.large_string(), pa.string_view()):
        return shape, pa.string()
    return shape, pa.binary() if type in (pa.large_binary(), pa.binary_view()) else type
