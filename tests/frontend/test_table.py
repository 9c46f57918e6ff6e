import datetime
import decimal
import pickle

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import arrowtensor as at

MIXED = pa.table(
    {
        "id": np.arange(6),
        "score": [0.5, None, 2.5, 3.5, None, 5.5],
        "x": [[0.0, 1.0], [2.0, 3.0], None, [6.0, None], [8.0, 9.0], [10.0, 11.0]],
        "tokens": [[1], [2, 2], [3, 3], [], [5, 5, 5], [6, 6]],
        "lang": pa.array(["en", "fr", "en", None, "de", "en"]).dictionary_encode(),
        "price": [decimal.Decimal(n) / 4 for n in range(6)],
        "tags": pa.array([[("k", n)] for n in range(6)], pa.map_(pa.string(), pa.int64())),
        "out": [{"emb": [n, -n], "a.b": n, "deep": {"n": n}} for n in range(6)],
    },
    metadata={"owner": "tests"},
)


@pytest.fixture(params=["arrow", "lazy", "read", "scan", "scan_ipc", "cached", "pickled"])
def load(request, tmp_path):
    """A pyarrow table as a Table, in each way that one comes about."""

    def make(arrow):
        if request.param in ("arrow", "lazy"):
            return at.Table(arrow).lazy() if request.param == "lazy" else at.from_arrow(arrow)
        if request.param == "scan_ipc":
            with pa.ipc.new_file(tmp_path / "in.arrow", arrow.schema) as writer:
                writer.write_table(arrow, 2)
            return at.scan_ipc(tmp_path / "in.arrow")
        pq.write_table(arrow, tmp_path / "in.parquet", row_group_size=2)
        scan = at.scan_parquet(tmp_path / "in.parquet")
        if request.param == "pickled":
            return pickle.loads(pickle.dumps(scan))
        return {"read": scan.collect, "scan": scan.lazy, "cached": scan.cache}[request.param]()

    return make


def test_it_reads_like_a_frame(load):
    t = load(MIXED)
    assert list(t.keys()) == list(t) == t.schema.names == MIXED.column_names
    assert "id" in t and "nothing" not in t
    assert len(t) == t.num_rows == 6
    assert "6 rows" in repr(t)
    assert list(t.select("x", "id")) == ["x", "id"]
    assert list(t.drop(*MIXED.column_names[2:]).with_columns(y=t["id"])) == ["id", "score", "y"]
    for use in (t.__getitem__, t.select, t.drop, t.is_null, t.ragged, t.drop_nulls):
        with pytest.raises(KeyError, match='did you mean "score"'):
            use("scores")


ROW_OPS = [
    (lambda t: t.filter(t["id"] % 2 == 1), [1, 3, 5]),
    (lambda t: t.filter([True, False] * 3), [0, 2, 4]),
    (lambda t: t.filter(t["id"] > 9), []),
    (lambda t: t.take([5, 0, -1, 2]), [5, 0, 5, 2]),
    (lambda t: t.take([]), []),
    (lambda t: t.take(at.top_k(t["id"], 2).indices), [5, 4]),
    (lambda t: t.slice(1, -2), [1, 2, 3]),
    (lambda t: t.head(100), range(6)),
    (lambda t: t.filter(t["id"] > 1).slice(-3, None).head(2), [3, 4]),
    (lambda t: t.drop_nulls(), [0, 5]),
    (lambda t: t.drop_nulls("x"), [0, 1, 4, 5]),
]


@pytest.mark.parametrize(("op", "rows"), ROW_OPS)
def test_columns_and_metadata_pass_through_row_ops_and_writers(load, op, rows, tmp_path):
    t = load(MIXED)
    result, expected = op(t), [MIXED.to_pylist()[row] for row in rows]
    assert result.is_lazy == t.is_lazy
    at.write_parquet(result, tmp_path / "out.parquet")
    at.write_ipc(result, tmp_path / "out.arrow")
    written = [pq.read_table(tmp_path / "out.parquet"), pa.ipc.open_file(tmp_path / "out.arrow")]
    for arrow in (result.to_arrow(), pa.table(result), written[0], written[1].read_all()):
        assert arrow.to_pylist() == expected
        assert arrow.schema.equals(t.schema)
        assert arrow.schema.metadata[b"owner"] == b"tests"


