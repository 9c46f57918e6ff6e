import json
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra import numpy as hnp

import arrowtensor as at

FILES = Path(__file__).parents[1] / "data" / "files"
CASES = json.loads((FILES / "manifest.json").read_text(encoding="utf-8"))
FORMATS = ["parquet", "ipc"]


def function(verb, format):
    return getattr(at, f"{verb}_{format}")


def check_case(case, folder, verb):
    path, names = folder / case["path"], case.get("columns") or [case.get("column")]
    if case["kind"] == "error":
        with pytest.raises(at.ArrowTensorError, match=path.name):
            table = function(verb, case["format"])(path)
            at.collect(table, *(table[name] for name in names if name))
        return
    table, expected = function(verb, case["format"])(path), np.load(folder / case["expect"])
    if "order_by" in case:
        table = table.take(np.argsort(table[case["order_by"]].to_numpy()))

    def values_of(table):
        tensors = [table[name] for name in names]
        return (at.stack(tensors, axis=1) if "columns" in case else tensors[0]).to_numpy()

    if case["kind"] == "ragged":
        with pytest.raises(at.ShapeError, match="ragged"):
            values_of(table)
        rows = table.ragged(names[0])
        assert len(rows) == len(expected)
        for number, row in enumerate(rows):
            np.testing.assert_array_equal(row.to_numpy(), expected[f"row{number}"], strict=True)
        return
    values = expected["values"]
    if case["kind"] == "nulls":
        with pytest.raises(at.NullError, match=path.name):
            values_of(table)
        null = expected["mask"].reshape(len(values), -1).any(axis=1)
        assert np.any([table.is_null(name) for name in names], axis=0).tolist() == null.tolist()
        np.testing.assert_array_equal(values_of(table.drop_nulls(*names)), values[~null])
        table = table.fill_null(dict.fromkeys(names, 7))
        values = np.where(expected["mask"], values.dtype.type(7), values)
    np.testing.assert_array_equal(values_of(table), values, strict=values.dtype.kind != "U")


@pytest.mark.parametrize("verb", ["scan", "read"])
@pytest.mark.parametrize("case", CASES, ids=[case["path"] for case in CASES])
def test_each_producers_file(case, verb):
    check_case(case, FILES, verb)


def lists(values):
    return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


WRITERS = {
    "pyarrow": lambda docs, path: pq.write_table(docs, path, row_group_size=700),
    "polars": lambda docs, path: pl.from_arrow(docs).write_parquet(path, row_group_size=700),
    "duckdb": lambda docs, path: duckdb.from_arrow(docs).write_parquet(str(path)),
}


@pytest.mark.parametrize("verb", ["scan", "read"])
@pytest.mark.parametrize("writer", WRITERS)
def test_the_main_job(tmp_path, writer, verb):
    random = np.random.default_rng(0)
    vectors, queries = random.normal(3, 2, (3000, 24)).astype("f4"), random.random((4, 24), "f4")
    year, lang = random.integers(2020, 2027, 3000), random.choice(["en", "fr"], 3000)
    source = {"id": np.arange(3000), "year": year, "lang": lang, "embedding": lists(vectors)}
    WRITERS[writer](pa.table(source), tmp_path / "in.parquet")

    docs = function(verb, "parquet")(tmp_path / "in.parquet")
    docs = docs.filter((docs["year"] >= 2024) & (docs["lang"] == "en"))
    x = docs["embedding"]
    z = (x - at.mean(x, axis=0)) / at.std(x, axis=0)
    at.write_parquet(docs.with_columns(z=z), tmp_path / "out.parquet")
    best = at.top_k(z @ queries.T, 10, axis=0)
    ids, scores = at.collect(docs["id"][best.indices], best.values)

    rows = np.flatnonzero((year >= 2024) & (lang == "en"))
    kept = vectors[rows].astype(np.float64)
    exact = (kept - kept.mean(axis=0)) / kept.std(axis=0)
    order = np.argsort(-exact @ queries.T, axis=0)[:10]
    assert ids.tolist() == rows[order].tolist()
    np.testing.assert_allclose(scores, np.take_along_axis(exact @ queries.T, order, 0), rtol=1e-4)
    out = str(tmp_path / "out.parquet")
    for arrow in (pq.read_table(out), pl.read_parquet(out), duckdb.read_parquet(out)):
        np.testing.assert_allclose(pa.table(arrow)["z"].to_pylist(), exact, atol=1e-5)


