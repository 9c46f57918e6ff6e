"""Allocation: from Arrow's pool, or in a temporary mapped file."""

from __future__ import annotations

import itertools
import math
import mmap
from collections.abc import Sequence
from types import SimpleNamespace
from typing import IO, Any, TypeAlias

import numpy as np
import pyarrow as pa

from . import threads

# What kernels compute on: an ndarray, `Strings`, a `RawColumn`, or a tuple of them.
Block: TypeAlias = Any
Array: TypeAlias = np.ndarray[Any, Any]

# Below this, NumPy's allocator is quicker. Above it, Arrow's pool wins by reusing pages.
_POOL_BYTES = 1 << 17
PARALLEL_COPY_BYTES = 1 << 22

# glibc hands freed memory back to the system until it has seen one block this large freed. Till
# then, every temporary of a kernel would fault in new pages. This one is never touched.
np.empty(1 << 24, np.uint8)


def allocate(shape: Sequence[int], dtype: Any) -> Array:
    """An uninitialized, row-major array."""
    nbytes = math.prod(shape) * np.dtype(dtype).itemsize
    if nbytes < _POOL_BYTES:
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, pa.allocate_buffer(nbytes))


def join_arrays(parts: Sequence[Array], row_shape: Sequence[int], dtype: Any) -> Array:
    """The rows of all the parts in new memory, copied on all threads if they are many."""
    starts = [0, *itertools.accumulate(map(len, parts))]
    joined = allocate((starts[-1], *row_shape), dtype)
    step = max(len(parts) * PARALLEL_COPY_BYTES // max(joined.nbytes, 1), 1)

    def copy(first: int) -> None:
        some = parts[first : first + step]
        np.concatenate(some, out=joined[starts[first] : starts[first + len(some)]])

    threads.parallel_map(copy, range(0, len(parts), step))
    return joined


def unlocked(array: Array) -> Array:
    """The same memory without the read-only flag, for NumPy calls that only read their input.

    `argmax` and `bincount` would copy a read-only one first.
    """
    if array.flags.writeable or array.nbytes < _POOL_BYTES:
        return array
    interface = array.__array_interface__
    interface["data"] = (interface["data"][0], False)
    return np.asarray(SimpleNamespace(__array_interface__=interface, base=array))


def temporary_file() -> IO[bytes]:
    """A file with no name, so that not even a killed process leaves it behind."""
    import tempfile

    return tempfile.TemporaryFile(prefix="arrowtensor-")


def map_file(file: IO[bytes]) -> pa.Buffer:
    """The bytes written to `file` so far, mapped read-only. They outlive the file object."""
    file.flush()
    return pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def format_bytes(count: float) -> str:
    """A byte count for people: `1.5 GB`."""
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.5 or unit == "TB":
            break
        count /= 1000
    return f"{count:.3g} {unit}"
