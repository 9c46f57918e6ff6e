"""A move that reaches every elementwise op."""

import numpy as np

from arrowtensor.ops.elementwise import OPS

from .generator import move, snap


@move
def any_elementwise(g):
    name = g.choice(sorted(OPS))
    kinds = "bi" if name.startswith(("bitwise", "logical")) else "f"
    chosen = [g.pick(kinds)]
    if getattr(getattr(np, name), "nin", 1) == 2:
        chosen.append(g.pick_broadcastable(chosen[0], kinds))

    def step(xp, v):
        result = getattr(xp, name)(*(v[i] for i in chosen))
        is_float = result.dtype.kind == "f"  # later moves expect finite values
        return snap(xp, xp.where(xp.isfinite(result), result, 0)) if is_float else result

    return step
