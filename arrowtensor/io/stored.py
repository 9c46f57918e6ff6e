"""A file as it was when it was scanned, and errors that name it."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pyarrow as pa

from ..memory.errors import ArrowTensorError, FileError


@dataclass(frozen=True)
class StoredFile:
    """One version of a file. `filesystem` is pyarrow's, or None for an absolute local path."""

    filesystem: Any = field(hash=False)
    path: str
    size: int
    mtime_ns: int | None

    @property
    def is_remote(self) -> bool:
        """Whether each read is a request, so that reads should be few and large."""
        return self.filesystem is not None

    def open(self) -> _Opened:
        """The open file. Leaving the block checks that what was read is the scanned version."""
        return _Opened(self, is_checked=True)

    def open_unchecked(self) -> _Opened:
        """The open file, for a caller that calls `check` after each read."""
        return _Opened(self, is_checked=False)

    def check(self) -> None:
        """Raise FileError unless the path still holds the version that was scanned."""
        if self.is_remote:
            info = self.filesystem.get_file_info(self.path)
            if not info.is_file:
                raise FileNotFoundError(self.path)
            size, is_same_time = info.size, _same_time(info.mtime_ns, self.mtime_ns)
        else:
            status = os.stat(self.path)
            size, is_same_time = status.st_size, status.st_mtime_ns == self.mtime_ns
        if size != self.size or not is_same_time:
            raise self._changed()

    def _changed(self) -> FileError:
        return FileError(f"{self.path}: the file changed since it was scanned; scan it again")


def _same_time(found: int | None, scanned: int | None) -> bool:
    """A store's listing can give milliseconds, where its answer about one object gives seconds."""
    if found is None or scanned is None:
        return True
    return found in (scanned, scanned - scanned % 10**9)


class Damaged(OSError):
    """Bytes that break their format's rules. `naming` adds the file's name."""


# These two are entered for every small file, and a class costs a fraction of `contextmanager`.
class naming:
    """Turn the errors of pyarrow and the operating system into a FileError that names `file`."""

    def __init__(self, file: StoredFile) -> None:
        self._file = file

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if error is None or isinstance(error, ArrowTensorError):
            return
        path = self._file.path
        if isinstance(error, FileNotFoundError):
            raise FileError(f"{path}: the file is missing; restore it, or scan again") from error
        if isinstance(error, Damaged | UnicodeDecodeError):
            raise FileError(f"{path}: the file is damaged: {error}") from error
        if isinstance(error, OSError | pa.ArrowException):
            raise FileError(f"{path}: the file cannot be read: {error}") from error


def _seek_and_read(descriptor: int, size: int, offset: int) -> bytes:
    os.lseek(descriptor, offset, os.SEEK_SET)
    return os.read(descriptor, size)


class LocalFile:
    """A file to read at offsets. It takes fewer system calls than Python's or pyarrow's."""

    def __init__(self, path: str) -> None:
        self._descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        # `read_at(size, offset)` gives fewer bytes only at the end of the file.
        pread = getattr(os, "pread", _seek_and_read)
        self.read_at: Callable[[int, int], bytes] = functools.partial(pread, self._descriptor)

    def scatter(self, buffers: Sequence[memoryview], offset: int) -> int:
        """Fill the buffers in turn with the bytes from `offset` on. Gives how many there were."""
        if hasattr(os, "preadv") and sum(map(len, buffers)) < 1 << 30:
            return os.preadv(self._descriptor, buffers, offset)
        with open(self._descriptor, "rb", closefd=False) as file:
            file.seek(offset)
            return sum(map(file.readinto, buffers))

    def close(self) -> None:
        os.close(self._descriptor)


Handle: TypeAlias = LocalFile | pa.NativeFile


def read_into(handle: Handle, buffer: memoryview, offset: int) -> int:
    """Fill a buffer with the bytes from `offset` on. Gives how many there were."""
    if isinstance(handle, LocalFile):
        return handle.scatter([buffer], offset)
    handle.seek(offset)
    return handle.readinto(buffer)


class _Opened:
    def __init__(self, file: StoredFile, is_checked: bool) -> None:
        self._file, self._is_checked, self._naming = file, is_checked, naming(file)

    def __enter__(self) -> Handle:
        file = self._file
        with self._naming:
            if not file.is_remote:
                self._handle: Any = LocalFile(file.path)
                return self._handle
            self._handle = file.filesystem.open_input_file(file.path)
            if self._handle.size() != file.size:
                self._handle.close()
                raise file._changed()
        return self._handle

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        with self._naming:
            self._handle.close()
            # A file that was rewritten under the reader looks damaged.
            if (
                isinstance(error, FileError | OSError | pa.ArrowException)
                if error
                else self._is_checked
            ):
                self._file.check()
        self._naming.__exit__(kind, error, traceback)
