"""Compiled loops give the bits that NumPy's ufuncs give."""

import operator
import random

import numpy as np
import pytest

import arrowtensor as at
from tests.programs import generate

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
EDGES = [0.0, -0.0, 1.0, -1.5, 0.1, np.inf, -np.inf, np.nan, 1e-40, 3e38, 16777217.0, 7.0]
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv, at.maximum, at.minimum]
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


def run(result, jit):
    with at.options(jit=jit, block_bytes=1024):
        report = at.profile(result)
    return report.results[0].to_numpy(), [s for _, s, _ in report.steps if "compiled loop" in s]


def operand(rng, dtype):
    generator = np.random.default_rng(rng.randrange(1 << 30))
    shape = rng.choice([(300, 3, 2), (300, 3, 2), (300, 1, 1), (3, 1), (2,), ()])
    if np.dtype(dtype).kind == "f":
        values = np.where(
            generator.random(shape) < 0.5,
            generator.choice(EDGES, shape),
            generator.normal(size=shape),
        )
    else:
        values = generator.integers(
            np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True
        )
    return at.asarray(np.asarray(values, dtype)).lazy()


def random_formula(rng):
    dtypes = rng.sample(["float32", "float32", "float64", "int8", "uint8", "int32", "int64"], 2)
    x = at.zeros((300, 3, 2), dtype=dtypes[0]).lazy() - operand(rng, dtypes[0])
    for _ in range(6):
        other = rng.choice([operand(rng, rng.choice(dtypes)), operand(rng, dtypes[0]), 3, 0, 0.1])
        step = rng.random()
        if step < 0.6:
            x = rng.choice(ARITHMETIC)(x, other)
        elif step < 0.8:
            mask = rng.choice(COMPARISONS)(x, other) ^ ~at.isnan(x * 1.0)
            x = at.where(mask, x, other)
        else:
            x = rng.choice([abs, operator.neg, at.square, lambda v: at.sqrt(v.astype("float32"))])(
                x
            )
    return x


@pytest.mark.parametrize("seed", range(40))
def test_elementwise_results_keep_their_bits(seed):
    formula = random_formula(random.Random(seed))
    (plain, none), (compiled, loops) = run(formula, False), run(formula, True)
    assert loops and not none
    np.testing.assert_array_equal(compiled, plain, strict=True)
    is_number = plain == plain  # a NaN's sign is not defined
    assert compiled[is_number].tobytes() == plain[is_number].tobytes()


@pytest.mark.parametrize("name", ["sum", "mean"])
@pytest.mark.parametrize("axis", [None, 0, (1, 2)])
def test_a_sum_ends_the_loop(name, axis):
    a, b = np.random.default_rng(0).standard_normal((2, 500, 3, 4), dtype=np.float32)
    x, y = at.asarray(a).lazy(), at.asarray(b[:, ::-1]).lazy()
    result, loops = run(getattr(at, name)(at.where(x > y, (x - y) ** 2, 0), axis=axis), True)
    terms = np.where(a > b[:, ::-1], (a - b[:, ::-1]) ** 2, 0)
    assert loops == [f"compiled loop (greater, subtract, square, where, {name})"]
    np.testing.assert_allclose(result, getattr(np, name)(terms, axis, np.float64), 1e-7)


def test_transcendentals_and_shared_results_stay_outside_loops():
    x = at.asarray(np.arange(900.0)).lazy()
    shared = x * 2 + 1
    result, loops = run(at.exp(-shared) * 3 + shared, True)
    assert sorted(loops) == ["compiled loop (multiply, add)"]
    np.testing.assert_array_equal(
        result, np.exp(-(np.arange(900.0) * 2 + 1)) * 3 + np.arange(900.0) * 2 + 1
    )


def test_a_one_off_call_does_not_compile():
    x = at.asarray(np.ones(3_000_000, np.float32)).lazy()
    assert "compiled loop" not in repr(at.profile(x * 2 + 1))


def test_a_loop_writes_into_its_own_input():
    values = np.arange(4000.0).reshape(-1, 4)
    expected = values * 2 + values[:, :1]
    x = at.asarray(values).lazy()
    with at.options(jit=True, block_bytes=1024):
        (x * 2 + x[:, :1]).write_to(values)
    np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize("seed", range(60))
def test_random_programs(seed):
    program = generate(random.Random(seed), "arithmetic")
    results = program.run(at, [at.asarray(x).lazy() for x in program.inputs])
    with at.options(jit=True, block_bytes=48):
        program.check(at.collect(*results))
