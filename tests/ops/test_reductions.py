"""Sums and variances stay accurate at any size, and in every memory layout."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import arrowtensor as at


def test_a_float32_sum_does_not_stall():
    with at.scope(lazy=True):
        assert at.ones((2**24 + 64, 2), dtype="float32").sum(0).tolist() == [2**24 + 64] * 2


def test_small_inputs_accumulate_in_double_precision(tensor):
    x = tensor([[2**24, 1e8]] + [[1, 1]] * 8 + [[0, -1e8]], "float32")
    assert x.sum(0).tolist() == x.T.sum(1).tolist() == [2**24 + 8, 8]
    assert tensor([60000, 60000], "float16").mean().item() == 60000


@pytest.mark.parametrize(
    "dtype, offset", [("float32", 0), ("float32", 1e6), ("float64", 1e9), ("int64", 1e9)]
)
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_variance_survives_a_large_mean(dtype, offset, axis):
    values = (np.random.default_rng(0).standard_normal((30_000, 40)) * 2 + offset).astype(dtype)
    expected = (values.astype(np.float64) - offset).var(axis)
    for x in (at.asarray(values), at.asarray(values).lazy()):
        assert_allclose(x.var(axis), expected, 2e-7)


def test_a_constant_column_has_no_spread():
    assert not at.std(at.full((20_000, 3), 0.1, dtype="float32"), axis=0).to_numpy().any()


@pytest.mark.parametrize("shape", [(9000, 3), (3, 9000), (70, 130), (300, 5, 7), (20_000,)])
@pytest.mark.parametrize("name", ["sum", "min", "max", "any", "all", "mean", "var"])
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_large_blocks_agree_with_numpy_on_every_axis(shape, name, dtype):
    values = np.random.default_rng(0).integers(0, 200, shape).astype(dtype)
    for axis in (None, 0, -1, tuple(range(len(shape) - 1)), tuple(range(1, len(shape)))):
        result = getattr(at, name)(values, axis=axis)
        assert result.dtype == getattr(np, name)(values, axis=axis).dtype
        assert_allclose(result, getattr(np, name)(values.astype(np.float64), axis=axis), 1e-6)


def test_the_first_nan_wins_argmax(tensor):
    x = tensor([1.0, 9, 0, 2, 3, np.nan, 4, 5, 6, np.nan, 10])
    assert (x.argmax().item(), x.argmin().item()) == (5, 5)
    assert_array_equal(x.max(), np.nan)


def test_no_rows_give_what_numpy_gives(tensor):
    x = tensor(np.ones((9, 2)))
    none = x[x[:, 0] < 0]
    assert none.sum(0).tolist() == [0, 0]
    assert np.isnan(none.mean().item())
    with pytest.raises(at.ShapeError, match="max"):
        none.max(0).collect()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("axis", [0, None])
def test_mean_and_spread_share_one_step(scan, axis):
    x = np.random.default_rng(0).standard_normal((90, 4)).astype(np.float32)
    x[3, 0], x[80, 1] = np.inf, -np.inf if axis == 0 else 0
    with at.options(block_bytes=64):
        column = scan(20, x=x)["x"]
        run = at.profile(column.mean(axis), column.var(axis, ddof=1), column.std(axis))
    for result, expected in zip(
        run.results, (x.mean(axis), x.var(axis, ddof=1), x.std(axis)), strict=True
    ):
        np.testing.assert_allclose(result.to_numpy(), expected, rtol=1e-5)
    assert len({"mean", "var", "std"} & {label for _, label, _ in run.steps}) == 1
