"""The reader against pyarrow's, and against the files of other writers."""

import io
import itertools
import math
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import fsspec
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings, strategies as st

from arrowtensor.graph.source import Meter
from arrowtensor.io.parquet.chunk import DENSE_BATCH_BYTES
from tests.io.parquet.reading import floats, nested, open_shard, read_batches, read_rows

DTYPES = ["f4", "f8", "f2", "u1", "i2", "i4", "u4", "i8", "u8", "?", "U"]


@st.composite
def columns(draw):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    shape = [draw(st.integers(1, 300)), *draw(st.lists(st.sampled_from([1, 2, 3, 9]), max_size=3))]
    dtype = draw(st.sampled_from(DTYPES))
    flaw = draw(st.sampled_from([None, None, "null", "ragged"]))
    rate = draw(st.sampled_from([0.005, 0.3]))

    def nulls(count):
        return rng.random(count) < rate if flaw == "null" else None

    values = rng.integers(-5, draw(st.sampled_from([3, 5000])), math.prod(shape)).astype(dtype)
    array = pa.array(values, mask=nulls(len(values)))
    for length in shape[:0:-1]:
        count, kind = len(array) // length, draw(st.sampled_from(["fixed", "list", "large"]))
        if kind == "fixed":
            array = pa.FixedSizeListArray.from_arrays(array, length)
            continue
        offsets = np.arange(count + 1) * length
        if flaw == "ragged":
            # The total stays, so counts alone would take these rows for uniform.
            offsets[1:-1] += rng.random(count - 1) < rate
        missing = nulls(count)
        maker = pa.ListArray if kind == "list" else pa.LargeListArray
        array = maker.from_arrays(offsets, array)
        if missing is not None:
            array = array.take(pa.array(np.arange(count), mask=missing))
    return array, dtype


@st.composite
def writer_options(draw, dtype):
    options = {
        "compression": draw(st.sampled_from(["none", "snappy", "zstd", "gzip", "brotli", "lz4"])),
        "data_page_version": draw(st.sampled_from(["1.0", "2.0"])),
        "data_page_size": draw(st.sampled_from([30, 500, 1 << 20])),
        "write_batch_size": draw(st.sampled_from([17, 64, 1024])),
        "dictionary_pagesize_limit": draw(st.sampled_from([50, 1 << 20])),
    }
    for flag in ("use_dictionary", "write_page_checksum", "write_page_index", "store_schema"):
        options[flag] = draw(st.booleans())
    if not options["use_dictionary"] and dtype[0] in "fiu":
        encodings = ["PLAIN", "BYTE_STREAM_SPLIT"] + ["DELTA_BINARY_PACKED"] * (dtype[0] != "f")
        options["column_encoding"] = draw(st.sampled_from(encodings))
    return options


@settings(max_examples=250, deadline=None, derandomize=True)
@given(st.data())
def test_any_range_matches_pyarrow(tmp_path_factory, data):
    array, dtype = data.draw(columns())
    path = tmp_path_factory.getbasetemp() / "random.parquet"
    pq.write_table(pa.table({"x": array}), path, **data.draw(writer_options(dtype)))
    expected = pq.ParquetFile(path).read()["x"].to_pylist()
    is_remote = data.draw(st.booleans())
    shard = open_shard(path, pyarrow.fs.LocalFileSystem() if is_remote else None)
    assert read_rows(shard) == expected
    start, stop = sorted(data.draw(st.tuples(*[st.integers(0, len(array))] * 2)))
    assert read_rows(shard, start, stop) == expected[start:stop]
    edges = [0, *shard.cuts(("x",), 0)[::7], len(array)]
    parts = [read_rows(shard, *pair) for pair in itertools.pairwise(edges)]
    assert all(parts)
    assert list(itertools.chain(*parts)) == expected


def write_pyarrow(table, path):
    pq.write_table(table, path)


def write_v1_lists(table, path):
    pq.write_table(table, path, data_page_version="1.0", write_page_index=False, store_schema=False)


def write_one_raw_page(table, path):
    options = {"data_page_size": 1 << 30, "use_dictionary": False, "compression": "none"}
    pq.write_table(table, path, **options)


def write_polars(table, path):
    pl.from_arrow(table).write_parquet(path)


def write_duckdb(table, path):
    duckdb.from_arrow(table).write_parquet(str(path))


