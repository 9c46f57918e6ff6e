"""Moves for the rest of the Array API standard, `linalg` and `fft` included."""

import numpy as np

from .generator import NoFit, move, snap

ANY = "biufU"


def _is_finite(x):
    return x.dtype.kind == "U" or np.isfinite(x).all()


def _numbers(g, least_rank=1, such_that=lambda x: True):
    return g.pick("if", least_rank, lambda x: _is_finite(x) and such_that(x))


@move
def cumulative(g):
    i = g.pick("bif", 1)
    name, axis, initial = g.choice(["cumulative_sum", "cumulative_prod"]), g.axis(i), g.flip()
    return lambda xp, v: getattr(xp, name)(
        v[i] if name == "cumulative_sum" else xp.sign(v[i] * 1), axis=axis, include_initial=initial
    )


@move
def sorted_along(g):
    i = g.pick(ANY, 1)
    name, axis = g.choice(["sort", "argsort"]), g.axis(i)
    return lambda xp, v: getattr(xp, name)(v[i], axis=axis, stable=True)


@move
def search_sorted(g):
    i, j, side = g.pick("if"), g.pick("if"), g.choice(["left", "right"])
    return lambda xp, v: xp.searchsorted(xp.sort(v[i].ravel()), v[j], side=side)


@move
def take_along(g):
    i = g.pick(ANY, 1, lambda x: x.size)
    x, axis = g.values[i], g.axis(i)
    shape = [g.choice([1, n, n]) for n in x.shape]
    shape[axis] = g.randint(0, 5)
    indices = g.array(*shape, low=-x.shape[axis], high=x.shape[axis] - 1, dtype=int)
    if g.flip():
        return lambda xp, v: xp.take_along_axis(v[i], indices, axis=axis)
    return lambda xp, v: xp.take_along_axis(
        v[i], xp.argsort(v[i], axis=axis, stable=True), axis=axis
    )


@move
def rearrange(g):
    i = g.pick(ANY, 1)
    axis, other, shift = g.axis(i), g.axis(i), g.randint(-5, 5)
    counts = tuple(g.choice([1, 1, 2, 0]) for _ in range(g.randint(0, 3)))
    return g.choice(
        [
            lambda xp, v: xp.flip(v[i], axis=axis),
            lambda xp, v: xp.roll(v[i], shift, axis=axis),
            lambda xp, v: xp.roll(v[i], shift),
            lambda xp, v: xp.tile(v[i], counts),
            lambda xp, v: xp.moveaxis(v[i], axis, other),
            lambda xp, v: xp.squeeze(xp.expand_dims(v[i], axis=axis), axis=axis),
        ]
    )


@move
def repeated(g):
    i = g.pick(ANY, 1)
    axis = g.axis(i)
    length = g.values[i].shape[axis]
    if g.flip():
        j = g.pick("i", 1, lambda x: x.shape == (length,))
        return lambda xp, v: xp.repeat(v[i], v[j] % 3, axis=axis)
    counts = g.choice([g.randint(0, 3), g.array(length, low=0, high=2, dtype=int)])
    return lambda xp, v: xp.repeat(v[i], counts, axis=axis)


@move
def broadcast_together(g):
    i = g.pick(ANY)
    j = g.pick_broadcastable(i, ANY)
    return lambda xp, v: xp.broadcast_arrays(v[i], v[j])


@move
def filled_like(g):
    i = g.pick()
    name, args = g.choice([("zeros_like", ()), ("ones_like", ()), ("full_like", (1,))])
    return lambda xp, v: getattr(xp, name)(v[i], *args)


@move
def triangle(g):
    i, name, k = g.pick(ANY, 2), g.choice(["tril", "triu"]), g.randint(-4, 4)
    return lambda xp, v: getattr(xp, name)(v[i], k=k)


@move
def differences(g):
    i = g.pick("bif", 1)
    arguments = {"axis": g.axis(i), "n": g.randint(1, 2)}
    if g.flip():
        arguments["prepend"] = g.values[i].dtype.type(1)
    return lambda xp, v: xp.diff(v[i], **arguments)


@move
def clipped(g):
    i = g.pick("if")
    least, most = g.choice([None, -1]), g.choice([None, 2, 2])
    return lambda xp, v: xp.clip(v[i], least, most)


