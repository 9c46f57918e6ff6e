"""Libraries written against the Array API standard take tensors and give NumPy's answers."""

import contextlib

import array_api_extra as xpx
import einops.array_api as einops
import numpy as np
import pytest
import sklearn
from scipy import cluster, fft, integrate, interpolate, ndimage, signal, special, stats
from scipy.optimize import elementwise
from scipy.spatial import distance
from scipy.spatial.transform import Rotation
from sklearn import decomposition, linear_model, metrics, model_selection, preprocessing
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB

import arrowtensor as at

RNG = np.random.default_rng(0)
X = RNG.random((60, 4))
TARGET = X @ np.arange(4.0) + RNG.random(60)
LABELS = (X[:, 0] * 3).astype(np.int64)
GUESSES = RNG.integers(0, 3, 60)
CHANCES = RNG.dirichlet([1, 1, 1], 60)


def _check(call, convert=at.asarray):
    with sklearn.config_context(array_api_dispatch=True):
        expected, results = call(np.array), call(lambda x: convert(x.copy()))
    if not isinstance(expected, tuple | list):
        expected, results = [expected], [results]
    for result, wanted in zip(results, expected, strict=True):
        assert isinstance(result, at.Tensor) or np.ndim(wanted) == 0
        np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    "estimator",
    [
        decomposition.PCA(2, svd_solver="full"),
        decomposition.PCA(2, svd_solver="covariance_eigh"),
        linear_model.Ridge(solver="svd"),
        linear_model.RidgeCV(),
        linear_model.LogisticRegression(),
        linear_model.PoissonRegressor(),
        LinearDiscriminantAnalysis(),
        GaussianNB(),
        GaussianMixture(2, init_params="random", random_state=0),
        Nystroem(n_components=5, random_state=0),
        preprocessing.StandardScaler(),
        preprocessing.MinMaxScaler(),
        preprocessing.Normalizer(),
        preprocessing.PolynomialFeatures(),
        model_selection.GridSearchCV(linear_model.Ridge(solver="svd"), {"alpha": [1, 2]}),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_scikit_learn_estimators(estimator):
    def fit_and_apply(t):
        y = LABELS if sklearn.base.is_classifier(estimator) else TARGET
        model = sklearn.clone(estimator).fit(t(X), t(y))
        methods = ("transform", "predict", "predict_proba")
        return [getattr(model, name)(t(X)) for name in methods if hasattr(model, name)]

    _check(fit_and_apply)


@pytest.mark.parametrize(
    "call",
    [
        lambda t: metrics.accuracy_score(t(LABELS), t(GUESSES)),
        lambda t: metrics.f1_score(t(LABELS), t(GUESSES), average=None),
        lambda t: metrics.confusion_matrix(t(LABELS), t(GUESSES)),
        lambda t: metrics.log_loss(t(LABELS), t(CHANCES)),
        lambda t: metrics.r2_score(t(TARGET), t(X[:, 3]), sample_weight=t(X[:, 0])),
        lambda t: metrics.median_absolute_error(t(TARGET), t(X[:, 3])),
        lambda t: metrics.roc_curve(t(LABELS // 2), t(X[:, 1]), drop_intermediate=False),
        lambda t: metrics.silhouette_score(t(X), t(LABELS)),
        lambda t: metrics.pairwise.cosine_similarity(t(X)),
        lambda t: metrics.pairwise.rbf_kernel(t(X), t(X[:5])),
        lambda t: model_selection.train_test_split(t(X), t(LABELS), random_state=0),
    ],
)
def test_scikit_learn_functions(call):
    _check(call)


def test_a_report_names_its_classes_as_for_ndarrays():
    with sklearn.config_context(array_api_dispatch=True):
        report = metrics.classification_report(at.asarray(LABELS), at.asarray(GUESSES))
    assert report == metrics.classification_report(LABELS, GUESSES)


def test_without_dispatch_scikit_learn_converts_tensors(tensor):
    classes, scores = LABELS // 2, X[:, 1]
    area = metrics.roc_auc_score(tensor(classes), tensor(scores))
    assert area == metrics.roc_auc_score(classes, scores)


def test_a_thinned_roc_curve_is_never_silently_wrong():
    # It calls `diff(x, 2)` and `where(mask)[0]`, which the standard lacks. The first must raise,
    # since the second would pick one row of our coordinates.
    with contextlib.suppress(TypeError):
        _check(lambda t: metrics.roc_curve(t(LABELS // 2), t(X[:, 1])))


@pytest.mark.parametrize(
    "call",
    [
        lambda t: stats.zscore(t(X)),
        lambda t: stats.skew(t(X)),
        lambda t: tuple(stats.ttest_ind(t(X), t(X**2))),
        lambda t: tuple(stats.pearsonr(t(TARGET), t(X[:, 3]))),
        lambda t: special.logsumexp(t(X), axis=0),
        lambda t: special.erf(t(X)),
        lambda t: fft.rfft(t(X), axis=0),
        lambda t: fft.dct(t(X)),
        lambda t: signal.fftconvolve(t(TARGET), t(X[0])),
        lambda t: integrate.trapezoid(t(X), axis=0),
        lambda t: cluster.vq.whiten(t(X)),
        lambda t: ndimage.gaussian_filter(t(X), 1),
        lambda t: ndimage.sobel(t(LABELS), output=at.float64),
        lambda t: ndimage.distance_transform_cdt(t(X) > 0.2),
        lambda t: interpolate.RBFInterpolator(t(X), t(TARGET))(t(X[:5] / 2)),
        lambda t: interpolate.RBFInterpolator(t(X), t(TARGET + 1j))(t(X[:5] / 2)),
        lambda t: Rotation.from_quat(t(X)).as_matrix(),
        lambda t: elementwise.find_root(lambda x: x**3 - 2, (t(X[0]), t(X[0] + 2))).x,
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # its spline takes the logarithm of 0
def test_scipy(call):
    _check(call)


@pytest.mark.parametrize(
    "call",
    [
        lambda t: einops.rearrange(t(X), "(a b) c -> c b a", b=3),
        lambda t: einops.reduce(t(X), "n (a b) -> n a", "max", b=2),
        lambda t: einops.repeat(t(X), "n d -> n (k d)", k=2),
        lambda t: einops.unpack(*einops.pack([t(X), t(TARGET)], "n *"), "n *"),
        lambda t: xpx.cov(t(X.T)),
        lambda t: xpx.kron(t(X[:2]), t(X[:3])),
        lambda t: xpx.pad(t(X), 1),
        lambda t: xpx.one_hot(t(LABELS), 3),
        lambda t: xpx.nunique(t(LABELS)),
        lambda t: xpx.at(t(X))[t(X) > 0.5].set(0.0),
    ],
)
def test_einops_and_array_api_extra(tensor, call):
    _check(call, tensor)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "cityblock"])
def test_cdist_is_scipys(tensor, metric):
    expected = distance.cdist(X, X[:7], metric)
    np.testing.assert_allclose(at.cdist(tensor(X), X[:7], metric), expected, atol=1e-14)


@pytest.mark.parametrize(
    "curve", [metrics.roc_curve, metrics.det_curve, metrics.precision_recall_curve]
)
def test_curves_that_rely_on_numpys_where_raise_rather_than_lose_points(curve):
    with sklearn.config_context(array_api_dispatch=True), pytest.raises(at.DTypeError):
        curve(at.asarray(LABELS % 2), at.asarray(TARGET), drop_intermediate=True)
