"""Jobs on a Parquet file of embeddings. Peers read it in their quickest way, then use NumPy."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import arrowtensor as at

from . import corpus
from .harness import OURS, Job

K = 10


def _as_column(x):
    return pa.FixedSizeListArray.from_arrays(x.ravel(), x.shape[1])


class PyArrow:
    name = "pyarrow"

    def read(self, path, names, recent=False):
        table = pq.read_table(
            path, columns=[*names, *(["year", "lang"] if recent else [])], memory_map=True
        )
        if recent:
            table = table.filter(
                (pa.compute.field("year") >= 2024) & (pa.compute.field("lang") == "en")
            )
        return [self._array(table[name]) for name in names]

    def _array(self, column):
        if not column.type.num_fields:
            return column.to_numpy()
        return pa.compute.list_flatten(column).to_numpy().reshape(len(column), -1)

    def write(self, path, columns):
        arrays = {name: _as_column(x) if x.ndim > 1 else pa.array(x) for name, x in columns.items()}
        schema = pa.schema([pa.field(name, x.type, nullable=False) for name, x in arrays.items()])
        plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
        pq.write_table(pa.table(arrays, schema), path, **plain)


class Polars:
    name = "Polars"

    def __init__(self):
        import polars

        self.pl = polars

    def read(self, path, names, recent=False):
        pl, frame = self.pl, self.pl.scan_parquet(path)
        if recent:
            frame = frame.filter((pl.col("year") >= 2024) & (pl.col("lang") == "en"))
        columns = frame.select(names).collect().get_columns()
        return [
            (x.list.to_array(corpus.WIDTH) if x.dtype == pl.List else x).to_numpy() for x in columns
        ]

    def write(self, path, columns):
        self.pl.DataFrame(columns).write_parquet(path, compression="uncompressed", statistics=False)


class DuckDB(PyArrow):
    name = "DuckDB"

    def __init__(self):
        import duckdb

        self.sql = duckdb.sql

    def read(self, path, names, recent=False):
        where = "where year >= 2024 and lang = 'en'" if recent else ""
        table = self.sql(f"select {', '.join(names)} from '{path}' {where}").to_arrow_table()
        return [self._array(table[name]) for name in names]


class Dask(PyArrow):
    """Reads row groups on its threaded scheduler."""

    name = "Dask"

    def __init__(self):
        import dask

        self.dask = dask

    def read(self, path, names, recent=False):
        def part(group):
            table = pq.ParquetFile(path).read_row_group(group, [*names, "year", "lang"])
            if recent:
                table = table.filter(
                    (pa.compute.field("year") >= 2024) & (pa.compute.field("lang") == "en")
                )
            return [self._array(table[name]) for name in names]

        groups = range(pq.read_metadata(path).num_row_groups)
        parts = self.dask.compute(*map(self.dask.delayed(part), groups))
        return [np.concatenate(x) if len(x) > 1 else x[0] for x in zip(*parts, strict=True)]


def _recent(path):
    docs = at.scan_parquet(path)
    return docs.filter((docs["year"] >= 2024) & (docs["lang"] == "en"))


def _best(scores):
    """The rows of the K highest scores in each column, best first."""
    top = np.argpartition(-scores, K, axis=0)[:K]
    return np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 0), axis=0), 0)


def _standardized(x):
    centred = x - x.mean(axis=0, dtype=np.float64).astype(x.dtype)
    centred /= np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(x))
    return centred


def load(path, out):
    return at.read_parquet(path, ["embedding"])["embedding"].to_numpy()


def peer_load(peer, path, out):
    return peer.read(path, ["embedding"])[0]


def search(path, out):
    x = at.scan_parquet(path)["embedding"]
    scores = (x @ corpus.queries(1)[0]) / at.linalg.vector_norm(x, axis=1)
    return at.top_k(scores, K).values.collect()


def peer_search(peer, path, out):
    (x,) = peer.read(path, ["embedding"])
    scores = (x @ corpus.queries(1)[0]) / np.sqrt(np.vecdot(x, x))
    return scores[_best(scores)]


def moments(path, out):
    x = at.scan_parquet(path)["embedding"]
    return at.collect(at.mean(x, axis=0), at.std(x, axis=0))


def peer_moments(peer, path, out):
    (x,) = peer.read(path, ["embedding"])
    mean = x.mean(axis=0, dtype=np.float64)
    return mean, np.sqrt(np.einsum("ij,ij->j", x, x, dtype=np.float64) / len(x) - mean**2)


def centroids(path, out):
    docs = _recent(path)
    return at.group_by(docs["label"], size=corpus.CLASSES).mean(docs["embedding"]).collect()


def peer_centroids(peer, path, out):
    labels, x = peer.read(path, ["label", "embedding"], recent=True)
    members = (labels == np.arange(corpus.CLASSES)[:, None]).astype(np.float32)
    return members @ x / members.sum(axis=1, keepdims=True)


def standardize(path, out):
    docs = at.scan_parquet(path)
    x = docs["embedding"]
    z = (x - at.mean(x, axis=0)) / at.std(x, axis=0)
    at.write_parquet(docs.select("id").with_columns(z=z), out)
    return out


def peer_standardize(peer, path, out):
    ids, x = peer.read(path, ["id", "embedding"])
    peer.write(out, {"id": ids, "z": _standardized(x)})
    return out


def main_job(path, out):
    docs = _recent(path)
    x = docs["embedding"]
    z = (x - at.mean(x, axis=0)) / at.std(x, axis=0)
    at.write_parquet(docs.with_columns(z=z), out)
    best = at.top_k(z @ corpus.queries(4).T, K, axis=0)
    return at.collect(docs["id"][best.indices], best.values)[1]


def peer_main_job(peer, path, out):
    names = ["id", "label", "embedding"]  # it is spared writing the two filter columns
    columns = dict(zip(names, peer.read(path, names, recent=True), strict=True))
    z = _standardized(columns["embedding"])
    peer.write(out, columns | {"z": z})
    scores = z @ corpus.queries(4).T
    return np.take_along_axis(scores, _best(scores), 0)


def _written(result):
    return PyArrow().read(result, ["z"])[0] if hasattr(result, "unlink") else result


def _job(name, path, ours, theirs, peers):
    out = path.with_name("out.parquet")
    job = Job(name, lambda: (path, out), answer=_written, tolerance=5e-3)
    job.contenders[OURS] = lambda *paths: lambda: ours(*paths)
    for peer in peers:

        def prepare(*paths, peer=peer):
            import pyarrow.compute  # noqa: F401

            library = peer()
            return lambda: theirs(library, *paths)

        job.contenders[peer.name] = prepare
    return job


def jobs(folder, scale):
    tasks = {
        "Load a vector column": (load, peer_load),
        "Cosine top-10": (search, peer_search),
        "Mean and std": (moments, peer_moments),
        "Filtered centroids": (centroids, peer_centroids),
        "Standardize and write": (standardize, peer_standardize),
    }
    paths = {writer: corpus.one_file(folder, writer, 300 * scale) for writer in corpus.WRITERS}
    return [
        _job(f"{name}, file by {writer}", path, *task, (Polars, PyArrow, DuckDB, Dask))
        for name, task in tasks.items()
        for writer, path in paths.items()
    ]


def main_jobs(folder, scale):
    paths = {size * scale: corpus.one_file(folder, "pyarrow", size * scale) for size in (300, 2000)}
    return [
        _job(f"The main job, {size:,g} MB", path, main_job, peer_main_job, (Polars, PyArrow))
        for size, path in paths.items()
    ]
