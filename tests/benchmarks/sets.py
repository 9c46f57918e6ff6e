"""`unique` and `where` in memory. Each peer gives the same outputs, in the same order."""

import numpy as np
import pyarrow as pa

import arrowtensor as at

from .harness import OURS, Job


def _first_appearance(x, axis=None):
    _, first, inverse = np.unique(x, return_index=True, return_inverse=True, axis=axis)
    order = np.argsort(first)
    return np.argsort(order)[inverse]


def _unique(name, make, *, axis=None):
    """Only the index of each element is compared: it fixes the distinct values too."""
    job = Job(name, lambda: [make(np.random.default_rng(0))])

    @job.contender(OURS)
    def _(x):
        tensor = at.asarray(x)
        return lambda: at.unique(tensor, axis)[1]

    @job.contender("pyarrow")
    def _(x):
        if axis is not None:
            x = pa.Array.from_buffers(pa.binary(x[0].nbytes), len(x), [None, pa.py_buffer(x)])
        array = pa.array(x)
        return lambda: array.dictionary_encode().indices

    @job.contender("Polars")
    def _(x):
        import polars as pl

        if isinstance(x, pa.Array):
            series = pl.Series(x)
            return lambda: series.cast(pl.Enum(series.unique(maintain_order=True))).to_physical()
        frame = pl.DataFrame({"x": x}).lazy()
        distinct = frame.unique(maintain_order=True).with_row_index()
        joined = frame.join(distinct, on="x", how="left", maintain_order="left").select("index")
        return lambda: joined.collect().to_series()

    if axis is None:

        @job.contender("pandas")
        def _(x):
            import pandas as pd

            values = x.to_pandas() if isinstance(x, pa.Array) else x
            return lambda: pd.factorize(values)[0]

    if "strings" not in name:
        job.contenders["NumPy"] = lambda x: lambda: _first_appearance(x, axis)
    return job


def _where(name, side, share):
    job = Job(name, lambda: [np.random.default_rng(0).random((side,) * 3, np.float32) < share])

    @job.contender(OURS)
    def _(x):
        tensor = at.asarray(x)
        return lambda: at.where(tensor)

    @job.contender("NumPy")
    def _(x):
        return lambda: np.stack(np.unravel_index(np.flatnonzero(x), x.shape), axis=1)

    @job.contender("PyTorch")
    def _(x):
        import torch

        tensor = torch.from_numpy(x)
        return lambda: torch.nonzero(tensor)

    return job


def jobs(scale):
    count, rows, side = int(8e6 * scale), int(2e5 * scale), int(256 * scale ** (1 / 3))

    def keys(distinct):
        return lambda rng: rng.choice(rng.integers(0, 1 << 62, distinct), count)

    def vectors(rng):
        return rng.random((rows * 9 // 10, 128), np.float32)[
            rng.permutation(rows) % (rows * 9 // 10)
        ]

    def words(rng):
        return pa.array([f"customer-{n}" for n in range(50_000)]).take(
            rng.integers(0, 50_000, count // 4)
        )

    return [
        _unique("`unique`, few keys", keys(1000)),
        _unique("`unique`, many keys", keys(count // 2)),
        _unique("`unique`, rows", vectors, axis=0),
        _unique("`unique`, strings", words),
        _where("`where`, sparse", side, 0.01),
        _where("`where`, dense", side, 0.5),
    ]
