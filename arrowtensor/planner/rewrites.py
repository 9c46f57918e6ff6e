"""Rewrites: each gives an equal node that reads less or streams better, or None.

They match on kinds and on the laws that ops declare. `fence` holds nodes that must not be copied.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..graph.node import Node, constant, read, walk
from ..graph.picked import Picked
from ..graph.shapes import Length, Outputs
from ..graph.source import Meter, Source
from ..memory.buffers import Block
from ..ops.manipulation import MERGE_LEADING
from ..ops.rows import ARRANGE_ROWS, FILTER_ROWS, SLICE_ROWS, TAKE_ROWS, TRUE_ROWS, row_numbers

Fence = Callable[[Node], bool]
_REVERSED = slice(None, None, -1)


def fence_for(roots: Sequence[Node], order: Sequence[Node]) -> Fence:
    """Costly nodes are fenced off if their rows have two uses: a copy would compute them again."""
    downstream: set[Node] = set()
    for node in order:
        if node.op.is_costly or not downstream.isdisjoint(node.inputs):
            downstream.add(node)
    uses = Counter([*set(roots), *(each for node in downstream for each in set(node.inputs))])
    is_shared = any(uses[node] > 1 for node in downstream)
    return lambda node: is_shared and node.op.is_costly


def keep_rows_first(node: Node, fence: Fence) -> Node | None:
    """`f(x.T)` -> `g(x).T`, as the op declares."""
    return node.op.untranspose(node) if node.op.untranspose else None


def use_cheaper_form(node: Node, fence: Fence) -> Node | None:
    """`median(huge)` -> a few Folds that close in on it, as the op declares."""
    return node.op.cheaper(node) if node.op.cheaper else None


def _selects_unread_rows(node: Node) -> bool:
    """Whether it chooses rows that are known by now from something yet to be computed."""
    inputs = node.inputs
    if not node.op.selects_rows or inputs[0].is_constant:
        return False
    return all(each.is_constant for each in inputs[1:])


def _rises(node: Node) -> bool:
    """Whether a selection names each row once, in order."""
    if len(node.inputs) == 1:
        return (node.params["rows"].step or 1) > 0
    indices, length = node.inputs[1].value, node.inputs[0].shape[0]
    if len(node.inputs[1].shape) != 1:
        return False
    if indices is None or not len(indices):
        return True
    return (indices[0] >= 0 or type(length) is Length) and (indices[1:] > indices[:-1]).all()


def select_in_order(node: Node, fence: Fence) -> Node | None:
    """`x[[7, 2, 7]]` -> `x[[2, 7]][[1, 0, 1]]`, and `x[7:2:-1]` -> `x[3:8][::-1]`."""
    if not _selects_unread_rows(node) or _rises(node):
        return None
    x, length = node.inputs[0], node.inputs[0].shape[0]
    if len(node.inputs) == 1:
        if type(length) is Length or node.params["rows"] == _REVERSED:
            return None
        rows = range(length)[node.params["rows"]][::-1] or range(0)
        rising = node.derive(SLICE_ROWS, x, rows=slice(rows.start, rows.stop, rows.step))
        return node.derive(SLICE_ROWS, rising, rows=_REVERSED)
    indices = node.inputs[1]
    if indices.value is None:  # `explain` has no values, so any rows will do
        chosen = node.derive(MERGE_LEADING, indices, count=len(indices.shape))
    else:
        values = indices.value.astype(np.int64)
        distinct, places = np.unique(
            values if type(length) is Length else values % max(length, 1), return_inverse=True
        )
        chosen, indices = constant(distinct), constant(places.reshape(values.shape))
    return node.derive(ARRANGE_ROWS, node.derive(TAKE_ROWS, x, chosen), indices)


def _row_wise_cone(top: Node, fence: Fence) -> tuple[list[Node], list[Node]]:
    """The Maps under `top` that keep their rows, inputs first, and the nodes that feed them."""

    def is_open(node: Node) -> bool:
        if not node.keeps_rows or fence(node):
            return False
        # Rows cannot be chosen from several results at once, so the choice must get past them.
        return all(is_open(x) for x in node.cut_inputs if isinstance(x.dtype, Outputs))

    order = walk([top], lambda node: node.cut_inputs if is_open(node) else ())
    return [n for n in order if is_open(n)], [n for n in order if not is_open(n)]


def select_before_maps(node: Node, fence: Fence) -> Node | None:
    """`f(x, y)[rows]` -> `f(x[rows], y[rows])`."""
    if not _selects_unread_rows(node) or not _rises(node):
        return None
    maps, feeds = _row_wise_cone(node.inputs[0], fence)
    if not maps:
        return None
    new = {feed: node.with_inputs([feed, *node.inputs[1:]]) for feed in feeds}
    for each in maps:
        cut = each.kind.cut  # type: ignore[union-attr]
        inputs = (new[x] if is_cut else x for x, is_cut in zip(each.inputs, cut, strict=True))
        new[each] = each.derive(each.op, *inputs, **each.block_params)
    return new[node.inputs[0]]


def select_before_filter(node: Node, fence: Fence) -> Node | None:
    """`x[mask][rows]` -> `x[true_rows(mask)[rows]]`, which reads the mask, then few rows of `x`."""
    if not _selects_unread_rows(node):
        return None
    x, masks = node.inputs[0], []
    while _is_plain_filter(x):
        x, mask = x.inputs
        masks.append(mask)
    if not masks:
        return None
    numbers = row_numbers(x)
    for mask in masks[:0:-1]:
        numbers = node.derive(FILTER_ROWS, numbers, mask)
    numbers = node.derive(TRUE_ROWS, masks[0], numbers)
    return node.derive(TAKE_ROWS, x, node.with_inputs([numbers, *node.inputs[1:]]))


class _Unchosen(Source):
    """In `explain`, the rows of a Source that a result not yet computed will choose."""

    def __init__(self, base: Source, node: Node) -> None:
        self.shape, self.dtype, self.is_stored = node.shape, node.dtype, base.is_stored
        self.label = f"the chosen rows of {base.label}"

    def read(self, start: int, stop: int, meter: Meter) -> Iterator[Block]:
        raise TypeError("explain reads nothing")


def select_in_source(node: Node, fence: Fence) -> Node | None:
    """`read(source)[rows]` -> `read(those rows of source)`."""
    if not _selects_unread_rows(node) or node.inputs[0].inputs or not _rises(node):
        return None
    source = node.inputs[0].source
    if isinstance(source, _Unchosen) or any(each.value is None for each in node.inputs[1:]):
        return read(_Unchosen(source, node))
    if node.shape == source.shape:
        return node.inputs[0]
    if len(node.inputs) == 1:
        return read(Picked(source, range(source.shape[0])[node.params["rows"]]))
    return read(Picked(source, node.inputs[1].value.astype(np.int64, copy=False)))


def pair_by_position(node: Node, fence: Fence) -> Node | None:
    """`x[m] + y` -> `x[m][0:] + y`: the slice makes the filter a take, whose length gets known."""
    cut = node.cut_inputs
    if len({each.shape[0] for each in cut}) < 2:
        return None
    new = {
        each: node.derive(SLICE_ROWS, each, rows=slice(0, None))
        for each in cut
        if all(_is_plain_filter(feed) for feed in _row_wise_cone(each, fence)[1])
    }
    return node.with_inputs([new.get(each, each) for each in node.inputs]) if new else None


def _is_plain_filter(node: Node) -> bool:
    """Whether it is a filter that has no lengths left to check."""
    return node.op.filters_rows and node.inputs[0].shape[0] == node.inputs[1].shape[0]


RULES = (
    keep_rows_first,
    use_cheaper_form,
    select_in_order,
    select_before_maps,
    select_before_filter,
    select_in_source,
    pair_by_position,
)
