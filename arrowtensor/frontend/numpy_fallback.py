"""Runs a NumPy function that has no op on the memory of eager tensors."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ..memory import dtypes, ownership
from ..memory.buffers import Array
from ..memory.errors import DTypeError, LazyError
from . import conversion, dispatch, writes
from .tensor import Tensor

_SEQUENCES = (list, tuple, deque)


def leaves(value: Any) -> Iterator[Any]:
    """The items of nested sequences."""
    if isinstance(value, _SEQUENCES):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def has_lazy(*values: Any) -> bool:
    """Whether there is a lazy tensor among nested arguments."""
    return any(type(x) is Tensor and x.is_lazy for x in leaves(values))


def _map(function: Callable[[Any], Any], value: Any) -> Any:
    if not isinstance(value, _SEQUENCES):
        return function(value)
    items = [_map(function, item) for item in value]
    return getattr(type(value), "_make", type(value))(items)


def call(
    name: str, function: Callable[..., Any], args: Any, kwargs: dict[str, Any], written: Any
) -> Any:
    """`function` on views of the tensors, which are read-only but for those in `written`."""
    given = list(leaves([args, list(kwargs.values())]))
    if has_lazy(given):
        raise LazyError(
            f"{name}: there is no lazy form of this call, and it would load the whole tensor; "
            "call collect() first, or run it on blocks with at.map_batches"
        )
    targets = [x for x in leaves(written) if type(x) is Tensor]
    for target in targets:
        target._check_open()
        if target._dtype.kind in dtypes.TEXT:
            raise DTypeError(f"{name}: cannot write to a tensor of strings; assign by index")
        writes.prepare(target)
    sources: dict[int, Any] = {id(x): (x, x) for x in given if isinstance(x, np.ndarray)}

    def unwrap(value: Any) -> Any:
        if type(value) is not Tensor:
            return value
        array = value.to_numpy()
        if not any(value is target for target in targets):
            array.flags.writeable = False
        sources[id(array)] = array, value
        return array

    result = function(*_map(unwrap, args), **{k: _map(unwrap, v) for k, v in kwargs.items()})
    return _map(lambda value: _wrap(value, sources), result)


def _wrap(value: Any, sources: dict[int, tuple[Array, Any]]) -> Any:
    """A result as a Tensor, if one can hold it."""
    if id(value) in sources:
        return sources[id(value)][1]
    if type(value) is not np.ndarray and not isinstance(value, np.generic):
        return value
    array = np.asarray(value)
    for memory, owner in sources.values():
        if np.may_share_memory(array, memory):
            if type(owner) is Tensor and array.dtype == owner._array.dtype:
                return _view(owner, array)
            array = array.copy()
    if dtypes.is_native(array.dtype):
        zoned = (x.dtype for _, x in sources.values() if dtypes.is_zoned(x.dtype))
        dtype = next((z for z in zoned if dtypes.storage_dtype(z) == array.dtype), array.dtype)
        return dispatch.from_block(array if array.flags.writeable else array.copy(), dtype)
    with suppress(DTypeError):
        return conversion.convert(array, None)[0]
    return value


def _view(parent: Tensor, array: Array) -> Tensor:
    if ownership.is_writable(parent._array) and not ownership.repeats_elements(array):
        with suppress(ValueError):  # NumPy keeps a few kinds of view read-only
            array.flags.writeable = True
    return dispatch.view_of(parent, array)
