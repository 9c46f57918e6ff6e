"""Many files as one table: unified types, hive partitions, and what a planner asks of a column."""

import datetime
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from arrowtensor.graph.source import Meter
from arrowtensor.io.dataset import open_dataset
from arrowtensor.memory.columns import RawColumn, declared, decode, first_shape, null_rows
from arrowtensor.memory.errors import ColumnError, DTypeError, FileError, NullError, ShapeError


@pytest.fixture(params=["parquet", "ipc"])
def scan(request, tmp_path):
    """Writes tables, given in order or by folder, and opens them as a dataset."""

    def write(*tables, **by_folder):
        for number, (folder, table) in enumerate([*(("", t) for t in tables), *by_folder.items()]):
            table, path = pa.table(table), tmp_path / folder / f"part-{number}.{request.param}"
            path.parent.mkdir(parents=True, exist_ok=True)
            if request.param == "parquet":
                pq.write_table(table, path, row_group_size=2)
            else:
                with pa.ipc.new_file(path, table.schema) as writer:
                    writer.write_table(table, 2)
        return open_dataset(tmp_path, request.param)

    return write


def read(dataset, *path, rows=None):
    source = dataset.column(path)
    column = RawColumn.concat(source.read(*(rows or (0, dataset.num_rows)), Meter()))
    array = column.to_arrow()
    array.validate(full=True)
    assert array.type == source.dtype.field.type
    return column


def dense(column):
    return decode(column, declared(column.dtype)[0], first_shape(column))


def tensors(values, permutation=None):
    type_ = pa.fixed_shape_tensor(
        pa.from_numpy_dtype(values.dtype), values.shape[1:], permutation=permutation
    )
    return type_.wrap_array(pa.FixedSizeListArray.from_arrays(values.ravel(), values[0].size))


@pytest.mark.parametrize(
    ("first", "second", "common"),
    [
        (pa.float32(), pa.float64(), pa.float64()),
        (pa.uint8(), pa.int8(), pa.int16()),
        (pa.int32(), pa.float32(), pa.float64()),
        (pa.int64(), pa.float64(), None),
        (pa.int64(), pa.uint64(), None),
        (pa.int8(), pa.string(), None),
        (pa.string(), pa.dictionary(pa.int32(), pa.string()), pa.string()),
        (pa.timestamp("ms"), pa.timestamp("us"), pa.timestamp("us")),
        (pa.timestamp("ms"), pa.timestamp("ms", "UTC"), None),
        (pa.decimal128(21, 0), pa.decimal128(22, 3), pa.decimal128(24, 3)),
    ],
    ids=str,
)
def test_types_promote_without_loss_or_fail_when_used(scan, first, second, common):
    values = [
        pa.array(["1"]).cast(t) if pa.types.is_dictionary(t) else pa.array([1]).cast(t)
        for t in (first, second)
    ]
    dataset = scan({"x": values[0], "id": [0]}, {"id": [1], "x": values[1]})
    assert dense(read(dataset, "id")).tolist() == [0, 1]
    if common:
        assert dataset.schema.field("x").type == common
        assert read(dataset, "x").to_arrow().to_pylist() == [v[0].as_py() for v in values]
        return
    source = pickle.loads(pickle.dumps(dataset.column(("x",))))
    for use in (lambda: declared(source.dtype), lambda: list(source.read(0, 1, Meter()))):
        with pytest.raises(DTypeError, match=r"part-0.*part-1"):
            use()


@pytest.mark.parametrize("count", [2, 3, 4])
def test_shards_may_lay_out_one_shape_differently(scan, count):
    x = np.arange(48).reshape(2, 2, 3, 4)
    layouts = [
        tensors(x.transpose(0, 2, 3, 1).astype("f4"), (2, 0, 1)),
        tensors(x.astype("f8")),
        pa.array(x.tolist(), pa.list_(pa.list_(pa.list_(pa.int8(), 4), 3), 2)),
        pa.array(x.tolist(), pa.list_(pa.large_list(pa.list_(pa.float32())))),
    ]
    block = dense(read(scan(*({"x": array} for array in layouts[:count])), "x"))
    np.testing.assert_array_equal(block, np.concatenate([x] * count).astype("f8"), strict=True)


def test_shards_of_one_permuted_type_keep_it(scan):
    array = tensors(np.arange(12.0).reshape(2, 2, 3), (1, 0))
    dataset = scan({"x": array, "a": [1, 2]}, {"x": array})
    assert read(dataset, "x").to_arrow().equals(pa.chunked_array([array, array]))


def test_shapes_that_differ_name_both_files(scan):
    shapes = [(1, 2, 3), (1, 2, 3), (1, 3, 2)]
    dataset = scan(*({"x": tensors(np.zeros(shape))} for shape in shapes))
    with pytest.raises(ShapeError, match=r"\(2, 3\) in .*part-0.*\(3, 2\) in .*part-2"):
        declared(dataset.column(("x",)).dtype)