WRITERS = [write_pyarrow, write_v1_lists, write_one_raw_page, write_polars, write_duckdb]


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("shape", [(5000, 384), (1500, 20, 21, 3)])
def test_dense_rows_are_scanned_in_parts(tmp_path, write, shape):
    values, path = floats(*shape), tmp_path / "x.parquet"
    write(pa.table({"x": nested(values)}), path)
    shard, meter = open_shard(path), Meter()
    batches = read_batches(shard, meter=meter)
    assert meter.readers == {"pages"}
    assert meter.row_groups == {(str(path), 0)}
    assert max(batch.nbytes for batch in batches) < 1.5 * DENSE_BATCH_BYTES
    np.testing.assert_array_equal(np.concatenate(batches), values, strict=True)
    if write is write_duckdb and len(shape) > 2:
        return  # these levels compress into too many tags to follow

    cuts, meter = shard.cuts(("x",), 0), Meter()
    assert len(cuts) >= 5
    part = read_batches(shard, cuts[3], cuts[4], meter=meter)
    np.testing.assert_array_equal(np.concatenate(part), values[cuts[3] : cuts[4]])
    assert meter.bytes_read < 2.2 * (1 << 20)  # two pages, if a row lies across them
    assert shard.reader_bytes(("x",), 0) < 4 * DENSE_BATCH_BYTES
    assert shard.column_bytes(("x",), 0) == values.nbytes


def test_a_compressible_huge_page_is_read_whole(tmp_path):
    values, path = floats(4000, 384).astype("f2").astype("f4"), tmp_path / "x.parquet"
    options = {"data_page_size": 1 << 30, "use_dictionary": False, "data_page_version": "1.0"}
    pq.write_table(pa.table({"x": nested(values)}), path, **options)
    shard = open_shard(path)
    assert shard.cuts(("x",), 0) == []
    assert shard.reader_bytes(("x",), 0) > values.nbytes
    np.testing.assert_array_equal(np.concatenate(read_batches(shard, 7, 3900)), values[7:3900])


@pytest.mark.parametrize("version", ["V1", "V2"])
@pytest.mark.parametrize(
    ("type_", "rows"),
    [
        ("FLOAT[2]", "[1, 2] | NULL | [3, NULL] | NULL"),
        ("UTINYINT[2]", "NULL | NULL"),
        ("INT[2][2]", "[[1, 2], [3, 4]] | NULL | [NULL, [5, 6]] | [[7, NULL], NULL]"),
        ("DOUBLE[2][]", "[[1, 2], NULL, [3, 4]] | NULL | [] | [NULL]"),
        ("VARCHAR[2]", "['a', 'é'] | NULL | [NULL, 'c']"),
        ("BOOLEAN[2]", "NULL | [true, false]"),
        ("DATE[2]", "['2020-01-01', NULL] | NULL"),
        ("TIMESTAMP[2]", "['2020-01-01 10:00:00', NULL] | NULL"),
        ("DECIMAL(9, 2)[2]", "NULL | [1.25, 2.5]"),
    ],
)
def test_duckdb_null_arrays(tmp_path, type_, rows, version):
    path = tmp_path / "x.parquet"
    values = ", ".join(f"({row}::{type_})" for row in rows.split(" | "))
    query = f"SELECT x, {{'a': 1, 'x': x}} AS s FROM (VALUES {values}) t(x)"
    duckdb.sql(f"COPY ({query}) TO '{path}' (PARQUET_VERSION {version})")
    expected = pa.table(duckdb.sql(query))["x"].to_pylist()
    shard = open_shard(path)
    assert read_rows(shard) == expected
    assert read_rows(shard, 1, column=("s", "x")) == expected[1:]


def test_polars_null_arrays(tmp_path):
    rows = [[[1, 2], [3, 4]], None, [None, [5, None]], [[6, 7], [8, 9]]] * 3
    pl.DataFrame({"x": rows}, {"x": pl.Array(pl.Int16, (2, 2))}).write_parquet(tmp_path / "x")
    assert read_rows(open_shard(tmp_path / "x"), 1) == rows[1:]


@pytest.mark.parametrize("name", ["fixed", "lists", "ragged", "nulls", "text"])
def test_pages_that_end_mid_row(name):
    """pyarrow 21 wrote this file, with a page for every 16 values. Newer versions split no rows."""
    path = Path(__file__).with_name("mid_row.parquet")
    expected, shard = pq.ParquetFile(path).read()[name].to_pylist(), open_shard(path)
    for start, stop in itertools.combinations(range(0, len(expected) + 1, 2), 2):
        assert read_rows(shard, start, stop, (name,)) == expected[start:stop]


