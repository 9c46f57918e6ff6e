"""`x.flat`: a tensor's elements by their row-major position."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..memory import dtypes
from ..memory.buffers import Array
from . import conversion, numpy_fallback
from .tensor import Tensor


def _read(array: Array, key: Any) -> Any:
    return array.flat[key]


def _write(array: Array, key: Any, value: Any) -> None:
    array.flat[key] = value


def _as_vector(name: str) -> Callable[..., Any]:
    return lambda self, other: getattr(self._tensor.ravel(), name)(other)


class Flat:
    """NumPy's `flatiter` for a tensor. A read gives a copy; a write needs an eager tensor."""

    __slots__ = ("_tensor",)

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    def __getitem__(self, key: Any) -> Tensor:
        x = self._tensor
        if x.dtype.kind in dtypes.NUMERIC and not numpy_fallback.has_lazy(x, key):
            # Unlike `ravel`, this never copies the elements that it does not pick.
            return numpy_fallback.call("flat", _read, (x, key), {}, None)
        return x.ravel()[key].copy()

    def __setitem__(self, key: Any, value: Any) -> None:
        x = self._tensor
        if x.dtype.kind == dtypes.TEMPORAL:  # NumPy would not notice a missing time zone
            value = conversion.operand_as(value, x.dtype).astype(x.dtype, copy=False)
        numpy_fallback.call("flat", _write, (x, key, value), {}, x)

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self._tensor.flatten())

    def __len__(self) -> int:
        return np.size(self._tensor)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self._tensor.ravel().__array__(dtype, copy)

    # Without these, `x.flat == 0` would be a plain False.
    __eq__ = _as_vector("__eq__")
    __ne__ = _as_vector("__ne__")
    __lt__ = _as_vector("__lt__")
    __le__ = _as_vector("__le__")
    __gt__ = _as_vector("__gt__")
    __ge__ = _as_vector("__ge__")
