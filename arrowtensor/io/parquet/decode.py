"""pyarrow's decoders, applied to the bytes of one page.

pyarrow exposes its decoders only through its file reader. So the bytes are wrapped as a file with
one flat, required column, which it decodes without levels and without the GIL.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ...memory.buffers import Array
from ..stored import Damaged
from . import thrift
from .footer import MAGIC
from .pages import DATA_V1, DICTIONARY, PLAIN, RLE
from .thrift import Bytes
from .thrift_encoder import Int32, encode_struct

BATCH_VALUES = 1 << 18
# Type, width, converted type, scale and precision: the parts of a schema element that say what
# its values mean.
_TYPE_FIELDS = (1, 2, 6, 7, 8)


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
        pages += _header(DICTIONARY, len(data), 7, {1: length, 2: PLAIN}), data
    size = sum(map(len, parts))
    pages += _header(DATA_V1, size, 5, {1: count, 2: encoding, 3: RLE, 4: RLE}), *parts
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


def _as_int32(fields: dict[int, int]) -> thrift.Struct:
    return {number: Int32(value) for number, value in fields.items()}


def _header(kind: int, size: int, number: int, fields: dict[int, int]) -> bytes:
    return encode_struct({**_as_int32({1: kind, 2: size, 3: size}), number: _as_int32(fields)})


def _footer(element: thrift.Struct, rows: int, size: int) -> bytes:
    leaf = _as_int32({n: element[n] for n in _TYPE_FIELDS if type(element.get(n)) is int})
    column = {1: leaf[1], 2: [Int32(PLAIN)], 3: [b"v"], 4: Int32(0)}
    metadata = {**column, 5: rows, 6: size, 7: size, 9: len(MAGIC)}
    group = {1: [{2: len(MAGIC), 3: metadata}], 2: size, 3: rows}
    schema = [{4: b"root", 5: Int32(1)}, {**leaf, 3: Int32(0), 4: b"v"}]
    return encode_struct({1: Int32(1), 2: schema, 3: rows, 4: [group]})