def test_a_late_null_does_not_restart_the_read(tmp_path):
    values, path = floats(40_000 * 128), tmp_path / "x.parquet"
    values = pa.array(values, mask=np.arange(len(values)) == 39_000 * 128)
    array = pa.ListArray.from_arrays(np.arange(40_001) * 128, values)
    options = {"data_page_size": 1 << 16, "use_dictionary": False, "write_page_index": True}
    pq.write_table(pa.table({"x": array}), path, **options)
    meter = Meter()
    batches = read_batches(open_shard(path), meter=meter)
    assert meter.readers == {"pages", "pyarrow"}
    found = [nested(b, array.type) if isinstance(b, np.ndarray) else b for b in batches]
    assert pa.chunked_array([part.cast(array.type) for part in found]) == pa.chunked_array([array])
    assert meter.bytes_read < 1.3 * path.stat().st_size


def test_a_range_of_strings_reads_only_its_pages(tmp_path):
    words, path = [f"word {i}" for i in range(50_000)], tmp_path / "x.parquet"
    options = {"data_page_size": 1 << 12, "dictionary_pagesize_limit": 1 << 15}
    pq.write_table(pa.table({"x": words}), path, compression="none", **options)
    shard, meter = open_shard(path), Meter()
    assert len(shard.cuts(("x",), 0)) > 20
    assert read_rows(shard, 40_000, 40_010, meter=meter) == words[40_000:40_010]
    assert meter.readers == {"pyarrow"}
    assert meter.bytes_read < 1 << 15


class RecordingHandler(pyarrow.fs.FSSpecHandler):
    """The local disk as an object store that records the size of each request."""

    def __init__(self):
        super().__init__(fsspec.filesystem("file"))
        self.requests = []

    def get_file_info(self, paths):
        return pyarrow.fs.LocalFileSystem().get_file_info(paths)

    def open_input_file(self, path):
        requests = self.requests

        class Recording(io.FileIO):
            def read(self, size):
                requests.append(size)
                return super().read(size)

        return pa.PythonFile(Recording(path), "r")


@pytest.mark.parametrize("has_index", [True, False])
def test_remote_reads_are_few_and_ranged(tmp_path, has_index):
    values, path, handler = floats(8000, 64), tmp_path / "x.parquet", RecordingHandler()
    table = pa.table({"other": nested(values), "x": nested(values)})
    options = {"data_page_size": 1 << 13, "use_dictionary": False, "write_page_index": has_index}
    pq.write_table(table, path, **options)
    shard, meter = open_shard(path, pyarrow.fs.PyFileSystem(handler)), Meter()
    assert len(handler.requests) == 1
    np.testing.assert_array_equal(np.concatenate(read_batches(shard, meter=meter)), values)
    assert handler.requests[1:] == [meter.bytes_read]
    assert meter.bytes_read < 1.05 * values.nbytes

    assert bool(shard.cuts(("x",), 0)) == has_index
    handler.requests.clear()
    assert read_rows(shard, 4000, 4010) == values[4000:4010].tolist()
    (size,) = handler.requests
    assert (size < 1 << 15) == has_index


def test_struct_paths_read_their_own_leaves(tmp_path):
    rows = [{"a": 1, "b": {"c": "x", "d": [1.0]}}, None, {"a": None, "b": None}]
    pq.write_table(pa.table({"s.a": [7, 8, 9], "s": rows}), tmp_path / "x.parquet")
    shard = open_shard(tmp_path / "x.parquet")
    assert read_rows(shard, column=("s.a",)) == [7, 8, 9]
    assert read_rows(shard, column=("s",)) == rows
    assert read_rows(shard, column=("s", "a")) == [1, None, None]
    assert read_rows(shard, 1, column=("s", "b")) == [None, None]
    assert read_rows(shard, column=("s", "b", "c")) == ["x", None, None]
    assert read_rows(shard, column=("s", "b", "d")) == [[1.0], None, None]


