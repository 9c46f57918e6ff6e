"""An encoder of Thrift's compact protocol, for Parquet's page headers and footer."""

from __future__ import annotations

from typing import Any

from .thrift import BINARY, FALSE, I32, I64, LIST, STRUCT, TRUE, Struct, varint


class Int32(int):
    """A field declared as i32 or as an enum. A plain int is written as i64."""


class EncodedStruct(bytes):
    """A struct that is already encoded."""


_KINDS = {Int32: I32, int: I64, bytes: BINARY, list: LIST, dict: STRUCT, EncodedStruct: STRUCT}


def encode_struct(fields: Struct) -> EncodedStruct:
    """A struct, from its values by field number."""
    return EncodedStruct(encode_fields(fields) + b"\0")


def encode_fields(fields: Struct, previous: int = 0) -> bytes:
    """The fields of a struct that follow field number `previous`, with no end mark."""
    out = []
    for number, value in sorted(fields.items()):
        is_bool = type(value) is bool
        kind = (TRUE if value else FALSE) if is_bool else _KINDS[type(value)]
        if number - previous <= 15:
            out.append(bytes([(number - previous) << 4 | kind]))
        else:
            out.append(bytes([kind]) + _value(number))
        if not is_bool:
            out.append(_value(value))
        previous = number
    return b"".join(out)


def _value(value: Any) -> bytes:
    if isinstance(value, int):
        return varint((value << 1) ^ (value >> 63))
    if isinstance(value, EncodedStruct):
        return value
    if isinstance(value, bytes):
        return varint(len(value)) + value
    if isinstance(value, dict):
        return encode_struct(value)
    kind, count = _KINDS[type(value[0])] if value else STRUCT, len(value)
    head = bytes([count << 4 | kind]) if count < 15 else bytes([0xF0 | kind]) + varint(count)
    return head + b"".join(map(_value, value))
