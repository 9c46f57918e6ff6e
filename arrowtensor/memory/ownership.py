"""Whose memory an array is in, and the copies that keep a write from leaking.

Views of one piece of memory share a `Storage`. Borrowed memory (an Arrow array's, a file's) moves
to a private copy before its first write, and all its views move with it. A snapshot is borrowed
memory that also moves before anyone else writes to those addresses through a tensor.
"""

from __future__ import annotations

import ctypes
import enum
import threading
import weakref
from collections.abc import Iterator

import numpy as np
from numpy.lib.array_utils import byte_bounds

from .buffers import Array, Block, allocate
from .strings import Strings

Span = tuple[int, int]


class Owner(enum.Enum):
    """Who else can see a storage's memory."""

    TENSOR = enum.auto()  # nobody
    CALLER = enum.auto()  # lent as writable: writes go through
    BORROWED = enum.auto()  # must not change


class View:
    """A holder of a block. With no storage, it is the only one and owns the memory."""

    __slots__ = ("__weakref__", "_array", "_storage")
    _array: Block
    _storage: Storage | None


class Storage:
    """One piece of memory, and the views that must follow it when it moves."""

    __slots__ = ("__weakref__", "_prune_at", "_views", "is_bare", "owner", "span")

    def __init__(self, view: View, owner: Owner) -> None:
        self.owner = owner
        self.is_bare = False  # an array passed for one call, so a plan or a list must copy it
        self.span: Span | None = None  # set while it is a snapshot of memory that may change
        self._views = [weakref.ref(view)]
        self._prune_at = 8
        view._storage = self

    def attach(self, view: View) -> None:
        """Make `view` follow this memory."""
        view._storage = self
        self._views.append(weakref.ref(view))
        if len(self._views) > self._prune_at:
            with _lock:
                count = len(self._views)
                self._views[:count] = [ref for ref in self._views[:count] if ref() is not None]
                self._prune_at = 2 * len(self._views) + 8

    def views(self) -> list[View]:
        """The views that are alive and open."""
        alive = (ref() for ref in self._views)
        return [view for view in alive if view is not None and view._storage is self]

    def move(self, *, writable: bool) -> None:
        """Copy what the views can reach, and point them at the copy."""
        self.unwatch()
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

    def unwatch(self) -> None:
        """Stop following writes to this memory."""
        if self.span is not None:
            _snapshots.remove(self, self.span)
            self.span = None

    __del__ = unwatch


class _SpanIndex:
    """Storages by address, in buckets as wide as they are long: a write looks at few of them."""

    def __init__(self) -> None:
        self.by_width: dict[int, dict[int, dict[int, weakref.ref[Storage]]]] = {}

    @staticmethod
    def _place(span: Span) -> tuple[int, int]:
        width = (span[1] - span[0]).bit_length()
        return width, span[0] >> width

    def add(self, storage: Storage, span: Span) -> None:
        width, bucket = self._place(span)
        ref = weakref.ref(storage)
        with _lock:
            self.by_width.setdefault(width, {}).setdefault(bucket, {})[id(storage)] = ref

    def remove(self, storage: Storage, span: Span) -> None:
        width, bucket = self._place(span)
        with _lock:
            buckets = self.by_width[width]
            del buckets[bucket][id(storage)]
            if not buckets[bucket]:
                del buckets[bucket]

    def overlapping(self, array: Array) -> Iterator[Storage]:
        filled = [(width, buckets) for width, buckets in self.by_width.copy().items() if buckets]
        low, high = byte_bounds(array) if filled else (0, 0)
        for width, buckets in filled:
            near = range((low >> width) - 1, (high >> width) + 1)
            for bucket in near if len(near) < len(buckets) else list(buckets):
                for ref in buckets.get(bucket, {}).copy().values():
                    storage = ref()
                    span = storage and storage.span
                    if storage and span and span[0] < high and low < span[1]:
                        yield storage


_lock = threading.RLock()  # reentrant, since the garbage collector may run `unwatch` under it
_snapshots = _SpanIndex()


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
    if not _has_cells(block):
        return block.copy() if type(block) is Strings else block
    array = cells(block).view()
    array.setflags(write=False)
    return _with_cells(block, array)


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
    return type(block) is np.ndarray and _overlaps_itself(block)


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


def share(parent: View, child: View) -> None:
    """Record that `child` views `parent`'s memory."""
    (parent._storage or Storage(parent, Owner.TENSOR)).attach(child)


def make_snapshot(view: View, block: Block) -> None:
    """Let `view` hold `block`'s present values, with no copy until a tensor writes to them."""
    storage = Storage(view, Owner.BORROWED)
    view._array = read_only(block)
    if _has_cells(block) and block.size:
        storage.span = byte_bounds(cells(block))
        _snapshots.add(storage, storage.span)


def is_current(snapshot: View, block: Block) -> bool:
    """Whether a snapshot made of a tensor still shows `block`, that tensor's memory now."""
    if not _has_cells(block) or not block.size:
        return True
    storage = snapshot._storage
    return storage is not None and storage.span == byte_bounds(cells(block))


def hand_to_arrow(view: View) -> None:
    """Record that an Arrow array now shares this memory, so that no write may change it."""
    storage = view._storage or Storage(view, Owner.TENSOR)
    if storage.owner is Owner.TENSOR:
        storage.owner = Owner.BORROWED
        for each in storage.views():
            each._array = read_only(each._array)


def prepare_write(view: View) -> None:
    """Make it safe to write to `view._array`, which this may replace."""
    storage = view._storage
    if storage is not None and storage.owner is Owner.BORROWED:
        storage.move(writable=True)
        storage.owner = Owner.TENSOR
    else:
        protect_snapshots(cells(view._array))


def protect_snapshots(array: Array) -> None:
    """Give their own copy to the snapshots that a write to `array` would change."""
    for storage in _snapshots.overlapping(array):
        storage.move(writable=False)
