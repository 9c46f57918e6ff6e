import pickle

import numpy as np
import pytest

import arrowtensor as at

NAN, INF = float("nan"), float("inf")
AGGREGATES = ["sum", "mean", "min", "max", "var", "std"]


@pytest.mark.parametrize("name", AGGREGATES)
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f2", "f4"])
@pytest.mark.parametrize("shape", [(), (0,), (2,), (3, 4)])
def test_aggregates_agree_with_numpy(tensor, name, dtype, shape):
    rng = np.random.default_rng(0)
    keys, x = rng.integers(0, 7, 30), rng.integers(0, 100, (30, *shape)).astype(dtype)
    groups = at.group_by(tensor(keys))
    found, result = at.collect(groups.keys, getattr(groups, name)(tensor(x)))
    assert found.tolist() == list(dict.fromkeys(keys))
    expected = [getattr(np, name)(x[keys == key].astype(float), 0) for key in found.tolist()]
    np.testing.assert_allclose(np.asarray(result, float), expected, 1e-3 if dtype == "f2" else 1e-6)
    assert result.dtype == getattr(np, name)(x, 0).dtype


@pytest.mark.parametrize(
    "keys",
    [
        [NAN, 0.0, -NAN, -0.0, 1.0],
        ["b", "", "b", "", "c"],
        [[1, 2, 3], [1, 2, 4], [1, 2, 3], [1, 2, 4], [0, 0, 0]],
        np.array(["NaT", "2020", "NaT", "2020", "2021"], "M8[s]"),
    ],
)
def test_keys_of_any_dtype(tensor, keys):
    groups = at.group_by(tensor(keys))
    assert groups.count().tolist() == [2, 2, 1]
    assert groups.sum(np.arange(5)).tolist() == [2, 4, 4]
    assert repr(groups.keys.tolist()) == repr(at.asarray(keys)[[0, 1, 4]].tolist())


def test_size_keeps_empty_groups(tensor):
    groups, x = at.group_by(tensor([2, 0, 2]), size=4), tensor([1.0, 2.0, 5.0])
    assert groups.keys.tolist() == [0, 1, 2, 3]
    assert groups.count().tolist() == [1, 0, 2, 0]
    assert groups.sum(x).tolist() == [2, 0, 6, 0]
    np.testing.assert_array_equal(groups.mean(x), [2, NAN, 3, NAN])
    np.testing.assert_array_equal(groups.max(x), [2, NAN, 5, NAN])
    np.testing.assert_array_equal(groups.var(x, correction=1), [NAN, NAN, 8, NAN])
    assert groups.min(x.astype(at.int8)).tolist() == [2, 127, 1, 127]


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u8"])
@pytest.mark.parametrize("size", [2, 1000])
def test_size_takes_any_integer_keys(tensor, dtype, size):
    groups = at.group_by(tensor(np.array([1, 1, 1, 0, 1], dtype)), size=size)
    assert groups.count().tolist() == [1, 4] + [0] * (size - 2)
    assert groups.keys.tolist() == list(range(size))


def test_no_rows(tensor):
    keys, x = tensor(np.zeros(0, int)), tensor(np.zeros((0, 9)))
    assert at.group_by(keys).max(x).collect().shape == (0, 9)
    assert at.group_by(keys, size=2).sum(x).tolist() == [[0] * 9] * 2


@pytest.mark.parametrize("name", AGGREGATES)
@pytest.mark.parametrize("width", [1, 20])
def test_nan_and_infinity_stay_in_their_group(tensor, name, width):
    x = np.ones((12, width))
    x[3], x[4] = NAN, INF
    result = np.asarray(getattr(at.group_by(tensor(np.arange(12) % 3)), name)(x))
    assert np.isnan(result[0]).all()
    assert (result[2] == getattr(np, name)(np.ones(4))).all()


@pytest.mark.parametrize("width", [1, 8])
def test_floats_accumulate_precisely(tensor, width):
    groups = at.group_by(tensor(np.zeros(65, int)))
    x = np.ones((65, width), np.float32)
    x[0] = 2**24
    assert (np.asarray(groups.sum(x)) == 2**24 + 64).all()
    spread = np.arange(65.0)[:, None].repeat(width, 1)
    np.testing.assert_allclose(groups.var(spread + 1e9), spread.var())


def test_dates_and_complex_values(tensor):
    groups = at.group_by(tensor([0, 0, 2]), size=3)
    days = np.array(["2024-02-01", "2024-01-01", "2025-01-01"], "M8[D]")
    assert np.asarray(groups.min(days)).astype(str).tolist() == ["2024-01-01", "NaT", "2025-01-01"]
    np.testing.assert_array_equal(groups.var([1j, -1j, 3]), [1, NAN, 0])


