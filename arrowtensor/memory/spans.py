"""Finds the holders of memory that a write to some addresses would reach."""

from __future__ import annotations

import threading
import weakref
from typing import Generic, Protocol, TypeVar

import pyarrow as pa
from numpy.lib.array_utils import byte_bounds

from .buffers import Array

Span = tuple[int, int]


class Watcher(Protocol):
    """Watches the memory of an array. The index fills in `span`."""

    watched: Array | None
    span: Span | None


W = TypeVar("W", bound=Watcher)


def _span_of(array: Array) -> Span:
    if not array.flags.c_contiguous or array.dtype.kind == "M":
        return byte_bounds(array)
    address = pa.py_buffer(array).address  # several times quicker
    return address, address + array.nbytes


def _place(span: Span) -> tuple[int, int]:
    width = (span[1] - span[0]).bit_length()
    return width, span[0] >> width


class SpanIndex(Generic[W]):
    """Watchers by address, in buckets as wide as they are long: a write looks at few of them.

    It holds them weakly. Most never meet a write, so their addresses are found only at the next.
    """

    def __init__(self) -> None:
        self._unplaced: dict[int, weakref.ref[W]] = {}
        self._by_width: dict[int, dict[int, dict[int, weakref.ref[W]]]] = {}
        self._lock = threading.RLock()  # reentrant: the garbage collector may call `remove`

    def add(self, watcher: W) -> None:
        """Start to report `watcher`."""
        self._unplaced[id(watcher)] = weakref.ref(watcher)

    def remove(self, watcher: W) -> None:
        """Stop reporting `watcher`."""
        if self._unplaced.pop(id(watcher), None):
            return
        with self._lock:
            if watcher.span is not None:
                width, bucket = _place(watcher.span)
                buckets, watcher.span = self._by_width[width], None
                del buckets[bucket][id(watcher)]
                if not buckets[bucket]:
                    del buckets[bucket]
                if not buckets:
                    del self._by_width[width]

    def _place_all(self) -> None:
        for key in list(self._unplaced):
            ref = self._unplaced.pop(key, None)
            watcher = ref and ref()
            if ref and watcher and watcher.watched is not None:
                watcher.span = _span_of(watcher.watched)
                width, bucket = _place(watcher.span)
                placed = {key: ref}  # made first, since an allocation can lead to a `remove`
                buckets = self._by_width.setdefault(width, {})
                buckets.setdefault(bucket, placed)[key] = ref

    def __bool__(self) -> bool:
        return bool(self._unplaced or self._by_width)

    def overlapping(self, array: Array) -> list[W]:
        """The watchers whose addresses meet those of `array`."""
        low, high = _span_of(array)
        found = []
        with self._lock:
            if self._unplaced:
                self._place_all()
            for width, buckets in self._by_width.copy().items():
                near = range((low >> width) - 1, (high >> width) + 1)
                for bucket in near if len(near) < len(buckets) else list(buckets):
                    for ref in list(buckets[bucket].values()) if bucket in buckets else ():
                        watcher = ref()
                        span = watcher and watcher.span
                        if watcher and span and span[0] < high and low < span[1]:
                            found.append(watcher)
        return found
