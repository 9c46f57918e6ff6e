"""Blocks to Arrow and back, in memory and through Parquet."""

import pickle
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from arrowtensor.graph.source import Meter
from arrowtensor.io.dataset import open_dataset
from arrowtensor.memory import dtypes
from arrowtensor.memory.columns import (
    RawColumn,
    RawType,
    declared,
    decode,
    encode,
    encode_ragged,
    fill_nulls,
    padded,
    ragged_rows,
    tensor_field,
)
from arrowtensor.memory.errors import RangeError, ShapeError
from arrowtensor.memory.strings import Strings

DTYPES = [
    *map(np.dtype, ["?", "u1", "f2", "f4", "c8", "c16", "M8[D]", "M8[s]", "M8[ns]"]),
    dtypes.string,
    dtypes.timestamp("s", "Europe/Paris"),
]


def block_of(dtype, shape):
    numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    if dtype is dtypes.string:
        return Strings.from_objects(numbers.astype(str), dtype)
    numbers = np.asarray(numbers * (1 + 2j)) if dtype.kind == "c" else numbers
    return numbers.astype(dtypes.storage_dtype(dtype))


def through_parquet(array, field, path):
    pq.write_table(pa.table([array], schema=pa.schema([field])), path)
    source = open_dataset(path, "parquet").column(("x",))
    return RawColumn.concat([RawColumn.empty(source.dtype), *source.read(0, len(array), Meter())])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_shape_round_trips(dtype, tmp_path):
    for shape in [(3,), (3, 2), (3, 2, 4), (3, 1, 1), (3, 0), (3, 2, 0), (0, 2, 2)]:
        block = block_of(dtype, shape)
        bare = encode(block, dtype)
        bare.validate(full=True)
        assert bare.type == tensor_field("x", dtype, shape[1:]).type
        field = tensor_field("x", dtype, shape[1:], for_file=True)
        stored = through_parquet(encode(block, dtype, for_file=True), field, tmp_path / "x.parquet")
        for column in (RawColumn(bare, RawType(pa.field("x", bare.type))), stored):
            column = pickle.loads(pickle.dumps(column))
            assert declared(column.dtype) == (dtype, shape[1:])
            assert decode(column, dtype, shape[1:]).tolist() == block.tolist()


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_ragged_blocks_round_trip(dtype, tmp_path):
    for ndim, shapes in [(2, [(2, 3), (0, 4), (1, 1)]), (0, [(), ()]), (1, [])]:
        blocks = [block_of(dtype, shape) for shape in shapes]
        column = encode_ragged("x", blocks, dtype, ndim)
        stored = through_parquet(column.to_arrow(), column.dtype.field, tmp_path / "x.parquet")
        for found in (pickle.loads(pickle.dumps(column)), stored):
            assert declared(found.dtype) == (dtype, (None,) * ndim)
            rows = ragged_rows(found)
            assert [row.shape for row in rows] == shapes
            assert [row.tolist() for row in rows] == [block.tolist() for block in blocks]


def test_types_are_those_that_users_would_write():
    values = np.zeros((2, 3, 4), "f4")
    assert encode(values[:, 0, 0], values.dtype).type == pa.float32()
    assert encode(values[:, 0], values.dtype).type == pa.list_(pa.float32(), 4)
    assert encode(values, values.dtype).type == pa.fixed_shape_tensor(pa.float32(), (3, 4))


@pytest.mark.parametrize("dtype", [np.dtype("f4"), np.dtype("c8")], ids=str)
def test_contiguous_numbers_are_not_copied_and_others_go_in_c_order(dtype):
    values = block_of(dtype, (2, 3, 4))
    assert encode(values, dtype).buffers()[-1].address == values.ctypes.data
    for view in (values[:, ::-1], values.transpose(1, 2, 0)):
        column = RawColumn(encode(view, dtype), RawType(tensor_field("x", dtype, view.shape[1:])))
        np.testing.assert_array_equal(decode(column, dtype, view.shape[1:]), view)


def test_complex_rows_are_filled_and_padded():
    dtype = np.dtype("c8")
    array = encode(np.array([[1j, 2]], dtype), dtype).take(pa.array([0, None]))
    filled = fill_nulls(RawColumn(array, RawType(pa.field("x", array.type))), 3 + 4j, (2,))
    assert padded(filled, (3,), 5j).tolist() == [[1j, 2, 5j], [3 + 4j, 3 + 4j, 5j]]


def test_what_arrow_cannot_hold_is_refused():
    with pytest.raises(ShapeError, match="at most"):
        tensor_field("x", np.dtype("u1"), (2**16, 2**15))
    with pytest.raises(RangeError, match="NaT"):
        encode(np.array(["NaT"], dtypes.date), dtypes.date)


def test_the_round_trip_does_not_import_pandas():
    code = """if True:
        import sys, numpy as np
        from arrowtensor.memory.columns import *
        x = np.ones((4, 2, 3), bool)
        column = RawColumn(encode(x, x.dtype), RawType(tensor_field("x", x.dtype, (2, 3))))
        assert decode(column[::2], x.dtype, first_shape(column)).all()
        assert "pandas" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code], check=True)
