"""Keeps BLAS on one thread while any block that uses it is computed."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")


class _Limit:
    """The limit is process-wide, so the first user sets it and the last one lifts it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.users = 0
        self.limiter: Any = None


_limit = _Limit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_limit, "lock", threading.RLock()))


@functools.cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def on_one_thread(items: Iterator[T]) -> Iterator[T]:
    """`items`, each computed under `one_thread`. A consumer that pauses has BLAS to itself."""
    while True:
        with one_thread():
            try:
                item = next(items)
            except StopIteration:
                return
        yield item
        del item


@contextmanager
def one_thread() -> Iterator[None]:
    """Run BLAS on the calling thread alone."""
    with _limit.lock:
        if not _limit.users:
            _limit.limiter = _controller().limit(limits=1, user_api="blas")
        _limit.users += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.users -= 1
            if not _limit.users:
                _limit.limiter.restore_original_limits()
