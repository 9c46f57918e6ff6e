"""NumPy's own functions, called on tensors."""

import numpy as np
import pyarrow as pa
import pytest

import arrowtensor as at
from arrowtensor.frontend.numpy_protocols import TRANSLATED

RNG = np.random.default_rng(0)
X = RNG.integers(1, 6, (9, 3)).astype("f8")
SQUARE = X.T @ X

CALLS = [
    np.log, np.cbrt, np.sum, np.mean, np.max, np.amin, np.any, np.argmax, np.median, np.ravel,
    np.transpose, np.sort, np.cumsum, np.cumprod, np.unique, np.where, np.nonzero, np.argwhere,
    np.flatnonzero, np.count_nonzero, np.diff, np.flip, np.fliplr, np.copy, np.zeros_like, np.real,
    np.trace, np.diagonal, np.diag, np.ptp, np.squeeze, np.atleast_2d, np.tril, np.cov, np.nansum,
    np.histogram, np.average, np.nan_to_num, np.isposinf, np.linalg.norm, np.linalg.pinv,
    np.linalg.matrix_rank, np.fft.fft, np.fft.rfft2, np.fft.fftshift, np.add.reduce,
    np.maximum.reduce, np.logical_or.reduce, np.add.accumulate, np.unique_counts,
    lambda x: X + x,
    lambda x: X.T @ x,
    lambda x: np.float32(2) * x,
    lambda x: np.add(x, 1, dtype="f4"),
    lambda x: np.divmod(x, 2),
    lambda x: np.subtract.outer(x, X[0]),
    lambda x: np.add.reduce(x, axis=None, keepdims=True),
    lambda x: np.vecdot(x, X, axis=0),
    lambda x: np.mean(x, 0, "f4", None, True),
    lambda x: np.sum(a=x, axis=1, dtype=int),
    lambda x: np.std(x, ddof=1, axis=0),
    lambda x: np.var(x, 0, None, None, 1),
    lambda x: np.nanstd(x, ddof=1),
    lambda x: np.clip(x, a_min=2, a_max=None),
    lambda x: np.clip(x.astype("f4"), X[0], 4),
    lambda x: np.clip(x, max=3),
    lambda x: np.round(x / 7, 2),
    lambda x: np.concatenate([x, X], 1, dtype="f4"),
    lambda x: np.stack([X, x], axis=-1),
    lambda x: np.append(x, [1]),
    lambda x: np.where(x > 2, x, 0),
    lambda x: np.reshape(x, (3, -1)),
    lambda x: np.expand_dims(x, 1),
    lambda x: np.moveaxis(x, 0, 1),
    lambda x: np.broadcast_to(x, (2, 9, 3)),
    lambda x: np.roll(x, 2),
    lambda x: np.tile(x, (2, 1)),
    lambda x: np.repeat(x, 2),
    lambda x: np.full_like(x, 2, dtype=int),
    lambda x: np.take(x, [[0, 7]]),
    lambda x: np.take_along_axis(x, np.argsort(x, 0, kind="stable"), 0),
    lambda x: np.sort(x, axis=None),
    lambda x: np.searchsorted([1, 3], x, side="right"),
    lambda x: np.isin(x, [1, 2], invert=True),
    lambda x: np.unique(x, True, True, True),
    lambda x: np.unique(x > 2, True, True, True, axis=0),
    lambda x: np.unique(x, axis=1),
    lambda x: np.unique(np.where(x > 3, np.nan, x)),
    lambda x: np.unique(np.where(x > 3, np.nan, x), return_counts=True),
    lambda x: np.percentile(x, [1, 99], 0, overwrite_input=False),
    lambda x: np.einsum("ij,ik", x, x, optimize=True),
    lambda x: np.tensordot(x, X, 2),
    lambda x: np.inner(x, X),
    lambda x: np.outer(x, X[0]),
    lambda x: np.vdot(x, X),
    lambda x: np.cross(x, X[::-1]),
    lambda x: np.diag(x[0]),
    lambda x: np.linalg.norm(x, 1, 1, True),
    lambda x: np.linalg.solve(SQUARE, x.T),
    lambda x: np.linalg.eigvalsh(x.T @ x),
    lambda x: np.linalg.svd(x, compute_uv=False),
    lambda x: np.fft.irfft(x, 4, 0, "ortho"),
    lambda x: (x.clip(2, 4), x.round(1), x.cumsum(0), x.real, x.imag, x.conj(), x.dot(X[0])),
    lambda x: (x.swapaxes(0, 1), x[:, 0].nonzero(), x.cumsum().argsort()),
]  # fmt: skip


