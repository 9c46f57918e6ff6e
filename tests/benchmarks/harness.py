"""Runs each contender of a job in a fresh process, checks that they agree, and tabulates.

A fresh process gives an honest first call and peak memory, and keeps one library's spinning worker
threads off another's cores.
"""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import psutil

OURS, OURS_JIT = "arrowtensor", "arrowtensor[jit]"
_WARM_SECONDS = 0.7
_SAMPLES = 4096


@dataclass
class Job:
    """`contenders` maps a name to `prepare(*inputs())`, which gives the function to time.

    `answer(result)` turns what that function returns into the arrays to compare, untimed.
    """

    name: str
    inputs: Callable
    contenders: dict[str, Callable] = field(default_factory=dict)
    answer: Callable = lambda result: result
    tolerance: float = 1e-3

    def contender(self, name):
        return lambda prepare: self.contenders.setdefault(name, prepare)


@dataclass
class Timing:
    first: float
    warm: float
    peak_bytes: int
    digest: list


def private_bytes(process):
    """Resident memory that no file backs."""
    memory = process.memory_info()
    return memory.rss - getattr(memory, "shared", 0)


def _digest(answer):
    """Each array's size and an even sample of it."""
    arrays = [np.asarray(x).ravel() for x in (answer if isinstance(answer, tuple) else [answer])]
    return [(x.size, x[:: max(x.size // _SAMPLES, 1)].copy()) for x in arrays]


def _seconds(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def _contend(list_jobs, arguments, number, name, repeats, pipe):
    job = list_jobs(*arguments)[number]
    function = job.contenders[name](*job.inputs())
    pipe.send("ready")
    pipe.recv()
    first, result = _seconds(function)
    pipe.send("ran")
    pipe.recv()
    digest = _digest(job.answer(result))
    del result
    times = []
    while len(times) < repeats or (repeats and sum(times) < _WARM_SECONDS and len(times) < 50):
        times.append(_seconds(function)[0])
    pipe.send((first, min(times or [first]), digest))


def measure(list_jobs, arguments, number, name, repeats=3):
    """Time one contender of the job `list_jobs(*arguments)[number]`."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(
        target=_contend, args=(list_jobs, arguments, number, name, repeats, theirs)
    )
    child.start()
    theirs.close()
    ours.recv()
    process = psutil.Process(child.pid)
    before = peak = private_bytes(process)
    ours.send("go")
    while not ours.poll(0.005):
        peak = max(peak, private_bytes(process))
    ours.recv()
    peak = max(peak, private_bytes(process))
    ours.send("go")
    first, warm, digest = ours.recv()
    child.join()
    return Timing(first, warm, peak - before, digest)


def _check_agreement(job, timings):
    expected = next(iter(timings.values())).digest
    for name, timing in timings.items():
        for (size, sample), (wanted_size, wanted) in zip(timing.digest, expected, strict=True):
            assert size == wanted_size, f"{job.name}: {name} gave {size} values, not {wanted_size}"
            if wanted.dtype.kind == "f":
                tolerance = job.tolerance
                np.testing.assert_allclose(
                    sample, wanted, tolerance, tolerance, err_msg=f"{job.name}: {name}"
                )
            else:
                assert sample.tolist() == wanted.tolist(), f"{job.name}: {name} disagrees"


def table(header, rows):
    """A Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def milliseconds(seconds):
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def _ours(timing, best):
    if timing is None:
        return ["", ""]
    return [
        f"{milliseconds(timing.warm)} ({milliseconds(timing.first)})",
        f"{best / timing.warm:.2f}",
    ]


def compare(list_jobs, arguments=(), *, only="", ours_only=False):
    """Run the jobs, print their table, and give each job's ratios to its fastest peer."""
    rows, ratios = [], {}
    for number, job in enumerate(list_jobs(*arguments)):
        if only not in job.name:
            continue
        names = [name for name in job.contenders if name.startswith(OURS) or not ours_only]
        timings = {name: measure(list_jobs, arguments, number, name) for name in names}
        _check_agreement(job, timings)
        plain, jit = timings.pop(OURS), timings.pop(OURS_JIT, None)
        peers = sorted(timings.items(), key=lambda item: item[1].warm)
        best = peers[0][1] if peers else plain
        ratios[job.name] = best.warm / plain.warm, best.warm / (jit or plain).warm
        listed = ", ".join(f"{name} {milliseconds(timing.warm)}" for name, timing in peers)
        memory = f"{plain.peak_bytes / 1e6:,.0f} / {best.peak_bytes / 1e6:,.0f}"
        rows.append([job.name, *_ours(plain, best.warm), *_ours(jit, best.warm), listed, memory])
    header = [
        "Job",
        "Ours, ms (first call)",
        "Ratio",
        "With `jit`",
        "Ratio",
        "Peers, ms",
        "Peak MB: ours / best peer",
    ]
    has_jit = any(row[3] for row in rows)
    if not has_jit:
        header, *rows = ([*row[:3], *row[5:]] for row in [header, *rows])
    print(table(header, rows))
    plain, jit = (statistics.geometric_mean(each) for each in zip(*ratios.values(), strict=True))
    print(
        f"\nGeometric mean: {plain:.2f}" + (f"; with `jit`: {jit:.2f}" if has_jit else ""),
        flush=True,
    )
    return ratios
