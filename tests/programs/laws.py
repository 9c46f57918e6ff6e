"""Holds each node of a plan to what its op declares."""

import functools
import itertools

import numpy as np

from arrowtensor.graph.kinds import Fold, Map, Whole
from arrowtensor.graph.node import walk
from arrowtensor.graph.shapes import Outputs, may_equal
from arrowtensor.graph.source import Meter
from arrowtensor.memory import blocks, dtypes


def check_laws(roots, random):
    """Run each node's kernel on whole inputs, then on random cuts. Gives the ops seen."""
    values = {}
    for node in walk(roots):
        if not node.inputs:
            parts = (
                [node.value] if node.is_constant else node.source.read(0, node.shape[0], Meter())
            )
            values[node] = blocks.join(list(parts) or [blocks.zeros(node.shape, node.dtype)])
            continue
        inputs = [values[each] for each in node.inputs]
        result = node.op.kernel(*inputs, **node.params)
        values[node] = result = (
            tuple(map(blocks.as_block, result)) if _is_several(node) else blocks.as_block(result)
        )
        _check_infer(node, result, inputs)
        if not isinstance(node.kind, Whole):
            _check_kind(node, result, inputs, random)
        elif node.kind.some_rows and result.size:
            start = random.randrange(len(result))
            stop = random.randint(start + 1, len(result))
            part = node.kind.some_rows(range(start, stop), *inputs, **node.params)
            _assert_close(part, result[start:stop], node)
    return {node.op for node in values}


def _is_several(node):
    return isinstance(node.dtype, Outputs)


def _check_infer(node, result, inputs):
    pairs = zip(node.dtype.specs, result, strict=True) if _is_several(node) else [(node, result)]
    for spec, block in pairs:
        assert len(spec.shape) == block.ndim and all(map(may_equal, spec.shape, block.shape)), node
        assert (
            block.dtype in (spec.dtype, dtypes.storage_dtype(spec.dtype))
            if spec.dtype.kind == "M"
            else block.dtype == spec.dtype
        ), node
        if not node.op.is_view and isinstance(block, np.ndarray):
            arrays = [x for x in inputs if isinstance(x, np.ndarray)]
            assert not any(np.shares_memory(block, x) for x in arrays), node


def _rows(block, start, stop):
    return tuple(x[start:stop] for x in block) if isinstance(block, tuple) else block[start:stop]


def _join(parts):
    if isinstance(parts[0], tuple):
        return tuple(map(_join, zip(*parts, strict=True)))
    return blocks.join(list(parts))


def _check_kind(node, result, inputs, random):
    kind = node.kind
    cut = list(itertools.compress(inputs, kind.cut))
    lengths = {len(x[0] if isinstance(x, tuple) else x) for x in cut}
    if len(lengths) > 1:
        return  # an unknown length turned out to be 1: the planner would infer this node again
    count = lengths.pop()
    edges = [0, *sorted(random.randint(0, count) for _ in range(3)), count]
    pieces = [
        [_rows(x, start, stop) if is_cut else x for x, is_cut in zip(inputs, kind.cut, strict=True)]
        for start, stop in itertools.pairwise(edges)
        if start < stop or not isinstance(kind, Fold)
    ]
    if isinstance(kind, Map):
        _assert_close(
            _join([node.op.kernel(*x, **node.block_params) for x in pieces]), result, node
        )
    elif not isinstance(kind, Fold):
        state, parts = None, []
        for piece in pieces:
            state, part = kind.step(state, *piece)
            parts.append(part)
        _assert_close(_join(parts), result, node)
    elif pieces:
        states = [kind.partial(*piece) for piece in pieces]
        _assert_close(kind.finish(functools.reduce(kind.merge, states)), result, node)
        if kind.update:
            first = kind.partial(*pieces[0])
            state = functools.reduce(lambda s, piece: kind.update(s, *piece), pieces[1:], first)
            _assert_close(kind.finish(state), result, node)


def _assert_close(actual, expected, node):
    if isinstance(expected, tuple):
        for pair in zip(actual, expected, strict=True):
            _assert_close(*pair, node)
        return
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), node
    if expected.dtype.kind in "fc":
        np.testing.assert_allclose(actual, expected, 1e-5, 1e-6, err_msg=repr(node))
    else:
        assert actual.tolist() == expected.tolist(), node
