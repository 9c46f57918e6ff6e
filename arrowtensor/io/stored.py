"""A file as it was when it was scanned, and errors that name it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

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

    @contextmanager
    def open(self) -> Iterator[pa.NativeFile]:
        """The open file. Leaving the block checks that what was read is the scanned version."""
        with self.open_unchecked() as handle:
            yield handle
            self.check()

    @contextmanager
    def open_unchecked(self) -> Iterator[pa.NativeFile]:
        """The open file, for a caller that calls `check` after each read."""
        with naming(self):
            opener = self.filesystem.open_input_file if self.is_remote else pa.OSFile
            with opener(self.path) as handle:
                if handle.size() != self.size:
                    raise self._changed()
                try:
                    yield handle
                except (OSError, pa.ArrowException):
                    # A file that was rewritten under the reader looks damaged.
                    self.check()
                    raise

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


@contextmanager
def naming(file: StoredFile) -> Iterator[None]:
    """Turn the errors of pyarrow and the operating system into a FileError that names `file`."""
    try:
        yield
    except ArrowTensorError:
        raise
    except FileNotFoundError as error:
        raise FileError(f"{file.path}: the file is missing; restore it, or scan again") from error
    except (Damaged, UnicodeDecodeError) as error:
        raise FileError(f"{file.path}: the file is damaged: {error}") from error
    except (OSError, pa.ArrowException) as error:
        raise FileError(f"{file.path}: the file cannot be read: {error}") from error
