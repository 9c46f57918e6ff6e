"""Shapes whose lengths may depend on data, and the checks that ops share."""

from __future__ import annotations

import math
import operator
import sys
import weakref
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from ..memory.dtypes import DType
from ..memory.errors import AxisError, DTypeError, LazyError, ShapeError

MAX_RANK = 64  # NumPy's
_DTYPE_FIXES = {
    "T": 'text does not cast to numbers: compare it, as in (x == "a"), or number it with unique',
    "M": "astype(at.int64) gives times as counts of their unit",
}


class Length:
    """A length that depends on data. Lengths of one origin are one object, so `is` tells them."""

    __slots__ = ("__weakref__", "most")

    def __init__(self, most: int) -> None:
        self.most = most  # the planner's guess at an upper bound

    def __repr__(self) -> str:
        return "None"


# What `infer` returns for a new length. The node replaces it with one of its own origin.
UNKNOWN = Length(0)
_lengths: weakref.WeakValueDictionary[Hashable, Length] = weakref.WeakValueDictionary()

# A tuple of ints and Lengths.
Shape: TypeAlias = tuple[Any, ...]


def length_from(origin: Hashable, most: int) -> Length:
    """The one Length that has this origin."""
    return _lengths.setdefault(origin, Length(most))


class Spec(NamedTuple):
    """The shape and dtype of a value."""

    shape: Shape
    dtype: DType


@dataclass(frozen=True)
class Outputs:
    """The dtype of an op with several results, whose kernel returns a tuple."""

    specs: tuple[Spec, ...]
    kind = "O"

    @property
    def itemsize(self) -> int:
        """The bytes in one row of all the results."""
        return sum(known_size(spec.shape[1:]) * spec.dtype.itemsize for spec in self.specs)


def several(*specs: Spec) -> Spec:
    """What `infer` returns for several results. As a Map or Scan, they have the same rows."""
    return Spec(specs[0].shape[:1], Outputs(specs))


def is_known(shape: Shape) -> bool:
    """Whether no length depends on data."""
    return Length not in map(type, shape)


def public(shape: Shape) -> tuple[int | None, ...]:
    """The shape as users see it."""
    return tuple(None if type(length) is Length else length for length in shape)


def at_most(length: Any) -> int:
    """A length, or the guess at its upper bound."""
    return length.most if type(length) is Length else length


def known_size(shape: Shape) -> int:
    """The number of elements, counting an unknown length as zero."""
    return math.prod(shape) if is_known(shape) else 0


def product(lengths: Sequence[Any]) -> Any:
    """The product of lengths. Equal products of the same unknown lengths are the same Length."""
    unknown = tuple(length for length in lengths if type(length) is Length)
    factor = math.prod(length for length in lengths if type(length) is not Length)
    if not unknown or factor == 0:
        return factor
    if factor == 1 and len(unknown) == 1:
        return unknown[0]
    if UNKNOWN in unknown:
        return UNKNOWN
    return length_from(("product", unknown, factor), math.prod(map(at_most, lengths)))


def replaced(shape: Shape, axis: int, length: Any) -> Shape:
    """`shape` with another length on one axis."""
    return (*shape[:axis], length, *shape[axis + 1 :])


def may_equal(first: Any, second: Any) -> bool:
    """Whether two lengths are equal, or could turn out to be."""
    return first == second or type(first) is Length or type(second) is Length


def common_length(function: str, lengths: Iterable[Any], what: str) -> Any:
    """The one length that all of `lengths` must have. Unknown ones are checked once known."""
    lengths = list(lengths)
    known = list(dict.fromkeys(length for length in lengths if type(length) is not Length))
    if len(known) > 1:
        raise ShapeError(f"{function}: {what} must be equal, got {known[0]} and {known[1]}")
    return known[0] if known else lengths[0]


def shape_of(operand: Any) -> Shape:
    """The shape of an operand that may be a Python scalar."""
    return getattr(operand, "shape", ())


