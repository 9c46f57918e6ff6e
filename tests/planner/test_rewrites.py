"""Each rewrite, where it fires and where it must not."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import arrowtensor as at

X = np.random.default_rng(0).standard_normal((100, 4))
N = np.arange(100)
W = X[:3].copy()


@pytest.fixture
def table(scan):
    return scan(x=X, n=N)


def check(result, expected, groups):
    report = at.profile(result)
    assert_allclose(report.results[0], expected)
    assert report.row_groups_read == groups
    with at.options(optimize=False):
        assert_allclose(result, expected)


@pytest.mark.parametrize(
    "key, groups",
    [
        (slice(25, 35), 2),
        (slice(-5, None), 1),
        (slice(34, 24, -3), 2),
        (slice(0, 100, 50), 2),
        (slice(5, 5), 0),
        (57, 1),
        ([97, 2, -3, 2], 2),
        (np.array([[11, 12], [80, 11]]), 2),
    ],
)
def test_chosen_rows_push_through_maps_to_the_scan(table, key, groups):
    check((at.exp(table["x"]) @ W.T + 1)[key], (np.exp(X) @ W.T + 1)[key], groups)


def test_rows_found_by_top_k_read_only_their_row_groups(table):
    best = at.top_k(table["n"], 3)
    check(table["x"][best.indices], X[[99, 98, 97]], 10 + 1)


def test_head_of_a_filter_stops_early(table, tmp_path):
    check(table.filter(table["n"] % 2 == 1).head(3)["x"], X[1:6:2], 1 + 1)
    rows = table.to_arrow()
    with pa.ipc.new_file(tmp_path / "batches.arrow", rows.schema) as writer:
        writer.write_table(rows, max_chunksize=10)
    table = at.scan_ipc(tmp_path / "batches.arrow")
    check(table.filter(table["n"] % 2 == 1).head(3)["x"], X[1:6:2], 1 + 1)


def test_a_slice_does_not_push_through_a_fold_or_a_scan(table):
    x = table["x"]
    check((x - x.mean(0))[:2], (X - X.mean(0))[:2], 10 + 1)
    assert_allclose(at.cumulative_sum(x, axis=0)[55:58], X.cumsum(0)[55:58])


def test_a_slice_does_not_push_through_a_map_that_changes_the_rows(table):
    assert_array_equal(table["x"].reshape(-1)[6:9], X.ravel()[6:9])


def test_a_take_checks_its_rows_against_the_filtered_length(table):
    with pytest.raises(IndexError, match="index 10 is out of range"):
        table["x"][table["n"] < 10][[10]].collect()


def test_a_slice_does_not_hide_a_mask_of_the_wrong_length(table):
    x, n = table["x"], table["n"]
    with pytest.raises(at.ShapeError):
        x[n < 50][(n > 3)[n < 40]][:2].collect()


def test_a_slice_of_a_huge_constant_costs_only_the_slice():
    with at.scope(lazy=True), at.options(memory_limit="1MB"):
        assert (at.arange(10**15) * 2 + 1)[10**14 : 10**14 + 2].tolist() == [
            2 * 10**14 + 1,
            2 * 10**14 + 3,
        ]
        assert (at.ones((10**12, 2)) * 3)[[5, -1]].tolist() == [[3, 3], [3, 3]]
        assert at.arange(10**15)[[0, -1]].tolist() == [0, 10**15 - 1]


@pytest.mark.parametrize(
    "formula",
    [
        lambda xp, x: (W @ x.T).max(axis=1),
        lambda xp, x: xp.argmax(xp.exp(W @ x.T) * 2, axis=0),
        lambda xp, x: x.T @ x,
        lambda xp, x: X.T @ x,
        lambda xp, x: (x.T - W[0][:, None]).std(axis=1),
        lambda xp, x: x.T[2].sum(),
        lambda xp, x: x.T[1:, ::7].sum(axis=1),
    ],
)
def test_transposes_stream(table, formula):
    result = formula(at, table["x"])
    assert "  gather " not in result.explain()
    check(result, formula(np, X), 10)


def test_top_k_of_a_transposed_product_streams(table):
    best = at.top_k(W @ table["x"].T, 5)
    assert "  gather " not in at.explain(*best)
    assert_array_equal(best.indices, np.argsort(-(W @ X.T))[:, :5])


def test_a_transpose_stays_where_the_order_of_elements_matters(table):
    assert at.argmax(table["x"].T).item() == X.T.argmax()
    assert_array_equal(table["x"].T.reshape(-1), X.T.ravel())


def test_a_small_transposed_operand_does_not_turn_the_product_around(table):
    x = table["x"]
    result = x @ at.top_k(x, 2, axis=0).values.T
    assert "  gather " not in result.explain()
    assert_allclose(result, X @ -np.sort(-X, axis=0)[:2].T)


def test_pairing_gathers_row_numbers_not_rows(table):
    x, n = table["x"], table["n"]
    text = (x[n < 50] + x[n >= 50]).explain()
    assert "  keep      a slice of true rows" in text and "  gather " not in text
    assert "true rows" not in (x[n < 50] + x[n < 50]).explain()
