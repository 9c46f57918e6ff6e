import pickle
import threading
import time
import traceback

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import arrowtensor as at

ROWS = np.arange(100)


class Doubler:
    """Notes every batch that it gets."""

    def __init__(self):
        self.batches = []

    def __call__(self, x):
        self.batches.append(x.tolist())
        return x * 2

    @property
    def rows(self):
        return sorted(row for batch in self.batches for row in batch)


def doubled(fn, x, **settings):
    return at.map_batches(fn, x, dtype=at.int64, shape=(), **settings)


@pytest.fixture
def table(tmp_path):
    data = pa.table({"n": ROWS, "v": [[float(n)] * 2 for n in ROWS]})
    pq.write_table(data, tmp_path / "t.parquet", row_group_size=25)
    return at.scan_parquet(tmp_path / "t.parquet")


def test_batches_are_full_but_for_the_last(tensor):
    fn, x = Doubler(), tensor(ROWS)
    y = doubled(fn, x, batch_size=30)
    assert y.is_lazy == x.is_lazy
    assert y.tolist() == (2 * ROWS).tolist()
    assert sorted(map(len, fn.batches)) == [10, 30, 30, 30]


def test_several_inputs_and_rows_with_axes(tensor):
    a, b = np.arange(24.0).reshape(8, 3), np.arange(8.0)
    outer = at.map_batches(
        lambda a, b: a[:, :, None] * b[:, None, None], tensor(a), b, dtype="float64", shape=(3, 1)
    )
    np.testing.assert_array_equal(outer, a[:, :, None] * b[:, None, None], strict=True)


PLANS = {
    "two passes": lambda y, n: [y - at.mean(y)],
    "three passes": lambda y, n: [at.max(y - at.mean(y)) + y],
    "filter on its output": lambda y, n: [y[y > 50]],
    "filter, then a slice": lambda y, n: [y[y > 50][3:9]],
    "filter another column": lambda y, n: [n[y > 50][:5], y],
    "two uses": lambda y, n: [y + 1, at.sum(y)],
    "overlapping slices": lambda y, n: [y[:60], y[40:]],
    "shifted": lambda y, n: [y[1:] - y[:-1]],
    "repeated rows": lambda y, n: [y[np.array([7, 3, 7])]],
    "rows that it chose": lambda y, n: [y[at.top_k(y, 3).indices]],
    "after another pass": lambda y, n: [y[n > at.mean(n)], at.sum(y)],
    "a head and a sum": lambda y, n: [y[:5] + at.sum(y)],
    "two masks": lambda y, n: [y[n < 50] + y[n >= 50]],
}


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)
def test_a_row_is_seen_once_in_a_run(table, plan, optimize):
    fn = Doubler()
    results = plan(doubled(fn, table["n"], batch_size=8), table["n"])
    assert "map_batches" in at.explain(*results)
    assert all(map(repr, results))
    assert not fn.batches
    with at.options(optimize=optimize):
        found = at.collect(*results)
    expected = plan(at.asarray(2 * ROWS), at.asarray(ROWS))
    assert [x.tolist() for x in found] == [x.tolist() for x in expected]
    assert len(fn.rows) == len(set(fn.rows))
    assert all(1 <= len(batch) <= 8 for batch in fn.batches)


def test_a_head_computes_only_its_rows(table):
    fn = Doubler()
    head = table.with_columns(y=doubled(fn, table["n"])).head(3).collect()
    assert head["y"].tolist() == [0, 2, 4]
    assert fn.rows == [0, 1, 2]


def test_finding_a_columns_shape_makes_no_trial_call(table, tmp_path):
    fn = Doubler()
    y = doubled(fn, table["n"], batch_size=8)
    kept = table.with_columns(y=y).filter(y >= 190)
    assert kept["v"].shape == (None, 2)
    assert not fn.batches
    at.write_parquet(kept.with_columns(z=kept["y"] - at.mean(kept["y"])), tmp_path / "out.parquet")
    assert fn.rows == ROWS.tolist()
    assert pq.read_table(tmp_path / "out.parquet")["z"].to_pylist() == [-4, -2, 0, 2, 4]


def test_no_rows_make_no_call(tensor):
    fn, x = Doubler(), tensor(ROWS)
    assert doubled(fn, x[x < 0]).tolist() == doubled(fn, x[:0], batch_size=4).tolist() == []
    assert not fn.batches


