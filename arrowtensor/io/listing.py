"""Folder listings that look the same on a local disk and on any pyarrow filesystem."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from ..memory.errors import FileError
from .stored import StoredFile

T = TypeVar("T")
_CONCURRENT_REQUESTS = 16


def fetch_all(function: Callable[[Any], T], items: Sequence[Any], is_remote: bool) -> list[T]:
    """`function` of each item. Remote calls mostly wait, so many run at once."""
    if not is_remote or len(items) < 2:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(_CONCURRENT_REQUESTS, "arrowtensor-scan")
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


class Entry(NamedTuple):
    """A file or folder. `size` is None for what is neither, such as a pipe or a broken link."""

    path: str
    name: str
    is_folder: bool
    size: int | None
    mtime_ns: int | None
    is_link: bool = False


class Listing:
    """Lists each folder once. `filesystem` is pyarrow's, or None for the local disk."""

    def __init__(self, filesystem: Any) -> None:
        self.filesystem = filesystem
        self._children: dict[str, list[Entry]] = {}

    def entry(self, path: str) -> Entry | None:
        """What is at `path`, if anything."""
        with _naming(path):
            if self.filesystem is None:
                return _local_entry(path) if os.path.lexists(path) else None
            from pyarrow.fs import FileType

            info = self.filesystem.get_file_info(path)
            return None if info.type == FileType.NotFound else _remote_entry(info)

    def children(self, folder: str, deep: bool) -> list[Entry]:
        """What is in a folder. With `deep`, one remote request also lists all that is below."""
        if folder not in self._children:
            with _naming(folder):
                if self.filesystem is None:
                    with os.scandir(folder) as found:
                        entries = [_local_entry(item.path, item.is_symlink()) for item in found]
                    self._children[folder] = entries
                else:
                    self._list_remote(folder, deep)
        return self._children[folder]

    def _list_remote(self, folder: str, deep: bool) -> None:
        from pyarrow.fs import FileSelector

        prefix = folder.strip("/")
        found: dict[str, dict[str, Entry]] = {folder: {}}
        for info in self.filesystem.get_file_info(FileSelector(folder, recursive=deep)):
            # Paths are rebuilt from `folder`, since filesystems differ on a leading slash, and an
            # object store need not list the folders between.
            names = info.path.strip("/").removeprefix(prefix).strip("/").split("/")
            parent = folder
            for depth, name in enumerate(filter(None, names), 1):
                path = f"{parent.rstrip('/')}/{name}" if parent else name
                entry = Entry(path, name, True, None, None)
                if depth == len(names):
                    entry = _remote_entry(info)._replace(path=path, name=name)
                # An empty object may stand in for a folder of the same name.
                if entry.is_folder or name not in found[parent]:
                    found[parent][name] = entry
                if entry.is_folder and deep:
                    found.setdefault(path, {})
                parent = path
        self._children.update({path: list(entries.values()) for path, entries in found.items()})

    def named(self, prefix: str) -> list[Entry]:
        """What was listed so far under a name that begins with `prefix`."""
        listed = (entry for entries in self._children.values() for entry in entries)
        return [entry for entry in listed if entry.name.startswith(prefix)]

    def identity(self, folder: str) -> Hashable:
        """Equal for two paths of one folder."""
        if self.filesystem is not None:
            return folder
        with _naming(folder):
            status = os.stat(folder)
        return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(folder)

    def file(self, entry: Entry) -> StoredFile:
        """A listed file, to be read."""
        if entry.size is None:
            raise FileError(
                f"{entry.path}: this is a broken link, a pipe or a device, or it was just removed; "
                "a scan needs a regular file"
            )
        return StoredFile(self.filesystem, entry.path, entry.size, entry.mtime_ns)


def _local_entry(path: str, is_link: bool = False) -> Entry:
    name = os.path.basename(path)
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return Entry(path, name, False, None, None)
    size = status.st_size if stat.S_ISREG(status.st_mode) else None
    return Entry(path, name, stat.S_ISDIR(status.st_mode), size, status.st_mtime_ns, is_link)


def _remote_entry(info: Any) -> Entry:
    return Entry(info.path, info.base_name, not info.is_file, info.size, info.mtime_ns)


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise FileError(f"{path}: it cannot be listed: {error}") from error
