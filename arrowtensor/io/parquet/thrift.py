"""A bounded decoder of Thrift's compact protocol, in which Parquet keeps headers and footers.

A struct is a dict by field number. The values are ints, bools, floats, bytes, lists and structs.
"""

from __future__ import annotations

import struct
from typing import Any, TypeAlias

from ..stored import Damaged

Struct: TypeAlias = dict[int, Any]
Bytes: TypeAlias = bytes | memoryview

MAX_DEPTH = 16
_ANY_FIELD = 1 << 70
TRUE, FALSE, I8, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)


class Incomplete(Damaged):
    """The bytes end inside a struct."""


def read_struct(
    data: Bytes, at: int = 0, last_field: int = _ANY_FIELD, after_field: int = 0
) -> tuple[Struct, int]:
    """The struct at `at`, and where it ends.

    With `last_field`, stop before any later field. With `after_field`, `at` is where that ended.
    """
    try:
        return _struct(data, at, 0, after_field, last_field)
    except IndexError:
        raise Incomplete("a header or the footer is cut short") from None


def read_items(data: Bytes, number: int) -> tuple[list[Struct], list[int]]:
    """The structs in a list that is field `number`, and where each begins, then where they end."""
    fields, at = read_struct(data, last_field=number - 1)
    try:
        head, at = data[at], at + 1
        count, kind, at = _list_head(data, at)
        if head != (number - max(fields, default=0)) << 4 | LIST or kind != STRUCT:
            raise Damaged("a header or the footer has a missing, negative or mistyped field")
        items, edges = [], [at]
        for _ in range(count):
            item, at = _struct(data, at, 2)
            items.append(item)
            edges.append(at)
    except IndexError:
        raise Incomplete("a header or the footer is cut short") from None
    return items, edges


def read_varint(data: Bytes, at: int) -> tuple[int, int]:
    """The unsigned LEB128 number at `at`, and where it ends. Raises IndexError past the end."""
    number = shift = 0
    while shift < 70:
        byte = data[at]
        at += 1
        number |= (byte & 127) << shift
        if byte < 128:
            return number, at
        shift += 7
    raise Damaged("a number is longer than 64 bits")


def varint(number: int) -> bytes:
    """A number that is not negative, as unsigned LEB128."""
    if number < 1 << 14:
        return bytes((number,) if number < 128 else (number & 127 | 128, number >> 7))
    return bytes((number & 127 | 128, number >> 7 & 127 | 128)) + varint(number >> 14)


def member(fields: Any, number: int, kind: type, default: Any = None) -> Any:
    """Field `number` of a struct, which must be a `kind`. Required unless it has a default."""
    value: Any = fields.get(number, default) if type(fields) is dict else None
    if type(value) is not kind or (type(value) is int and value < 0):
        raise Damaged("a header or the footer has a missing, negative or mistyped field")
    return value


def _struct(
    data: Bytes, at: int, depth: int, number: int = 0, last_field: int = _ANY_FIELD
) -> tuple[Struct, int]:
    """Page headers are decoded by the thousand, so their kinds of field take no further call."""
    fields: Struct = {}
    while True:
        head, start = data[at], at
        at += 1
        kind = head & 15
        if not kind:
            return fields, at
        if head > 15:
            number += head >> 4
        else:
            number, at = _value(data, at, I16, depth)
        if number > last_field:
            return fields, start
        if I16 <= kind <= I64:
            zigzag = data[at]
            if zigzag < 128:
                at += 1
            elif data[at + 1] < 128:
                zigzag += (data[at + 1] - 1) << 7
                at += 2
            elif data[at + 2] < 128:
                zigzag += ((data[at + 1] - 1) << 7) + ((data[at + 2] - 1) << 14)
                at += 3
            else:
                zigzag, at = read_varint(data, at)
            fields[number] = (zigzag >> 1) ^ -(zigzag & 1)
        elif kind <= FALSE:
            fields[number] = kind == TRUE
        elif kind == BINARY and data[at] < 128:
            # If this is cut short, the next field's head is missing too.
            start, at = at + 1, at + 1 + data[at]
            fields[number] = bytes(data[start:at])
        else:
            fields[number], at = _value(data, at, kind, depth)


def _value(data: Bytes, at: int, kind: int, depth: int) -> tuple[Any, int]:
    if kind == BINARY:
        size, at = read_varint(data, at)
        return _take(data, at, size), at + size
    if I16 <= kind <= I64:
        zigzag, at = read_varint(data, at)
        return (zigzag >> 1) ^ -(zigzag & 1), at
    if TRUE <= kind <= I8:
        return _take(data, at, 1), at + 1  # as bytes, so that it cannot pass for a wider number
    if kind == DOUBLE:
        return struct.unpack("<d", _take(data, at, 8))[0], at + 8
    if depth >= MAX_DEPTH:
        raise Damaged(f"a header or the footer nests deeper than {MAX_DEPTH} levels")
    if kind == STRUCT:
        return _struct(data, at, depth + 1)
    if kind not in (LIST, SET):
        raise Damaged(f"a header or the footer has a field of the unknown type {kind}")
    count, kind, at = _list_head(data, at)
    # Each item takes at least a byte, so a false count runs out of data.
    items = []
    for _ in range(count):
        item, at = _value(data, at, kind, depth + 1)
        items.append(item)
    return items, at


def _list_head(data: Bytes, at: int) -> tuple[int, int, int]:
    count, kind = divmod(data[at], 16)
    count, at = read_varint(data, at + 1) if count == 15 else (count, at + 1)
    return count, kind, at


def _take(data: Bytes, at: int, size: int) -> bytes:
    if at + size > len(data):
        raise IndexError
    return bytes(data[at : at + size])
