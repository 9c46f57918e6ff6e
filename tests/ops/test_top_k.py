import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_array_equal

import arrowtensor as at


@given(
    st.integers(0, 999),
    st.sampled_from(["float16", "float32", "int8", "uint64", "bool"]),
    st.sampled_from([0, 1, 3, 40, 500]),
    st.sampled_from([0, 1]),
    st.sampled_from(["largest", "smallest"]),
    st.sampled_from([0.0, 0.3, 0.99]),
)
def test_best_first_ties_to_the_lower_index_and_nan_last(seed, dtype, k, axis, mode, missing):
    rng = np.random.default_rng(seed)
    values = rng.integers(-128, 128, (300, 3)).astype(dtype)
    if values.dtype.kind == "f":
        values[rng.random(values.shape) < missing] = np.nan
        values[rng.random(values.shape) < 0.01] = -np.inf
    values = values.T if axis else values
    sign = -1 if mode == "largest" else 1

    def best(lane):
        lane = lane.tolist()
        return sorted(
            range(300), key=lambda i: (1, 0) if lane[i] != lane[i] else (0, sign * lane[i])
        )[:k]

    expected = np.array([best(lane) for lane in np.moveaxis(values, axis, 1)], np.int64)
    expected = np.moveaxis(expected, 1, axis)
    with at.options(block_bytes=rng.choice([64, 1024]).item()):
        for x in (at.asarray(values), at.asarray(values).lazy()):
            found, indices = at.collect(*at.top_k(x, k, axis=axis, mode=mode))
            assert_array_equal(indices, expected, strict=True)
            assert_array_equal(found, np.take_along_axis(values, expected, axis), strict=True)


@pytest.mark.parametrize("k", [5, 300, 2500])
@pytest.mark.parametrize("distinct", [50, 10**9])
def test_many_lanes_and_a_large_k(scan, k, distinct):
    x = np.random.default_rng(0).integers(0, distinct, (9000, 5, 14)).astype(np.float64)
    expected = np.argsort(-x, axis=0, kind="stable")[:k]
    with at.options(block_bytes=1 << 18):
        for source in (x, scan(2000, x=x)["x"]):
            assert_array_equal(at.top_k(source, k, axis=0).indices, expected)


@pytest.mark.parametrize(
    "arguments, error",
    [
        ({"k": -1}, ValueError),
        ({"k": 1.5}, TypeError),
        ({"k": 1, "axis": 2}, IndexError),
        ({"k": 1, "mode": "max"}, ValueError),
    ],
)
def test_bad_arguments_raise_at_the_call(tensor, arguments, error):
    with pytest.raises(error, match="top_k"):
        at.top_k(tensor([[1, 2]]), **arguments)
