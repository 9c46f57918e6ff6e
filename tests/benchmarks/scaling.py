"""How planning time grows with the depth of a plan and with the number of files."""

import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import arrowtensor as at

from .harness import milliseconds, table


def _deep(folder, depth):
    x = at.scan_parquet(_files(folder, 1))["n"]
    start = time.perf_counter()
    for _ in range(depth):
        x = x + 1
    x[:3].explain()
    return time.perf_counter() - start


def _files(folder, count):
    path = folder / f"files-{count}"
    if not path.exists():
        path.mkdir()
        for number in range(count):
            pq.write_table(pa.table({"n": np.arange(10) + 10 * number}), path / f"{number}.parquet")
    return path


def _wide(folder, count):
    path = _files(folder, count)
    start = time.perf_counter()
    n = at.scan_parquet(path)["n"]
    n[n < 25].sum().explain()
    return time.perf_counter() - start


def run(folder):
    plans = {"Record and plan a chain of ops": _deep, "Scan, prune and plan over files": _wide}
    for plan in plans.values():
        plan(folder, 1)  # for the imports
    rows = [
        [name, *(milliseconds(plan(folder, n)) for n in (1000, 10_000))]
        for name, plan in plans.items()
    ]
    print(table(["Planning", "1,000: ms", "10,000: ms"], rows))
