"""The hidden folders where writes keep their files, and clearing those of killed processes."""

from __future__ import annotations

import itertools
import os
import platform
import posixpath
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ..discovery import INCOMPLETE_MARKER

_PREFIX = ".arrowtensor-"
# Writing many files into one folder must not take quadratic time.
_MAX_ENTRIES_SWEPT = 1000


def new_token() -> str:
    """What tells one write from all others. It starts with a hash of this machine's name."""
    return _machine() + secrets.token_hex(5)


def staging_path(folder: str, token: str) -> str:
    """Where the write with this token keeps its files until it commits."""
    return posixpath.join(folder, _PREFIX + token)


def marker_path(folder: str, token: str) -> str:
    """The file that makes scans raise while the write with this token changes the folder."""
    return f"{folder}/{INCOMPLETE_MARKER}-{token}"


@contextmanager
def claim(staging: str, *, wait: bool = True) -> Iterator[bool]:
    """Lock a local staging folder, and tell whether that worked. A dead process holds no lock."""
    with ExitStack() as stack:
        is_locked = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(staging, os.O_RDONLY | os.O_DIRECTORY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                is_locked = True
        yield is_locked


def sweep(folder: str) -> None:
    """Remove what killed writes left in a local folder.

    Only this machine's writes are judged, since locks on a network disk may not reach others.
    """
    with suppress(OSError), os.scandir(folder) as entries:
        ours = _PREFIX + _machine()
        for entry in itertools.islice(entries, _MAX_ENTRIES_SWEPT):
            if not entry.name.startswith(ours):
                continue
            marker = marker_path(folder, entry.name.removeprefix(_PREFIX))
            with claim(entry.path, wait=False) as is_abandoned:
                # An empty one may be about to be claimed, and a marked one is committed.
                if is_abandoned and os.listdir(entry.path) and not os.path.exists(marker):
                    shutil.rmtree(entry.path, ignore_errors=True)


def _machine() -> str:
    return f"{zlib.crc32(platform.node().encode()) >> 8:06x}"
