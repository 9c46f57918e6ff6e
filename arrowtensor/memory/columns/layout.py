"""How a column's type holds a tensor: its element dtype, its list levels, and their axes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa

from .. import dtypes
from ..errors import ArrowTensorError, DTypeError, ShapeError
from .arrays import is_list, plain_type
from .extensions import UNIT_KEY, Tag, is_complex, tag_of

MAX_RANK = 32
MAX_ROW_ELEMENTS = 2**31 - 1

Declared: TypeAlias = tuple[int | None, ...]
Kind: TypeAlias = Literal["lists", "shaped", "image", "vector"]

# The structs that are tensors: Arrow's, Ray's and Daft's variable shapes; Daft's images; and
# Spark's vectors. Members tell them apart, since tools in between drop extension names.
IMAGE_AXES = ("height", "width", "channel")
_STRUCTS: dict[frozenset[str], tuple[Kind, str]] = {
    frozenset({"data", "shape"}): ("shaped", "data"),
    frozenset({"data", "mode", *IMAGE_AXES}): ("image", "data"),
    frozenset({"type", "size", "indices", "values"}): ("vector", "values"),
}


@dataclass(frozen=True)
class Layout:
    """`levels` has, for each list from the outside in, the declared lengths of the axes it holds.

    A struct has one level, or none if even its rank is left to the data.
    """

    dtype: dtypes.DType
    kind: Kind = "lists"
    levels: tuple[Declared, ...] = ()
    permutation: tuple[int, ...] | None = None  # logical = physical.transpose(permutation)

    @cached_property
    def shape(self) -> Declared | None:
        """The logical shape of a row."""
        if self.kind != "lists" and not self.levels:
            return None
        return self.to_logical(sum(self.levels, ()))

    @cached_property
    def is_nested(self) -> bool:
        """Whether each axis is a list of its own, in logical order."""
        one_each = all(len(axes) == 1 for axes in self.levels)
        return self.kind == "lists" and one_each and self.permutation is None

    def to_logical(self, physical: tuple) -> tuple:
        """Reorder what is given for each stored axis into logical order."""
        return tuple(physical[axis] for axis in self.permutation) if self.permutation else physical

    def to_physical(self, logical: tuple) -> tuple:
        """The inverse of `to_logical`."""
        if not self.permutation:
            return logical
        return tuple(logical[self.permutation.index(axis)] for axis in range(len(logical)))


def layout_of(field: pa.Field, label: str) -> Layout:
    """The layout of a column. Errors begin with `label`."""
    try:
        layout = _layout(field, 0)
    except ArrowTensorError as error:
        raise type(error)(f"{label} {error}") from None
    except (ValueError, TypeError, LookupError) as error:
        raise ShapeError(
            f"{label} has shape metadata that cannot be read ({error}); write the column again"
        ) from None
    lengths = layout.shape or ()
    if len(lengths) > MAX_RANK:
        raise ShapeError(f"{label} has rows of {len(lengths)} axes; the limit is {MAX_RANK}")
    if math.prod(length or 1 for length in lengths) > MAX_ROW_ELEMENTS:
        raise ShapeError(
            f"{label} declares rows of shape {lengths}; the limit is {MAX_ROW_ELEMENTS} elements"
        )
    if (field.metadata or {}).get(UNIT_KEY) == b"s" and layout.dtype.kind == "M":
        zone = layout.dtype.arrow.tz if dtypes.is_zoned(layout.dtype) else None
        return replace(layout, dtype=dtypes.from_arrow_type(pa.timestamp("s", zone)))
    return layout


def struct_kind(type_: pa.DataType) -> tuple[Kind, str] | None:
    """The kind of tensor that a plain struct type is, and the member with its elements."""
    if not isinstance(type_, pa.StructType):
        return None
    found = _STRUCTS.get(frozenset(type_.names))
    if found is None or len(set(type_.names)) != type_.num_fields:
        return None
    for member in type_:
        inner = plain_type(member.type)
        if is_list(inner) != (member.name in ("data", "values", "shape", "indices")):
            return None
        inner = inner.value_type if is_list(inner) else inner
        if member.name != found[1] and not pa.types.is_integer(inner):
            return None
    return found


def _layout(field: pa.Field, depth: int) -> Layout:
    if depth > MAX_RANK:
        raise ShapeError(f"nests lists more than {MAX_RANK} deep, which is the limit")
    type_ = plain_type(field.type)
    if is_complex(field):
        if not isinstance(type_, pa.FixedSizeListType) or type_.list_size != 2:
            raise ValueError("a complex number needs two parts")
        return Layout(np.dtype({pa.float32(): "c8", pa.float64(): "c16"}[type_.value_type]))
    if is_list(type_):
        return _list_layout(type_, _checked(tag_of(field)), _layout(type_.value_field, depth + 1))
    if depth == 0 and (found := struct_kind(type_)):
        return _struct_layout(type_, _checked(tag_of(field)), *found)
    if isinstance(field.type, pa.Bool8Type):
        return Layout(np.dtype(bool))
    if pa.types.is_null(type_):
        return Layout(np.dtype(float))
    try:
        return Layout(dtypes.from_arrow_type(type_))
    except DTypeError:
        fix = "it passes through filters and writers, and to_arrow() gives it"
        if depth == 0 and isinstance(type_, pa.StructType) and type_.num_fields:
            fix = f'name one member, as in "{field.name}.{type_.names[0]}"'
        raise DTypeError(f"holds {type_}, which is not a tensor's dtype; {fix}") from None


def _checked(tag: Tag) -> Tag:
    shape = None if tag.shape is None else tuple(tag.shape)
    if any(n is not None and (type(n) is not int or n < 0) for n in shape or ()):
        raise ValueError(f"{shape} is no shape")
    order = tuple(tag.permutation or ())
    if sorted(order) != list(range(len(order))) or any(type(axis) is not int for axis in order):
        raise ValueError(f"{order} is no permutation")
    if order and shape is not None and len(order) != len(shape):
        raise ValueError(f"the permutation {order} does not fit the shape {shape}")
    return Tag(shape, None if list(order) == sorted(order) else order, tag.is_flat)


def _list_layout(type_: pa.DataType, tag: Tag, inner: Layout) -> Layout:
    size = type_.list_size if isinstance(type_, pa.FixedSizeListType) else None
    levels: tuple[Declared, ...] = ((size,), *inner.levels)
    if tag.shape is not None:
        if tag.is_flat:
            fits = None not in tag.shape and size in (None, math.prod(tag.shape))
            levels = (tag.shape, *inner.levels)
        else:
            fits = len(tag.shape) == len(levels) and inner.is_nested
            pairs = [(axes[0], n) for axes, n in zip(levels, tag.shape, strict=False) if axes]
            fits = fits and all(None in pair or pair[0] == pair[1] for pair in pairs)
            levels = tuple((said if own is None else own,) for own, said in pairs)
        if not fits:
            raise ShapeError(
                f"declares the shape {tag.shape}, which its type {type_} contradicts; "
                "write the column again"
            )
    permutation = None
    if tag.permutation or inner.permutation:
        rank = len(levels[0])
        inner_order = inner.permutation or range(sum(map(len, inner.levels)))
        permutation = (*(tag.permutation or range(rank)), *(rank + axis for axis in inner_order))
    return Layout(inner.dtype, "lists", levels, permutation)


def _struct_layout(type_: pa.StructType, tag: Tag, kind: Kind, member: str) -> Layout:
    element = _layout(plain_type(type_.field(member).type).value_field, 1)
    if element.levels:
        raise DTypeError(f"holds {type_}, whose {member!r} is not flat; name one member")
    if kind != "shaped":
        return Layout(element.dtype, kind, ((None,) * (3 if kind == "image" else 1),))
    rank = getattr(plain_type(type_.field("shape").type), "list_size", None)
    if rank is not None and rank > MAX_RANK:
        raise ShapeError(f"has rows of {rank} axes; the limit is {MAX_RANK}")
    ranks = {len(part) for part in (tag.shape, tag.permutation) if part is not None}
    ranks |= set() if rank is None else {rank}
    if len(ranks) > 1:
        raise ValueError(f"it gives each of the ranks {sorted(ranks)}")
    levels = tuple(tag.shape or (None,) * rank for rank in ranks)
    return Layout(element.dtype, kind, levels, tag.permutation)
