"""The worker threads that passes, readers, writers and parallel kernels share."""

from __future__ import annotations

import contextvars
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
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


def result_of(future: Future[T]) -> T:
    """`future.result()`, waking now and then: a wait can sleep through a Ctrl-C just before it."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(timeout=0.05)
    return future.result()


def abandon(futures: Iterable[Future[Any]]) -> None:
    """Cancel what has not started, and wait for what has."""
    for future in [future for future in futures if not future.cancel()]:
        future.exception()


def parallel_map(
    function: Callable[[Any], T], items: Iterable[Any], *, most: int | None = None
) -> list[T]:
    """`[function(item) for item in items]`, on all threads or on `most` of them.

    The calling thread takes items too, so short jobs do not wait for a worker to wake.
    """
    items = list(items)
    threads = available()
    helpers = min(threads, most or threads, len(items)) - 1
    if helpers < 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    errors: dict[int, BaseException] = {}
    waiting = deque(enumerate(items))

    def work() -> None:
        while True:
            try:
                number, item = waiting.popleft()
            except IndexError:
                return
            try:
                results[number] = function(item)  # noqa: F821
            except BaseException as error:
                waiting.clear()
                errors[number if isinstance(error, Exception) else -1] = error

    futures = [submit(threads, work) for _ in range(helpers)]
    _local.is_worker = True
    try:
        work()
    finally:
        _local.is_worker = False
        waiting.clear()
        abandon(futures)
        del function  # a cancelled `work` stays queued, and would keep the caller's buffers open
    if errors:
        try:
            raise errors[min(errors)]  # an interrupt, or else the one that a plain loop meets first
        finally:
            errors.clear()  # its traceback holds this frame
    return results
