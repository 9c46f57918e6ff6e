"""Whole pipelines under `memory_limit="256MB"`, on a corpus and on one a tenth of its size."""

import numpy as np

import arrowtensor as at
from tests import pipelines

from . import corpus
from .harness import OURS, Job, measure, table


def _job(pipeline, path):
    out = path.with_name("out.parquet")

    def prepare():
        at.set_options(memory_limit="256MB")
        out.unlink(missing_ok=True)
        return lambda: pipeline(at.scan_parquet(path), out)

    # The tests check these pipelines' answers.
    return Job(pipeline.__name__, lambda: [], {OURS: prepare}, answer=lambda result: np.zeros(0))


def jobs(folder, megabytes):
    path = corpus.many_files(folder, megabytes)
    return [_job(pipeline, path) for pipeline in pipelines.ALL]


def run(folder, scale, only):
    sizes, rows = (400 * scale, 4000 * scale), []
    for size in sizes:
        corpus.many_files(folder, size)
    for number, pipeline in enumerate(pipelines.ALL):
        if only in pipeline.__name__:
            small, large = (
                measure(jobs, (folder, size), number, OURS, repeats=0) for size in sizes
            )
            rows.append(
                [
                    pipeline.__name__.replace("_", " ").capitalize(),
                    *(f"{timing.first:.2f}" for timing in (small, large)),
                    *(f"{timing.peak_bytes / 1e6:.0f}" for timing in (small, large)),
                ]
            )
    header = [f"{unit}, {size / 1000:g} GB" for unit in ("Seconds", "Peak MB") for size in sizes]
    print(table(["Pipeline", *header], rows))
