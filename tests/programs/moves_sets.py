"""Moves for distinct values, membership and groups."""

import numpy as np

from .generator import NoFit, move, snap

ANY = "biufU"


def _number(rows, equal_nan):
    """Each row's number among the distinct rows, and the first row with each number."""
    seen, ids = {}, []
    for row in rows:
        key = ["nan" if equal_nan and item != item else item for item in np.ravel(row).tolist()]
        ids.append(seen.setdefault(tuple(key), len(seen)))
    ids = np.array(ids, np.int64)
    return ids, np.unique(ids, return_index=True)[1]


@move
def unique(g):
    i = g.pick(ANY)
    axis = g.choice([None, g.axis(i)]) if g.values[i].ndim else None
    name, equal_nan = g.choice(["unique", "unique_with_counts", "first_occurrence"]), g.flip()

    def step(xp, v):
        if xp is not np:
            return getattr(xp, name)(v[i], axis, equal_nan=equal_nan)
        ids, firsts = _number(
            v[i].ravel() if axis is None else np.moveaxis(v[i], axis, 0), equal_nan
        )
        if name == "first_occurrence":
            return np.isin(np.arange(len(ids)), firsts)
        results = v[i].take(firsts, axis), ids.astype(np.int32), np.bincount(ids).astype(np.int32)
        return results[:2] if name == "unique" else results

    return step


@move
def unique_wide_rows(g):
    i = g.pick("if", 1, lambda x: x.ndim == 1)
    scale = g.array(16)

    def step(xp, v):
        rows = v[i][:, None] * scale
        if xp is not np:
            return xp.first_occurrence(rows, axis=0)
        return np.isin(np.arange(len(rows)), _number(rows, False)[1])

    return step


@move
def sorted_sets(g):
    i = g.pick(ANY, such_that=lambda x: (x == x).all())
    name = g.choice(["unique_all", "unique_counts", "unique_inverse", "unique_values"])

    def step(xp, v):
        return np.unique(v[i]) if xp is np and name == "unique_values" else getattr(xp, name)(v[i])

    return step


@move
def isin(g):
    i, invert = g.pick(ANY), g.flip()
    j = g.pick("U" if g.values[i].dtype.kind == "U" else "biuf")
    return lambda xp, v: xp.isin(v[i], v[j], invert=invert)


@move
def group_by(g):
    k = g.pick(ANY, 1, lambda x: x.ndim <= 2)
    keys = g.values[k]
    i = g.pick("if", 1, lambda x: len(x) == len(keys))
    name = g.choice(["sum", "mean", "min", "max", "var", "std"])

    def step(xp, v):
        x = v[i].astype("float64")
        if xp is not np:
            groups = xp.group_by(v[k])
            return groups.keys, groups.count(), snap(xp, getattr(groups, name)(x))
        ids, firsts = _number(v[k], True)
        rows = [getattr(np, name)(x[ids == number], axis=0) for number in range(len(firsts))]
        return v[k][firsts], np.bincount(ids), snap(np, np.reshape(rows, (len(rows), *x.shape[1:])))

    return step


@move
def group_by_size(g):
    k = g.pick("i", 1, lambda x: x.ndim == 1)
    i, size = g.pick("i", 1, lambda x: len(x) == len(g.values[k])), g.choice([3, 5, 40])
    if g.values[i].dtype != np.int64:
        raise NoFit

    def step(xp, v):
        if xp is not np:
            return xp.group_by(v[k] % size, size=size).sum(v[i])
        sums = np.zeros((size, *v[i].shape[1:]), np.int64)
        np.add.at(sums, v[k] % size, v[i])
        return sums

    return step
