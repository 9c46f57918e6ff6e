"""Exact quantiles, directly and in passes over more rows than fit in memory."""

import tracemalloc

import numpy as np
import pytest

import arrowtensor as at

RNG = np.random.default_rng(0)
Q = [0, 0.01, 0.5, 0.731, 1]


def _same(result, expected):
    np.testing.assert_allclose(np.asarray(result), expected, rtol=1e-6, strict=True)


@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 2), (1, 2)])
@pytest.mark.parametrize("method", ["linear", "lower", "higher", "midpoint", "nearest"])
def test_matches_numpy(tensor, axis, method):
    x = RNG.normal(size=(11, 3, 4))
    for q, keepdims in ((0.3, False), (Q, True), ([[0.1], [0.9]], False)):
        settings = {"method": method, "keepdims": keepdims}
        _same(at.quantile(tensor(x), q, axis, **settings), np.quantile(x, q, axis, **settings))


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "f4", "f8"])
def test_dtypes_are_numpys(tensor, dtype):
    x = RNG.integers(0, 100, 10).astype(dtype)
    _same(at.median(tensor(x)), np.median(x))
    for q in (30, [30.0], np.float32(30)):
        _same(at.percentile(tensor(x), q), np.percentile(x, q))


def test_long_lanes_are_selected_from():
    x = RNG.normal(size=(3, 5000))
    x[1, :7] = np.nan
    _same(at.median(x, 1), np.median(x, 1))
    _same(at.nanmedian(x, 1), np.nanmedian(x, 1))


def test_no_values_give_nan(tensor):
    x = tensor(np.arange(6.0).reshape(3, 2))
    assert np.isnan(at.median(x[x[:, 0] > 9], 0).to_numpy()).tolist() == [True, True]


@pytest.mark.parametrize("q", [-0.1, 1.5, np.nan])
def test_refuses_bad_fractions(tensor, q):
    with pytest.raises(at.ArgumentError, match="between 0 and 1"):
        at.quantile(tensor([1.0]), q)


def _columns(dtype):
    rows = 20_000
    if np.dtype(dtype).kind in "iu":
        info = np.iinfo(dtype)
        return RNG.integers(info.min // 2, info.max // 2, (rows, 3)).astype(dtype)
    x = RNG.normal(size=(rows, 6))
    x[:, 1] = RNG.integers(-1, 2, rows)
    x[:, 2] += 1000
    x[::3, 3] = -np.nan
    x[:, 4] = np.where(RNG.random(rows) < 0.9, 0.0, x[:, 4])
    x[:, 5] = np.nan
    return x.astype(dtype)


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("dtype", ["u1", "i4", "i8", "f2", "f4", "f8"])
def test_passes_are_exact(dtype, optimize):
    x = _columns(dtype)
    lazy = at.asarray(x).lazy()
    with at.options(memory_limit=100_000, block_bytes=1 << 15, optimize=optimize):
        for name in ("quantile", "nanquantile"):
            for axis in (0, None):
                result = getattr(at, name)(lazy, Q, axis, method="nearest")
                assert "narrow quantile" in result.explain()
                expected = getattr(np, name)(x, Q, axis, method="nearest")
                np.testing.assert_array_equal(result, expected, strict=True)


def test_filtered_rows_of_a_wide_file(tmp_path):
    x = RNG.normal(size=(30_000, 384)).astype("f4")
    at.write_ipc({"x": x}, tmp_path / "x.arrow")
    column = at.scan_ipc(tmp_path / "x.arrow")["x"]
    clipped = at.percentile(column[column[:, 0] > -1], [1, 99], axis=0)
    tracemalloc.start()
    with at.options(memory_limit="24MB", threads=2):
        profile = at.profile(clipped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 1 < profile.passes <= 3 and peak < 24e6
    _same(profile.results[0], np.percentile(x[x[:, 0] > -1], [1, 99], axis=0))
    assert at.profile(clipped).passes == 1


def test_duplicates_end_the_search_early():
    x = RNG.integers(0, 3, 200_000).astype("f8")
    with at.options(memory_limit="1MB"):
        profile = at.profile(at.median(at.asarray(x).lazy() + 0.1))
    assert (profile.results[0].item(), profile.passes) == (1.1, 2)
