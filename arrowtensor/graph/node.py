"""The nodes of a plan: immutable and interned, so equal subexpressions are one object."""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..memory.dtypes import DType
from . import scope
from .constant import Constant, Literal
from .kinds import WHOLE, Kind, Map, Streaming, Whole
from .op import Op
from .shapes import UNKNOWN, Outputs, Shape, Spec, at_most, is_known, known_size, length_from
from .source import Source


def _no_kernel(source: Source) -> Any:
    raise TypeError(f"{source.label} is read, not computed")


SOURCE = Op("source", lambda source: Spec(source.shape, source.dtype), _no_kernel)

_interned: weakref.WeakValueDictionary[Hashable, Node] = weakref.WeakValueDictionary()
_serials = itertools.count()
_EXACT = {int, bool, str, type(None)}


class Node:
    """One op on some inputs. Build it with `make`."""

    __slots__ = (
        *("__weakref__", "_kind", "dtype", "inputs", "is_constant", "key"),
        *("op", "params", "scope", "serial", "shape"),
    )
    _kind: Kind | None
    dtype: DType
    inputs: tuple[Node, ...]
    is_constant: bool  # a Source whose value is at hand
    key: tuple[Op, tuple[int, ...], Hashable]  # what it computes, whatever its scope
    op: Op
    params: dict[str, Any]
    scope: str
    serial: int
    shape: Shape

    @property
    def kind(self) -> Kind:
        """How this node behaves when cut into blocks."""
        if self._kind is None:
            kind = self.op.split(self) if self.op.split else WHOLE
            cuts_nothing = isinstance(kind, Streaming) and not any(kind.cut)
            self._kind = WHOLE if cuts_nothing else kind
        return self._kind

    @property
    def source(self) -> Any:
        """The Source of a leaf, else None."""
        return None if self.inputs else self.params["source"]

    @property
    def value(self) -> Any:
        """The block of a constant, else None."""
        return self.source.value if self.is_constant else None

    @property
    def cut_inputs(self) -> list[Node]:
        """The inputs that it takes block by block."""
        kind = self.kind
        return [] if isinstance(kind, Whole) else list(itertools.compress(self.inputs, kind.cut))

    @property
    def keeps_rows(self) -> bool:
        """Whether it is a Map whose row i comes from row i of its inputs."""
        return isinstance(self.kind, Map) and all(
            each.shape[0] == self.shape[0] for each in self.cut_inputs
        )

    @property
    def block_params(self) -> dict[str, Any]:
        """The params for running a Map on some of its rows."""
        kind = self.kind
        return kind.params if isinstance(kind, Map) and kind.params else self.params

    @property
    def row_bytes(self) -> float:
        """About how much memory a row takes."""
        if self.source is not None and is_known(self.shape):
            return self.source.row_bytes
        return known_size(self.shape[1:]) * self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """About how much memory the value takes, counting an unknown length as zero."""
        if isinstance(self.dtype, Outputs):
            return sum(known_size(shape) * dtype.itemsize for shape, dtype in self.dtype.specs)
        return math.ceil(known_size(self.shape[:1]) * self.row_bytes)

    @property
    def label(self) -> str:
        """Its name for users: with its scope, and the column if it works on a Table's raw one."""
        if not self.inputs:
            return self.source.label
        field = getattr(self.inputs[0].dtype, "field", None)
        return self.scope + self.op.name + ("" if field is None else f' "{field.name}"')

    def with_inputs(self, inputs: Sequence[Node]) -> Node:
        """The same op on other inputs."""
        inputs = tuple(inputs)
        return self if inputs == self.inputs else _intern(self.op, inputs, self.params, self.scope)

    def derive(self, op: Op, *inputs: Node, **params: Any) -> Node:
        """A new node in this one's scope, as rewrites make them."""
        return _intern(op, inputs, params, self.scope)

    def __repr__(self) -> str:
        return f"<{self.label} {self.dtype}{list(self.shape)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unflatten_one, (flatten([self]),)


def make(op: Op, /, *inputs: Node, **params: Any) -> Node:
    """The node for `op` on `inputs`, in the current scope. Raises what `op.infer` raises."""
    return _intern(op, inputs, params, scope.prefix.get())


