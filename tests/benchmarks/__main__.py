"""Prints the benchmark tables as Markdown."""

import argparse
import platform
import tempfile
from importlib import metadata
from pathlib import Path

import psutil

from . import files, in_memory, larger_than_memory, layouts, overhead, scaling, sweep, tables
from .harness import compare


def _comparison(list_jobs, *names):
    def run(args):
        arguments = tuple(getattr(args, name) for name in names)
        return compare(list_jobs, arguments, only=args.only, ours_only=args.ours_only)

    return run


def _cluster(args):
    from . import cluster

    cluster.run(args.data.resolve(), 4 * args.scale)


GROUPS = {
    "files": _comparison(files.jobs, "data", "scale"),
    "memory": _comparison(in_memory.jobs, "scale"),
    "main": _comparison(files.main_jobs, "data", "scale"),
    "overhead": lambda args: overhead.run(args.scale),
    "layouts": _comparison(layouts.jobs, "data", "scale"),
    "tables": _comparison(tables.jobs, "data", "scale"),
    "ipc": _comparison(layouts.ipc_jobs, "data", "scale"),
    "s3": lambda args: layouts.object_store(),
    "pipelines": lambda args: larger_than_memory.run(args.data, args.scale, args.only),
    "planning": lambda args: scaling.run(args.data),
    "sweep": lambda args: sweep.run(args.scale, args.only),
    "cluster": _cluster,
}
PACKAGES = "numpy pyarrow numba polars duckdb dask pandas numexpr blosc2 jax torch"


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="group", help=f"any of: {', '.join(GROUPS)}")
    parser.add_argument(
        "--data", type=Path, help="a folder that keeps the input files between runs"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies every input's size")
    parser.add_argument("--only", default="", help="run the jobs whose name contains this")
    parser.add_argument("--ours-only", action="store_true", help="leave out the peers")
    parser.add_argument("--chart", type=Path, help="an image file for the files and memory groups")
    args = parser.parse_args()
    memory = psutil.virtual_memory().total / 2**30
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in PACKAGES.split())
    print(f"{psutil.cpu_count()} cores, {memory:.0f} GiB, Python {platform.python_version()}")
    print(versions)
    ratios = {}
    with tempfile.TemporaryDirectory() as scratch:
        args.data = args.data or Path(scratch)
        args.data.mkdir(parents=True, exist_ok=True)
        for name in args.groups or GROUPS:
            print(f"\n## {name}\n", flush=True)
            found = GROUPS[name](args)
            ratios |= found if name in ("files", "memory") else {}
    if args.chart:
        from .chart import draw

        draw(ratios, args.chart)


if __name__ == "__main__":
    main()
