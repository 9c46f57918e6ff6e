"""The footer's record of each column chunk.

pyarrow's accessors for these end the process on some damaged footers, so we decode them ourselves.
Decoding a whole footer in Python is slow, so a column's records are found by its name if possible.
"""

from __future__ import annotations

import re
from functools import cached_property

from ..stored import Damaged
from . import thrift
from .thrift import Struct, member, varint

_SEARCHED_LEAVES = 64  # each search reads the whole footer; past this many, decode it once
# The fields before the path: an enum, and a short list of enums. Each enum takes one byte.
_TYPE_AND_ENCODINGS = re.compile(rb"\x15([\0-\x0e])\x19.[\0-\x14]{1,14}\Z", re.DOTALL)


class ChunkRecords:
    """Thrift's ColumnChunk structs, by leaf and row group."""

    def __init__(self, footer: bytes, groups: int) -> None:
        self._footer, self._groups = footer, groups
        self._places: dict[int, list[tuple[int, int]] | None] = {}

    def get(self, leaf: int, path: tuple[bytes, ...], group: int) -> Struct:
        """The record of one chunk. It may lack the encodings and the path."""
        if leaf not in self._places and len(self._places) < _SEARCHED_LEAVES:
            self._places[leaf] = self._search(path)
        places = self._places.get(leaf)
        if places is None:
            groups = self._decoded
            chunks = member(groups[group], 1, list) if group < len(groups) else []
            if leaf >= len(chunks):
                raise Damaged("a row group does not fit the schema")
            return chunks[leaf]
        physical, place = places[group]
        metadata, end = thrift.read_struct(self._footer, place, after_field=3)
        rest = thrift.read_struct(self._footer, end, after_field=3)[0]
        return {3: {1: physical, **metadata}, **rest}

    def _search(self, path: tuple[bytes, ...]) -> list[tuple[int, int]] | None:
        """Each record's type, and the end of its path. One match a row group leaves no doubt."""
        if len(path) >= 15:
            return None
        head = bytes([1 << 4 | thrift.LIST, len(path) << 4 | thrift.BINARY])
        codec = bytes([1 << 4 | thrift.I32])
        pattern = head + b"".join(varint(len(name)) + name for name in path) + codec
        places, at = [], self._footer.find(pattern)
        while at >= 0:
            before = _TYPE_AND_ENCODINGS.search(self._footer, max(at - 20, 0), at)
            if before is None:
                return None
            places.append((before[1][0] >> 1, at + len(pattern) - len(codec)))
            at = self._footer.find(pattern, at + 1)
        return places if len(places) == self._groups else None

    @cached_property
    def _decoded(self) -> list[Struct]:
        return member(thrift.read_struct(self._footer, last_field=4)[0], 4, list)