def test_bad_arguments(tensor):
    for key in (-1, 3):
        with pytest.raises(IndexError, match=f"key {key}.*size=3"):
            at.group_by(tensor([0, key]), size=3).count().collect()
    with pytest.raises(at.DTypeError, match="integer keys"):
        at.group_by(tensor([0.0]), size=3)
    with pytest.raises(at.ShapeError, match="lengths"):
        at.group_by(tensor([0, 1])).sum([1, 2, 3])
    with pytest.raises(at.DTypeError, match=r"group_by\.mean"):
        at.group_by(tensor([0])).mean(["a"])
    with pytest.raises(at.ShapeError, match="one key for each row"):
        at.group_by(tensor(1))


def test_aggregates_share_one_pass_and_the_same_bits_on_any_threads(tmp_path):
    rng = np.random.default_rng(0)
    columns = {"key": rng.integers(0, 50, 3000), "x": rng.random((3000, 16))}
    at.write_parquet(columns, tmp_path / "t.parquet")
    table = at.scan_parquet(tmp_path / "t.parquet")
    groups, results = at.group_by(table["key"]), []
    for threads in (1, 2, 5):
        with at.options(threads=threads, block_bytes=4096):
            profile = at.profile(groups.keys, groups.count(), groups.mean(table["x"]))
        assert profile.passes == 1
        results.append([x.tolist() for x in profile.results])
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("is_lazy", [False, True])
def test_many_groups(is_lazy):
    rng = np.random.default_rng(0)
    keys, x = rng.integers(0, 400_000, 1_100_000), rng.integers(0, 9, 1_100_000)
    groups = at.group_by(at.asarray(keys).lazy() if is_lazy else keys)
    found, sums = map(np.asarray, at.collect(groups.keys, groups.sum(x)))
    np.testing.assert_array_equal(found, keys[np.sort(np.unique(keys, True)[1])])
    np.testing.assert_array_equal(sums, np.bincount(keys, x)[found])


def test_states_pickle():
    kind = at.group_by(at.asarray([0]).lazy()).max(np.zeros(1))._node.kind
    first, second = (kind.partial(np.array([key, 7]), np.array([1.0, key])) for key in (3, 4))
    merged = kind.merge(*pickle.loads(pickle.dumps((first, second))))
    assert kind.finish(merged).tolist() == [1, 4, 1]


def test_too_many_groups_for_the_memory_limit_raise():
    with at.options(memory_limit="1MB"), pytest.raises(at.MemoryLimitError, match="groups"):
        at.group_by(at.arange(200_000).lazy()).count().collect()


@pytest.mark.parametrize("name", AGGREGATES)
def test_wide_rows_in_groups_of_very_different_lengths(name):
    rng = np.random.default_rng(0)
    keys, x = rng.zipf(1.5, 600) % 90 * 2, rng.normal(size=(600, 3, 300))
    result = np.asarray(getattr(at.group_by(keys, size=180), name)(x))
    for key in np.unique(keys):
        np.testing.assert_allclose(result[key], getattr(np, name)(x[keys == key], 0), atol=1e-12)


def test_wide_rows_of_dates(tensor):
    days = np.arange(24).reshape(3, 8).astype("M8[D]")
    np.testing.assert_array_equal(at.group_by(tensor([0, 1, 0])).max(days), days[[2, 1]])


def test_a_table_groups_by_all_its_columns(tensor):
    days = np.array(["2024-01-01", "2024-01-02"], "M8[D]")[[0, 0, 1, 0, 1]]
    groups = at.group_by(at.Table({"device": tensor(list("abaaa")), "day": tensor(days)}))
    keys, sums = at.collect(groups.keys, groups.sum(tensor([1, 2, 4, 8, 16])))
    assert keys["device"].tolist() == ["a", "b", "a"]
    assert keys["day"].tolist() == days[:3].tolist()
    assert sums.tolist() == [9, 2, 20]
    assert groups.indices.tolist() == [0, 1, 2, 0, 2]


@pytest.mark.parametrize("size", [None, 4])
def test_indices_spread_an_aggregate_over_the_rows(tensor, size):
    groups = at.group_by(tensor([3, 1, 3]), size=size)
    assert groups.mean(tensor([1.0, 5.0, 3.0]))[groups.indices].tolist() == [2, 5, 2]