@move
def counted(g):
    i = g.pick()
    axes, keep = g.axes(i), g.flip()
    return lambda xp, v: xp.count_nonzero(v[i], axis=axes, keepdims=keep)


@move
def vector_products(g):
    i = _numbers(g)
    x = g.values[i]
    axis = g.axis(i) % x.ndim - x.ndim
    j = _numbers(g, -axis, lambda y: y.shape == x.shape[-y.ndim :])
    return lambda xp, v: snap(xp, xp.vecdot(v[i].astype("float64"), v[j], axis=axis))


@move
def tensor_products(g):
    i = _numbers(g)
    axis = g.axis(i)
    length = g.values[i].shape[axis]
    j = _numbers(g, 1, lambda y: length in y.shape)
    axes = ([axis], [g.values[j].shape.index(length)])
    return lambda xp, v: snap(xp, xp.tensordot(v[i].astype("float64"), v[j], axes=axes))


@move
def vector_norms(g):
    i = _numbers(g, 1, lambda x: x.size)
    axes, keep, order = g.axes(i), g.flip(), g.choice([2, 2, 1, 3, 0, np.inf, -np.inf])
    return lambda xp, v: snap(
        xp, xp.linalg.vector_norm(v[i].astype("float64"), axis=axes, keepdims=keep, ord=order)
    )


@move
def diagonals(g):
    i, offset = g.pick(ANY, 2), g.randint(-3, 3)
    return lambda xp, v: xp.linalg.diagonal(v[i], offset=offset)


@move
def cross_products(g):
    i = _numbers(g, 1, lambda x: 3 in x.shape)
    axis = g.values[i].shape.index(3) - g.values[i].ndim
    other = g.array(*g.values[i].shape[axis:])
    return lambda xp, v: xp.linalg.cross(v[i], other, axis=axis)


_ON_MATRICES = {
    "cholesky": lambda la, a: la.cholesky(a),
    "det": lambda la, a: la.det(a),
    "eig": lambda la, a: abs(la.eig(a).eigenvalues).sum(-1),
    "eigh": lambda la, a: la.eigh(a).eigenvalues,
    "eigvals": lambda la, a: abs(la.eigvals(a)).sum(-1),
    "eigvalsh": lambda la, a: la.eigvalsh(a),
    "inv": lambda la, a: la.inv(a),
    "matrix_norm": lambda la, a: la.matrix_norm(a, ord=1),
    "matrix_power": lambda la, a: la.matrix_power(a, 2),
    "matrix_rank": lambda la, a: la.matrix_rank(a),
    "pinv": lambda la, a: la.pinv(a),
    "qr": lambda la, a: la.qr(a).R,
    "slogdet": lambda la, a: la.slogdet(a).logabsdet,
    "solve": lambda la, a: la.solve(a, a + 1),
    "svd": lambda la, a: la.svd(a).S,
    "svdvals": lambda la, a: la.svdvals(a),
}


def _declare_matrix_move(name, function):
    def on_matrices(g):
        i = _numbers(g, 2, lambda x: 0 < x.shape[-1] <= 4)
        identity = np.eye(g.values[i].shape[-1])

        def step(xp, v):
            x = xp.sign(v[i].astype("float64"))
            return snap(xp, function(xp.linalg, x.mT @ x + identity))

        return step

    on_matrices.__name__ = f"linalg_{name}"
    move(on_matrices)


def _declare_fourier_move(name):
    def transform(g):
        i = _numbers(g, 1, lambda x: x.size)
        axis, n = g.axis(i), g.choice([None, 1, 4, 5])
        if n is None and g.values[i].shape[axis] < 2:
            raise NoFit

        def step(xp, v):
            result = getattr(xp.fft, name)(v[i].astype("float64"), n=n, axis=axis)
            return snap(xp, xp.real(result) + xp.imag(result))

        return step

    transform.__name__ = f"fourier_{name}"
    move(transform)


for _name, _function in _ON_MATRICES.items():
    _declare_matrix_move(_name, _function)
for _name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    _declare_fourier_move(_name)


@move
def fourier_shift(g):
    i, name = g.pick(ANY, 1), g.choice(["fftshift", "ifftshift"])
    axes = g.choice([None, g.axis(i)])
    return lambda xp, v: getattr(xp.fft, name)(v[i], axes=axes)
