"""Many files as one table: their schemas unified by name, and their row groups end to end."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import pyarrow as pa

from ..memory.columns import RawType
from ..memory.columns.rawtype import member_field
from ..memory.columns.unify import unify
from ..memory.columns.withheld import read_schema
from ..memory.errors import ColumnError, DTypeError, FileError, ShapeError
from . import hive
from .column_source import ColumnSource
from .discovery import discover
from .ipc import IpcShard
from .ipc_source import IpcColumnSource
from .listing import fetch_all
from .parquet.shard import open_shards
from .parquet.source import ParquetColumnSource

Path = tuple[str, ...]


def open_dataset(source: Any, format: Literal["parquet", "ipc"], filesystem: Any = None) -> Dataset:
    """Find the files of a path, folder, glob, list or URI, and read their footers."""
    found = discover(source, format, filesystem)
    files = [file for file, _ in found]
    shards: Sequence[Any]
    if format == "parquet":
        shards = open_shards(files)
    else:
        shards = fetch_all(IpcShard, files, any(file.is_remote for file in files))
    if isinstance(source, str | os.PathLike) and "://" not in os.fsdecode(source):
        label = os.fsdecode(source)
    else:  # not the URI itself, which may hold a password
        label = files[0].path + (f" and {len(files) - 1} more files" if files[1:] else "")
    return Dataset(label, shards, hive.partition_texts(found))


class Dataset:
    """Shards as they were when scanned. It pickles, and then reads a footer only when needed.

    `zones` has the first row of each row group that is not empty, then the number of rows, and
    `groups` the shard, the group's number in it, and its first row there.
    """

    def __init__(
        self, label: str, shards: Sequence[Any], partitions: dict[str, list[str | None]]
    ) -> None:
        self.label, self.shards, self._partitions = label, shards, partitions
        self.zones = [0]
        self.groups: list[tuple[int, int, int]] = []
        # Shards mostly share a schema, so types are worked out once for each distinct one.
        self.schema_numbers: list[int] = []
        self._witnesses: list[tuple[str, bool]] = []  # a file of each, and whether it has rows
        numbers: dict[bytes, int] = {}
        last, key = None, b""
        for number, shard in enumerate(shards):
            first_row = 0
            for group, rows in enumerate(shard.group_rows):
                if rows:
                    self.groups.append((number, group, first_row))
                    self.zones.append(self.zones[-1] + rows)
                    first_row += rows
            if shard.fields is not last:
                last, key = shard.fields, shard.fields.serialize().to_pybytes()
            if key not in numbers:
                _check_names(shard)
                numbers[key] = len(numbers)
                self._witnesses.append((shard.file.path, False))
            if first_row and not self._witnesses[numbers[key]][1]:
                self._witnesses[numbers[key]] = (shard.file.path, True)
            self.schema_numbers.append(numbers[key])
        self._schema_bytes = list(numbers)
        self._metadata = shards[self.groups[0][0] if self.groups else 0].schema.metadata
        self.digest = self._digest()

    def _digest(self) -> bytes:
        files = [(shard.file.path, shard.file.size, shard.file.mtime_ns) for shard in self.shards]
        if any(mtime is None for _, _, mtime in files):
            return os.urandom(16)  # nothing shows that two scans saw the same version
        facts = (type(self.shards[0]), files, self.zones, self._schema_bytes, self._partitions)
        return hashlib.blake2b(ascii(facts).encode(), digest_size=16).digest()

    def __getstate__(self) -> dict[str, Any]:
        cached = ("schema", "_fields", "_filesystems", "_types")
        return {name: value for name, value in vars(self).items() if name not in cached}

    @cached_property
    def _filesystems(self) -> list[Any]:
        return list({id(s.file.filesystem): s.file.filesystem for s in self.shards}.values())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Dataset) or self.digest != other.digest:
            return False
        return self is other or self._filesystems == other._filesystems

    def __hash__(self) -> int:
        return hash(self.digest)

    @property
    def num_rows(self) -> int:
        """The rows of all files."""
        return self.zones[-1]

    @cached_property
    def _fields(self) -> list[dict[str, pa.Field]]:
        return [{field.name: field for field in read_schema(key)} for key in self._schema_bytes]

    @cached_property
    def schema(self) -> pa.Schema:
        """Every file's columns, then the hive keys. A column in conflict shows its first type."""
        names = dict.fromkeys(
            name for fields in (*self._fields, self._partitions) for name in fields
        )
        return pa.schema([self.types((name,))[1].field for name in names], self._metadata)

    def column(self, path: Path) -> ColumnSource:
        """A column, or a member of a struct column. Types in conflict raise only when used."""
        kind = IpcColumnSource if isinstance(self.shards[0], IpcShard) else ParquetColumnSource
        return kind(self, tuple(path))

    @cached_property
    def _types(self) -> dict[Path, tuple[list[RawType | None], RawType]]:
        return {}

    def types(self, path: Path) -> tuple[list[RawType | None], RawType]:
        """A column's type in each distinct schema, or None, and the type that holds them all."""
        if path not in self._types:
            stored = self._stored_types(path)
            self._types[path] = stored, self._shared_type(path, stored)
        return self._types[path]

    def _stored_types(self, path: Path) -> list[RawType | None]:
        types: list[RawType | None] = []
        for fields, (file, _) in zip(self._fields, self._witnesses, strict=True):
            field = fields.get(path[0])
            try:
                for name in path[1:]:
                    field = None if field is None else member_field(field, name)
            except ColumnError:
                field = None
            types.append(None if field is None else RawType(field, origin=file))
        return types

    def _shared_type(self, path: Path, types: list[RawType | None]) -> RawType:
        stored = list(zip(types, self._witnesses, strict=True))
        present = [dtype for dtype, _ in stored if dtype]
        if not present:
            values = self.partition_values(path)
            if values is None:
                raise ColumnError(f'{self.label} has no column "{".".join(path)}"')
            return RawType(pa.field(path[0], values.type), origin=self.label)
        # Writers guess the types of a file with no rows, so those count only if all are such.
        voters = [dtype for dtype, (_, has_rows) in stored if dtype and has_rows] or present
        try:
            field = unify(list(dict.fromkeys(voters)))
        except (DTypeError, ShapeError) as error:
            return RawType(voters[0].field, None, self.label, type(error)(*error.args))
        if any(dtype is None and has_rows for dtype, (_, has_rows) in stored):
            field = field.with_nullable(True)
        return RawType(field, origin=voters[0].origin if len(self.shards) == 1 else self.label)

    def partition_values(self, path: Path, as_text: bool = False) -> pa.Array | None:
        """Each shard's value of a hive key. None if `path` is no key."""
        texts = self._partitions.get(path[0]) if len(path) == 1 else None
        if texts is None:
            return None
        return hive.text_values(texts) if as_text else hive.typed_values(texts)


def _check_names(shard: Any) -> None:
    for name, count in Counter(shard.fields.names).items():
        if count > 1:
            raise FileError(
                f'{shard.file.path}: {count} columns are named "{name}", but a table needs '
                "distinct names; rename them with pyarrow first"
            )
