"""pyarrow's decoders, applied to the bytes of one page.

They go in an excerpt with one flat, required column, which pyarrow decodes without levels.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ...memory.buffers import Array
from ..stored import Damaged
from . import thrift
from .excerpt import Excerpt, flat_form
from .headers import DATA_V2, DICTIONARY, PLAIN
from .thrift import Bytes
from .thrift_encoder import Int32, Template

BATCH_VALUES = 1 << 18
_SIZES = {2: Int32, 3: Int32}
_DICTIONARY_HEADER = Template({1: Int32(DICTIONARY), **_SIZES, 7: {1: Int32, 2: Int32(PLAIN)}})
# A v2 page can say that it is not compressed, whatever its chunk's codec.
_COUNTS = {1: Int32, 2: Int32(0), 3: Int32, 4: Int32, 5: Int32(0), 6: Int32(0), 7: False}
_DATA_HEADER = Template({1: Int32(DATA_V2), **_SIZES, 8: _COUNTS})


def decode(
    element: thrift.Struct,
    encoding: int,
    parts: list[Bytes],
    count: int,
    dictionary: tuple[Bytes, int] | None = None,
) -> Iterator[pa.Array]:
    """The `count` values in the joined `parts`. `dictionary` is its page's bytes and length."""
    pages: list[Bytes] = []
    if dictionary is not None:
        data, length = dictionary
        pages += _DICTIONARY_HEADER.fill(len(data), len(data), length), data
    pages += data_page(encoding, parts, count)
    excerpt = Excerpt(flat_form(element))
    excerpt.add_chunk(element[1], 0, count, sum(map(len, pages)))
    excerpt.end_group(count)
    for batch in excerpt.read(pa.BufferReader(b"".join(pages)), BATCH_VALUES):
        count -= len(batch)
        yield batch
    if count:
        raise Damaged("a page holds fewer values than its header says")


def value_bytes(values: pa.Array) -> Array:
    """The bytes of decoded fixed-width values, with one byte for a bool."""
    data = np.frombuffer(values.buffers()[1], np.uint8)
    if pa.types.is_boolean(values.type):
        return np.unpackbits(data, count=len(values), bitorder="little")
    return data[: len(values) * values.type.byte_width]


def data_page(encoding: int, parts: list[Bytes], count: int) -> list[Bytes]:
    """The parts of a page with these encoded values and no levels."""
    size = sum(map(len, parts))
    return [_DATA_HEADER.fill(size, size, count, count, encoding), *parts]
