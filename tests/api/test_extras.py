"""The functions beyond the standard, against NumPy, in both modes."""

import numpy as np
import pytest

import arrowtensor as at

RNG = np.random.default_rng(0)
X = RNG.normal(size=(23, 4))
CUBE = RNG.normal(size=(7, 3, 4))
WEIGHTS = RNG.random(23)
LABELS = RNG.integers(0, 5, 23)
HOLES = np.where(RNG.random(X.shape) < 0.3, np.nan, X)
HOLES[:, 3], HOLES[:, 0] = np.nan, X[:, 0]


def _same(result, expected, rtol=1e-9):
    if isinstance(expected, tuple | list):
        for pair in zip(result, expected, strict=True):
            _same(*pair, rtol)
        return
    assert isinstance(result, at.Tensor)
    np.testing.assert_allclose(result.to_numpy(), expected, rtol, 1e-12, strict=True)


CALLS = [
    lambda xp, t: xp.cov(t(X)),
    lambda xp, t: xp.cov(t(X), t(WEIGHTS[:, None]), rowvar=False, bias=True),
    lambda xp, t: xp.cov(t(WEIGHTS)),
    lambda xp, t: xp.cov(t(WEIGHTS), t(LABELS), ddof=2),
    lambda xp, t: xp.cov(t(X).T, fweights=t(LABELS), aweights=t(WEIGHTS)),
    lambda xp, t: xp.cov(t(X).T, aweights=WEIGHTS),
    lambda xp, t: xp.cov(t(X + 1j * X[::-1]).T),
    lambda xp, t: xp.corrcoef(t(X + 1j * X[::-1]).T),
    lambda xp, t: xp.corrcoef(t(X.astype("f4")), rowvar=False),
    lambda xp, t: xp.histogram(t(X)),
    lambda xp, t: xp.histogram(t(X.astype("f4")), 7, (-1, 1)),
    lambda xp, t: xp.histogram(t(LABELS), 4, density=True),
    lambda xp, t: xp.histogram(t(LABELS / 10), 4, (0, 0.4), weights=t(WEIGHTS)),
    lambda xp, t: xp.histogram(t(HOLES), [-np.inf, 0, 1], weights=X),
    lambda xp, t: xp.histogram(t(np.ones(3))),
    lambda xp, t: xp.histogram(t(X)[t(X) > 9], 2),
    lambda xp, t: xp.bincount(t(LABELS)),
    lambda xp, t: xp.bincount(t(LABELS), t(WEIGHTS), minlength=9),
    lambda xp, t: xp.bincount(t(LABELS)[t(LABELS) > 9]),
    lambda xp, t: xp.average(t(X), 0, t(WEIGHTS), returned=True),
    lambda xp, t: xp.average(t(CUBE), (2, 1), abs(CUBE[0].T), keepdims=True),
    lambda xp, t: xp.average(t(LABELS), returned=True),
    lambda xp, t: xp.nansum(t(HOLES), 0, "f8"),
    lambda xp, t: xp.nansum(t(LABELS)),
    lambda xp, t: xp.nanprod(t(HOLES), 1),
    lambda xp, t: xp.nanmean(t(HOLES), 0),
    lambda xp, t: xp.nanvar(t(HOLES), 0, ddof=1),
    lambda xp, t: xp.nanstd(t(HOLES * (1 + 2j))),
    lambda xp, t: xp.nanmin(t(HOLES), 0),
    lambda xp, t: xp.nanmax(t(HOLES), keepdims=True),
    lambda xp, t: xp.nanargmin(t(HOLES), 1),
    lambda xp, t: xp.nanargmax(t(HOLES)),
    lambda xp, t: xp.nan_to_num(t([np.nan, np.inf, -np.inf, 1]), neginf=-5),
    lambda xp, t: xp.isclose(t(HOLES), X + 1e-7, equal_nan=True),
    lambda xp, t: xp.allclose(t(X), X + 1e-3, atol=1e-2),
    lambda xp, t: xp.array_equal(t(HOLES), HOLES, equal_nan=True),
    lambda xp, t: xp.array_equal(t(X), X[0]),
    lambda xp, t: xp.array_equal(t(X)[t(X) > 0], t(X)[t(X) > 1]),
    lambda xp, t: xp.einsum("nd,kd->kn", t(X), X[:2]),
    lambda xp, t: xp.einsum("n,ni,nj", t(WEIGHTS), t(X), t(X)),
    lambda xp, t: xp.einsum("dn,nd->", t(X.T), t(X)),
    lambda xp, t: xp.einsum("...ij,kj->...ik", t(CUBE), X),
    lambda xp, t: xp.einsum("ni,nj->ji", t(X), t(X[:, :2])),
    lambda xp, t: xp.einsum("ij,jk", t(X[:, :1]), t(X[:4])),
    lambda xp, t: xp.array_equal(t(["a", "b"]), ["a", "b"]),
    lambda xp, t: xp.array_equal(t(["a", "b"]), [1, 2]),
    lambda xp, t: xp.einsum("ii->i", t(X[:4])),
    lambda xp, t: xp.einsum("ij,ij->j", t(X), X[:1]),
    lambda xp, t: xp.einsum("ji", t(X)),
    lambda xp, t: xp.einsum(",", t(2), 3.0),
    lambda xp, t: xp.dot(t(CUBE), t(CUBE.transpose(0, 2, 1))),
    lambda xp, t: xp.dot(t(CUBE), X[0]),
    lambda xp, t: xp.dot(t(X), 2),
    lambda xp, t: xp.pad(t(X), ((0, 0), (1, 2)), constant_values=[7, 8]),
    lambda xp, t: xp.pad(t(X)[t(LABELS) > 1], 2, "reflect"),
    lambda xp, t: xp.split(t(X), 2, axis=1),
    lambda xp, t: xp.split(t(X)[t(LABELS) > 1], [2, 5]),
    lambda xp, t: xp.array_split(t(X), 4),
    lambda xp, t: xp.vstack([t(X), X[0]]),
    lambda xp, t: xp.hstack([t(WEIGHTS), 1.0]),
    lambda xp, t: xp.column_stack([t(X), t(WEIGHTS)]),
    lambda xp, t: xp.swapaxes(t(CUBE), 0, -1),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("call", CALLS)
def test_matches_numpy(tensor, call):
    _same(call(at, tensor), call(np, np.asarray))


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (at.ShapeError, lambda x: at.cov(x[..., None])),
        (at.ShapeError, lambda x: at.cov(x.T, fweights=[1, 2])),
        (at.ArgumentError, lambda x: at.histogram(x, 0)),
        (at.ArgumentError, lambda x: at.histogram(x, 3, (2, 1))),
        (at.ShapeError, lambda x: at.histogram(x, weights=[1])),
        (at.DTypeError, lambda x: at.bincount(x[0])),
        (at.ShapeError, lambda x: at.einsum("ij,ij", x, x.T)),
        (at.ShapeError, lambda x: at.einsum("i", x)),
        (at.ArgumentError, lambda x: at.einsum("ij->k", x)),
        (at.ShapeError, lambda x: at.pad(x, -1)),
        (at.ArgumentError, lambda x: at.pad(x, 1, "mirror")),
        (at.ShapeError, lambda x: at.split(x, 2)),
        (at.ShapeError, lambda x: at.sliding_window_view(x, 24, axis=0)),
        (at.ShapeError, lambda x: at.cdist(x, x.T)),
        (at.ArgumentError, lambda x: at.cdist(x, x, "hamming")),
        (at.DTypeError, lambda x: at.one_hot(x, 3)),
        (IndexError, lambda x: at.softmax(x, 2)),
    ],
)
def test_bad_arguments_raise_at_the_call(tensor, error, call):
    with pytest.raises(error):
        call(tensor(X))


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (at.ArgumentError, lambda t: at.histogram(t(HOLES))[0]),
        (at.ArgumentError, lambda t: at.histogram(t(X), [1, 0])[0]),
        (at.ArgumentError, lambda t: at.bincount(t([1, -1]))),
        (at.MemoryLimitError, lambda t: at.bincount(t([1 << 60]))),
        (at.ArgumentError, lambda t: at.nanargmax(t(HOLES), 0)),
        (ZeroDivisionError, lambda t: at.average(t([1, 2]), weights=[1, -1])),
    ],
)
def test_bad_values_raise(tensor, error, call):
    with pytest.raises(error):
        call(tensor).collect()


