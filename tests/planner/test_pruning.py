"""Row groups are skipped only where their statistics prove that it is safe."""

import datetime
import operator

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose

import arrowtensor as at

N = np.arange(100)
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


@pytest.fixture
def table(scan):
    days = np.datetime64("2024-01-01") + N.astype("m8[D]")
    return scan(n=N, odd=N % 2, word=[f"w{n:02}" for n in N], day=days, x=N * 1.5)


@pytest.mark.parametrize(
    "mask, rows, skipped",
    [
        (lambda t: t["n"] >= 85, range(85, 100), 8),
        (lambda t: 15 > t["n"], range(15), 8),  # noqa: SIM300
        (lambda t: (t["n"] < 5) | (t["n"] > 94), [*range(5), *range(95, 100)], 8),
        (lambda t: ~(t["n"] >= 10), range(10), 9),
        (lambda t: (t["n"] == 33) & (t["odd"] * 2 > 0), [33], 9),
        (lambda t: (t["n"] == 33) | (t["odd"] * 2 > 2), [33], 0),
        (lambda t: at.isin(t["n"], [3, 71]), [3, 71], 8),
        (lambda t: t["word"] == "w42", [42], 9),
        (lambda t: t["day"] < "2024-01-03", [0, 1], 9),
        (lambda t: t["day"] >= datetime.date(2024, 4, 9), [99], 9),
        (lambda t: t["x"] > 1e9, [], 10),
    ],
)
def test_filters_skip_row_groups(table, mask, rows, skipped):
    report = at.profile(table.filter(mask(table))["n"])
    assert report.results[0].tolist() == list(rows)
    assert (report.row_groups_skipped, report.row_groups_read) == (skipped, 10 - skipped)


def test_both_of_two_filters_skip(table):
    late = table.filter(table["n"] >= 50)
    result = late.filter(late["n"] < 60)["x"].sum()
    assert at.profile(result).row_groups_read == 1
    assert "9 of 10 row groups" in result.explain()
    with at.options(optimize=False):
        assert at.profile(result).row_groups_read == 10


def test_nothing_is_skipped_that_another_consumer_needs(table):
    x, mask = table["x"], table["n"] >= 90
    report = at.profile(x.mean(), x[mask].mean())
    assert report.row_groups_skipped == 0
    assert_allclose(report.results, [N.mean() * 1.5, N[90:].mean() * 1.5])
    assert at.cumulative_sum(table["n"])[mask].tolist() == N.cumsum()[90:].tolist()


def test_positions_survive_skipping(table):
    assert at.where(table["n"] == 77).tolist() == [[77]]
    assert at.argmax(table["x"][table["n"] >= 50]).item() == 49


def test_a_null_in_the_predicate_is_not_skipped_over(scan):
    table = scan(2, n=pa.array([1, None, 8, 9]))
    with pytest.raises(at.NullError):
        table.filter(table["n"] > 5)["n"].collect()


def test_bounds_compare_in_the_columns_own_dtype(scan):
    table = scan(1, f=np.float32([0.1, 0.2]), u=np.uint64([1, 2**63 + 5]))
    assert len(table.filter(table["f"] <= 0.1).collect()) == 1
    assert len(table.filter(table["f"] > np.float64(0.1)).collect()) == 2
    assert table.filter(table["u"] > 2**63)["u"].tolist() == [2**63 + 5]


floats = st.sampled_from([np.nan, -np.inf, -0.0, 0.0, 0.1, 4.0, 9.0, np.inf])


@settings(max_examples=150)
@given(
    st.lists(floats, min_size=1, max_size=9),
    st.sampled_from(["float16", "float32", "float64"]),
    st.lists(
        st.tuples(st.sampled_from(COMPARISONS), floats, st.booleans()), min_size=2, max_size=2
    ),
    st.sampled_from([operator.and_, operator.or_]),
)
def test_skipping_never_changes_a_result_with_nans(scan, values, dtype, tests, join):
    def mask(x):
        return join(
            *(
                ~compare(x, value) if negated else compare(x, value)
                for compare, value, negated in tests
            )
        )

    values = np.array(values, dtype)
    table = scan(3, x=values, n=np.arange(len(values)))
    assert table.filter(mask(table["x"]))["n"].tolist() == np.flatnonzero(mask(values)).tolist()
