"""Passes on a Dask cluster give the bits that threads give, within the same bounds."""

import functools
import multiprocessing
import os
import pickle
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import arrowtensor as at
from arrowtensor.runtime.cluster import worker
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
    standardized,
    write_corpus,
)

QUERIES = np.random.default_rng(1).normal(size=(3, WIDTH))


@pytest.fixture(scope="module")
def client():
    with local_client(threads=2) as client:
        yield client


@pytest.fixture(scope="module")
def docs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    write_corpus(folder)
    return at.scan_parquet(folder)


@pytest.fixture(autouse=True)
def executor(client):
    with at.options(executor=client, block_bytes=SMALL_BLOCKS):
        yield


@pytest.fixture
def submitted(client, monkeypatch):
    """For each task, its function and the pickled size of its arguments."""
    calls, submit = [], client.submit

    def spy(function, *args, **how):
        calls.append((function, len(pickle.dumps(args))))
        return submit(function, *args, **how)

    monkeypatch.setattr(client, "submit", spy)
    return calls


def task_sizes(submitted):
    return [size for function, size in submitted if function is worker.run_task]


def english(docs):
    return docs.filter(docs["lang"] == "en")


def search(docs):
    best = at.top_k(docs["embedding"] @ QUERIES.T, 10, axis=0)
    return docs["id"][best.indices], best.values


def centroids(docs):
    groups = at.group_by(docs["lang"])
    return groups.keys, groups.mean(docs["embedding"])


def in_memory(docs):
    x = at.asarray(np.random.default_rng(2).normal(size=(WIDTH, ROWS))).T.lazy()
    return at.sum(x * docs["embedding"], axis=0), at.sum(x, axis=1), x[:, 0] / 3


PLANS = {
    "standardize": lambda docs: [standardized(docs)],
    "folds": lambda docs: [at.var(docs["embedding"], axis=0), at.sum(docs["embedding"])],
    "gram": lambda docs: [docs["embedding"].T @ docs["embedding"]],
    "search": search,
    "centroids": centroids,
    "cumulative": lambda docs: [at.cumulative_sum(english(docs)["embedding"], axis=0)],
    "positions": lambda docs: [at.argwhere(english(docs)["embedding"] > 20)],
    "unique": lambda docs: at.unique_with_counts(english(docs)["id"] % 97),
    "sort": lambda docs: [at.sort(docs["embedding"], axis=0)],
    "slices": lambda docs: [docs.slice(1234, 4321), english(docs).head(700)],
    "no rows": lambda docs: [docs.filter(docs["year"] > 3000), docs.filter(docs["id"] % 2 > 1)],
    "in memory": in_memory,
    "generated": lambda docs: [at.sum(at.sqrt(docs["id"] + at.arange(ROWS)))],
}


@pytest.mark.parametrize("name", PLANS)
def test_the_bits_are_those_of_threads(docs, name, submitted):
    results = PLANS[name](docs)
    with on_threads():
        expected = at.collect(*results)
    assert not submitted
    assert_same_bits(at.collect(*results), expected)
    assert len(task_sizes(submitted)) > 1


@pytest.mark.parametrize("block_bytes", [700, 2500, 20_000])
def test_the_bits_do_not_depend_on_how_partitions_are_batched(docs, block_bytes):
    with at.options(block_bytes=block_bytes):
        total = at.sum(at.exp(docs["embedding"] / 7), axis=0)
        with on_threads():
            expected = total.collect()
        assert_same_bits([total.collect()], [expected])


def test_every_worker_computes_and_the_driver_reads_nothing(client, docs, monkeypatch):
    x = docs["embedding"]
    monkeypatch.setattr(type(docs._data()[0]._node.source), "read", None)
    pids = at.map_batches(lambda x: np.full(len(x), os.getpid()), x, dtype=at.int64, shape=())
    assert set(pids.tolist()) == set(client.run(os.getpid).values())


def test_small_work_in_memory_stays_on_the_driver(submitted):
    x = at.arange(1000).lazy()
    assert at.sum(x).item() == 499_500
    assert at.sum(at.ones(1 << 21)).item() == 1 << 21  # eager
    assert not submitted


class CountsLoads:
    """A function that notes in a folder each time that a process unpickles it."""

    def __init__(self, folder):
        self.folder, self.weights = folder, np.ones(100_000)

    def __setstate__(self, state):
        vars(self).update(state)
        with open(self.folder / str(os.getpid()), "a") as file:
            file.write("x")

    def __call__(self, x):
        return x[:, 0] * self.weights[0]


