"""What is written reads back the same, in pyarrow, pandas, Polars and DuckDB."""

import datetime
import decimal
from unittest import mock

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings, strategies as st

from arrowtensor.io.parquet.thrift import read_struct
from arrowtensor.io.parquet.thrift_encoder import Int32, encode_struct
from arrowtensor.io.write import pages
from arrowtensor.memory import options
from arrowtensor.memory.errors import DTypeError, FileError
from tests.io.write.support import FORMATS, load, numbered, save

DTYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
CODECS = ["auto", "none", "snappy", "zstd", "lz4", "gzip", "brotli"]


@st.composite
def vector_columns(draw, rows):
    """A field and its array: mostly dense, sometimes with a null or a short row."""
    dtype = np.dtype(draw(st.sampled_from(DTYPES)))
    width = draw(st.sampled_from([1, 2, 3, 8, 40, 41, 130]))
    layout = draw(st.sampled_from(["fixed", "list", "large", "tensor"]))
    flaw = draw(st.sampled_from([None, None, None, "null row", "null element", "short row"]))
    if layout == "tensor":
        flaw = None
    random = np.random.default_rng(draw(st.integers(0, 99)))
    count = (rows + 1) * width
    if dtype.kind == "f":
        numbers = random.normal(size=count + 1).astype(dtype)
    else:
        numbers = np.frombuffer(random.bytes((count + 1) * dtype.itemsize), dtype)
    null_elements = np.arange(count + 1) == count if flaw == "null element" else None
    # Both the values and the rows start at an offset.
    values = pa.array(numbers, mask=null_elements).slice(1)
    mask = pa.array(np.arange(rows + 1) == rows) if flaw == "null row" else None
    element = pa.field("element", values.type, flaw is not None or draw(st.booleans()))
    if layout == "tensor":
        storage = pa.FixedSizeListArray.from_arrays(values, width)
        array = pa.fixed_shape_tensor(values.type, [width, 1]).wrap_array(storage)
    elif layout == "fixed":
        array = pa.FixedSizeListArray.from_arrays(values, type=pa.list_(element, width), mask=mask)
    else:
        offsets = np.arange(rows + 2) * width
        offsets[-1] -= {"short row": 1, "null row": width}.get(flaw, 0)
        make, type = pa.ListArray, pa.list_(element)
        if layout == "large":
            make, type = pa.LargeListArray, pa.large_list(element)
        array = make.from_arrays(offsets, values, type=type, mask=mask)
    return array.slice(1), flaw is not None or draw(st.booleans())


@st.composite
def tables(draw):
    rows = draw(st.integers(1, 120))
    columns = [
        *draw(st.lists(vector_columns(rows), min_size=1, max_size=3)),
        (pa.array(range(rows)), False),
        (pa.array([{"a": i, "b": [str(i)] * (i % 3)} for i in range(2, rows + 2)]), True),
    ]
    columns = draw(st.permutations(columns))
    fields = [pa.field(f"c.{i}", a.type, nullable) for i, (a, nullable) in enumerate(columns)]
    return pa.table([array for array, _ in columns], schema=pa.schema(fields))


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(
    tables(),
    st.sampled_from(CODECS),
    st.integers(1, 150),
    st.sampled_from([1 << 17, 1 << 30]),
    st.sampled_from([100, 3000, 1 << 20]),
)
def test_four_readers_agree(tmp_path_factory, table, codec, batch_rows, memory_limit, page_bytes):
    path = tmp_path_factory.mktemp("readers") / "t.parquet"
    with mock.patch.object(pages, "PAGE_BYTES", page_bytes):
        batches = table.to_batches(batch_rows)
        save(table, path, batches=batches, compression=codec, memory_limit=memory_limit)
    expected = table.to_pylist()
    assert pl.read_parquet(path).to_arrow().to_pylist() == expected
    assert duckdb.read_parquet(str(path)).to_arrow_table().to_pylist() == expected
    has_null_rows = any(column.null_count for column in table.columns)
    # Before version 26, pyarrow cannot read a null row of a fixed-size list.
    if not has_null_rows or int(pa.__version__.split(".")[0]) >= 26:
        assert load(path).equals(table)
        assert pa.table(pd.read_parquet(path, dtype_backend="pyarrow")).to_pylist() == expected


def other_columns():
    rows = [1, None, 3] * 700
    text = [None if row is None else "a long enough string" * row for row in rows]

    def each(make, type):
        return pa.array([None if row is None else make(row) for row in rows], type)

    views = pa.struct([("s", pa.string_view()), ("b", pa.list_(pa.binary_view()))])
    columns = {
        "map": each(lambda n: [("k", n)], pa.map_(pa.string(), pa.int8())),
        "decimal": each(decimal.Decimal, pa.decimal128(9, 2)),
        "struct": each(lambda n: {"a": n, "b": {"c": [n / 2]}}, None),
        "null": pa.nulls(len(rows)),
        "view": pa.array(text, pa.string_view()),
        "views": each(lambda n: {"s": "x" * 9 * n, "b": [b"y" * n]}, views),
        "list_view": each(lambda n: [n] * n, pa.list_view(pa.int8())),
        "nested": each(lambda n: [[n, n], [n, n]], None),
        "bools": pa.array([[True, False]] * len(rows), pa.list_(pa.bool_(), 2)),
        "no_width": pa.array([[]] * len(rows), pa.list_(pa.float32(), 0)),
        "time": each(lambda n: datetime.datetime(2020, n, 1), pa.timestamp("ns", "Asia/Tokyo")),
        "uuid": each(lambda n: bytes([n]) * 16, pa.binary(16)).cast(pa.uuid()),
        "x": numbered(0, len(rows))["x"],
    }
    fields = [pa.field(name, array.type, metadata={"of": name}) for name, array in columns.items()]
    return pa.table(list(columns.values()), schema=pa.schema(fields, metadata={"k": "é"}))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("batch_rows", [7, 5000])
