"""Every public function against NumPy, eager and lazy, on a small and a large input."""

import inspect
import statistics
import time
import warnings
from types import SimpleNamespace

import numpy as np

import arrowtensor as at

from .harness import milliseconds, table

# `x` and `y` are float32 matrices, `v` a vector, `i` and `j` integer matrices, `k` a vector of
# small integers, `m` a mask, `p` points in space, `w` a square matrix, and `b` a batch of positive
# definite ones.
_CALLS = """
arange(size); empty(size); zeros(size); ones(size); full(size, 2.5); eye(side); linspace(0, 1, size)
empty_like(x); zeros_like(x); ones_like(x); full_like(x, 2); meshgrid(edge, edge); tril(x); triu(x)
asarray(x, copy=True); astype(x, "float64"); clip(x, 0.2, 0.8); real(x); imag(x + 0j)
take(x, k[:len(x)] % len(x), axis=0); take_along_axis(x, i % x.shape[1], axis=1)
matmul(x, w[0]); dot(v, v); einsum("ij,kj->ik", x, w); matmul(x.T, y); repeat(v, k % 3)
matmul(x, w); matrix_transpose(x); tensordot(x, w, axes=1); vecdot(x, y); dot(x, w)
einsum("ij,ij->i", x, y); broadcast_arrays(x, x[0]); broadcast_to(x, (2, *x.shape))
concat([x, y]); expand_dims(x, axis=1); flip(x); moveaxis(x, 0, 1); permute_dims(x, (1, 0))
repeat(x, 2, axis=0); reshape(x, (-1,)); roll(x, 3, axis=0); squeeze(x[:, None], axis=1)
stack([x, y]); tile(x, (1, 2)); unstack(x.T[:4]); swapaxes(x, 0, 1); split(x, 2); array_split(x, 3)
hstack([x, y]); vstack([x, y]); column_stack([v, v]); pad(x, 1); sliding_window_view(v, 4)
argwhere(m); nonzero(m); where(m, x, y); count_nonzero(m); searchsorted(edge, v); isin(k, edge)
unique_all(k); unique_counts(k); unique_inverse(k); unique_values(k)
sort(x); argsort(x, stable=True)
cumulative_sum(x, axis=0); cumulative_prod(x, axis=1); diff(x, axis=0); cov(x, rowvar=False)
corrcoef(x, rowvar=False); histogram(v); histogram_bin_edges(v); bincount(k); average(x, 0, x[:, 0])
isclose(x, y); allclose(x, y); array_equal(x, y); nan_to_num(x)
quantile(x, 0.3, axis=0); percentile(v, 30); nanquantile(v, 0.3); nanpercentile(v, 30)
linalg.cholesky(b); linalg.det(b); linalg.eig(b[::16]); linalg.eigh(b[::16])
linalg.eigvals(b[::16])
linalg.eigvalsh(b[::16]); linalg.inv(b); linalg.matrix_power(b, 3); linalg.matrix_rank(b[::16])
linalg.pinv(b[::16]); linalg.qr(b[::16]); linalg.slogdet(b); linalg.solve(b, b); linalg.svd(b[::16])
linalg.svdvals(b[::16]); linalg.trace(b); linalg.diagonal(b); linalg.matrix_norm(b); linalg.norm(x)
linalg.vector_norm(x, axis=1); linalg.cross(p, p[::-1]); linalg.outer(edge, edge)
diag(edge); fft.fftfreq(size); fft.rfftfreq(size); fft.fftshift(x); fft.ifftshift(x)
"""
_REDUCTIONS = """sum prod mean var std min max all any argmin argmax median nansum nanprod nanmean
nanvar nanstd nanmin nanmax nanargmin nanargmax nanmedian"""
_TRANSFORMS = "fft ifft rfft irfft hfft ihfft fftn ifftn rfftn irfftn"
# What a NumPy user writes for the functions that NumPy lacks, or spells otherwise.
_SPELLED = {
    "sliding_window_view(v, 4)": "xp.lib.stride_tricks.sliding_window_view(v, 4)",
    "softmax(x, axis=1)": "(e := xp.exp(x - x.max(1, keepdims=True))) / e.sum(1, keepdims=True)",
    "log_softmax(x, axis=1)": "(s := x - x.max(1)[:, None]) - xp.log(xp.exp(s).sum(1))[:, None]",
    "logsumexp(x, axis=1)": "(t := x.max(1)) + xp.log(xp.exp(x - t[:, None]).sum(1))",
    "normalize(x)": "x / xp.sqrt(xp.vecdot(x, x))[:, None]",
    "one_hot(k[::10] % 10, 10)": "xp.eye(10, dtype='float32')[k[::10] % 10]",
    "cdist(x, w)": "xp.sqrt(abs(xp.vecdot(x, x)[:, None] + xp.vecdot(w, w) - 2 * x @ w.T))",
    "top_k(x, 3)": "xp.argpartition(x, -3)[:, -3:]",
    "unique(k)": "xp.unique(k, return_inverse=True)",
    "unique_with_counts(k)": "xp.unique(k, return_inverse=True, return_counts=True)",
    "first_occurrence(k)": "xp.unique(k, return_index=True)",
    "group_by(k, size=1000).sum(v)": "xp.bincount(k, v, 1000)",
    "random.random(size, seed=0)": "rng.random(size)",
    "random.uniform(0, 2, size, seed=0)": "rng.uniform(0, 2, size)",
    "random.normal(0, 1, size, seed=0)": "rng.normal(0, 1, size)",
    "random.exponential(1, size, seed=0)": "rng.exponential(1, size)",
    "random.integers(0, 9, size, seed=0)": "rng.integers(0, 9, size)",
    "random.permutation(size, seed=0)": "rng.permutation(size)",
    "random.choice(v, size, seed=0)": "rng.choice(v, size)",
}
# These do no work on elements, or have benchmarks of their own.
_NOT_SWEPT = """broadcast_shapes can_cast collect compile explain finfo from_arrow from_dlpack
frombuffer iinfo isdtype map_batches options profile read_ipc read_parquet result_type scan_ipc
scan_parquet scope set_options timestamp write_ipc write_parquet __array_namespace_info__"""


