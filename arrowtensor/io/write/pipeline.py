"""Encoding groups on worker threads, in order, while the caller produces the next ones."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import TypeVar

from ...memory import threads

Item = TypeVar("Item")
Encoded = TypeVar("Encoded")


def encode_in_order(
    items: Iterable[Item],
    encode: Callable[[Item], Encoded],
    store: Callable[[Encoded], None],
    max_in_flight: int,
) -> None:
    """`store(encode(item))` for each item: `encode` in parallel, `store` one at a time."""
    count = threads.available()
    if count == 1:
        for item in items:
            store(encode(item))
        return

    def run(held: list[Item], previous: Future[None] | None) -> None:
        encoded = encode(held.pop())
        if previous is not None:
            # The pool starts tasks in order, so the previous one is running or done.
            previous.result()
        store(encoded)

    pending: deque[Future[None]] = deque()
    try:
        for item in items:
            while pending and (len(pending) >= min(count, max_in_flight) or pending[0].done()):
                pending[0].result()
                pending.popleft()
            pending.append(threads.submit(count, run, [item], pending[-1] if pending else None))
        for future in pending:
            future.result()
    finally:
        threads.abandon(reversed(pending))
