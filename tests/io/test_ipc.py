"""Arrow IPC files and streams: mapped where they can be, and never trusted."""

import random

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.fs
import pytest

from arrowtensor.graph.source import Meter
from arrowtensor.io import ipc
from arrowtensor.io.dataset import open_dataset
from arrowtensor.memory.columns import RawColumn, decode
from arrowtensor.memory.errors import ArrowTensorError, FileError

TABLE = pa.table(
    {
        "id": range(9),
        "text": ["é" * n for n in range(9)],
        "view": pa.array(["long enough to be out of line"] * 8 + [None], pa.string_view()),
        "code": pa.array(list("abcabcabd")).dictionary_encode(),
        "list": [[n] * (n % 3) for n in range(9)],
        "struct": [{"a": n, "b": [str(n)]} for n in range(8)] + [None],
    }
)
WRITERS = [pa.ipc.new_file, pa.ipc.new_stream]


def write(path, batches, new=pa.ipc.new_file, **options):
    with new(path, batches[0].schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return path


def read(dataset, name, start=0):
    source = dataset.column((name,))
    parts = source.read(start, dataset.num_rows, Meter())
    return RawColumn.concat([RawColumn.empty(source.dtype), *parts])


@pytest.mark.parametrize("is_remote", [False, True])
@pytest.mark.parametrize("new", WRITERS)
@pytest.mark.parametrize(
    "options", [{}, {"compression": "lz4"}, {"compression": "zstd"}, {"use_legacy_format": True}]
)
def test_every_column_reads_back(tmp_path, new, options, is_remote):
    batches = TABLE.to_batches(4)
    path = write(tmp_path / "t.arrow", [batches[0][:0], *batches], new, **options)
    filesystem = pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem())
    dataset = open_dataset(path.name, "ipc", filesystem) if is_remote else open_dataset(path, "ipc")
    assert dataset.schema == TABLE.schema
    for name in TABLE.column_names:
        assert read(dataset, name, 5).to_arrow().to_pylist() == TABLE[name][5:].to_pylist()


def test_only_the_wanted_column_of_a_remote_file_is_fetched(tmp_path, monkeypatch):
    batch = pa.record_batch({name: np.arange(100_000) for name in "abcd"})
    write(tmp_path / "t.arrow", [batch])
    filesystem = pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem())
    sizes, splice = [], ipc._Spliced.read
    monkeypatch.setattr(ipc._Spliced, "read", lambda self, n: sizes.append(n) or splice(self, n))
    assert read(open_dataset("t.arrow", "ipc", filesystem), "c").to_arrow() == batch["c"]
    assert batch["c"].nbytes <= sum(sizes) < 1.1 * batch["c"].nbytes


@pytest.mark.parametrize("method", ["write_ipc", "write_ipc_stream"])
def test_polars_categories_and_views(tmp_path, method):
    frame = pl.from_arrow(TABLE)
    getattr(frame, method)(tmp_path / "t.arrow")
    dataset = open_dataset(tmp_path, "ipc")
    for name in frame.columns:
        assert read(dataset, name).to_arrow().to_pylist() == frame[name].to_list()


@pytest.mark.parametrize("deltas", [False, True])
def test_dictionaries_that_change_between_batches(tmp_path, deltas):
    words = ["a", "ab", "ab", "xyz", "xyzw"]
    columns = [pa.array(list(word)).dictionary_encode() for word in words]
    batches = [pa.record_batch({"x": column, "y": column}) for column in columns]
    path = write(tmp_path / "t.arrows", batches, pa.ipc.new_stream, emit_dictionary_deltas=deltas)
    dataset, letters = open_dataset(path, "ipc"), list("".join(words))
    for start in range(len(letters)):
        assert read(dataset, "y", start).to_arrow().to_pylist() == letters[start:]


@pytest.mark.parametrize("new", WRITERS)
def test_a_batch_is_mapped_and_its_slices_rejoin(tmp_path, new):
    values = np.arange(1_500_000.0)
    path = write(tmp_path / "t.arrow", [pa.record_batch({"x": values})], new)
    source, before = open_dataset(path, "ipc").column(("x",)), pa.total_allocated_bytes()
    parts = [*source.read(0, 1000, Meter()), *source.read(1000, len(values), Meter())]
    block = decode(RawColumn.concat(parts), values.dtype, ())
    assert len(parts) > 2 and pa.total_allocated_bytes() <= before
    assert np.shares_memory(block, decode(parts[-1], values.dtype, ()))
    assert not block.flags.writeable
    np.testing.assert_array_equal(block, values)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "empty"), (b"PAR1....PAR1", "use scan_parquet"), (b"a,b\n1,2\n", "not an Arrow IPC")],
)
def test_another_format_says_what_to_use(tmp_path, content, message):
    (tmp_path / "t.arrow").write_bytes(content)
    with pytest.raises(FileError, match=rf"t\.arrow.*{message}"):
        open_dataset(tmp_path, "ipc")


@pytest.mark.parametrize("new", WRITERS)
def test_a_truncated_file_fails_the_scan(tmp_path, new):
    path = write(tmp_path / "t.arrow", TABLE.to_batches(), new)
    whole = path.read_bytes()
    for size in (7, 30, len(whole) // 2, len(whole) - 20):
        path.write_bytes(whole[:size])
        with pytest.raises(FileError, match=r"t\.arrow"):
            open_dataset(path, "ipc")


def read_damaged(path, whole, generator):
    """Whether a copy of `whole` with a few bytes changed is refused."""
    data = bytearray(whole)
    for _ in range(generator.randrange(1, 4)):
        data[generator.randrange(len(data))] = generator.choice([0, 1, 8, 127, 128, 255])
    path.write_bytes(data)
    try:
        dataset = open_dataset(path, "ipc")
        for name in dataset.schema.names:
            read(dataset, name)[::-1].to_arrow().validate(full=True)
    except ArrowTensorError as error:
        assert path.name in str(error)
        return True
    return False


@pytest.mark.parametrize("new", WRITERS)
@pytest.mark.parametrize("compression", [None, "zstd"])
def test_damaged_bytes_never_crash(tmp_path, new, compression):
    path = write(tmp_path / "t.arrow", TABLE.to_batches(5), new, compression=compression)
    whole, generator = path.read_bytes(), random.Random(0)
    refused = [read_damaged(tmp_path / f"{n}.arrow", whole, generator) for n in range(100)]
    assert any(refused)
