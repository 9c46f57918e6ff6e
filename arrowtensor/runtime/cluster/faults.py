"""Errors on their way from a worker to the user, and the faults of a cluster's set-up."""

from __future__ import annotations

import importlib
import pickle
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import cloudpickle

from ...graph.node import Node
from ...graph.source import Source
from ...io.column_source import ColumnSource
from ...io.stored import StoredFile
from ...memory.errors import ClusterError, FileError
from .sizing import base_of


class WorkerTraceback(Exception):
    """The cause of an error that arose on a worker: where it did, as text."""


class Failure:
    """An error caught on a worker.

    It travels as a result. So the rows before it arrive too, and an error in rows that nobody
    asks for is never raised, as on threads.
    """

    def __init__(self, error: Exception, worker: str, sources: Sequence[Source] = ()) -> None:
        self._worker = worker
        self._trace = "".join(traceback.format_exception(error))
        self._error = _pickled(error)
        file = _file_named_by(error, sources)
        self._unseen = None if file is None or _opens(file) else file

    def throw(self) -> NoReturn:
        """Raise the error on the driver."""
        cause = WorkerTraceback(f"on the worker at {self._worker}:\n{self._trace}")
        error = pickle.loads(self._error)
        if self._unseen is not None and _opens(self._unseen):
            reason = str(error.args[0]).removeprefix(f"{self._unseen.path}: ").partition(";")[0]
            raise FileError(
                f"{self._unseen.path}: the worker at {self._worker} cannot see this file, though "
                f"the driver can (there, {reason}). Put the data on an object store or a disk "
                "that every worker shares at the same path, and give the workers access"
            ) from cause
        raise error from cause


def _file_named_by(error: Exception, sources: Sequence[Source]) -> StoredFile | None:
    if not isinstance(error, FileError):
        return None
    datasets = {base.dataset for base in map(base_of, sources) if isinstance(base, ColumnSource)}
    files = (shard.file for dataset in datasets for shard in dataset.shards)
    return next((file for file in files if str(error).startswith(f"{file.path}: ")), None)


def _opens(file: StoredFile) -> bool:
    with suppress(FileError), file.open():
        return True
    return False


def _pickled(error: Exception) -> bytes:
    """Many error classes pickle, and then fail to load or word their message anew."""
    text = str(error)
    notes = {name: value for name, value in vars(error).items() if name == "__notes__"}
    for form in (error, _Bare(error, error.args, vars(error)), _Bare(error, (text,), notes)):
        with suppress(Exception):
            pickled = cloudpickle.dumps(form)
            if str(pickle.loads(pickled)) == text:
                return pickled
    return pickle.dumps(ClusterError(f"a worker raised {type(error).__name__}: {text}"))


class _Bare:
    """Pickles as an error that is made without its class's `__init__`."""

    def __init__(self, error: Exception, args: tuple[Any, ...], state: dict[str, Any]) -> None:
        self._recipe = type(error), args, state

    def __reduce__(self) -> tuple[Any, ...]:
        return _bare_error, self._recipe


def _bare_error(kind: type[Exception], args: tuple[Any, ...], state: dict[str, Any]) -> Exception:
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(state)
    return error


def _version_probe() -> Callable[[], str | None]:
    """A nested function is pickled by value, so it runs whatever a worker has installed."""

    def version() -> str | None:
        try:
            return importlib.import_module("arrowtensor").__version__
        except ImportError:
            return None

    return version


installed_version = _version_probe()


def check_version(worker: str, found: str | None, wanted: str | None) -> None:
    """Raise unless a worker has the driver's version."""
    if found != wanted:
        has = "no version of arrowtensor" if found is None else f"arrowtensor version {found}"
        raise ClusterError(
            f"the worker at {worker} has {has}, but the driver has {wanted}; "
            f"install arrowtensor=={wanted} on every worker"
        )


def check_cluster(client: Any) -> None:
    """Raise unless the client is open, and each worker can load what the driver will send."""
    if client.status in ("closing", "closed"):
        raise ClusterError("the executor's Dask client is closed; pass an open one, or None")
    for worker, found in client.run(installed_version, on_error="ignore").items():
        check_version(worker, found, installed_version())


def unsendable(nodes: Iterable[Node], error: Exception) -> ClusterError:
    """The error for a pass that does not pickle, naming the step that is to blame."""
    culprit = "the pass"
    for node in nodes:
        try:
            if node.inputs or node.source.is_stored:
                cloudpickle.dumps(node.params)
        except Exception:
            culprit = f"{node.label}: its {'function' if node.inputs else 'filesystem'}"
            break
    return ClusterError(
        f"{culprit} cannot be sent to the workers, since it does not pickle ({error}). Create "
        "locks, connections and open files inside the function, or run with executor=None"
    )


def unloadable(worker: str, error: Exception) -> ClusterError:
    """The error for a pass that a worker could not unpickle."""
    return ClusterError(
        f"the worker at {worker} cannot load a function that was sent to it "
        f"({type(error).__name__}: {error}). Install its module on every worker, or send the "
        "module with client.upload_file"
    )
