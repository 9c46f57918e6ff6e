"""The name and the mode under which ops are recorded, local to a thread or task."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..memory.errors import ArrowTensorError, DTypeError

prefix: ContextVar[str] = ContextVar("arrowtensor_scope", default="")  # such as "prep/center/"
recording: ContextVar[bool] = ContextVar("arrowtensor_lazy", default=False)


@contextmanager
def scope(name: str | None = None, *, lazy: bool | None = None) -> Iterator[None]:
    """Name the ops inside, for `explain` and for errors. Scopes nest, as in `prep/center`.

    With `lazy=True`, every op and creation function inside records instead of running.
    """
    if name is not None and not isinstance(name, str):
        raise DTypeError(f"scope: name must be a string or None, got {name!r}")
    named = prefix.set(f"{prefix.get()}{name}/" if name else prefix.get())
    moded = recording.set(recording.get() if lazy is None else bool(lazy))
    try:
        yield
    except ArrowTensorError as error:
        if name:
            blame(error, prefix.get(), "")
        raise
    finally:
        recording.reset(moded)
        prefix.reset(named)


def blame(error: BaseException, scope_prefix: str, step: str) -> None:
    """Name the step and the scope where `error` arose, keeping its type and traceback."""
    if not isinstance(error, ArrowTensorError):
        error.add_note(f"raised in the step {scope_prefix}{step}")
    elif scope_prefix and len(error.args) == 1 and "scope" not in vars(error):
        vars(error)["scope"] = place = (scope_prefix + step).rstrip("/")
        error.args = (f"{error.args[0]} (in {place})",)
