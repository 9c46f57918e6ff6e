import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import arrowtensor as at
from arrowtensor.memory.dtypes import NUMERIC_DTYPES

NAN = float("nan")


def lists(tensors):
    return [x.tolist() for x in at.collect(*tensors)]


@pytest.mark.parametrize("dtype", [*NUMERIC_DTYPES, "M8[D]", "M8[ns]", str, bytes])
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_unique_rebuilds_its_input(tensor, dtype, axis):
    values = np.random.default_rng(0).integers(0, 2, (9, 2, 3))[[0, 1, 2, 0, 3, 2, 4, 5, 1]]
    values = values[:, [0, 1, 0]][:, :, [0, 1, 1, 2]].astype(dtype)
    y, idx, counts = at.collect(*at.unique_with_counts(tensor(values), axis))
    _, firsts, expected = np.unique(values, return_index=True, return_counts=True, axis=axis)
    assert y.tolist() == at.asarray(values.take(np.sort(firsts), axis)).tolist()
    assert counts.tolist() == expected[np.argsort(firsts)].tolist()
    rebuilt = values.take(np.sort(firsts)[np.asarray(idx)], axis)
    np.testing.assert_array_equal(rebuilt.reshape(values.shape), values)
    assert idx.dtype == counts.dtype == at.int32
    mask = at.first_occurrence(tensor(values), axis)
    assert np.flatnonzero(np.asarray(mask)).tolist() == sorted(firsts)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("width", [1, 2, 5, 70])
def test_zeros_are_equal_and_nans_are_not(tensor, dtype, width):
    values = np.ones((8, width), dtype)
    values[:, -1] = [-0.0, NAN, 0.0, 2, -NAN, NAN, 2, -0.0]
    y, idx = at.unique(tensor(values), 0)
    assert idx.tolist() == [0, 1, 0, 2, 3, 4, 2, 0]
    assert np.signbit(np.asarray(y)[0, -1].real)
    assert at.unique(tensor(values), 0, equal_nan=True).idx.tolist() == [0, 1, 0, 2, 1, 1, 2, 0]


def test_nat_is_like_nan(tensor):
    days = tensor(np.array(["NaT", "2024-01-01", "NaT"], "M8[D]"))
    assert at.unique(days).idx.tolist() == [0, 1, 2]
    assert at.unique(days, equal_nan=True).idx.tolist() == [0, 1, 0]


def test_strings_differ_by_nuls_and_far_into_long_ones(tensor):
    long = b"x" * 300
    values = [b"", b"\0", b"a", b"a\0", long + b"1", long + b"2", b"a", long + b"1", b""]
    assert at.unique(tensor(values)).idx.tolist() == [0, 1, 2, 3, 4, 5, 2, 4, 0]


@pytest.mark.parametrize("dtype", ["f4", str])
def test_empty_and_zero_width(tensor, dtype):
    x = tensor(np.zeros((4, 0), dtype))
    assert lists(at.unique_with_counts(x, 0)) == [[[]], [0, 0, 0, 0], [4]]
    assert lists(at.unique_with_counts(x, 1)) == [[[], [], [], []], [], []]
    assert lists(at.unique_with_counts(x)) == [[], [], []]


def test_bad_arguments_raise_at_the_call(tensor):
    with pytest.raises(at.DTypeError, match="index_dtype"):
        at.unique(tensor([1]), index_dtype=at.uint32)
    with pytest.raises(IndexError, match="first_occurrence"):
        at.first_occurrence(tensor([1]), 1)
    with pytest.raises(at.DTypeError, match="isin"):
        at.isin(tensor([1]), ["a"])


def test_the_standards_functions_sort(tensor):
    x = tensor([[3.0, NAN, 1.0], [3.0, NAN, -1.0]])
    values, indices, inverse, counts = lists(at.unique_all(x))
    np.testing.assert_array_equal(values, [-1, 1, 3, NAN, NAN])
    assert (indices, inverse, counts) == ([5, 2, 0, 1, 4], [[2, 3, 1], [2, 4, 0]], [1, 1, 2, 1, 1])
    np.testing.assert_array_equal(at.unique_values(x), values)
    assert at.unique_counts(x).counts.tolist() == counts
    assert at.unique_inverse(x).inverse_indices.tolist() == inverse
    assert lists(at.unique_counts(tensor(["b", "a", "b"]))) == [["a", "b"], [1, 2]]


