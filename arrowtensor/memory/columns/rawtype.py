"""The dtype of a column that has not been decoded."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import pyarrow as pa

from ..errors import ArrowTensorError, ColumnError, ShapeError
from .arrays import fields_of, is_list, plain_type
from .layout import Layout, layout_of
from .withheld import read_schema, with_extensions

MAX_TYPE_DEPTH = 100
_GUESSED_LIST_LENGTH = 64
_GUESSED_ITEM_BYTES = 32


class RawType:
    """An Arrow field as a dtype. Two are equal if their fields are, metadata included.

    `itemsize` estimates the bytes of a row. `origin` is the file or folder that errors name.
    `conflict` is raised when the column is used: its files do not agree on a type.
    """

    kind = "V"

    def __init__(
        self,
        field: pa.Field,
        itemsize: float | None = None,
        origin: str | None = None,
        conflict: ArrowTensorError | None = None,
    ) -> None:
        _check_depth(field)
        self.field = field
        self.itemsize = max(1, math.ceil(itemsize or estimated_bytes(field.type)))
        self.origin = origin
        self.conflict = conflict

    @cached_property
    def _key(self) -> bytes:
        # Not every type can be hashed or pickled, and Python's extension types may compare
        # equal when their shapes differ.
        return pa.schema([self.field]).serialize().to_pybytes()

    @cached_property
    def layout(self) -> Layout:
        """How the column holds a tensor. Raises if it holds none."""
        self.raise_conflict()
        return layout_of(self.field, self.label)

    @property
    def label(self) -> str:
        """The column, as a message names it."""
        return f'column "{self.field.name}"' + (f" of {self.origin}" if self.origin else "")

    def raise_conflict(self) -> None:
        """Raise if the column's files disagree."""
        if self.conflict:
            raise type(self.conflict)(*self.conflict.args)

    def child(self, name: str) -> RawType:
        """The type of a struct's member, named by its dotted path."""
        return RawType(member_field(self.field, name), origin=self.origin, conflict=self.conflict)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, RawType) and self._key == other._key)

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return str(self.field.type)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._key, self.itemsize, self.origin, self.conflict)


def _check_depth(field: pa.Field) -> None:
    """Everything else that walks a type recurses."""
    fields = [field]
    for _ in range(MAX_TYPE_DEPTH + 1):
        fields = [child for parent in fields for child in fields_of(plain_type(parent.type))]
        if not fields:
            return
    raise ShapeError(f'column "{field.name}" nests types past the limit of {MAX_TYPE_DEPTH} deep')


def _restore(key: bytes, *rest: Any) -> RawType:
    dtype = RawType(read_schema(key).field(0), *rest)
    dtype._key = key
    return dtype


def member_field(field: pa.Field, name: str) -> pa.Field:
    """A struct's member, which is null wherever the struct is."""
    type_ = plain_type(field.type)
    names = type_.names if isinstance(type_, pa.StructType) else []
    if names.count(name) != 1:
        found = "several members" if name in names else "no member"
        raise ColumnError(f'column "{field.name}" has {found} "{name}"; its type is {type_}')
    member = type_.field(name)
    member = member.with_nullable(member.nullable or field.nullable)
    return with_extensions(member.with_name(f"{field.name}.{name}"))


def has_fixed_size(type_: pa.DataType) -> bool:
    """Whether every value takes the same number of bytes."""
    type_ = plain_type(type_)
    if isinstance(type_, pa.FixedSizeListType | pa.StructType):
        return all(has_fixed_size(field.type) for field in fields_of(type_))
    return pa.types.is_primitive(type_) or isinstance(type_, pa.FixedSizeBinaryType)


def estimated_bytes(type_: pa.DataType, list_length: int = _GUESSED_LIST_LENGTH) -> int:
    """About how many bytes one value takes. Only the outermost list is guessed to be long."""
    type_ = plain_type(type_)
    if isinstance(type_, pa.FixedSizeListType):
        return type_.list_size * estimated_bytes(type_.value_type, list_length)
    if is_list(type_):
        return list_length * estimated_bytes(type_.value_type, 1)
    if type_.num_fields:
        return sum(estimated_bytes(field.type, list_length) for field in fields_of(type_))
    try:
        return max(1, type_.bit_width // 8)
    except ValueError:
        return _GUESSED_ITEM_BYTES
