"""Answers NumPy's own functions and ufuncs when they are given a Tensor.

A call goes to the function that is registered for it, and so stays lazy. Any other call runs
through NumPy if the tensors are eager, and raises if one is lazy.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any

import numpy as np

from ..memory import dtypes
from ..memory.errors import ArgumentError, DTypeError, ShapeError
from ..ops.elementwise import OPS
from ..ops.numpy_calls import UFUNC
from . import conversion, dispatch, numpy_fallback, writes
from .tensor import Tensor

Function = Callable[..., Any]
Call = tuple[list[Any], dict[str, Any]]

# For a NumPy function, or a ufunc's method, a function that takes NumPy's arguments as they are.
DIRECT: dict[Any, Function] = {}
# For a NumPy function, one of ours whose arguments are found by NumPy's names for them.
TRANSLATED: dict[Any, Function] = {}

_BY_UFUNC: dict[Any, Any] = {getattr(np, name): op for name, op in OPS.items()}
_OUR_NAMES = {"a_min": "min", "a_max": "max", "ddof": "correction", "rcond": "rtol"}
_HINTS = {"overwrite_input", "subok", "kind", "stable", "assume_unique", "hermitian", "sorted"}
# These write to their first argument, whatever it is called.
_WRITERS = {np.copyto, np.put, np.place, np.putmask, np.put_along_axis, np.fill_diagonal}
_WRITTEN_NAMES = ("dst", "a", "arr", "x")


@functools.cache
def _signature(function: Function) -> inspect.Signature:
    return inspect.signature(function)


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (type(value) in (bool, int, str) and value == default)


def _translate(function: Function, ours: Function, named: dict[str, Any]) -> Call | None:
    """The arguments for our function, or None if it has no place for one of NumPy's."""
    theirs, wanted = _signature(function).parameters, _signature(ours).parameters
    count = sum(each.kind is Parameter.POSITIONAL_ONLY for each in wanted.values())
    leading = list(theirs)[:count]
    args, kwargs = [named.get(name, theirs[name].default) for name in leading], {}
    for name, value in named.items():
        our_name = name if name in wanted else _OUR_NAMES.get(name, name)
        if name in leading or _is_default(value, theirs[name].default):
            continue
        if our_name in wanted:
            kwargs[our_name] = value
        elif name == "dtype" and "a" in named and dtypes.as_dtype(value).kind in dtypes.FLOATING:
            first = args or kwargs  # a mean or a variance, computed in that dtype
            key: Any = 0 if args else next(iter(kwargs))
            first[key] = conversion.operand(first[key]).astype(value, copy=False)
        elif name not in _HINTS:
            return None
    return args, kwargs


