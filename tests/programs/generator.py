"""Builds a program step by step, running each on NumPy to learn what the next may take.

A move is `move(g)`, given a `Generator`. It picks operands and arguments, and returns
`step(xp, v)`, where `xp` is NumPy or arrowtensor and `v` the values so far. A step gives one array
or a tuple of them. Values are small multiples of 1/8, so sums are exact in any order; a step that
rounds passes its result through `snap`, so that later comparisons cannot flip.
"""

import warnings
from dataclasses import dataclass

import numpy as np

MOVES = {}


def move(function):
    MOVES[function.__name__] = function
    return function


def snap(xp, x):
    return xp.floor(x * 8 + 0.3719) / 8


class NoFit(Exception):
    """No value so far suits the move."""


class Generator:
    def __init__(self, random, values):
        self.random, self.values = random, values
        self.choice, self.randint = random.choice, random.randint

    def flip(self):
        return self.random.random() < 0.5

    def pick(self, kinds="biuf", least_rank=0, such_that=lambda x: True):
        """The number of a fitting value, more often a recent one."""
        fitting = [
            i
            for i, x in enumerate(self.values)
            if x.dtype.kind in kinds and x.ndim >= least_rank and such_that(x)
        ]
        if not fitting:
            raise NoFit
        return self.choice(fitting[-2:] if self.flip() else fitting)

    def pick_broadcastable(self, other, kinds="biuf"):
        shape = self.values[other].shape

        def fits(x):
            pairs = zip(x.shape[::-1], shape[::-1], strict=False)
            return all(a == b or 1 in (a, b) for a, b in pairs)

        return self.pick(kinds, such_that=fits)

    def axis(self, i):
        rank = self.values[i].ndim
        return 0 if self.flip() else self.randint(-rank, rank - 1)

    def axes(self, i):
        """None, one axis, or several."""
        rank = self.values[i].ndim
        if not rank or self.random.random() < 0.2:
            return None
        several = tuple(self.random.sample(range(rank), self.randint(0, rank)))
        return self.axis(i) if self.random.random() < 0.7 else several

    def array(self, *shape, low=-4, high=4, dtype=np.float64):
        rng = np.random.default_rng(self.randint(0, 1 << 30))
        return rng.integers(low, high + 1, shape).astype(dtype)


@dataclass
class Program:
    inputs: list
    steps: list
    names: list
    expected: list  # every value, inputs first
    outputs: list  # the numbers of the values to collect

    def run(self, xp, inputs):
        values = list(inputs)
        for step in self.steps:
            values += _as_list(step(xp, values))
        return [values[i] for i in self.outputs]

    def check(self, results):
        for i, result in zip(self.outputs, results, strict=True):
            assert_same(result, self.expected[i])

    def __repr__(self):
        return f"Program({self.names} on {[x.shape for x in self.inputs]})"


def _as_list(result):
    return list(result) if isinstance(result, tuple | list) else [result]


def assert_same(result, expected):
    actual = np.asarray(result)
    if expected.dtype.kind == "U":
        assert actual.shape == expected.shape and actual.tolist() == expected.tolist()
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def _is_tame(x):
    """Small enough that later sums and products stay exact."""
    return (
        x.size <= 600 and x.ndim <= 4 and (x.dtype.kind not in "iufc" or not (abs(x) > 2e3).any())
    )


def generate(random, last=None):
    """A program of a few moves. `last` names one to end with."""
    g = Generator(random, [])
    rows, width = g.choice([0, 1, 2, 7, 12, 12, 23, 23]), g.randint(1, 4)
    g.values += [
        g.array(rows, width),
        g.array(rows, width, dtype=np.int64),
        g.array(rows),
        g.array(rows, low=0, high=3, dtype=np.int32),
        g.array(rows, low=0, high=1, dtype=bool),
        g.array(rows, 2, width, dtype=np.float32),
        np.array(["en", "", "de", "\u00e9n"])[g.array(rows, low=0, high=3, dtype=int)],
    ]
    inputs, steps, names = list(g.values), [], []
    wanted = [g.choice(sorted(MOVES)) for _ in range(g.randint(2, 7))]
    # Filters and transposes are what the planner has most to do with.
    wanted = [
        g.choice(["mask", "transpose", "slices"]) if random.random() < 0.25 else n for n in wanted
    ]
    for name in [*wanted, *([last] if last else [])]:
        for _ in range(5):
            try:
                step = MOVES[name](g)
                with warnings.catch_warnings(action="ignore"):
                    results = [np.asarray(x) for x in _as_list(step(np, g.values))]
            except NoFit:
                continue
            if all(map(_is_tame, results)):
                g.values += results
                steps.append(step)
                names.append(name)
                break
    count = len(g.values)
    outputs = [count - 1, *(g.randint(len(inputs) - 1, count - 1) for _ in range(g.randint(0, 2)))]
    return Program(inputs, steps, names, g.values, outputs)