def calls():
    """Each call's text, and the text of NumPy's."""
    texts = [text.strip() for line in _CALLS.split("\n") for text in line.split(";") if text]
    texts += [f"{name}(x, axis={axis})" for name in _REDUCTIONS.split() for axis in (0, 1)]
    texts += [f"fft.{name}(x)" for name in _TRANSFORMS.split()]
    covered = {text.partition("(")[0] for text in [*texts, *_SPELLED]} | set(_NOT_SWEPT.split())
    for name in at.__all__:
        function = getattr(at, name)
        if inspect.isfunction(function) and name not in covered:
            assert function.__module__.endswith("elementwise"), f"{name} is not in the sweep"
            operands = ("i", "j") if name.startswith(("bitwise", "logical")) else ("x", "y")
            texts.append(
                f"{name}({', '.join(operands[: len(inspect.signature(function).parameters)])})"
            )
    return {text: f"xp.{text}" for text in texts} | _SPELLED


def _arrays(size):
    rng = np.random.default_rng(0)
    width, side = min(100, int(size**0.5)), int(size**0.5)
    x, y = rng.random((2, size // width, width), np.float32)
    b = rng.random((max(size // 100, 1), 10, 10))
    arrays = {
        **{"x": x, "y": y, "v": x.ravel(), "m": x > y, "w": x[:width].copy()},
        **{"i": (x * 99).astype(np.int64), "j": (y * 9).astype(np.int64)},
        **{
            "p": x.ravel()[: x.size // 3 * 3].reshape(-1, 3),
            "k": rng.integers(0, 1000, size),
            "b": b @ b.mT + np.eye(10),
            "edge": np.linspace(0, 1, side),
        },
    }
    return arrays, {"size": size, "side": side, "rng": rng}


def _seconds(text, names, finish=lambda result: result):
    code, times = compile(text, "<sweep>", "eval"), []
    while len(times) < 2 or (sum(times) < 0.1 and len(times) < 30):
        start = time.perf_counter()
        finish(eval(code, names))
        times.append(time.perf_counter() - start)
    return min(times)


def _collect(result):
    return at.collect(*(result if isinstance(result, tuple | list) else [result]))


def _measure(size, only):
    arrays, plain = _arrays(size)
    eager = {name: at.asarray(x) for name, x in arrays.items()}
    lazy = {name: x.lazy() for name, x in eager.items()}
    for text, theirs in calls().items():
        if only in text:
            row = SimpleNamespace(text=text, numpy=_seconds(theirs, {"xp": np, **plain, **arrays}))
            row.eager = _seconds(f"xp.{text}", {"xp": at, **plain, **eager})
            with at.scope(lazy=True):
                row.lazy = _seconds(f"xp.{text}", {"xp": at, **plain, **lazy}, _collect)
            yield row


def run(scale, only):
    warnings.simplefilter("ignore", RuntimeWarning)
    small = {row.text: row for row in _measure(100, only)}
    large = list(_measure(int(1e7 * scale), only))
    timed = sorted(
        (row for row in large if row.numpy > 1e-3), key=lambda r: r.numpy / max(r.eager, r.lazy)
    )
    worst = [
        [
            f"`{r.text}`",
            milliseconds(r.numpy),
            f"{r.numpy / r.eager:.2f}",
            f"{r.numpy / r.lazy:.2f}",
        ]
        for r in timed
    ]
    below = sum(row.numpy < 0.9 * max(row.eager, row.lazy) for row in timed)
    print(
        table(
            ["Worst on the large input", "NumPy, ms", "Eager ratio", "Lazy ratio"],
            worst[: max(below, 8)],
        )
    )
    for mode in ("eager", "lazy"):
        ratio = statistics.geometric_mean([row.numpy / getattr(row, mode) for row in timed] or [1])
        cost = statistics.median(getattr(row, mode) for row in small.values())
        print(
            f"\n{mode.capitalize()}: geometric mean {ratio:.2f}x NumPy on the large input;",
            f"median {cost * 1e6:.0f} µs a call on the small one.",
        )
    numpy = statistics.median(row.numpy for row in small.values())
    print(
        f"\nNumPy's median on the small input: {numpy * 1e6:.1f} µs. {len(large)} calls in all;",
        end=" ",
    )
    print(f"{len(timed)} take NumPy over 1 ms on the large input, and {below} are below 0.9x.")
    quick = sorted(
        (row for row in large if row.numpy <= 1e-3), key=lambda r: small[r.text].eager / r.eager
    )
    rows = [
        [f"`{r.text}`", *(f"{t * 1e6:,.1f}" for t in (r.numpy, small[r.text].eager, r.eager))]
        for r in quick[:4]
    ]
    print(
        "\n"
        + table(
            [
                "Views and other quick calls that grow most",
                "NumPy, µs",
                "Ours, small",
                "Ours, large",
            ],
            rows,
        )
    )
