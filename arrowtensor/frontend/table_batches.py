"""`Table.batches`: its arguments, and its blocks as Tables."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from typing import TYPE_CHECKING, Any

import numpy as np

from ..graph.shapes import as_int
from ..memory.errors import ArgumentError
from ..runtime import batching
from . import dispatch
from .table_columns import Column

if TYPE_CHECKING:
    from .table import Table


def batches(
    table: Table, size: Any, shuffle: bool, seed: Any, drop_last: bool, shard: Any
) -> Generator[Table, None, None]:
    """Check the arguments now, and read when the first batch is asked for."""
    size = as_int("batches", "size", size)
    if size < 1:
        raise ArgumentError(f"batches: size must be at least 1, got {size}")
    shard = None if shard is None else _as_shard(shard)
    if seed is not None and (seed := as_int("batches", "seed", seed)) < 0:
        raise ArgumentError(f"batches: seed must not be negative, got {seed}")
    # Each shard has its own order, or shards of like data would be shuffled alike.
    entropy = None if seed is None else [seed, *(shard or ())]
    random = np.random.default_rng(entropy) if shuffle else None
    pieces = batching.batches(table._aligned(), size, random, shard)
    return _tables(table.select(*table), pieces, size if drop_last else 1)


def _as_shard(shard: Any) -> tuple[int, int] | None:
    if isinstance(shard, tuple | list) and len(shard) == 2:
        number, count = (as_int("batches", "each part of shard", part) for part in shard)
        if 0 <= number < count:
            return (number, count) if count > 1 else None
    raise ArgumentError(f"batches: shard must be (i, n) with 0 <= i < n, got {shard!r}")


def _tables(
    table: Table, pieces: Generator[batching.Columns, None, None], least_rows: int
) -> Generator[Table, None, None]:
    dtypes = {name: column.data._dtype for name, column in table._columns.items()}
    with closing(pieces):
        for piece in pieces:
            if len(piece[0]) >= least_rows:
                tensors = map(dispatch.from_block, piece, dtypes.values())
                columns = (Column(data, is_writable=True) for data in tensors)
                yield table._with(dict(zip(dtypes, columns, strict=True)))
