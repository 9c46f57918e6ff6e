"""Files that a release wrote must stay readable. Add files to tests/data/stored; change none."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import arrowtensor as at

STORED = Path(__file__).parents[1] / "data" / "stored"
FILES = {"parquet": "0.1.0.parquet", "ipc": "0.1.0.arrow"}
NUMBERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]


def tensors():
    counts = np.arange(12)
    flat = {name: (counts * 9 - 20).astype(name) for name in NUMBERS}
    flat |= {name: (counts - 0.5j * counts).astype(name) for name in ("c8", "c16")}
    flat |= {unit: counts.astype(f"M8[{unit}]") for unit in ("D", "s", "ms", "us", "ns")}
    flat["bool"] = counts % 3 == 0
    flat["string"] = ["é" * n for n in counts]
    flat["binary"] = [b"\0\xff" * n for n in counts]
    flat["zoned"] = [datetime(2024, 1, n + 1, tzinfo=UTC) for n in counts]
    columns = {"no_width": at.zeros((2, 3, 0), dtype=at.float32)}
    for name, values in flat.items():
        x = at.asarray(values)
        columns |= {
            f"{name}_1": x[1:3],
            f"{name}_2": x.reshape(2, 6),
            f"{name}_3": x.reshape(2, 2, 3),
        }
    return columns


def lists():
    rows = {
        "floats": [np.float32([[1, 2, 3]]), np.float32([[4], [5]])],
        "complex": [[1j], [2.0, 3j]],
        "text": [["a", ""], ["é"]],
        "scalars": [1, 2],
    }
    columns = {}
    for name, (first, second) in rows.items():
        first, second = at.asarray(first), at.asarray(second)
        columns[name] = at.TensorList(first.dtype).push_back(first).push_back(second)
    return columns


def described(x):
    return x.dtype, x.shape, x.tolist()


@pytest.mark.parametrize("format", FILES)
@pytest.mark.parametrize("reader", ["scan", "read"])
def test_stored_files_read_back(format, reader):
    table = getattr(at, f"{reader}_{format}")(STORED / FILES[format])
    for name, expected in tensors().items():
        assert described(table[name]) == described(expected), name
    for name, expected in lists().items():
        assert list(map(described, table.ragged(name))) == list(map(described, expected)), name


@pytest.mark.parametrize("format", FILES)
def test_the_writers_keep_the_stored_schema(tmp_path, format):
    getattr(at, f"write_{format}")(tensors() | lists(), tmp_path / "t")
    read_schema = pq.read_schema if format == "parquet" else ipc_schema
    stored = read_schema(STORED / FILES[format])
    for now, then in zip(read_schema(tmp_path / "t"), stored, strict=True):
        assert now.equals(then, check_metadata=True)


def ipc_schema(path):
    return pa.ipc.open_file(path.read_bytes()).schema
