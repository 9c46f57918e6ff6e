import numpy as np
import pytest

import arrowtensor as at


@pytest.mark.parametrize("shape", [(2_200_003,), (1201, 1003), (7, 1, 311, 523), (5000, 1)])
@pytest.mark.parametrize("share", [0, 0.001, 0.03, 0.6])
def test_large_masks(shape, share):
    mask = np.random.default_rng(0).random(shape) < share
    expected = np.argwhere(mask)
    np.testing.assert_array_equal(at.argwhere(mask), expected, strict=True)
    np.testing.assert_array_equal(at.argwhere(at.asarray(mask).lazy()), expected, strict=True)


@pytest.mark.parametrize("dtype", ["f2", "f8", "c8"])
def test_nan_is_true_and_negative_zero_is_false(dtype):
    x = np.random.default_rng(0).choice([0.0, -0.0, np.nan, 1.0], (90, 80)).astype(dtype)
    for view in (x, x.T, x[::-1], x * np.complex64(1j)):
        np.testing.assert_array_equal(at.argwhere(view), np.argwhere(view))
