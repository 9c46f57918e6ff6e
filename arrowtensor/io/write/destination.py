"""Where a write goes: checked first, staged out of sight, then committed or aborted."""

from __future__ import annotations

import itertools
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from typing import Any, Literal

import pyarrow as pa

from ...memory.errors import ArgumentError, ExistsError, FileError
from ..dataset import open_dataset
from ..discovery import resolve
from . import appending, journal, staging
from .groups import Group
from .parts import Part, PartWriter
from .storage import LocalStorage, RemoteStorage, Storage, blaming

MODES = ("error", "overwrite", "append")
PART_BYTES = 256 << 20


def write(
    batches: Iterable[pa.RecordBatch],
    schema: pa.Schema,
    path: Any,
    *,
    format: Literal["parquet", "ipc"],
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
        format: Literal["parquet", "ipc"],
        mode: str | None = None,
        compression: str | None = "auto",
        filesystem: Any = None,
        memory_limit: int,
    ) -> None:
        self._function, self._format = f"write_{format}", format
        if mode is not None and mode not in MODES:
            raise ArgumentError(f"{self._function}: mode must be one of {MODES}, got {mode!r}")
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise ArgumentError(f"{self._function}: needs a path or URI to write to, got {path!r}")
        self._shown = _without_secrets(os.fspath(path))
        self._failure = f"{self._function}: cannot write {self._shown!r}"
        self._writer = PartWriter(schema, format, compression, memory_limit, self._failure)
        with blaming(self._failure):
            self._writer.check_schema()
            filesystem, path = resolve(path, filesystem)
            self._is_local = filesystem is None
            self._storage: Storage = LocalStorage() if self._is_local else RemoteStorage(filesystem)
            self._path = os.path.realpath(path) if self._is_local else path.rstrip("/")
            kind = self._storage.kind(self._path)
            self.is_folder = kind == "folder" or self._shown.endswith(("/", os.sep))
            self._mode = mode or ("error" if self.is_folder else "overwrite")
            if not self.is_folder:
                self._check_file(kind)
            elif kind not in (None, "folder"):
                raise self._error("it exists and is not a folder; choose another path")
            with self._folder_lock():
                has_parts = self.is_folder and bool(self._checked_parts())
        self._removes_parts = has_parts and self._mode == "overwrite"
        # A new local folder is built beside its place, so that one rename reveals it.
        inside = self.is_folder and (kind is not None or not self._is_local)
        self._token = staging.new_token(self._is_local)
        parent = self._path if inside else os.path.dirname(self._path)
        self._staging = staging.staging_path(parent, self._token)
        self._cleanup = ExitStack()

    @property
    def schema(self) -> pa.Schema:
        """The columns that every batch must have."""
        return self._writer.schema

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_cleanup": ExitStack()}

    def __enter__(self) -> Destination:
        with blaming(self._failure), ExitStack() as cleanup:
            cleanup.callback(self.abort)
            self._storage.make_folder(self._staging)
            if self._is_local:
                cleanup.enter_context(staging.claim(self._staging))
                staging.sweep(os.path.dirname(self._staging))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def write_part(self, number: int, batches: Iterable[pa.RecordBatch]) -> Part:
        """Stage one part. Each call makes its own file, and `commit` keeps one per number."""
        with blaming(self._failure):
            if self._is_local and self._storage.kind(self._staging) is None:
                raise self._error(
                    f"this process cannot see {self._staging!r}; either the write is over, or "
                    "the path is not on a disk or object store that every worker shares"
                )
        return self._write_groups(number, self._writer.groups(batches))

    def write_all(self, batches: Iterable[pa.RecordBatch]) -> list[Part]:
        """Stage a whole stream, starting a new part of a folder after every `PART_BYTES`."""
        groups = self._writer.groups(batches)
        if not self.is_folder:
            return [self._write_groups(0, groups)]
        parts: list[Part] = []
        while first := list(itertools.islice(groups, 1)):
            parts.append(self._write_groups(len(parts), _one_part(first, groups)))
        return parts

    def commit(self, parts: Iterable[Part]) -> None:
        """Make the parts visible. They must be numbered from 0 without a gap, and all exist."""
        by_number = {part.number: part for part in parts}
        with blaming(self._failure):
            sizes = self._storage.sizes(self._staging)
            for number in range(max(by_number, default=0) + 1):
                part = by_number.get(number)
                if part is None or sizes.get(part.name) != part.size:
                    raise self._error(
                        f"part {number} is missing or cut short; nothing was changed. On a "
                        "cluster, write to a disk or object store that every worker shares"
                    )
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
            marker = staging.marker_path(self._path, self._token)
            if not self.is_folder or self._storage.kind(marker) is None:
                self._storage.remove_tree(self._staging)

    def _folder_lock(self) -> AbstractContextManager[object]:
        """Keeps other local writes from changing the folder between a look at it and a change."""
        return staging.claim(self._path) if self._is_local and self.is_folder else nullcontext()

    def _check_file(self, kind: str | None) -> None:
        if self._mode == "append":
            raise ArgumentError(
                f'{self._function}: mode="append" adds parts to a folder, but {self._shown!r} '
                'names a single file; end the path in "/"'
            )
        if kind is None:
            return
        if kind != "file":
            raise self._error("it exists and is not a regular file; choose another path")
        if self._mode == "error":
            raise self._exists_error()
        if self._is_local and not os.access(self._path, os.W_OK):
            raise self._error("the file is read-only")

    def _checked_parts(self) -> list[str]:
        """The folder's parts in natural order, once any interrupted commit is settled."""
        if self._storage.kind(self._path) is None:
            return []
        journal.recover(self._storage, self._path)
        names = journal.part_names(self._storage, self._path, self._format)
        subfolders = {posixpath.dirname(name) for name in names} - {""}
        if self._mode == "overwrite" and subfolders:
            # A marker left in a partition would outlive the overwrite, and make scans raise.
            for subfolder in subfolders:
                journal.recover(self._storage, f"{self._path}/{subfolder}")
            names = journal.part_names(self._storage, self._path, self._format)
        if names and self._mode == "error":
            raise self._exists_error()
        if names and self._mode == "append":
            if any("=" in subfolder for subfolder in subfolders):
                raise self._error("it has hive partitions; append to one partition's folder")
            for name in dict.fromkeys([names[0], names[-1]]):
                part = open_dataset(f"{self._path}/{name}", self._format, self._storage.filesystem)
                if reason := appending.misfit(part, self._writer.schema):
                    raise self._error(f'{reason}; make them match, or pass mode="overwrite"')
        return names

    def _write_groups(self, number: int, groups: Iterable[Group]) -> Part:
        like = None if self.is_folder else self._path
        return self._writer.write(
            self._storage, self._staging, number, groups, durable=self._removes_parts, like=like
        )

    def _commit_file(self, part: Part) -> None:
        staged = f"{self._staging}/{part.name}"
        if self._mode == "overwrite":
            # No fsync: it is slow, and a rename alone is safe from all but a power cut.
            self._storage.move(staged, self._path)
            return
        try:
            self._storage.move_if_absent(staged, self._path)
        except FileExistsError:
            raise self._exists_error() from None

    def _commit_folder(self, parts: list[Part]) -> None:
        inside = staging.staging_path(self._path, self._token)
        if self._staging != inside:
            if self._reveal_folder(self._final_names(parts, appending.FIRST_STEM)):
                return
            self._storage.move(self._staging, inside)
            self._staging = inside
        with self._folder_lock():
            self._change_folder(parts)

    def _change_folder(self, parts: list[Part]) -> None:
        existing = self._checked_parts()
        appends = self._mode == "append"
        if appends and existing and not parts[0].rows:
            return
        moves = self._final_names(parts, appending.next_stem(existing if appends else []))
        removals = [] if appends else journal.removable(self._storage, self._path, existing)
        if len(moves) == 1 and not removals:
            ((staged, name),) = moves.items()
            self._storage.move(f"{self._staging}/{staged}", f"{self._path}/{name}")
        else:
            change = journal.Change(self._token, self._format, moves, removals)
            change.apply(self._storage, self._path, durable=bool(removals))

    def _final_names(self, parts: list[Part], stem: str) -> dict[str, str]:
        """The final name of each staged part. The token keeps simultaneous appends apart."""
        return {
            part.name: f"{stem}-{self._token}-{index:05}{self._writer.encoder.suffix}"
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

    def _error(self, cause: str) -> FileError:
        return FileError(f"{self._failure}: {cause}")

    def _exists_error(self) -> ExistsError:
        modes = 'mode="overwrite" or mode="append"' if self.is_folder else 'mode="overwrite"'
        return ExistsError(f"{self._function}: {self._shown!r} already holds data; pass {modes}")


def _without_secrets(path: str) -> str:
    """A URI without its keys and options, for messages."""
    return re.sub(r"^(\w[\w+.-]+://)(?:[^/:@]*:[^@]*@)?([^?]*).*", r"\1\2", path)


def _one_part(first: list[Group], rest: Iterator[Group]) -> Iterator[Group]:
    """The groups of one part. The first is popped, so that it is not held for the whole part."""
    nbytes = first[0].nbytes
    yield first.pop()
    while nbytes < PART_BYTES and (group := next(rest, None)):
        nbytes += group.nbytes
        yield group
