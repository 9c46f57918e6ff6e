"""Whose memory an array is in, and the copies that keep a write from leaking.

Views of one piece of memory share a `Storage`. Borrowed memory (an Arrow array's, a file's) moves
to a private copy before its first write, and all its views move with it. A snapshot is borrowed
memory that also moves before anyone else writes to those addresses through a tensor. An array that
was handed out of a snapshot cannot move, so it pins the addresses, and the writer moves instead.
"""

from __future__ import annotations

import ctypes
import enum
import threading
import weakref
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from .buffers import Array, Block, allocate
from .spans import Span, SpanIndex
from .strings import Strings


class Owner(enum.Enum):
    """Who else can see a storage's memory."""

    TENSOR = enum.auto()  # nobody
    CALLER = enum.auto()  # lent as writable: writes go through
    BORROWED = enum.auto()  # must not change
    PINNED = enum.auto()  # must not change, and cannot move


# A member of an enum is slow to look up, and every write does.
_TENSOR, _BORROWED = Owner.TENSOR, Owner.BORROWED
_FEW_VIEWS = 32


class View:
    """A holder of a block. With no storage, it is the only one and owns the memory."""

    __slots__ = ("__weakref__", "_array", "_storage")
    _array: Block
    _storage: Storage | None


class Storage:
    """One piece of memory, and the views that must follow it when it moves."""

    __slots__ = ("__weakref__", "_prune_at", "_views", "is_bare", "owner")

    def __init__(self, view: View, owner: Owner) -> None:
        self.owner = owner
        self.is_bare = False  # an array passed for one call, so a plan or a list must copy it
        self._views = [weakref.ref(view)]
        self._prune_at = _FEW_VIEWS
        view._storage = self

    def attach(self, view: View) -> None:
        """Make `view` follow this memory."""
        view._storage = self
        self._views.append(weakref.ref(view))
        if len(self._views) > self._prune_at:
            with _lock:
                count = len(self._views)
                self._views[:count] = [ref for ref in self._views[:count] if ref() is not None]
                self._prune_at = 2 * len(self._views) + _FEW_VIEWS

    def views(self) -> list[View]:
        """The views that are alive and open."""
        alive = (ref() for ref in self._views)
        return [view for view in alive if view is not None and view._storage is self]

    def move(self, *, writable: bool) -> None:
        """Copy what the views can reach, and point them at the copy."""
        views = [view for view in self.views() if view._array.size]
        arrays = [cells(view._array) for view in views]
        if len(views) == 1 and not _overlaps_itself(arrays[0]):
            moved = [allocate(arrays[0].shape, arrays[0].dtype)]
            moved[0][...] = arrays[0]
        else:
            moved = _copy_together(arrays) if views else []
        for view, array in zip(views, moved, strict=True):
            array.flags.writeable = writable and not _overlaps_itself(array)
            view._array = _with_cells(view._array, array)


class _Snapshot(Storage):
    """A storage that learns of writes to its addresses, until it moves."""

    __slots__ = ("span", "watched")

    def __init__(self, view: View, owner: Owner, watched: Array) -> None:
        Storage.__init__(self, view, owner)
        self.span: Span | None = None
        self.watched: Array | None = watched
        _snapshots.add(self)

    def move(self, *, writable: bool) -> None:
        super().move(writable=writable)
        self._unwatch()

    def _unwatch(self) -> None:
        if self.watched is not None:
            self.watched = None
            if _snapshots is not None:  # it is None late in the interpreter's exit
                _snapshots.remove(self)

    __del__ = _unwatch


class _Pin(View):
    """The base of an array that was handed out. It lives as long as any view of that array."""

    __slots__ = ("__array_interface__",)

    def __init__(self, array: Array) -> None:
        self._array, self.__array_interface__ = array, array.__array_interface__
        _Snapshot(self, Owner.PINNED, array)


_lock = threading.RLock()
_snapshots: SpanIndex[_Snapshot] = SpanIndex()


def cells(block: Block) -> Array:
    """The ndarray that a write to `block` changes."""
    return block.codes if type(block) is Strings else block


def _with_cells(block: Block, array: Array) -> Block:
    return block.with_codes(array) if type(block) is Strings else array


def _has_cells(block: Block) -> bool:
    """Raw columns, and strings that were never viewed or written, are only Arrow's buffers."""
    return type(block) is np.ndarray or (type(block) is Strings and not block.is_in_order)


def read_only(block: Block) -> Block:
    """The same memory, not to be written."""
    if type(block) is np.ndarray:
        array = block.view()
        array.setflags(write=False)
        return array
    if type(block) is not Strings:
        return block
    return block.copy() if block.is_in_order else block.with_codes(read_only(block.codes))


