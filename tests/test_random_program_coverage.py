"""The random programs draw every op, but for those on Tables and lists."""

import random
from unittest import mock

import pytest

import arrowtensor as at
from arrowtensor.frontend import dispatch
from arrowtensor.graph.node import Node, walk
from arrowtensor.graph.op import REGISTRY
from tests.programs import MOVES, generate

# These need Tables or TensorLists, and tests/frontend covers them.
NOT_ON_TENSORS = {
    "align columns",
    "decode",
    "fill_null",
    "is_null",
    "padded",
    "padded element",
    "set member",
    "struct member",
}


def ops_of(program):
    """The ops that a program runs eagerly, records, or is rewritten to."""
    tensors = [at.asarray(x) for x in program.inputs]
    with mock.patch.object(dispatch, "apply", wraps=dispatch.apply) as apply:
        program.run(at, tensors)
    results = program.run(at, [x.lazy() for x in tensors])
    spy = mock.patch.object(Node, "derive", autospec=True, side_effect=Node.derive)
    with spy as derive, at.options(block_bytes=8):
        at.explain(*results)
    return {
        *(call.args[0] for call in apply.call_args_list),
        *(node.op for node in walk([dispatch.node_of(x) for x in results])),
        *(call.args[1] for call in derive.call_args_list),
    }


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_op_is_drawn():
    assert REGISTRY.keys() >= NOT_ON_TENSORS
    missing = REGISTRY.keys() - NOT_ON_TENSORS
    lasts = [*sorted(MOVES), *["any_elementwise"] * 30]
    for number in range(80 * len(lasts)):
        program = generate(random.Random(number), lasts[number % len(lasts)])
        missing -= {op.name for op in ops_of(program)}
        if not missing:
            break
    assert not missing, "add a move to tests/programs that draws these ops"