def test_functions_and_whole_constants_travel_once_per_worker(docs, tmp_path, submitted):
    x = docs["embedding"]
    scores = at.map_batches(CountsLoads(tmp_path), x, dtype=at.float64, shape=())
    at.collect(at.sum(scores), at.sum(x @ np.ones((WIDTH, 1000))))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["x", "x"]
    assert len(task_sizes(submitted)) > 8 and max(task_sizes(submitted)) < 1000


def test_a_constant_that_is_cut_travels_once_in_all(docs, submitted):
    other = np.random.default_rng(3).normal(size=(ROWS, WIDTH))
    at.sum(docs["embedding"] * other).item()
    assert other.nbytes < sum(size for _, size in submitted) < 1.1 * other.nbytes
    assert max(size for _, size in submitted) < other.nbytes / 4


def test_tasks_in_flight_are_bounded_and_end_with_the_iterator(client, docs, submitted):
    with at.options(block_bytes=512, memory_limit="40KB"), closing(docs.batches(10)) as batches:
        assert next(batches)["id"].tolist() == list(range(10))
        time.sleep(0.2)
        assert 1 <= len(task_sizes(submitted)) <= 4
    eventually(lambda: not held_tasks(client))


def test_head_runs_few_tasks(docs, submitted):
    odd = at.map_batches(lambda ids: ids % 2 == 1, docs["id"], dtype=at.bool, shape=())
    with at.options(block_bytes=512, optimize=False):
        assert docs["id"][odd][:3].tolist() == [1, 3, 5]
    assert len(task_sizes(submitted)) == 1


@pytest.mark.parametrize("shuffle", [False, True])
def test_batches(docs, shuffle):
    def ids():
        return [batch["id"].tolist() for batch in docs.batches(256, shuffle=shuffle, seed=1)]

    with on_threads():
        expected = ids()
    assert ids() == expected


def test_write_to_fills_the_callers_memory(docs):
    out = np.empty((ROWS, WIDTH))
    (docs["embedding"] * 2).write_to(out)
    np.testing.assert_array_equal(out.ravel() / 2, corpus()["embedding"].combine_chunks().values)


@pytest.mark.parametrize("format", ["parquet", "ipc"])
@pytest.mark.parametrize("name", ["file", "folder/"])
def test_writes(docs, tmp_path, format, name):
    write, read = getattr(at, f"write_{format}"), getattr(at, f"read_{format}")
    write(standardized(docs), f"{tmp_path}/cluster-{name}")
    with on_threads():
        write(standardized(docs), f"{tmp_path}/threads-{name}")
        assert_same_bits([read(f"{tmp_path}/cluster-{name}")], [read(f"{tmp_path}/threads-{name}")])
    assert len(os.listdir(tmp_path)) == 2


def test_workers_write_the_parts_of_a_folder(docs, tmp_path, monkeypatch):
    out = f"{tmp_path}/out/"
    with monkeypatch.context() as patch:
        patch.setattr("arrowtensor.io.write.parts.PartWriter.write", None)
        at.write_parquet(docs, out)
        at.write_parquet(docs.slice(0, 500), out, mode="append")
    assert len(os.listdir(out)) > 4
    assert at.read_parquet(out)["id"].tolist() == [*range(ROWS), *range(500)]
    for empty in (docs["year"] > 3000, docs["id"] % 2 > 1):
        at.write_parquet(docs.filter(empty), out, mode="overwrite")
        assert pq.read_table(out).schema.names == list(docs.keys())
        assert pq.read_table(out).num_rows == 0


def test_the_main_job_from_s3_to_s3(s3):
    write_corpus(f"{s3.bucket}/corpus", s3.filesystem)
    with at.options(block_bytes=8 * SMALL_BLOCKS):
        result = standardized(at.scan_parquet(s3.uri("corpus/")))
        at.write_parquet(result, s3.uri("out/"))
        with on_threads():
            assert_same_bits([at.read_parquet(s3.uri("out/"))["z"]], [result["z"].collect()])
    keys = [item["Key"] for item in s3.client().list_objects_v2(Bucket=s3.bucket)["Contents"]]
    written = [key for key in keys if key.startswith("out/") and not key.endswith("/")]
    assert len(written) > 1 and all(key.startswith("out/part-") for key in written)


def test_profile_counts_what_the_workers_read(docs):
    found = at.profile(standardized(docs)["z"])
    with on_threads():
        expected = at.profile(standardized(docs)["z"])
    for name in ("passes", "row_groups_read", "row_groups_skipped", "readers"):
        assert getattr(found, name) == getattr(expected, name)
    assert found.bytes_read >= expected.bytes_read > 0 < found.row_groups_skipped
    assert {step[:2] for step in found.steps} == {step[:2] for step in expected.steps}


