"""A file's footer: checked, and parsed so that no extension type's code ever sees it."""

from __future__ import annotations

import base64
import binascii
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ...memory.columns.withheld import hide, reveal
from ...memory.errors import ColumnError, FileError
from ..stored import Damaged, StoredFile
from . import thrift
from .chunk_metadata import ChunkRecords
from .thrift import member

MAX_FOOTER_BYTES = 1 << 29
MAX_SCHEMA_DEPTH = 96  # a list takes two levels
MAGIC = b"PAR1"

_SCHEMA_KEY = b"ARROW:schema"
_REQUIRED, _REPEATED = 0, 2


@dataclass(frozen=True)
class Leaf:
    """A column of the Parquet schema."""

    element: thrift.Struct
    path: tuple[bytes, ...]
    max_definition: int
    item_levels: tuple[int, ...]  # for each list, the definition level at which it has an item


@dataclass(frozen=True)
class Column:
    """A top-level field, or one inside structs, and the leaves that store it."""

    path: tuple[str, ...]
    type: pa.DataType
    leaves: range


class Footer:
    """The schema and row groups of one file."""

    def __init__(self, file: StoredFile) -> None:
        self._path = file.path
        with file.open() as handle:
            stored = _read_footer(file, handle)
            self.data_end = file.size - 8 - len(stored)
            self.leaves = _leaves(member(thrift.read_struct(stored, last_field=2)[0], 2, list))
            patched = _hide_extensions(stored)
            self.hides_extensions = patched != stored
            framed = MAGIC + patched + len(stored).to_bytes(4, "little") + MAGIC
            self.metadata: Any = None
            reader = self.open_reader(pa.BufferReader(framed))
            self.metadata, self.schema = reader.metadata, reader.schema_arrow
            self.is_from_duckdb = self.metadata.created_by.startswith("DuckDB")
            # The sort orders are the last field: a list of unions, each of one empty struct.
            self.declares_sort_orders = stored[-4:] in (b"\x1c\0\0\0", b"\x2c\0\0\0")
            if self.hides_extensions:
                self.schema = reveal(self.schema)
            groups = map(self.metadata.row_group, range(self.metadata.num_row_groups))
            sizes = [(group.num_rows, group.num_columns) for group in groups]
            self.group_rows = [rows for rows, _ in sizes]
            if any(rows < 0 or columns != len(self.leaves) for rows, columns in sizes):
                raise Damaged("a row group does not fit the schema")
            if sum(self.group_rows) >= 1 << 62:
                raise Damaged("it declares more than 2**62 rows")
            self.records = ChunkRecords(stored, len(sizes))
            self._columns: dict[tuple[str, ...], Column] = {}
            if sum(_count_leaves(field.type) for field in self.schema) != len(self.leaves):
                raise Damaged("its Arrow schema does not fit its Parquet schema")
            self._add_columns((), self.schema, 0)

    def open_reader(self, source: Any, **options: Any) -> Any:
        """pyarrow's reader of `source` under this footer."""
        from pyarrow.parquet import ParquetReader

        reader = ParquetReader()
        reader.open(
            source,
            metadata=self.metadata,
            pre_buffer=False,
            page_checksum_verification=True,
            arrow_extensions_enabled=not self.hides_extensions,
            **options,
        )
        return reader

    def column(self, path: tuple[str, ...]) -> Column:
        """The column at a path of names."""
        if path not in self._columns:
            raise ColumnError(f"{self._path}: there is no column {'.'.join(path)!r}")
        return self._columns[path]

    def _add_columns(self, parent: tuple[str, ...], fields: Any, leaf: int) -> None:
        for field in fields:
            path, leaves = (*parent, field.name), range(leaf, leaf + _count_leaves(field.type))
            if path not in self._columns:
                self._columns[path] = Column(path, field.type, leaves)
                if pa.types.is_struct(field.type):
                    self._add_columns(path, field.type, leaf)
            leaf = leaves.stop


def _read_footer(file: StoredFile, handle: pa.NativeFile) -> bytes:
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


def _leaves(elements: list[thrift.Struct]) -> list[Leaf]:
    """Walk the flattened schema tree. pyarrow's own walk recurses, so depth is checked first."""
    if not elements:
        raise Damaged("it has no schema")
    leaves = []
    # For each open group: the children still to come, its definition level, lists and path.
    groups: list[list[Any]] = [[member(elements[0], 5, int, 0), 0, (), ()]]
    for element in elements[1:]:
        while groups and not groups[-1][0]:
            groups.pop()
        if not groups:
            raise Damaged("its schema has fields outside the root")
        groups[-1][0] -= 1
        _, level, item_levels, path = groups[-1]
        path = (*path, member(element, 4, bytes))
        repetition = member(element, 3, int, _REQUIRED)
        if repetition > _REPEATED:
            raise Damaged("a field is neither required, optional nor repeated")
        level += repetition != _REQUIRED
        if repetition == _REPEATED:
            item_levels = (*item_levels, level)
        children = member(element, 5, int, 0)
        if children > len(elements):
            raise Damaged("a group claims more fields than the schema has")
        if children or 1 not in element:
            groups.append([children, level, item_levels, path])
        else:
            leaves.append(Leaf(element, path, level, item_levels))
        if len(groups) > MAX_SCHEMA_DEPTH:
            raise Damaged(f"its schema nests deeper than the limit of {MAX_SCHEMA_DEPTH} levels")
    if any(group[0] for group in groups):
        raise Damaged("its schema is cut short")
    return leaves


def _count_leaves(type_: pa.DataType) -> int:
    type_ = getattr(type_, "storage_type", type_)
    if not pa.types.is_nested(type_) and not type_.num_fields:
        return 1
    return sum(_count_leaves(type_.field(i).type) for i in range(type_.num_fields))


def _stored_schemas(footer: bytes) -> list[bytes]:
    """Every value that pyarrow could take for the Arrow schema."""
    count = footer.count(_SCHEMA_KEY)
    if count == 0:
        return []
    # Decoding a whole footer in Python is slow. The usual one has the key once, in a plain pair.
    at = footer.find(b"\x18\x0c" + _SCHEMA_KEY + b"\x18")
    if count == 1 and at >= 0:
        pair = thrift.read_struct(footer, at)[0]
        if pair.keys() == {1, 2} and member(pair, 2, bytes).startswith(b"/////"):
            return [pair[2]]
    pairs = member(thrift.read_struct(footer)[0], 5, list, [])
    return [member(pair, 2, bytes, b"") for pair in pairs if member(pair, 1, bytes) == _SCHEMA_KEY]


def _hide_extensions(footer: bytes) -> bytes:
    for encoded in _stored_schemas(footer):
        try:
            message = base64.b64decode(encoded, validate=True)
        except binascii.Error:
            raise Damaged("its Arrow schema is not base64") from None
        if (hidden := hide(message)) != message:
            footer = footer.replace(encoded, base64.b64encode(hidden).ljust(len(encoded), b"="))
    return footer
