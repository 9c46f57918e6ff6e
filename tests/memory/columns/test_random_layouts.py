"""Random rows in random Arrow layouts, against plain Python lists."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings, strategies as st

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
from arrowtensor.memory.errors import NullError

examples = settings(max_examples=150, deadline=None, derandomize=True)
LISTS = [pa.list_, pa.large_list, pa.list_view, pa.large_list_view]
ELEMENTS = [
    (pa.int8(), int),
    (pa.uint64(), int),
    (pa.float32(), float),
    (pa.bool_(), lambda number: number % 3 == 0),
    (pa.string(), str),
    (pa.string_view(), lambda number: str(number) * number),
    (pa.large_binary(), lambda number: b"\0%d" % number),
    (pa.dictionary(pa.int8(), pa.string()), str),
]


@st.composite
def columns(draw, nulls=False, ragged=False):
    """A column cut from longer arrays, its rows as lists, their shape, and a spare element."""
    type_, make = draw(st.sampled_from(ELEMENTS))
    shape = tuple(draw(st.lists(st.integers(1, 3), min_size=int(ragged), max_size=3)))
    is_fixed = [draw(st.booleans()) for _ in shape]
    for length, fixed in zip(shape[::-1], is_fixed[::-1], strict=True):
        type_ = pa.list_(type_, length) if fixed else draw(st.sampled_from(LISTS))(type_)
    random = draw(st.randoms(use_true_random=True))

    def value(depth):
        if nulls and random.random() < 0.12:
            return None
        if depth == len(shape):
            return make(random.randrange(50))
        length = random.randrange(4) if ragged and not is_fixed[depth] else shape[depth]
        return [value(depth + 1) for _ in range(length)]

    rows, chunks = [], []
    for count in draw(st.lists(st.integers(0, 9), min_size=1, max_size=3)):
        before = draw(st.integers(0, 9))
        values = [value(0) for _ in range(before + count + 1)]
        rows += values[before:-1]
        chunks.append(pa.array(values, type_).slice(before, count))
    column = RawColumn(pa.chunked_array(chunks), RawType(pa.field("x", type_)))
    return column, rows, shape, make(51)


def has_null(value):
    return value is None or (isinstance(value, list) and any(map(has_null, value)))


def fit(value, shape, filler):
    """Nested lists cut or padded to `shape`, with nulls replaced."""
    if not shape:
        return filler if value is None else value
    items = [*(value or []), *[None] * shape[0]][: shape[0]]
    return [fit(item, shape[1:], filler) for item in items]


@examples
@given(columns())
def test_dense_rows_decode_to_their_values(case):
    column, rows, shape, _ = case
    assert first_shape(column) == (shape if rows else None)
    block = decode(column, declared(column.dtype)[0], shape)
    assert block.shape == (len(rows), *shape)
    assert block.tolist() == rows
    assert [row.tolist() for row in ragged_rows(column)] == rows


@examples
@given(columns(nulls=True, ragged=True), st.data())
def test_selections_and_pickles_keep_rows_and_type(case, data):
    column, rows, _, _ = case
    count = len(rows)
    masks = st.lists(st.booleans(), min_size=count, max_size=count).map(lambda m: np.array(m, bool))
    indices = st.lists(st.integers(-count, count - 1)).map(np.array) if count else st.nothing()
    key = data.draw(st.slices(count) | masks | indices.filter(len))
    selected = pickle.loads(pickle.dumps(column[key]))
    array = selected.to_arrow()
    array.validate(full=True)
    assert array.type == column.dtype.field.type
    assert array.to_pylist() == [rows[i] for i in np.arange(count)[key]]
    assert selected.nbytes >= 0


@examples
@given(columns(nulls=True))
def test_nulls_are_found_named_and_filled(case):
    column, rows, shape, filler = case
    dtype, null = declared(column.dtype)[0], [has_null(row) for row in rows]
    assert null_rows(column).tolist() == null
    if any(null):
        with pytest.raises(NullError, match=f"row {null.index(True)} of"):
            decode(column, dtype, shape)
    kept = column[~null_rows(column)]
    assert decode(kept, dtype, shape).tolist() == [row for row in rows if not has_null(row)]
    for value in (filler, fit(None, shape, filler)):
        filled = fill_nulls(column, value, shape)
        filled.to_arrow().validate(full=True)
        assert decode(filled, dtype, shape).tolist() == [fit(row, shape, filler) for row in rows]


@examples
@given(columns(ragged=True), st.data())
def test_ragged_rows_are_padded_and_cut(case, data):
    column, rows, shape, filler = case
    target = tuple(data.draw(st.integers(0, 4)) for _ in shape)
    assert padded(column, target, filler).tolist() == [fit(row, target, filler) for row in rows]
