"""One type for a column whose files differ, and each file's rows in that type."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .. import dtypes
from ..errors import ArrowTensorError, DTypeError, ShapeError
from .arrays import from_block, is_list, plain_type, take
from .extensions import METADATA_KEY, NAME_KEY, SHAPE_KEY, UNIT_KEY, complex_type, is_complex
from .layout import Declared, Layout
from .lists import Level, conform, nest, uniform_levels
from .raw import Chunk
from .rawtype import RawType
from .unpack import Unpacked

_LAYOUT_KEYS = (NAME_KEY, METADATA_KEY, SHAPE_KEY, UNIT_KEY)


class _Mismatch(Exception):
    """No type holds both without loss."""


def unify(types: Sequence[RawType]) -> pa.Field:
    """The field that holds all of `types` without loss. An error names two of their origins."""
    merged = types[0]
    for number, other in enumerate(types[1:], 1):
        try:
            merged = RawType(_merge(merged, other), origin=merged.origin)
        except (DTypeError, ShapeError):
            for earlier in types[:number]:  # to name the very file that it conflicts with
                _merge(earlier, other)
            raise
    return merged.field


def _tensor_layout(dtype: RawType) -> Layout | None:
    try:
        return dtype.layout
    except DTypeError:
        return None


def _merge(first: RawType, second: RawType) -> pa.Field:
    a, b = first.field, second.field
    if pa.types.is_null(a.type) or pa.types.is_null(b.type):
        return _merge_fields(a, b)
    one, two = _tensor_layout(first), _tensor_layout(second)
    if one == two and a.type.equals(b.type, check_metadata=True):
        return a.with_nullable(a.nullable or b.nullable)
    try:
        if one and two and one.kind == two.kind == "lists":
            shape = _merge_shapes(first, second)
            if not (one.is_nested and two.is_nested):
                return _merge_tensors(first, second, shape)
        elif one and two and (one.kind != two.kind or one.permutation or two.permutation):
            raise _Mismatch
        return _merge_fields(a, b)
    except _Mismatch:
        raise DTypeError(
            f'column "{a.name}" is {a.type} in {first.origin} but {b.type} in {second.origin}, '
            "and no type holds both without loss; scan them apart and cast, or drop the column"
        ) from None


def _merge_shapes(first: RawType, second: RawType) -> Declared:
    """The lengths that both declare. Rows of the other lengths are checked as they are decoded."""
    one, two = first.layout.shape or (), second.layout.shape or ()
    pairs = list(zip(one, two, strict=False))
    is_blank = any(pa.types.is_null(_element(t.field).type) for t in (first, second))
    if (len(one) != len(two) and not is_blank) or any(
        None not in pair and pair[0] != pair[1] for pair in pairs
    ):
        raise ShapeError(
            f'column "{first.field.name}" has rows of shape {one} in {first.origin} but {two} in '
            f"{second.origin}; scan them apart, or drop the column"
        )
    return tuple(a if a == b else None for a, b in pairs)


def _element(field: pa.Field) -> pa.Field:
    while is_list(plain_type(field.type)) and not is_complex(field):
        field = plain_type(field.type).value_field
    return field


def _merge_tensors(first: RawType, second: RawType, shape: Declared) -> pa.Field:
    """For layouts that keep several axes in one list: the plainest that holds both."""
    if len(first.layout.shape or ()) != len(second.layout.shape or ()):
        raise _Mismatch
    type_ = _merge_fields(_element(first.field), _element(second.field)).type
    if is_complex(_element(first.field)) and not is_complex(pa.field("", type_)):
        type_ = complex_type(type_.value_type)  # it was a tag on the field
    if len(first.layout.levels) == len(second.layout.levels) == 1 and None not in shape:
        type_ = pa.fixed_shape_tensor(type_, shape)
    else:
        for length in reversed(shape):
            type_ = pa.list_(type_, length) if length else pa.large_list(type_)
    return _retyped(first.field, type_, True)


def _retyped(field: pa.Field, type_: pa.DataType, nullable: bool) -> pa.Field:
    metadata = {k: v for k, v in (field.metadata or {}).items() if k not in _LAYOUT_KEYS}
    return pa.field(field.name, type_, nullable, metadata or None)


def _merge_fields(a: pa.Field, b: pa.Field) -> pa.Field:
    nullable = a.nullable or b.nullable
    if pa.types.is_null(a.type) or pa.types.is_null(b.type):
        return (b if pa.types.is_null(a.type) else a).with_nullable(True)
    tags = [[(field.metadata or {}).get(key) for key in _LAYOUT_KEYS] for field in (a, b)]
    if a.type.equals(b.type, check_metadata=True) and tags[0] == tags[1]:
        return a.with_nullable(nullable)
    if is_complex(a) != is_complex(b):
        raise _Mismatch
    type_ = _merge_types(plain_type(a.type), plain_type(b.type))
    return _retyped(a, complex_type(type_.value_type) if is_complex(a) else type_, nullable)


def _merge_types(a: pa.DataType, b: pa.DataType) -> pa.DataType:
    if is_list(a) and is_list(b):
        item = _merge_members(a.value_field, b.value_field)
        sizes = {getattr(type_, "list_size", None) for type_ in (a, b)}
        if None not in sizes:
            if len(sizes) > 1:
                raise _Mismatch
            return pa.list_(item, a.list_size)
        is_small = isinstance(a, pa.ListType) and isinstance(b, pa.ListType)
        return pa.list_(item) if is_small else pa.large_list(item)
    if isinstance(a, pa.StructType) and isinstance(b, pa.StructType):
        ones, twos = {field.name: field for field in a}, {field.name: field for field in b}
        if len(ones) < a.num_fields or len(twos) < b.num_fields:
            raise _Mismatch
        return pa.struct(
            _merge_members(ones[name], twos[name])
            if name in ones and name in twos
            else field.with_nullable(True)
            for name, field in (ones | twos).items()
        )
    if a == b:
        return a
    if isinstance(a, pa.MapType) and isinstance(b, pa.MapType):
        key, item = (
            _merge_fields(a.key_field, b.key_field),
            _merge_fields(a.item_field, b.item_field),
        )
        return pa.map_(key, item)
    return _promote(a, b)


def _merge_members(a: pa.Field, b: pa.Field) -> pa.Field:
    """Inside another type only widths may differ: nothing there reorders or regroups elements."""
    try:
        one, two = _tensor_layout(RawType(a)), _tensor_layout(RawType(b))
        if not (one and two) or (one.is_nested and two.is_nested):
            return _merge_fields(a, b)
        if one == two and a.type == b.type:
            return a.with_nullable(a.nullable or b.nullable)
        if one.permutation or two.permutation or (one.kind == "lists" and one.levels != two.levels):
            raise _Mismatch
        merged = _merge(RawType(a), RawType(b))
        if one.kind == "lists" and RawType(merged).layout.levels != one.levels:
            raise _Mismatch
        return merged
    except ArrowTensorError:
        raise _Mismatch from None


def _promote(a: pa.DataType, b: pa.DataType) -> pa.DataType:
    if pa.types.is_decimal(a) and pa.types.is_decimal(b):
        scale = max(a.scale, b.scale)
        digits = scale + max(a.precision - a.scale, b.precision - b.scale)
        if digits > 76:
            raise _Mismatch
        return (pa.decimal128 if digits <= 38 else pa.decimal256)(digits, scale)
    try:
        one, two = dtypes.from_arrow_type(a), dtypes.from_arrow_type(b)
        common = dtypes.promote("", one, two)
    except DTypeError:
        raise _Mismatch from None
    # NumPy would round 64-bit integers, and count flags and days as if they were measurements.
    rounds = common.kind == "f" and any(d.kind in "iu" and d.itemsize == 8 for d in (one, two))
    if (
        rounds
        or (one.kind == "b") != (two.kind == "b")
        or pa.types.is_date(a) != pa.types.is_date(b)
    ):
        raise _Mismatch
    return dtypes.to_arrow_type(common)


def convert(chunk: Chunk, source: RawType, target: RawType) -> Any:
    """The values of a chunk of type `source`, in the type that `unify` made of it."""
    values, type_ = chunk.values, target.field.type
    if pa.types.is_null(source.field.type):
        return pa.nulls(chunk.size, type_)
    one, two = _tensor_layout(source), _tensor_layout(target)
    if (
        one
        and two
        and one.kind == "lists"
        and not one.is_nested
        and ((one.levels, one.permutation) != (two.levels, two.permutation))
    ):
        return _regroup(Unpacked(chunk, source), two, type_)
    if isinstance(values, np.ndarray) and two and two.dtype.kind in dtypes.REAL:
        return values.astype(two.dtype, copy=False)
    return conform(chunk.to_arrow(source.field.type), type_)


def _regroup(unpacked: Unpacked, target: Layout, type_: pa.DataType) -> pa.Array:
    """Rows whose lists hold several axes, as a list for each axis or one list in C order."""
    unpacked.check_lengths()
    layout, items = unpacked.layout, unpacked.items
    if layout.permutation:
        if len(layout.levels) > 1:
            raise DTypeError(f"{unpacked.dtype.label} nests permuted tensors; scan this file apart")
        stored = [n or 0 for n in layout.levels[0]]
        parts = 2 if layout.dtype.kind == "c" else 1
        order = np.arange(len(items)).reshape(-1 if len(items) else 0, *stored, parts)
        order = order.transpose(0, *(axis + 1 for axis in layout.permutation), -1)
        items = take(items, from_block(order))
    if not target.is_nested:
        return nest(type_, unpacked.levels, items)
    levels = []
    for level, axes in zip(unpacked.levels, layout.levels, strict=False):
        if axes == (None,):
            levels.append(level)
            continue
        if not axes:
            raise DTypeError(f"{unpacked.dtype.label} holds 0-d tensors; scan this file apart")
        first, *rest = (n or 0 for n in (layout.to_logical(axes)))
        outer = Level(level.size, first if level.null is None else first * ~level.null, level.null)
        levels += [outer, *uniform_levels([int(outer.offsets[-1]), *rest])]
    return nest(type_, levels + unpacked.levels[len(layout.levels) :], items)
