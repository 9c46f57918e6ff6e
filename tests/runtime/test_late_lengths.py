"""Lengths that turn out too short raise as they do in NumPy."""

import numpy as np
import pytest

import arrowtensor as at


@pytest.mark.parametrize("kept, size", [(0, 1), (0, 3), (2, 3)])
def test_a_filter_that_leaves_less_than_a_window_raises(scan, kept, size):
    x = scan(x=np.arange(50))["x"]
    windows = at.sliding_window_view(x[x < kept], size)
    for run in (
        windows.collect,
        windows.sum().item,
        lambda: [*at.Table({"w": windows}).batches(4)],
    ):
        with pytest.raises(at.ShapeError, match=f"window of {size} is longer"):
            run()
    assert at.sliding_window_view(x[x < size], size).tolist() == [list(range(size))]


@pytest.mark.parametrize("index", [3, 40, -4])
def test_an_index_past_a_filter_is_named(scan, index):
    x = scan(x=np.arange(50))["x"]
    with pytest.raises(IndexError, match=f"index {index} is out of range"):
        x[x < 3][index].item()
    assert (x[x < 3][2].item(), x[x < 3][-3].item()) == (2, 0)


def test_a_scalar_is_broadcast_against_rows_that_were_gathered(scan):
    x = scan(x=np.arange(50))["x"]
    with at.options(block_bytes=48):
        assert at.ones_like(x[x == 7] + x[x < 20]).tolist() == [1] * 20
