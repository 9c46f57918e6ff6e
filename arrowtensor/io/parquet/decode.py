"""pyarrow's decoders, applied to the bytes of one page.

pyarrow exposes its decoders only through its file reader. So the bytes are wrapped as a file with
one flat, required column, which it decodes without levels and without the GIL.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ...memory.buffers import Array
from ..stored import Damaged
from . import thrift
from .footer import MAGIC
from .pages import DATA_V1, DICTIONARY, PLAIN, RLE
from .thrift import Bytes, varint

BATCH_VALUES = 1 << 18
# Type, width, converted type, scale and precision: the parts of a schema element that say what
# its values mean.
_TYPE_FIELDS = (1, 2, 6, 7, 8)


class _Long(int):
    """An integer that Thrift declares as 64 bits."""


def decode(
    element: thrift.Struct,
    encoding: int,
    parts: list[Bytes],
    count: int,
    dictionary: tuple[Bytes, int] | None = None,
) -> Iterator[pa.Array]:
    """The `count` values in the joined `parts`. `dictionary` is its page's bytes and length."""
    from pyarrow.parquet import ParquetReader

    pages: list[Bytes] = []
    if dictionary is not None:
        data, length = dictionary
        pages += _header(DICTIONARY, len(data), {7: {1: length, 2: PLAIN}}), data
    size = sum(map(len, parts))
    pages += _header(DATA_V1, size, {5: {1: count, 2: encoding, 3: RLE, 4: RLE}}), *parts
    footer = _footer(element, count, sum(map(len, pages)))
    reader = ParquetReader()
    file = b"".join([MAGIC, *pages, footer, len(footer).to_bytes(4, "little"), MAGIC])
    reader.open(pa.BufferReader(file), pre_buffer=False)
    for batch in reader.iter_batches(BATCH_VALUES, [0], use_threads=False):
        count -= batch.num_rows
        yield batch.column(0)
    if count:
        raise Damaged("a page holds fewer values than its header says")


def value_bytes(values: pa.Array) -> Array:
    """The bytes of decoded fixed-width values, with one byte for a bool."""
    data = np.frombuffer(values.buffers()[1], np.uint8)
    if pa.types.is_boolean(values.type):
        return np.unpackbits(data, count=len(values), bitorder="little")
    return data[: len(values) * values.type.byte_width]


def _header(kind: int, size: int, fields: thrift.Struct) -> bytes:
    return _encode({1: kind, 2: size, 3: size, **fields})[1]


def _footer(element: thrift.Struct, count: int, size: int) -> bytes:
    leaf = {number: element[number] for number in _TYPE_FIELDS if type(element.get(number)) is int}
    rows, length, offset = _Long(count), _Long(size), _Long(len(MAGIC))
    metadata = {1: leaf[1], 2: [PLAIN], 3: [b"v"], 4: 0, 5: rows, 6: length, 7: length, 9: offset}
    group = {1: [{2: offset, 3: metadata}], 2: length, 3: rows}
    schema = [{4: b"root", 5: 1}, {**leaf, 3: 0, 4: b"v"}]
    return _encode({1: 1, 2: schema, 3: rows, 4: [group]})[1]


def _encode(value: Any) -> tuple[int, bytes]:
    """Thrift's type and bytes. Lists hold 1 to 14 items, and field numbers are at most 15."""
    if isinstance(value, int):
        kind = thrift.I64 if type(value) is _Long else thrift.I32
        return kind, varint(value << 1 if value >= 0 else ~value << 1 | 1)
    if isinstance(value, bytes):
        return thrift.BINARY, varint(len(value)) + value
    if isinstance(value, list):
        kinds, items = zip(*map(_encode, value), strict=True)
        return thrift.LIST, bytes([len(items) << 4 | kinds[0]]) + b"".join(items)
    out, previous = bytearray(), 0
    for number in sorted(value):
        kind, data = _encode(value[number])
        out.append((number - previous) << 4 | kind)
        out += data
        previous = number
    return thrift.STRUCT, bytes(out + b"\0")
