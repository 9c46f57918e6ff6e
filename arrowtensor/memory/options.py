"""The settings of a run: process-wide defaults, and overrides local to a thread or task."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from .errors import ArgumentError, ExtraError

MAX_THREADS = 1024
_BLOCK_BYTES = 1 << 22
_CGROUP_ROOT = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Options:
    """The settings in force. `None` stands for a default that depends on the machine."""

    threads: int | None = None
    memory_limit: int | None = None
    optimize: bool = True
    progress: bool | None = None
    executor: Any = None
    jit: bool | None = None
    block_bytes: int | None = None

    @property
    def thread_count(self) -> int:
        """The number of threads to compute on."""
        return self.threads or usable_cores()

    @property
    def memory_bytes(self) -> int:
        """The memory that a run may hold."""
        return self.memory_limit or usable_memory() // 2

    @property
    def block_size(self) -> int:
        """The bytes of a block's widest step: within the cores' shared cache, yet large enough that
        threads spend little time passing the GIL between calls."""
        return self.block_bytes or min(
            _BLOCK_BYTES, max((self.memory_limit or 1 << 40) >> 6, 1 << 16)
        )


_defaults = Options()
_overrides: ContextVar[dict[str, Any] | None] = ContextVar("arrowtensor_options", default=None)


def current() -> Options:
    """The options in force here."""
    overrides = _overrides.get()
    return replace(_defaults, **overrides) if overrides else _defaults


def set_defaults(settings: dict[str, Any]) -> None:
    """Change options for the whole process."""
    global _defaults
    _defaults = replace(_defaults, **_checked(settings))


def override(settings: dict[str, Any]) -> AbstractContextManager[None]:
    """Change options for this thread or task, until the block ends."""
    return _overridden(_checked(settings))


@contextmanager
def _overridden(settings: dict[str, Any]) -> Iterator[None]:
    token = _overrides.set({**(_overrides.get() or {}), **settings})
    try:
        yield
    finally:
        _overrides.reset(token)


def _drop_executor() -> None:
    """A forked child, such as a DataLoader's worker, would wait forever on its parent's client."""
    global _defaults
    _defaults = replace(_defaults, executor=None)
    if overrides := _overrides.get():
        _overrides.set({**overrides, "executor": None})


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_executor)


def _checked(settings: dict[str, Any]) -> dict[str, Any]:
    known = [field.name for field in fields(Options)]
    checked = dict(settings)
    for name, value in settings.items():
        if name not in known:
            raise ArgumentError(f"options: there is no option {name!r}; use {', '.join(known)}")
        if name == "memory_limit" and value is not None:
            checked[name] = _parse_bytes(value)
        elif name in ("threads", "block_bytes") and value is not None:
            most = MAX_THREADS if name == "threads" else 1 << 40
            if type(value) is not int or not 1 <= value <= most:
                raise ArgumentError(f"options: {name} must be an int in 1..{most}, got {value!r}")
        elif name in ("optimize", "progress", "jit") and value not in (True, False, None):
            raise ArgumentError(f"options: {name} must be True or False, got {value!r}")
        elif name == "executor" and value is not None:
            _check_executor(value)
    return checked


def _check_executor(value: Any) -> None:
    try:
        from distributed import Client
    except ImportError as error:
        raise ExtraError(
            "options: an executor needs Dask, which is not installed; "
            'run pip install "arrowtensor[dask]"'
        ) from error
    if not isinstance(value, Client) or value.asynchronous:
        got = "an asynchronous one" if isinstance(value, Client) else type(value).__name__
        raise ArgumentError(
            f"options: executor must be a blocking dask.distributed.Client or None, got {got}; "
            "for a cluster or an address, pass Client(it)"
        )


def _parse_bytes(value: Any) -> int:
    match = re.fullmatch(
        r"(\d+\.?\d*(?:e\+?\d+)?) *(?:([kmgt])(i?))?b?", str(value).strip().lower()
    )
    if match:
        number, prefix, binary = match.groups()
        count = int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " "))
        if count > 0:
            return count
    raise ArgumentError(
        f'options: memory_limit must be a positive byte count or text like "256MB", got {value!r}'
    )


def _cgroup_values(*names: str) -> Iterator[list[str]]:
    """The words in each of a container's limit files, from this process's group up to the root."""
    groups = {Path()}
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            groups.update([group, *group.parents])
    for group in groups:
        for name in names:
            controller, _, file = name.rpartition("/")
            with suppress(OSError):
                yield (_CGROUP_ROOT / controller / group / file).read_text().split()


@functools.cache
def usable_memory() -> int:
    """The machine's memory, or the container's limit where that is lower."""
    import psutil

    limits = _cgroup_values("memory.max", "memory/memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *(int(w[0]) for w in limits if w[0].isdigit())])


@functools.cache
def usable_cores() -> int:
    """The cores that this process may run on, within the container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = (-(-int(w[0]) // int(w[1])) for w in _cgroup_values("cpu.max") if w[0].isdigit())
    return min([cores or 1, *quotas])
