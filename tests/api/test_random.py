"""Random values depend on the seed and the position alone."""

import numpy as np
import pytest

import arrowtensor as at

DRAWS = [
    lambda size, seed: at.random.random(size, seed=seed, dtype="f4"),
    lambda size, seed: at.random.uniform(-1, 3, size, seed=seed),
    lambda size, seed: at.random.normal(size=size, seed=seed, dtype="f4"),
    lambda size, seed: at.random.normal(1, 2, size, seed=seed),
    lambda size, seed: at.random.exponential(2, size, seed=seed),
    lambda size, seed: at.random.integers(-5, 100, size, seed=seed, dtype="i1"),
    lambda size, seed: at.random.permutation(size[0] * 3, seed=seed),
]


@pytest.mark.parametrize("draw", DRAWS)
def test_values_do_not_depend_on_blocks_or_slices(draw):
    expected = draw((30_011, 3), 1).to_numpy()
    with at.scope(lazy=True):
        x = draw((30_011, 3), 1)
    for threads in (1, 3):
        with at.options(threads=threads, block_bytes=5000):
            for rows in (slice(None), slice(5461, 20_000, 7), [30_000, 2]):
                np.testing.assert_array_equal(x[rows], expected[rows], strict=True)
    assert (draw((30_011, 3), 2).to_numpy() != expected).mean() > 0.9


@pytest.mark.parametrize("draw", DRAWS)
def test_a_slice_of_a_huge_tensor_is_cheap(draw):
    with at.scope(lazy=True):
        x = draw((10**15, 3), 0)
    assert len(np.unique(x[10**14 : 10**14 + 50].to_numpy())) > 30


def test_distributions():
    x = at.random.normal(1, 2, (40, 1 << 14), seed=0).to_numpy()
    assert (x.mean(), x.std()) == pytest.approx((1, 2), abs=0.01)
    assert abs(np.corrcoef(x) - np.eye(40)).max() < 0.04
    counts = np.bincount(at.random.integers(4, size=40_000, seed=0).to_numpy())
    assert counts == pytest.approx([10_000] * 4, abs=400)


@pytest.mark.parametrize("count", [0, 1, 10, 16_385, 65_536, 100_003])
def test_a_permutation_holds_each_number_once(count):
    order = at.random.permutation(count, seed=3).to_numpy()
    np.testing.assert_array_equal(np.sort(order), np.arange(count), strict=True)
    if count > 10:
        correlations = np.corrcoef([np.arange(count), order, np.roll(order, 1)])
        assert abs(correlations - np.eye(3)).max() < 0.03


def test_rows_are_shuffled_and_chosen(tensor):
    x = np.arange(20).reshape(10, 2)
    order = at.random.permutation(10, seed=0).to_numpy()
    np.testing.assert_array_equal(at.random.permutation(tensor(x), seed=0), x[order])
    np.testing.assert_array_equal(at.random.choice(tensor(x), 4, False, seed=0), x[order[:4]])
    assert set(at.random.choice(tensor([5, 7]), 50, seed=0).tolist()) == {5, 7}


def test_no_seed_is_fixed_at_the_call():
    with at.scope(lazy=True):
        x = at.random.random(5)
    assert x.tolist() == x.tolist() != at.random.random(5).tolist()


def test_a_table_splits_the_same_in_both_modes(tensor):
    table = at.Table({"id": tensor(np.arange(400))})
    values = at.Table({"id": np.arange(400)}).random(0).to_numpy()
    assert values.min() >= 0 and values.max() < 1 and values.mean() == pytest.approx(0.5, abs=0.05)
    train = table.filter(table.random(0) < 0.9)
    assert train["id"].tolist() == np.flatnonzero(values < 0.9).tolist()
    assert train.random(0).tolist() == values[: (values < 0.9).sum()].tolist()


@pytest.mark.parametrize(
    "call",
    [
        lambda: at.random.normal(0, -1, 3),
        lambda: at.random.integers(3, 3, 1),
        lambda: at.random.integers(300, size=1, dtype="i1"),
        lambda: at.random.random(3, seed=-1),
        lambda: at.random.random(3, dtype="i4"),
        lambda: at.random.choice(3, 4, replace=False),
    ],
)
def test_bad_arguments_raise_at_the_call(call):
    with at.scope(lazy=True), pytest.raises(at.ArrowTensorError):
        call()


def test_views_of_one_draw_are_collected_together():
    expected = at.random.random((500, 4), seed=1).to_numpy()[:, ::-1]
    with at.options(block_bytes=256), at.scope(lazy=True):
        flipped = at.flip(at.random.random((500, 4), seed=1), axis=1)
        first, second = at.collect(flipped, flipped[:, None])
    assert first.tolist() == expected.tolist()
    assert second.tolist() == expected[:, None].tolist()
