"""What stands between a plan and the function given to `map_batches`: copies, checks, a limit."""

from __future__ import annotations

import os
import threading
import uuid
import weakref
from collections.abc import Callable, Hashable
from typing import Any

from ..graph import scope
from ..graph.shapes import Spec
from ..memory import blocks, dtypes, options
from ..memory.buffers import Block
from ..memory.errors import ArrowTensorError, DTypeError, ShapeError
from ..memory.strings import Strings
from . import conversion

# The pool's threads may all be waiting for the function, so what it computes cannot use them.
_INSIDE = {"threads": 1, "executor": None, "progress": False}


class _Gate:
    """Limits the calls that run at once. Its pickled copies are one gate in each process."""

    def __init__(self, token: str, width: int) -> None:
        self.token, self.width = token, width
        self.reset()

    def reset(self) -> None:
        self.semaphore = threading.Semaphore(self.width)

    def __reduce__(self) -> tuple[Any, ...]:
        return _gate_with_token, (self.token, self.width)


_gates: weakref.WeakValueDictionary[Hashable, _Gate] = weakref.WeakValueDictionary()
_gates_lock = threading.RLock()


def _gate_with_token(token: str, width: int) -> _Gate:
    with _gates_lock:
        return _gates.setdefault(token, _Gate(token, width))


def _gate_of(function: Callable[..., Any], width: int) -> _Gate:
    """One for all the uses of a function, since a model that is not thread-safe is so in all."""
    # Each `model.predict` is a new object. A gate's users keep these ids from being reused.
    parts = (getattr(function, name, function) for name in ("__self__", "__func__"))
    with _gates_lock:
        return _gates.setdefault(
            (*map(id, parts), width), _gate_with_token(uuid.uuid4().hex, width)
        )


def _reset_after_fork() -> None:
    """A child inherits the locks, but not the threads that hold them."""
    global _gates_lock
    _gates_lock = threading.RLock()
    for gate in _gates.values():
        gate.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)


class UserFunction:
    """A function of ndarrays as a function of blocks. It shares no memory with the plan."""

    def __init__(self, function: Callable[..., Any], row: Spec, concurrency: int) -> None:
        self._function, self._row = function, row
        self._gate = _gate_of(function, concurrency)

    def __call__(self, *inputs: Block) -> Block:
        arrays = [x.to_objects() if type(x) is Strings else blocks.copy(x) for x in inputs]
        with self._gate.semaphore, scope.scope(lazy=False), options.override(_INSIDE):
            # Copied before the next call may start, since that may refill the same buffer.
            block = self._checked(self._function(*arrays), len(inputs[0]))
            return block.copy() if type(block) is Strings else blocks.copy(block)

    def _checked(self, result: Any, count: int) -> Block:
        name = getattr(self._function, "__name__", type(self._function).__name__)
        shape, dtype = (count, *self._row.shape), self._row.dtype
        try:
            tensor = conversion.operand(result).collect()
        except ArrowTensorError as error:
            raise type(error)(
                f"map_batches: {name} returned a {type(result).__name__} that is no tensor "
                f"({error}); return one array of shape {shape}"
            ) from None
        if tensor.shape != shape:
            raise ShapeError(
                f"map_batches: {name} returned shape {tensor.shape} for {count} rows, needs "
                f"{shape}; return a row for each row, and give shape= that of one row"
            )
        # An ndarray cannot carry a time zone.
        if tensor.dtype != dtype and not (
            dtypes.is_zoned(dtype) and tensor.dtype == dtypes.storage_dtype(dtype)
        ):
            raise DTypeError(
                f"map_batches: {name} returned {tensor.dtype}, needs {dtype}; "
                "convert it with astype in the function, or change dtype="
            )
        return tensor._array