def test_an_unknown_length_names_collect():
    t = at.Table({"a": [1, 2, 3]}).lazy()
    kept = t.filter(t["a"] > 1)
    assert kept.num_rows is None
    with pytest.raises(TypeError, match="collect"):
        len(kept)
    with pytest.raises(at.ShapeError, match="rows"):
        kept.with_columns(b=t["a"]).collect()


def test_bad_input_raises_at_the_call(load):
    t = load(MIXED)
    for call, error in [
        (lambda: t["tags"], at.DTypeError),
        (lambda: t["price"], at.DTypeError),
        (lambda: t["out"], at.DTypeError),
        (lambda: t["out.nothing"], KeyError),
        (lambda: t["id.nothing"], KeyError),
        (lambda: t[0], at.DTypeError),
        (lambda: t.filter(t["id"]), at.DTypeError),
        (lambda: t.filter([True]), at.ShapeError),
        (lambda: t.take([6]), IndexError),
        (lambda: t.take([[0]]), at.ShapeError),
        (lambda: t.with_columns(y=np.zeros(5)), at.ShapeError),
        (lambda: t.with_columns(y=1), at.ShapeError),
        (lambda: t.fill_null(0), at.DTypeError),
        (lambda: t.fill_null({"id": 0.5}), at.DTypeError),
        (lambda: t.fill_null({"x": np.zeros((2, 2))}), at.ShapeError),
        (lambda: t.padded("tokens", (2, 2)), at.ShapeError),
    ]:
        with pytest.raises(error) as caught:
            call()
        assert isinstance(caught.value, at.ArrowTensorError)


def test_nulls_raise_until_a_remedy_is_chosen(load):
    t = load(MIXED)
    with pytest.raises(at.NullError, match=r'(?s)(?=.*"score")(?=.*row 1)(?=.*fill_null)'):
        at.sum(t["score"]).item()
    assert t.is_null("x").tolist() == [False, False, True, True, False, False]
    row = np.array([-1.0, -2.0])
    filled = t.fill_null({"score": 0, "x": row, "lang": "?"})
    row[:] = 0
    assert filled["score"].tolist() == [0.5, 0, 2.5, 3.5, 0, 5.5]
    assert filled["x"][2:4].tolist() == [[-1, -2], [6, -2]]
    assert filled["lang"].tolist() == ["en", "fr", "en", "?", "de", "en"]
    assert t.drop_nulls("x")["x"].shape[1:] == (2,)
    assert t.filter(t["id"] > 3)["x"].tolist() == [[8, 9], [10, 11]]


def test_times_fill_with_any_spelling(load):
    t = load(pa.table({"t": pa.array([None, 0], pa.timestamp("ns"))}))
    for value in (np.datetime64("2024-01-02", "ns"), datetime.datetime(2024, 1, 2), "2024-01-02"):
        assert t.fill_null({"t": value})["t"].to_numpy()[0] == np.datetime64("2024-01-02")


def test_ragged_rows_raise_until_a_remedy_is_chosen(load):
    t = load(MIXED)
    with pytest.raises(at.ShapeError, match=r"row 1.*ragged.*padded"):
        t["tokens"].collect()
    assert [row.tolist() for row in t.ragged("tokens")] == MIXED["tokens"].to_pylist()
    assert t.head(5).padded("tokens", 2, -1).tolist() == [[1, -1], [2, 2], [3, 3], [-1, -1], [5, 5]]
    pairs = t.filter(at.sum(t.padded("tokens", 3) > 0, axis=1) == 2)
    assert pairs["tokens"].tolist() == [[2, 2], [3, 3], [6, 6]]


def test_a_shape_survives_leading_nulls_and_having_no_rows(load):
    t = load(pa.table({"id": range(5), "x": [None, None, None, [1, 2], [3, 4]]}))
    assert t.fill_null({"x": 0})["x"].tolist() == [[0, 0]] * 3 + [[1, 2], [3, 4]]
    assert t.head(2).fill_null({"x": 0})["x"].tolist() == [[0, 0]] * 2
    assert t.filter(t["id"] < 0).collect()["x"].shape == (0, 2)


def test_dotted_names_reach_into_structs(load):
    t = load(MIXED.append_column("out.deep.n", pa.array([9] * 6)))
    late = t.filter(t["id"] > 3)
    assert late["out.emb"].tolist() == [[4, -4], [5, -5]]
    assert late["out.a.b"].tolist() == [4, 5]
    assert late["out.deep.n"].tolist() == [9, 9]
    assert late.drop("out.deep.n").select("out.deep.n").to_arrow()[0].to_pylist() == [4, 5]


