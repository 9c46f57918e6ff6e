"""`at.compile`: traces a function once for each signature, and runs it as one plan."""

from __future__ import annotations

import copy
import dataclasses
import functools
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from ..graph import scope
from ..graph.node import Node, freeze, read, substitute
from ..graph.source import Meter, Source
from ..memory import options
from ..memory.buffers import Block
from ..memory.dtypes import ArrowDType
from ..memory.errors import DTypeError, LazyError
from ..memory.ownership import read_only
from ..runtime.replay import Form
from ..runtime.run import repeat
from . import conversion, dispatch, writes
from .table import Table
from .tensor import Tensor
from .tensor_list import TensorList

_MOST_TRACES = 256


class _Argument(Source):
    """Stands for a tensor argument while a function is traced."""

    label = "an argument"

    def __init__(self, tensor: Tensor, function: str) -> None:
        self.shape, self.dtype, self._function = tensor._shape, tensor._dtype, function

    def read(self, start: int, stop: int, meter: Meter) -> Iterator[Block]:
        raise LazyError(
            f"compile: {self._function} needs the value of a tensor while it is traced, as `if x > "
            "0`, `float(x)` and `x.to_numpy()` do. Choose with at.where(condition, a, b), pass the "
            "value as a Python number, or move that step out of the compiled function"
        )


def _fields(tree: Any) -> dict[str, Any] | None:
    """The fields of a user's dataclass."""
    if not dataclasses.is_dataclass(tree) or isinstance(tree, type | ArrowDType):
        return None
    return {field.name: getattr(tree, field.name) for field in dataclasses.fields(tree)}


def _map_tensors(function: Callable[[Tensor], Any], tree: Any) -> Any:
    """`tree`, with `function` applied to each tensor in its containers."""
    if isinstance(tree, Table):
        return tree._map_rows(function)
    if isinstance(tree, TensorList):
        empty = TensorList(tree.dtype, tree.element_shape)
        return functools.reduce(TensorList.push_back, map(function, tree), empty)
    if type(tree) is Tensor or (conversion.is_array(tree) and not isinstance(tree, np.generic)):
        return function(conversion.operand(tree))
    if isinstance(tree, dict):
        return {key: _map_tensors(function, value) for key, value in tree.items()}
    if isinstance(tree, tuple | list):
        items = [_map_tensors(function, item) for item in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    if fields := _fields(tree):
        tree = copy.copy(tree)
        for name, value in fields.items():
            object.__setattr__(tree, name, _map_tensors(function, value))
    return tree


def _signature(tree: Any) -> Any:
    """What a trace depends on: shapes and dtypes, and every other argument's value."""
    if isinstance(tree, Tensor):
        return Tensor, tree._shape, tree._dtype
    if isinstance(tree, dict):
        return dict, tuple((freeze(key), _signature(value)) for key, value in tree.items())
    if isinstance(tree, tuple | list):
        return type(tree), tuple(map(_signature, tree))
    if isinstance(tree, TensorList):
        return TensorList, tree.dtype, tree.element_shape, tuple(map(_signature, tree))
    if fields := _fields(tree):
        return type(tree), _signature(fields)
    if not isinstance(tree, Hashable | slice) or isinstance(tree, Table):
        raise DTypeError(
            f"compile: cannot take a {type(tree).__name__}; pass tensors, hashable values, or "
            "tuples, lists, dicts and dataclasses of those"
        )
    return freeze(tree)


def _leaves(tree: Any) -> tuple[Any, list[Tensor]]:
    """`tree` with arrays as tensors, and its tensors in order."""
    found: list[Tensor] = []

    def keep(tensor: Tensor) -> Tensor:
        found.append(tensor)
        return tensor

    return _map_tensors(keep, tree), found


class _Trace:
    """A function's plan for one signature."""

    def __init__(self, function: Callable[..., Any], arguments: Any) -> None:
        self._inputs: list[Node] = []

        def stand_in(tensor: Tensor) -> Tensor:
            name = getattr(function, "__name__", "the function")
            self._inputs.append(read(_Argument(tensor, name)))
            traced = dispatch.from_node(self._inputs[-1])
            traced._viewed = writes.Viewed(None)
            return traced

        args, kwargs = _map_tensors(stand_in, arguments)
        with scope.scope(lazy=True):
            self.structure, tensors = _leaves(function(*args, **kwargs))
        self._outputs = [dispatch.node_of(tensor) for tensor in tensors]
        self._form = Form(self._outputs)

    def record(self, arguments: Iterable[Node]) -> list[Tensor]:
        """The lazy results for these arguments."""
        nodes = substitute(self._outputs, dict(zip(self._inputs, arguments, strict=True)))
        return [dispatch.from_node(node) for node in nodes]

    def run(self, arguments: list[Tensor]) -> list[Tensor]:
        """The eager results for eager arguments."""
        for tensor in arguments:
            tensor._check_open()
        given = {x: read_only(y._array) for x, y in zip(self._inputs, arguments, strict=True)}
        arrays = [given.get(x, x.value) for x in self._form.inputs]
        with options.override({"jit": options.current().jit is not False}):
            if (values := repeat(self._form, arrays)) is not None:
                return dispatch.own(values, self._outputs)
            return dispatch.collect(self.record(map(dispatch.passing_node, arguments)))


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """The wrapper that `at.compile` gives."""
    if not callable(function):
        raise DTypeError(f"compile: got {type(function).__name__}, needs a function of tensors")
    traces: OrderedDict[Hashable, Any] = OrderedDict()
    lock = threading.RLock()  # so that threads share a trace; a function may call itself

    def trace_for(arguments: Any) -> _Trace:
        key = scope.prefix.get(), _signature(arguments)
        with lock:
            trace = traces[key] = traces.pop(key, None) or _Trace(function, arguments)
            if len(traces) > _MOST_TRACES:
                traces.popitem(last=False)
        return trace

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        arguments, tensors = _leaves((args, dict(sorted(kwargs.items()))))
        trace = trace_for(arguments)
        is_lazy = dispatch.will_record(*tensors)
        results = trace.record(map(dispatch.node_of, tensors)) if is_lazy else trace.run(tensors)
        remaining = iter(results)
        return _map_tensors(lambda _: next(remaining), trace.structure)

    return run