def test_covariance_is_accurate_far_from_zero(tensor):
    x = RNG.integers(-9, 9, (200, 3))
    _same(at.cov(tensor(x + 1e9), rowvar=False), np.cov(x.T), 1e-5)


def test_summaries_share_one_pass():
    with at.options(block_bytes=64):
        x = at.asarray(X).lazy() * 2
        summaries = at.cov(x.T), at.histogram(x, 4, (0, 1))[0], at.nanstd(x, 0), at.logsumexp(x, 0)
        assert at.profile(*summaries, at.einsum("ni,nj", x, x)).passes == 1


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("offset", [0, 1e4, -1e4])
def test_softmax_is_stable(tensor, axis, offset):
    x = (X + offset).astype("f4")
    x[:9, 1] = -np.inf
    total = np.logaddexp.reduce(x.astype("f8").ravel() if axis is None else x, axis or 0, "f8")
    logs = x - (total if axis is None else np.expand_dims(total, axis))
    _same(at.logsumexp(tensor(x), axis), total.astype("f4"), 1e-5)
    _same(at.softmax(tensor(x), axis), np.exp(logs).astype("f4"), 1e-5)
    _same(at.log_softmax(tensor(x), axis), logs.astype("f4"), 1e-5)


def test_logsumexp_merges_infinite_and_far_blocks(tensor):
    x = np.repeat([[-np.inf, -np.inf, 1e4], [-1e4, -np.inf, np.inf]], 40, axis=0)
    _same(at.logsumexp(tensor(x), 0), np.array([-1e4 + np.log(40), -np.inf, np.inf]))


