"""`memory_limit`: what streams under it, what spills, and what is refused."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import arrowtensor as at
from arrowtensor.memory import options
from arrowtensor.runtime.gathering import Gatherer

X = np.random.default_rng(0).standard_normal((20_000, 8))  # 1.28 MB


@pytest.fixture
def table(scan):
    with at.options(memory_limit="500kB"):
        yield scan(1000, x=X, word=[f"word {n}" * 9 for n in range(len(X))])


def test_a_step_that_cannot_fit_is_refused_before_any_read(table, tmp_path):
    with at.scope("rank"):
        result = at.sort(table["x"] - table["x"].mean(0), axis=0)[0]
    for path in tmp_path.iterdir():
        path.unlink()
    with pytest.raises(at.MemoryLimitError, match=r"rank/sort.*2\.56 MB.*500 kB.*memory_limit="):
        result.collect()


@pytest.mark.parametrize("filtered", [False, True])
def test_a_result_that_cannot_fit_names_the_way_out(table, filtered):
    x = table["x"]
    with pytest.raises(MemoryError, match=r"500 kB.*write_parquet"):
        (x[x[:, 0] > -9] if filtered else x).collect()


def test_filters_that_each_fit_are_refused_if_together_they_do_not():
    columns = [at.full(20_000, float(number)).lazy() for number in range(30)]
    mask = np.ones(20_000, bool)
    with at.options(memory_limit="4MB"):
        assert len(at.collect(*(column[~mask] for column in columns))) == 30
        with pytest.raises(at.MemoryLimitError, match="holding the result"):
            at.collect(*(column[mask] for column in columns))


def test_what_must_be_seen_whole_spills_to_a_file(table):
    order = np.random.default_rng(1).permutation(len(X))
    assert_array_equal(table["x"][order][:, 0], X[order, 0])
    assert table["x"].T.reshape(-1)[:3].tolist() == X[:3, 0].tolist()


def test_cache_spills_and_is_read_again_without_the_file(table, tmp_path):
    x, words, whole = (table["x"] * 2).cache(), table["word"].cache(), table.cache()
    for path in tmp_path.iterdir():
        path.unlink()
    assert x.is_lazy and x.max().item() == X.max() * 2
    assert words[-1].item() == whole["word"][-1].item() == "word 19999" * 9


def test_eager_ops_are_not_limited():
    with at.options(memory_limit="1MB"):
        assert (at.ones(2_000_000) + 1).sum().item() == 4_000_000


def test_the_default_limit_respects_a_container(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("1000000000\n")
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    monkeypatch.setattr(options, "_CGROUP_ROOT", tmp_path)
    assert (options.usable_memory.__wrapped__(), options.usable_cores.__wrapped__()) == (10**9, 1)


@pytest.mark.parametrize("text, count", [("256MB", 256e6), ("1.5 GiB", 1.5 * 2**30), (4096, 4096)])
def test_limits_parse(text, count):
    with at.options(memory_limit=text):
        assert options.current().memory_bytes == count


@pytest.mark.parametrize(
    "bad", [{"memory_limit": "lots"}, {"memory_limit": -1}, {"threads": 0}, {"thread": 2}]
)
def test_bad_options_are_refused_at_the_call(bad):
    with pytest.raises(at.ArgumentError):
        at.options(**bad)


PADS = ["constant", "edge", "wrap", "reflect", "symmetric"]
MOVES = {
    "concat": lambda xp, x: xp.concat([x, x[x[:, 0] > 0], x[:0], xp.astype(x[:5], xp.int8)]),
    "roll": lambda xp, x: xp.roll(x, (-7, 3), axis=(0, 1)),
    "flat roll": lambda xp, x: xp.roll(x, 8005),
    "tile": lambda xp, x: xp.tile(x, (2, 2)),
    "flat transpose": lambda xp, x: xp.reshape(x.T, (-1, 2)),
} | {mode: lambda xp, x, mode=mode: xp.pad(x, ((45_000, 3), (1, 2)), mode=mode) for mode in PADS}


@pytest.mark.parametrize("name", MOVES)
def test_rows_past_the_limit_are_joined_rolled_and_padded(table, name):
    expected = MOVES[name](np, X)
    result, target = MOVES[name](at, table["x"]), np.empty_like(expected)
    result.write_to(target)
    assert_array_equal(target, expected)
    assert_array_equal(result[19_990:20_010], expected[19_990:20_010])


def test_strings_past_the_limit_are_joined(table):
    words = at.concat([table["word"], table["word"][::-1]])
    assert at.sum(words == "word 7" * 9).item() == 2
    assert words[20_001].item() == "word 19998" * 9


def test_a_large_roll_into_its_own_input_reads_before_it_writes():
    values = X.copy()
    with at.options(memory_limit="8MB"):
        at.roll(at.asarray(values).lazy(), 5000, axis=0).write_to(values)
    assert_array_equal(values, np.roll(X, 5000, axis=0))


@pytest.mark.parametrize(
    "narrow",
    [lambda xp, x: (x + 1)[x[:, 0] > -9][:, 0], lambda xp, x: xp.cumulative_sum(x, axis=0)[::50]],
)
def test_a_kept_column_or_row_does_not_hold_its_whole_block(table, narrow, monkeypatch):
    held, finish = [], Gatherer.finish

    def watch(self):
        held.extend((part if part.base is None else part.base).nbytes for part in self._parts)
        return finish(self)

    monkeypatch.setattr(Gatherer, "finish", watch)
    result = narrow(at, table["x"]).to_numpy()
    np.testing.assert_allclose(result, narrow(np, X))
    assert sum(held) == result.nbytes


def test_passes_share_the_room_for_gathered_rows(scan, monkeypatch):
    in_memory, finish = [], Gatherer.finish

    def watch(self):
        rows = finish(self)
        in_memory.append(rows.nbytes * self.is_in_memory)
        return rows

    monkeypatch.setattr(Gatherer, "finish", watch)
    parts = [X[: 3000 + n] for n in range(8)]  # each has a pass of its own, and fits alone
    with at.options(memory_limit="1MB"):
        total = at.concat([scan(1000, x=part)["x"] for part in parts]).sum().item()
    assert total == pytest.approx(np.concatenate(parts).sum())
    assert 0 < sum(in_memory) <= 250_000
