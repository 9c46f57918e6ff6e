"""The few file operations that a write needs, on the local disk and on any other filesystem."""

from __future__ import annotations

import errno
import glob
import os
import shutil
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from typing import IO, Any, Literal

import pyarrow as pa

from ...memory.errors import ArrowTensorError, FileError

Kind = Literal["file", "folder", "other"] | None

# pyarrow renames an S3 object with a single CopyObject request, which S3 refuses past this size.
S3_MAX_FILE_BYTES = 5 << 30
_SYNC_SECONDS = 0.01
_REMOVALS = 10


@contextmanager
def blaming(action: str) -> Iterator[None]:
    """Report a failure of the filesystem or the encoder as a FileError that starts so."""
    try:
        yield
    except (ArrowTensorError, MemoryError):
        raise
    except Exception as cause:
        # fsspec filesystems raise their client's own exception classes.
        error = FileError(f"{action}: {cause}")
        error.errno = getattr(cause, "errno", None)
        raise error from cause


@contextmanager
def _syncing(file: IO[bytes]) -> Iterator[None]:
    """Sync a file while it is written, which leaves little to wait for at the end."""
    stopped = threading.Event()

    def keep_syncing() -> None:
        while not stopped.wait(_SYNC_SECONDS):
            os.fsync(file.fileno())

    # A thread of its own, since waiting for the disk should not take a core from the pool.
    with ThreadPoolExecutor(1) as thread:
        try:
            syncer = thread.submit(keep_syncing)
            yield
        finally:
            stopped.set()
    syncer.result()
    file.flush()
    os.fsync(file.fileno())


class LocalStorage:
    """The local disk, where renames are atomic and files have permissions."""

    filesystem = None
    max_file_bytes = None

    def kind(self, path: str) -> Kind:
        if not os.path.lexists(path):
            return None
        return "folder" if os.path.isdir(path) else "file" if os.path.isfile(path) else "other"

    def sizes(self, folder: str) -> dict[str, int]:
        """The size of each entry of a folder, by name."""
        with os.scandir(folder) as entries:
            return {entry.name: entry.stat().st_size for entry in entries}

    def names(self, folder: str) -> list[str]:
        return os.listdir(folder)

    def make_folder(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def is_link(self, path: str) -> bool:
        return os.path.islink(path)

    def open(self, path: str) -> Any:
        return pa.OSFile(path)

    @contextmanager
    def create(self, path: str, *, durable: bool, like: str | None = None) -> Iterator[IO[bytes]]:
        """A new file, with the permissions of `like`. A durable one survives a power cut."""
        with open(path, "xb") as file:
            if like is not None:
                with suppress(FileNotFoundError):
                    shutil.copymode(like, path)
            with _syncing(file) if durable else nullcontext():
                yield file

    def move(self, source: str, target: str) -> None:
        os.replace(source, target)

    def move_if_absent(self, source: str, target: str) -> None:
        """Move a file, or raise FileExistsError. Of two racing calls, one raises."""
        try:
            os.link(source, target)
        except OSError:
            if os.path.lexists(target):
                raise FileExistsError(errno.EEXIST, "the file exists", target) from None
            # Some filesystems have no hard links.
            os.replace(source, target)

    def sync_folder(self, path: str) -> None:
        """Make the renames into a folder survive a power cut, where folders can be synced."""
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def remove(self, path: str) -> None:
        os.remove(path)

    def remove_if_empty(self, folder: str) -> None:
        with suppress(OSError):
            os.rmdir(folder)

    def remove_tree(self, path: str) -> None:
        # A cluster's task that is being stopped may still add its file, until the folder is gone.
        for _ in range(_REMOVALS):
            shutil.rmtree(path, ignore_errors=True)
            if not os.path.lexists(path):
                return


class RemoteStorage:
    """A pyarrow filesystem. On an object store a move is a copy, atomic for one object only."""

    def __init__(self, filesystem: Any) -> None:
        self.filesystem = filesystem
        self.max_file_bytes = S3_MAX_FILE_BYTES if filesystem.type_name == "s3" else None

    def kind(self, path: str) -> Kind:
        kinds: dict[str, Kind] = {"File": "file", "Directory": "folder", "NotFound": None}
        return kinds.get(self.filesystem.get_file_info(path).type.name, "other")

    def sizes(self, folder: str) -> dict[str, int]:
        """The size of each entry of a folder, by name."""
        from pyarrow.fs import FileSelector

        entries = self.filesystem.get_file_info(FileSelector(folder, allow_not_found=True))
        return {entry.base_name: entry.size for entry in entries}

    def names(self, folder: str) -> list[str]:
        return list(self.sizes(folder))

    def make_folder(self, path: str) -> None:
        self.filesystem.create_dir(path)

    def is_link(self, path: str) -> bool:
        return False

    def open(self, path: str) -> Any:
        return self.filesystem.open_input_file(path)

    @contextmanager
    def create(self, path: str, *, durable: bool, like: str | None = None) -> Iterator[IO[bytes]]:
        """A new file. Closing it stores even half a file, so only staging names come here."""
        with self.filesystem.open_output_stream(path, compression=None) as file:
            yield file

    def move(self, source: str, target: str) -> None:
        if fsspec := self._globbing(source + target):
            fsspec.cp_file(source, target)
            fsspec.rm_file(source)
        else:
            self.filesystem.move(source, target)

    def move_if_absent(self, source: str, target: str) -> None:
        """Move a file, or raise FileExistsError. pyarrow has no way to do both in one step."""
        if self.kind(target) is not None:
            raise FileExistsError(errno.EEXIST, "the file exists", target)
        self.move(source, target)

    def sync_folder(self, path: str) -> None:
        """A store has made a change durable by the time it reports success."""

    def remove(self, path: str) -> None:
        if fsspec := self._globbing(path):
            fsspec.rm_file(path)
        else:
            self.filesystem.delete_file(path)

    def remove_if_empty(self, folder: str) -> None:
        """Folders are left: deleting one here would take a file that has just arrived with it."""

    def remove_tree(self, path: str) -> None:
        with suppress(Exception):
            if fsspec := self._globbing(path):
                for file in fsspec.find(path):
                    fsspec.rm_file(file)
                fsspec.rmdir(path)
            else:
                self.filesystem.delete_dir(path)

    def _globbing(self, path: str) -> Any:
        """The fsspec filesystem, if its `mv` and `rm` would take this path for a pattern."""
        handler = getattr(self.filesystem, "handler", None)
        return getattr(handler, "fs", None) if glob.escape(path) != path else None


Storage = LocalStorage | RemoteStorage
