"""Moves for the functions beyond the standard. Most reach them through NumPy's own names."""

import numpy as np

import arrowtensor as at

from .generator import NoFit, move, snap


def _is_finite(x):
    return np.isfinite(x).all()


def _floats(x):
    return x.astype("float64")


def _with_nans(xp, x):
    return xp.where(x == 1, np.nan, _floats(x))


@move
def nan_reduction(g):
    i = g.pick(such_that=lambda x: x.size)
    function = g.choice([np.nansum, np.nanmean, np.nanvar, np.nanstd, np.nanmin, np.nanmax])
    axes, keep = g.axes(i), g.flip()
    return lambda xp, v: snap(xp, function(_with_nans(xp, v[i]), axis=axes, keepdims=keep))


@move
def nan_product(g):
    i = g.pick("if")
    axes = g.axes(i)
    return lambda xp, v: xp.nanprod(xp.sign(_with_nans(xp, v[i])), axis=axes)


@move
def nan_position(g):
    i = g.pick("if", 1, lambda x: x.size and _is_finite(x))
    function, axis = g.choice([np.nanargmin, np.nanargmax]), g.choice([None, g.axis(i)])
    if (g.values[i] == 1).all(axis).any():
        raise NoFit
    return lambda xp, v: function(_with_nans(xp, v[i]), axis=axis)


@move
def nan_to_num(g):
    i = g.pick()
    return lambda xp, v: xp.nan_to_num(_with_nans(xp, v[i]), nan=2)


@move
def closeness(g):
    i = g.pick("if")
    j, k = g.pick_broadcastable(i, "if"), g.pick("if")
    return lambda xp, v: (xp.isclose(v[i], v[j], atol=1.01), xp.array_equal(v[i], v[k]))


@move
def equal_selections(g):
    i = g.pick("if", 1, lambda x: x.ndim == 1)
    return lambda xp, v: xp.array_equal(v[i][v[i] > 0], v[i][v[i] >= 1])


@move
def quantile(g):
    i = g.pick("if", 1, lambda x: x.size)
    q, axis, keep = g.choice([0.5, [0, 0.25, 1]]), g.choice([None, g.axis(i)]), g.flip()
    name = g.choice(["quantile", "nanquantile"])
    settings = {"method": g.choice(["linear", "lower", "midpoint"]), "keepdims": keep}
    return lambda xp, v: snap(xp, getattr(xp, name)(_floats(v[i]), q, axis, **settings))


@move
def quantile_in_passes(g):
    i = g.pick("if", 1, lambda x: x.size)
    axis = g.choice([None, 0])

    def step(xp, v):
        if xp is np or not v[i].is_lazy:
            return xp.median(v[i].astype("float32"), axis)
        x = v[i].astype("float32")
        with at.options(memory_limit=1):
            node = at.median(x, axis)._node
            return at.frontend.dispatch.from_node(_in_passes(node))

    return step


def _in_passes(node):
    quantiles = node.inputs[0]
    cheaper = quantiles.op.cheaper and quantiles.op.cheaper(quantiles)
    return node.with_inputs([cheaper]) if cheaper else node


@move
def covariance(g):
    i = g.pick("if", 2, lambda x: x.ndim == 2 and len(x) > 1 and x.shape[1] > 1 and _is_finite(x))
    function = g.choice([np.cov, np.corrcoef]) if g.values[i].std(0).all() else np.cov
    if g.flip():
        return lambda xp, v: snap(xp, function(v[i].T))
    return lambda xp, v: snap(xp, function(v[i], rowvar=False))


@move
def histogram(g):
    i = g.pick("if", such_that=_is_finite)
    bins, limits = g.choice([(4, None), (4, (-2, 2)), ([-3, 0, 1, 5], None)])
    is_weighted = g.flip()

    def step(xp, v):
        counts, edges = xp.histogram(v[i], bins, limits, weights=v[i] if is_weighted else None)
        return counts, snap(xp, edges)

    return step


