"""Random programs that run on NumPy and on arrowtensor. Each `moves_*` module adds steps."""

import importlib
import pkgutil

from .generator import MOVES, Program, assert_same, generate

for _module in pkgutil.iter_modules(__path__):
    if _module.name.startswith("moves_"):
        importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["MOVES", "Program", "assert_same", "generate"]
