"""`isin`: the members and their table are prepared once, and a Map looks up each block in them."""

from __future__ import annotations

import bisect
from typing import Any

import numpy as np

from ...graph.kinds import Map
from ...graph.node import Node
from ...graph.op import Op
from ...graph.shapes import UNKNOWN, Spec, several
from ...memory import blocks, dtypes
from ...memory.buffers import Array, Block
from ...memory.strings import Strings
from ..bounds import mask_bounds
from ..rows import INT64
from . import equality, table
from .integers import number_integers
from .numbering import number_rows
from .unique import sorted_order

_MASK_BYTES = 1 << 20
_FEW_NUMBERS = 8  # comparing with each of so few beats any table
_FEW_STRINGS = 256  # Arrow builds a table for each block, which costs nothing for so few


def _representable(values: Array, dtype: np.dtype[Any]) -> Array:
    """Those of `values` that `dtype` holds exactly, as that dtype. No other can match."""

    def cast(x: Array, to: np.dtype[Any]) -> Array:
        return (x.real if x.dtype.kind == "c" and to.kind != "c" else x).astype(to)

    with np.errstate(all="ignore"):
        converted = cast(values, dtype)
        return converted[(converted == values) & (cast(converted, values.dtype) == values)]


def _prepare(values: Block, dtype: dtypes.DType) -> tuple[Block, Array]:
    if not values.size:
        values = blocks.zeros((0,), dtype)
    elif type(values) is not Strings:
        values = _representable(values, dtypes.storage_dtype(dtype))
    members = values[number_rows(values, False).firsts] if len(values) > _FEW_NUMBERS else values
    members = members[sorted_order(members)].copy()
    return members, equality.keys_of(members, False).copy()


def _infer_prepare(values: Any, dtype: dtypes.DType) -> Spec:
    if 0 not in values.shape:
        dtypes.promote("isin", dtype, values.dtype)
    return several(Spec((UNKNOWN,), dtype), Spec((UNKNOWN,), INT64))


# The values as `dtype`, sorted, and the key of each.
MEMBERS = Op("isin members", _infer_prepare, _prepare)


def _is_narrow(members: Block, keys: Array) -> bool:
    """Whether the members are integers so close that a byte for each one between is little."""
    if members.dtype.kind not in "iuM" or len(keys) <= _FEW_NUMBERS:
        return False
    return 0 <= int(keys[-1]) - int(keys[0]) < max(_MASK_BYTES, 32 * len(keys))


def _build_mask(members: Block, keys: Array) -> Array:
    if not _is_narrow(members, keys):
        return np.empty(0, bool)
    places = table.addresses(keys, keys[0])
    mask = np.zeros(places[-1] + 2, bool)
    mask[places] = True
    return mask


def _build_table(members: Block, keys: Array) -> Array:
    """Members whose hashes collide share the first one's slot."""
    if len(keys) <= _FEW_NUMBERS or _is_narrow(members, keys):
        return np.empty(0, np.int64)
    owners = number_integers(keys).firsts
    return np.append(owners, table.ABSENT).take(table.build_slots(keys[owners]))


# At most one of these is not empty.
MEMBER_MASK = Op("isin mask", lambda *inputs: Spec((UNKNOWN,), np.dtype(bool)), _build_mask)
MEMBER_TABLE = Op("isin table", lambda *inputs: Spec((UNKNOWN,), INT64), _build_table)


def _scan_members(x: Block, members: Block) -> Array:
    if type(x) is Strings:
        import pyarrow.compute as pc

        found = pc.is_in(x.flat(), members.flat()).cast("uint8")
        return np.from_dlpack(found).astype(bool)
    if len(members) > _FEW_NUMBERS:
        return np.isin(x, members)
    found = np.zeros(len(x), bool)
    for member in members:
        found |= x == member
    return found


def _look_up(x: Block, members: Block, keys: Array, mask: Array, slots: Array) -> Array:
    if len(members) <= (_FEW_STRINGS if type(x) is Strings else _FEW_NUMBERS):
        return _scan_members(x, members)
    if len(mask):
        return mask.take(table.addresses(equality.as_integers(x), keys[0]), mode="clip")
    entries = table.find(slots, keys, equality.keys_of(x, False))
    found = entries != table.ABSENT
    if not equality.fits_a_key(x):
        hits = np.flatnonzero(found)
        strays = hits[equality.differ(x, hits, members, entries[hits], False)]
        if len(strays):
            found[strays] = _scan_members(x[strays], members)
    return found


def _isin(x: Block, *prepared: Block, invert: bool) -> Array:
    flat = Strings(x.flat()) if type(x) is Strings else x.reshape(-1)
    found = _look_up(flat, *prepared) if x.size else np.zeros(0, bool)
    return (~found if invert else found).reshape(x.shape)


def _bounds(node: Node, ends: Block | None, members: Block, *lookup: Any) -> Array | None:
    if ends is None or members is None or len(node.shape) != 1 or members.dtype.kind == "c":
        return None
    if equality.has_nan(ends).any():
        return None
    low, high = ends[:1], ends[1:]
    place = bisect.bisect_left(
        range(len(members)), True, key=lambda i: np.greater_equal(members[i : i + 1], low)[0]
    )
    maybe = place < len(members) and np.less_equal(members[place : place + 1], high)[0]
    result = mask_bounds(node.inputs[0], maybe and np.equal(low, high)[0], maybe)
    return ~result[::-1] if node.params["invert"] else result


ISIN = Op(
    "isin",
    lambda x, *prepared, invert: Spec(x.shape, np.dtype(bool)),
    _isin,
    lambda node: Map((bool(node.shape), False, False, False, False)),
    bounds=_bounds,
)