def test_writes_to_a_column_are_never_lost_and_never_leak(load):
    t = load(MIXED.select(["id", "out"]).append_column("name", pa.array(list("abcdef"))))
    before, plan = t.to_arrow(), t["id"].lazy() + 0
    t["id"][0] = 50
    t["id"] += 1
    t["name"][1] = "changed"
    t["out.emb"][2] = 7
    t["out.deep.n"][0] = -1
    expected = before.to_pylist()
    for row, number in zip(expected, [51, 2, 3, 4, 5, 6], strict=True):
        row["id"] = number
    expected[1]["name"] = "changed"
    expected[2]["out"]["emb"] = [7, 7]
    expected[0]["out"]["deep"]["n"] = -1
    for same in (t, t.head(9), t.select(*t), t.lazy(), t.cache(), pickle.loads(pickle.dumps(t))):
        assert same.to_arrow().to_pylist() == expected
        assert same["out.emb"][2].tolist() == [7, 7]
    assert plan.tolist() == before["id"].to_pylist() == MIXED["id"].to_pylist() == list(range(6))


def test_eager_tables_share_a_column_and_outlive_its_close():
    t = at.Table(MIXED)
    narrow = t.select("id")
    with narrow["id"] as ids:
        ids[0] = 9
    assert t["id"][0].item() == narrow["id"][0].item() == 9


def test_columns_come_from_any_library():
    rows = at.TensorList(at.int64, (None,)).push_back([1]).push_back([2, 3])
    t = at.Table(
        {"a": [1, 2], "b": pl.Series([1, None]), "c": pd.Series(["x", "y"]), "d": rows}
        | {"e": pa.chunked_array([[1], [2]]), "f": pl.Series([{"n": 1}, {"n": 2}])}
    )
    assert t.is_null("b").tolist() == [False, True]
    assert [t[name].tolist() for name in ("c", "e", "f.n")] == [["x", "y"], [1, 2], [1, 2]]
    assert t.ragged("d")[1].tolist() == [2, 3]
    for frame in (pl.DataFrame({"a": [1]}), pd.DataFrame({"a": [1]}), duckdb.sql("select 1 a")):
        assert at.Table(frame)["a"].tolist() == at.from_arrow(frame)["a"].tolist() == [1]


def test_polars_duckdb_and_pandas_take_a_table(load):
    t = load(MIXED.select(["id", "lang"]))
    t = t.with_columns(x=at.stack([t["id"], -t["id"]], axis=1)).filter(t["id"] > 3)
    expected = [[4, -4], [5, -5]]
    assert pl.DataFrame(t)["x"].to_list() == expected
    assert [list(x) for (x,) in duckdb.sql("select x from t").fetchall()] == expected
    assert [x.tolist() for x in t.to_pandas()["x"]] == expected


def test_pandas_metadata_follows_the_rows_and_forgets_replaced_types(load):
    frame = pd.DataFrame(
        {"n": pd.array([1, None, 3], "Int64"), "s": pd.array(list("abc"), "string")}
    )
    plain, named = load(pa.table(frame)).collect(), frame.set_axis(pd.Index([7, 8, 9], name="key"))
    pd.testing.assert_frame_equal(plain.to_pandas(), frame)
    pd.testing.assert_frame_equal(plain.slice(1, 3).to_pandas(), frame[1:].reset_index(drop=True))
    t = load(pa.table(named))
    pd.testing.assert_frame_equal(t.filter(t["key"] > 7).to_pandas(), named[1:])
    pd.testing.assert_frame_equal(t.select("n").to_pandas(), frame[["n"]])
    replaced = t.with_columns(n=[0.5, 1.5, 2.5], s=[1, 2, 3], key=[0, 1, 2]).to_pandas()
    assert replaced.to_dict("list") == {"n": [0.5, 1.5, 2.5], "s": [1, 2, 3]}


