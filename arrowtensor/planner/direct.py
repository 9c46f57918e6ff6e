"""Decides which steps run on their whole inputs at once, since a pass would not repay its start."""

from __future__ import annotations

from typing import Any

from ..graph.generated import Generated
from ..graph.kinds import Map, Scan, Streaming, Whole
from ..graph.node import Node
from ..graph.op import Op
from ..graph.shapes import is_known
from ..memory.blocks import has_compact_rows
from ..memory.options import Options
from .passes import can_unroll

_SMALL_BYTES = 1 << 21  # a step on less takes less time than starting a pass does
_CHEAP_FACTOR = 4  # for one that runs at the speed of memory


def _small_bytes(options: Options) -> int:
    return min(options.block_size, _SMALL_BYTES)


def is_brief(op: Op, dtype: Any, nbytes: int, options: Options) -> bool:
    """Whether `op` on that many bytes is over before threads would be under way."""
    is_cheap = op.is_cheap and dtype != "float16"  # NumPy converts those one at a time
    return nbytes <= _small_bytes(options) * (_CHEAP_FACTOR if is_cheap else 1)


def is_too_large_to_hold(node: Node, options: Options) -> bool:
    """Whether a step's inputs or its result would take much of the memory limit."""
    nbytes = max(node.nbytes, sum(each.nbytes for each in node.inputs))
    return nbytes > options.block_size and nbytes > options.memory_bytes // 8


def direct_results(roots: list[Node], options: Options) -> list[Node]:
    """The results to compute whole. Only a pass counts rows of unknown number against the limit."""
    direct = [x for x in roots if needs_no_pass(x, options, is_result=True) and not can_unroll(x)]
    most = sum(each.nbytes for x in direct if not is_known(x.shape) for each in x.cut_inputs)
    if most > options.memory_bytes // 4:
        return [x for x in direct if is_known(x.shape)]
    return direct


def needs_no_pass(node: Node, options: Options, *, is_result: bool = False) -> bool:
    """Whether to compute `node` whole. A result must be held anyway, and has no step after it."""
    if not node.inputs:
        source = node.source
        is_sparse = is_result and isinstance(source, Generated) and source.is_sparse
        return is_sparse or (node.nbytes <= _small_bytes(options) and not source.is_stored)
    if not all(each.is_constant for each in node.inputs) or node.op.is_costly:
        return False
    if isinstance(node.kind, Whole):
        return True
    x = node.cut_inputs[0]
    if node.op.is_view:  # of a transpose, even a reshape is a copy
        is_large = is_too_large_to_hold(node, options)
        return not is_large or x.shape[0] == 1 or has_compact_rows(x.value)
    largest = max(each.nbytes for each in (node, *node.cut_inputs))
    if _loses_by_blocks(node, is_result):
        return largest <= min(options.memory_bytes // 16, options.block_size << 10)
    if is_result:
        return is_brief(node.op, x.dtype, largest, options)
    return largest <= _small_bytes(options)


def _loses_by_blocks(node: Node, is_result: bool) -> bool:
    if not all(has_compact_rows(each.value) for each in node.cut_inputs):
        return True  # blocks of a transpose are scattered through memory
    if isinstance(node.kind, Scan):
        return is_result or node.op.is_parallel
    is_product = node.op.is_blas_call and isinstance(node.kind, Map) and len(node.shape) == 2
    if is_result and is_product and {x.dtype.char for x in node.inputs} in ({"f"}, {"d"}):
        return True  # BLAS's own threads share out a product of floats
    prefers_whole = isinstance(node.kind, Streaming) and node.kind.prefers_whole
    return (prefers_whole or node.op.is_parallel) and (is_result or is_known(node.shape))
