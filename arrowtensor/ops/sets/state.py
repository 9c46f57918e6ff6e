"""Memory for states that grow during a pass."""

from __future__ import annotations

import weakref
from typing import IO, Any

import numpy as np

from ...memory import options
from ...memory.buffers import Array, format_bytes, map_file, temporary_file
from ...memory.errors import MemoryLimitError

_SPILL_SHARE = 16  # growing takes three times the old size for a moment


def check_fits(step: str, what: str, needed: int) -> None:
    """Refuse a state that has outgrown `memory_limit`."""
    limit = options.current().memory_bytes
    if needed > limit:
        raise MemoryLimitError(
            f"{step}: keeping {what} needs at least {format_bytes(needed)} ({needed:,} bytes), "
            f"but memory_limit is {format_bytes(limit)} ({limit:,} bytes). Filter the rows "
            "first, work on one range of the keys at a time, or raise the limit with "
            "at.options(memory_limit=...)"
        )


class Growing:
    """A 1-D array that takes appends in constant amortized time."""

    def __init__(self, values: Array) -> None:
        self._memory, self._length = values, len(values)

    def __len__(self) -> int:
        return self._length

    @property
    def values(self) -> Array:
        return self._memory[: self._length]

    @property
    def nbytes(self) -> int:
        return self._memory.nbytes

    def append(self, values: Array) -> None:
        stop = self._length + len(values)
        if stop > len(self._memory):
            larger = np.empty(stop + stop // 2, self._memory.dtype)
            larger[: self._length] = self.values
            self._memory = larger
        self._memory[self._length : stop] = values
        self._length = stop

    def __reduce__(self) -> tuple[Any, ...]:
        return Growing, (self.values,)


class ByteLog:
    """Bytes that are only appended to: in memory, then past a share of the limit in a file."""

    def __init__(self, data: Array | None = None) -> None:
        self._held = Growing(np.empty(0, np.uint8))
        self._file: IO[bytes] | None = None
        self._mapped: Array | None = None
        if data is not None:
            self.append(data)

    @property
    def values(self) -> Array:
        if self._file is None:
            return self._held.values
        if self._mapped is None:
            self._mapped = np.frombuffer(map_file(self._file), np.uint8)
        return self._mapped

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""
        return self._held.nbytes

    def append(self, data: Array) -> None:
        if self._file is None:
            if len(self._held) + len(data) <= options.current().memory_bytes // _SPILL_SHARE:
                self._held.append(data)
                return
            self._file = temporary_file()
            weakref.finalize(self, self._file.close)
            self._file.write(self._held.values.data)
            self._held = Growing(np.empty(0, np.uint8))
        self._mapped = None
        self._file.write(data.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return ByteLog, (self.values,)
