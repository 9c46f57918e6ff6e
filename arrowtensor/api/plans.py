"""Running, inspecting and configuring plans."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, ParamSpec, TypedDict, TypeVar, TypeVarTuple, Unpack

from ..frontend import table, tracing
from ..frontend.table import Table
from ..frontend.tensor import Tensor
from ..memory import options as settings
from ..planner import explain as explaining
from ..runtime.profile import Profile

__all__ = ["collect", "compile", "explain", "options", "profile", "set_options"]

P = ParamSpec("P")
R = TypeVar("R")
Results = TypeVarTuple("Results")


class Settings(TypedDict, total=False):
    """The keywords of `options` and `set_options`."""

    threads: int | None
    memory_limit: int | str | None
    optimize: bool
    progress: bool | None
    executor: Any
    jit: bool | None
    block_bytes: int | None


def collect(*xs: *Results) -> tuple[*Results]:
    """Compute several tensors or tables as one plan, which shares their reads and common steps."""
    return tuple(table.collect(xs))  # type: ignore[return-value]


def explain(*xs: Tensor | Table) -> str:
    """The passes that `collect(*xs)` would make, in words. It computes nothing."""
    return explaining.explain(table.nodes_of(xs), settings.current())


def profile(*xs: Tensor | Table) -> Profile:
    """Compute as `collect` does, and report the passes, the reads and the time of each step."""
    report, started = Profile(), time.perf_counter()
    report.results = tuple(table.collect(xs, report))
    report.seconds = time.perf_counter() - started
    return report


def compile(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function of tensors so that it runs as one optimized plan: eager in, eager out.

    It is traced once for each set of shapes, dtypes and other arguments' values. Tensors that it
    closes over keep the values that they had then.
    """
    return tracing.compiled(function)


def options(**changes: Unpack[Settings]) -> AbstractContextManager[None]:
    """Change options inside a `with` block, for this thread or task.

    - `threads`: Threads to compute on. By default, the cores that this process may use.
    - `memory_limit`: Bytes, or text like `"256MB"`. By default, half of the usable memory.
    - `optimize`: False turns off rewrites and the skipping of row groups.
    - `progress`: A progress bar. By default, for long passes in a terminal or notebook.
    - `executor`: A `dask.distributed.Client` to run passes on.
    - `jit`: Compiled loops, if Numba is installed. By default, where the work repays compiling.
    - `block_bytes`: The size of a block's widest step. By default 4 MB, or less under a low limit.
    """
    return settings.override(dict(changes))


def set_options(**changes: Unpack[Settings]) -> None:
    """Change options for the whole process. See `options`."""
    settings.set_defaults(dict(changes))
