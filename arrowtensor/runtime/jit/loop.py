"""Writes the source of one loop from its ops' declarations, and runs it on blocks."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ...graph.node import Node
from ...memory.buffers import Array, Block

_compiling = threading.Lock()


def operand_form(node: Node, number: int) -> str | None:
    """How a loop over rows `i` and columns `j` indexes an operand, if it can."""
    shape = node.inputs[number].shape
    if not node.kind.cut[number]:  # type: ignore[union-attr]
        return "scalar" if math.prod(shape) == 1 else "j"
    return "i, j" if shape == node.shape else "i" if math.prod(shape[1:]) == 1 else None


def sum_form(node: Node) -> str | None:
    """How a loop indexes the totals of a reduction, if that needs no more than sums."""
    if node.op.from_sum is None or node.dtype.kind != "f" or not node.cut_inputs:
        return None
    axes, rank = node.params["axes"], len(node.inputs[0].shape)
    return {(0,): "j", tuple(range(1, rank)): "i", tuple(range(rank)): "all"}.get(axes)


class Loop:
    """Elementwise nodes, each after its inputs, and maybe a sum of the last, as one function."""

    def __init__(self, members: list[Node]) -> None:
        self.members, self._last = members, members[-1]
        self._sum = sum_form(self._last)
        steps = members[:-1] if self._sum else members
        self._row_shape = steps[-1].shape[1:]
        # A scalar is passed in the dtype that its op needs, so it is an operand once for each.
        self._operands: dict[tuple[Node, str, Any], str] = {}
        self._functions: list[Callable[..., Any]] = []
        self._body: list[str] = []
        names: dict[Node, str] = {}
        for node in steps:
            names[node] = self._write(node, names)
        self._is_flat = self._sum in (None, "all") and all(
            form in ("scalar", "i, j") for _, form, _ in self._operands
        )
        self.inputs = [(node, "i" in form) for node, form, _ in self._operands]

    def _write(self, node: Node, names: dict[Node, str]) -> str:
        """Add the line that computes one element of `node`, and give its variable."""
        function, dtypes = node.op.loop(node)  # type: ignore[misc]
        arguments = []
        for number, (each, dtype) in enumerate(zip(node.inputs, dtypes, strict=True)):
            text = names.get(each)
            if text is None:
                form: Any = operand_form(node, number)
                key = (each, form, dtype if form == "scalar" else each.dtype)
                text = self._operands.setdefault(key, f"x{len(self._operands)}")
                text += "" if form == "scalar" else f"[{form}]"
            arguments.append(f"np.{dtype.type.__name__}({text})")
        name = f"v{len(self._functions)}"
        call = f"f{len(self._functions)}({', '.join(arguments)})"
        self._body.append(f"{name} = np.{node.dtype.type.__name__}({call})")
        self._functions.append(function)
        return name

    def _source(self) -> str:
        value = f"v{len(self._functions) - 1}"
        store = {None: f"out[i, j] = {value}", "j": f"out[0, j] += {value}"}
        lines = [
            f"def loop(rows, width, out, {', '.join(self._operands.values())}):",
            "    for i in range(rows):",
            "        total = 0.0",
            "        for j in range(width):",
            *(f"            {line}" for line in self._body),
            f"            {store.get(self._sum, f'total = add(total, {value})')}",
        ]
        if self._sum in ("i", "all"):
            lines.append(f"        out[{'i' if self._sum == 'i' else 0}, 0] += total")
        return "\n".join(lines).replace("np.bool(", "np.bool_(")

    @functools.cached_property
    def _compiled(self) -> Callable[..., None]:
        out = np.dtype(np.float64) if self._sum else self._last.dtype
        operands = tuple((form, dtype) for _, form, dtype in self._operands)
        with _compiling:
            return _compile(self._source(), tuple(self._functions), out, operands)

    def __call__(self, *blocks: Block, out: Array | None = None) -> Any:
        """Fill `out`; or give the reduction's state, if it is a Fold, or else its result."""
        count = next(len(x) for x, (_, cut) in zip(blocks, self.inputs, strict=True) if cut)
        rows, width = count, math.prod(self._row_shape)
        if self._is_flat:
            rows, width = 1, rows * width
        shapes = {"i, j": (rows, width), "i": (rows,), "j": (width,)}
        arguments = []
        for block, (_, form, dtype) in zip(blocks, self._operands, strict=True):
            if form == "scalar":
                arguments.append(np.asarray(block).astype(dtype).reshape(())[()])
            else:
                block = np.broadcast_to(block, (1, *self._row_shape)) if form == "j" else block
                arguments.append(np.require(block, requirements=["C", "A"]).reshape(shapes[form]))
        if out is not None:
            result = (
                out
                if out.flags.c_contiguous and out.flags.aligned
                else np.empty_like(out, order="C")
            )
            self._compiled(rows, width, result.reshape(rows, width), *arguments)
            if result is not out:
                out[...] = result
            return out
        totals = np.zeros((rows if self._sum == "i" else 1, width if self._sum == "j" else 1))
        self._compiled(rows, width, totals, *arguments)
        return self._last.op.from_sum(self._last, (count, *self._row_shape), totals)  # type: ignore[misc]


@functools.lru_cache(256)
def _compile(
    source: str, functions: tuple[Any, ...], out: np.dtype[Any], operands: tuple[Any, ...]
) -> Callable[..., None]:
    import numba
    from numba import types

    def array(dtype: np.dtype[Any], rank: int, readonly: bool = True) -> Any:
        return types.Array(numba.from_dtype(dtype), rank, "C", readonly=readonly)

    signature = [types.intp, types.intp, array(out, 2, readonly=False)]
    for form, dtype in operands:
        signature.append(
            numba.from_dtype(dtype) if form == "scalar" else array(dtype, len(form.split()))
        )
    # Only the sum may be reordered, so that it vectorizes while every other op keeps its bits.
    names = {"np": np, "add": numba.njit(fastmath={"reassoc"})(lambda a, b: a + b)}
    for number, function in enumerate(functions):
        is_ufunc = isinstance(function, np.ufunc)
        names[f"f{number}"] = function if is_ufunc else numba.njit(inline="always")(function)
    exec(source, names)  # written above from counters and dtype names, never from users' text
    return numba.njit(types.void(*signature), nogil=True, error_model="numpy")(names["loop"])
