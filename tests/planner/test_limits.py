"""`memory_limit`: what streams under it, what spills, and what is refused."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import arrowtensor as at
from arrowtensor.memory import options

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
