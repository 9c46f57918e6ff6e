"""`at.scope` and `at.compile`."""

import asyncio
import dataclasses
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import arrowtensor as at
from tests.frontend.support import no_garbage_collector


def test_scope_names_ops_in_explain():
    with at.scope("prep", lazy=True), at.scope("center"):
        x = at.arange(4.0)
        centred = x - x.mean()
        with at.scope(lazy=False):
            assert not at.ones(2).is_lazy
    assert "prep/center" in centred.explain()
    assert not at.ones(2).is_lazy


@pytest.mark.parametrize(
    "call", [lambda x: x + x[1:], lambda x: x.sum(axis=3), lambda x: x[9], lambda x: x @ x[1:]]
)
def test_scope_names_errors_once(call, tensor):
    with pytest.raises(at.ArrowTensorError) as caught, at.scope("prep"), at.scope("center"):
        call(tensor([1, 2, 3]))
    assert str(caught.value).count("prep") == str(caught.value).count("prep/center") == 1


def test_scope_names_an_error_found_later():
    x = at.arange(4).lazy()
    with at.scope("prep"):
        total = x[x > 0] + x[x > 1]
    with pytest.raises(at.ShapeError, match="prep"):
        total.collect()


def test_a_lazy_scope_records_everything():
    x = at.ones((2, 2))
    with at.scope(lazy=True):
        results = [x + 1, -x, x[0], x.T, x @ x, x.sum(), x.reshape(4), x.astype(at.int8)]
        results += [at.asarray(np.ones(2)), at.asarray([1]), at.zeros(2), at.arange(3)]
    assert all(result.is_lazy for result in results)


def test_scope_is_local_to_a_thread_or_task():
    with ThreadPoolExecutor(1) as pool, at.scope(lazy=True):
        assert not pool.submit(at.ones, 2).result().is_lazy

    async def make(lazy):
        with at.scope(lazy=lazy):
            await asyncio.sleep(0)
            return at.ones(2).is_lazy

    async def both():
        return await asyncio.gather(make(True), make(False))

    assert asyncio.run(both()) == [True, False]


def test_traced_once_for_each_signature():
    traces = []

    @at.compile
    def affine(x, *, scale=1, shift=0):
        traces.append(x.shape)
        return x * scale + shift

    x = at.ones(2)
    assert affine(x, scale=2, shift=x).tolist() == [3, 3]
    x[0] = 5
    result = affine(x, shift=np.zeros(2), scale=2)
    assert (result.is_lazy, result.tolist(), len(traces)) == (False, [10, 2], 1)
    assert affine(pa.array([3.0, 4.0]), scale=2, shift=x).tolist() == [11, 9]
    assert affine(x.lazy(), scale=2, shift=x).is_lazy
    assert len(traces) == 1
    for arguments in ({"scale": 2}, {"scale": 2.0}, {"scale": 3}):
        affine(x, **arguments)
    affine(at.ones(3), scale=3)
    assert len(traces) == 5


@pytest.mark.parametrize("x", [1.0, [1.0, 2.0], np.ones(300_000)], ids=np.shape)
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x * float(x.max()),
        lambda x: x.to_numpy(),
        lambda x: x[x > 0].tolist(),
        lambda x: x.cache(),
        lambda x: x[None][: x.sum().astype(int)],
    ],
)
def test_needing_a_value_says_what_to_do(function, x):
    with pytest.raises(TypeError, match=r"at\.where"):
        at.compile(function)(at.asarray(x))


def test_writes():
    def bump(x):
        x += 1

    def clear(x):
        x[:1][...] = 0

    @at.compile
    def bumped(x):
        y = x.copy()
        y[0] += 1
        return y, x

    x = at.ones(2)
    for function in (bump, clear):
        with pytest.raises(TypeError, match="argument"):
            at.compile(function)(x)
    y, same = bumped(x)
    same[1], x[0] = 7, 8
    assert [each.tolist() for each in (x, y, same)] == [[8, 1], [2, 1], [1, 7]]


def test_containers_closures_and_nesting():
    @dataclasses.dataclass(frozen=True)
    class Model:
        weight: at.Tensor
        power: int

    bias = at.ones(2)
    inner = at.compile(lambda model: model.weight**model.power + bias)

    @at.compile
    def outer(model, items):
        return {"y": [inner(model) * items[0]], "model": Model(-model.weight, 0), "n": 3}

    items = at.TensorList(at.float64).push_back(2.0)
    for weight in (2.0, 3.0):
        result = outer(Model(at.full(2, weight), 2), items)
        assert result["y"][0].tolist() == [2 * (weight**2 + 1)] * 2
        assert (result["model"].weight.tolist(), result["n"]) == ([-weight] * 2, 3)
    with pytest.raises(at.DTypeError, match="set"):
        inner({1})


def test_lengths_that_depend_on_data():
    positive = at.compile(lambda x: x[x > 0])
    x = at.asarray([1, -1, 2])
    assert [positive(x).tolist(), positive(-x).tolist()] == [[1, 2], [1]]
    assert positive(x.lazy()[x < 2]).tolist() == [1]


def test_threads_share_one_trace():
    traces = []
    double = at.compile(lambda x: traces.append(1) or x * 2)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: double(at.asarray(n)).item(), range(100)))
    assert (results, len(traces)) == (list(range(0, 200, 2)), 1)


def test_a_trace_keeps_no_argument_alive():
    function, memory = at.compile(lambda x: x - x.mean()), np.ones(300_000)
    alive = weakref.ref(memory)
    with no_garbage_collector():
        function(memory)
        del memory
        assert alive() is None
