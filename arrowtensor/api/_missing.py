"""What the public modules list in `dir`, and what they say of a NumPy name that they lack."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import NoReturn

import numpy as np

_INSTEAD = {
    "array": "use at.asarray",
    "concatenate": "use at.concat",
    "cumprod": "use at.cumulative_prod",
    "cumsum": "use at.cumulative_sum",
    "lstsq": "at.linalg.solve(x.T @ x, x.T @ y) streams, and np.linalg.lstsq takes eager tensors",
    "power": "use at.pow",
    "transpose": "use at.permute_dims or x.T",
}


def _refuse(module: ModuleType, suffix: str, name: str) -> NoReturn:
    message = f"module 'arrowtensor{suffix}' has no attribute {name!r}"
    theirs = getattr(np, suffix[1:]) if suffix else np
    if name in _INSTEAD:
        message += f"; {_INSTEAD[name]}"
    elif name[:1] != "_" and callable(vars(theirs).get(name)):
        if theirs is np.random:
            message += f"; it has {', '.join(module.__all__)}, and each takes a seed"
        else:
            message += f"; try np{suffix}.{name}, since NumPy's functions take tensors"
    raise AttributeError(message, name=name, obj=module)


def _names(module: ModuleType) -> list[str]:
    return [*module.__all__, *(name for name in vars(module) if name.startswith("__"))]


def describe(package: ModuleType, *submodules: ModuleType) -> None:
    """Give each module its `__dir__` and `__getattr__`."""
    for module in (package, *submodules):
        suffix = "" if module is package else "." + module.__name__.rpartition(".")[2]
        vars(module)["__dir__"] = functools.partial(_names, module)
        vars(module)["__getattr__"] = functools.partial(_refuse, module, suffix)
