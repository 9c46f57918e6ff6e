"""Moves for arithmetic, reductions, products, shapes and indexing."""

import operator

import numpy as np

from .generator import NoFit, move, snap

ANY = "biufU"


@move
def arithmetic(g):
    i = g.pick("if")
    j, f = g.pick_broadcastable(i), g.choice([operator.add, operator.sub, operator.mul])
    return lambda xp, v: snap(xp, f(v[i], v[j]))


@move
def with_constant(g):
    i = g.pick("if")
    c = g.choice(
        [2, -1, 0.5, np.float32(3), g.array(*g.values[i].shape[1:]), g.array(*g.values[i].shape)]
    )
    f = g.choice([operator.add, operator.sub, operator.mul])
    return (lambda xp, v: f(v[i], c)) if g.flip() else (lambda xp, v: f(c, v[i]))


@move
def compare(g):
    i = g.pick()
    j = g.pick_broadcastable(i)
    f = g.choice([operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne])
    return (lambda xp, v: f(v[i], v[j])) if g.flip() else (lambda xp, v: f(v[i], 1))


@move
def compare_strings(g):
    i, f = g.pick("U"), g.choice([operator.eq, operator.ne, operator.lt, operator.ge])
    return lambda xp, v: f(v[i], "en")


@move
def logic(g):
    i = g.pick("b")
    j, f = g.pick_broadcastable(i, "b"), g.choice([operator.and_, operator.or_, operator.xor])
    return lambda xp, v: f(v[i], ~v[j])


@move
def select(g):
    c = g.pick("b")
    i = g.pick_broadcastable(c, "if")
    return lambda xp, v: xp.where(v[c], v[i], 0)


@move
def astype(g):
    i, dtype = g.pick(such_that=lambda x: (x == x).all()), g.choice([bool, "int64", "float64"])
    return lambda xp, v: v[i].astype(dtype)


@move
def exact_reduction(g):
    i = g.pick()
    name, axes, keep = g.choice(["sum", "min", "max", "any", "all"]), g.axes(i), g.flip()
    if name in ("min", "max") and not g.values[i].size:
        raise NoFit
    return lambda xp, v: getattr(xp, name)(v[i], axis=axes, keepdims=keep)


@move
def product(g):
    i = g.pick("if")
    axes = g.axes(i)
    return lambda xp, v: xp.prod(xp.sign(v[i]), axis=axes)


@move
def moments(g):
    i = g.pick()
    name, axes, keep = g.choice(["mean", "var", "std"]), g.axes(i), g.flip()
    return lambda xp, v: snap(
        xp, getattr(xp, name)(v[i].astype("float64"), axis=axes, keepdims=keep)
    )


@move
def arg_extreme(g):
    i = g.pick(least_rank=1, such_that=lambda x: x.size)
    name, axis = g.choice(["argmin", "argmax"]), g.choice([None, g.axis(i)])
    return lambda xp, v: getattr(xp, name)(v[i], axis=axis)


@move
def matmul(g):
    i = g.pick("if", 1)
    inner = g.values[i].shape[-1]
    j = g.pick("if", 1, lambda x: x.ndim <= 2 and x.shape[0] == inner)
    return lambda xp, v: snap(xp, v[i].astype("float64") @ v[j])


@move
def matmul_transposed(g):
    i = g.pick("if", 2, lambda x: x.ndim == 2)
    rows, width = g.values[i].shape
    j, w, u = (
        g.pick("if", 1, lambda x: x.ndim <= 2 and len(x) == rows),
        g.array(2, width),
        g.array(2, rows),
    )
    return g.choice(
        [
            lambda xp, v: snap(xp, v[i].astype("float64").T @ v[j]),
            lambda xp, v: w @ v[i].T,
            lambda xp, v: v[i] @ w.T,
            lambda xp, v: u @ v[i],
        ]
    )


@move
def transpose(g):
    i = g.pick(ANY, 2)
    axes = g.random.sample(range(g.values[i].ndim), g.values[i].ndim)
    return lambda xp, v: xp.permute_dims(v[i], tuple(axes))


