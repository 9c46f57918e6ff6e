"""The methods of an ndarray that a Tensor has by habit. Each is a function, spelled as a method."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..memory import dtypes
from ..memory.dtypes import DType

if TYPE_CHECKING:
    from .tensor import Tensor

_numpy: Any = np  # its annotations promise ndarrays, but tensors in give tensors out


class NumpyMethods:
    """A base of Tensor. NumPy's functions come back to ours, so these stay lazy where those do."""

    __slots__ = ()

    @property
    def real(self: Any) -> Tensor:
        """A view of the real parts."""
        return self.__array_namespace__().real(self)

    @property
    def imag(self: Any) -> Tensor:
        """A view of the imaginary parts."""
        return self.__array_namespace__().imag(self)

    @property
    def itemsize(self: Any) -> int | None:
        """The bytes that an element takes; None for strings, whose lengths differ."""
        return None if self.dtype.kind in dtypes.TEXT else self.dtype.itemsize

    def conj(self: Any) -> Tensor:
        """The complex conjugates."""
        return self.__array_namespace__().conj(self)

    conjugate = conj

    def clip(self: Any, min: Any = None, max: Any = None) -> Tensor:
        """The values, raised to `min` and then lowered to `max`."""
        return self.__array_namespace__().clip(self, min, max)

    def round(self: Any, decimals: int = 0) -> Tensor:
        """The values rounded to that many decimals; halves go to the even digit."""
        return _numpy.round(self, decimals)

    def dot(self: Any, other: Any, /) -> Tensor:
        """NumPy's `dot` product with `other`."""
        return self.__array_namespace__().dot(self, other)

    def swapaxes(self: Any, axis1: int, axis2: int, /) -> Tensor:
        """A view with two axes exchanged."""
        return self.__array_namespace__().swapaxes(self, axis1, axis2)

    def diagonal(self: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
        """The diagonals of the matrices that two axes span, along a new last axis."""
        return _numpy.diagonal(self, offset, axis1, axis2)

    def trace(
        self: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DType = None
    ) -> Tensor:
        """The sum of each diagonal."""
        return _numpy.trace(self, offset, axis1, axis2, dtype)

    def take(self: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Tensor:
        """The slices at `indices` along `axis`, or the elements at those row-major positions."""
        return _numpy.take(self, indices, axis, mode=mode)

    def repeat(self: Any, repeats: Any, axis: int | None = None) -> Tensor:
        """Each slice along `axis`, or each element, `repeats` times in a row."""
        return self.__array_namespace__().repeat(self, repeats, axis=axis)

    def nonzero(self: Any) -> tuple[Tensor, ...]:
        """The coordinates of the true or nonzero elements, as a tensor for each axis."""
        return self.__array_namespace__().nonzero(self)

    def searchsorted(self: Any, v: Any, side: str = "left", sorter: Any = None) -> Tensor:
        """For each of `v`, where it belongs in this rising vector."""
        return self.__array_namespace__().searchsorted(self, v, side=side, sorter=sorter)

    def argsort(self: Any, axis: int = -1, kind: str | None = None) -> Tensor:
        """The indices that sort the values along `axis`, stably whatever the `kind`."""
        return self.__array_namespace__().argsort(self, axis=axis)

    def cumsum(self: Any, axis: int | None = None, dtype: DType = None) -> Tensor:
        """The running sums along `axis`, or along all the elements."""
        x = self.ravel() if axis is None else self
        return x.__array_namespace__().cumulative_sum(x, axis=axis, dtype=dtype)

    def cumprod(self: Any, axis: int | None = None, dtype: DType = None) -> Tensor:
        """The running products along `axis`, or along all the elements."""
        x = self.ravel() if axis is None else self
        return x.__array_namespace__().cumulative_prod(x, axis=axis, dtype=dtype)

    def sort(self: Any, axis: int = -1, kind: str | None = None) -> None:
        """Sort the values in place along `axis`, stably whatever the `kind`."""
        self[...] = self.__array_namespace__().sort(self, axis=axis)

    def fill(self: Any, value: Any) -> None:
        """Write `value` to every element."""
        self[...] = value

    def tobytes(self: Any) -> bytes:
        """A copy of `buffer`."""
        return self.buffer.to_pybytes()

    def __divmod__(self: Any, other: Any) -> tuple[Tensor, Tensor]:
        return self // other, self % other

    def __rdivmod__(self: Any, other: Any) -> tuple[Tensor, Tensor]:
        return other // self, other % self

    def __trunc__(self: Any) -> int:
        return int(self)
