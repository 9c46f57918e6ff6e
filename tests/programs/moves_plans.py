"""Moves for users' functions, and for ops that only certain plans need."""

import numpy as np

from .generator import move


@move
def mapped(g):
    i, size = g.pick("if", 1), g.choice([None, 1, 5])
    dtype, shape = g.values[i].dtype, g.values[i].shape[1:]

    def double(rows):
        return rows + rows

    return lambda xp, v: (
        double(v[i])
        if xp is np
        else xp.map_batches(double, v[i], dtype=dtype, shape=shape, batch_size=size)
    )


@move
def best_of_transposed(g):
    """An op with several results, which the planner moves inside a transpose."""
    i = g.pick("i", 2)

    def step(xp, v):
        if xp is np:
            return np.sort(v[i].T, axis=-1)[..., :2]
        return xp.top_k(v[i].T, 2, mode="smallest").values

    return step


@move
def best_of_filtered(g):
    """Rows taken by their position after a filter, as a search does."""
    limit = g.randint(-3, 3)

    def step(xp, v):
        mask = v[2] > limit
        return v[0][mask][xp.argsort(v[2][mask], stable=True)[:2]]

    return step


@move
def mask_of_unknown_length(g):
    """A mask over two axes, whose rows came through a filter of their own."""
    limit = g.randint(-3, 3)
    return lambda xp, v: v[0][v[2] > limit][v[1][~(v[2] <= limit)] > 0]