@move
def reshape(g):
    i = g.pick(ANY, such_that=lambda x: x.size)
    x = g.values[i]
    shape = g.choice(
        [(-1,), (-1, 1), (1, -1), (*x.shape[:1], -1), (-1, *x.shape[-1:]), x.shape[::-1]]
    )
    return lambda xp, v: xp.reshape(v[i], shape)


def _slice(g, length):
    ends = [g.choice([None, g.randint(-length - 1, length + 1)]) for _ in range(2)]
    return slice(*ends, g.choice([None, None, 2, 3, -1, -2]))


def _basic_key(g, shape):
    key = []
    for length in shape[: g.randint(min(len(shape), 1), len(shape))]:
        if g.random.random() < 0.1:
            key.append(None)
        index = g.randint(-length, length - 1) if length else slice(None)
        key.append(g.choice([index, slice(None), _slice(g, length), _slice(g, length)]))
    return tuple(key)


@move
def slices(g):
    i = g.pick(ANY, 1)
    key = _basic_key(g, g.values[i].shape)
    return lambda xp, v: v[i][key]


@move
def mask(g):
    m = g.pick("b", 1)
    shape = g.values[m].shape
    i = g.pick(ANY, 1, lambda x: x.shape[: len(shape)] == shape)
    j = g.pick(ANY, 1, lambda x: x.shape[: len(shape)] == shape)
    return lambda xp, v: (v[i][v[m]], v[j][v[m]])


@move
def inner_mask(g):
    i = g.pick(ANY, 2)
    m = g.pick("b", 1, lambda x: x.shape == g.values[i].shape[1:2])
    return lambda xp, v: v[i][:, v[m]]


@move
def take(g):
    i = g.pick(ANY, 1, lambda x: x.size)
    axis = g.axis(i)
    length = g.values[i].shape[axis]
    if g.flip():
        j = g.pick("i", such_that=lambda x: x.ndim <= 2)
        return lambda xp, v: xp.take(v[i], v[j] % length, axis=axis)
    shape = g.choice([(), (0,), (3,), (9,), (2, 2)])
    indices = g.array(*shape, low=-length, high=length - 1, dtype=int)
    return lambda xp, v: xp.take(v[i], indices, axis=axis)


@move
def index_arrays(g):
    i = g.pick(ANY, 2, lambda x: x.size)
    key = [
        g.choice([slice(None), 0, g.array(3, low=-n, high=n - 1, dtype=int)])
        for n in g.values[i].shape
    ]
    return lambda xp, v: v[i][tuple(key)]


@move
def assign(g):
    i = g.pick("if", 1)
    x = g.values[i]
    m = g.pick("b", 1, lambda m: m.shape == x.shape[: m.ndim]) if g.flip() else None
    key = _basic_key(g, x.shape)
    value = g.array(*x[key if m is None else g.values[m]].shape) if g.flip() else 7

    def step(xp, v):
        y = v[i].copy()
        y[key if m is None else v[m]] = value
        return y

    return step


@move
def join(g):
    i = g.pick(ANY, 1)
    x = g.values[i]
    j = g.pick("U" if x.dtype.kind == "U" else "biuf", such_that=lambda y: y.shape == x.shape)
    name, axis = g.choice(["stack", "concat"]), g.axis(i)
    return lambda xp, v: getattr(xp, name)([v[i], v[j]], axis=axis)


@move
def unstack(g):
    i = g.pick(ANY, 1)
    axis = g.axis(i)
    num = g.values[i].shape[axis]
    if not 0 < num < 4:
        raise NoFit
    return lambda xp, v: xp.unstack(v[i], axis=axis, **({} if xp is np else {"num": num}))


@move
def argwhere(g):
    i = g.pick()
    return lambda xp, v: xp.argwhere(v[i])


@move
def top_k(g):
    i = g.pick("if", 1)
    axis, k, mode = g.axis(i), g.randint(0, 4), g.choice(["largest", "smallest"])

    def step(xp, v):
        if xp is not np:
            return xp.top_k(v[i], k, axis=axis, mode=mode)
        order = np.argsort(-v[i] if mode == "largest" else v[i], axis=axis, kind="stable")
        indices = order.take(range(min(k, v[i].shape[axis])), axis)
        return np.take_along_axis(v[i], indices, axis), indices

    return step