@pytest.mark.parametrize("dtype", ["i1", "u8", "f2", "f8", "c16", "M8[s]", str])
@pytest.mark.parametrize("count", [0, 3, 40, 400])
def test_isin_agrees_with_numpy(tensor, dtype, count):
    rng = np.random.default_rng(count)
    x, members = rng.integers(0, 999, (20, 3)).astype(dtype), rng.permutation(999)[:count]
    expected = np.isin(x, members.astype(dtype))
    assert at.isin(tensor(x), members.astype(dtype)).tolist() == expected.tolist()
    assert at.isin(x, tensor(members.astype(dtype)), invert=True).tolist() == (~expected).tolist()


def test_isin_compares_values_across_dtypes(tensor):
    assert at.isin(tensor([255, 1], at.uint8), [-1, 257]).tolist() == [False, False]
    assert at.isin(tensor([2**64 - 1], at.uint64), [-1]).tolist() == [False]
    assert at.isin(tensor([1, 2]), {1.5, 2.0, NAN}).tolist() == [False, True]
    assert at.isin(tensor([NAN, -0.0]), [NAN, *range(20)]).tolist() == [False, True]
    assert at.isin(tensor([0.1], at.float32), 0.1).tolist() == [True]
    assert at.isin(2, tensor([1, 2])).tolist() is True
    assert at.isin(tensor(["a"]), []).tolist() == [False]


def test_isin_takes_dates_and_iso_strings(tensor):
    days = tensor(np.array(["2024-01-01", "2024-01-02", "2024-01-03"], "M8[D]"))
    assert at.isin(days, ["2024-01-01", datetime.date(2024, 1, 3)]).tolist() == [True, False, True]
    assert at.isin(days, "2024-01-02").tolist() == [False, True, False]
    assert at.isin(days, ["2024-01-02T12:00", "2024-01-03"]).tolist() == [False, False, True]
    with pytest.raises(at.DTypeError, match="time zone"):
        at.isin(days, ["2024-01-02T00:00+00:00"])


@pytest.mark.parametrize(
    ("name", "members", "invert", "rows", "skipped"),
    [
        ("n", [5, 35, 99], False, 2, 2),
        ("n", [], False, 0, 4),
        ("word", {"b", "bb"}, False, 10, 3),
        ("word", ["b"], True, 30, 1),
        ("day", ["1970-01-12"], False, 1, 3),
        ("float", [1.0], True, 4, 0),  # bounds leave out the NaNs
    ],
)
def test_isin_skips_row_groups(tmp_path, name, members, invert, rows, skipped):
    n = np.arange(40)
    columns = {"n": n, "word": np.repeat(list("abcd"), 10), "day": n.astype("M8[D]")}
    columns["float"] = np.where(n % 10 == 5, NAN, 1.0)
    pq.write_table(pa.table(columns), tmp_path / "t.parquet", row_group_size=10)
    table = at.scan_parquet(tmp_path / "t.parquet")
    profile = at.profile(table["n"][at.isin(table[name], members, invert=invert)])
    assert (len(profile.results[0]), profile.row_groups_skipped) == (rows, skipped)


def test_distinct_rows_may_outweigh_the_memory_limit(tmp_path):
    rng = np.random.default_rng(0)
    picks = rng.permutation(4000) % 3000
    at.write_parquet({"x": rng.random((3000, 256), np.float32)[picks]}, tmp_path / "t.parquet")
    with at.options(memory_limit="1MB"):
        mask = at.first_occurrence(at.scan_parquet(tmp_path / "t.parquet")["x"], axis=0).collect()
    assert np.flatnonzero(np.asarray(mask)).tolist() == sorted(np.unique(picks, True)[1])


def test_a_state_past_the_memory_limit_raises():
    x = at.arange(200_000).lazy()
    with at.options(memory_limit="1MB"), pytest.raises(at.MemoryLimitError) as raised:
        at.first_occurrence(x).sum().collect()
    assert all(word in str(raised.value) for word in ("first_occurrence", "1,000,000", "options"))
