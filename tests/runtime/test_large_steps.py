"""The paths that steps take only on large blocks."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import arrowtensor as at

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("shape", "row"),
    [((9001, 3), (3,)), ((301, 7, 5, 3), (1, 5, 3)), ((301, 7, 5, 3), (5, 1)), ((9001, 3), (1, 1))],
)
def test_a_short_row_broadcasts(shape, row):
    x, mean = RNG.integers(0, 256, shape, np.uint8), RNG.random(row, np.float32) * 255

    def formula(xp, x):
        return xp.where(mean > 99, (x - mean) / 2, mean[..., :1]) * x[..., ::-1]

    with at.options(block_bytes=1 << 15):
        assert_array_equal(formula(at, at.asarray(x).lazy()), formula(np, x), strict=True)


@pytest.mark.parametrize("shape", [(2_500_001,), (9001, 300), (3, 900_000)])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_large_filter(shape, share):
    x, mask = RNG.random(shape, np.float32), RNG.random(shape[0]) < share
    for tensor in (at.asarray(x), at.asarray(x).lazy()):
        assert_array_equal(tensor[mask].to_numpy(), x[mask], strict=True)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("shape", [(70_000, 3), (30_000, 20), (5, 32_767)])
def test_narrow_integers_add_up_without_overflow(dtype, axis, shape):
    for value in (1,) if dtype is bool else (np.iinfo(dtype).min, np.iinfo(dtype).max):
        x = np.full(shape, value, dtype)
        assert_array_equal(at.sum(x, axis=axis).to_numpy(), x.sum(axis), strict=True)
        assert_array_equal(at.mean(x, axis=axis).to_numpy(), x.mean(axis), strict=True)
