"""Elementwise ops with broadcasting. NumPy's ufuncs give the values and the result dtypes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import Spec, broadcast, require, shape_of
from ..memory import dtypes
from ..memory.buffers import Array, Block
from ..memory.errors import ArgumentError, DTypeError, RangeError
from . import bounds, scalar_forms, special_values
from .laws import inverse, moved_rows, permuted, split_broadcast
from .manipulation import RESHAPE


def dtype_of(operand: Any) -> Any:
    """An operand's dtype, or the Python scalar itself, which promotes weakly."""
    return getattr(operand, "dtype", operand)


@functools.lru_cache(1024, typed=True)
def _trial_dtype(function: Callable[..., Any], *given: Any) -> np.dtype[Any]:
    with np.errstate(all="ignore"):
        return function(*(np.ones(1, x) if isinstance(x, np.dtype) else x for x in given)).dtype


def infer_numeric(name: str, function: Callable[..., Any], *operands: Any) -> Spec:
    """`infer` for an elementwise function of numbers, whose dtype a trial call shows."""
    shape = broadcast(name, *map(shape_of, operands))
    for operand in operands:
        if hasattr(operand, "dtype"):
            require(name, operand, dtypes.NUMERIC, "numbers")
    try:
        return Spec(shape, _trial_dtype(function, *map(dtype_of, operands)))
    except OverflowError as error:
        raise RangeError(f"{name}: {error}; cast the tensor to a wider dtype") from None
    except ValueError as error:
        raise ArgumentError(f"{name}: {error} Cast the tensor to a float dtype") from None
    except TypeError:
        names = " and ".join(str(getattr(x, "dtype", type(x).__name__)) for x in operands)
        raise DTypeError(f"{name}: not defined for {names}; convert with astype") from None


def _infer_ordered(name: str, function: Callable[..., Any], *operands: Any) -> Spec:
    """Comparisons also take strings and dates; `minimum` and `maximum` take dates."""
    compares = function not in (np.minimum, np.maximum)
    common = dtypes.promote(name, *map(dtype_of, operands))
    if common.kind not in dtypes.TEMPORAL + (dtypes.TEXT if compares else ""):
        return infer_numeric(name, function, *operands)
    return Spec(broadcast(name, *map(shape_of, operands)), np.dtype(bool) if compares else common)


def _untranspose(node: Node) -> Node | None:
    """`x.T + y` -> `(x + y.T).T`, unless an operand that streams would lose its rows."""
    rank = len(node.shape)
    full = [x for x in node.inputs if len(x.shape) == rank and not x.is_constant]
    # An operand with a single row has nothing to stream, transposed or not.
    orders = {
        moved_rows(x) for x in full if (x.inputs[0] if moved_rows(x) else x).shape[:1] != (1,)
    }
    order = orders.pop() if len(orders) == 1 else None
    if order is None:
        return None
    inputs = []
    for x in node.inputs:
        if 0 < len(x.shape) < rank:
            lengths = tuple(n if isinstance(n, int) else -1 for n in x.shape)
            if lengths.count(-1) > 1:
                return None
            x = node.derive(RESHAPE, x, shape=(1,) * (rank - len(x.shape)) + lengths)
        inputs.append(permuted(x, inverse(order)) if x.shape else x)
    return permuted(node.with_inputs(inputs), order)


def declare(
    name: str,
    kernel: Callable[..., Any],
    infer: Callable[..., Spec] | None = None,
    bounds: Callable[..., Block | None] | None = None,
    loop: Callable[[Node], scalar_forms.Form] = scalar_forms.of_ufunc,
) -> Op:
    """An elementwise op. `kernel` is a ufunc, or takes `out=` as one does, even an input."""
    return Op(
        name,
        infer or functools.partial(infer_numeric, name, kernel),
        kernel,
        split_broadcast,
        takes_out=True,
        is_elementwise=True,
        is_cheap=scalar_forms.is_cheap(kernel),
        bounds=bounds,
        untranspose=_untranspose,
        loop=loop,
    )


def _ordered(name: str, law: Callable[..., Block | None] | None = None) -> Op:
    ufunc = getattr(np, name)
    return declare(name, ufunc, functools.partial(_infer_ordered, name, ufunc), law)


def _round(x: Array, out: Array | None = None) -> Array:
    return (np.rint if x.dtype.kind in dtypes.FLOATING else np.trunc)(x, out=out)


_UFUNCS = """
    abs acos acosh add asin asinh atan atan2 atanh bitwise_left_shift bitwise_right_shift
    bitwise_xor ceil conj copysign cos cosh divide exp floor hypot isfinite isinf
    isnan log log10 log1p log2 logaddexp logical_xor multiply negative nextafter positive pow
    reciprocal remainder sign signbit sin sinh sqrt square subtract tan trunc
"""

# By the names of the Array API standard.
OPS = {
    op.name: op
    for op in (
        *(declare(name, getattr(np, name)) for name in _UFUNCS.split()),
        *(_ordered(name, bounds.of_order) for name in ("less", "less_equal")),
        *(_ordered(name, bounds.of_order) for name in ("greater", "greater_equal")),
        _ordered("equal", bounds.of_equal),
        _ordered("not_equal", bounds.of_not_equal),
        _ordered("minimum"),
        _ordered("maximum"),
        *(
            declare(name, getattr(np, name), bounds=bounds.of_logic)
            for name in ("bitwise_and", "bitwise_or", "logical_and", "logical_or")
        ),
        declare("bitwise_invert", np.invert, bounds=bounds.of_logic),
        declare("logical_not", np.logical_not, bounds=bounds.of_logic),
        declare("round", _round),
        declare("expm1", special_values.expm1),
        declare("floor_divide", special_values.floor_divide),
        declare("tanh", special_values.tanh),
    )
}

_BRANCH_FREE_SIZE = 4096


def _infer_select(condition: Any, first: Any, second: Any) -> Spec:
    require("where", condition, dtypes.BOOL, "a boolean condition")
    dtype = dtypes.promote("where", dtype_of(first), dtype_of(second))
    for choice in (first, second):
        if type(choice) is int and dtype.kind in dtypes.INTEGER:
            infer_numeric("where", np.add, Spec((), dtype), choice)
    return Spec(broadcast("where", *map(shape_of, (condition, first, second))), dtype)


def _select(condition: Array, first: Any, second: Any, out: Array | None = None) -> Block:
    if out is None or out.size < _BRANCH_FREE_SIZE or out.itemsize > 8:
        result = np.where(condition, first, second)
        if out is None:
            return result
        out[...] = result
        return out
    # `np.where` branches on each element, which is slow on a mask with no pattern.
    bits = np.dtype(f"u{out.itemsize}")
    first, second = (np.asarray(x, out.dtype).view(bits) for x in (first, second))
    if second.ndim == 0 and second == 0:
        np.multiply(first, condition, out=out.view(bits))
    else:
        np.bitwise_xor((first ^ second) * condition, second, out=out.view(bits))
    return out


SELECT = declare("where", _select, _infer_select, loop=scalar_forms.of_select)
