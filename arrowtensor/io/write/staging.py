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


def new_token(is_local: bool) -> str:
    """What tells one write from all others. A local one starts with a hash of the host's name."""
    return _machine() + secrets.token_hex(5) if is_local else secrets.token_hex(8)


def staging_path(folder: str, token: str) -> str:
    """Where the write with this token keeps its files until it commits."""
    return posixpath.join(folder, _PREFIX + token)


def marker_path(folder: str, token: str) -> str:
    """The file that makes scans raise while the write with this token changes the folder."""
    return f"{folder}/{INCOMPLETE_MARKER}-{token}"


@contextmanager
def claim(folder: str, *, wait: bool = True) -> Iterator[bool]:
    """Lock a local folder, and tell whether that worked. A dead process holds no lock."""
    with ExitStack() as stack:
        is_locked = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                # Closing alone would leave the lock with any process forked meanwhile.
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
                is_locked = True
        yield is_locked


@contextmanager
def take_over(folder: str, token: str) -> Iterator[bool]:
    """Claim the staging folder of a local write that has ended, and tell whether it has.

    Only this machine's writes are judged, since locks on a network disk may not reach others.
    """
    with ExitStack() as stack:
        staging = staging_path(folder, token)
        yield token.startswith(_machine()) and stack.enter_context(claim(staging, wait=False))


def sweep(folder: str) -> None:
    """Remove what killed writes left in a local folder."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in itertools.islice(entries, _MAX_ENTRIES_SWEPT):
            if not entry.name.startswith(_PREFIX):
                continue
            token = entry.name.removeprefix(_PREFIX)
            marker = marker_path(folder, token)
            with take_over(folder, token) as is_abandoned:
                # An empty one may be about to be claimed, and a marked one is the journal's.
                if is_abandoned and os.listdir(entry.path) and not os.path.exists(marker):
                    shutil.rmtree(entry.path, ignore_errors=True)


def _machine() -> str:
    return f"{zlib.crc32(platform.node().encode()) >> 8:06x}"