def test_normalize_takes_zero_tiny_and_huge_rows(tensor):
    x = np.array([[0, 0], [3, 4], [3e-30, 4e-30], [3e30, 4e30]], "f4")
    expected = np.array([[0, 0], *[[0.6, 0.8]] * 3], "f4")
    _same(at.normalize(tensor(x)), expected, 1e-6)
    _same(at.normalize(tensor(x.T.copy()), 0), expected.T, 1e-6)
    _same(at.normalize(tensor([0, 0])), np.zeros(2))


def test_one_hot(tensor):
    expected = np.array([[0, 1], [0, 0], [0, 0], [1, 0]], "i1")
    _same(at.one_hot(tensor([1, 2, -1, 0]), 2, dtype="i1"), expected)
    _same(at.one_hot(tensor([1, 2, -1, 0]), 2, dtype="i1", axis=0), expected.T)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_distances_of_close_points_far_away(tensor, dtype):
    a = (X * 300 + 1e4).astype(dtype)
    b = a[:5] + np.array([0, 0.01, 0, 0], dtype)
    b[0] = a[0]
    gaps = a[:, None].astype("f8") - b
    expected = {"sqeuclidean": (gaps**2).sum(2), "cityblock": abs(gaps).sum(2)}
    expected["euclidean"] = np.sqrt(expected["sqeuclidean"])
    for metric, distances in expected.items():
        _same(at.cdist(tensor(a), b, metric), distances.astype(dtype), 1e-4)
        _same(at.cdist(b, tensor(a), metric), distances.T.astype(dtype), 1e-4)


def test_cosine_distances(tensor):
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    _same(at.cdist(tensor(X), X[:3], "cosine"), 1 - unit @ unit[:3].T)
    assert np.isnan(at.cdist(tensor(X), np.zeros((1, 4)), "cosine").to_numpy()).all()


def test_distances_stream_over_either_operand():
    with at.scope(lazy=True):
        x = at.random.normal(size=(40_000, 16), seed=0)
    query = x[123:124].collect()
    with at.options(memory_limit="2MB", block_bytes=1 << 16):
        assert at.argmin(at.cdist(query, x), axis=1).tolist() == [123]
        assert at.argmin(at.cdist(x, query), axis=0).tolist() == [123]


@pytest.mark.parametrize(
    ("size", "axis"), [(1, 0), (9, 0), (3, 1), ((2, 3), None), ((2, 3), (0, 0))]
)
def test_windows_cross_block_edges(tensor, size, axis):
    windows = np.lib.stride_tricks.sliding_window_view
    _same(at.sliding_window_view(tensor(X), size, axis), windows(X, size, axis))
    kept = tensor(X)[tensor(LABELS) > 0]
    _same(
        at.sliding_window_view(kept, size, axis).sum(-1), windows(X[LABELS > 0], size, axis).sum(-1)
    )


def test_windows_stream():
    with at.scope(lazy=True):
        x = at.arange(1_000_000)
    with at.options(memory_limit="2MB"):
        assert at.sliding_window_view(x[x % 2 == 0], 3).sum(1).max().item() == 3 * 999_996


def test_eager_windows_are_a_view():
    x = at.arange(4)
    windows = at.sliding_window_view(x, 2)
    x[1] = 9
    assert windows.tolist() == [[0, 9], [9, 2], [2, 3]]
    with pytest.raises(ValueError, match="overlapping"):
        windows[0] = 1
