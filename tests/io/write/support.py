"""Small tables, and the shortest way to write them and read them back."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from arrowtensor.io.discovery import data_files
from arrowtensor.io.write import write

FORMATS = ["parquet", "ipc"]


def numbered(start, stop):
    """Rows with the ids start..stop and a vector of 64 floats each."""
    values = np.repeat(np.arange(start, stop, dtype=np.float32), 64)
    vectors = pa.FixedSizeListArray.from_arrays(pa.array(values), 64)
    return pa.table({"id": np.arange(start, stop), "x": vectors})


def save(table, path, format="parquet", memory_limit=1 << 30, batches=None, **options):
    batches = table.to_batches() if batches is None else batches
    write(batches, table.schema, path, format=format, memory_limit=memory_limit, **options)


def load(path, format="parquet", filesystem=None):
    with filesystem.open_input_file(path) if filesystem else pa.OSFile(str(path)) as file:
        return pq.read_table(file) if format == "parquet" else pa.ipc.open_file(file).read_all()


def folder_ids(folder, format="parquet", filesystem=None):
    """The ids in the parts that a scan would read, in its order."""
    files = data_files(filesystem, str(folder).rstrip("/"), format)
    return [i for file in files for i in load(file.path, format, filesystem)["id"].to_pylist()]


def run(script, *args):
    """Run Python code in a process of its own, which can import this module."""
    command = [sys.executable, "-c", script, *map(str, args)]
    return subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)


def failing_after(table, error):
    yield from table.to_batches(100)
    raise error
