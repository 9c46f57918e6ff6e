"""Threads: the same bits on any number of them, and a clean stop."""

import gc
import multiprocessing
import os
import signal
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

import arrowtensor as at
from arrowtensor.runtime import blas
from arrowtensor.runtime.job import MergeTree

X = np.random.default_rng(0).standard_normal((6000, 24), dtype=np.float32) + 3
N = np.arange(len(X))


@pytest.fixture(params=[500, len(X)], ids=["many row groups", "one row group"])
def table(scan, request):
    with at.options(block_bytes=8192, threads=3):
        yield scan(request.param, x=X, n=N, word=[f"w{n % 7}" for n in N])


def open_parquet_files():
    return [file.path for file in psutil.Process().open_files() if file.path.endswith(".parquet")]


def test_the_bits_do_not_depend_on_the_threads(table):
    x = table.filter(table["word"] != "w3")["x"]
    z = (x.astype("float64") - x.mean(0)) / x.std(0)
    results = (
        z.sum(),
        z.var(0),
        x.T @ x,
        x @ X[:5].T,
        at.cumulative_sum(z[:, 0]),
        *at.top_k(z, 4, axis=0),
    )
    runs = []
    for threads in (1, 2, 5):
        with at.options(threads=threads):
            runs.append([result.to_numpy().tobytes() for result in at.collect(*results)])
    assert runs[0] == runs[1] == runs[2]


@pytest.mark.parametrize("order", [range(7), range(6, -1, -1), [3, 0, 6, 5, 1, 4, 2]])
def test_states_merge_in_one_tree_whatever_their_arrival(order):
    tree = MergeTree(7, lambda first, second: (first, second))
    for number in order:
        tree.add(number, number)
    assert tree.result == (((0, 1), (2, 3)), ((4, 5), 6))


def failing_at(table, row, action):
    calls, has_acted = [], threading.Event()

    def function(numbers):
        calls.append(len(numbers))
        if has_acted.is_set():
            time.sleep(0.02)  # so that the run cannot reach its end while it is being stopped
        if row in numbers:
            has_acted.set()
            action()
        return numbers

    with at.scope("model"):
        return at.map_batches(function, table["n"], dtype="int64", shape=(), batch_size=50), calls


@pytest.mark.parametrize("finish", [at.sum, lambda x: x[x > 0], at.cumulative_sum])
def test_an_error_stops_the_run_and_keeps_the_users_traceback(table, finish):
    result, calls = failing_at(table, 120, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError, match="model/map_batches") as caught:
        finish(result).collect()
    assert caught.traceback[-1].name == "<lambda>"
    assert sum(calls) < len(X) and not open_parquet_files()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("finish", [at.sum, lambda x: x[x > 0]])
def test_ctrl_c_leaves_no_running_work(table, finish):
    def interrupt():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    result, calls = failing_at(table, 120, interrupt)
    with pytest.raises(KeyboardInterrupt):
        finish(result).collect()
    seen = sum(calls)
    assert table["n"].sum().item() == N.sum()
    assert sum(calls) == seen < len(X) and not open_parquet_files()


def test_threads_collect_at_once(table):
    x = table["x"]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda k: ((x * k).T @ x).to_numpy(), range(8))
    for k, result in enumerate(results):
        assert_allclose(result, k * (X.T @ X), 1e-4)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_collects(table):
    result = table["x"][table["n"] > 5]
    expected = result.tolist()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(result.tolist() != expected)
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_run_keeps_no_input_alive():
    values = np.ones((3000, 4))
    alive = weakref.ref(values)
    gc.disable()
    try:
        with at.options(block_bytes=512):
            x = at.asarray(values).lazy()
            at.collect(x.T @ x, (x - x.mean(0))[x[:, 0] > 0][:5], *at.top_k(x, 2, axis=0))
        del x, values
        assert alive() is None
    finally:
        gc.enable()


def test_progress_shows_on_request_and_is_silent_otherwise(table, capsys):
    table["x"].sum().collect()
    assert capsys.readouterr().err == ""
    with at.options(progress=True):
        table["x"].sum().collect()
    assert "Pass 1" in capsys.readouterr().err


def test_profile_prints_each_step_and_the_reader(table):
    profile = at.profile(at.exp(table["x"]).mean(0))
    (reader,) = profile.readers
    assert all(word in repr(profile) for word in ("1 pass", reader, "read", "exp", "mean", "ms"))


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_blas_is_limited_and_freed_by_different_threads():
    first, second = blas.one_thread(), blas.one_thread()
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as worker:
        before = blas_threads()
        worker.submit(first.__enter__).result()
        assert 1 in worker.submit(blas_threads).result() or not before
        with second:
            worker.submit(first.__exit__, None, None, None).result()
            assert 1 in blas_threads() or not before
        assert blas_threads() == before


def test_a_pass_on_threads_leaves_blas_its_threads():
    with at.options(threads=3, block_bytes=1 << 12):
        before = blas_threads()
        for _ in range(10):
            (at.ones((2000, 8)).lazy() @ np.ones((8, 2))).sum().collect()
            assert blas_threads() == before


def test_a_paused_iterator_leaves_blas_its_threads(table):
    with threadpool_limits(2, "blas"), at.options(threads=1):
        before = blas_threads()
        batches = table.with_columns(y=table["x"] @ X[:2].T).batches(10)
        assert_allclose(next(batches)["y"], X[:10] @ X[:2].T, rtol=1e-5)
        assert blas_threads() == before
