"""Lost workers, errors on workers, Ctrl-C, and clusters that are set up wrongly."""

import functools
import os
import signal
import sys
import threading
import time
import types
from contextlib import suppress

import fsspec
import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
from distributed import Client

import arrowtensor as at
from tests.integration.clusters import (
    ROWS,
    SMALL_BLOCKS,
    WIDTH,
    assert_same_bits,
    corpus,
    eventually,
    held_tasks,
    local_client,
    on_threads,
    write_corpus,
)


@pytest.fixture(scope="module")
def client():
    with local_client() as client:
        yield client


@pytest.fixture
def docs(tmp_path):
    (tmp_path / "corpus").mkdir()
    write_corpus(tmp_path / "corpus")
    return at.scan_parquet(tmp_path / "corpus")


@pytest.fixture(autouse=True)
def executor(client):
    client.wait_for_workers(2)
    with at.options(executor=client, block_bytes=SMALL_BLOCKS):
        yield


def mapped(function, docs):
    """The embeddings, after `function` has seen their ids."""

    def watch(ids, x):
        function(ids)
        return x

    return at.map_batches(watch, docs["id"], docs["embedding"], dtype=at.float64, shape=(WIDTH,))


def die_once(flag, ids):
    if 3210 in ids:
        with suppress(FileExistsError):
            flag.touch(exist_ok=False)
            psutil.Process().kill()


@pytest.fixture
def deadly(docs, tmp_path):
    """The embeddings. The first worker to reach a row in the middle is killed."""
    yield mapped(functools.partial(die_once, tmp_path / "killed"), docs)
    assert (tmp_path / "killed").exists()


@pytest.mark.parametrize("has_scan", [False, True])
def test_a_worker_killed_mid_pass(docs, deadly, has_scan):
    def results(x):
        return at.collect(at.var(x, axis=0), at.cumulative_sum(x, axis=0) if has_scan else x)

    with on_threads():
        expected = results(mapped(len, docs))
    assert_same_bits(results(deadly), expected)


def test_a_worker_killed_mid_write(docs, deadly, tmp_path):
    at.write_parquet(docs.with_columns(copy=deadly), f"{tmp_path}/out/")
    written = at.read_parquet(tmp_path / "out")
    assert written["id"].tolist() == list(range(ROWS))
    assert_same_bits([written["copy"]], [written["embedding"]])
    assert all(name.startswith("part-") for name in os.listdir(tmp_path / "out"))
    assert sorted(os.listdir(tmp_path)) == ["corpus", "killed", "out"]


def test_a_cache_survives_lost_workers(client, docs):
    x = docs["embedding"][docs["lang"] == "en"]
    cached = at.cumulative_sum(x, axis=0).cache()
    expected = at.collect(cached, at.sum(cached, axis=0))
    pids = set(client.run(os.getpid).values())
    for pid in pids:
        psutil.Process(pid).kill()
    eventually(lambda: set(client.run(os.getpid, on_error="ignore").values()) - pids)
    assert_same_bits(at.collect(cached, at.sum(cached, axis=0)), expected)


def test_a_cache_ends_with_its_client(client, docs):
    address = client.scheduler.address
    with Client(address, set_as_default=False) as other, at.options(executor=other):
        cached = docs["embedding"].cache()
        with at.options(executor=client):
            assert at.sum(cached).item() == pytest.approx(at.sum(docs["embedding"]).item())
    for executor in (client, None):
        with at.options(executor=executor), pytest.raises(at.ClosedError, match="cluster"):
            cached.collect()
    with at.options(executor=other), pytest.raises(at.ClusterError, match="client is closed"):
        docs.collect()


class OddError(Exception):
    """It would not survive pickling as it is."""

    def __init__(self, row, reason):
        super().__init__(f"row {row}: {reason}")
        self.lock = threading.Lock()


def fail_from(kind, ids):
    if ids[-1] >= 2000:
        raise kind(int(max(ids[0], 2000)), "bad")


