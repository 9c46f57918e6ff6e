"""A progress bar for long passes, in terminals and notebooks only."""

from __future__ import annotations

import sys
import threading
import time
from typing import Any

_DELAY_SECONDS = 2.0


def _someone_watches() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


class Progress:
    """Counts a pass's rows. With `setting` None, a bar appears once the pass has run a while."""

    def __init__(self, title: str, total: int, setting: bool | None) -> None:
        self._title, self._total, self._setting = title, total, setting
        self._due = time.monotonic() + (0 if setting else _DELAY_SECONDS)
        self._done = 0
        self._bar: Any = None
        self._lock = threading.Lock()

    def advance(self, rows: int) -> None:
        """Count rows as done. Any thread may call it."""
        if self._setting is False:
            return
        with self._lock:
            self._done += rows
            if self._bar is not None:
                self._bar.update(rows)
            elif time.monotonic() >= self._due:
                self._setting = self._setting or _someone_watches()
                if self._setting:
                    self._open()

    def _open(self) -> None:
        from tqdm import tqdm

        class Bar(tqdm):
            monitor_interval = 0  # its thread would outlive the run

        self._bar = Bar(
            desc=self._title,
            total=self._total,
            initial=self._done,
            unit=" rows",
            unit_scale=True,
            leave=False,
        )

    def close(self) -> None:
        """Remove the bar."""
        if self._bar is not None:
            self._bar.close()