def test_progress_counts_every_row(docs, monkeypatch, capsys):
    total = at.sum(docs["embedding"])
    with at.options(progress=True):
        total.item()
    assert "Pass 1" in capsys.readouterr().err
    counts = []
    monkeypatch.setattr(
        "arrowtensor.runtime.progress.Progress.advance", lambda _, rows: counts.append(rows)
    )
    total.item()
    assert len(counts) > 1 and sum(counts) == ROWS


def test_memory_limit_refuses_what_threads_refuse(docs):
    x = docs["embedding"]
    with at.options(memory_limit="200KB"):
        assert at.mean(x, axis=0).collect().shape == (WIDTH,)
        for too_large in (x, x[docs["id"] > 5], at.sort(x, axis=0)):
            with pytest.raises(at.MemoryLimitError):
                too_large.collect()


def test_cache_stays_on_the_workers_until_it_is_dropped(client, docs):
    eventually(lambda: not held_tasks(client))
    with at.options(memory_limit="100KB"):
        cached = docs.cache()
    held = client.run_on_scheduler(
        lambda dask_scheduler: [each.nbytes for each in dask_scheduler.workers.values()]
    )
    assert sum(held) > corpus().nbytes * 0.9 and min(held) > 0
    assert cached.num_rows == ROWS and "cache on the cluster" in cached.explain()
    report = at.profile(cached)
    assert report.bytes_read == 0
    assert_same_bits(report.results, [docs.collect()])
    del cached, report
    eventually(lambda: not held_tasks(client))


def test_a_cache_acts_as_one_on_threads_does(docs):
    def uses(table):
        x = table["embedding"]
        return [at.std(x, axis=0), x[100:900:3], x[[5, 1500, 7]], table.cache()]

    cached = english(docs).cache()
    with on_threads():
        expected = at.collect(*uses(english(docs).cache()))
        assert_same_bits(at.collect(*uses(cached)), expected)
        assert_same_bits(at.collect(*uses(pickle.loads(pickle.dumps(cached)))), expected)
    assert_same_bits(at.collect(*uses(cached)), expected)
    assert docs.filter(docs["id"] % 2 > 1).cache().num_rows == 0


def note_rows(folder, x):
    with open(folder / str(os.getpid()), "a") as file:
        file.write("x" * len(x))
    return x


def test_a_function_that_two_passes_need_sees_each_row_once(docs, tmp_path, monkeypatch):
    function = functools.partial(note_rows, tmp_path)
    y = at.map_batches(function, docs["embedding"], dtype=at.float64, shape=(WIDTH,))
    monkeypatch.setattr("arrowtensor.runtime.gathering.Gatherer.add", None)
    assert abs(at.sum(y - at.mean(y, axis=0)).item()) < 1e-6
    assert sum(len(file.read_text()) for file in tmp_path.iterdir()) == ROWS


def test_columns_that_are_no_tensors_pass_through(tmp_path):
    rows = range(3000)
    table = pa.table(
        {
            "map": pa.array([[("k", i)] for i in rows], pa.map_(pa.string(), pa.int64())),
            "ragged": [[1.0] * (i % 4) if i % 5 else None for i in rows],
            "coded": pa.array([f"v{i % 3}" for i in rows]).dictionary_encode(),
            "cube": at.reshape(at.arange(3000 * 4), (-1, 2, 2)).to_arrow(),
        }
    )
    pq.write_table(table, tmp_path / "in.parquet", row_group_size=200)
    scanned = at.scan_parquet(tmp_path / "in.parquet")
    at.write_parquet(scanned.cache(), f"{tmp_path}/out/")
    assert at.read_parquet(f"{tmp_path}/out/").to_arrow().to_pylist() == table.to_pylist()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_computes_on_its_own_threads(docs):
    cached = docs["embedding"].cache()

    def child():
        assert at.sum(docs["id"]).item() == sum(range(ROWS))
        with pytest.raises(at.ClusterError, match="forked"):
            cached.collect()

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(30)
    assert process.exitcode == 0


def test_a_program_can_end_with_an_unfinished_iterator(client):
    program = (
        "import sys, distributed, arrowtensor as at;"
        "at.set_options(executor=distributed.Client(sys.argv[1]), block_bytes=1024);"
        "batches = at.Table({'x': at.arange(100_000).lazy() * 2}).batches(10); next(batches)"
    )
    subprocess.run(
        [sys.executable, "-c", program, client.scheduler.address], check=True, timeout=60
    )
    eventually(lambda: not held_tasks(client))


def test_dask_is_not_imported_without_an_executor():
    program = (
        "import sys, arrowtensor as at; at.sum(at.ones(1 << 21).lazy()).item();"
        "assert not {'dask', 'distributed', 'arrowtensor.runtime.cluster'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
