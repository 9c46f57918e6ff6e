"""Refuses, before any reading, the steps that cannot fit in `memory_limit`."""

from __future__ import annotations

from collections.abc import Iterable

from ..graph.kinds import Fold, Whole
from ..graph.node import Node
from ..memory.buffers import format_bytes
from ..memory.errors import MemoryLimitError
from ..memory.options import Options
from .passes import can_unroll, may_read_mapped

_SMALL_BYTES = 1 << 12  # not worth looking up the machine's memory for


def too_large(step: Node | None, needed: float, options: Options) -> MemoryLimitError:
    """The error for a step, or with None for the results, that needs `needed` bytes."""
    if step is None:
        what = "collect: holding the result"
        way_out = "Stream it with write_parquet, write_to or batches, keep it on disk with cache()"
    else:
        what = f"{step.label}: this step cannot stream, and"
        way_out = "Filter, slice or reduce the rows first, work along another axis"
    return MemoryLimitError(
        f"{what} needs at least {format_bytes(needed)} ({int(needed):,} bytes), but memory_limit "
        f"is {format_bytes(options.memory_bytes)} ({options.memory_bytes:,} bytes). {way_out}, "
        "or raise the limit with at.options(memory_limit=...)"
    )


def _check(step: Node | None, needed: int, options: Options) -> None:
    if (needed > _SMALL_BYTES or options.memory_limit) and needed > options.memory_bytes:
        raise too_large(step, needed, options)


def _unread_bytes(nodes: Iterable[Node]) -> int:
    return sum(node.nbytes for node in set(nodes) if not node.is_constant)


def check_results(roots: Iterable[Node], options: Options) -> None:
    """Check that the results fit. The size of a raw column is a guess, so it is checked as read."""
    _check(None, _unread_bytes(root for root in roots if root.dtype.kind not in "VTS"), options)


def check_steps(nodes: Iterable[Node], options: Options) -> None:
    """Check each node that holds its inputs or its result whole."""
    for node in nodes:
        if not node.inputs or node.op.is_view or can_unroll(node):
            continue
        if isinstance(node.kind, Whole):
            inputs = 0 if may_read_mapped(node) else _unread_bytes(node.inputs)
            _check(node, inputs + node.nbytes, options)
        elif isinstance(node.kind, Fold):
            _check(node, node.nbytes, options)
