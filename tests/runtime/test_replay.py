"""A plan that is repeated on other arrays gives their results, with no planning and no leak."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import arrowtensor as at
from arrowtensor.runtime import replay

RNG = np.random.default_rng(0)
FORMULAS = {
    "one pass": lambda xp, x, w: (x * 2 + w[0]).sum(axis=1),
    "two passes": lambda xp, x, w: (x - x.mean(axis=0)) / x.std(axis=0),
    "a whole operand": lambda xp, x, w: xp.exp(x) @ w.T + 1,
    "a generated one": lambda xp, x, w: x[:, 0] * xp.arange(x.shape[0]),
    "a length from data": lambda xp, x, w: x[x[:, 0] > 0],
}
PLANNED_BY_VALUE = {
    "steps after such a length": lambda xp, x, w: xp.sort(x[x[:, 0] > 0], axis=0) * 2,
    "chosen rows": lambda xp, x, w: xp.arange(40)[xp.argsort(x[:, 0])],
    "a width from data": lambda xp, x, w: xp.repeat(x, (w[0] > 0) + 1, axis=1).sum(axis=1),
    "a slice of a filter": lambda xp, x, w: xp.arange(40)[x[:, 0] > -1.5][1:],
}


@pytest.fixture(autouse=True, params=[64, None], ids=["in blocks", "whole"])
def fresh_tapes(request):
    replay._tapes.clear()
    with at.options(block_bytes=request.param, jit=False):
        yield


def inputs():
    return RNG.standard_normal((40, 3)), RNG.standard_normal((2, 3))


def collected(formula):
    def run(*arrays):
        with at.scope(lazy=True):
            return formula(at, *map(at.asarray, arrays)).collect()

    return run


def compiled(formula):
    return at.compile(lambda x, w: formula(at, x, w))


@pytest.mark.parametrize("wrap", [collected, compiled])
@pytest.mark.parametrize("name", [*FORMULAS, *PLANNED_BY_VALUE])
def test_each_run_gives_its_own_result(name, wrap):
    formula = (FORMULAS | PLANNED_BY_VALUE)[name]
    run = wrap(formula)
    cases = [inputs() for _ in range(6)]
    with mock.patch.object(replay, "resolve", side_effect=replay.resolve) as planner:
        results = [run(*arrays) for arrays in cases]
    for arrays, result in zip(cases, results, strict=True):
        assert_allclose(result.to_numpy(), formula(np, *arrays))
    assert name in PLANNED_BY_VALUE or planner.call_count == 2


@pytest.mark.parametrize("wrap", [collected, compiled])
@pytest.mark.parametrize("name", FORMULAS)
def test_a_tape_keeps_no_array_alive(name, wrap):
    run, references = wrap(FORMULAS[name]), []
    for _ in range(3):
        x, w = inputs()
        result = run(x, w).to_numpy()
        references += map(weakref.ref, (x, w, result))
    del x, w, result
    gc.collect()
    assert not any(reference() is not None for reference in references)


def test_a_step_that_several_segments_of_a_deep_plan_compute():
    def deep(xp, x, w):
        for _ in range(45):
            x = x - x.mean(axis=0) + xp.exp(w[0])
        return x

    for x, w in (inputs() for _ in range(3)):
        assert_allclose(collected(deep)(x, w).to_numpy(), deep(np, x, w))


def test_numbers_that_python_equates_stay_apart():
    x = at.asarray(np.arange(1, 40, dtype=np.int8)).lazy()
    for number in (1, 1, 1, 1.0, True, 0.0, 0.0, 0.0, -0.0):
        result, expected = (x * number).to_numpy(), x.to_numpy() * number
        assert result.dtype == expected.dtype and result.tobytes() == expected.tobytes()


def test_one_array_twice_is_not_two_arrays():
    a, b = (at.asarray(inputs()[0]).lazy() for _ in range(2))
    for first, second in [(a, a)] * 3 + [(a, b)] * 3 + [(b, a)]:
        assert_array_equal((first - second).to_numpy(), first.to_numpy() - second.to_numpy())


def test_a_repeated_result_that_views_its_argument_is_copied_on_write():
    first_row = at.compile(lambda x: x[0])
    for _ in range(4):
        x = at.zeros((40, 3))
        row = first_row(x)
        x[0, 0], row[1] = 1, 2
        assert (x[0].tolist(), row.tolist()) == ([1, 0, 0], [0, 2, 0])


def test_threads_share_a_tape():
    formula = FORMULAS["two passes"]
    run, cases = compiled(formula), [inputs() for _ in range(40)]

    def check(arrays):
        with at.options(block_bytes=64, jit=False):
            assert_allclose(run(*arrays).to_numpy(), formula(np, *arrays))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, cases))


def test_an_error_in_a_repeated_run_names_its_scope():
    def power(exponents):
        with at.scope("prep"):
            return (2 ** at.asarray(exponents).lazy()).collect()

    for _ in range(3):
        assert power([1] * 40).tolist() == [2] * 40
    with pytest.raises(ValueError) as caught:
        power([-1] * 40)
    assert "prep/pow" in "".join(caught.value.__notes__)


def test_explain_and_profile_agree_on_a_lone_product():
    x = at.ones((64, 8)).lazy()
    product = x @ at.ones((8, 1))
    assert "Pass" not in product.explain() and at.profile(product).passes == 0
