"""Matrix products, where BLAS takes short cuts."""

import numpy as np
import pytest

import arrowtensor as at


@pytest.mark.parametrize("product", [at.matmul, lambda a, b: at.tensordot(a, b, axes=1)])
@pytest.mark.parametrize(
    "shapes", [((1, 1), (1, 3)), ((3, 1), (1, 1)), ((1,), (1, 3)), ((3, 1), (1,))]
)
@pytest.mark.parametrize("values", [(0.0, np.nan), (np.nan, 0.0)])
def test_a_lone_zero_hides_no_nan(tensor, product, shapes, values):
    a, b = map(np.full, shapes, values)
    np.testing.assert_array_equal(product(tensor(a), tensor(b)).to_numpy(), a @ b, strict=True)


def test_a_block_of_one_row_keeps_its_nan(scan):
    weights, x = np.array([1.0, 1.0, 0.0]), np.array([[1, 2], [3, 4], [np.nan, 5]])
    with at.options(block_bytes=8):
        table = scan(1, weights=weights, x=x)
        np.testing.assert_array_equal((table["weights"] @ table["x"]).to_numpy(), [np.nan, 6])
