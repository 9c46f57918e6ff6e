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
    """The process-wide limit, which the first user sets and the last one lifts."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.users = 0
        self.limiter: Any = None


_limit = _Limit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_limit, "lock", threading.RLock()))


@functools.cache
def _libraries() -> tuple[Any, Any]:
    """Controllers of the BLAS libraries that have a limit for each thread, and of the others."""
    from threadpoolctl import ThreadpoolController

    blas = ThreadpoolController().select(user_api="blas")
    scopes = {x["filepath"]: x["thread_limit_scope"] for x in blas.info(debugging_info=True)}
    per_thread = [path for path, scope in scopes.items() if scope == "current_thread"]
    shared = [path for path in scopes if path not in per_thread]
    return blas.select(filepath=per_thread), blas.select(filepath=shared)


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
        per_thread, shared = _libraries()
        if not _limit.users:
            with _in_control():
                _limit.limiter = shared.limit(limits=1)
        _limit.users += 1
    try:
        with per_thread.limit(limits=1):
            yield
    finally:
        with _limit.lock:
            _limit.users -= 1
            if not _limit.users:
                with _in_control():
                    _limit.limiter.restore_original_limits()


@contextmanager
def _in_control() -> Iterator[None]:
    """threadpoolctl obeys only the thread that first limited OpenBLAS, until told to forget it."""
    from threadpoolctl import OpenBLASController

    OpenBLASController.clear_controlling_thread(force=True)
    yield
    OpenBLASController.clear_controlling_thread(force=True)
