"""Strings and bytes at any rank: Arrow's offsets and data, addressed through an ndarray of codes.

Whatever only moves elements (indexing, reshaping, joining) runs on the codes, so a kernel written
for ndarrays takes strings unchanged, and views share their elements as NumPy's do. Arrow's
`to_numpy` is avoided here, since it imports pandas.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from . import dtypes
from .buffers import Array
from .errors import DTypeError
from .string_pool import StringPool, pack, to_parts

_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")


class Strings:
    """An n-dimensional block of strings or bytes, with the parts of ndarray that kernels use."""

    __slots__ = ("_codes", "_pool", "dtype", "shape")

    def __init__(self, values: pa.Array, shape: Sequence[int] | None = None) -> None:
        """Wrap a flat Arrow array without nulls. The plain and large types are not copied."""
        self.dtype = dtypes.from_arrow_type(values.type)
        self._codes: Array | None = None  # None while the pool holds the elements in order
        self.shape = (len(values),) if shape is None else tuple(shape)
        if pa.types.is_dictionary(values.type):
            self._codes = np.from_dlpack(values.indices).astype(np.int64).reshape(self.shape)
            values = values.dictionary
        if values.type not in (pa.string(), pa.binary(), self.dtype.arrow):
            values = values.cast(self.dtype.arrow)
        self._pool = StringPool(values)

    @classmethod
    def from_objects(cls, objects: Any, dtype: dtypes.DType) -> Strings:
        """From `str` or `bytes` objects, nested or in an ndarray."""
        objects = np.asarray(objects, dtype=object)
        try:
            values = pack(objects.ravel().tolist(), dtype.arrow)
        except (TypeError, UnicodeError) as error:
            raise DTypeError(f"these values are not all valid as {dtype}: {error}") from None
        return cls(values, objects.shape)

    @property
    def codes(self) -> Array:
        """For each element, its place in the pool."""
        if self._codes is None:
            self._codes = np.arange(self.size).reshape(self.shape)
        return self._codes

    @property
    def is_in_order(self) -> bool:
        """Whether the elements are exactly the Arrow array's, with no view or write since."""
        return self._codes is None

    @property
    def is_cluttered(self) -> bool:
        """Whether writes have left enough unused values in the pool to `renumber`."""
        return self._pool.is_cluttered

    def renumber(self, codes: Array) -> Strings:
        """Change `codes`, in place, to point into a new pool of just their values, and give it."""
        used, codes[:] = np.unique(codes, return_inverse=True)
        kept = Strings(self._pool.values.take(_as_arrow(used)))
        kept._pool = StringPool(kept.flat(), codes.nbytes)
        return kept.with_codes(codes)

    def with_codes(self, codes: Any) -> Strings:
        """Other elements of the same pool."""
        other = object.__new__(Strings)
        other._codes = np.asarray(codes)
        other._pool, other.dtype, other.shape = self._pool, self.dtype, other._codes.shape
        return other

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """An estimate of the memory that the elements take."""
        values = self._pool.values
        return self.size * (8 + values.nbytes // max(len(values), 1))

    def __len__(self) -> int:
        return self.shape[0]

    def flat(self) -> pa.Array:
        """The elements in row-major order."""
        values = self._pool.values
        if self._codes is None:
            return values
        codes = self._codes.ravel()
        first, count = int(codes[0]) if codes.size else 0, codes.size
        if count < 2 or (codes[-1] == first + count - 1 and (np.diff(codes) == 1).all()):
            return values.slice(first, count)
        # Repeats can outgrow 32-bit offsets.
        return (self._wide(values) if count > len(values) else values).take(_as_arrow(codes))

    def _wide(self, values: pa.Array) -> pa.Array:
        return values.cast(self.dtype.arrow)

    def offsets_and_data(self) -> tuple[Array, pa.Buffer]:
        """Where each element starts in the data, counted from 0, then its end; and the data."""
        return to_parts(self.flat())

    def runs(self, length: int) -> Iterator[Strings]:
        """The elements in row-major order, `length` at a time."""
        for start in range(0, self.size, length):
            if self._codes is None:
                yield Strings(self._pool.values.slice(start, length))
            else:
                yield self.with_codes(self._codes.flat[start : start + length])

    def element(self, place: int) -> str | bytes:
        """The element at a row-major place."""
        code = place if self._codes is None else self._codes.flat[place]
        return self._pool.values[int(code)].as_py()

    def to_objects(self) -> Array:
        """The elements as `str` or `bytes` objects."""
        return np.fromiter(self.flat().to_pylist(), object, self.size).reshape(self.shape)

    def tolist(self) -> Any:
        return self.to_objects().tolist()

    def ranks(self) -> Array:
        """Integers that sort and compare as the elements do."""
        import pyarrow.compute as pc

        encoded = self.flat().dictionary_encode()
        order = np.from_dlpack(pc.rank(encoded.dictionary)).astype(np.int64)
        indices: Array = np.from_dlpack(encoded.indices)
        return order[indices].reshape(self.shape)

    def copy(self) -> Strings:
        return Strings(self.flat(), self.shape)

    def reshape(self, *shape: Any) -> Strings:
        return self.with_codes(self.codes.reshape(*shape))

    def transpose(self, *axes: Any) -> Strings:
        return self.with_codes(self.codes.transpose(*axes))

    def rows(self, start: int, stop: int) -> Strings:
        """Rows `start` to `stop`, to be read only: unlike a slice, they make no codes."""
        if self._codes is not None:
            return self[start:stop]
        width, count = math.prod(self.shape[1:]), min(stop, len(self)) - start
        values = self._pool.values.slice(start * width, count * width)
        return Strings(values, (count, *self.shape[1:]))

    def __getitem__(self, key: Any) -> Strings:
        return self.with_codes(self.codes[key])

    def __setitem__(self, key: Any, value: Strings) -> None:
        codes = self.codes  # made before the pool grows
        codes[key] = self._append(value)

    def _append(self, other: Strings) -> Array:
        return self._pool.append(other.flat(), self.dtype.arrow).reshape(other.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        # A slice of an Arrow array would pickle its parent's whole buffers.
        return Strings, (pa.concat_arrays([self.flat()]), self.shape)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any
    ) -> Any:
        if function is np.concatenate and kwargs.get("axis", 0) == 0:
            flats = [each.flat() for each in args[0]]
            is_narrow = len({x.type for x in flats}) == 1 and sum(x.nbytes for x in flats) < 1 << 31
            values = pa.concat_arrays(flats if is_narrow else map(self._wide, flats))
            return Strings(values, (sum(map(len, args[0])), *self.shape[1:]))
        parts = [p for arg in args for p in _members(arg) if isinstance(p, Strings)]
        pooled, codes = self, {id(part): part.codes for part in parts}
        if any(part._pool is not self._pool for part in parts):
            pooled = Strings(pack([], self.dtype.arrow))
            for part in parts:
                codes[id(part)] = pooled._append(part)
        plain = [
            type(arg)(codes.get(id(part), part) for part in arg)
            if isinstance(arg, list | tuple)
            else codes.get(id(arg), arg)
            for arg in args
        ]
        result = function(*plain, **kwargs)
        if isinstance(result, list | tuple):
            return tuple(map(pooled.with_codes, result))
        return pooled.with_codes(result)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None) -> Any:
        import pyarrow.compute as pc

        if method != "__call__" or ufunc.__name__ not in _COMPARISONS:
            return NotImplemented
        shape = np.broadcast_shapes(*(part.shape for part in inputs))
        broadcast: Any = np.broadcast_to
        operands: list[Any] = [
            part.flat()
            if part.shape == shape
            else part.flat()[0]
            if part.size == 1 and any(other.shape == shape for other in inputs)
            else broadcast(part, shape).flat()
            for part in inputs
        ]
        result = pc.call_function(ufunc.__name__, operands)
        bits = np.frombuffer(result.buffers()[1] or b"", np.uint8)
        result = np.unpackbits(bits, count=len(result), bitorder="little").view(bool).reshape(shape)
        if out is None:
            return result
        out[0][...] = result
        return out[0]


def _as_arrow(codes: Array) -> pa.Array:
    return pa.Array.from_buffers(pa.int64(), len(codes), [None, pa.py_buffer(codes)])


def _members(argument: Any) -> Sequence[Any]:
    return argument if isinstance(argument, list | tuple) else (argument,)
