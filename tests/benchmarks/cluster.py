"""The Dask executor against dask.array and against threads, and what a pass costs the driver."""

import logging
import multiprocessing
import os
import shutil
import statistics
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster

import arrowtensor as at
from arrowtensor.runtime.cluster import sizing

WIDTH, LABELS, TOP = 384, 64, 10
GROUP_ROWS, FILE_GROUPS = 16_384, 4  # row groups of 25 MB, in files of 100 MB
QUERIES = np.random.default_rng(1).standard_normal((16, WIDTH), np.float32)


@contextmanager
def two_workers():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def as_column(x):
    return pa.FixedSizeListArray.from_arrays(x.ravel(), x.shape[1])


def as_matrix(column):
    return column.combine_chunks().flatten().to_numpy().reshape(-1, WIDTH)


def make_files(folder, count, rows, group_rows):
    """Files as pyarrow writes them by default. Those already there are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"part-{number:05}.parquet" for number in range(count)]
    for number, path in enumerate(paths):
        if not path.exists():
            rng = np.random.default_rng(number)
            columns = {
                "id": np.arange(number * rows, (number + 1) * rows),
                "label": rng.integers(0, LABELS, rows),
                "embedding": as_column(rng.standard_normal((rows, WIDTH), np.float32)),
            }
            pq.write_table(pa.table(columns), folder / ".partial", row_group_size=group_rows)
            (folder / ".partial").rename(path)
    return paths


# arrowtensor


def our_standardize(paths, out):
    docs = at.scan_parquet(paths)
    x = docs["embedding"]
    z = (x - at.mean(x, axis=0)) / at.std(x, axis=0)
    at.write_parquet({"id": docs["id"], "z": z}, f"{out}/")


def our_search(paths, out):
    docs = at.scan_parquet(paths)
    best = at.top_k(docs["embedding"] @ QUERIES.T, TOP, axis=0)
    return [x.to_numpy() for x in at.collect(docs["id"][best.indices], best.values)]


def our_centroids(paths, out):
    docs = at.scan_parquet(paths)
    return [at.group_by(docs["label"], size=LABELS).mean(docs["embedding"]).to_numpy()]


# dask.array has no Parquet reader. It gets a chunk for each row group, read by pyarrow with no
# pandas in between, a writer tuned as ours is, and block kernels where its own ops are slower.


def read_group(path, group, name):
    column = pq.ParquetFile(path).read_row_group(group, [name], use_threads=False)[name]
    return as_matrix(column) if name == "embedding" else column.to_numpy()


def dask_columns(paths, *names):
    footers = {str(path): pq.read_metadata(path) for path in paths}
    groups = [(path, n) for path, footer in footers.items() for n in range(footer.num_row_groups)]
    rows = tuple(footers[path].row_group(n).num_rows for path, n in groups)
    for name in names:
        inner, dtype = ((WIDTH,), np.float32) if name == "embedding" else ((), np.int64)
        key = f"read-{name}-{os.urandom(8).hex()}"
        graph = {
            (key, number, *[0] * len(inner)): (read_group, path, group, name)
            for number, (path, group) in enumerate(groups)
        }
        yield da.Array(graph, key, (rows, *((length,) for length in inner)), dtype)


def block_moments(x):
    mean = x.mean(axis=0, dtype=np.float64)
    centred = x - mean.astype(x.dtype)
    squares = np.einsum("ij,ij->j", centred, centred)
    return np.stack([np.full(WIDTH, len(x)), mean, squares])[None]


def write_block(ids, z, out, block_id):
    inner = pa.list_(pa.field("item", pa.float32(), False), WIDTH)
    schema = pa.schema([pa.field("id", pa.int64(), False), pa.field("z", inner, False)])
    table = pa.table([ids.ravel(), as_column(z).cast(inner)], schema)
    path = f"{out}/part-{block_id[0]:05}.parquet"
    pq.write_table(table, path, compression="none", use_dictionary=False, write_statistics=False)
    return np.zeros((1, 1))


def per_block(function, *arrays, shape):
    """`function` of each chunk, which gives an array of `(1, *shape)`, stacked."""
    axes = "ikl"[: 1 + len(shape)]
    inputs = [item for x in arrays for item in (x, "ij"[: x.ndim])]
    return da.blockwise(
        function,
        axes,
        *inputs,
        new_axes=dict(zip(axes[1:], shape, strict=True)),
        adjust_chunks={"i": 1},
        concatenate=True,
        meta=np.empty((0,) * len(axes)),
    )


def dask_standardize(paths, out):
    # Two computes, since one graph would hold every chunk in memory until the mean is known.
    ids, x = dask_columns(paths, "id", "embedding")
    counts, means, squares = per_block(block_moments, x, shape=(3, WIDTH)).compute().swapaxes(0, 1)
    mean = np.average(means, axis=0, weights=counts)
    std = np.sqrt((squares + counts * (means - mean) ** 2).sum(axis=0) / len(x))
    z = (x - mean.astype(np.float32)) / std.astype(np.float32)
    os.makedirs(out)
    da.map_blocks(write_block, ids[:, None], z, out, chunks=(1, 1), meta=np.empty((0, 0))).compute()


def block_best(ids, x):
    scores = QUERIES @ x.T
    rows = np.argpartition(scores, -TOP, axis=1)[:, -TOP:]
    return np.concatenate([ids[rows].T, np.take_along_axis(scores, rows, axis=1).T])[None]


def dask_search(paths, out):
    columns = dask_columns(paths, "id", "embedding")
    best = per_block(block_best, *columns, shape=(2 * TOP, len(QUERIES))).compute()
    ids, scores = (np.concatenate(half) for half in np.split(best, 2, axis=1))
    order = np.argsort(-scores, axis=0)[:TOP]
    return [np.take_along_axis(x, order, axis=0) for x in (ids, scores)]


def block_sums(labels, x):
    members = (np.arange(LABELS)[:, None] == labels).astype(x.dtype)
    return np.column_stack([members @ x, members.sum(axis=1)]).astype(np.float64)[None]


def dask_centroids(paths, out):
    columns = dask_columns(paths, "label", "embedding")
    sums = per_block(block_sums, *columns, shape=(LABELS, WIDTH + 1)).sum(axis=0).compute()
    return [sums[:, :-1] / sums[:, -1:]]


JOBS = {
    "Standardize and write": (our_standardize, dask_standardize),
    f"Top {TOP} for {len(QUERIES)} queries": (our_search, dask_search),
    f"Centroids of {LABELS} labels": (our_centroids, dask_centroids),
}


def written_sample(out):
    """Every 997th row that a job wrote, read by pyarrow."""
    ids, rows = [], []
    for path in sorted(out.glob("*.parquet")):
        table = pq.ParquetFile(path).read()
        ids.append(table["id"].to_numpy())
        rows.append(as_matrix(table["z"])[ids[-1] % 997 == 0])
    return [np.concatenate(ids), np.concatenate(rows)]


def timed(job, paths, out, repeats, **options):
    """The median seconds after a run on one file, and the result."""
    seconds = []
    with at.options(progress=False, **options):
        for files in [paths[:1], *[paths] * repeats]:
            shutil.rmtree(out, ignore_errors=True)
            started = time.perf_counter()
            result = job(files, out)
            seconds.append(time.perf_counter() - started)
    result = result or written_sample(out)
    shutil.rmtree(out, ignore_errors=True)
    return statistics.median(seconds[1:]), result


def print_table(header, rows):
    print()
    for row in [header, ["---"] + ["---:"] * (len(header) - 1), *rows]:
        print(f"| {' | '.join(row)} |", flush=True)


def compare(paths, out, repeats):
    on_threads = {
        name: timed(ours, paths, out, repeats, threads=2) for name, (ours, _) in JOBS.items()
    }
    against_dask, against_threads = [], []
    with two_workers() as client:
        for name, (ours, theirs) in JOBS.items():
            seconds, result = timed(ours, paths, out, repeats, executor=client)
            dask_seconds, dask_result = timed(theirs, paths, out, repeats)
            thread_seconds, thread_result = on_threads[name]
            for found, same, close in zip(result, thread_result, dask_result, strict=True):
                np.testing.assert_array_equal(found, same)
                tolerance = 1e-4 if found.dtype.kind == "f" else 0
                np.testing.assert_allclose(found, close, rtol=tolerance, atol=tolerance)
            row = [name, f"{seconds:.2f} s"]
            against_dask.append([*row, f"{dask_seconds:.2f} s", f"{dask_seconds / seconds:.2f}x"])
            ratio = f"{seconds / thread_seconds:.2f}x"
            against_threads.append([*row, f"{thread_seconds:.2f} s", ratio])
    size = sum(path.stat().st_size for path in paths) / 1e9
    title = f"{size:.1f} GB in {len(paths)} files"
    print_table([title, "arrowtensor", f"dask.array {dask.__version__}", "Speed-up"], against_dask)
    print_table([title, "Two workers", "Two threads", "Workers / threads"], against_threads)


@contextmanager
def peak_growth():
    """Gives a list whose one item ends as the most that this process's memory grew by."""
    process, is_done, growth = psutil.Process(), threading.Event(), [0]
    start = process.memory_info().rss

    def watch():
        while not is_done.wait(0.02):
            growth[0] = max(growth[0], process.memory_info().rss - start)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield growth
    finally:
        is_done.set()
        thread.join()


