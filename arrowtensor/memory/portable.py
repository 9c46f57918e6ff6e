"""TensorFlow's portable layout for strings.

For n strings: n native uint64 offsets, counted from the end of that table, then each string as its
length in an unsigned LEB128 varint, followed by its bytes.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from .buffers import Array, allocate
from .dtypes import DType
from .errors import ShapeError
from .string_pool import from_parts
from .strings import Strings

_MOST_VARINT_BYTES = 9  # 63 bits
_RUN = 1 << 14  # strings that are encoded at a time


def _varint_sizes(lengths: Array) -> Array:
    sizes = np.ones(len(lengths), np.int64)
    for bits in range(7, int(lengths.max(initial=0)).bit_length(), 7):
        sizes += lengths >> bits > 0
    return sizes


def _spans(strings: Strings) -> Array:
    """The bytes that each string takes after the table."""
    lengths = np.diff(strings.offsets_and_data()[0])
    return lengths + _varint_sizes(lengths)


def size(strings: Strings) -> int:
    """How many bytes the layout takes."""
    return 8 * strings.size + sum(int(_spans(run).sum()) for run in strings.runs(_RUN))


def pieces(strings: Strings) -> Iterator[Array]:
    """The layout's bytes, a few at a time."""
    start = 0
    for spans in map(_spans, strings.runs(_RUN)):
        ends = start + np.cumsum(spans)
        yield (ends - spans).view(np.uint8)
        start = ends[-1]
    yield from map(_body, strings.runs(_RUN))


def _body(strings: Strings) -> Array:
    offsets, data = strings.offsets_and_data()
    lengths = np.diff(offsets)
    sizes = _varint_sizes(lengths)
    starts = offsets[:-1] + np.cumsum(sizes) - sizes
    body = allocate((int(sizes.sum()) + len(data),), np.uint8)
    is_data = np.ones(len(body), bool)
    while len(starts):
        continues = lengths > 0x7F
        body[starts], is_data[starts] = lengths & 0x7F | continues << 7, False
        starts, lengths = starts[continues] + 1, lengths[continues] >> 7
    body[is_data] = np.frombuffer(data, np.uint8)
    return body


def decode(encoded: Array, dtype: DType, shape: tuple[int, ...]) -> Strings:
    """The strings in `encoded`, which must be exactly such a layout."""
    count = math.prod(shape)

    def check(holds: object, fault: str) -> None:
        if not holds:
            raise ShapeError(
                f"frombuffer: {len(encoded):,} bytes are not the string layout of shape {shape}: "
                f"{fault}"
            )

    check(len(encoded) >= 9 * count, "they are too few for an offset and a length for each string")
    body = encoded[8 * count :]
    table = encoded[: 8 * count].view(np.uint64)
    check((table < len(body)).all(), "an offset points past the end")
    edges = np.append(table.astype(np.int64), len(body))
    spans = np.diff(edges)
    check(edges[0] == 0, "there are bytes that belong to no string")
    check((spans > 0).all(), "the offsets do not rise")
    lengths, is_data = np.zeros(count, np.int64), np.ones(len(body), bool)
    unfinished = np.arange(count)
    for byte in range(_MOST_VARINT_BYTES):
        check((spans[unfinished] > byte).all(), "a length is cut short")
        places = edges[unfinished] + byte
        lengths[unfinished] |= (body[places] & 0x7F).astype(np.int64) << 7 * byte
        is_data[places] = False
        unfinished = unfinished[body[places] > 0x7F]
    sizes = _varint_sizes(lengths)
    is_exact = (sizes + lengths == spans).all() and is_data.sum() == lengths.sum()
    check(is_exact and not len(unfinished), "a string's length disagrees with the next offset")
    values = from_parts(dtype.arrow, np.append(0, np.cumsum(lengths)), body[is_data])
    try:
        values.validate(full=True)
    except pa.ArrowInvalid:
        check(False, "a string is not valid UTF-8; read it as at.binary")
    return Strings(values, shape)