def test_the_function_may_change_and_keep_inputs_and_reuse_its_output(tensor):
    kept, buffer = [], np.empty(7, np.int64)

    def careless(x):
        kept.append(x)
        x += 1000
        buffer[: len(x)] = x
        return buffer[: len(x)]

    x = tensor(ROWS.copy())
    shifted = x + 1
    y, again = at.collect(doubled(careless, shifted, batch_size=7), shifted * 1)
    assert y.tolist() == (ROWS + 1001).tolist()
    assert again.tolist() == (x + 1).tolist() == (ROWS + 1).tolist()
    assert sorted(np.concatenate(kept)) == y.tolist()


def test_strings_come_and_go_as_objects(tensor):
    def shout(words):
        assert words.dtype == object
        words[:] = [word.upper() + "\0" for word in words]
        return list(words)

    words = tensor(["a", "", "é"] * 5)
    loud = at.map_batches(shout, words, dtype=at.string, shape=(), batch_size=4)
    assert loud.tolist() == ["A\0", "\0", "É\0"] * 5
    assert words.tolist() == ["a", "", "é"] * 5


@pytest.mark.parametrize(
    ("fn", "error", "message"),
    [
        (lambda x: x.astype(np.int32), at.DTypeError, "returned int32, needs int64"),
        (lambda x: x[1:], at.ShapeError, r"returned shape \(9,\) for 10 rows"),
        (lambda x: x[:, None], at.ShapeError, r"needs \(10,\)"),
        (lambda x: None, at.DTypeError, "returned a NoneType"),
        (lambda x: pa.array([None] * len(x), pa.int64()), at.NullError, "map_batches"),
    ],
)
def test_outputs_are_checked(tensor, fn, error, message):
    with pytest.raises(error, match=message):
        doubled(fn, tensor(ROWS), batch_size=10).collect()


def test_bad_arguments_raise_at_the_call(tensor):
    x = tensor(ROWS)
    for settings in ({"batch_size": 0}, {"concurrency": 0}, {"concurrency": 10**6}):
        with pytest.raises(ValueError, match="map_batches"):
            doubled(abs, x, **settings)
    with pytest.raises(at.ShapeError, match="100 and 99"):
        at.map_batches(np.add, x, x[1:], dtype=at.int64, shape=())
    with pytest.raises(at.ShapeError, match="0-d"):
        doubled(abs, tensor(1))
    with pytest.raises(at.DTypeError, match="needs a function"):
        doubled(x, x)


@pytest.mark.parametrize("concurrency", [1, 3])
def test_an_error_keeps_the_users_traceback(tensor, concurrency):
    def broken_model(x):
        raise KeyError("weights")

    with pytest.raises(KeyError, match="weights") as caught, at.scope("embed"):
        doubled(broken_model, tensor(ROWS), batch_size=5, concurrency=concurrency).collect()
    text = "".join(traceback.format_exception(caught.value))
    assert "in broken_model" in text
    assert "embed/map_batches" in text


class Crowd:
    """Notes the most calls that ran at once."""

    def __init__(self):
        self.inside, self.most = [], 0

    def visit(self, x):
        self.inside.append(None)
        time.sleep(0.001)
        self.most = max(self.most, len(self.inside))
        self.inside.pop()
        return x


@pytest.mark.parametrize("concurrency", [1, 2])
def test_concurrency_limits_all_uses_of_a_function(concurrency):
    crowd, x = Crowd(), at.asarray(ROWS).lazy()
    uses = [doubled(crowd.visit, x + n, batch_size=4, concurrency=concurrency) for n in range(2)]
    with at.options(threads=5):
        at.collect(*uses)
    assert crowd.most <= concurrency


def test_concurrency_may_exceed_the_threads(tensor):
    barrier = threading.Barrier(5, timeout=20)

    def meet(x):
        barrier.wait()
        return x

    with at.options(threads=1):
        assert doubled(meet, tensor(ROWS), batch_size=10, concurrency=5).tolist() == ROWS.tolist()


def test_ops_inside_the_function_are_eager():
    def model(x):
        y = at.asarray(x) + at.ones(len(x), dtype=at.int64)
        assert not y.is_lazy
        return y

    with at.scope(lazy=True):
        y = doubled(model, ROWS)
        assert y.is_lazy
        assert y.tolist() == (ROWS + 1).tolist()


def test_the_plan_pickles(table):
    y = doubled(np.negative, table["n"], concurrency=2)
    assert pickle.loads(pickle.dumps(y)).tolist() == (-ROWS).tolist()