def damaged(docs, folder):
    file = folder / "part-3.parquet"
    status = file.stat()
    with file.open("r+b") as handle:
        handle.write(bytes(status.st_size // 2))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    return docs


def deleted(docs, folder):
    (folder / "part-3.parquet").unlink()
    return docs


def in_scope(docs, folder):
    with at.scope("prep"):
        return docs["note"] == "x"


FAULTS = {
    "null": (at.NullError, in_scope),
    "bounds": (IndexError, lambda docs, _: at.arange(10)[docs["id"]]),
    "user": (KeyError, lambda docs, _: mapped(functools.partial(fail_from, KeyError), docs)),
    "odd": (OddError, lambda docs, _: mapped(functools.partial(fail_from, OddError), docs)),
    "float": (FloatingPointError, lambda docs, _: at.sqrt(docs["embedding"])),
    "damaged": (at.FileError, damaged),
    "deleted": (at.FileError, deleted),
}


@pytest.mark.parametrize("name", FAULTS)
def test_an_error_is_the_one_that_threads_give(client, docs, tmp_path, name):
    kind, build = FAULTS[name]
    result = build(docs, tmp_path / "corpus")
    with np.errstate(invalid="raise"):
        with on_threads(), pytest.raises(kind) as expected:
            result.collect()
        with pytest.raises(kind) as found:
            result.collect()
    assert (found.type, str(found.value)) == (expected.type, str(expected.value))
    assert getattr(found.value, "__notes__", None) == getattr(expected.value, "__notes__", None)
    assert "on the worker at tcp://127.0.0.1" in str(found.value.__cause__)
    eventually(lambda: not held_tasks(client))


def test_an_error_in_rows_that_nobody_wants_is_not_raised(docs):
    x = mapped(functools.partial(fail_from, KeyError), docs)
    with at.options(optimize=False):
        assert x[:1900].collect().shape == (1900, WIDTH)


def test_a_failed_write_leaves_the_old_folder(docs, tmp_path):
    out = f"{tmp_path}/out/"
    at.write_parquet(docs.head(10), out)
    before = os.listdir(out)
    failing = mapped(functools.partial(fail_from, KeyError), docs)
    with pytest.raises(KeyError):
        at.write_parquet(docs.with_columns(x=failing), out, mode="overwrite")
    assert os.listdir(out) == before


def test_ctrl_c_stops_the_tasks_and_the_write(client, docs, tmp_path):
    calls = tmp_path / "calls"

    def slow(ids):
        with calls.open("a") as file:
            file.write("x")
        time.sleep(0.2)

    def interrupt():
        eventually(calls.exists)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    thread = threading.Thread(target=interrupt)
    with pytest.raises(KeyboardInterrupt):
        thread.start()
        at.write_parquet(docs.with_columns(x=mapped(slow, docs)), f"{tmp_path}/out/")
    thread.join()
    count = len(calls.read_text())
    eventually(lambda: not held_tasks(client))
    assert at.sum(docs["id"]).item() == sum(range(ROWS))
    assert len(calls.read_text()) == count < 40
    assert sorted(os.listdir(tmp_path)) == ["calls", "corpus"]


def test_a_path_that_workers_cannot_see(tmp_path):
    memory, path = fsspec.filesystem("memory"), f"/{tmp_path.name}/t.parquet"
    with memory.open(path, "wb") as file:
        pq.write_table(corpus(), file)
    with pytest.raises(at.FileError, match=r"t\.parquet: the worker at .* cannot see this file"):
        at.scan_parquet(path, filesystem=memory).collect()
    memory.rm(path)


def test_a_folder_that_workers_cannot_share(docs, tmp_path):
    memory, path = fsspec.filesystem("memory"), f"/{tmp_path.name}/out/"
    with pytest.raises(at.FileError, match="every worker shares"):
        at.write_parquet(docs, path, filesystem=memory)
    assert not memory.find(path)


def test_a_function_that_cannot_be_sent(docs):
    lock = threading.Lock()
    with pytest.raises(at.ClusterError, match=r"map_batches: its function cannot be sent.*lock"):
        mapped(lambda ids: lock.locked(), docs).collect()


def test_a_function_from_a_module_that_workers_lack(docs, monkeypatch):
    module = types.ModuleType("only_on_the_driver")
    exec("def look(ids): pass", vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    with pytest.raises(at.ClusterError, match=r"cannot load a function.*only_on_the_driver"):
        mapped(module.look, docs).collect()


def test_another_version_on_a_worker(client, docs):
    def set_version(version):
        sys.modules["arrowtensor"].__version__ = version

    docs.collect()
    one = list(client.nthreads())[:1]
    client.run(set_version, "0.0.1", workers=one)
    try:
        with pytest.raises(at.ClusterError, match=f"{one[0]} has .* 0.0.1, .* {at.__version__}"):
            docs.collect()
    finally:
        client.run(set_version, at.__version__, workers=one)


def test_dask_not_installed(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r"arrowtensor\[dask\]"):
        at.set_options(executor=object())


def test_an_executor_that_is_no_client(client):
    with pytest.raises(at.ArgumentError, match="got LocalCluster"):
        at.set_options(executor=client.cluster)
