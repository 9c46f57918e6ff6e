"""Where a write goes: checked first, staged out of sight, then committed or aborted."""

from __future__ import annotations

import io
import itertools
import os
import posixpath
import secrets
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ...memory.buffers import format_bytes
from ...memory.errors import ArgumentError, ExistsError, FileError
from ..discovery import data_files, resolve
from . import appending, journal
from .groups import Group, regroup
from .ipc import IpcEncoder
from .parquet import ParquetEncoder
from .pipeline import encode_in_order
from .storage import LocalStorage, RemoteStorage, Storage, blaming

MODES = ("error", "overwrite", "append")
PART_BYTES = 256 << 20
_MAX_BUFFERED_BYTES = 384 << 20
_ENCODERS: dict[str, Any] = {"parquet": ParquetEncoder, "ipc": IpcEncoder}


@dataclass(frozen=True)
class Part:
    """A complete file in the staging folder."""

    number: int
    name: str
    rows: int
    size: int


def write(
    batches: Iterable[pa.RecordBatch],
    schema: pa.Schema,
    path: Any,
    *,
    format: str,
    mode: str | None = None,
    compression: str | None = "auto",
    filesystem: Any = None,
    memory_limit: int,
) -> None:
    """Stream batches into a file, or into a folder of parts if `path` names one.

    Whatever `batches` raises passes through, and leaves the old data as it was.
    """
    destination = Destination(
        schema,
        path,
        format=format,
        mode=mode,
        compression=compression,
        filesystem=filesystem,
        memory_limit=memory_limit,
    )
    with destination:
        destination.commit(destination.write_all(batches))


