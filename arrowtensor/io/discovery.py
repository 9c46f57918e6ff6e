"""From what a user names (a file, folder, glob, list or URI) to the data files it stands for."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from urllib.parse import quote

import pyarrow as pa

from ..memory.errors import ArgumentError, FileError
from .listing import Entry, Listing, fetch_all
from .stored import StoredFile

INCOMPLETE_MARKER = "_arrowtensor_incomplete"

_SUFFIXES = {
    "parquet": (".parquet", ".parq", ".pq"),
    "ipc": (".arrow", ".arrows", ".feather", ".ipc"),
}
_MAGIC = {"parquet": (b"PAR1", b"PARE"), "ipc": (b"ARROW1", b"\xff\xff\xff\xff")}
# Notes, checksums and leftovers. The last are the copies that Hugging Face's `map` leaves.
_NOT_DATA = re.compile(
    r".*(\.(crc|md5|sha\d+|jsonl?|ya?ml|md|txt|csv|log|html|png|jpe?g|npy|py"
    r"|te?mp|bak|backup|old|orig|partial|crdownload)|~)|cache-[0-9a-f]{16}(_\w+)?\.arrow",
    re.IGNORECASE,
)
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_DIGITS = re.compile("([0-9]+)")
_WILDCARD = re.compile(r"[*?[]")


class Found(NamedTuple):
    """A data file, and the folders above it that may be hive partitions."""

    file: StoredFile
    folders: tuple[str, ...]


def natural_key(path: str) -> list[Any]:
    """A sort key that puts part-2 before part-10, folder by folder."""
    return list(map(_name_key, _names(path)))


@functools.lru_cache(64)  # the folders above many files are the same
def _name_key(name: str) -> tuple[list[Any], str]:
    runs: list[Any] = _DIGITS.split(name)
    runs[1::2] = map(int, runs[1::2])
    return runs, name


def _names(path: str) -> list[str]:
    return path.replace(os.sep, "/").split("/")


def resolve(path: Any, filesystem: Any = None) -> tuple[Any, str]:
    """The pyarrow filesystem of a path or URI, and the path in it. Local: None, and absolute."""
    if not isinstance(path, str | os.PathLike) or not (path := os.fsdecode(path)) or "\0" in path:
        raise ArgumentError(f"needs a path or URI, as a str or Path, got {path!r:.80}")
    if filesystem is None and not _URI.match(path):
        return None, os.path.abspath(_physical(os.path.expanduser(path)))
    import pyarrow.fs as fs

    if filesystem is None:
        filesystem, path = _from_uri(path)
    elif isinstance(filesystem, fs.FileSystem):
        path = path.split("://", 1)[1] if _URI.match(path) else path
    if not isinstance(filesystem, fs.FileSystem):
        if not hasattr(filesystem, "_strip_protocol"):
            raise ArgumentError(f"filesystem must be pyarrow's or fsspec's, got {filesystem!r:.80}")
        path = filesystem._strip_protocol(path)
        if "file" in filesystem.protocol and type(filesystem).__name__ == "LocalFileSystem":
            return resolve(path)
        filesystem = fs.PyFileSystem(fs.FSSpecHandler(filesystem))
    if isinstance(filesystem, fs.LocalFileSystem):
        return resolve(path)
    return filesystem, path.rstrip("/") or path


def _physical(path: str) -> str:
    """`abspath` would cancel ".." against a link's name, and reach another folder."""
    return os.path.realpath(path) if os.pardir in _names(path) else path


def _from_uri(uri: str) -> tuple[Any, str]:
    import pyarrow.fs as fs

    try:
        return fs.FileSystem.from_uri(quote(uri, safe="%/:?&=@+*"))
    except (pa.ArrowException, OSError, ValueError) as error:
        # A URI may hold a password or a signature, so the message leaves it out.
        scheme = uri.split("://")[0]
        if "Unrecognized filesystem" not in str(error):
            reason = re.sub(r"\S*://\S*", "the URI", str(error))
            raise FileError(f"cannot open a {scheme}:// URI: {reason}; pass filesystem=") from None
    try:
        import fsspec

        return fsspec.url_to_fs(uri)
    except (ImportError, ValueError) as error:
        raise FileError(f"no filesystem reads {scheme}:// ({error}); pass filesystem=") from None


def data_files(filesystem: Any, folder: str, format: str) -> list[StoredFile]:
    """The data files in a folder and below it, in natural order. Markers are not checked."""
    listing = Listing(filesystem)
    return _select(listing, list(_walk(listing, folder)), format)


def discover(source: Any, format: str, filesystem: Any = None) -> list[Found]:
    """The files to scan, never none. A list keeps its order, and the rest go in natural order."""
    if isinstance(source, str | bytes | os.PathLike) or not hasattr(source, "__iter__"):
        return _expand(*resolve(source, filesystem), format, is_listed=False)
    if hasattr(source, "read"):
        raise ArgumentError(f"scan_{format}: needs a path or URI, got an open file; pass its path")
    places = [resolve(item, filesystem) for item in source]
    if not places:
        raise FileError(f"scan_{format}: the list of files is empty; name at least one")
    is_remote = any(filesystem is not None for filesystem, _ in places)
    groups = fetch_all(lambda at: _expand(at[0], at[1], format, True), places, is_remote)
    return [found for group in groups for found in group]