def _check(result, expected, is_lazy):
    if isinstance(expected, tuple):
        assert isinstance(result, tuple)
        for pair in zip(result, expected, strict=True):
            _check(*pair, is_lazy)
        return
    assert type(result) is at.Tensor and result.is_lazy == is_lazy
    np.testing.assert_allclose(result, expected, 1e-6, 1e-12, strict=True)


@pytest.mark.parametrize("call", CALLS)
def test_gives_numpys_answer_in_the_same_mode(tensor, call):
    x = tensor(X)
    _check(call(x), call(X), x.is_lazy)


def test_translated_functions_are_dispatched_by_numpy():
    assert all(type(function) is type(np.sum) for function in TRANSLATED)


@pytest.mark.parametrize(
    "call",
    [
        np.gradient,
        np.modf,
        np.maximum.accumulate,
        lambda x: np.kron(X, x),
        lambda x: np.block([[x, X]]),
        lambda x: np.sum(x, where=X > 2),
        lambda x: np.ravel(x, order="F"),
        lambda x: np.linalg.lstsq(x, X[:, 0])[0],
    ],
)
def test_other_calls_run_eagerly_and_never_load(call):
    _check(call(at.asarray(X)), call(X), False)
    with pytest.raises(TypeError, match="collect"):
        call(at.asarray(X).lazy())


def test_numpy_knows_more_methods_for_eager_tensors():
    _check(np.histogram(at.asarray(X), "auto"), np.histogram(X, "auto"), False)
    _check(np.max(at.asarray(X * 1j)), np.max(X * 1j), False)
    _check(np.linalg.eigvals(at.asarray(SQUARE)), np.linalg.eigvals(SQUARE), False)
    with pytest.raises(at.ArgumentError, match="hazen"):
        np.quantile(at.asarray(X).lazy(), 0.5, method="hazen")


def test_questions_about_shape_and_dtype_compute_nothing():
    def fail(block):
        raise AssertionError

    x = at.map_batches(fail, at.asarray(X).lazy(), dtype="f4", shape=(3,))
    assert (np.shape(x), np.ndim(x), np.size(x), np.size(x, 1)) == ((9, 3), 2, 27, 3)
    assert np.result_type(x, 1.0) == np.float32 and not np.iscomplexobj(x)


def test_numpys_assertions(tensor):
    testing = np.testing
    for check in (
        testing.assert_equal,
        testing.assert_allclose,
        testing.assert_array_equal,
        testing.assert_almost_equal,
        testing.assert_array_almost_equal,
    ):
        check(tensor(X), X)
        check(X, tensor(X))
        check(tensor(2.0), np.array(2.0))
        with pytest.raises(AssertionError):
            check(tensor(X), X + 1)


def test_out(tensor):
    array = original = X.copy()
    array += tensor(X)
    assert array is original and (array == 2 * X).all()
    out = tensor(np.zeros(3))
    assert np.sum(tensor(X), 0, None, out) is out
    assert np.negative(out, out=out) is out
    assert out.tolist() == (-X.sum(0)).tolist()
    with pytest.raises(TypeError):
        np.add(tensor(X), 0.5, out=np.zeros(X.shape, int))


@pytest.mark.parametrize(
    "write",
    [
        lambda x: np.add(x, 1, out=x),
        lambda x: np.cumsum(np.ones(2), out=x),
        lambda x: np.add.at(x, [0, 0], 1),
        lambda x: np.copyto(x, 7),
        lambda x: np.put(a=x, ind=[0], v=[7]),
        lambda x: np.nan_to_num(x, copy=False),
        lambda x: np.rot90(x[None]).__setitem__(0, 7),
    ],
)
def test_writes_by_numpy_reach_no_plan_or_arrow_array(write):
    values = [np.nan, 1.0]
    expected, arrow = np.array(values), pa.array(values)
    write(expected)
    for x in (at.asarray(values), at.asarray(arrow)):
        plan = x.lazy()
        write(x)
        np.testing.assert_array_equal(x, expected)
        np.testing.assert_array_equal(plan, values)
    np.testing.assert_array_equal(arrow, values)


def test_a_callback_cannot_write_to_a_tensor():
    with pytest.raises(ValueError, match="read-only"):
        np.apply_along_axis(lambda row: row.fill(0), 1, at.asarray(X.copy()))