class Destination:
    """One write to a file or folder. It pickles, so other processes can write its parts.

    Making one checks the arguments and the data already there. Entering it makes the staging
    folder, and leaving it calls `abort`. In between, write the parts and `commit` them. A single
    file (`is_folder` is false) has one part, number 0.
    """

    def __init__(
        self,
        schema: pa.Schema,
        path: Any,
        *,
        format: str,
        mode: str | None = None,
        compression: str | None = "auto",
        filesystem: Any = None,
        memory_limit: int,
    ) -> None:
        self._function = f"write_{format}"
        self._format, self._encoder = format, _ENCODERS[format]
        self._group_bytes = max(self._encoder.group_bytes(memory_limit), 1)
        # A group in flight is held twice, as given and encoded, while one more is gathered.
        budget = min(memory_limit // 4, _MAX_BUFFERED_BYTES)
        self._max_in_flight = max((budget // self._group_bytes - 1) // 2, 1)
        # Serialized, because some extension types do not pickle.
        self._schema_bytes = schema.serialize().to_pybytes()
        self._compression = self._checked_compression(compression)
        if mode is not None and mode not in MODES:
            raise ArgumentError(f"{self._function}: mode must be one of {MODES}, got {mode!r}")
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise ArgumentError(f"{self._function}: needs a path or URI to write to, got {path!r}")
        self._shown = os.fspath(path)
        filesystem, path = resolve(path, filesystem)
        self._storage: Storage = LocalStorage() if filesystem is None else RemoteStorage(filesystem)
        self._token = secrets.token_hex(6)
        with self._blaming():
            self._path = os.path.realpath(path) if filesystem is None else path.rstrip("/")
            kind = self._storage.kind(self._path)
            self.is_folder = kind == "folder" or self._shown.endswith(("/", os.sep))
            self._mode = mode or ("error" if self.is_folder else "overwrite")
            self._stored_schema()
            if kind not in (None, "folder" if self.is_folder else "file"):
                needed = "folder" if self.is_folder else "regular file"
                raise self._error(f"it exists and is not a {needed}; choose another path")
            self._replaces = self._check_folder() if self.is_folder else self._check_file(kind)
        # A new local folder is built beside its place, so that one rename reveals it.
        inside = self.is_folder and (kind is not None or filesystem is not None)
        parent = self._path if inside else os.path.dirname(self._path)
        self._staging = journal.staging_path(parent, self._token)

    def __enter__(self) -> Destination:
        with self._blaming():
            self._storage.make_folder(self._staging)
        return self

    def __exit__(self, *exception: object) -> None:
        self.abort()

    @property
    def schema(self) -> pa.Schema:
        """The schema of every part."""
        return pa.ipc.read_schema(pa.py_buffer(self._schema_bytes))

    def write_part(self, number: int, batches: Iterable[pa.RecordBatch]) -> Part:
        """Stage one part. Each call makes its own file, and `commit` keeps one per number."""
        with self._blaming():
            if self._storage.filesystem is None and self._storage.kind(self._staging) is None:
                raise self._error(
                    f"this process cannot see {self._staging!r}; either the write is over, or "
                    "the path is not on a disk or object store that every worker shares"
                )
        return self._write_groups(number, self._groups(batches))

    def write_all(self, batches: Iterable[pa.RecordBatch]) -> list[Part]:
        """Stage a whole stream, starting a new part of a folder after every `PART_BYTES`."""
        groups = self._groups(batches)
        if not self.is_folder:
            return [self._write_groups(0, groups)]
        parts: list[Part] = []
        while first := list(itertools.islice(groups, 1)):
            parts.append(self._write_groups(len(parts), _one_part(first, groups)))
        return parts

    def commit(self, parts: Iterable[Part]) -> None:
        """Make the parts visible. They must be numbered from 0 without a gap, and all exist."""
        by_number = {part.number: part for part in parts}
        with self._blaming():
            sizes = self._storage.sizes(self._staging)
            for number in range(max(by_number, default=0) + 1):
                part = by_number.get(number)
                if part is None or sizes.get(part.name) != part.size:
                    raise self._error(f"part {number} is missing or cut short; nothing was changed")
            ordered = [by_number[number] for number in range(len(by_number))]
            if self.is_folder:
                self._commit_folder([part for part in ordered if part.rows] or ordered[:1])
            else:
                (part,) = ordered
                self._commit_file(part)
        self._storage.remove_tree(self._staging)

    def abort(self) -> None:
        """Remove what is staged. It does nothing once a commit has begun to change the folder."""
        with suppress(Exception):
            marker = journal.marker_path(self._path, self._token)
            if not self.is_folder or self._storage.kind(marker) is None:
                self._storage.remove_tree(self._staging)

    def _checked_compression(self, compression: Any) -> str:
        name = str(compression).lower().replace("uncompressed", "none")
        choices = ("auto", "none", *self._encoder.codecs)
        if name not in choices:
            raise ArgumentError(
                f"{self._function}: compression must be one of {choices}, got {compression!r}"
            )
        return name

    def _stored_schema(self) -> pa.Schema:
        """The schema as a reader will find it. Raises if the format cannot hold it."""
        file = io.BytesIO()
        self._encoder(file, self.schema, self._compression).finish()
        return self._encoder.read_schema(pa.BufferReader(file.getvalue()))

    def _check_file(self, kind: str | None) -> bool:
        """Whether there is a file to replace. Raises if the mode forbids writing."""
        if self._mode == "append":
            raise ArgumentError(
                f'{self._function}: mode="append" adds parts to a folder, but {self._shown!r} '
                'names a single file; end the path in "/"'
            )
        if kind is not None and self._mode == "error":
            raise self._exists_error()
        if kind and self._storage.filesystem is None and not os.access(self._path, os.W_OK):
            raise self._error("the file is read-only")
        return kind is not None

    def _check_folder(self) -> bool:
        """Whether there are parts to replace. Raises if the mode or the parts forbid writing."""
        return bool(self._checked_parts()) and self._mode == "overwrite"

    def _checked_parts(self) -> list[str]:
        """The folder's parts in natural order, once any interrupted commit is finished."""
        if self._storage.kind(self._path) is None:
            return []
        journal.recover(self._storage, self._path)
        files = data_files(self._storage.filesystem, self._path, self._format)
        names = [file.path[len(self._path) :].replace(os.sep, "/").lstrip("/") for file in files]
        if names and self._mode == "error":
            raise self._exists_error()
        if names and self._mode == "append":
            if "=" in posixpath.dirname(names[-1]):
                raise self._error("it has hive partitions; append to one partition's folder")
            with self._storage.open(files[-1].path) as file:
                reason = appending.misfit(self._encoder.read_schema(file), self._stored_schema())
            if reason is not None:
                raise self._error(f'{reason}; make them match, or pass mode="overwrite"')
        return names

    def _groups(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Group]:
        return regroup(batches, self.schema, self._group_bytes, self._encoder.max_group_rows)

    def _write_groups(self, number: int, groups: Iterable[Group]) -> Part:
        name = f".{number}-{secrets.token_hex(6)}.tmp"
        like = None if self.is_folder else self._path
        rows = 0

        def encode(group: Group) -> Any:
            with self._blaming():
                return group.rows, encoder.encode(group)

        def store(encoded: Any) -> None:
            nonlocal rows
            rows += encoded[0]
            with self._blaming():
                encoder.store(encoded[1])
                self._check_size(file.tell())

        stack = ExitStack()
        try:
            with self._blaming():
                path = f"{self._staging}/{name}"
                file = stack.enter_context(
                    self._storage.create(path, durable=self._replaces, like=like)
                )
                encoder = self._encoder(file, self.schema, self._compression)
            # Outside `_blaming`, since errors of the producer pass through unchanged.
            filled = (group for group in groups if group.rows)
            encode_in_order(filled, encode, store, self._max_in_flight)
            with self._blaming(), stack:
                encoder.finish()
                return Part(number, name, rows, file.tell())
        except BaseException as error:
            with suppress(Exception):
                stack.__exit__(type(error), error, error.__traceback__)
            raise

    def _check_size(self, size: int) -> None:
        most = self._storage.max_file_bytes
        if most is not None and size > most:
            raise self._error(
                f'one file can hold {format_bytes(most)} here; end the path in "/" to write parts'
            )

    def _commit_file(self, part: Part) -> None:
        staged = f"{self._staging}/{part.name}"
        if self._mode == "overwrite":
            self._storage.move(staged, self._path)
            return
        try:
            self._storage.move_if_absent(staged, self._path)
        except FileExistsError:
            raise self._exists_error() from None

    def _commit_folder(self, parts: list[Part]) -> None:
        inside = journal.staging_path(self._path, self._token)
        if self._staging != inside:
            if self._reveal_folder(self._part_names(parts, appending.FIRST_STEM)):
                return
            self._storage.move(self._staging, inside)
            self._staging = inside
        existing = self._checked_parts()
        appends = self._mode == "append"
        if appends and existing and not parts[0].rows:
            return
        moves = self._part_names(parts, appending.next_stem(existing if appends else []))
        removals = [] if appends else existing
        if len(moves) == 1 and not removals:
            ((staged, name),) = moves.items()
            self._storage.move(f"{self._staging}/{staged}", f"{self._path}/{name}")
        else:
            change = journal.Change(self._token, moves, removals)
            change.apply(self._storage, self._path, durable=bool(removals))

    def _part_names(self, parts: list[Part], stem: str) -> dict[str, str]:
        """The final name of each staged part. The token keeps simultaneous appends apart."""
        return {
            part.name: f"{stem}-{self._token}-{index:05}{self._encoder.suffix}"
            for index, part in enumerate(parts)
        }

    def _reveal_folder(self, names: dict[str, str]) -> bool:
        """Create the folder with one rename, or return False if someone else has created it."""
        whole = f"{self._staging}/.whole"
        moves = {f"{self._staging}/{staged}": f"{whole}/{name}" for staged, name in names.items()}
        self._storage.make_folder(whole)
        for staged, final in moves.items():
            self._storage.move(staged, final)
        try:
            self._storage.move(whole, self._path)
        except OSError:
            if self._storage.kind(self._path) != "folder":
                raise
            for staged, final in moves.items():
                self._storage.move(final, staged)
            return False
        return True

    def _blaming(self) -> AbstractContextManager[None]:
        return blaming(f"{self._function}: cannot write {self._shown!r}")

    def _error(self, cause: str) -> FileError:
        return FileError(f"{self._function}: cannot write {self._shown!r}: {cause}")

    def _exists_error(self) -> ExistsError:
        modes = 'mode="overwrite" or mode="append"' if self.is_folder else 'mode="overwrite"'
        return ExistsError(f"{self._function}: {self._shown!r} already holds data; pass {modes}")


def _one_part(first: list[Group], rest: Iterator[Group]) -> Iterator[Group]:
    """The groups of one part. The first is popped, so that it is not held for the whole part."""
    nbytes = first[0].nbytes
    yield first.pop()
    while nbytes < PART_BYTES and (group := next(rest, None)):
        nbytes += group.nbytes
        yield group