def test_other_columns_and_metadata_pass_through(tmp_path, format, batch_rows):
    table = other_columns()
    save(table, tmp_path / "t", format, batches=table.to_batches(batch_rows))
    back = load(tmp_path / "t", format)
    assert back.equals(table)
    assert back.schema.metadata == table.schema.metadata
    assert [f.metadata for f in back.schema] == [f.metadata for f in table.schema]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("memory_limit", [1000, 1 << 30])
def test_dictionaries_may_differ_between_batches(tmp_path, format, memory_limit):
    words = [[f"w{i + j}" for j in range(5)] * 4 + [None] for i in range(0, 30, 3)]
    columns = [pa.array(some).dictionary_encode() for some in words]
    batches = [
        pa.record_batch({"d": column, "s": pa.StructArray.from_arrays([column], ["d"])})
        for column in columns
    ]
    table = pa.Table.from_batches(batches)
    save(table, tmp_path / "t", format, memory_limit)
    back = load(tmp_path / "t", format)
    assert back.schema == table.schema
    assert back.to_pylist() == table.to_pylist()
    read = pl.read_parquet if format == "parquet" else pl.read_ipc
    assert read(tmp_path / "t").to_dicts() == table.to_pylist()


@pytest.mark.parametrize("format", FORMATS)
def test_extension_metadata_is_never_deserialized(tmp_path, format):
    class Watched(pa.ExtensionType):
        def __arrow_ext_serialize__(self):
            return b"not json"

        @classmethod
        def __arrow_ext_deserialize__(cls, storage_type, serialized):
            calls.append(serialized)
            return cls(storage_type, "test.watched")

    calls = []
    tags = {"ARROW:extension:name": "test.watched", "ARROW:extension:metadata": "from a file"}
    words = pa.array(["a", "b"] * 50).dictionary_encode()
    tensors = pa.fixed_shape_tensor(pa.float32(), [8, 8]).wrap_array(numbered(0, 100)["x"])
    table = pa.table({"words": words, "tensors": tensors})
    table = table.append_column(pa.field("tagged", pa.int64(), metadata=tags), [range(100)])
    pa.register_extension_type(Watched(pa.int64(), "test.watched"))
    try:
        for _ in range(2):
            save(table, tmp_path, format, 1 << 16, table.to_batches(7), mode="append")
    finally:
        pa.unregister_extension_type("test.watched")
    assert b"from a file" not in calls
    for part in tmp_path.iterdir():
        assert load(part, format).to_pylist() == table.to_pylist()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("type", [pa.string(), pa.string_view()])
def test_dictionaries_with_nulls_and_views(tmp_path, format, type):
    chunks = [
        pa.DictionaryArray.from_arrays([2, 1, None, 0], pa.array([word, None, "c"], type))
        for word in "ab"
    ]
    table = pa.table({"d": pa.chunked_array(chunks)})
    save(table, tmp_path / "t", format)
    assert load(tmp_path / "t", format).to_pylist() == table.to_pylist()


def test_a_row_group_holds_no_more_categories_than_its_indices_can(tmp_path):
    indices = pa.array(range(100), pa.int8())
    chunks = [
        pa.DictionaryArray.from_arrays(indices, [f"{word}{i}" for i in range(100)])
        for word in "aab"
    ]
    table = pa.table({"d": pa.chunked_array(chunks)})
    save(table, tmp_path / "t")
    assert pq.read_metadata(tmp_path / "t").num_row_groups == 2
    assert load(tmp_path / "t").to_pylist() == table.to_pylist()
    with pytest.raises(FileError, match="larger index type"):
        save(table, tmp_path / "t", "ipc")


def test_a_large_shared_dictionary_does_not_shrink_row_groups(tmp_path):
    words = pa.array([f"{i:100}" for i in range(2000)])
    table = pa.table({"d": pa.DictionaryArray.from_arrays(pa.array(range(2000)), words)})
    save(table, tmp_path / "t", memory_limit=1 << 20, batches=table.to_batches(100))
    assert pq.read_metadata(tmp_path / "t").num_row_groups == 1


