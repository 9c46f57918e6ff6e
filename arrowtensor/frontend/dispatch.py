"""The one path from a public call to an op: record a node, or run the kernel now."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..graph import scope
from ..graph.constant import Constant, Literal
from ..graph.generated import Generated
from ..graph.node import Node, constant, make, read
from ..graph.op import Op
from ..graph.shapes import Outputs, Spec
from ..memory import blocks, dtypes, options, ownership
from ..memory.buffers import Block
from ..memory.columns import RawColumn
from ..memory.errors import ArrowTensorError, DTypeError
from ..memory.ownership import Owner, Storage
from ..memory.strings import Strings
from ..ops.elementwise import OPS
from ..ops.laws import output
from ..planner.direct import is_brief
from ..runtime import run
from ..runtime.profile import Profile
from . import conversion, writes
from .naming import rename
from .tensor import Tensor

LARGE = 1 << 20  # elements; from here on, an eager op gains from blocks and threads
SCALARS = (bool, int, float, complex)
_KEYED_BYTES = 1 << 20  # bare operands up to this size are told apart by content

_MOST_INFERRED, _MOST_OPERANDS = 4096, 8
_PLAIN_PARAMS = {int, bool, float, str, tuple, type(None), *map(type, dtypes.NUMERIC_DTYPES)}
_inferred: dict[tuple[Any, ...], dtypes.DType] = {}

_POW = OPS["pow"]
_new, _ndarray, _is_recording = object.__new__, np.ndarray, scope.recording.get


def from_block(block: Block, dtype: dtypes.DType, owner: Owner | None = None) -> Tensor:
    """An eager tensor over `block`, which is its own unless `owner` says otherwise."""
    tensor = _new(Tensor)
    tensor._array, tensor._dtype = block, dtype
    tensor._node = tensor._storage = None
    if owner is not None:
        Storage(tensor, owner)
    return tensor


def from_node(node: Node) -> Tensor:
    """A lazy tensor."""
    tensor = from_block(None, node.dtype)
    tensor._node = node
    return tensor


def view_of(parent: Tensor, block: Block) -> Tensor:
    """An eager tensor over some of `parent`'s memory."""
    view = _new(Tensor)
    view._array, view._dtype, view._node = block, parent._dtype, None
    (parent._storage or Storage(parent, Owner.TENSOR)).attach(view)
    return view


def snapshot_of(block: Block, dtype: dtypes.DType) -> Tensor:
    """An eager tensor that keeps `block`'s present values, and copies them before a write."""
    tensor = from_block(block, dtype)
    ownership.make_snapshot(tensor, block)
    return tensor


def capture(tensor: Tensor) -> Constant:
    """An eager tensor's present values, safe from later writes through any tensor."""
    tensor._check_open()
    block = tensor._array
    if tensor._storage is not None and tensor._storage.is_bare:
        spec = Spec(block.shape, tensor._dtype)
        return Constant(ownership.read_only(block.copy()), spec, _content_key(block, spec))
    reference = getattr(tensor, "_snapshot", None)
    source = reference() if reference else None
    if source is None or not ownership.is_current(source, block):
        source = Constant(block, Spec(block.shape, tensor._dtype))
        ownership.make_snapshot(source, block)
        tensor._snapshot = weakref.ref(source)
    return source


def _content_key(block: Block, spec: Spec) -> Any:
    """So that `x == "en"`, written twice, is one node and one mask."""
    if block.nbytes > _KEYED_BYTES:
        return None
    if type(block) is Strings:
        return spec, tuple(block.flat().to_pylist())
    import hashlib

    return spec, hashlib.sha256(block.tobytes()).digest()


def node_of(operand: Any) -> Node:
    """The node for a tensor in either mode, or for a Python number."""
    if type(operand) is not Tensor:
        return read(Literal(operand))
    return operand._node or read(capture(operand))


def passing_node(operand: Any) -> Node:
    """Like `node_of`, for a plan that ends before the call does, and so needs no snapshot."""
    if type(operand) is Tensor and operand._array is not None:
        return constant(ownership.read_only(operand._array), operand._dtype)
    return node_of(operand)


def will_record(*operands: Any) -> bool:
    """Whether an op on these operands is lazy."""
    return _is_recording() or any(type(x) is Tensor and x._node is not None for x in operands)


def apply(op: Op, /, *operands: Any, **params: Any) -> Any:
    """Run or record `op` on Tensors (and, if it is elementwise, Python numbers).

    Gives a Tensor, or a tuple of them for an op with several results.
    """
    if _is_recording():
        return _record(op, operands, params)
    values, specs, size = [], [], 0
    for operand in operands:
        block = spec = operand
        if type(operand) is Tensor:
            block = spec = operand._array
            if block is None:
                return _record(op, operands, params)
            if block.dtype is not operand._dtype:
                spec = Spec(block.shape, operand._dtype)
            size = max(size, len(block) if type(block) is RawColumn else block.size)
        values.append(block)
        specs.append(spec)
    try:
        dtype = _result_dtype(op, specs, params)
        is_planned = size >= LARGE and _may_gain_from_blocks(op, values)
        if not is_planned:
            result = op.kernel(*values, **params)
    except Exception as error:
        if scope.prefix.get():
            scope.blame(error, scope.prefix.get(), op.name)
        raise
    if is_planned:
        result = run.run_eagerly(make(op, *map(passing_node, operands), **params))
    if type(dtype) is Outputs:
        pairs = zip(result, dtype.specs, strict=True)
        return tuple(from_block(blocks.as_block(block), spec.dtype) for block, spec in pairs)
    tensor = from_block(blocks.as_block(result), dtype)
    if op.is_view and ownership.is_view_of(tensor._array, values[0]):
        ownership.share(operands[0], tensor)
    return tensor


