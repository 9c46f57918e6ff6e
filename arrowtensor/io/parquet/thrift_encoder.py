"""An encoder of Thrift's compact protocol, for Parquet's page headers and footer."""

from __future__ import annotations

from typing import Any

from .thrift import BINARY, FALSE, I32, I64, LIST, STRUCT, TRUE, Struct, varint


class Int32(int):
    """A field declared as i32 or as an enum. A plain int is written as i64."""


class EncodedStruct(bytes):
    """A struct that is already encoded."""


class EncodedList(bytes):
    """A list that is already encoded."""


_KINDS = {Int32: I32, int: I64, bytes: BINARY, list: LIST, dict: STRUCT}
_KINDS |= {EncodedStruct: STRUCT, EncodedList: LIST}
_BLANK = b"\xff" * 11  # longer than any number


class Template:
    """A struct that is encoded often. A type in place of a value leaves a blank for one."""

    def __init__(self, fields: Struct) -> None:
        self._format = encode_struct(fields).replace(b"%", b"%%").replace(_BLANK, b"%b")

    def fill(self, *values: Any) -> EncodedStruct:
        """The struct with these values in its blanks, in the order of their fields."""
        return EncodedStruct(self._format % tuple(map(_value, values)))


def list_of_structs(count: int, encoded: bytes) -> EncodedList:
    """A list of `count` structs that are encoded end to end."""
    return EncodedList(_list_head(STRUCT, count) + encoded)


def encode_struct(fields: Struct) -> EncodedStruct:
    """A struct, from its values by field number."""
    return EncodedStruct(encode_fields(fields) + b"\0")


def encode_fields(fields: Struct, previous: int = 0) -> bytes:
    """The fields of a struct that follow field number `previous`, with no end mark."""
    out = []
    for number, value in sorted(fields.items()):
        is_bool = type(value) is bool
        type_ = value if isinstance(value, type) else type(value)
        kind = (TRUE if value else FALSE) if is_bool else _KINDS[type_]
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
    if isinstance(value, (EncodedStruct, EncodedList)):
        return value
    if isinstance(value, bytes):
        return varint(len(value)) + value
    if isinstance(value, dict):
        return encode_struct(value)
    if isinstance(value, type):
        return _BLANK
    kind = _KINDS[type(value[0])] if value else STRUCT
    return _list_head(kind, len(value)) + b"".join(map(_value, value))


def _list_head(kind: int, count: int) -> bytes:
    return bytes([count << 4 | kind]) if count < 15 else bytes([0xF0 | kind]) + varint(count)
