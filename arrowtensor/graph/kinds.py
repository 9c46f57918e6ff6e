"""How an op behaves when its inputs are cut into blocks along axis 0.

`cut` says, for each input, whether the op takes it block by block. It needs the others whole.
The functions here take blocks only: the op's params are already bound.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from ..memory.buffers import Block


@dataclass(eq=False, repr=False)
class Streaming:
    """What the kinds that work block by block share."""

    cut: tuple[bool, ...]
    _: KW_ONLY
    min_rows: int = 1  # blocks shorter than this waste time, as they do in a matrix product
    prefers_whole: bool = False  # on inputs in memory, one call is quicker than blocks are


@dataclass(eq=False, repr=False)
class Map(Streaming):
    """`f(a ++ b) == f(a) ++ f(b)`. `params` replace the node's, if those name the row count."""

    params: dict[str, Any] | None = None
    batch_rows: int | None = None  # blocks should hold a multiple of this many rows


@dataclass(eq=False, repr=False)
class Fold(Streaming):
    """`f(a ++ b) == finish(merge(partial(a), partial(b)))`.

    `partial` never sees an empty block: with no rows at all, the op's kernel gives the answer.
    A state pickles and holds no view of a block. `merge` may reuse its first argument.
    `update(state, *blocks)` is an optional, quicker `merge(state, partial(*blocks))`.
    """

    partial: Callable[..., Any]
    merge: Callable[[Any, Any], Any]
    finish: Callable[[Any], Block]
    update: Callable[..., Any] | None = None
    # Folds over the same inputs can do their work once. One that `lends` names its state, and one
    # that `borrows` has that name, and a function that makes its own state from that one.
    lends: Hashable = None
    borrows: tuple[Hashable, Callable[[Any], Any]] | None = None


@dataclass(eq=False, repr=False)
class Scan(Streaming):
    """`step(state, *blocks) -> (state, block)`, in row order. The first state is None."""

    step: Callable[..., tuple[Any, Block]]


@dataclass(eq=False, repr=False)
class Whole:
    """No law: gather the inputs and call the kernel.

    An op that only moves rows may declare `some_rows(rows, *inputs, **params)`, a range of its
    result's rows. Its inputs can then be mapped files, and its result need never be held.
    """

    some_rows: Callable[..., Block] | None = None


WHOLE = Whole()
Kind: TypeAlias = Map | Fold | Scan | Whole
