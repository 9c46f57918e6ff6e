"""Loading whole tables whose cost is in their files, columns or strings rather than in tensors."""

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

import arrowtensor as at

from .harness import OURS, Job


def _tables(scale):
    """By name: the format, the number of files, and a function for one file's columns."""
    rng = np.random.default_rng(0)

    def vectors(rows, width):
        return {"x": pa.FixedSizeListArray.from_arrays(rng.random(rows * width, np.float32), width)}

    def numbers(columns, rows):
        return {name: rng.random(rows) for name in ["x", *map(str, range(1, columns))]}

    def strings(rows):
        return {"x": pa.array(rng.integers(0, 1 << 50, rows)).cast(pa.string())}

    return {
        "2,000 files of 10 rows": ("parquet", 2000, lambda: vectors(10, 32)),
        "200 files of 10 columns": ("parquet", 200, lambda: numbers(10, int(2000 * scale))),
        "500 columns": ("parquet", 1, lambda: numbers(500, int(10_000 * scale))),
        "a column of strings": ("parquet", 1, lambda: strings(int(2e6 * scale))),
        "500 IPC files": ("ipc", 500, lambda: vectors(int(125 * scale) + 1, 384)),
    }


def _write(table, stem, format):
    if format == "parquet":
        pq.write_table(table, stem.with_suffix(".parquet"))
    else:
        with pa.ipc.new_file(stem.with_suffix(".arrow"), table.schema) as writer:
            writer.write_table(table)


def _with_pyarrow(path, format):
    column = ds.dataset(path, format=format).to_table()["x"].combine_chunks()
    return column.flatten() if column.type.num_fields else column


def jobs(folder, scale):
    found = []
    for number, (name, (format, files, make)) in enumerate(_tables(scale).items()):
        path = folder / f"table-{number}-{scale:g}"
        if not path.exists():
            path.mkdir()
            for part in range(files):
                _write(pa.table(make()), path / f"part-{part:05}", format)
        job = Job(f"Load: {name}", lambda path=path, format=format: [path, format])
        job.contenders[OURS] = lambda path, format: lambda: getattr(at, f"read_{format}")(path)["x"]
        job.contenders["pyarrow"] = lambda *inputs: lambda: _with_pyarrow(*inputs)
        found.append(job)
    return found