def _expand(filesystem: Any, path: str, format: str, is_listed: bool) -> list[Found]:
    listing = Listing(filesystem)
    entry = listing.entry(path)
    if entry is not None and not entry.is_folder:
        folders = _names(path)[:-1]
        kept = folders[_partitions_start(folders) :] if is_listed else []
        return [Found(listing.file(entry), tuple(kept))]
    base = path
    if entry is not None:
        entries = list(_walk(listing, path))
    elif _WILDCARD.search(path):
        base, patterns = _split_glob(listing, path)
        entries = list({e.path: e for e in _glob(listing, base, patterns)}.values())
    else:
        raise FileError(f"{path}: there is no such file or folder; check the path")
    files = _select(listing, entries, format)
    for marker in listing.named(INCOMPLETE_MARKER):
        folder = marker.path[: -len(marker.name)]
        if entry or not files or any(file.path.startswith(folder) for file in files):
            raise FileError(
                f"{folder}: a write to this folder did not finish, or is still running "
                f"({marker.name} is there); wait for it, or write the folder again"
            )
    if not files:
        other = "ipc" if format == "parquet" else "parquet"
        fix = f"use scan_{other}" if _select(listing, entries, other) else "check the path"
        kind = "Parquet" if format == "parquet" else "Arrow IPC"
        raise FileError(f"{path}: no {kind} files {'are here' if entry else 'match'}; {fix}")
    above = _names(base.rstrip("/" + os.sep))
    start = len(above) if entry and not is_listed else _partitions_start(above)
    return [Found(file, tuple(_names(file.path)[start:-1])) for file in files]


def _partitions_start(folders: list[str]) -> int:
    """Where the last run of key=value folders begins."""
    start = len(folders)
    while start and "=" in folders[start - 1]:
        start -= 1
    return start


def _is_hidden(entry: Entry) -> bool:
    is_partition = entry.is_folder and "=" in entry.name
    return entry.name.startswith(".") or (entry.name.startswith("_") and not is_partition)


def _walk(listing: Listing, folder: str, folders_only: bool = False) -> Iterator[Entry]:
    """What is in a folder and below it. A link to a folder that was seen is not followed."""
    pending, links, seen = [folder], list[str](), set()
    while pending or links:
        current = (pending or links).pop()
        identity = listing.identity(current)
        if identity in seen:
            continue
        seen.add(identity)
        for entry in listing.children(current, deep=True):
            if _is_hidden(entry):
                continue
            if entry.is_folder:
                (links if entry.is_link else pending).append(entry.path)
            if entry.is_folder == folders_only:
                yield entry


def _split_glob(listing: Listing, path: str) -> tuple[str, list[str]]:
    """The folder where a pattern begins, whose own name may hold brackets, and the rest."""
    names = _names(path)
    separator = os.sep if listing.filesystem is None else "/"
    start = next(i for i, name in enumerate(names) if _WILDCARD.search(name))
    while start < len(names) - 1 and listing.entry(separator.join(names[: start + 1])):
        start += 1
    return separator.join(names[:start]) or separator * bool(start), names[start:]


def _glob(listing: Listing, base: str, patterns: list[str]) -> Iterator[Entry]:
    folders = [base] if listing.entry(base) else []
    for number, pattern in enumerate(patterns, 1):
        is_last = number == len(patterns)
        if pattern == "**":
            below = (e.path for folder in folders for e in _walk(listing, folder, True))
            folders = folders if is_last else list(dict.fromkeys([*folders, *below]))
            continue
        matches = [
            entry
            for folder in folders
            for entry in listing.children(folder, deep=not is_last)
            if (entry.name == pattern or fnmatchcase(entry.name, pattern))
            and (not _is_hidden(entry) or pattern[0] == entry.name[0])
        ]
        folders = [entry.path for entry in matches if entry.is_folder]
        yield from (entry for entry in matches if is_last and not entry.is_folder)
    for folder in folders:
        yield from _walk(listing, folder)


def _select(listing: Listing, entries: list[Entry], format: str) -> list[StoredFile]:
    """A file is data if its suffix says so, damaged or not, or else if its first bytes do."""
    files, unsure = [], []
    for entry in entries:
        if _NOT_DATA.fullmatch(entry.name):
            continue
        if entry.name.lower().endswith(_SUFFIXES[format]):
            files.append(listing.file(entry))
        elif entry.size:
            unsure.append(listing.file(entry))
    heads = fetch_all(_head, unsure, listing.filesystem is not None)
    files += [f for f, head in zip(unsure, heads, strict=True) if head.startswith(_MAGIC[format])]
    return sorted(files, key=lambda file: natural_key(file.path))


def _head(file: StoredFile) -> bytes:
    with file.open_unchecked() as handle:
        return handle.read_at(8, 0)
