"""DLPack with the real PyTorch and JAX, both ways."""

import jax.numpy as jnp
import numpy as np
import pyarrow as pa
import pytest
import torch

import arrowtensor as at


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32", "complex64"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 2)])
def test_round_trips(dtype, shape, tensor):
    values = np.arange(int(np.prod(shape))).reshape(shape).astype(dtype)
    for consumer in (torch, jnp):
        back = at.asarray(consumer.from_dlpack(tensor(values).T))
        assert back.tolist() == values.T.tolist()


def test_torch_shares_memory_both_ways():
    theirs = torch.zeros(3, 2)
    x = at.asarray(theirs.T, copy=False)
    plan = x.lazy()
    x[0] = 1
    assert (theirs[:, 0].tolist(), plan.sum().item()) == ([1, 1, 1], 0)
    ours = at.arange(4.0)
    lent = torch.from_dlpack(ours)
    assert lent.data_ptr() == ours.buffer.address
    lent += 1
    assert ours.tolist() == [1, 2, 3, 4]
    ours.close()
    assert lent.tolist() == [1, 2, 3, 4]


def test_torch_cannot_change_arrow_memory_a_plan_or_a_list():
    arrow, x = pa.array([1, 2]), at.asarray([1, 2])
    items = at.TensorList(x.dtype).push_back(x)
    for given in (at.from_arrow(arrow), x.lazy(), items[0], x[::-1]):
        torch.from_dlpack(given).zero_()
    assert arrow.to_pylist() == x.tolist() == items[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    "theirs", [torch.ones(2, requires_grad=True), torch.ones(2, dtype=torch.bfloat16)]
)
def test_torch_tensors_that_dlpack_cannot_pass(theirs):
    with pytest.raises(at.DTypeError, match="asarray"):
        at.asarray(theirs)


def test_jax_memory_is_shared_and_never_changed():
    theirs = jnp.arange(4.0)
    x = at.asarray(theirs, copy=False)
    assert x.buffer.address == theirs.unsafe_buffer_pointer()
    x += 1
    assert (theirs.tolist(), x.tolist()) == ([0, 1, 2, 3], [1, 2, 3, 4])


def test_jax_takes_aligned_memory_without_a_copy():
    x = at.ones(100_000, dtype=at.float32)
    assert jnp.from_dlpack(x).unsafe_buffer_pointer() == x.buffer.address


def test_compile_takes_their_arrays_as_tensors():
    double, theirs = at.compile(lambda x: x * 2), torch.ones(2)
    assert double(theirs).tolist() == double(jnp.ones(2)).tolist() == [2, 2]
    theirs += 1
    assert double(theirs).tolist() == [4, 4]