def driver_figures(address, warm_up, folder, is_task_per_file):
    """One pass, from a fresh process that is only the driver."""
    with Client(address) as client, at.options(executor=client, progress=False):
        at.mean(at.scan_parquet(warm_up)["embedding"], axis=0).collect()
        if is_task_per_file:  # as if each file were large
            sizing._MOST_TASK_BYTES = 1
            at.set_options(block_bytes=at.scan_parquet(warm_up).num_rows * WIDTH)
        with peak_growth() as growth:
            started = time.perf_counter()
            mean = at.mean(at.scan_parquet(folder)["embedding"], axis=0)
            scanned, cpu = time.perf_counter(), time.process_time()
            mean.collect()
            cpu, ended = time.process_time() - cpu, time.perf_counter()
    return scanned - started, cpu, ended - scanned, growth[0]


def scale(data, counts, is_task_per_file):
    rows = []
    with two_workers() as client:
        for count in counts:
            paths = make_files(data / f"cluster-files-{count}", count, 16, 16)
            arguments = client.scheduler.address, paths[0], paths[0].parent, is_task_per_file
            started = time.process_time()  # this process is the scheduler
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                *seconds, growth = pool.submit(driver_figures, *arguments).result()
            seconds.insert(2, time.process_time() - started)
            rows.append([f"{count:,}", *(f"{s:.2f} s" for s in seconds), f"{growth / 1e6:.0f} MB"])
    title = "Files, a task for each" if is_task_per_file else "Files, batched"
    print_table([title, "Scan", "Driver CPU", "Scheduler CPU", "Pass", "Driver memory"], rows)


def run(data, gigabytes):
    rows = GROUP_ROWS * FILE_GROUPS
    count = max(round(gigabytes * 1e9 / (rows * WIDTH * 4)), 1)
    compare(make_files(data / "cluster-corpus", count, rows, GROUP_ROWS), data / "cluster-out", 3)
    for is_task_per_file in (False, True):
        scale(data, (1000, 10_000), is_task_per_file)