def test_size_of_repeated_long_values_counts_each_one(tmp_path):
    pq.write_table(pa.table({"x": [b"a" * 10_000, b"b" * 10_000] * 1000}), tmp_path / "x.parquet")
    shard = open_shard(tmp_path / "x.parquet")
    assert shard.column_bytes(("x",), 0) == pytest.approx(2e7, rel=0.01)
    assert max(batch.nbytes for batch in read_batches(shard)) < 1.5 * DENSE_BATCH_BYTES


def test_pickles_small_and_reads_from_threads(tmp_path):
    values, path = floats(4000, 16), tmp_path / "x.parquet"
    pq.write_table(pa.table({"x": nested(values)}), path, data_page_size=1 << 12)
    pickled = pickle.dumps(open_shard(path))
    assert len(pickled) < 500
    shard = pickle.loads(pickled)
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda row: read_batches(shard, row, row + 250), range(0, 4000, 250))
    np.testing.assert_array_equal(np.concatenate(list(itertools.chain(*parts))), values)


@pytest.mark.parametrize("write", [write_polars, write_duckdb])
def test_bounds_from_other_writers(tmp_path, write):
    columns = {
        "float": pa.array([-0.5, 0.1], pa.float32()),
        "unsigned": pa.array([1, 2**64 - 1], pa.uint64()),
        "text": pa.array(["z", "é"]),
        "date": pa.array([-3, 9], pa.date32()),
        "moment": pa.array([-3, 9], pa.timestamp("us")),
    }
    long = ["a" * 1000, "b" * 1000]
    write(pa.table({**columns, "long": long}), tmp_path / "x.parquet")
    shard = open_shard(tmp_path / "x.parquet")
    for name, array in columns.items():
        assert shard.bounds((name,), 0).to_pylist() == array.to_pylist()
    low, high = shard.bounds(("long",), 0).to_pylist()
    assert low <= long[0] < long[1] <= high


def test_literal_snappy_blocks_are_not_decompressed(tmp_path, monkeypatch):
    values, path = floats(5000, 384), tmp_path / "x.parquet"
    values[2000:2002] = values[1999]  # a block with copies, between the literal ones
    write_duckdb(pa.table({"x": nested(values)}), path)
    shard, sizes, decompress = open_shard(path), [], pa.decompress
    monkeypatch.setattr(pa, "decompress", lambda *args: sizes.append(args[1]) or decompress(*args))
    np.testing.assert_array_equal(np.concatenate(read_batches(shard)), values)
    assert 0 < sum(sizes) < values.nbytes // 2
    for start, stop in [(1, 2), (700, 2001), (1999, 4999)]:
        found = np.concatenate(read_batches(shard, start, stop))
        np.testing.assert_array_equal(found, values[start:stop])


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("has_preadv", [True, False])
def test_a_page_that_is_only_nearly_like_the_others(tmp_path, monkeypatch, version, has_preadv):
    if not has_preadv:
        monkeypatch.delattr(os, "preadv", raising=False)
        monkeypatch.delattr(os, "pread", raising=False)
    values, offsets, path = floats(4000, 4), np.arange(4001) * 4, tmp_path / "x.parquet"
    offsets[3501] += 1  # the page keeps its sizes, and its levels their length
    array = pa.ListArray.from_arrays(offsets, values.ravel())
    options = {"compression": "none", "use_dictionary": False, "max_rows_per_page": 200}
    pq.write_table(pa.table({"x": array}), path, data_page_version=version, **options)
    shard = open_shard(path)
    np.testing.assert_array_equal(np.concatenate(read_batches(shard, 7, 3333)), values[7:3333])
    assert read_rows(shard) == array.to_pylist()


@pytest.mark.parametrize("has_nulls", [False, True])
def test_a_struct_of_one_large_list_is_read_by_member(tmp_path, has_nulls):
    count, path = 5000, tmp_path / "x.parquet"
    members = [np.arange(count), nested(floats(count, 128), pa.list_(pa.float64())), ["a"] * count]
    mask = pa.array(np.arange(count) == 4900) if has_nulls else None
    array = pa.StructArray.from_arrays(members, ["n", "values", "text"], mask=mask)
    pq.write_table(pa.table({"x": array}), path)
    shard, meter, expected = open_shard(path), Meter(), pq.read_table(path)["x"]
    assert pa.chunked_array(read_batches(shard)) == expected
    cuts = shard.cuts(("x",), 0)
    assert pa.chunked_array(read_batches(shard, cuts[1], count, meter=meter)) == expected[cuts[1] :]
    assert ("pages" in meter.readers) is not has_nulls
