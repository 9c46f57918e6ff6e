"""Elementwise functions. Operands broadcast, and dtypes promote as in NumPy."""

from __future__ import annotations

import builtins

import numpy as np

from ..frontend.conversion import TensorLike, elementwise_operands, operand
from ..frontend.dispatch import SCALARS, apply, binary, unary
from ..frontend.naming import public
from ..frontend.tensor import Tensor
from ..graph.shapes import require
from ..memory import dtypes
from ..memory.errors import DTypeError
from ..ops.elementwise import OPS
from ..ops.parts import CLIP, IMAG, REAL
from .creation import zeros_like

__all__ = [
    "abs",
    "acos",
    "acosh",
    "add",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "ceil",
    "clip",
    "conj",
    "copysign",
    "cos",
    "cosh",
    "divide",
    "equal",
    "exp",
    "expm1",
    "floor",
    "floor_divide",
    "greater",
    "greater_equal",
    "hypot",
    "imag",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "pow",
    "real",
    "reciprocal",
    "remainder",
    "round",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "trunc",
]


def abs(x: TensorLike, /) -> Tensor:
    """The absolute value of each element."""
    return unary(OPS["abs"], x)


def acos(x: TensorLike, /) -> Tensor:
    """The inverse cosine of each element."""
    return unary(OPS["acos"], x)


def acosh(x: TensorLike, /) -> Tensor:
    """The inverse hyperbolic cosine of each element."""
    return unary(OPS["acosh"], x)