NUMBERS = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16"
TIMES = st.sampled_from(["M8[D]", "M8[s]", "M8[ms]", "M8[us]", "M8[ns]"])


@st.composite
def tensor_makers(draw):
    """A function that draws tensors of one dtype, in any shape."""
    kind = draw(st.sampled_from([*NUMBERS.split(), "time", "string", "binary"]))
    unit = draw(TIMES)

    def make(draw, shape):
        if kind == "time":
            counts = draw(hnp.arrays("i8", shape, elements=st.integers(-99_999, 99_999)))
            return at.asarray(counts.astype(unit))
        if kind in ("string", "binary"):
            items = st.text(max_size=4) if kind == "string" else st.binary(max_size=4)
            return at.asarray(
                draw(hnp.arrays(object, shape, elements=items)), dtype=getattr(at, kind)
            )
        return at.asarray(draw(hnp.arrays(kind, shape)))

    return make


def assert_same(found, expected):
    found = found.collect()
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert found.buffer.to_pybytes() == expected.buffer.to_pybytes()


@settings(max_examples=settings().max_examples // 2)
@given(st.data(), tensor_makers(), st.sampled_from(FORMATS), st.sampled_from(["scan", "read"]))
def test_every_tensor_and_list_round_trips(tmp_path_factory, data, make, format, verb):
    shape = data.draw(hnp.array_shapes(max_dims=4, min_side=0, max_side=4))
    x = make(data.draw, shape)
    x = data.draw(st.sampled_from([x, x[::-1], at.permute_dims(x, (0, *range(x.ndim)[:0:-1]))]))
    rank = len(shape) - 1
    shapes = hnp.array_shapes(min_dims=rank, max_dims=rank, min_side=0, max_side=3)
    rows = at.TensorList(x.dtype, (None,) * rank)
    for _ in range(len(x)):
        rows = rows.push_back(make(data.draw, data.draw(shapes)))
    folder = tmp_path_factory.mktemp("trip")
    path = data.draw(st.sampled_from([f"{folder}/t", f"{folder}/t/"]))
    compression = data.draw(st.sampled_from(["auto", None, "zstd", "lz4"]))
    columns = {"x": x.lazy() if data.draw(st.booleans()) else x, "rows": rows}
    function("write", format)(columns, path, compression=compression)
    function("write", format)(function(verb, format)(path), path, mode="overwrite")

    table = function(verb, format)(path)
    assert_same(table["x"], x)
    for found, expected in zip(table.ragged("rows"), rows, strict=True):
        assert_same(found, expected)


@pytest.mark.parametrize("format", FORMATS)
def test_a_loop_may_reuse_its_buffer(tmp_path, format):
    def loop():
        buffer = np.empty((3, 2))
        for step in range(4):
            buffer[:] = step
            columns = {"x": buffer, "step": [step] * 3}
            yield at.Table(columns).select("step", "x").lazy() if step == 2 else columns

    function("write", format)(loop(), tmp_path / "t")
    table = function("read", format)(tmp_path / "t")
    assert table["x"][:, 0].tolist() == table["step"].tolist() == np.repeat(range(4), 3).tolist()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("data", "error"),
    [
        ([{"a": [1]}, {"a": [1.5]}], at.DTypeError),
        ([{"a": [1]}, {"b": [1]}], at.DTypeError),
        ([{"a": [1]}, {"a": pa.array([None, 1])}], at.NullError),
        ([], ValueError),
        ({}, at.ShapeError),
        (at.ones(3), at.DTypeError),
        (np.ones((3, 2)), at.DTypeError),
        ("swapped.parquet", at.DTypeError),
    ],
)
def test_a_refused_write_keeps_the_old_file(tmp_path, format, data, error):
    function("write", format)({"a": [7]}, tmp_path / "t")
    with pytest.raises(error):
        function("write", format)(data, tmp_path / "t")
    assert function("read", format)(tmp_path / "t")["a"].tolist() == [7]
    assert [path.name for path in tmp_path.iterdir()] == ["t"]


