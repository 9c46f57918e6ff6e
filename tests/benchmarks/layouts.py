"""Loading each layout of a tensor column, mapping an IPC file, and scanning an object store."""

import json
import logging
import os
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import arrowtensor as at

from . import corpus
from .harness import OURS, Job, table


def _nest(values, *kinds):
    """An Arrow array with a level of lists for each axis after the first."""
    array = pa.array(values.ravel())
    for kind, length in zip(kinds[::-1], values.shape[:0:-1], strict=True):
        is_fixed = kind is pa.FixedSizeListArray
        offsets = np.arange(0, len(array) + 1, length)
        array = kind.from_arrays(array, length) if is_fixed else kind.from_arrays(offsets, array)
    return array


def _tagged(array, name, metadata):
    tags = {"ARROW:extension:name": name, "ARROW:extension:metadata": json.dumps(metadata)}
    return pa.table([array], pa.schema([pa.field("x", array.type, metadata=tags)]))


def _layouts(count):
    """By name: a function for the table, and how many files it is spread over."""
    rng, fixed = np.random.default_rng(0), pa.FixedSizeListArray

    def floats(*shape, dtype=np.float32):
        return rng.random((count // int(np.prod(shape)), *shape), np.float32).astype(dtype)

    def images():
        pixels = rng.integers(0, 256, (count // 3072, 3072), np.uint8)
        return _tagged(_nest(pixels, fixed), "arrow.fixed_shape_tensor", {"shape": [32, 32, 3]})

    def spark():
        values = _nest(floats(128, dtype=np.float64), pa.ListArray)
        rows, index = len(values), pa.list_(pa.int32())
        members = [
            np.ones(rows, np.int8),
            pa.nulls(rows, pa.int32()),
            pa.nulls(rows, index),
            values,
        ]
        return pa.StructArray.from_arrays(members, ["type", "size", "indices", "values"])

    def tokens():
        words = np.array([f"token{n}" for n in range(5000)], object)
        return _nest(words[rng.integers(0, 5000, (count // 128, 16))], pa.ListArray)

    hugging_face = "datasets.features.features.Array2DExtensionType", [[24, 16], "float32"]
    return {
        "fixed-size list": (lambda: _nest(floats(384), fixed), 1),
        "list (pandas, DuckDB, Spark)": (lambda: _nest(floats(384), pa.ListArray), 1),
        "large list, Ray": (
            lambda: _tagged(
                _nest(floats(384), pa.LargeListArray), "ray.data.arrow_tensor_v2", [24, 16]
            ),
            1,
        ),
        "nested lists, Hugging Face": (
            lambda: _tagged(_nest(floats(24, 16), pa.ListArray, pa.ListArray), *hugging_face),
            1,
        ),
        "tensor of uint8 images": (images, 1),
        "Spark ML vector": (spark, 1),
        "float16": (lambda: _nest(floats(384, dtype=np.float16), fixed), 1),
        "int64 tokens": (
            lambda: _nest(rng.integers(0, 50_000, (count // 512, 256)), pa.ListArray),
            1,
        ),
        "rows of 3": (lambda: _nest(floats(3), fixed), 1),
        "rows of 100,000": (lambda: _nest(floats(100_000), fixed), 1),
        "plain column": (lambda: pa.array(floats(1).ravel()), 1),
        "lists of strings": (tokens, 1),
        "500 small files": (lambda: _nest(floats(384), fixed), 500),
    }


def _with_pyarrow(path):
    import pyarrow.compute as pc

    column = pq.read_table(path)["x"].combine_chunks()
    column = getattr(column, "storage", column)
    column = column.field("values") if pa.types.is_struct(column.type) else column
    while column.type.num_fields:
        column = pc.list_flatten(column)
    return column if pa.types.is_string(column.type) else column.to_numpy()


def jobs(folder, scale):
    found = []
    for number, (name, (make, files)) in enumerate(_layouts(int(24e6 * scale)).items()):
        path = folder / f"layout-{number}-{scale:g}"
        if not path.exists():
            data = make()
            data = data if isinstance(data, pa.Table) else pa.table({"x": data})
            path.mkdir()
            step = -(-len(data) // files)
            for start in range(0, len(data), step):
                pq.write_table(data.slice(start, step), path / f"part-{start:09}.parquet")
        job = Job(f"Load: {name}", lambda path=path: [path])
        job.contenders[OURS] = lambda path: lambda: at.read_parquet(path)["x"]
        job.contenders["pyarrow"] = lambda path: lambda: _with_pyarrow(path)
        found.append(job)
    return found


def ipc_jobs(folder, scale):
    path = folder / f"mapped-{scale:g}.arrow"
    if not path.exists():
        at.write_ipc({"x": np.ones((corpus.rows_in(1000 * scale), corpus.WIDTH), np.float32)}, path)
    job = Job(f"`read_ipc`, {scale:g} GB", lambda: [str(path)], answer=lambda x: np.asarray(x[:9]))
    job.contenders[OURS] = lambda path: lambda: at.read_ipc(path)["x"].to_numpy()

    @job.contender("pyarrow")
    def _(path):
        def read():
            values = pa.ipc.open_file(pa.memory_map(path)).read_all()["x"].chunk(0).values
            return values.to_numpy().reshape(-1, corpus.WIDTH)

        return read

    return [job]


def object_store():
    """Requests and bytes for scans of a server that this starts on the loopback address."""
    from moto.s3.responses import S3Response
    from moto.server import ThreadedMotoServer

    from tests.integration.conftest import S3

    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        store = S3(f"http://127.0.0.1:{server.get_host_and_port()[1]}", "corpus")
        store.client().create_bucket(Bucket=store.bucket)
        for part in range(8):
            at.write_parquet(corpus.documents(part * 5000, 5000), store.uri(f"part-{part}.parquet"))
        with mock.patch.object(
            S3Response, "_key_response", autospec=True, side_effect=S3Response._key_response
        ) as served:
            docs = at.scan_parquet(store.uri(""))
            rows = [["`scan_parquet`, 8 files, 62 MB", *_traffic(served)]]
            for name, result in {
                "Mean of the embeddings": docs["embedding"].mean(0),
                "Sum of one integer column": docs["year"].sum(),
                "Embeddings where `id < 100`": docs.filter(docs["id"] < 100)["embedding"],
            }.items():
                result.collect()
                rows.append([name, *_traffic(served)])
    finally:
        server.stop()
    print(table(["From an S3 server", "GET requests", "HEAD requests", "MB fetched"], rows))


def _traffic(served):
    requests = [call.args[1] for call in served.call_args_list]
    served.reset_mock()
    ranges = [
        r.headers["Range"].removeprefix("bytes=").split("-") for r in requests if r.method == "GET"
    ]
    fetched = sum(int(last) + 1 - int(first) for first, last in ranges)
    return len(ranges), len(requests) - len(ranges), f"{fetched / 1e6:.2f}"