def add(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 + x2`, element by element."""
    return binary(OPS["add"], x1, x2)


def asin(x: TensorLike, /) -> Tensor:
    """The inverse sine of each element."""
    return unary(OPS["asin"], x)


def asinh(x: TensorLike, /) -> Tensor:
    """The inverse hyperbolic sine of each element."""
    return unary(OPS["asinh"], x)


def atan(x: TensorLike, /) -> Tensor:
    """The inverse tangent of each element."""
    return unary(OPS["atan"], x)


def atan2(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """The angle of the point `(x2, x1)`, in radians, element by element."""
    return binary(OPS["atan2"], x1, x2)


def atanh(x: TensorLike, /) -> Tensor:
    """The inverse hyperbolic tangent of each element."""
    return unary(OPS["atanh"], x)


def bitwise_and(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 & x2`, element by element."""
    return binary(OPS["bitwise_and"], x1, x2)


def bitwise_invert(x: TensorLike, /) -> Tensor:
    """Each element with its bits flipped: `~x`."""
    return unary(OPS["bitwise_invert"], x)


def bitwise_left_shift(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 << x2`, element by element."""
    return binary(OPS["bitwise_left_shift"], x1, x2)


def bitwise_or(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 | x2`, element by element."""
    return binary(OPS["bitwise_or"], x1, x2)


def bitwise_right_shift(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 >> x2`, element by element."""
    return binary(OPS["bitwise_right_shift"], x1, x2)


def bitwise_xor(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 ^ x2`, element by element."""
    return binary(OPS["bitwise_xor"], x1, x2)


def ceil(x: TensorLike, /) -> Tensor:
    """Each element rounded up."""
    return unary(OPS["ceil"], x)


def _as_bound(bound: TensorLike, dtype: dtypes.DType) -> TensorLike:
    """A bound of `clip` as `dtype`, if that is of its kind. An integer goes to the nearest one."""
    if type(bound) is int and dtype.kind in dtypes.INTEGER:
        limits = np.iinfo(dtype)
        return builtins.max(limits.min, builtins.min(bound, limits.max))
    if bound is None or type(bound) in SCALARS or dtype.kind not in "iuf":
        return bound
    bound = operand(bound)
    if bound.dtype.kind in dtypes.INTEGER and dtype.kind in dtypes.INTEGER:
        if not np.can_cast(bound.dtype, dtype):
            bound = clip(bound, np.iinfo(dtype).min, np.iinfo(dtype).max)
    elif bound.dtype.kind != dtype.kind:
        return bound
    return bound.astype(dtype, copy=False)


@public
def clip(x: TensorLike, /, min: TensorLike = None, max: TensorLike = None) -> Tensor:
    """Each element, raised to `min` and then lowered to `max`. NaN in any of them gives NaN.

    The result has the dtype of `x`, unless a bound is of a higher kind.
    """
    x = operand(x)
    require("clip", x, dtypes.REAL + dtypes.TEMPORAL, "real numbers or dates")
    least, most = _as_bound(min, x.dtype), _as_bound(max, x.dtype)
    if least is None:
        return x.copy() if most is None else minimum(x, most)
    if most is None:
        return maximum(x, least)
    if x.dtype.kind == "M":
        return minimum(maximum(x, least), most)
    return apply(CLIP, *elementwise_operands(x, least, most))


def conj(x: TensorLike, /) -> Tensor:
    """The complex conjugate of each element."""
    return unary(OPS["conj"], x)


def copysign(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """The size of `x1` with the sign of `x2`, element by element."""
    return binary(OPS["copysign"], x1, x2)


def cos(x: TensorLike, /) -> Tensor:
    """The cosine of each element."""
    return unary(OPS["cos"], x)


def cosh(x: TensorLike, /) -> Tensor:
    """The hyperbolic cosine of each element."""
    return unary(OPS["cosh"], x)


def divide(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 / x2`, element by element."""
    return binary(OPS["divide"], x1, x2)


def equal(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 == x2`, element by element."""
    return binary(OPS["equal"], x1, x2)


def exp(x: TensorLike, /) -> Tensor:
    """The exponential of each element."""
    return unary(OPS["exp"], x)


def expm1(x: TensorLike, /) -> Tensor:
    """`exp(x) - 1`, accurate near zero."""
    return unary(OPS["expm1"], x)


def floor(x: TensorLike, /) -> Tensor:
    """Each element rounded down."""
    return unary(OPS["floor"], x)


def floor_divide(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 // x2`, element by element."""
    return binary(OPS["floor_divide"], x1, x2)


def greater(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 > x2`, element by element."""
    return binary(OPS["greater"], x1, x2)


def greater_equal(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 >= x2`, element by element."""
    return binary(OPS["greater_equal"], x1, x2)


def hypot(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`sqrt(x1**2 + x2**2)` without overflow on the way, element by element."""
    return binary(OPS["hypot"], x1, x2)


@public
def imag(x: TensorLike, /) -> Tensor:
    """A view of the imaginary parts. Real numbers give zeros."""
    x = operand(x)
    require("imag", x, dtypes.NUMERIC, "numbers")
    return apply(IMAG, x) if x.dtype.kind == "c" else zeros_like(x)


def isfinite(x: TensorLike, /) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    return unary(OPS["isfinite"], x)


def isinf(x: TensorLike, /) -> Tensor:
    """Whether each element is infinite."""
    return unary(OPS["isinf"], x)


def isnan(x: TensorLike, /) -> Tensor:
    """Whether each element is NaN."""
    return unary(OPS["isnan"], x)


def less(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 < x2`, element by element."""
    return binary(OPS["less"], x1, x2)


def less_equal(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 <= x2`, element by element."""
    return binary(OPS["less_equal"], x1, x2)


def log(x: TensorLike, /) -> Tensor:
    """The natural logarithm of each element."""
    return unary(OPS["log"], x)


def log10(x: TensorLike, /) -> Tensor:
    """The base 10 logarithm of each element."""
    return unary(OPS["log10"], x)


def log1p(x: TensorLike, /) -> Tensor:
    """`log(1 + x)`, accurate near zero."""
    return unary(OPS["log1p"], x)


def log2(x: TensorLike, /) -> Tensor:
    """The base 2 logarithm of each element."""
    return unary(OPS["log2"], x)


def logaddexp(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`log(exp(x1) + exp(x2))` without overflow on the way, element by element."""
    return binary(OPS["logaddexp"], x1, x2)


def _logical(name: str, x1: TensorLike, x2: TensorLike) -> Tensor:
    # The standard takes only booleans. Code that passes floats was written for NumPy, and in
    # scikit-learn it goes on to misread `where(mask)`: refusing here prevents a wrong result.
    for x in (x1, x2):
        if type(x) is Tensor and x._dtype.kind in dtypes.FLOATING:
            raise DTypeError(
                f"{name}: got dtype {x.dtype}, needs booleans; compare first, as in x != 0. "
                "If another library made this call, give it ndarrays"
            )
    return binary(OPS[name], x1, x2)


def logical_and(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Whether both are true, element by element."""
    return _logical("logical_and", x1, x2)


def logical_not(x: TensorLike, /) -> Tensor:
    """The logical opposite of each element."""
    return unary(OPS["logical_not"], x)


def logical_or(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Whether either is true, element by element."""
    return _logical("logical_or", x1, x2)


def logical_xor(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Whether exactly one is true, element by element."""
    return _logical("logical_xor", x1, x2)


def maximum(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """The greater of the two, or NaN if either is, element by element."""
    return binary(OPS["maximum"], x1, x2)


def minimum(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """The lesser of the two, or NaN if either is, element by element."""
    return binary(OPS["minimum"], x1, x2)


def multiply(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 * x2`, element by element."""
    return binary(OPS["multiply"], x1, x2)


def negative(x: TensorLike, /) -> Tensor:
    """The negation of each element."""
    return unary(OPS["negative"], x)


def nextafter(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """The float next to `x1` in the direction of `x2`, element by element."""
    return binary(OPS["nextafter"], x1, x2)


def not_equal(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 != x2`, element by element."""
    return binary(OPS["not_equal"], x1, x2)


def positive(x: TensorLike, /) -> Tensor:
    """A copy of the values: `+x`."""
    return unary(OPS["positive"], x)


def pow(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 ** x2`, element by element."""
    return binary(OPS["pow"], x1, x2)


@public
def real(x: TensorLike, /) -> Tensor:
    """A view of the real parts."""
    x = operand(x)
    require("real", x, dtypes.NUMERIC, "numbers")
    return apply(REAL, x) if x.dtype.kind == "c" else x[...]


def reciprocal(x: TensorLike, /) -> Tensor:
    """One divided by each element."""
    return unary(OPS["reciprocal"], x)


def remainder(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 % x2`, which has the sign of `x2`, element by element."""
    return binary(OPS["remainder"], x1, x2)


def round(x: TensorLike, /) -> Tensor:
    """Each element rounded to the nearest whole number; halves go to the even one."""
    return unary(OPS["round"], x)


def sign(x: TensorLike, /) -> Tensor:
    """The sign of each element: -1, 0 or 1, or `x / abs(x)` if complex."""
    return unary(OPS["sign"], x)


def signbit(x: TensorLike, /) -> Tensor:
    """Whether each element has its sign bit set, as -0.0 has."""
    return unary(OPS["signbit"], x)


def sin(x: TensorLike, /) -> Tensor:
    """The sine of each element."""
    return unary(OPS["sin"], x)


def sinh(x: TensorLike, /) -> Tensor:
    """The hyperbolic sine of each element."""
    return unary(OPS["sinh"], x)


def sqrt(x: TensorLike, /) -> Tensor:
    """The square root of each element."""
    return unary(OPS["sqrt"], x)


def square(x: TensorLike, /) -> Tensor:
    """The square of each element."""
    return unary(OPS["square"], x)


def subtract(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1 - x2`, element by element."""
    return binary(OPS["subtract"], x1, x2)


def tan(x: TensorLike, /) -> Tensor:
    """The tangent of each element."""
    return unary(OPS["tan"], x)


def tanh(x: TensorLike, /) -> Tensor:
    """The hyperbolic tangent of each element."""
    return unary(OPS["tanh"], x)


def trunc(x: TensorLike, /) -> Tensor:
    """Each element rounded toward zero."""
    return unary(OPS["trunc"], x)
