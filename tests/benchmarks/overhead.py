"""What a call costs apart from its data: small ops, the import, views, buffers and lists."""

import os
import subprocess
import sys
import tempfile
import timeit

import numpy as np
import pyarrow as pa

import arrowtensor as at

from .harness import milliseconds, table

SMALL_OPS = [
    *(
        "a + b",
        "a * 2.0",
        "xp.exp(a)",
        "a > b",
        "xp.where(mask, a, b)",
        "a.sum()",
        "a.mean(axis=0)",
    ),
    *("a @ b", "a[2:5]", "a[3, 4]", "a.T", "a.reshape(100)", "a[mask]", "xp.concat([a, b])"),
]


def best(function, number=1, **names):
    return min(timeit.repeat(function, number=number, repeat=7, globals=names)) / number


def _small_ops():
    import torch

    a, b = np.random.default_rng(0).random((2, 10, 10), np.float32)
    arrays, rows, totals = {"a": a, "b": b, "mask": a > b}, [], np.zeros(3)
    for text in SMALL_OPS:
        times = [
            best(text, 2000, xp=xp, **{name: xp.asarray(x) for name, x in arrays.items()})
            for xp in (at, torch, np)
        ]
        totals += times
        rows.append([f"`{text}`", *(f"{t * 1e6:.2f}" for t in times), f"{times[1] / times[0]:.2f}"])
    rows.append(
        ["All of them", *(f"{t * 1e6:.1f}" for t in totals), f"{totals[1] / totals[0]:.2f}"]
    )
    print(table(["On 10 x 10 float32", "Ours, µs", "PyTorch", "NumPy", "Ratio to PyTorch"], rows))


def _import_seconds(modules):
    code = f"import time; t = time.perf_counter(); import {modules}; print(time.perf_counter() - t)"
    with tempfile.TemporaryDirectory() as cache:  # so that all have bytecode, as after an install
        env = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-c", code]
        return min(float(subprocess.check_output(command, env=env)) for _ in range(9))


def _push_and_pop(count):
    items, element = at.TensorList(at.float32, (4,)), at.ones(4, dtype=at.float32)
    start = timeit.default_timer()
    for _ in range(count):
        items = items.push_back(element)
    for _ in range(count):
        items, _ = items.pop_back()
    return timeit.default_timer() - start


def _view_seconds(size):
    x = np.ones((4, size // 4), np.float32)
    tensor, arrow = at.asarray(x), pa.array(x.ravel())
    calls = {
        "unstack": lambda: at.unstack(tensor),
        "from_arrow": lambda: at.from_arrow(arrow),
        "frombuffer": lambda: at.frombuffer(x, at.float32, x.shape),
    }
    return {name: best(call, 200) for name, call in calls.items()}


def _row(name, ours, against, other):
    return [name, milliseconds(ours), against, milliseconds(other), f"{ours / other:.2f}"]


def run(scale):
    _small_ops()
    size = int(64e6 * scale)
    x, memory = np.ones(size, np.float32), np.ones(size, np.float32)
    tensor, small, large = at.asarray(x), _view_seconds(400), _view_seconds(size)
    peers = "numpy, pyarrow.parquet"
    rows = [
        _row(
            "`import arrowtensor`",
            _import_seconds("arrowtensor"),
            f"`import {peers}`",
            _import_seconds(peers),
        ),
        _row(
            f"`write_to`, {x.nbytes / 1e6:.0f} MB",
            best(lambda: tensor.write_to(memory.data.cast("B"))),
            "a memory copy",
            best(lambda: np.copyto(memory, x)),
        ),
        *(
            _row(f"`{name}`, {x.nbytes / 1e6:.0f} MB", large[name], "on 1.6 kB", small[name])
            for name in large
        ),
        _row(
            "1,000,000 pushes and pops", _push_and_pop(1_000_000), "100,000", _push_and_pop(100_000)
        ),
    ]
    print("\n" + table(["Call", "ms", "Against", "ms", "Time ratio"], rows))