def _fits(function: Function, args: Any, kwargs: dict[str, Any]) -> bool:
    try:
        _signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _call_registered(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if function in DIRECT and _fits(DIRECT[function], args, kwargs):
        return DIRECT[function](*args, **kwargs)
    if function in TRANSLATED:
        named = _signature(function).bind(*args, **kwargs).arguments
        if call := _translate(function, TRANSLATED[function], named):
            return TRANSLATED[function](*call[0], **call[1])
    return NotImplemented


def _store(name: str, result: Tensor, out: Any) -> Any:
    """Put a result in `out`. Unless that is a lazy tensor, this computes it."""
    if type(out) is Tensor:
        return writes.replace(out, result, name)
    if not isinstance(out, np.ndarray):
        raise DTypeError(f"{name}: out must be an ndarray or a Tensor, got {type(out).__name__}")
    if result.ndim > out.ndim:
        raise ShapeError(f"{name}: a result of shape {result.shape} does not fit {out.shape}")
    np.copyto(out, result.to_numpy())
    return out


def _answer(
    name: str, function: Function, ours: Function, args: Any, kwargs: dict[str, Any], written: Any
) -> Any:
    """The result by `ours(args, kwargs)` if that gives one, else by NumPy."""
    out = kwargs.get("out")
    outs = [] if out is None else list(numpy_fallback.leaves(out))
    if not outs and written is None:
        try:
            result = ours(args, {key: value for key, value in kwargs.items() if key != "out"})
        except (ArgumentError, DTypeError):  # NumPy knows more modes, and orders complex numbers
            given = numpy_fallback.leaves([args, list(kwargs.values())])
            tensors = [x for x in given if type(x) is Tensor]
            if any(x.is_lazy or x.dtype.kind not in dtypes.NUMERIC for x in tensors):
                raise
        else:
            if result is not NotImplemented:
                return result
    elif len(outs) == 1 and numpy_fallback.has_lazy(args, list(kwargs.values())):
        result = ours(args, {key: value for key, value in kwargs.items() if key != "out"})
        if result is not NotImplemented:
            return _store(name, result, outs[0])
    return numpy_fallback.call(name, function, args, kwargs, [outs, written])


@functools.cache
def _place_of_out(function: Function) -> int | None:
    try:
        places = enumerate(_signature(function).parameters.values())
    except ValueError:  # before NumPy 2.4, its C functions have no signature
        return None
    return next((i for i, p in places if p.name == "out" and p.kind < p.VAR_POSITIONAL), None)


def call_function(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """`Tensor.__array_function__`."""
    place = _place_of_out(function)
    if place is not None and place < len(args):
        names = list(_signature(function).parameters)[place:]
        args, kwargs = args[:place], dict(zip(names, args[place:], strict=False)) | kwargs
    written = None
    if function in _WRITERS or (function is np.nan_to_num and _is_in_place(*args, **kwargs)):
        written = args[0] if args else [kwargs.get(name) for name in _WRITTEN_NAMES]
    name = f"{function.__module__}.{function.__name__}"
    ours = functools.partial(_call_registered, function)
    return _answer(name, function, ours, args, kwargs, written)


def _is_in_place(x: Any = None, copy: bool = True, *others: Any, **named: Any) -> bool:
    return not copy


def _call_elementwise(ufunc: np.ufunc, inputs: Any, kwargs: dict[str, Any]) -> Any:
    if ufunc in DIRECT:
        return _call_registered(ufunc, inputs, kwargs)
    if ufunc in _BY_UFUNC and not kwargs:
        return (dispatch.unary if ufunc.nin == 1 else dispatch.binary)(_BY_UFUNC[ufunc], *inputs)
    if ufunc.signature or ufunc.nout > 1 or kwargs.keys() - {"dtype", "casting"}:
        return NotImplemented
    operands = conversion.elementwise_operands(*inputs)
    is_numeric = all(x._dtype.kind in dtypes.NUMERIC for x in operands if type(x) is Tensor)
    if not is_numeric or all("O" in types for types in ufunc.types):
        return NotImplemented
    return dispatch.apply(UFUNC, *operands, ufunc=ufunc, **kwargs)


def _call_method(ufunc: np.ufunc, method: str, inputs: Any, kwargs: dict[str, Any]) -> Any:
    if method == "outer":
        first, second = map(conversion.operand, inputs)
        inputs = first[(..., *[None] * second.ndim)], second
    elif method != "__call__":
        return _call_registered((ufunc, method), inputs, kwargs)
    return _call_elementwise(ufunc, inputs, kwargs)


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Any, kwargs: dict[str, Any]) -> Any:
    """`Tensor.__array_ufunc__`."""
    if method == "__call__" and not kwargs and ufunc in _BY_UFUNC:
        op = _BY_UFUNC[ufunc]
        if ufunc.nin == 1:
            return dispatch.unary(op, inputs[0])
        return dispatch.binary(op, inputs[0], inputs[1], is_operator=True)
    name = f"numpy.{ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
    ours = functools.partial(_call_method, ufunc, method)
    written = inputs[0] if method == "at" else None
    return _answer(name, getattr(ufunc, method), ours, inputs, kwargs, written)
