"""Errors name the function that the user called, not the ones that it is built from."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from ..memory.errors import ArrowTensorError, DTypeError, FileError, NullError

P = ParamSpec("P")
R = TypeVar("R")

_LEADING_NAME = re.compile(r"^[a-z][\w.]*: ")


def rename(error: ArrowTensorError, name: str) -> None:
    """Open the error's message with `name`, in place of the name that it opens with."""
    if len(error.args) == 1 and not isinstance(error, FileError | NullError):  # those name data
        error.args = (f"{name}: {_LEADING_NAME.sub('', str(error))}",)


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a public function, so that its errors open with its own name."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except ArrowTensorError as error:
            rename(error, function.__name__)
            raise
        except TypeError:
            _check_call(function, args, kwargs)
            raise

    return call


def _check_call(function: Callable[..., Any], args: Any, kwargs: Any) -> None:
    """Show the signature if the call does not fit it: the standard's are stricter than NumPy's."""
    signature, name = inspect.signature(function), function.__name__
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
        raise DTypeError(f"{name}: {error}; call it as {name}{inspect.Signature(bare)}") from None
