"""The footer's record of each column chunk.

pyarrow's accessors for these end the process on some damaged footers, so we decode them ourselves.
Decoding a whole footer in Python is slow, so a column's records are found by its name if possible.
"""

from __future__ import annotations

import re
from functools import cached_property, lru_cache

from ..stored import Damaged
from . import thrift
from .schema import Leaf, Node
from .thrift import Struct, member, varint

_SEARCHED_LEAVES = 64  # each search reads the whole footer; past this many, decode it once
# The fields before the path: an enum, and a short list of enums. Each enum takes one byte.
_START = rb"\x15([\0-\x0e])\x19.[\0-\x14]{1,14}"
_TYPE_AND_ENCODINGS = re.compile(_START + rb"\Z", re.DOTALL)
# A record's type and, after its path and codec, its number of entries.
_OUTLINE = re.compile(
    rb"\x1c" + _START + rb"\x19.{2,999}?\x15[\0-\x0e]\x16([\x80-\xff]{0,9}[\0-\x7f])", re.DOTALL
)


class ChunkRecords:
    """Thrift's ColumnChunk structs, by leaf and row group."""

    def __init__(self, footer: bytes, groups: int) -> None:
        self._footer, self._groups = footer, groups
        self._places: dict[int, list[tuple[int, int]] | None] = {}

    def get(self, leaf: Leaf, group: int) -> Struct:
        """The record of one chunk. It may lack the encodings and the path."""
        places = self._find(leaf)
        if places is None:
            groups = self._decoded
            chunks = member(groups[group], 1, list) if group < len(groups) else []
            if leaf.number >= len(chunks):
                raise Damaged("a row group does not fit the schema")
            return chunks[leaf.number]
        physical, place = places[group]
        metadata, end = thrift.read_struct(self._footer, place, after_field=3)
        rest = thrift.read_struct(self._footer, end, after_field=3)[0]
        return {3: {1: physical, **metadata}, **rest}

    def placement(self, leaf: Leaf, group: int) -> Struct:
        """A chunk's ColumnMetaData, at least up to its statistics."""
        places = self._find(leaf)
        if places is None:
            return member(self.get(leaf, group), 3, dict)
        physical, place = places[group]
        return {1: physical} | thrift.read_struct(self._footer, place, 11, after_field=3)[0]

    def has_flat_chunks(self, nodes: list[Node], leaves: list[int], group: int, rows: int) -> bool:
        """Whether a search shows these leaves' chunks to have their type, and an entry a row."""
        found, first, entries = self._outlines, group * len(nodes), varint(2 * rows)
        return len(found) == self._groups * len(nodes) and all(
            found[first + leaf][0][0] >> 1 == nodes[leaf].element[1]
            and found[first + leaf][1] == entries
            for leaf in leaves
        )

    @cached_property
    def _outlines(self) -> list[tuple[bytes, bytes]]:
        return _OUTLINE.findall(self._footer)

    def _find(self, leaf: Leaf) -> list[tuple[int, int]] | None:
        if leaf.number not in self._places and len(self._places) < _SEARCHED_LEAVES:
            self._places[leaf.number] = self._search(leaf.path)
        return self._places.get(leaf.number)

    def _search(self, path: tuple[bytes, ...]) -> list[tuple[int, int]] | None:
        """Each record's type, and the end of its path. One match a row group leaves no doubt."""
        if len(path) >= 15:
            return None
        pattern = _path_pattern(path)
        places, at = [], self._footer.find(pattern)
        while at >= 0:
            before = _TYPE_AND_ENCODINGS.search(self._footer, max(at - 20, 0), at)
            if before is None:
                return None
            places.append((before[1][0] >> 1, at + len(pattern) - 1))
            at = self._footer.find(pattern, at + 1)
        return places if len(places) == self._groups else None

    @cached_property
    def _decoded(self) -> list[Struct]:
        return member(thrift.read_struct(self._footer, last_field=4)[0], 4, list)


@lru_cache(_SEARCHED_LEAVES)
def _path_pattern(path: tuple[bytes, ...]) -> bytes:
    """The field that holds this path, and the head of the codec's, which follows it."""
    head = bytes([1 << 4 | thrift.LIST, len(path) << 4 | thrift.BINARY])
    codec = bytes([1 << 4 | thrift.I32])
    return head + b"".join(varint(len(name)) + name for name in path) + codec
