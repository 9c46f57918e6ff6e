"""Small row groups and files, which are read many at a time."""

import datetime
import decimal
import os

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import arrowtensor as at
from arrowtensor.graph.source import Meter
from arrowtensor.io.dataset import open_dataset
from arrowtensor.io.parquet import excerpt, tables
from tests.io.parquet.reading import floats, nested

TABLE = pa.table(
    {
        "number": np.arange(12),
        "text": ["a", None, "é"] * 4,
        "code": pa.array(list("abc") * 4).dictionary_encode(),
        "moment": pa.array([datetime.datetime(2020, 1, 2)] * 12, pa.timestamp("ms", "Asia/Tokyo")),
        "price": [decimal.Decimal("1.25")] * 12,
        "fixed": nested(floats(12, 2, 3)),
        "ragged": [[1, None], None, []] * 4,
        "map": pa.array([[("k", 1)], None] * 6, pa.map_(pa.string(), pa.int8())),
        "struct": [{"a": 1, "b": {"c": ["x"], "d": 2.5}}, None, {"a": None, "b": None}] * 4,
    }
)
WRITERS = {
    "v1": lambda table, path: pq.write_table(table, path, data_page_version="1.0"),
    "v2": lambda table, path: pq.write_table(table, path, data_page_version="2.0"),
    "checksums": lambda table, path: pq.write_table(table, path, write_page_checksum=True),
    "polars": lambda table, path: pl.from_arrow(table).write_parquet(path),
    "duckdb": lambda table, path: duckdb.from_arrow(table).write_parquet(str(path)),
}


def write_parts(folder, parts, write=pq.write_table, **options):
    paths = [folder / f"part-{number}.parquet" for number in range(len(parts))]
    for part, path in zip(parts, paths, strict=True):
        write(pa.table(part), path, **options)
    return paths


def count_calls(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: calls.append(a) or function(*a, **k))
    return calls


@pytest.mark.parametrize("store_schema", [True, False])
def test_every_type_matches_pyarrow(tmp_path, store_schema):
    write_parts(
        tmp_path, [TABLE, TABLE[3:], TABLE[:0]], row_group_size=5, store_schema=store_schema
    )
    expected = pq.read_table(tmp_path)
    for table in (at.read_parquet(tmp_path), at.scan_parquet(tmp_path)):
        found = table.to_arrow()
        assert found.schema.types == expected.schema.types
        assert found.to_pylist() == expected.to_pylist()
    (member,) = at.scan_parquet(tmp_path).select("struct.b.d").to_arrow().columns
    assert member.to_pylist() == [2.5, None, None] * 7


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("dtype", ["f4", "u1", "i8", "?"])
def test_dense_rows_of_many_files_take_few_calls(tmp_path, monkeypatch, writer, dtype):
    values = (floats(6, 100, 20, 10) * 50).astype("i8").astype(dtype)
    write_parts(tmp_path, [{"x": nested(part)} for part in values], WRITERS[writer])
    x = at.scan_parquet(tmp_path)["x"]
    assert at.profile(x).readers == {"pages"}
    calls = count_calls(monkeypatch, excerpt.Excerpt, "read_all")
    np.testing.assert_array_equal(x.collect(), np.concatenate(values), strict=True)
    assert len(calls) == 4  # runs of 1, 1, 2 and 2 files


@pytest.mark.parametrize("width", [3, 3000])
def test_an_error_names_the_file_and_its_row(tmp_path, width):
    rows = floats(10, width).tolist()
    uneven = [*rows[:7], rows[7][1:], [0.0, *rows[8]], rows[9]]
    write_parts(tmp_path, [{"x": rows}, {"x": uneven}, {"x": rows}])
    with pytest.raises(at.ShapeError, match=r"row 7 of .*part-1\.parquet"):
        at.read_parquet(tmp_path)["x"]
    assert at.read_parquet(tmp_path).to_arrow()["x"].to_pylist() == rows + uneven + rows


def test_alike_files_share_a_schema_and_keep_their_metadata(tmp_path):
    table = pa.table({"x": [1, 2]})
    tagged = table.cast(pa.schema([pa.field("x", pa.int64(), metadata={"unit": "m"})]))
    parts = [table, table[1:], table.replace_schema_metadata({"day": "3"}), tagged]
    write_parts(tmp_path, parts)
    shards = open_dataset(tmp_path, "parquet").shards
    assert [shard.fields is shards[0].fields for shard in shards] == [True, True, True, False]
    assert [shard.group_rows for shard in shards] == [[2], [1], [2], [2]]
    for shard, part in zip(shards, parts, strict=True):
        assert shard.schema.equals(part.schema, check_metadata=True)


def test_a_changed_file_in_a_run_is_an_error(tmp_path):
    paths = write_parts(tmp_path, [{"x": [1, 2]}] * 3)
    x = at.scan_parquet(tmp_path)["x"]
    os.utime(paths[1], (1, 1))
    with pytest.raises(at.FileError, match=r"part-1\.parquet: the file changed"):
        x.collect()


@pytest.mark.parametrize("rows", [[0x1122334455667788], [[0x1122334455667788] * 20_000]])
def test_a_failed_checksum_names_its_file(tmp_path, rows):
    options = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    paths = write_parts(tmp_path, [dict.fromkeys("abc", rows)] * 3, **options)
    paths[1].write_bytes(paths[1].read_bytes().replace(b"\x88\x77", b"\x89\x77"))
    with pytest.raises(at.FileError, match=r"part-1\.parquet.*checksum"):
        at.read_parquet(tmp_path)


def test_codes_for_long_strings_do_not_make_one_huge_batch(tmp_path):
    write_parts(tmp_path, [{"x": ["a"] * 2000}, {"x": ["b" * 10_000] * 2000}] * 9)
    source = open_dataset(tmp_path, "parquet").column(("x",))
    source.dtype.itemsize = 8  # as if the sample had missed the long ones
    assert max(batch.nbytes for batch in source.read(0, 4000, Meter())) < 8 << 20


def test_short_columns_load_in_one_call_for_each_group(tmp_path, monkeypatch):
    table = pa.table({f"c{n}": [n, None, 2] for n in range(20)})
    write_parts(tmp_path, [table, table, table.drop_columns("c3")], row_group_size=2)
    calls = count_calls(monkeypatch, tables, "open_reader")
    with at.options(threads=2):
        found = at.read_parquet(tmp_path)
    assert len(calls) == 6
    assert found.to_arrow() == pq.read_table(tmp_path)
    with pytest.raises(at.NullError, match=r"row 1 of .*part-0\.parquet"):
        found["c7"]
