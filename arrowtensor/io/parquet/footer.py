"""A file's footer: checked, and parsed so that no extension type's code ever sees it."""

from __future__ import annotations

import base64
import binascii
from functools import cached_property
from typing import Any

import pyarrow as pa

from ...memory.columns.withheld import hide, reveal
from ...memory.errors import FileError
from ..stored import Damaged, Handle, StoredFile, naming
from . import thrift
from .chunk_metadata import ChunkRecords
from .schema import Schema, Tree
from .thrift import member

MAX_FOOTER_BYTES = 1 << 29
MAGIC = b"PAR1"
SCHEMA_KEY = b"ARROW:schema"
_COMPARED_BYTES = 1 << 14  # in a longer footer the row groups outweigh the schema


class Footer:
    """The schema and row groups of one file. If it is `like` another, they share their schema."""

    def __init__(self, file: StoredFile, stored: bytes, like: Footer | None = None) -> None:
        self.file, self._stored = file, stored
        self.data_end = file.size - 8 - len(stored)
        with naming(file):
            # The sort orders are the last field: a list of unions, each of one empty struct.
            self.declares_sort_orders = stored[-4:] in (b"\x1c\0\0\0", b"\x2c\0\0\0")
            if like is not None and not stored.startswith(like.schema.tree.encoded):
                like = None
            if like is not None and (bare := like._without_tail(stored)):
                self.schema: Schema = like.schema
                metadata = open_footer(bare).metadata
            else:
                self.schema, metadata = self._parse_schema(like), self.metadata
            self.group_rows = _group_rows(metadata, len(self.schema.tree.nodes))
            self.records = ChunkRecords(stored, len(self.group_rows))
            if 0 in self.group_rows:
                self._check_empty_groups()

    def _check_empty_groups(self) -> None:
        """No reader will visit them, so a damaged count would lose their rows unnoticed."""
        leaves = (leaf for column in self.schema.columns.values() for leaf in column.leaves)
        leaf = next(leaves, None)
        for group, rows in enumerate(self.group_rows):
            if leaf and not rows and self.records.placement(leaf, group).get(5):
                raise Damaged("a row group with no rows has values")

    def _parse_schema(self, like: Footer | None) -> Schema:
        tree = like.schema.tree if like else Tree(self._stored)
        metadata, parsed, hides = self._parsed
        facts = tree, parsed.remove_metadata(), hides, metadata.created_by
        return like.schema if like and like.schema.is_made_of(*facts) else Schema(*facts)

    def _without_tail(self, other: bytes) -> bytes | None:
        """Another footer up to its last row group, if all that follows is the same as here."""
        if not self._tail or not other.endswith(self._tail):
            return None
        bare = other[: -len(self._tail)] + b"\0"
        return None if SCHEMA_KEY in bare else bare

    @cached_property
    def _tail(self) -> bytes:
        if len(self._stored) > _COMPARED_BYTES:
            return b""
        return self._stored[thrift.read_struct(self._stored, last_field=4)[1] :]

    @cached_property
    def _parsed(self) -> tuple[Any, pa.Schema, bool]:
        with naming(self.file):
            patched = _hide_extensions(self._stored)
            hides = patched != self._stored
            reader = open_footer(patched, **reader_options(hides))
            return reader.metadata, reader.schema_arrow, hides

    @property
    def metadata(self) -> Any:
        """pyarrow's FileMetaData."""
        return self._parsed[0]

    @property
    def arrow_schema(self) -> pa.Schema:
        """The fields, with this file's metadata."""
        _, parsed, hides = self._parsed
        return reveal(parsed) if hides else parsed


def _group_rows(metadata: Any, leaves: int) -> list[int]:
    rows = []
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        if group.num_rows < 0 or group.num_columns != leaves:
            raise Damaged("a row group does not fit the schema")
        rows.append(group.num_rows)
    if sum(rows) >= 1 << 62:
        raise Damaged("it declares more than 2**62 rows")
    return rows


def reader_options(hides_extensions: bool) -> dict[str, bool]:
    """How pyarrow is to read a file's own pages."""
    return {"page_checksum_verification": True, "arrow_extensions_enabled": not hides_extensions}


def open_reader(source: Any, **options: Any) -> Any:
    """pyarrow's reader of `source`."""
    import pyarrow.parquet as pq

    reader = pq.ParquetReader()
    reader.open(source, pre_buffer=False, **options)
    return reader


def open_footer(footer: bytes, **options: Any) -> Any:
    """pyarrow's reader of a file with this footer and no pages."""
    file = b"".join([MAGIC, footer, len(footer).to_bytes(4, "little"), MAGIC])
    return open_reader(pa.BufferReader(file), **options)


def read_footer(file: StoredFile) -> bytes:
    """The bytes of a file's footer."""
    with file.open() as handle:
        return _read_tail(file, handle)


def _read_tail(file: StoredFile, handle: Handle) -> bytes:
    guess = min(file.size, 1 << (16 if file.is_remote else 13))
    tail = handle.read_at(guess, file.size - guess) if guess else b""
    if file.size < 12 or not tail.endswith(MAGIC):
        head = tail if guess == file.size else handle.read_at(8, 0)
        raise FileError(f"{file.path}: {_why_not_parquet(head, tail)}")
    size = int.from_bytes(tail[-8:-4], "little")
    if size > min(file.size - 12, MAX_FOOTER_BYTES):
        raise Damaged(
            f"its footer claims {size} bytes, past the file's size or the limit, {MAX_FOOTER_BYTES}"
        )
    if size + 8 > guess:
        tail = handle.read_at(size + 8 - guess, file.size - 8 - size) + tail
    return tail[-8 - size : -8]


def _why_not_parquet(head: bytes, tail: bytes) -> str:
    if not tail:
        return "the file is empty, so it is not Parquet; write it again or remove it"
    if head.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
        return "this is an Arrow IPC file, not Parquet; use scan_ipc or read_ipc"
    if tail.endswith(b"PARE"):
        return "this Parquet file is encrypted; decrypt it with pyarrow first"
    if head.startswith(MAGIC):
        return "this Parquet file is truncated (it has no footer); write or copy it again"
    return f"this is not a Parquet file: it begins with {head[:4]!r}, not {MAGIC!r}"


def _stored_schemas(footer: bytes) -> list[bytes]:
    """Every value that pyarrow could take for the Arrow schema."""
    count = footer.count(SCHEMA_KEY)
    if count == 0:
        return []
    # Decoding a whole footer in Python is slow. The usual one has the key once, in a plain pair.
    at = footer.find(b"\x18\x0c" + SCHEMA_KEY + b"\x18")
    if count == 1 and at >= 0:
        pair = thrift.read_struct(footer, at)[0]
        if pair.keys() == {1, 2} and member(pair, 2, bytes).startswith(b"/////"):
            return [pair[2]]
    pairs = member(thrift.read_struct(footer)[0], 5, list, [])
    return [member(pair, 2, bytes, b"") for pair in pairs if member(pair, 1, bytes) == SCHEMA_KEY]


def _hide_extensions(footer: bytes) -> bytes:
    for encoded in _stored_schemas(footer):
        try:
            message = base64.b64decode(encoded, validate=True)
        except binascii.Error:
            raise Damaged("its Arrow schema is not base64") from None
        if (hidden := hide(message)) != message:
            footer = footer.replace(encoded, base64.b64encode(hidden).ljust(len(encoded), b"="))
    return footer
