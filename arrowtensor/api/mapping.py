"""A user's own function as a step of a plan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..frontend import conversion, dispatch
from ..frontend.conversion import TensorLike
from ..frontend.tensor import Tensor
from ..frontend.user_function import UserFunction
from ..graph import shapes
from ..graph.node import make
from ..memory import dtypes, options
from ..memory.errors import ArgumentError, DTypeError
from ..ops.mapping import MAP_BATCHES
from ..runtime import run

__all__ = ["map_batches"]


def map_batches(
    fn: Callable[..., Any],
    /,
    *xs: TensorLike,
    dtype: dtypes.DType,
    shape: int | Sequence[int],
    batch_size: int | None = None,
    concurrency: int = 1,
) -> Tensor:
    """Apply a row-wise function, such as a model, to batches of rows.

    `fn` gets an ndarray of its own for each of `xs`, with `str` objects for strings. It gets no
    empty or trial call, and sees a row once in a run. Batches may come in any order and thread.

    Args:
        fn: Returns a row for each row that it gets.
        xs: Tensors with the same number of rows.
        dtype: The dtype that `fn` returns. It is checked, never cast.
        shape: The shape of one output row; `()` for a scalar.
        batch_size: The most rows in a call. After a filter or at a row group's end there are fewer.
        concurrency: The most calls at once in a process. It may exceed the number of threads.
    """
    if not callable(fn):
        raise DTypeError(f"map_batches: got {type(fn).__name__} as fn, needs a function")
    if not xs:
        raise ArgumentError("map_batches: got no tensor, needs at least one to take rows from")
    if batch_size is not None:
        batch_size = shapes.as_int("map_batches", "batch_size", batch_size)
        if batch_size < 1:
            raise ArgumentError(f"map_batches: batch_size must be at least 1, got {batch_size}")
    concurrency = shapes.as_int("map_batches", "concurrency", concurrency)
    if not 1 <= concurrency <= options.MAX_THREADS:
        raise ArgumentError(
            f"map_batches: concurrency must be in 1..{options.MAX_THREADS}, got {concurrency}"
        )
    row = shapes.Spec(shapes.as_shape("map_batches", shape), dtypes.as_dtype(dtype))
    function = UserFunction(fn, row, concurrency)
    params = dict(function=function, row=row, batch_size=batch_size, concurrency=concurrency)
    tensors = [conversion.operand(x) for x in xs]
    if dispatch.will_record(*tensors):
        return dispatch.apply(MAP_BATCHES, *tensors, **params)
    node = make(MAP_BATCHES, *map(dispatch.passing_node, tensors), **params)
    with options.override({"threads": 1}):  # in order, and under the caller's thread-local state
        return dispatch.from_block(run.run_eagerly(node), row.dtype)
