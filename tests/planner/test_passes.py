"""How many times a plan reads its data, and what it reads."""

import pickle
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import arrowtensor as at
from arrowtensor.planner import passes

X = np.random.default_rng(0).standard_normal((100, 4))
N = np.arange(100)


@pytest.fixture
def table(scan):
    return scan(x=X, y=X * 2, n=N)


def test_standardizing_is_two_reads_and_gathers_nothing(table):
    x = table["x"]
    z = (x - at.mean(x, axis=0)) / at.std(x, axis=0)
    report = at.profile(z)
    assert (report.passes, report.row_groups_read) == (2, 20)
    assert "  gather " not in z.explain()
    assert_allclose(report.results[0], (X - X.mean(0)) / X.std(0))


def test_every_ready_fold_shares_one_pass(table):
    x = table["x"]
    report = at.profile(
        x.mean(0), x.std(0), x.max(), x.T @ x, table["y"].sum(), *at.top_k(x, 3, axis=0)
    )
    assert report.passes == 1
    assert_allclose(report.results[3], X.T @ X)


def test_only_the_needed_columns_are_read(table):
    one, two = at.profile(table["x"].sum()), at.profile(table["x"].sum(), table["y"].sum())
    assert one.bytes_read < 0.6 * two.bytes_read
    assert '"y"' not in table["x"].sum().explain()


def test_equal_subexpressions_run_once_even_in_different_scopes(table):
    with at.scope("a"):
        first = at.exp(table["x"] * 2)
    second = at.exp(table["x"] * 2)
    assert (first + second).explain().count("exp,") == 1


def test_scalars_that_python_equates_stay_apart():
    x = at.asarray([1, 2], dtype="int8").lazy()
    assert [y.dtype for y in at.collect(x + 1, x + 1.0, x + True)] == ["int8", "float64", "int8"]
    signs = at.collect(at.signbit(x * 0.0), at.signbit(x * -0.0))
    assert [y.tolist() for y in signs] == [[False, False], [True, True]]


def test_one_mask_streams_its_results_together(table):
    mask = table["n"] % 3 == 0
    result = (table["x"][mask] + table["y"][table["n"] % 3 == 0]).sum()
    assert at.profile(result).passes == 1


@pytest.mark.parametrize("optimize", [True, False])
def test_different_masks_pair_by_position(table, optimize):
    x, n = table["x"], table["n"]
    with at.options(optimize=optimize, block_bytes=64):
        assert_array_equal(x[n % 2 == 0] + x[n >= 50], X[::2] + X[50:])
        assert_array_equal(x[n % 2 == 0] + x[n == 7], X[::2] + X[7])
        assert_array_equal(x[n < 50] * X[50:], X[:50] * X[50:])
        with pytest.raises(at.ShapeError, match=r"\(50, 4\) and \(49, 4\)"):
            (x[n % 2 == 0] + x[n > 50]).collect()


def test_explain_names_passes_scopes_and_gathers_without_reading(table, tmp_path):
    with at.scope("prep"), at.scope("center"):
        centred = table["x"] - table["x"].mean(0)
    for path in tmp_path.iterdir():
        path.unlink()
    text = at.explain(at.sort(centred, axis=0))
    assert "Pass 1, over 100 rows" in text and "Pass 2" in text and "Pass 3" not in text
    assert "prep/center/mean" in text and "gather    all of prep/center/subtract" in text


def count_calls(function):
    calls = 0

    def tally(frame, event, argument):
        nonlocal calls
        calls += event == "call"

    sys.setprofile(tally)
    try:
        function()
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize(
    "step",
    [lambda x: x + 1, lambda x: (x + x).T.T, lambda x: x[x[:, 0] > -9]],
    ids=["map", "transpose", "filter"],
)
def test_planning_grows_linearly_with_depth(table, step):
    def work(depth):
        x = table["x"]
        for _ in range(depth):
            x = step(x)
        return count_calls(x[:5].explain)

    assert work(400) < 5 * work(100)


def test_a_plan_deeper_than_the_stack_runs_and_pickles(table):
    x = table["n"]
    for _ in range(10_000):
        x = x + 1
    assert pickle.loads(pickle.dumps(x))[:3].tolist() == [10_000, 10_001, 10_002]


@pytest.mark.parametrize(
    ("compression", "limit", "filters", "reads"),
    [
        ("zstd", "1GB", False, 1),
        ("zstd", "100kB", False, 2),
        ("zstd", "1GB", True, 2),
        ("snappy", "1GB", False, 2),
    ],
)
def test_a_slow_codec_is_undone_once_where_there_is_room(
    tmp_path, monkeypatch, compression, limit, filters, reads
):
    monkeypatch.setattr(passes, "_LEAST_KEPT_BYTES", 1000)
    values = np.random.default_rng(0).random((300, 8))
    at.write_parquet({"x": values}, tmp_path / "x.parquet", compression=compression)
    x = at.scan_parquet(tmp_path / "x.parquet")["x"]
    x = x[x[:, 0] >= 0] if filters else x
    with at.options(memory_limit=limit, block_bytes=1 << 10):
        once, report = at.profile(x.sum()), at.profile(x - x.mean(0))
    assert_allclose(report.results[0], values - values.mean(0))
    assert (report.passes, round(report.bytes_read / once.bytes_read)) == (2, reads)
