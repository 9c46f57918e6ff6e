"""A Dask cluster of worker processes on this machine, and the data that its tests share."""

import gc
import logging
import time
from contextlib import contextmanager

import dask
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster

import arrowtensor as at

ROWS, WIDTH = 6000, 16
SMALL_BLOCKS = 4096  # cuts the corpus into dozens of partitions


@contextmanager
def local_client(workers=2, threads=1):
    environment = {"AWS_EC2_METADATA_DISABLED": "true"}
    with (
        dask.config.set({"distributed.nanny.environ": environment}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def held_tasks(client):
    """How many tasks the scheduler knows, once the driver's garbage is gone."""
    gc.collect()
    return client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def corpus():
    rng = np.random.default_rng(0)
    values = rng.normal(3, 10, (ROWS, WIDTH))
    return pa.table(
        {
            "id": np.arange(ROWS),
            "year": 2020 + np.arange(ROWS) // 1000,
            "lang": rng.choice(["en", "de", "fr"], ROWS),
            "note": [None if i % 7 == 0 else f"note {i}" for i in range(ROWS)],
            "embedding": pa.FixedSizeListArray.from_arrays(values.ravel(), WIDTH),
        }
    )


def write_corpus(folder, filesystem=None, files=5):
    table, rows = corpus(), ROWS // files
    for number in range(files):
        part, path = table.slice(number * rows, rows), f"{folder}/part-{number}.parquet"
        pq.write_table(part, path, row_group_size=130, filesystem=filesystem)


def standardized(docs):
    docs = docs.filter((docs["year"] >= 2022) & (docs["lang"] == "en"))
    x = docs["embedding"]
    return docs.with_columns(z=(x - at.mean(x, axis=0)) / at.std(x, axis=0))


def on_threads():
    return at.options(executor=None)


def assert_same_bits(found, expected):
    for one, other in zip(found, expected, strict=True):
        if isinstance(one, at.Table):
            assert one.to_arrow().equals(other.to_arrow())
        else:
            assert (one.shape, one.dtype) == (other.shape, other.dtype)
            assert one.buffer.equals(other.buffer)
