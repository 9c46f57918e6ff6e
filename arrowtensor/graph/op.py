"""The record that declares an op, once, for every mode."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

from ..memory.buffers import Block
from .kinds import Kind
from .shapes import Spec

if TYPE_CHECKING:
    from .node import Node

REGISTRY: dict[str, Op] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Op:
    """An operation on blocks.

    `infer(*inputs, **params)` gets things with a `shape` and a `dtype` (or Python scalars), makes
    every check that needs no data, and returns the result's Spec. It runs again once an unknown
    length is known. `kernel(*blocks, **params)` computes, and returns new memory unless the op
    `is_view`. `split(node)` gives the node's kind; without it, the op is Whole.
    """

    name: str
    infer: Callable[..., Spec]
    kernel: Callable[..., Block]
    split: Callable[[Node], Kind] | None = None
    _: KW_ONLY

    # How the kernel uses memory and cores.
    is_view: bool = False  # it may return a view of its first input
    takes_out: bool = False  # it accepts `out=`, and keeps no view of its inputs
    is_elementwise: bool = False  # each element depends on its own place alone
    is_cheap: bool = False  # it runs at the speed of memory, so threads repay only larger inputs
    is_parallel: bool = False  # it is at its best on a whole input, so an eager call is not cut
    uses_blas: bool = False
    is_blas_call: bool = False  # on floats in memory, BLAS's own threads can share it out
    is_costly: bool = False  # it must see a row only once in a run
    reads_little: bool = False  # a whole input may be a mapped file of any size

    # Laws for the planner.
    reads_values: bool = False  # `infer` or a rewrite looks at an input's values, if it has them
    length_inputs: tuple[int, ...] | None = (
        None  # the inputs that fix its unknown length; None: all
    )
    mask_input: int | None = None  # it yields no row for a block where this input is all false
    filters_rows: bool = False  # it is `inputs[0][inputs[1]]`, with a mask
    selects_rows: bool = False  # it is `inputs[0][params["rows"]]`, or `[inputs[1]]` with numbers
    permutes_axes: bool = False  # it is `inputs[0].transpose(params["axes"])`
    # `bounds(node, *inputs)`: the least and greatest result as a block of two rows, or None. It
    # gets such a block, or None, for each input that is cut, and the value of each other input.
    bounds: Callable[..., Block | None] | None = None
    # `untranspose(node)`: an equal node that moves no input's rows off axis 0, or None.
    untranspose: Callable[[Node], Node | None] | None = None
    # `cheaper(node)`: an equal node that needs less memory or fewer passes, or None.
    cheaper: Callable[[Node], Node | None] | None = None

    # For compiled loops. `loop(node)`: see `ops.scalar_forms`. `from_sum(node, shape, totals)`: for
    # a block of that shape with those sums, a Fold's state or a Map's result.
    loop: Callable[[Node], Any] | None = None
    from_sum: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        if REGISTRY.setdefault(self.name, self) is not self:
            raise ValueError(f"an op named {self.name!r} is already declared")

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _registered, (self.name,)


def _registered(name: str) -> Op:
    return REGISTRY[name]
