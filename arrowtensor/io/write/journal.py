"""Changing a folder in several steps, behind a marker that says how to finish the change."""

from __future__ import annotations

import itertools
import json
import os
import posixpath
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, replace

from ...memory.errors import FileError
from ..discovery import INCOMPLETE_MARKER, data_files
from ..listing import fetch_all
from .staging import marker_path, staging_path, take_over
from .storage import Storage


@dataclass(frozen=True)
class Change:
    """New parts to move out of a staging folder, then old parts to remove.

    Names are relative to the folder. Every step can be repeated, so any writer that finds the
    marker may finish the change, without knowing whether its author is still alive.
    """

    token: str
    format: str
    moves: dict[str, str]
    removals: list[str]

    def apply(self, storage: Storage, folder: str, *, durable: bool) -> None:
        """Put the marker in place, and carry the change out."""
        draft = f"{staging_path(folder, self.token)}/.marker.tmp"
        with storage.create(draft, durable=durable) as file:
            file.write(json.dumps(asdict(self)).encode())
        storage.move(draft, marker_path(folder, self.token))
        if durable:
            storage.sync_folder(folder)
        self.finish(storage, folder)

    def finish(self, storage: Storage, folder: str) -> None:
        """Take the steps that remain. Old parts go only once every new one is in place."""
        staging, marker = staging_path(folder, self.token), marker_path(folder, self.token)

        def move(staged: str) -> bool:
            target = f"{folder}/{self.moves[staged]}"
            try:
                storage.move(f"{staging}/{staged}", target)
            except OSError:
                if storage.kind(marker) is None:
                    return False
                if storage.kind(target) is None:
                    raise
            return True

        # In a store a move is a copy, and a cluster may have written thousands of parts.
        if not all(fetch_all(move, list(self.moves), storage.filesystem is not None)):
            return  # Another writer has finished the whole change.
        if self.removals:
            storage.sync_folder(folder)
        for name in self.removals:
            _remove(storage, f"{folder}/{name}")
            while name := posixpath.dirname(name):
                storage.remove_if_empty(f"{folder}/{name}")
        _remove(storage, marker)
        storage.remove_tree(staging)

    def undo(self, storage: Storage, folder: str) -> None:
        """Take back a change that removes nothing. If this is cut short, it can be repeated."""
        staging = staging_path(folder, self.token)
        for staged, name in self.moves.items():
            if storage.kind(f"{staging}/{staged}") is None and storage.kind(f"{folder}/{name}"):
                storage.move(f"{folder}/{name}", f"{staging}/{staged}")
        _remove(storage, marker_path(folder, self.token))
        storage.remove_tree(staging)


def part_names(storage: Storage, folder: str, format: str) -> list[str]:
    """The files that a scan of the folder would read, in its order and relative to it."""
    files = data_files(storage.filesystem, folder, format)
    return [file.path[len(folder) :].replace(os.sep, "/").lstrip("/") for file in files]


def removable(storage: Storage, folder: str, names: list[str]) -> list[str]:
    """What to remove so that a scan finds none of these parts: never what a link leads to."""

    def cut_at_link(name: str) -> str:
        prefixes = itertools.accumulate(name.split("/")[:-1], posixpath.join)
        return next((prefix for prefix in prefixes if storage.is_link(f"{folder}/{prefix}")), name)

    return list(dict.fromkeys(map(cut_at_link, names)))


def recover(storage: Storage, folder: str) -> None:
    """Settle every change that was begun in this folder and not completed.

    Whoever saw an append fail will repeat it, so it is undone if its author is known to be gone.
    """
    for name in sorted(storage.names(folder)):
        if not name.startswith(INCOMPLETE_MARKER):
            continue
        marker = f"{folder}/{name}"
        try:
            with storage.open(marker) as file:
                text = file.read()
        except OSError:
            if storage.kind(marker) is None:
                continue
            raise
        change, only_adds = _parse(text, storage, folder, marker)
        may_undo = only_adds and storage.filesystem is None
        with take_over(folder, change.token) if may_undo else nullcontext(False) as is_abandoned:
            # The author may have finished since the marker was read.
            if is_abandoned and storage.kind(marker):
                change.undo(storage, folder)
            else:
                change.finish(storage, folder)


def _parse(text: bytes, storage: Storage, folder: str, marker: str) -> tuple[Change, bool]:
    """What is left of a marker's change, and whether it never had anything to remove.

    It may only move its own files in, and only remove parts.
    """
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        change = Change(**json.loads(text))
        moved = [*change.moves, *change.moves.values()]
        parts = removable(storage, folder, part_names(storage, folder, change.format))
        others = set(change.removals) - set(parts)
        if (
            marker == marker_path(folder, change.token)
            and moved
            and all(name == os.path.basename(name) for name in moved)
            and all(storage.kind(f"{folder}/{name}") is None for name in others)
        ):
            left = [name for name in change.removals if name not in others]
            return replace(change, removals=left), not change.removals
    raise FileError(
        f"{marker!r} marks an unfinished write but does not say how to finish it; "
        "check the parts in that folder, then delete the marker"
    )


def _remove(storage: Storage, path: str) -> None:
    try:
        storage.remove(path)
    except OSError:
        if storage.kind(path) is not None:
            raise
