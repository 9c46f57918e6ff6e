"""Footers: the schema, the statistics, and files that are not what they were or claim to be."""

import datetime
import os
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

from arrowtensor.graph.source import Meter
from arrowtensor.memory.errors import BoundsError, ColumnError, FileError
from tests.io.parquet.reading import floats, nested, open_shard, read_batches, read_rows


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x.parquet"


@pytest.mark.parametrize("decoy", [{}, {"note": "ARROW:schema"}])
def test_registered_extension_types_never_see_their_metadata(path, decoy):
    seen = []

    class Spy(pa.ExtensionType):
        def __init__(self):
            super().__init__(pa.list_(pa.string()), "test.spy")

        def __arrow_ext_serialize__(self):
            return b"payload"

        @classmethod
        def __arrow_ext_deserialize__(cls, storage_type, serialized):
            seen.append(serialized)
            return cls()

    array = pa.ExtensionArray.from_storage(Spy(), pa.array([["a"], ["b"]]))
    table = pa.table({"x": array, "s": pa.StructArray.from_arrays([array], ["inner"])})
    pq.write_table(table.replace_schema_metadata({"owner": "me", **decoy}), path)
    pa.register_extension_type(Spy())
    try:
        seen.clear()
        shard = pickle.loads(pickle.dumps(open_shard(path)))
        assert read_rows(shard) == [["a"], ["b"]]
        (batch,) = read_batches(shard, column=("s",))
        assert seen == []
    finally:
        pa.unregister_extension_type("test.spy")
    tags = {b"ARROW:extension:name": b"test.spy", b"ARROW:extension:metadata": b"payload"}
    assert shard.schema.field("x").metadata == tags
    assert batch.type.field("inner").metadata == tags
    assert shard.schema.metadata[b"owner"] == b"me"


MOMENTS = [datetime.datetime(1960, 1, 1), datetime.datetime(2030, 5, 6, 7, 8, 9)]


@pytest.mark.parametrize(
    ("values", "type_"),
    [
        ([1, 2**64 - 1], pa.uint64()),
        ([1, 2**32 - 1], pa.uint32()),
        ([-128, 127], pa.int8()),
        ([-0.5, 0.1], pa.float32()),
        ([np.float16(-2), np.float16(3)], pa.float16()),
        ([False, True], pa.bool_()),
        (["z", "é"], pa.string()),
        (["", "a"], pa.large_string()),
        ([b"\x01", b"\xff"], pa.binary()),
        ([moment.date() for moment in MOMENTS], pa.date32()),
        (MOMENTS, pa.timestamp("ns")),
        (MOMENTS, pa.timestamp("ms", "Asia/Tokyo")),
    ],
)
def test_bounds_are_in_the_columns_type(path, values, type_):
    array = pa.array(values, type_)
    pq.write_table(pa.table({"x": array[::-1]}), path)
    assert open_shard(path).bounds(("x",), 0) == array


def test_bounds_cover_both_zeros_and_leave_nan_out(path):
    pq.write_table(pa.table({"x": [0.0, float("nan")]}), path)
    assert str(open_shard(path).bounds(("x",), 0).to_pylist()) == "[-0.0, 0.0]"


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ([1, None], {}),
        ([float("nan")], {}),
        ([[1], [2]], {}),
        ([{"a": 1}], {}),
        ([1, 2], {"write_statistics": False}),
        (MOMENTS, {"use_deprecated_int96_timestamps": True}),
    ],
)
def test_no_bounds_without_proof(path, values, options):
    pq.write_table(pa.table({"x": values}), path, **options)
    assert open_shard(path).bounds(("x",), 0) is None


def test_files_that_are_not_parquet(path):
    table = pa.table({"x": [1, 2]})
    pq.write_table(table, path)
    whole = path.read_bytes()
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write(table)
    cases = {
        "scan_ipc": path.read_bytes(),
        "truncated": whole[:-5],
        "empty": b"",
        "not a Parquet file": b"a,b\n1,2\n" * 5000,
        "footer claims": whole[:-8] + b"\xff\xff\xff\x7fPAR1",
    }
    for message, data in cases.items():
        path.write_bytes(data)
        with pytest.raises(FileError, match=rf"x\.parquet: .*{message}"):
            open_shard(path)


def test_deep_schemas_are_refused(path):
    group = b"\x35\x00\x18\x01g\x15\x02\x00"  # a required group of one child
    footer = b"\x15\x02\x19\xfc\xa0\x8d\x06" + group * 100_000 + b"\x00"
    path.write_bytes(b"PAR1" + footer + len(footer).to_bytes(4, "little") + b"PAR1")
    with pytest.raises(FileError, match="deeper than the limit"):
        open_shard(path)


def test_bad_requests(path):
    pq.write_table(pa.table({"x": [1, 2]}), path)
    with pytest.raises(ColumnError, match=r"x\.y"):
        read_rows(open_shard(path), column=("x", "y"))
    with pytest.raises(BoundsError):
        read_rows(open_shard(path), 0, 3)


def shrink(path):
    os.truncate(path, 1000)


def replace(path):
    other = path.with_name("other")
    other.write_bytes(path.read_bytes())
    os.utime(other, (1, 1))
    other.replace(path)


@pytest.mark.parametrize("change", [shrink, replace, os.remove])
@pytest.mark.parametrize("type_", [pa.float32(), pa.string()])
def test_a_file_that_changes_is_an_error(path, change, type_):
    array = nested(floats(3000, 768), pa.list_(type_))
    pq.write_table(pa.table({"x": array}), path, compression="none", use_dictionary=False)
    shard, remote = open_shard(path), open_shard(path, pyarrow.fs.LocalFileSystem())
    under_way = shard.read(("x",), 0, 0, 3000, Meter())
    next(under_way)
    change(path)
    for reads in (under_way, *(s.read(("x",), 0, 0, 3000, Meter()) for s in (shard, remote))):
        with pytest.raises(FileError, match=r"x\.parquet: the file (changed|is missing)"):
            list(reads)