def is_writable(block: Block) -> bool:
    """Whether nothing is known to share this memory that a write must not change."""
    return type(block) is np.ndarray and block.flags.writeable


def is_view_of(block: Block, parent: Block) -> bool:
    """Whether `block`, made from `parent`, shares its memory."""
    if block is parent:
        return type(block) in (np.ndarray, Strings)
    return (
        _has_cells(block)
        and _has_cells(parent)
        and np.may_share_memory(cells(block), cells(parent))
    )


def allocation_of(block: Block) -> object:
    """What holds the memory under a block and all its views."""
    while isinstance(block, np.ndarray) and block.base is not None:
        block = block.base
    return block


def repeats_elements(block: Block) -> bool:
    """Whether this is a broadcast, or another view that shows one element at several places."""
    return _has_cells(block) and _overlaps_itself(cells(block))


def _overlaps_itself(array: Array) -> bool:
    """Whether two elements may have one address, as after a broadcast or in sliding windows."""
    if array.flags.c_contiguous:
        return False
    reach = array.itemsize
    for step, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and step < reach:
            return True
        reach += step * (length - 1)
    return False


def _copy_together(arrays: list[Array]) -> list[Array]:
    """Copies of views of one allocation, which overlap as the originals do."""
    spans = [byte_bounds(array) for array in arrays]
    low, high = min(span[0] for span in spans), max(span[1] for span in spans)
    memory = allocate((high - low,), np.uint8)
    ctypes.memmove(memory.ctypes.data, low, high - low)
    return [np.ndarray(a.shape, a.dtype, memory, a.ctypes.data - low, a.strides) for a in arrays]


def _storage_of(view: View) -> Storage:
    return view._storage or Storage(view, _TENSOR)


def share(parent: View, child: View) -> None:
    """Record that `child` views `parent`'s memory."""
    _storage_of(parent).attach(child)


def make_snapshot(view: View, block: Block) -> None:
    """Let `view` hold `block`'s present values, with no copy until a tensor writes to them."""
    view._array = read_only(block)
    if _has_cells(block) and block.size:
        _Snapshot(view, _BORROWED, cells(block))
    else:
        Storage(view, _BORROWED)


def _watched(view: View) -> Array | None:
    return getattr(view._storage, "watched", None)


def is_current(snapshot: View, block: Block) -> bool:
    """Whether a snapshot made of a tensor still shows `block`, that tensor's memory now."""
    return not _has_cells(block) or _watched(snapshot) is cells(block) or not block.size


def pinned(array: Array) -> Array:
    """The same memory, which no tensor that owns it will change while the result lives."""
    return np.asarray(_Pin(array)) if array.size else array


def exported(view: View) -> Block:
    """A view's block, to hand out. That of a snapshot keeps its values, as the snapshot does."""
    block = view._array
    return pinned(block) if _watched(view) is not None and type(block) is np.ndarray else block


def hand_to_arrow(view: View) -> None:
    """Record that an Arrow array now shares this memory, so that no write may change it."""
    storage = _storage_of(view)
    if storage.owner is _TENSOR:
        storage.owner = _BORROWED
        for each in storage.views():
            each._array = read_only(each._array)


def is_unshared(view: View) -> bool:
    """Whether a write to any part of an ndarray's view is known to need no `prepare_write`."""
    storage = view._storage
    return not _snapshots and (storage is None or storage.owner is not _BORROWED)


def prepare_write(view: View) -> None:
    """Make it safe to write to `view._array`, which this may replace."""
    block = view._array
    owner = _TENSOR if view._storage is None else view._storage.owner
    if type(block) is Strings and block.size and block.is_cluttered:
        _drop_overwritten_strings(view)
    elif owner is _BORROWED:
        _take_copy(view)
    elif _snapshots:
        reached = _snapshots.overlapping(cells(block))
        movable = [storage for storage in reached if storage.owner is _BORROWED]
        if len(movable) < len(reached) and owner is _TENSOR:
            _take_copy(view)
        else:
            for storage in movable:
                storage.move(writable=False)


def _take_copy(view: View) -> None:
    storage = _storage_of(view)
    storage.move(writable=True)
    storage.owner = _TENSOR


def _drop_overwritten_strings(view: View) -> None:
    _take_copy(view)  # so that nothing else reads the codes, which change
    codes: Any = allocation_of(view._array.codes)
    kept = view._array.renumber(np.frombuffer(codes, np.int64))
    for each in _storage_of(view).views():
        each._array = kept.with_codes(each._array.codes)
