"""The paths that only large inputs, colliding hashes or small limits reach."""

import pickle

import numpy as np
import pytest

import arrowtensor as at
from arrowtensor.frontend import dispatch
from arrowtensor.ops.sets import equality, integers, table
from arrowtensor.ops.sets.seen import Seen
from arrowtensor.ops.sets.unique import DISTINCT, NARROW_COUNTS, UNIQUE

ROWS = 300_000


def numbered(x):
    _, firsts, ids = np.unique(x, True, True, axis=0 if x.ndim > 1 else None)
    return np.argsort(np.argsort(firsts))[ids]


def rows_that_start_alike(rng):
    x = rng.random((3000, 40))[rng.integers(0, 3000, 5000)]
    x[[7, 9, 11]] = x[3]
    x[[7, 11], -1] = 2
    return x


def draw(kind):
    rng = np.random.default_rng(0)
    wide = rng.integers(-(2**63), 2**63, ROWS)
    tail = np.minimum(rng.zipf(2.0, ROWS), ROWS - 1)
    return {
        "narrow": lambda: rng.integers(-500, 500, ROWS),
        "narrow at the least": lambda: tail + (-(2**63)) - 1,
        "narrow then far": lambda: np.append(rng.integers(0, 9, ROWS), [2**63 - 1, -(2**63), -1]),
        "bytes": lambda: wide.astype(np.int8),
        "long tail": lambda: wide[tail],
        "many narrow": lambda: rng.integers(0, ROWS, ROWS).astype(np.int32),
        "many wide": lambda: wide[rng.integers(0, ROWS, ROWS)],
        "strided floats": lambda: (wide[rng.integers(0, ROWS, ROWS)] / 3)[::-2],
        "sorted": lambda: np.sort(wide[rng.integers(0, 99, ROWS)]),
        "few strings": lambda: (tail * 10**4).astype(str),
        "many strings": lambda: wide[rng.integers(0, ROWS, ROWS // 2)].astype(str),
        "rows": lambda: rng.choice([-1.0, 1.0], (20_000, 13)).astype(np.float32),
        "short strings": lambda: np.array(["", "\0a", "a", "aa", "1234567", "1234568"])[tail % 6],
        "a late long string": lambda: np.append(
            np.arange(ROWS) % 99_999 + 10**9, [10**18, 10**18 + 1]
        ).astype(str),
        "rows that start alike": lambda: rows_that_start_alike(rng),
    }[kind]()


@pytest.mark.parametrize(
    "kind",
    [
        *("narrow", "narrow at the least", "narrow then far", "bytes", "long tail", "many narrow"),
        *("many wide", "strided floats", "sorted", "few strings", "many strings", "rows"),
        *("short strings", "a late long string", "rows that start alike"),
    ],
)
def test_large_inputs(kind):
    values = draw(kind)
    x, expected = at.asarray(values), numbered(values)
    np.testing.assert_array_equal(at.unique(x, 0).idx, expected)
    streamed = x.lazy()[np.ones(len(values), bool)]
    with at.options(block_bytes=1 << 17):
        np.testing.assert_array_equal(at.unique(streamed, 0).idx, expected)


def test_packed_bytes_keep_their_trailing_nuls():
    values = [b"%09d" % (n // 3) + b"\0" * (n % 3) for n in range(ROWS // 2)]
    assert at.unique(at.asarray(values * 2)).idx.tolist() == [*range(len(values))] * 2


def test_any_row_may_win_the_race_to_lead_its_key(monkeypatch):
    keys = np.random.default_rng(0).integers(0, 300, 2000)
    some_row = {key: row for row in np.argsort(np.arange(2000) % 7) for key in [keys[row]]}
    monkeypatch.setattr(integers, "_leaders", lambda keys: np.array([some_row[k] for k in keys]))
    np.testing.assert_array_equal(integers.number_integers(keys).ids, numbered(keys))


def test_keys_that_share_a_slot():
    undo_spread = np.uint64(pow(int(table.spread(np.ones(1, np.int64))[0]), -1, 2**64))
    keys = (np.arange(5000, dtype=np.uint64) * undo_spread).view(np.int64)
    assert table.KeyTable(keys).find(keys).tolist() == list(range(5000))
    assert integers.number_integers(np.tile(keys, 2)).ids.tolist() == list(range(5000)) * 2


@pytest.fixture
def colliding(monkeypatch):
    """Leaves two hashes for all rows."""
    hash_rows = equality.hash_rows
    monkeypatch.setattr(equality, "hash_rows", lambda *args: (hash_rows(*args) >> 40) & 1)


@pytest.mark.parametrize(("dtype", "width"), [("f8", 3), ("f8", 20), (str, 1), (str, 2)])
def test_hash_matches_are_confirmed(colliding, tensor, dtype, width):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 50, (12, width))[rng.integers(0, 12, 40)].astype(dtype)
    x = tensor(values)[np.ones(40, bool)]
    assert at.unique(x, 0).idx.tolist() == numbered(values).tolist()


def test_colliding_rows_with_nan_and_zero(colliding, tensor):
    x = tensor([[0.0, n] for n in (1, 2, 3, np.nan, 0.0, np.nan, -0.0, 3)])
    assert at.unique(x, 0).idx.tolist() == [0, 1, 2, 3, 4, 5, 4, 2]
    assert at.unique(x, 0, equal_nan=True).idx.tolist() == [0, 1, 2, 3, 4, 3, 4, 2]


@pytest.mark.parametrize("dtype", [str, complex])
def test_isin_confirms_hash_matches(colliding, dtype):
    values = np.arange(600).astype(dtype)
    assert at.isin(values, values[::2]).tolist() == [True, False] * 300


@pytest.mark.parametrize("dtype", ["i8", str])
@pytest.mark.parametrize("limit", ["100kB", "1GB"])
def test_the_state_of_a_pass_pickles_from_memory_or_a_file(dtype, limit):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 10**15, (300, 8))[rng.integers(0, 300, 1000)].astype(dtype)
    seen, results = Seen("unique", False), []
    with at.options(memory_limit=limit):
        for block in np.split(values, 10):
            ids, numbers, _ = seen.add(at.asarray(block)._array)
            results += numbers[ids].tolist()
            seen = pickle.loads(pickle.dumps(seen))
    assert results == numbered(values).tolist()


def test_overflow_raises(tensor):
    """int8 stands in for int32, which would take 2**31 rows."""
    params = {"function": "unique", "dtype": np.dtype(np.int8)}
    for op, result in ((UNIQUE, 0), (DISTINCT, 1)):
        fitting = dispatch.apply(op, tensor(np.arange(128)), equal_nan=False, **params)
        assert fitting[result].tolist() == list(range(128))
        with pytest.raises(OverflowError, match="index_dtype"):
            dispatch.apply(op, tensor(np.arange(129)), equal_nan=False, **params)[0].collect()
    with pytest.raises(OverflowError, match="a count reaches 128"):
        dispatch.apply(NARROW_COUNTS, tensor([1, 128]), **params).collect()