def test_missing_columns_and_members_are_null(scan):
    dataset = scan(
        {"x": [[1.0]], "s": [{"a": 1}]},
        {"s": [{"b": "z", "a": 2.5}], "y": [1]},
        {"x": pa.nulls(1), "s": pa.nulls(1)},
        {"x": pa.array([], pa.string())},
    )
    assert dataset.schema.names == ["x", "s", "y"]
    assert null_rows(read(dataset, "x")).tolist() == [False, True, True]
    with pytest.raises(NullError, match=r"row 0 .*part-1"):
        dense(read(dataset, "x"))
    assert read(dataset, "s", "b").to_arrow().to_pylist() == [None, "z", None]
    assert dataset.column(("s",)).child("b") == dataset.column(("s", "b"))
    with pytest.raises(ColumnError, match=r"s\.c"):
        dataset.column(("s", "c"))


def test_structs_and_lists_of_them_unify_by_name(scan):
    narrow = pa.list_(pa.struct([("a", pa.int8())]))
    dataset = scan(
        {"s": pa.array([[{"a": 1}, None]], narrow)}, {"s": [None, [{"b": "z", "a": 300}]]}
    )
    expected = [[{"a": 1, "b": None}, None], None, [{"a": 300, "b": "z"}]]
    assert read(dataset, "s").to_arrow().to_pylist() == expected


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["-2", "10", "__HIVE_DEFAULT_PARTITION__"], [-2, 10, None]),
        (["007", "8"], ["007", "8"]),
        (["0.5", "1.0"], [0.5, 1.0]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["1", "99999999999999999999"], ["1", "99999999999999999999"]),
        (["inf", "nan"], ["inf", "nan"]),
        (["2024-02-29"], [datetime.date(2024, 2, 29)]),
        (["", "%C3%A9%2F%3D", "%FF", "a+b"], ["", "é/=", "%FF", "a+b"]),
    ],
)
def test_hive_values(scan, texts, values):
    dataset = scan(**{f"k={text}": {"id": [number]} for number, text in enumerate(texts)})
    order = np.argsort(dense(read(dataset, "id")))
    found = read(dataset, "k")[order].to_arrow().to_pylist()
    assert found == values and list(map(type, found)) == list(map(type, values))


def test_hive_bounds_and_keys_that_files_also_store(scan):
    dataset = scan(**{"a=1/b=5": {"x": [0], "b": pa.array([5], pa.int8())}, "b=6": {"x": [1]}})
    assert dense(dataset.column(("a",)).bounds(0, 1)).tolist() == [1, 1]
    assert dataset.column(("a",)).bounds(1, 2) is None
    assert dense(read(dataset, "b")).tolist() == [5, 6]


def test_any_range_is_read_from_its_row_groups_alone(scan):
    dataset = scan({"x": [0, 1, 2]}, {"x": pa.array([], pa.int64())}, {"x": [3, 4, 5, 6]})
    source, meter = dataset.column(("x",)), Meter()
    assert source.zones() == [0, 2, 3, 5, 7]
    assert dense(RawColumn.concat(source.read(2, 4, meter))).tolist() == [2, 3]
    assert len(meter.row_groups) == 2
    for start in range(7):
        assert dense(read(dataset, "x", rows=(start, 7))).tolist() == list(range(start, 7))


def test_scans_of_unchanged_files_are_equal(scan):
    table = pa.table({"x": [1], "y": [2]}, metadata={"note": "kept"})
    first, second = scan(table), scan()
    assert first.schema.metadata == {b"note": b"kept"}
    x = first.column(("x",))
    assert len({x, second.column(("x",)), pickle.loads(pickle.dumps(x))}) == 1
    assert x != first.column(("y",))
    assert x != scan({"x": [1, 2]}).column(("x",))
    with pytest.raises(FileError, match="changed since"):
        read(first, "x")


def test_duplicate_names_are_refused(scan):
    with pytest.raises(FileError, match='2 columns are named "x"'):
        scan(pa.table([[1], [2]], names=["x", "x"]))


def test_a_registered_type_never_gets_pickled_metadata(scan):
    seen = []

    class Ray(pa.ExtensionType):
        def __arrow_ext_serialize__(self):
            return b"[]"

        @classmethod
        def __arrow_ext_deserialize__(cls, storage, serialized):
            seen.append(serialized)
            return cls(storage, "ray.data.arrow_tensor")

    tag = {
        "ARROW:extension:name": "ray.data.arrow_tensor",
        "ARROW:extension:metadata": pickle.dumps((2, 1)),
    }
    inner = pa.field("x", pa.list_(pa.int8()), metadata=tag)
    schema = pa.schema([inner, ("s", pa.struct([inner]))])
    scan(pa.table({"x": [[1, 2]], "s": [{"x": [1, 2]}]}, schema=schema))
    pa.register_extension_type(Ray(inner.type, "ray.data.arrow_tensor"))
    try:
        dataset = pickle.loads(pickle.dumps(scan()))
        for column in (read(dataset, "x"), read(dataset, "s", "x"), read(dataset, "s").child("x")):
            assert dense(pickle.loads(pickle.dumps(column))).tolist() == [[[1], [2]]]
    finally:
        pa.unregister_extension_type("ray.data.arrow_tensor")
    assert not seen
