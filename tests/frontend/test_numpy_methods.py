"""The methods and dtype habits that tensors share with ndarrays."""

import copy
import math
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import arrowtensor as at

X = np.random.default_rng(0).integers(1, 9, (5, 4)).astype("f8")


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.take([[0, 7]]),
        lambda x: x.take([3, -1], axis=1),
        lambda x: x.repeat(2),
        lambda x: x.repeat([1, 0, 2, 1], 1),
        lambda x: x.diagonal(1),
        lambda x: x.trace(-1),
        lambda x: x.cumprod(0),
        lambda x: x.conjugate(),
        lambda x: x.argsort(0, kind="stable"),
        lambda x: x.cumsum().searchsorted([9, 30], "right"),
        lambda x: x.view(float),
        lambda x: x.T.flat[::3],
        lambda x: x.flat[-2],
        lambda x: x.flat[[1, 7]],
        lambda x: x.flat == X[0, 0],
        lambda x: x.flat > 4,
        lambda x: divmod(x, 3)[0] * 10 + divmod(20, x)[1],
        lambda x: np.diag(x, 1),
        lambda x: np.diag(x[:, 0], 2),
        lambda x: np.diag(x[x > 4], -1),
        lambda x: np.diag(x[0] > 4),
        lambda x: np.diag(x[:0, 0], 1),
    ],
)
def test_gives_numpys_answer_in_the_same_mode(tensor, call):
    x = tensor(X)
    assert call(x).is_lazy == x.is_lazy
    np.testing.assert_array_equal(call(x).to_numpy(), call(X), strict=True)


def test_python_values(tensor):
    x = tensor(X)
    assert x.T.tobytes() == X.T.tobytes()
    assert (x.itemsize, tensor(["a"]).itemsize) == (8, None)
    assert len(x.flat) == X.size and [e.item() for e in x.T.flat] == list(X.T.flat)
    assert np.asarray(x.flat).tolist() == list(X.flat)
    assert math.trunc(tensor(-2.5)) == -2
    assert tensor([["a", "b"], ["c", "d"]]).T.flat[1].item() == "c"


@pytest.mark.parametrize("write", [lambda x: x.sort(), lambda x: x.sort(0), lambda x: x.fill(2)])
def test_methods_that_write(tensor, write):
    x, expected = tensor(X.copy()), X.copy()
    write(x)
    write(expected)
    assert x.tolist() == expected.tolist()


def _add_through_flat(x):
    x[::-1].flat[::3] += 1


def _write_through_a_view(x):
    x.view("u1")[7] = 0


@pytest.mark.parametrize("write", [_add_through_flat, _write_through_a_view])
def test_writes_reach_the_tensor_but_no_plan_or_arrow_array(write):
    values = X[0].tolist()
    expected, arrow = np.array(values), pa.array(values)
    write(expected)
    for x in (at.asarray(values), at.asarray(arrow)):
        plan = x.lazy()
        write(x)
        assert x.tolist() == expected.tolist() != values == plan.tolist()
    assert arrow.to_pylist() == values
    with pytest.raises(at.LazyError, match="collect"):
        write(at.asarray(values).lazy())


def test_flat_reads_a_copy_and_minds_time_zones():
    x = at.asarray(X.copy())
    x.flat[:3][...] = 0
    assert x.tolist() == X.tolist()
    times = at.zeros(2, dtype=at.timestamp("s", "UTC"))
    times.flat[1] = "1970-01-01T02:00:00+01:00"
    assert times.astype(at.int64).tolist() == [0, 3600]
    with pytest.raises(at.DTypeError, match="zone"):
        times.flat[0] = np.datetime64(5, "s")


@pytest.mark.parametrize(
    "call, error",
    [
        (lambda: at.ones(3).view(at.complex128), at.ShapeError),
        (lambda: at.ones((2, 2)).T.view(at.float32), at.ShapeError),
        (lambda: at.asarray(["a"]).view(at.uint8), at.DTypeError),
        (lambda: at.diag(at.ones((2, 2, 2))), at.ShapeError),
        (lambda: at.diag(["a"]), at.DTypeError),
    ],
)
def test_bad_calls(call, error):
    with pytest.raises(error, match=r"^(view|diag): got"):
        call()


def test_an_eager_scalar_prints_as_its_value():
    for value in (np.float32(0.1), np.int64(3), np.True_, "a"):
        assert str(at.asarray(value)) == f"{at.asarray(value)}" == str(value)
    for x in (at.ones(2), at.ones(()).lazy()):
        assert str(x) == repr(x)


@pytest.mark.parametrize(
    "use",
    [
        np.dtype,
        lambda dtype: np.zeros(3, dtype).dtype,
        lambda dtype: np.issubdtype(dtype, np.floating),
        lambda dtype: np.finfo(dtype).eps,
        lambda dtype: pickle.loads(pickle.dumps(dtype)),
        copy.deepcopy,
        pa.from_numpy_dtype,
        lambda dtype: pd.Series([1], dtype=dtype).dtype,
        lambda dtype: pd.DataFrame({"a": ["1.5"]}).astype(dtype)["a"].tolist(),
    ],
)
def test_float64_serves_as_numpys(use):
    assert use(at.float64) == use(np.dtype("float64"))


@pytest.mark.parametrize("arguments", [(at.float64, "real floating"), (np.float64, at.float64)])
def test_numpys_isdtype_is_never_wrong_about_float64(arguments):
    if np.lib.NumpyVersion(np.__version__) < "2.6.0":
        assert np.isdtype(*arguments)
    else:  # it takes only its own objects
        with pytest.raises(TypeError):
            np.isdtype(*arguments)
