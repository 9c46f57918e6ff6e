"""How cheap elementwise ops run on one element, inside a compiled loop.

A form is a function of scalars and the dtype that each operand is cast to. An op has none where
the loop would be slower than NumPy's, or could give other bits.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..graph.node import Node

Form = tuple[Callable[..., Any], Sequence[np.dtype[Any]]] | None

_ARITHMETIC = {np.add, np.subtract, np.multiply, np.negative, np.square}
_ON_FLOATS = {np.divide, np.sqrt, np.absolute, np.positive, np.isnan}
_ON_ANY = {
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
    *(np.logical_and, np.logical_or, np.logical_not),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert),
}


def _is_plain(dtype: Any) -> bool:
    return dtype.kind in "biu" or dtype in (np.float32, np.float64)


def _checked(node: Node, function: Callable[..., Any], dtypes: Sequence[np.dtype[Any]]) -> Form:
    """The form, if a loop has all its dtypes and each Python int fits the one that it takes."""
    if not all(map(_is_plain, [node.dtype, *dtypes, *(each.dtype for each in node.inputs)])):
        return None
    for each, dtype in zip(node.inputs, dtypes, strict=True):
        if type(each.value) is int and not -(1 << 53) <= each.value <= 1 << 53:
            return None
        if type(each.value) is int and dtype.kind in "iu":
            limits = np.iinfo(dtype)
            if not limits.min <= each.value <= limits.max:
                return None
    return function, dtypes


def _maximum(a: Any, b: Any) -> Any:
    return a if (a > b) | (a != a) else b


def _minimum(a: Any, b: Any) -> Any:
    return a if (a < b) | (a != a) else b


# Between 0.0 and -0.0 these give the second, as NumPy does on some processors only.
_EXTREMES = {
    ufunc: function
    for ufunc, function in ((np.maximum, _maximum), (np.minimum, _minimum))
    if np.signbit(ufunc([0.0, -0.0], [-0.0, 0.0])).tolist() == [True, False]
}


def is_cheap(kernel: Any) -> bool:
    """Whether this is a ufunc that takes about one instruction for an element."""
    return kernel in _ARITHMETIC | _ON_FLOATS | _ON_ANY | _EXTREMES.keys()


def of_ufunc(node: Node) -> Form:
    """The ufunc itself, on the dtypes that NumPy would choose."""
    ufunc: Any = node.op.kernel
    if not is_cheap(ufunc):
        return None
    if not all(_is_plain(each.dtype) for each in node.inputs):
        return None
    given = [type(x.value) if type(x.value) in (int, float) else x.dtype for x in node.inputs]
    dtypes = ufunc.resolve_dtypes((*given, None))[:-1]
    kind = dtypes[0].kind
    if len(set(dtypes)) > 1 or (kind != "f" and ufunc in _ON_FLOATS):
        return None
    form = _checked(node, _EXTREMES.get(ufunc, ufunc), dtypes)
    if form and kind == "i" and ufunc in _ARITHMETIC:
        # The compiler may assume that signed numbers never wrap around.
        return ufunc, [np.dtype(f"u{dtype.itemsize}") for dtype in dtypes]
    return form


def _choose(condition: Any, first: Any, second: Any) -> Any:
    return first if condition else second


def of_select(node: Node) -> Form:
    """For `where`."""
    return _checked(node, _choose, [np.dtype(bool), node.dtype, node.dtype])


def _same(x: Any) -> Any:
    return x


def of_cast(node: Node) -> Form:
    """For `astype`, but not from floats to integers, where NaN has no defined result."""
    is_defined = node.inputs[0].dtype.kind != "f" or node.dtype.kind == "f"
    return _checked(node, _same, [node.dtype]) if is_defined else None