def test_a_reader_with_no_batches_writes_its_schema(tmp_path):
    schema = pa.schema({"a": pa.int8()})
    at.write_parquet(pa.RecordBatchReader.from_batches(schema, []), tmp_path / "t")
    assert at.read_parquet(tmp_path / "t").schema == schema


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", ["t", "t/"])
def test_writing_onto_what_is_scanned(tmp_path, format, name):
    path = f"{tmp_path}/{name}"
    function("write", format)({"a": np.arange(5000.0)}, path)
    table, old = function("scan", format)(path), function("read", format)(path)
    with at.options(block_bytes=1000):
        centred = table.with_columns(a=table["a"] - at.mean(table["a"]))
        function("write", format)(centred, path, mode="overwrite")
    assert function("read", format)(path)["a"].tolist() == (old["a"] - 2499.5).tolist()
    with pytest.raises(at.FileError, match="scan"):
        table.collect()


def test_a_struct_path_reads_only_its_leaf(tmp_path):
    wide = lists(np.random.default_rng(0).random((1000, 100)))
    out = pa.StructArray.from_arrays([wide, pa.array(np.arange(1000))], ["wide", "n"])
    pq.write_table(pa.table({"out": out}), tmp_path / "t.parquet")
    table = at.scan_parquet(tmp_path / "t.parquet")
    report = at.profile(at.sum(table.filter(table["out.n"] < 10).head(5)["out.n"]))
    assert report.results[0].item() == 10
    assert report.bytes_read < wide.nbytes / 20
    assert list(at.read_parquet(tmp_path / "t.parquet", ["out.n"])) == ["out.n"]


def test_ipc_is_written_as_one_batch_and_read_with_no_memory(tmp_path):
    x = np.arange(4_000_000, dtype=np.float32).reshape(-1, 4, 10)
    with at.options(memory_limit="4MB"):
        at.write_ipc({"x": x, "odd": x[:, 0, 0] % 2 == 1}, tmp_path / "t.arrow")
        before = pa.total_allocated_bytes()
        mapped = at.read_ipc(tmp_path / "t.arrow")["x"]
        collected = at.scan_ipc(tmp_path / "t.arrow").collect()["x"]
    assert pa.total_allocated_bytes() - before < 100_000
    assert pa.ipc.open_file(tmp_path / "t.arrow").num_record_batches == 1
    mapped[0] = -1
    np.testing.assert_array_equal(collected, x)


def test_a_vector_column_is_held_once(tmp_path):
    x = np.random.default_rng(0).random((6000, 256), np.float32)
    for number, part in enumerate(np.split(x, 3)):
        at.write_parquet({"x": part}, tmp_path / f"{number}.parquet")
    before = pa.total_allocated_bytes()
    table = at.read_parquet(tmp_path)
    found = table["x"].to_numpy()
    assert pa.total_allocated_bytes() - before < 1.1 * x.nbytes
    np.testing.assert_array_equal(found, x)


def test_an_eager_error_names_the_file_and_row(tmp_path):
    for number, width in enumerate([2, 2, 3]):
        pq.write_table(pa.table({"x": [[1.0] * width] * 4}), tmp_path / f"{number}.parquet")
    table = at.read_parquet(tmp_path)
    assert table.head(8)["x"].shape == (8, 2)
    with pytest.raises(at.ShapeError, match=r"(?=.*2\.parquet)(?=.*row 1\b)"):
        table.take([0, 9])["x"]
    with pytest.raises(at.ShapeError, match=r"(?=.*1\.parquet)(?=.*row 2\b)"):
        table.take([9, 6])["x"]


@pytest.mark.parametrize("format", FORMATS)
def test_a_wide_table(tmp_path, format):
    values = np.arange(600.0).reshape(4, 150)
    function("write", format)({f"c{n}": values[:, n] for n in range(150)}, tmp_path / "t")
    table = function("scan", format)(tmp_path / "t")
    table = table.filter(table["c0"] >= 0).drop_nulls()
    np.testing.assert_array_equal(at.stack([table[name] for name in table], axis=1), values)
    assert "110 more columns" in repr(table)
