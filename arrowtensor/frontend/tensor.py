"""The Tensor class. Its methods are the contract; their bodies are in the modules beside it."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ..graph import shapes
from ..graph.node import Node
from ..memory import dtypes, objects, options, portable
from ..memory.buffers import Array, Block
from ..memory.dtypes import DType
from ..memory.errors import ArgumentError, ClosedError, DTypeError, LazyError, ShapeError
from ..memory.ownership import View
from ..ops import reductions
from ..ops.elementwise import OPS
from ..planner.explain import explain
from .numpy_methods import NumpyMethods

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
DEVICE = "cpu"
Axis = int | tuple[int, ...] | None
_Operator = Callable[["Tensor", Any], "Tensor"]


def _operators(name: str) -> tuple[_Operator, _Operator, _Operator]:
    """The plain, the reflected and the in-place method for an elementwise op."""
    op = OPS[name]

    def plain(self: Tensor, other: Any) -> Tensor:
        return dispatch.binary(op, self, other, True)

    def reflected(self: Tensor, other: Any) -> Tensor:
        return dispatch.binary(op, other, self, True)

    def in_place(self: Tensor, other: Any) -> Tensor:
        return writes.update(op, self, other)

    return plain, reflected, in_place


def _unary(name: str) -> Callable[[Tensor], Tensor]:
    op = OPS[name]
    return lambda self: dispatch.unary(op, self)


class Tensor(View, NumpyMethods):
    """An n-dimensional array: a buffer with dtype, shape and strides, or a handle to a plan.

    Make one with `asarray`, `from_arrow`, `frombuffer`, a creation function, or `table[name]`.
    """

    # An eager tensor has an `_array`, a lazy one a `_node`, a closed one neither.
    __slots__ = ("_dtype", "_last_shape", "_node", "_on_close", "_snapshot", "_viewed")
    _dtype: DType
    _node: Node | None
    _last_shape: shapes.Shape  # set by `close`
    _on_close: Any  # if set, it gets the last node, so that a Table keeps the writes to a column
    _snapshot: Any  # if set, a weak reference to the Constant that plans hold of it
    _viewed: Any  # if set, what this lazy tensor is a view of: see `writes`

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise DTypeError("Tensor is not called directly; use at.asarray")

    @property
    def _shape(self) -> shapes.Shape:
        if self._array is not None:
            return self._array.shape
        return self._last_shape if self._node is None else self._node.shape

    def _values(self) -> Block:
        """The block, computed if need be."""
        return self._array if self._array is not None else self.collect()._array

    def _check_open(self) -> None:
        if self._array is None and self._node is None:
            raise ClosedError(
                f"this {self._dtype} tensor of shape {self.shape} was closed; use it before "
                "close() or the end of its `with` block, or keep a view such as x[...]"
            )

    @property
    def shape(self) -> tuple[Any, ...]:
        """The length of each axis; None where it depends on data not yet read."""
        return self._array.shape if self._array is not None else shapes.public(self._shape)

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def size(self) -> int | None:
        """The number of elements; None if a length is unknown."""
        return math.prod(self._shape) if shapes.is_known(self._shape) else None

    @property
    def nbytes(self) -> int | None:
        """How many bytes `write_to` writes; None if that depends on data not at hand."""
        if self._dtype.kind in dtypes.TEXT:
            return None if self._array is None else portable.size(self._array)
        size = self.size
        return None if size is None else size * self._dtype.itemsize

    @property
    def device(self) -> str:
        """Always `"cpu"`."""
        return DEVICE

    @property
    def is_lazy(self) -> bool:
        """Whether this is a handle to a plan."""
        return self._node is not None

    @property
    def closed(self) -> bool:
        """Whether `close` was called."""
        return self._array is None and self._node is None

    def lazy(self) -> Tensor:
        """A lazy tensor with the values that this one has now."""
        return self if self.is_lazy else dispatch.from_node(dispatch.node_of(self))

    def collect(self) -> Tensor:
        """Run the plan, and give an eager tensor. An eager tensor gives itself."""
        return self if self._array is not None else dispatch.collect([self])[0]

    def cache(self) -> Tensor:
        """Compute now, into memory or a temporary mapped file, and give a lazy tensor over that."""
        return dispatch.cache([self])[0]

    def explain(self) -> str:
        """The passes that `collect` would make, in words. It computes nothing."""
        return explain([dispatch.node_of(self)], options.current())

    def expect(self, dtype: DType, shape: Sequence[int | None] | None = None) -> Tensor:
        """Check the dtype, and the shape, where None matches any length. It never casts."""
        self._check_open()
        if self._dtype != dtypes.as_dtype(dtype):
            raise DTypeError(f"expect: got {self._dtype}, needs {dtype}; convert it with astype")
        if shape is None:
            return self
        return structure.with_shape(self, structure.as_pattern("expect", shape), "expect")

    def close(self) -> None:
        """Let go of the memory or mapped file. Views, plans and exported arrays stay valid."""
        self._last_shape = self._shape
        if on_close := getattr(self, "_on_close", None):
            on_close(self._node)
            self._on_close = None
        self._array = self._node = self._storage = self._snapshot = self._viewed = None

    def __enter__(self) -> Self:
        self._check_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Values out

    @property
    def buffer(self) -> pa.Buffer:
        """The values' bytes, row-major. No copy if the tensor is numeric and contiguous."""
        return buffers.as_buffer(self)

    def write_to(self, dst: Any, offset: int = 0) -> int:
        """Write `nbytes` bytes into a writable buffer or a binary file, and give their count.

        `offset` is in bytes, from the buffer's start or the file's current position.
        """
        return buffers.write_to(self, dst, offset)

    def copy_to(self, dst: Any) -> Any:
        """Fill an ndarray, Tensor or nested list of the same shape and dtype, and give it back."""
        return buffers.copy_to(self, dst)

    def to_numpy(self) -> Array:
        """The values as an ndarray, with no copy but for strings, which become objects."""
        return exports.to_numpy(self, None, None)

    def to_arrow(self) -> pa.Array:
        """The rows as an Arrow array, with no copy where the layout allows."""
        return exports.to_arrow(self)

    def tolist(self) -> Any:
        """The values as nested lists."""
        return objects.to_python(self._values(), self._dtype)

    def item(self) -> Any:
        """The value of a 0-d tensor."""
        return exports.scalar(self, "item")

    def __bool__(self) -> bool:
        return bool(exports.scalar(self, "bool"))

    def __int__(self) -> int:
        return int(exports.scalar(self, "int", dtypes.REAL))

    def __index__(self) -> int:
        return exports.scalar(self, "an index", dtypes.INTEGER)

    def __float__(self) -> float:
        return float(exports.scalar(self, "float", dtypes.REAL))

    def __complex__(self) -> complex:
        return complex(exports.scalar(self, "complex", dtypes.NUMERIC))

    def __bytes__(self) -> bytes:
        value = exports.scalar(self, "bytes", dtypes.TEXT)
        return value.encode() if isinstance(value, str) else value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return exports.to_numpy(self, dtype, copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return numpy_protocols.call_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return numpy_protocols.call_function(function, args, kwargs)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ArgumentError(f"got the API version {api_version!r}; use one of {API_VERSIONS}")
        return sys.modules[__name__.partition(".")[0]]

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        array: Any = exports.for_dlpack(self, copy)
        return array.__dlpack__(stream=stream, max_version=max_version, dl_device=dl_device)

    def __dlpack_device__(self) -> tuple[int, int]:
        return np.empty(0).__dlpack_device__()

    def __arrow_c_array__(self, requested_schema: Any = None) -> Any:
        return self.to_arrow().__arrow_c_array__(requested_schema)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return pa.chunked_array([self.to_arrow()]).__arrow_c_stream__(requested_schema)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return exports.reduce(self, protocol)

    def copy(self) -> Tensor:
        """A tensor with the same values, in row-major memory of its own."""
        return self.astype(self._dtype)

    __copy__ = copy

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self.copy()

    def to_device(self, device: Any, /, *, stream: Any = None) -> Self:
        """This tensor: the CPU is the only device."""
        conversion.check_device("to_device", device)
        return self

    def __repr__(self) -> str:
        return display.tensor_text(self)

    def __str__(self) -> str:
        # A reduction's result goes into labels and messages, as NumPy's scalars do.
        is_scalar = self._array is not None and not self.ndim
        return display.scalar_text(self) if is_scalar else repr(self)

    def _repr_html_(self) -> str:
        from . import notebook

        return notebook.tensor_html(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(exports.scalar(self, "round", dtypes.REAL), ndigits)

    # Rows and elements

    def __len__(self) -> int:
        if not self._shape:
            raise DTypeError("len: a 0-d tensor has no length")
        if self.shape[0] is None:
            raise LazyError("len: this length depends on the data; call collect() first")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        self._check_open()
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(dispatch.binary(OPS["equal"], self, value).any())

    def __getitem__(self, key: Any, /) -> Tensor:
        return indexing.get(self, key)

    def __setitem__(self, key: Any, value: Any, /) -> None:
        writes.assign(self, key, value)

    def astype(self, dtype: DType, *, copy: bool = True) -> Tensor:
        """The values as another dtype. With `copy=False`, this tensor if it already has it."""
        return structure.astype(self, dtype, copy)

    def reshape(self, *shape: Any) -> Tensor:
        """The same elements, row-major, in another shape. One length may be -1."""
        wanted = shape[0] if len(shape) == 1 else shape
        view = shortcuts.reshape(self, wanted)
        return structure.reshape(self, wanted) if view is None else view

    def ravel(self) -> Tensor:
        """The elements along one axis, row-major."""
        view = shortcuts.reshape(self, -1)
        return structure.flatten(self) if view is None else view

    def flatten(self) -> Tensor:
        """A copy of the elements along one axis, row-major."""
        return self.copy().ravel()

    @property
    def flat(self) -> elements.Flat:
        """The elements by their row-major position, to read, write or iterate over."""
        return elements.Flat(self)

    def view(self, dtype: DType = None) -> Tensor:
        """A view of the same bytes as numbers of `dtype`. The last axis grows or shrinks to fit."""
        return conversion.reinterpret(self, self._dtype if dtype is None else dtype)

    def squeeze(self, axis: Axis = None) -> Tensor:
        """A view without the given axes of length 1, or without all such axes."""
        return structure.squeeze(self, axis)

    def transpose(self, *axes: Any) -> Tensor:
        """A view with the axes in the given order, or reversed."""
        order = axes[0] if len(axes) == 1 and not isinstance(axes[0], int) else axes or None
        return structure.permute(self, order)

    @property
    def T(self) -> Tensor:
        """A view with the axes reversed."""
        return structure.permute(self, None)

    @property
    def mT(self) -> Tensor:
        """A view with the last two axes swapped."""
        if self.ndim < 2:
            raise ShapeError(f"matrix_transpose: got shape {self.shape}, needs at least 2 axes")
        return self.transpose(*range(self.ndim - 2), -1, -2)

    # Reductions

    def sum(self, axis: Axis = None, dtype: DType = None, *, keepdims: bool = False) -> Tensor:
        """The sum along `axis`. Floats accumulate in double precision."""
        if dtype is None and (result := shortcuts.sum(self, axis, keepdims)) is not None:
            return result
        return structure.total(reductions.SUM, self, axis, dtype, keepdims)

    def prod(self, axis: Axis = None, dtype: DType = None, *, keepdims: bool = False) -> Tensor:
        """The product along `axis`."""
        return structure.total(reductions.PROD, self, axis, dtype, keepdims)

    def mean(self, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
        """The mean along `axis`."""
        return structure.reduce(reductions.MEAN, self, axis, keepdims)

    def var(self, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
        """The variance along `axis`, with the count less `ddof` as its divisor."""
        return structure.spread(reductions.VAR, self, axis, ddof, keepdims)

    def std(self, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
        """The square root of `var`."""
        return structure.spread(reductions.STD, self, axis, ddof, keepdims)

    def min(self, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
        """The least value along `axis`; NaN if there is one."""
        return structure.reduce(reductions.MIN, self, axis, keepdims)

    def max(self, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
        """The greatest value along `axis`; NaN if there is one."""
        return structure.reduce(reductions.MAX, self, axis, keepdims)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        """Where the first least value is, along `axis` or among all the elements."""
        return structure.position(reductions.ARGMIN, self, axis, keepdims)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        """Where the first greatest value is, along `axis` or among all the elements."""
        return structure.position(reductions.ARGMAX, self, axis, keepdims)

    def any(self, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
        """Whether some value along `axis` is true."""
        return structure.reduce(reductions.ANY, self, axis, keepdims)

    def all(self, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
        """Whether every value along `axis` is true."""
        return structure.reduce(reductions.ALL, self, axis, keepdims)

    # Operators

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("subtract")
    __mul__, __rmul__, __imul__ = _operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floor_divide")
    __mod__, __rmod__, __imod__ = _operators("remainder")
    __pow__, __rpow__, __ipow__ = _operators("pow")
    __and__, __rand__, __iand__ = _operators("bitwise_and")
    __or__, __ror__, __ior__ = _operators("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _operators("bitwise_right_shift")
    __lt__ = _operators("less")[0]
    __le__ = _operators("less_equal")[0]
    __gt__ = _operators("greater")[0]
    __ge__ = _operators("greater_equal")[0]
    __eq__ = _operators("equal")[0]  # type: ignore[assignment]
    __ne__ = _operators("not_equal")[0]  # type: ignore[assignment]
    __hash__ = None  # type: ignore[assignment]
    __neg__ = _unary("negative")
    __pos__ = _unary("positive")
    __abs__ = _unary("abs")
    __invert__ = _unary("bitwise_invert")

    def __matmul__(self, other: Any, /) -> Tensor:
        return structure.matmul(self, other)

    def __rmatmul__(self, other: Any, /) -> Tensor:
        return structure.matmul(other, self)

    def __imatmul__(self, other: Any, /) -> Tensor:
        return writes.replace(self, self @ other, "matmul")


from . import (  # noqa: E402
    buffers,
    conversion,
    dispatch,
    display,
    elements,
    exports,
    indexing,
    numpy_protocols,
    shortcuts,
    structure,
    writes,
)
