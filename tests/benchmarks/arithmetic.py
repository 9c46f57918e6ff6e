"""Formulas on arrays in memory."""

import numpy as np

import arrowtensor as at

from .harness import OURS, OURS_JIT, Job


def _normal(count, *shape):
    rng = np.random.default_rng(0)
    return lambda: [rng.standard_normal(shape, dtype=np.float32) for _ in range(count)]


def _formula(name, formula, text, inputs, *, compiles=True):
    """A job for `formula(xp, *arrays)`. `text` is the same for the peers that take a string."""
    job = Job(name, inputs, tolerance=1e-2)  # some peers sum in float32

    @job.contender(OURS)
    def _(*arrays):
        tensors = [at.asarray(x) for x in arrays]
        if not compiles:
            return lambda: formula(at, *tensors)
        return lambda: formula(at, *(x.lazy() for x in tensors)).collect()

    if compiles == "loop":

        @job.contender(OURS_JIT)
        def _(*arrays):
            compiled = at.compile(lambda *xs: formula(at, *xs))
            tensors = [at.asarray(x) for x in arrays]
            return lambda: compiled(*tensors)

    @job.contender("NumPy")
    def _(*arrays):
        return lambda: formula(np, *arrays)

    @job.contender("JAX jit")
    def _(*arrays):
        import jax

        compiled, placed = jax.jit(lambda *xs: formula(jax.numpy, *xs)), jax.device_put(arrays)
        return lambda: compiled(*placed).block_until_ready()

    @job.contender("torch.compile" if compiles else "PyTorch")
    def _(*arrays):
        import torch

        tensors = [torch.from_numpy(x) for x in arrays]
        function = (torch.compile if compiles else lambda f: f)(lambda *xs: formula(torch, *xs))
        return lambda: function(*tensors)

    if text:

        @job.contender("numexpr")
        def _(*arrays):
            import numexpr

            names = dict(zip("abc", arrays, strict=False))
            if text.startswith("sum"):  # its own sum runs on one thread
                return lambda: numexpr.evaluate(text[3:], names).sum()
            return lambda: numexpr.evaluate(text, names)

        @job.contender("Blosc2")
        def _(*arrays):
            import blosc2

            return lambda: blosc2.evaluate(text, dict(zip("abc", arrays, strict=False)))

    return job


def _softmax(xp, x):
    if xp is np:
        shifted = np.exp(x - x.max(axis=1, keepdims=True))
        return np.divide(shifted, shifted.sum(axis=1, keepdims=True), out=shifted)
    if xp.__name__ == "jax.numpy":
        from jax import nn as xp
    return xp.softmax(x, axis=1)


def jobs(scale):
    size = int(16_000_000 * scale)
    return [
        _formula(
            "Six arithmetic ops",
            lambda xp, a, b, c: (a * b + c) * (a - b) / 3 + 1,
            "(a * b + c) * (a - b) / 3 + 1",
            _normal(3, size),
            compiles="loop",
        ),
        _formula(
            "tanh, cos, exp",
            lambda xp, a, b, c: xp.tanh(a) * xp.cos(b) + xp.exp(c),
            "tanh(a) * cos(b) + exp(c)",
            _normal(3, size),
        ),
        _formula("Row softmax", _softmax, None, _normal(1, size // 500, 500)),
        _formula(
            "Masked sum",
            lambda xp, a, b, c: xp.sum(xp.where(a > c, (a - b) ** 2, 0)),
            "sum(where(a > c, (a - b) ** 2, 0))",
            _normal(3, size),
            compiles="loop",
        ),
        _formula(
            "One eager add", lambda xp, a, b: a + b, "a + b", _normal(2, size), compiles=False
        ),
    ]