def _result_dtype(op: Op, specs: list[Any], params: dict[str, Any]) -> dtypes.DType:
    """`infer`, remembered: it costs more than a small kernel, and loops repeat their shapes."""
    if len(specs) > _MOST_OPERANDS or not _PLAIN_PARAMS.issuperset(map(type, params.values())):
        return op.infer(*specs, **params).dtype
    key: list[Any] = [op, *params.items()]
    for spec in specs:
        key += (type(spec), spec) if type(spec) in SCALARS else (spec.shape, spec.dtype)
    try:
        return _inferred[tuple(key)]
    except TypeError:  # a slice cannot be hashed
        return op.infer(*specs, **params).dtype
    except KeyError:
        pass
    if len(_inferred) >= _MOST_INFERRED:
        _inferred.clear()
    _inferred[tuple(key)] = dtype = op.infer(*specs, **params).dtype
    return dtype


def _record(op: Op, operands: Sequence[Any], params: dict[str, Any]) -> Any:
    node = make(op, *map(node_of, operands), **params)
    if isinstance(node.dtype, Outputs):
        return tuple(from_node(output(node, i)) for i in range(len(node.dtype.specs)))
    tensor = from_node(node)
    if op.is_view:
        writes.mark_view(tensor, operands[0])
    return tensor


def _may_gain_from_blocks(op: Op, arrays: list[Any]) -> bool:
    """Whether a large eager call is worth the planner's time."""
    if op.is_view or op.is_parallel or op.split is None:
        return False
    x = max(arrays, key=blocks.size_in_bytes)
    return type(x) is not _ndarray or not is_brief(op, x.dtype, x.nbytes, options.current())


def binary(op: Op, first: Any, second: Any, is_operator: bool = False) -> Tensor:
    """An elementwise op on two operands of any accepted type."""
    if op is _POW and type(second) is int and second == 2 and type(first) is Tensor:
        return unary(OPS["square"], first)  # as `ndarray ** 2` does: it is exact, and quicker
    a, b = _small(first), _small(second)
    if a is not None and b is not None and not _is_recording():
        try:
            return _from_result(op.kernel(a, b))
        except (TypeError, ValueError, OverflowError):
            pass  # `infer` words the error
    if is_operator and not (conversion.is_operand(first) and conversion.is_operand(second)):
        return NotImplemented
    try:
        operands = conversion.elementwise_operands(first, second)
    except ArrowTensorError as error:
        rename(error, op.name)
        raise
    return apply(op, *operands)


def unary(op: Op, x: Any) -> Tensor:
    """An elementwise op on one operand of any accepted type."""
    a = _small(x)
    if type(a) is _ndarray and not _is_recording():
        try:
            return _from_result(op.kernel(a))
        except TypeError:
            pass  # `infer` words the error
    try:
        x = conversion.operand(x)
    except ArrowTensorError as error:
        rename(error, op.name)
        raise
    return apply(op, x)


def _small(operand: Any) -> Any:
    """A number, or a small numeric tensor's array. On these, a ufunc makes every check itself."""
    if type(operand) is Tensor:
        array = operand._array
        if type(array) is _ndarray and array.size < LARGE and operand._dtype.kind != "M":
            return array
        return None
    return operand if type(operand) in SCALARS else None


def _from_result(result: Any) -> Tensor:
    tensor = _new(Tensor)
    tensor._array = result = result if type(result) is _ndarray else np.asarray(result)
    tensor._dtype, tensor._node, tensor._storage = result.dtype, None, None
    return tensor


def generate(source: Generated) -> Tensor:
    """A creation function's result: lazy inside a lazy scope, else computed now."""
    if _is_recording():
        return from_node(read(source))
    if source.is_sparse or source.shape[0] * source.row_bytes < LARGE * source.dtype.itemsize:
        return from_block(source.rows(0, source.shape[0]), source.dtype)
    return from_block(run.run_eagerly(read(source)), source.dtype)


def collect(tensors: Sequence[Tensor], profile: Profile | None = None) -> list[Tensor]:
    """Eager tensors for `tensors`, the lazy ones computed as one plan."""
    for tensor in tensors:
        if type(tensor) is not Tensor:
            raise DTypeError(f"collect: got {type(tensor).__name__}, needs Tensors or Tables")
        tensor._check_open()
    nodes = [tensor._node for tensor in tensors if tensor._node is not None]
    results = iter(own(run.collect(nodes, profile), nodes) if nodes else ())
    return [next(results) if tensor.is_lazy else tensor for tensor in tensors]


def own(values: list[Block], nodes: list[Node]) -> list[Tensor]:
    """Results as tensors, such that a write to one changes no other, and no plan."""
    users = Counter(id(ownership.allocation_of(value)) for value in values)
    tensors = []
    for value, node in zip(values, nodes, strict=True):
        if ownership.repeats_elements(value):
            tensors.append(from_block(blocks.copy(value), node.dtype))
        elif ownership.is_writable(value) and users[id(ownership.allocation_of(value))] == 1:
            tensors.append(from_block(value, node.dtype))
        else:
            tensors.append(snapshot_of(value, node.dtype))
    return tensors


def cache(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Lazy tensors over the values of `tensors`, which are computed now, as one plan."""
    results = []
    for node in run.cache([node_of(tensor) for tensor in tensors]):
        source = node.source
        if node.is_constant:
            source = Constant(node.value, Spec(node.shape, node.dtype))
            ownership.make_snapshot(source, node.value)
        results.append(from_node(read(source)))
    return results
