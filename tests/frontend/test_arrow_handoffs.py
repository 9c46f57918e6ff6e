import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import arrowtensor as at
from tests.frontend.support import address


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f2", "f8", "c8", "M8[D]", "M8[ms]"])
@pytest.mark.parametrize("shape", [(0,), (5,), (0, 2), (2, 0), (3, 2), (2, 3, 4)])
def test_pyarrow_round_trip(dtype, shape, tensor):
    values = np.arange(int(np.prod(shape))).reshape(shape).astype(dtype)[..., ::-1]
    x = tensor(values)
    for arrow in (x.to_arrow(), pa.array(x), pa.chunked_array(x), x):
        np.testing.assert_array_equal(at.from_arrow(arrow).to_numpy(), values, strict=True)


@pytest.mark.parametrize("shape", [(24,), (6, 4), (2, 3, 4)])
def test_pyarrow_shares_memory_both_ways(shape):
    x = at.arange(24.0).reshape(shape)
    arrow = pa.array(x)
    assert arrow.buffers()[-1].address == address(at.from_arrow(arrow)) == address(x)
    assert address(at.from_arrow(arrow[1:])) == address(x[1:])


def test_polars():
    x = at.arange(6.0).reshape(3, 2)
    series = pl.Series(x)
    assert address(series.to_numpy()) == address(at.asarray(series)) == address(x)
    back = at.from_arrow(series)
    back[0] = x[1] = -1
    assert series.to_list() == [[0, 1], [2, 3], [4, 5]]
    assert at.asarray(pl.Series(at.asarray(["a", "b\0"]))).tolist() == ["a", "b\0"]
    assert at.asarray(pl.DataFrame({"a": [1, 2], "b": [3, 4]})).tolist() == [[1, 3], [2, 4]]


def test_duckdb():
    rows = at.Table({"id": at.arange(3), "x": at.arange(6.0).reshape(3, 2)})
    with duckdb.connect() as connection:
        connection.register("rows", rows)
        result = at.from_arrow(connection.sql("select x from rows where id > 0 order by id"))
        assert result["x"].tolist() == [[2, 3], [4, 5]]


def test_pandas():
    series = pd.Series([1.0, np.nan])
    x = at.asarray(series)
    assert address(x) == address(series.to_numpy())
    assert np.isnan(x[1].item())
    assert pd.Series(x.to_numpy()).equals(series)
    assert at.asarray(pd.Series(["a", "b"], dtype="category")).tolist() == ["a", "b"]
    assert at.asarray(pd.Series([np.ones(2), np.zeros(2)])).tolist() == [[1, 1], [0, 0]]
    times = pd.Series(pd.date_range("2024-05-17", periods=2, tz="Europe/Paris"))
    assert at.asarray(times).tolist() == times.tolist()
    with pytest.raises(at.NullError):
        at.asarray(pd.Series([1, None], dtype="Int64"))