def read(source: Source) -> Node:
    """The leaf that reads `source`."""
    return _intern(SOURCE, (), {"source": source}, "")


def constant(value: Any, dtype: DType | None = None) -> Node:
    """The leaf for a block that nothing will write to."""
    return read(Constant(value, Spec(value.shape, value.dtype if dtype is None else dtype)))


def stand_in(node: Node) -> Node:
    """A constant like `node`, with no value."""
    return read(Constant(None, Spec(node.shape, node.dtype)))


def _intern(op: Op, inputs: tuple[Node, ...], params: dict[str, Any], prefix: str) -> Node:
    frozen = tuple([(name, freeze(params[name])) for name in sorted(params)]) if params else ()
    # Serial numbers, so that the table of live nodes keeps no input alive.
    key = (op, tuple([each.serial for each in inputs]), frozen)
    node = _interned.get((key, prefix))
    if node is not None:
        return node
    operands = [each.value if type(each.source) is Literal else each for each in inputs]
    try:
        spec = op.infer(*operands, **params)
    except Exception as error:
        scope.blame(error, prefix, op.name)
        raise
    node = object.__new__(Node)
    node.op, node.inputs, node.params, node.scope, node.key = op, inputs, params, prefix, key
    node.shape, node.dtype = _with_own_lengths(spec, op, inputs, frozen)
    node.is_constant = not inputs and isinstance(params["source"], Constant)
    node.serial, node._kind = next(_serials), None
    return _interned.setdefault((key, prefix), node)


def _with_own_lengths(spec: Spec, op: Op, inputs: tuple[Node, ...], params: Hashable) -> Spec:
    dtype = spec.dtype
    if isinstance(dtype, Outputs):
        dtype = Outputs(tuple(_with_own_lengths(each, op, inputs, params) for each in dtype.specs))
    if UNKNOWN not in spec.shape:
        return Spec(spec.shape, dtype)
    causes = inputs if op.length_inputs is None else [inputs[i] for i in op.length_inputs]
    origin = (op, tuple(cause.serial for cause in causes), params)
    most = max((at_most(length) for cause in causes for length in cause.shape), default=1)
    # The first unknown length of each of several results is the same one.
    ranks = itertools.count()
    shape = (length_from((origin, next(ranks)), most) if n is UNKNOWN else n for n in spec.shape)
    return Spec(tuple(shape), dtype)


def freeze(value: Any) -> Any:
    """A key that tells apart what Python equates: 1, 1.0 and True; 0.0 and -0.0."""
    if type(value) in _EXACT:
        return type(value), value
    if isinstance(value, tuple | list):
        return tuple(map(freeze, value))
    if isinstance(value, slice):
        return slice, value.start, value.stop, value.step
    if isinstance(value, float | complex | np.generic):
        return type(value), np.asarray(value).tobytes()
    return type(value), value if isinstance(value, Hashable) else id(value)


def walk(
    roots: Iterable[Node], inputs_of: Callable[[Node], Sequence[Node]] = lambda node: node.inputs
) -> list[Node]:
    """Every node that `roots` reach, each once and after its inputs."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((each, False) for each in reversed(inputs_of(node)))
    return order


def substitute(roots: Sequence[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    """`roots`, with some of the nodes under them replaced."""
    new: dict[Node, Node] = {}
    for node in walk(roots, lambda node: () if node in replacements else node.inputs):
        new[node] = replacements.get(node) or node.with_inputs([new[x] for x in node.inputs])
    return [new[root] for root in roots]


def flatten(roots: Sequence[Node]) -> tuple[list[Any], list[int]]:
    """A graph as a flat list, which pickles at any depth."""
    numbers = {node: number for number, node in enumerate(walk(roots))}
    records = [(n.op, [numbers[each] for each in n.inputs], n.params, n.scope) for n in numbers]
    return records, [numbers[root] for root in roots]


def unflatten(flat: tuple[list[Any], list[int]]) -> list[Node]:
    """The roots that `flatten` was given."""
    nodes: list[Node] = []
    for op, inputs, params, prefix in flat[0]:
        nodes.append(_intern(op, tuple(nodes[number] for number in inputs), params, prefix))
    return [nodes[number] for number in flat[1]]


def _unflatten_one(flat: tuple[list[Any], list[int]]) -> Node:
    return unflatten(flat)[0]