def broadcast(function: str, *shapes: Shape) -> Shape:
    """The shape that all of `shapes` broadcast to."""
    result = shapes[0] if shapes else ()
    for shape in shapes[1:]:
        if shape == result or not shape:
            continue
        rank = max(len(shape), len(result))
        pairs = zip(*((1,) * (rank - len(s)) + s for s in (result, shape)), strict=True)
        result = tuple(_broadcast_lengths(first, second) for first, second in pairs)
        if None in result:
            raise ShapeError(
                f"{function}: shapes {' and '.join(map(str, shapes))} do not broadcast; counted "
                "from the last axis, lengths must be equal or 1. Reshape or index one of them"
            )
    return result


def _broadcast_lengths(first: Any, second: Any) -> Any:
    if first == second or second == 1:
        return first
    if first == 1:
        return second
    if type(first) is Length:
        return UNKNOWN if type(second) is Length else second
    return first if type(second) is Length else None


def as_int(function: str, name: str, value: Any) -> int:
    """An argument that must be an integer."""
    try:
        if isinstance(value, bool):
            raise TypeError
        return operator.index(value)
    except LazyError:
        raise
    except TypeError:
        raise DTypeError(f"{function}: {name} must be an integer, got {value!r}") from None


def as_float(function: str, name: str, value: Any) -> float:
    """An argument that must be a real number."""
    try:
        return float(value)
    except LazyError:
        raise
    except (TypeError, ValueError):
        raise DTypeError(f"{function}: {name} must be a real number, got {value!r}") from None


def as_ints(function: str, name: str, value: Any) -> tuple[int, ...]:
    """An argument that is an integer or a sequence of them."""
    several = isinstance(value, tuple | list | range) or bool(getattr(value, "ndim", 0))
    return tuple(as_int(function, name, item) for item in (value if several else [value]))


def as_shape(function: str, shape: Any, itemsize: int = 1) -> tuple[int, ...]:
    """A shape argument, checked against the limits on rank and size."""
    lengths = as_ints(function, "each length of the shape", shape)
    if any(length < 0 for length in lengths):
        raise ShapeError(f"{function}: the shape {lengths} has a negative length")
    if len(lengths) > MAX_RANK:
        raise ShapeError(f"{function}: the shape has {len(lengths)} axes; the limit is {MAX_RANK}")
    if math.prod(filter(None, lengths)) * itemsize > sys.maxsize:
        raise ShapeError(f"{function}: the shape {lengths} takes more than 2**63 - 1 bytes")
    return lengths


def as_axis(function: str, axis: Any, rank: int) -> int:
    """An axis argument, counted from the front."""
    if type(axis) is not int:
        axis = as_int(function, "axis", axis)
    if not -rank <= axis < rank:
        allowed = f"use {-rank} to {rank - 1}" if rank else "a 0-d tensor has none"
        raise AxisError(f"{function}: axis {axis} is out of range for {rank} axes; {allowed}")
    return axis % rank


def as_axes(function: str, axis: Any, rank: int) -> tuple[int, ...]:
    """An argument that is one axis, several in the order given, or None for all."""
    if axis is None:
        return tuple(range(rank))
    if not isinstance(axis, tuple | list):
        return (as_axis(function, axis, rank),)
    axes = tuple(as_axis(function, each, rank) for each in axis)
    if len(set(axes)) < len(axes):
        raise AxisError(f"{function}: the axes {tuple(axis)} name one axis twice")
    return axes


def require(function: str, operand: Any, kinds: str, what: str) -> None:
    """Check that an operand's dtype is in a category of `memory.dtypes`."""
    if operand.dtype.kind not in kinds:
        fix = _DTYPE_FIXES.get(operand.dtype.kind, "convert it with astype")
        raise DTypeError(f"{function}: got dtype {operand.dtype}, needs {what}; {fix}")


def matches(shape: Shape, pattern: Sequence[int | None]) -> bool:
    """Whether `shape` fits, or could turn out to fit, a pattern where None is any length."""
    return len(shape) == len(pattern) and all(
        wanted is None or may_equal(length, wanted)
        for length, wanted in zip(shape, pattern, strict=True)
    )
