"""Sources that compute their rows from the row numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ..memory.buffers import Block
from ..memory.dtypes import DType
from .source import Landing, Meter, Source

_BATCH_BYTES = 1 << 22


@dataclass(frozen=True)
class Generated(Source):
    """Rows `start` to `stop` are `function(start, stop, *arguments)`, a module-level function."""

    label: str
    shape: tuple[int, ...]
    dtype: DType
    function: Callable[..., Block]
    arguments: tuple[Any, ...] = ()
    is_sparse: bool = False  # nearly all zeros: made whole, most of its pages are never touched
    takes_out: bool = False  # `function` accepts `out=`
    landing: Landing | None = None

    def rows(self, start: int, stop: int) -> Block:
        """Those rows, in new memory or where they land."""
        if self.landing is not None:
            out = self.landing(start, (stop - start, *self.shape[1:]), self.dtype)
            return self.function(start, stop, *self.arguments, out=out)
        return self.function(start, stop, *self.arguments)

    def landing_in(self, landing: Landing) -> Source:
        return replace(self, landing=landing) if self.takes_out else self

    def whole(self) -> Block:
        return self.rows(0, self.shape[0]) if self.shape[0] else super().whole()

    def read(self, start: int, stop: int, meter: Meter) -> Iterator[Block]:
        step = max(int(_BATCH_BYTES // max(self.row_bytes, 1)), 1)
        for first in range(start, stop, step):
            yield self.rows(first, min(first + step, stop))
