"""The TensorList class: an immutable list of tensors that share a dtype."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..graph import shapes
from ..graph.constant import Constant
from ..graph.node import Node
from ..graph.shapes import Spec
from ..memory import blocks, columns, dtypes, ownership
from ..memory.errors import BoundsError, DTypeError, ShapeError
from ..memory.sequence import SharedSequence
from ..ops.manipulation import CONCAT, PAD_TO, STACK
from . import conversion, dispatch, structure
from .structure import Pattern
from .tensor import Tensor


class _Element:
    """A tensor's values when it was stored, or one row of them."""

    __slots__ = ("row", "values")

    def __init__(self, values: Constant | Node, row: int | None = None) -> None:
        self.values, self.row = values, row

    @property
    def shape(self) -> Pattern:
        return shapes.public(self.values.shape[self.row is not None :])

    def tensor(self, *, escapes: bool) -> Tensor:
        """One that `escapes` to the user must not be able to change the list, nor follow it."""
        if isinstance(self.values, Node):
            tensor = dispatch.from_node(self.values)
            return tensor if self.row is None else tensor[self.row]
        block = self.values._array if self.row is None else self.values._array[self.row, ...]
        return (dispatch.snapshot_of if escapes else dispatch.from_block)(block, self.values.dtype)


class TensorList:
    """An immutable list of tensors of one dtype. Every change gives a new list, and copies no data.

    None in `element_shape` allows any length there; `element_shape=None` allows any shape.
    Elements may be lazy. One that was never set reads as zeros.
    """

    __slots__ = ("_dtype", "_element_shape", "_elements", "_settled")

    def __init__(
        self, dtype: dtypes.DType, element_shape: Sequence[int | None] | None = None
    ) -> None:
        self._dtype = dtypes.as_dtype(dtype)
        self._elements = SharedSequence()
        self._element_shape: Pattern | None = None
        self._settled: Pattern | None = None  # an unset element's shape, once it was worked out
        if element_shape is not None:
            self._element_shape = structure.as_pattern("TensorList", element_shape)

    @classmethod
    def from_tensor(cls, x: Any, element_shape: Sequence[int | None] | None = None) -> TensorList:
        """The rows of `x` as a list. By default, the elements must have the shape of those rows."""
        x = conversion.operand(x)
        if not x.ndim:
            raise ShapeError("TensorList.from_tensor: a 0-d tensor has no rows")
        empty = cls(x.dtype, x.shape[1:] if element_shape is None else element_shape)
        values = empty._checked("from_tensor", x, (len(x),))
        return empty._with(SharedSequence.of(_Element(values, row) for row in range(len(x))))

    @classmethod
    def _of_column(cls, column: columns.RawColumn) -> TensorList:
        dtype, shape = columns.declared(column.dtype)
        rows = (Constant(row, Spec(row.shape, dtype)) for row in columns.ragged_rows(column))
        return cls(dtype, shape)._with(SharedSequence.of(map(_Element, rows)))

    def _with(self, elements: SharedSequence) -> TensorList:
        other = object.__new__(TensorList)
        other._dtype, other._element_shape = self._dtype, self._element_shape
        other._elements, other._settled = elements, None
        return other

    @property
    def dtype(self) -> dtypes.DType:
        """The dtype of every element."""
        return self._dtype

    @property
    def element_shape(self) -> Pattern | None:
        """The shape that every element matches."""
        return self._element_shape

    def _checked(self, function: str, value: Any, rows: Pattern = ()) -> Constant | Node:
        """What the list stores for `value`, which has `rows` before an element's axes."""
        if type(value) is not Tensor:
            value = conversion.operand_as(value, self._dtype)
        if value._dtype is not self._dtype and value._dtype != self._dtype:
            raise DTypeError(
                f"{function}: got {value.dtype}, but the list holds {self._dtype}; use astype"
            )
        if self._element_shape is not None:
            value = structure.with_shape(value, rows + self._element_shape, function)
        if value._storage is not None and value._storage.is_bare:
            # `capture` would also hash the copy, which only a plan has a use for.
            copy = ownership.read_only(value._array.copy())
            return Constant(copy, Spec(copy.shape, self._dtype))
        return value._node or dispatch.capture(value)

    def _index(self, function: str, index: Any) -> int:
        index, length = shapes.as_int(function, "the index", index), self._elements.length
        if not -length <= index < length:
            raise BoundsError(f"{function}: index {index} is out of range for {length} elements")
        return index % length

    def push_back(self, tensor: Any) -> TensorList:
        """This list with `tensor` at its end."""
        return self._with(self._elements.push(_Element(self._checked("push_back", tensor))))

    def pop_back(self) -> tuple[TensorList, Tensor]:
        """This list without its last element, and that element."""
        if not self._elements.length:
            raise BoundsError("pop_back: the list is empty")
        elements, last = self._elements.pop()
        rest = self._with(elements)
        if last is not None:
            return rest, last.tensor(escapes=True)
        rest._settled = self._unset_shape()
        return rest, self._zeros(rest._settled)

    def set(self, index: int, tensor: Any) -> TensorList:
        """This list with `tensor` at `index`."""
        place = self._index("set", index)
        return self._with(self._elements.set(place, _Element(self._checked("set", tensor))))

    def resize(self, length: int) -> TensorList:
        """This list, cut or extended with unset elements."""
        if shapes.as_int("resize", "the length", length) < 0:
            raise ShapeError(f"resize: the length {length} is negative")
        return self._with(self._elements.resize(shapes.as_shape("resize", length)[0]))

    def __len__(self) -> int:
        return self._elements.length

    def __getitem__(self, index: int) -> Tensor:
        return self._tensor(self._elements.get(self._index("TensorList", index)), escapes=True)

    def __iter__(self) -> Iterator[Tensor]:
        return (self._tensor(element, escapes=True) for element in self._elements.items())

    def _tensor(self, element: _Element | None, *, escapes: bool = False) -> Tensor:
        return element.tensor(escapes=escapes) if element else self._zeros(self._unset_shape())

    def _tensors(self) -> list[Tensor]:
        return list(map(self._tensor, self._elements.items()))

    def _zeros(self, shape: Any) -> Tensor:
        return dispatch.from_block(blocks.zeros(shape, self._dtype), self._dtype)

    def _unset_shape(self) -> Pattern:
        """The declared shape, or else the one that all the set elements have."""
        declared = self._element_shape
        if declared is not None and None not in declared:
            return declared
        if self._settled is not None:
            return self._settled
        found = {element.shape for element in self._elements.set_items()}
        if len(found) != 1 or None in min(found):
            raise ShapeError(
                f"TensorList: element_shape is {declared}, and no set elements settle it, so an "
                "unset element or an empty result has no shape; give a full element_shape"
            )
        self._settled = found.pop()
        return self._settled

    def _stack(self, tensors: list[Tensor]) -> Tensor:
        if not tensors:
            return self._zeros((0, *self._unset_shape()))
        return dispatch.apply(STACK, *tensors, axis=0)

    def stack(self) -> Tensor:
        """The elements, which must have one shape, as the rows of a tensor."""
        return self._stack(self._tensors())

    def gather(self, indices: Any) -> Tensor:
        """The elements at `indices`, stacked. Lazy indices need elements of one shape."""
        indices = conversion.operand_as(indices, np.dtype(np.int64))
        shapes.require("gather", indices, dtypes.INTEGER, "integer indices")
        structure.with_shape(indices, (None,), "gather")
        if indices.is_lazy:
            return self.stack()[indices]
        places = [self._index("gather", index) for index in indices.tolist()]
        return self._stack([self._tensor(self._elements.get(place)) for place in places])

    def concat(self) -> Tensor:
        """The elements joined along their first axis."""
        tensors, declared = self._tensors(), self._element_shape
        if declared == () or any(not tensor.ndim for tensor in tensors):
            raise ShapeError("concat: 0-d elements have no axis to join along; use stack")
        if tensors:
            return dispatch.apply(CONCAT, *tensors, axis=0)
        is_settled = declared is not None and None not in declared[1:]
        return self._zeros((0, *(declared if is_settled and declared else self._unset_shape())[1:]))

    def padded(self, shape: int | Sequence[int | None] | None = None, value: Any = 0) -> Tensor:
        """The elements, padded with `value` or cut to `shape`, as the rows of a tensor.

        Where `shape` or a length in it is None, it is the smallest that holds every element.
        """
        tensors = self._tensors()
        shape = self._padded_shape([tensor.shape for tensor in tensors], shape)
        if type(value) is int and value == 0:
            fill = self._zeros(())
        else:
            fill = conversion.operand_as(value, self._dtype)
        if fill.ndim or fill.dtype != self._dtype:
            raise DTypeError(f"padded: got the value {value!r}, needs one {self._dtype} value")
        rows = [dispatch.apply(PAD_TO, tensor, fill, shape=shape) for tensor in tensors]
        return dispatch.apply(STACK, *rows, axis=0) if rows else self._zeros((0, *shape))

    def _padded_shape(self, found: list[Pattern], shape: Any) -> tuple[int, ...]:
        if shape is None:
            shape = (None,) * len(found[0]) if found else self._element_shape or ()
        pattern = structure.as_pattern("padded", shape)
        if any(len(each) != len(pattern) for each in found):
            raise ShapeError(
                f"padded: the elements must all have {len(pattern)} axes; reshape them"
            )
        lengths = []
        for axis, wanted in enumerate(pattern):
            candidates: list[Any] = [each[axis] for each in found] if wanted is None else [wanted]
            if None in candidates:
                raise ShapeError("padded: a lazy element has an unknown length; pass a shape")
            lengths.append(max(candidates, default=0))
        return tuple(lengths)

    def _as_column(self, name: str) -> columns.RawColumn:
        rows = [x._array for x in dispatch.collect(self._tensors())]
        if not rows and self._element_shape is None:
            raise ShapeError("an empty TensorList needs an element_shape to give Arrow its rank")
        ndim = rows[0].ndim if rows else len(self._element_shape or ())
        return columns.encode_ragged(name, rows, self._dtype, ndim)

    def to_arrow(self) -> pa.Array | pa.ChunkedArray:
        """The elements, which must have one rank, as an `arrow.variable_shape_tensor` array."""
        return self._as_column("tensors").to_arrow()

    def __repr__(self) -> str:
        shape = self._element_shape
        return f"TensorList({len(self)} elements, dtype={self._dtype}, element_shape={shape})"
