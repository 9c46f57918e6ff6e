"""Each producer's layout, and the ways in which pyarrow's own converters go wrong."""

import itertools
import json
import os
import pickle
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from arrowtensor.memory.columns import (
    RawColumn,
    RawType,
    declared,
    decode,
    fill_nulls,
    first_shape,
    null_rows,
    padded,
    ragged_rows,
)
from arrowtensor.memory.errors import BoundsError, DTypeError, NullError, RangeError, ShapeError

FLOATS = pa.list_(pa.float32())
SHAPED = pa.struct([("data", FLOATS), ("shape", pa.large_list(pa.uint64()))])
VECTOR = pa.struct(
    {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": FLOATS}
)


def raw(array, name=None, metadata=None):
    text = metadata if isinstance(metadata, bytes) else json.dumps(metadata)
    tag = name and {"ARROW:extension:name": name, "ARROW:extension:metadata": text}
    return RawColumn(array, RawType(pa.field("x", array.type, metadata=tag)), "f.parquet")


def dense(column):
    return decode(column, declared(column.dtype)[0], first_shape(column))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_a_permutation_gives_the_transposed_tensor(order):
    stored = np.arange(5 * 24, dtype="f4").reshape(5, 2, 3, 4)
    expected = stored.transpose(0, *(axis + 1 for axis in order))
    type_ = pa.fixed_shape_tensor(pa.float32(), (2, 3, 4), permutation=order)
    storage = pa.FixedSizeListArray.from_arrays(stored.ravel(), 24)
    registered = raw(pa.ExtensionArray.from_storage(type_, storage))
    tagged = raw(storage, "arrow.fixed_shape_tensor", {"shape": [2, 3, 4], "permutation": order})
    for column in (registered, tagged, RawColumn(stored.reshape(5, 24), tagged.dtype)):
        assert declared(column.dtype)[1] == expected.shape[1:]
        np.testing.assert_array_equal(dense(column[1:]), expected[1:])
        np.testing.assert_array_equal(ragged_rows(column)[2], expected[2])
        np.testing.assert_array_equal(padded(column, (2, 2, 2)), expected[:, :2, :2, :2])
    holed = RawColumn(pa.array([None], storage.type), tagged.dtype)
    np.testing.assert_array_equal(
        dense(fill_nulls(holed, expected[3], expected.shape[1:]))[0], expected[3]
    )


def test_a_variable_shape_tensor_is_permuted_too():
    struct = pa.struct([("data", FLOATS), ("shape", pa.list_(pa.int32(), 3))])
    storage = pa.array([{"data": range(24), "shape": [2, 3, 4]}], struct)
    settings = {
        "permutation": [2, 0, 1],
        "uniform_shape": [None, 3, None],
        "dim_names": list("abc"),
    }
    tagged = raw(storage, "arrow.variable_shape_tensor", settings)
    for column in (tagged, pickle.loads(pickle.dumps(tagged))):
        assert declared(column.dtype)[1] == (None, None, 3)
        expected = np.arange(24).reshape(2, 3, 4).transpose(2, 0, 1)
        np.testing.assert_array_equal(ragged_rows(column)[0], expected)


def test_slices_are_applied_at_every_level_without_a_copy():
    values = np.arange(40, dtype="f4")
    column = raw(pa.FixedSizeListArray.from_arrays(pa.array(values)[4:], 4)[2:6])
    block = dense(RawColumn.concat([column[1:2], column[2:]]))
    np.testing.assert_array_equal(block, values[16:28].reshape(3, 4))
    assert np.shares_memory(block, values) and not block.flags.writeable


def test_a_dense_ndarray_stays_one():
    values = np.arange(24, dtype="f4").reshape(6, 4)
    column = RawColumn(values, RawType(pa.field("x", FLOATS)))
    block = dense(RawColumn.concat([column[:2], column[2:5]]))
    assert np.shares_memory(block, values) and not block.flags.writeable
    assert values.flags.writeable
    picked = RawColumn.concat([column[3:], column[:3]])[np.array([-1, 0, 4])]
    assert all(isinstance(chunk.base, np.ndarray) for chunk in picked.chunks)
    assert picked.to_arrow().equals(pa.array(values[[2, 3, 1]].tolist(), FLOATS))
    with pytest.raises(ShapeError, match=r"row 2 .* has shape \(4,\)"):
        decode(picked, values.dtype, (2, 2))
    with pytest.raises(BoundsError, match="index 6"):
        column[np.array([6])]


def test_overlapping_views_runs_and_dictionaries():
    views = pa.ListViewArray.from_arrays([2, 0, 1], [2, 2, 2], pa.array([1, 2, 3, 4]))
    assert dense(raw(views)).tolist() == [[3, 4], [1, 2], [2, 3]]
    runs = raw(pa.RunEndEncodedArray.from_arrays([2, 5, 6], pa.array([7, 8, None]))[1:])
    assert null_rows(runs).tolist() == [False] * 4 + [True]
    assert dense(runs[np.array([3, 0])]).tolist() == [8, 7]
    assert dense(fill_nulls(runs, 0, ())).tolist() == [7, 8, 8, 8, 0]
    coded = raw(pa.DictionaryArray.from_arrays([1, 0, 1], pa.array([None, 2.5])))
    assert null_rows(coded).tolist() == [False, True, False]
    assert null_rows(raw(pa.nulls(2))).all()


def test_filtered_list_views_keep_none_of_the_other_rows():
    column = raw(pa.array([[1], [2, 2], [3]], pa.list_view(pa.int8())))
    assert column[::2].to_arrow().values.to_pylist() == [1, 3]


def test_bool8_is_bool():
    block = dense(raw(pa.bool8().wrap_array(pa.array([0, 2], pa.int8()))))
    np.testing.assert_array_equal(block, np.array([False, True]), strict=True)


def test_a_null_row_hides_the_values_under_it():
    mask = pa.array([False, True, False])
    array = pa.ListArray.from_arrays([0, 2, 5, 7], pa.array([1, 2, 9, None, 9, 3, 4]), mask=mask)
    assert dense(fill_nulls(raw(array), [5, 6], (2,))).tolist() == [[1, 2], [5, 6], [3, 4]]


def test_errors_name_the_file_and_row_after_selections():
    dtype = RawType(pa.field("x", FLOATS))
    first = RawColumn(pa.array([[1], [2], [3]], FLOATS), dtype, "a.parquet", 10)
    second = RawColumn(pa.array([[4], None, [5, 6]], FLOATS), dtype, "b.parquet", 20)
    shuffled = RawColumn.concat([first, second])[np.array([3, 0, 5, 1, 4])]
    with pytest.raises(NullError, match=r'row 21 of column "x" in b\.parquet .*drop_nulls'):
        dense(shuffled[::2])
    with pytest.raises(ShapeError, match=r"row 22 .* b\.parquet has shape \(2,\).*padded"):
        dense(pickle.loads(pickle.dumps(shuffled[1:4])))


def test_sparse_and_dense_spark_vectors_mix():
    rows = [(0, 4, [1, 3], [5, 6]), (1, None, None, [1, 2, 3, 4]), None, (0, 4, [], [])]
    column = raw(pa.array(rows, VECTOR))
    assert null_rows(column).tolist() == [False, False, True, False]
    filled = fill_nulls(column, 9, (4,))
    assert dense(filled).tolist() == [[0, 5, 0, 6], [1, 2, 3, 4], [9] * 4, [0] * 4]
    assert padded(filled[:1], (5,), -1).tolist() == [[0, 5, 0, 6, -1]]
    assert padded(filled[:2], (2,)).tolist() == [[0, 5], [1, 2]]
    for bad in [
        (0, 4, [4], [1]),
        (0, 4, [-1], [1]),
        (0, 4, [1], [1, 2]),
        (0, None, [], []),
        (2, 4, [], []),
    ]:
        with pytest.raises(ShapeError, match="row 0"):
            dense(raw(pa.array([bad], VECTOR)))


def test_shaped_structs_may_differ_in_shape_and_rank():
    column = raw(pa.array([([1, 2], [1, 2]), None, ([3, 4, 5], [3])], SHAPED))
    rows = ragged_rows(fill_nulls(column, [[7], [8]], (1, 2)))
    assert [row.tolist() for row in rows] == [[[1, 2]], [[7], [8]], [3, 4, 5]]
    assert padded(column[:1], (2, 1)).tolist() == [[[1], [0]]]
    with pytest.raises(ShapeError, match=r"row 2 .* has shape \(3,\)"):
        dense(column[::2])
    with pytest.raises(ShapeError, match=r"3 values .* shape \(2, 2\)"):
        ragged_rows(raw(pa.array([([1, 2, 3], [2, 2])], SHAPED)))


@pytest.mark.parametrize(
    ("name", "metadata", "shape"),
    [
        ("ray.data.arrow_tensor", [2, 6], (2, 6)),
        ("ray.data.arrow_tensor_v2", pickle.dumps((2, 1, 2, 3), 2), (2, 1, 2, 3)),
        ("daft.super_extension", {"datatype": {"FixedShapeImage": ["RGB", 1, 4]}}, (1, 4, 3)),
        ("daft.super_extension", {"FixedShapeTensor": ["Float32", [4, 3]]}, (4, 3)),
        ("someone.else", b"\xff", (12,)),
    ],
)
def test_shapes_come_from_metadata(name, metadata, shape):
    assert dense(raw(pa.array([range(12)], FLOATS), name, metadata)).shape == (1, *shape)


def test_daft_images_have_height_width_and_channels():
    rows = [{"data": [*range(6)], "channel": 3, "height": 2, "width": 1, "mode": 3}]
    assert dense(raw(pa.array(rows))).tolist() == [[[[0, 1, 2]], [[3, 4, 5]]]]


def test_a_registered_python_type_is_read_through_its_metadata():
    class Array2D(pa.ExtensionType):
        def __arrow_ext_serialize__(self):
            return b'[[null, 2], "int64"]'

        @classmethod
        def __arrow_ext_deserialize__(cls, storage, serialized):
            return cls(storage, "datasets.features.features.Array2DExtensionType")

    storage = pa.array([[[1, 2]], []])
    column = raw(Array2D.__arrow_ext_deserialize__(storage.type, b"").wrap_array(storage))
    assert [row.shape for row in ragged_rows(column)] == [(1, 2), (0, 2)]


class Trap:
    def __reduce__(self):
        return os.getpid, ()


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ([3, 2], "2 values"),
        ([-1, -2], "no shape"),
        ([2**20, 2**20], "limit"),
        ([1] * 40, "limit"),
        (b"[" * 60_000, "nested too deeply"),
        (b"{", "cannot be read"),
        (pickle.dumps(Trap()), "never loaded"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_bad_metadata_is_refused(metadata, message):
    with pytest.raises(ShapeError, match=message):
        dense(raw(pa.array([[1, 2]], FLOATS), "ray.data.arrow_tensor", metadata))


@pytest.mark.parametrize("depth", [33, 1200])
def test_deep_nesting_is_refused(depth):
    type_ = pa.int8()
    for _ in range(depth):
        type_ = pa.list_(type_)
    with pytest.raises(ShapeError, match="limit"):
        declared(RawType(pa.field("x", type_)))


@pytest.mark.parametrize(
    ("type_", "value", "message"),
    [
        (pa.struct([("a", pa.string_view())]), {"a": "text" * 9}, r'"x\.a"'),
        (pa.map_(pa.string_view(), pa.int8()), [("k", 1)], "map"),
        (pa.decimal128(5, 2), Decimal("1.50"), "decimal"),
    ],
)
def test_other_columns_pass_through_but_are_no_tensors(type_, value, message):
    column = raw(pa.array([value, None], type_))[np.array([1, 0])]
    with pytest.raises(DTypeError, match=message):
        declared(column.dtype)
    assert pickle.loads(pickle.dumps(column)).to_arrow().to_pylist() == [None, value]
    assert fill_nulls(column, value, None).to_arrow().to_pylist() == [value, value]


def test_a_member_is_null_where_its_struct_is():
    struct = pa.StructArray.from_arrays([[1, 2, 3]], ["a"], mask=pa.array([False, True, False]))
    assert raw(struct)[1:].child("a").to_arrow().to_pylist() == [None, 3]


@pytest.mark.parametrize(
    ("type_", "value", "error"),
    [
        (pa.uint8(), -1, RangeError),
        (pa.int64(), 2**63, RangeError),
        (pa.int64(), 0.5, DTypeError),
        (pa.int64(), float("nan"), DTypeError),
        (pa.float16(), 1e9, RangeError),
        (pa.float32(), "1", DTypeError),
        (pa.string(), 0, DTypeError),
        (pa.int8(), None, DTypeError),
        (pa.int8(), [1, 2], ShapeError),
        (pa.date32(), "2024-01-01T10:00", DTypeError),
        (pa.timestamp("s", "UTC"), "2024-01-01", DTypeError),
    ],
)
def test_a_fill_value_must_fit(type_, value, error):
    with pytest.raises(error, match='column "x"'):
        fill_nulls(raw(pa.nulls(1, type_)), value, ())


@pytest.mark.parametrize(
    ("type_", "value", "expected"),
    [
        (pa.date64(), "2024-01-02", "2024-01-02"),
        (pa.date32(), np.datetime64("2024-01-02"), "2024-01-02"),
        (pa.timestamp("ms", "Asia/Tokyo"), "2024-01-02T09:00+09:00", "2024-01-02T00:00"),
    ],
)
def test_times_are_filled(type_, value, expected):
    assert dense(fill_nulls(raw(pa.nulls(1, type_)), value, ()))[0] == np.datetime64(expected)


def test_a_pickled_slice_leaves_the_other_rows_behind():
    for type_ in (pa.string(), pa.string_view()):
        column = raw(pa.array(["x" * 100] * 10_000, type_))
        assert len(pickle.dumps(column[5:7])) < 2000