def test_a_spilled_table_filters_and_takes_within_the_limit(tmp_path):
    count = 40_000
    x = pa.FixedSizeListArray.from_arrays(np.arange(count * 128, dtype=np.float32), 128)
    text = [f"{n:0100}" for n in range(count)]
    pq.write_table(pa.table({"id": range(count), "x": x, "text": text}), tmp_path / "t.parquet")
    before = pa.total_allocated_bytes()
    with at.options(memory_limit="8MB"):
        t = at.scan_parquet(tmp_path / "t.parquet").cache()
        (tmp_path / "t.parquet").unlink()
        assert pa.total_allocated_bytes() - before < 4e6
        assert t.take([count - 1, 3])["text"].tolist() == [text[-1], text[3]]
        assert at.max(t.filter(t["id"] % 2 == 0)["x"]).item() == (count - 1) * 128 - 1
        at.write_parquet(t.take(np.arange(count)[::-1]), tmp_path / "out.parquet")
    assert at.read_parquet(tmp_path / "out.parquet")["text"].tolist() == text[::-1]


@pytest.mark.parametrize("make", [dict, pa.table])
@pytest.mark.parametrize("is_lazy", [False, True])
def test_closing_a_column_keeps_its_writes(make, is_lazy):
    table = at.Table(make({"x": np.arange(3)}))
    table = table.lazy() if is_lazy else table
    for row in range(2):
        with table["x"] as x:
            x[row] = 7
        x.close()
    assert table.to_arrow()["x"].to_pylist() == table["x"].tolist() == [7, 7, 2]


@pytest.mark.parametrize("make", [dict, pa.table])
@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.parametrize("values", [[0, 1, 2, 3], ["a", "b", "c", "d"]])
def test_a_slice_and_its_table_are_written_apart(make, is_lazy, values):
    a, b, c, d = values
    table = at.Table(make({"x": np.array(values)}))
    table = table.lazy() if is_lazy else table
    head, middle = table.head(2), table.slice(1, 3)
    head["x"][0] = d
    table["x"][1] = c
    assert head["x"].tolist() == [d, b]
    assert middle["x"].tolist() == [b, c]
    assert table["x"].tolist() == [a, c, c, d]


def test_a_slice_copies_nothing():
    values = np.arange(6)
    assert at.Table({"x": values}).slice(2)["x"].buffer.address == values[2:].ctypes.data


@pytest.mark.parametrize("format", ["parquet", "ipc"])
@pytest.mark.parametrize("rows", [[["a", "é"], [], [""]], [[b"\0"], [b"", b"b"], []]])
def test_ragged_text(tmp_path, format, rows):
    write, scan = getattr(at, f"write_{format}"), getattr(at, f"scan_{format}")
    table = at.Table(pa.table({"x": rows}))
    write(table.with_columns(y=table.ragged("x")), tmp_path / "t")
    table, empty = scan(tmp_path / "t"), rows[0][0][:0]
    for name in "xy":
        assert [row.tolist() for row in table.ragged(name)] == rows
        assert table.padded(name, 2).tolist() == [[*row, empty, empty][:2] for row in rows]


def nested_fixed_lists(dtype, has_null):
    """Twelve rows of 2 x 3 x 2, with an offset at every level."""
    array = pa.array((np.arange(400) % 97 * (np.arange(400) % 3)).astype(dtype))
    for size, count in [(2, 120), (3, 36), (2, 14)]:
        mask = pa.array(np.arange(count) == 6) if has_null and count == 14 else None
        array = pa.FixedSizeListArray.from_arrays(array[5 : 5 + size * count], size, mask=mask)
    return array[2:]


@pytest.mark.parametrize("dtype", ["f8", "u1", "?"])
@pytest.mark.parametrize("has_null", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda rows: rows,
        lambda rows: pa.StructArray.from_arrays([rows], ["a"]),
        lambda rows: pa.ListArray.from_arrays(np.arange(13, dtype="i4"), rows),
        lambda rows: pa.ListViewArray.from_arrays(np.arange(12, dtype="i4"), [1] * 12, rows),
        lambda rows: pa.ExtensionArray.from_storage(pa.opaque(rows.type, "a", "b"), rows),
    ],
)
def test_rows_are_chosen_from_a_slice_of_nested_fixed_lists(dtype, has_null, wrap):
    column = wrap(nested_fixed_lists(dtype, has_null))
    rows, table = column.to_pylist()[3:], at.Table(pa.table({"x": column})).slice(3)
    for source in (table, table.lazy()):
        assert source.filter(np.arange(9) % 2 == 1).to_arrow()["x"].to_pylist() == rows[1::2]
        assert source.take([8, 0]).to_arrow()["x"].to_pylist() == [rows[8], rows[0]]
