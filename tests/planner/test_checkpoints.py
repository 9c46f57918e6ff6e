"""Very deep plans run in segments, with work that grows linearly."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import arrowtensor as at
from arrowtensor.graph import node

X = np.random.default_rng(0).standard_normal(600)
STEPS = {
    "slices": lambda x: (x + 1)[1:],
    "differences": lambda x: (x[1:] - x[:-1]) / 2,
    "filters and slices": lambda x: x[x > -99][1:],
    "reductions": lambda x: x - x.max() / 2,
}


def repeated(step, x, count):
    for _ in range(count):
        x = step(x)
    return x


@pytest.mark.parametrize("name", STEPS)
def test_the_nodes_made_grow_linearly_with_depth(scan, name):
    x, made = scan(200, x=X)["x"], []
    for depth in (48, 192):
        result = repeated(STEPS[name], x, depth)
        before = next(node._serials)
        assert_allclose(result, repeated(STEPS[name], X, depth), atol=1e-12)
        made.append(next(node._serials) - before)
    assert made[1] < 5 * made[0]


def test_rows_that_every_stage_reads_are_not_kept(scan):
    x = scan(200, x=X)["x"]
    z = (x - x.mean()) / x.std()
    center = repeated(lambda c: abs(z - c).mean(), 0.0, 60)
    assert "result    div" not in center.explain()
    z = (X - X.mean()) / X.std()
    assert_allclose(center, repeated(lambda c: abs(z - c).mean(), 0.0, 60))


def test_a_model_sees_each_row_once_across_segments(scan):
    seen = []
    x = scan(200, x=X)["x"]
    y = at.map_batches(lambda rows: seen.extend(rows) or rows * 2, x, dtype=at.float64, shape=())
    center = repeated(lambda c: abs(y - c).mean(), 0.0, 60)
    assert_allclose(center, repeated(lambda c: abs(X * 2 - c).mean(), 0.0, 60))
    assert len(seen) == len(X)
