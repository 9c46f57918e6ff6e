"""The worker threads that passes, readers, writers and parallel kernels share."""

from __future__ import annotations

import contextvars
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from . import options

T = TypeVar("T")

_pools: dict[int, ThreadPoolExecutor] = {}
_local = threading.local()

if hasattr(os, "register_at_fork"):
    # A child inherits the pools but not their threads.
    os.register_at_fork(after_in_child=_pools.clear)


def _mark_worker() -> None:
    _local.is_worker = True


def available() -> int:
    """How many threads work started here may use. A worker that waited on its pool could hang."""
    return 1 if getattr(_local, "is_worker", False) else options.current().thread_count


def submit(threads: int, function: Callable[..., T], *args: Any) -> Future[T]:
    """Run `function` on the pool of that size, under the caller's options and error state."""
    pool = _pools.get(threads) or _pools.setdefault(
        threads, ThreadPoolExecutor(threads, "arrowtensor", _mark_worker)
    )
    return pool.submit(contextvars.copy_context().run, function, *args)


def abandon(futures: Iterable[Future[Any]]) -> None:
    """Cancel what has not started, and wait for what has."""
    wait([future for future in futures if not future.cancel()])


def parallel_map(function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """`[function(item) for item in items]`, on all threads."""
    items = list(items)
    threads = available() if len(items) > 1 else 1
    if threads == 1:
        return [function(item) for item in items]
    futures = [submit(threads, function, item) for item in items]
    try:
        wait(futures, return_when="FIRST_EXCEPTION")
        return [future.result() for future in futures]
    finally:
        abandon(futures)