@pytest.mark.parametrize("format", FORMATS)
def test_slices_of_views_store_only_their_own_data(tmp_path, format):
    text = pa.array([f"{i:100}" for i in range(2000)], pa.string_view())
    table = pa.table({"text": text, "lists": pa.ListArray.from_arrays(range(2001), text)})
    save(table, tmp_path / "t", format, 1 << 24, table.to_batches(50))
    assert load(tmp_path / "t", format).equals(table)
    assert load(tmp_path / "t", format)["text"].num_chunks == 1
    assert (tmp_path / "t").stat().st_size < 500_000


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("batch_count", [0, 2])
def test_no_rows_give_a_file_with_the_schema(tmp_path, format, batch_count):
    table = numbered(0, 3)
    save(table, tmp_path / "t", format, batches=[table.to_batches()[0][:0]] * batch_count)
    assert load(tmp_path / "t", format).equals(table.slice(0, 0))
    read = pl.read_parquet if format == "parquet" else pl.read_ipc
    assert read(tmp_path / "t").shape == (0, 2)


@pytest.mark.parametrize("format", FORMATS)
def test_bytes_do_not_depend_on_threads(tmp_path, format):
    table = numbered(0, 5000)
    for threads in (1, 4):
        with options.override({"threads": threads}):
            save(table, tmp_path / str(threads), format, 1 << 20, table.to_batches(37))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "4").read_bytes()
    assert load(tmp_path / "4", format).equals(table)


def test_row_groups_are_sized_in_bytes(tmp_path):
    save(numbered(0, 5000), tmp_path / "t", memory_limit=1 << 20)
    metadata = pq.read_metadata(tmp_path / "t")
    sizes = [metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups - 1)]
    assert len(sizes) > 10
    assert all(60_000 < size < 70_000 for size in sizes)


@pytest.mark.parametrize("format", FORMATS)
def test_buffering_stays_within_a_quarter_of_the_limit(tmp_path, format):
    limit, held = 8 << 20, []

    def fresh_batches():
        batch = numbered(0, 200).to_batches()[0]
        before = pa.total_allocated_bytes()
        for _ in range(200):
            held.append(pa.total_allocated_bytes() - before)
            yield batch.take(pa.array(range(200)))

    with options.override({"threads": 4}):
        save(numbered(0, 0), tmp_path / "t", format, limit, fresh_batches())
    assert limit // 32 < max(held) < limit // 4 * 1.2


def test_defaults_suit_each_column(tmp_path):
    ragged = pa.array([[0.5] * (i % 3) for i in range(100)])
    save(numbered(0, 100).append_column("ragged", ragged), tmp_path / "t")
    ids, *tensors = map(pq.read_metadata(tmp_path / "t").row_group(0).column, range(3))
    assert (ids.compression, ids.statistics.min, ids.statistics.max) == ("SNAPPY", 0, 99)
    for column in tensors:
        assert column.compression == "UNCOMPRESSED"
        assert not column.has_dictionary_page
        assert column.statistics is None or not column.statistics.has_min_max


def test_dense_values_lie_aligned_in_the_file(tmp_path):
    table = numbered(0, 10_000)
    save(table, tmp_path / "t", batches=table.to_batches(999))
    data = (tmp_path / "t").read_bytes()
    at, values = pq.read_metadata(tmp_path / "t").row_group(0).column(1).data_page_offset, b""
    for _ in range(3):
        header, at = read_struct(data, at)
        start, at = at + header[8][5] + header[8][6], at + header[3]
        assert start % 8 == 0
        values += data[start:at]
    assert values == table["x"].chunk(0).values.to_numpy().tobytes()


def test_bytes_stay_one_byte_each(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, 200_000, dtype=np.uint8)
    table = pa.table({"image": pa.FixedSizeListArray.from_arrays(pa.array(pixels), 1000)})
    save(table, tmp_path / "t")
    assert (tmp_path / "t").stat().st_size < 205_000


@pytest.mark.parametrize("codec", ["auto", None, "zstd", "LZ4"])
def test_ipc_merges_small_batches_into_one(tmp_path, codec):
    table = numbered(0, 3000)
    save(table, tmp_path / "t", "ipc", batches=table.to_batches(3), compression=codec)
    assert pa.ipc.open_file(tmp_path / "t").num_record_batches == 1
    assert pd.read_feather(tmp_path / "t")["id"].tolist() == list(range(3000))
    assert ((tmp_path / "t").stat().st_size > table.nbytes) == (codec in ("auto", None))


def test_a_batch_with_other_columns_is_refused(tmp_path):
    with pytest.raises(DTypeError, match=r"id: int64.*same columns"):
        save(numbered(0, 1), tmp_path / "t", batches=[pa.record_batch({"id": [1]})])
    assert not list(tmp_path.iterdir())


def test_a_type_that_parquet_lacks_is_refused_before_any_batch(tmp_path):
    table = pa.table({"gap": pa.array([None], pa.month_day_nano_interval())})
    with pytest.raises(FileError, match="month_day_nano_interval"):
        save(table, tmp_path / "t", batches=iter(pytest.fail, None))


def test_thrift_round_trip():
    fields = {1: Int32(-7), 2: True, 3: [b"a"] * 20, 40: {1: -(1 << 63), 2: False}, 41: []}
    encoded = encode_struct(fields)
    assert read_struct(encoded) == (fields, len(encoded))
