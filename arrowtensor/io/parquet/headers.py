"""Page headers."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..stored import Damaged
from . import thrift
from .chunk import Chunk
from .ranges import Ranges
from .thrift import member

DATA_V1, DICTIONARY, DATA_V2 = 0, 2, 3
PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY, BYTE_STREAM_SPLIT = 0, 2, 3, 8, 9
DICTIONARY_CODED = (PLAIN_DICTIONARY, RLE_DICTIONARY)

MAX_HEADER_BYTES = 1 << 24
_OVERRUN_BYTES = 100  # early parquet-mr left a header out of a chunk's size
_DESCRIPTION_FIELDS = {DATA_V1: 5, DICTIONARY: 7, DATA_V2: 8}

# The usual header of a data page of numbers: its kind and two sizes, the fields that describe it,
# and statistics, which are not needed. The pages of a chunk mostly share their description.
_USUAL_HEADER = re.compile(
    rb"""
    \x15 ([\0\x06]) \x15 (NUMBER) \x15 (NUMBER) ([\x2c\x5c] (?: \x15 NUMBER ){4,6} [\x11\x12]?)
    (?: [\x1c\x2c] (?: [\x11\x12] | [\x16\x36] NUMBER | [\x18\x28] VALUE )* \0 )? \0\0
    """.replace(b"NUMBER", rb"[\x80-\xff]{0,4}[\0-\x7f]").replace(
        b"VALUE", rb"(?: \x04.{4} | \x08.{8} | \x02.. | \x01. )"
    ),
    re.VERBOSE | re.DOTALL,
)


class Page(NamedTuple):
    """A page header. The body lies from `start` to `end`, and is `size` bytes decompressed."""

    offset: int
    start: int
    end: int
    size: int
    crc: int | None
    is_compressed: bool
    kind: int
    entries: int
    encoding: int
    rows: int | None = None  # v2 only
    level_sizes: tuple[int, int] = (0, 0)  # v2 only, where levels are never compressed
    level_encodings: tuple[int, int] = (RLE, RLE)


# Whether a page says that it is not compressed, and a Page's fields from `kind` on.
_Description = tuple[bool, tuple[int, int, int, int | None, tuple[int, int], tuple[int, int]]]


def walk(chunk: Chunk, ranges: Ranges, offset: int, until: int) -> Iterator[Page]:
    """The data and dictionary pages that begin from `offset` to `until`."""
    left, is_all = chunk.entries, (offset, until) == (chunk.start, chunk.end)
    while offset < until and left:
        page = chunk.headers.get(offset) or _read_page(chunk, ranges, offset)
        if page.kind != DICTIONARY:
            left -= page.entries
        if left < 0:
            raise Damaged("the pages hold more values than their column chunk")
        if page.entries or page.kind == DICTIONARY:
            yield page
        offset = page.end
    if left and is_all:
        raise Damaged("the pages hold fewer values than their column chunk")


def count_copies(ranges: Ranges, page: Page, at: int, most: int) -> int:
    """How many of the next pages, at `most`, differ from this one only in statistics and values.

    Its values begin at byte `at` of its body, which is not compressed.
    """
    stride, size = page.end - page.offset, page.start - page.offset
    model = bytes(ranges.read(page.offset, size + at))
    if not (usual := _USUAL_HEADER.match(model)):
        return 0
    described, levels = model[: usual.end(4) + 1], model[size:]
    for count in range(most):
        data = ranges.handle.read_at(size + at, page.end + count * stride)
        ranges.meter.bytes_read += len(data)
        is_same = data.startswith(described) and data[size:] == levels
        if not (is_same and _USUAL_HEADER.fullmatch(data, 0, size)):
            return count
    return max(most, 0)


def _read_page(chunk: Chunk, ranges: Ranges, offset: int) -> Page:
    limit, crc = min(chunk.footer.data_end, chunk.end + _OVERRUN_BYTES), None
    if usual := _USUAL_HEADER.match(ranges.peek(offset)):
        size, stored = _size(usual[2]), _size(usual[3])
        says_plain, facts = _usual_description(usual[1], usual[4])
        start = offset + usual.end()
    else:
        header, start = _read_header(ranges, offset, limit)
        size, stored = member(header, 2, int), member(header, 3, int)
        crc = header[4] & 0xFFFFFFFF if type(header.get(4)) is int else None
        says_plain, facts = _description(header)
    if start + stored > limit:
        raise Damaged("a page reaches past the end of its column chunk")
    if size >= 1 << 31:
        raise Damaged("a page claims more than 2**31 bytes")
    # Before version 2, pyarrow compressed v2 pages and said that it had not.
    is_compressed = chunk.codec != "none" and not (says_plain and size == stored)
    size = size if is_compressed else stored
    page = Page(offset, start, start + stored, size, crc, is_compressed, *facts)
    if sum(page.level_sizes) > min(size, stored):
        raise Damaged("a page's levels are longer than the page")
    return page


def _read_header(ranges: Ranges, offset: int, limit: int) -> tuple[thrift.Struct, int]:
    data, most = ranges.peek(offset), min(limit - offset, MAX_HEADER_BYTES)
    while True:
        try:
            header, size = thrift.read_struct(data)
        except thrift.Incomplete:
            if len(data) >= most:
                raise
            data = ranges.read(offset, min(most, 4 * len(data) + 64))
        else:
            return header, offset + size


@functools.lru_cache(64)
def _size(encoded: bytes) -> int:
    zigzag = thrift.read_varint(encoded, 0)[0]
    if zigzag & 1:
        raise Damaged("a page has a negative size")
    return zigzag >> 1


@functools.lru_cache(64)
def _usual_description(kind: bytes, encoded: bytes) -> _Description:
    return _description({1: _size(kind)} | thrift.read_struct(encoded + b"\0\0", after_field=3)[0])


def _description(header: thrift.Struct) -> _Description:
    kind = member(header, 1, int)
    if kind not in _DESCRIPTION_FIELDS:  # such as an index page, which readers pass over
        return False, (kind, 0, PLAIN, None, (0, 0), (RLE, RLE))
    fields = member(header, _DESCRIPTION_FIELDS[kind], dict)
    entries = member(fields, 1, int)
    if entries >= 1 << 31:
        raise Damaged("a page claims more than 2**31 values")
    if kind == DICTIONARY and fields.get(2) not in (PLAIN, PLAIN_DICTIONARY):
        raise Damaged("a dictionary page has an unknown encoding")
    if kind == DATA_V2:
        sizes = member(fields, 6, int), member(fields, 5, int)
        facts = kind, entries, member(fields, 4, int), member(fields, 3, int), sizes, (RLE, RLE)
        return not member(fields, 7, bool, True), facts
    encodings = (member(fields, 4, int), member(fields, 3, int)) if kind == DATA_V1 else (RLE, RLE)
    return False, (kind, entries, member(fields, 2, int), None, (0, 0), encodings)