@move
def bincount(g):
    i, least = g.pick("i", 1, lambda x: x.ndim == 1 and x.size), g.choice([0, 6])
    is_weighted = g.flip()
    return lambda xp, v: xp.bincount(abs(v[i]), v[i] if is_weighted else None, least)


@move
def average(g):
    i = g.pick("if", 1, lambda x: x.size and _is_finite(x))
    axis = g.axis(i)
    return lambda xp, v: snap(xp, xp.average(_floats(v[i]), axis, abs(v[i]) + 1))


@move
def einsum(g):
    i = g.pick("if", 2, lambda x: x.ndim == 2)
    j = g.pick("if", 2, lambda x: x.shape == g.values[i].shape)
    subscripts = g.choice(["ij,ij->i", "ij,ik->jk", "ij,kj->ki", "ij,ij", "ij,ij->ji", "...j,...j"])
    return lambda xp, v: snap(xp, xp.einsum(subscripts, _floats(v[i]), v[j]))


@move
def windows(g):
    i = g.pick("biufU", 1, lambda x: x.size)
    axis = g.axis(i)
    size = g.randint(1, min(g.values[i].shape[axis], 5))
    return lambda xp, v: np.lib.stride_tricks.sliding_window_view(v[i], size, axis)


@move
def pad(g):
    i, mode = g.pick("if", 1, lambda x: x.size), g.choice(["constant", "edge", "wrap"])
    widths = [(g.randint(0, 1), g.randint(0, 1)) for _ in g.values[i].shape]
    return lambda xp, v: xp.pad(v[i], widths, mode)


def _logsumexp(x, axis):
    return np.logaddexp.reduce(x, axis, keepdims=True)


_BY_NUMPY = {
    "logsumexp": lambda x, axis: _logsumexp(x, axis).squeeze(axis),
    "softmax": lambda x, axis: np.exp(x - _logsumexp(x, axis)),
    "log_softmax": lambda x, axis: x - _logsumexp(x, axis),
    "normalize": lambda x, axis: np.nan_to_num(x / np.linalg.norm(x, axis=axis, keepdims=True)),
}


@move
def along_vectors(g):
    i = g.pick("if", 1, lambda x: x.size and _is_finite(x))
    name, axis = g.choice(sorted(_BY_NUMPY)), g.axis(i)
    return lambda xp, v: snap(xp, getattr(xp, name, _BY_NUMPY[name])(_floats(v[i]), axis))


@move
def one_hot(g):
    i = g.pick("i")
    return lambda xp, v: _floats(v[i][..., None] == range(3)) if xp is np else xp.one_hot(v[i], 3)


@move
def distances(g):
    i = g.pick("if", 2, lambda x: x.ndim == 2 and _is_finite(x))
    points, is_first = g.array(2, g.values[i].shape[1]), g.flip()

    def step(xp, v):
        a, b = (v[i], points) if is_first else (points, v[i])
        return snap(xp, np.linalg.norm(a[:, None] - b, axis=2) if xp is np else xp.cdist(a, b))

    return step


@move
def numpy_only(g):
    i = g.pick("if")
    return lambda xp, v: (np.fmax(v[i], 1), np.round(_floats(v[i]) / 8, 0))


@move
def sorted_rows(g):
    i = g.pick("i", 1, lambda x: x.size)
    return lambda xp, v: np.unique(v[i], True, True, True, axis=0)


@move
def random_per_row(g):
    i = g.pick(least_rank=1)

    def step(xp, v):
        return xp.floor(np.asarray(values) * 8) if xp is np else xp.floor(draw(v[i]) * 8)

    def draw(x):
        return at.Table({"x": x}).random(7)

    values = draw(np.zeros(len(g.values[i])))
    return step


@move
def diagonal_matrix(g):
    i, k = g.pick("if", 1, lambda x: x.ndim == 1 and x.size < 30), g.choice([0, 0, 2, -1])
    return lambda xp, v: xp.diag(v[i], k)
