"""A Table's columns as Arrow record batches, and the schema metadata that goes with them."""

from __future__ import annotations

import json
from collections.abc import Collection, Generator, Sequence
from contextlib import closing
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from ..graph.node import Node
from ..memory import columns, imports
from ..memory.buffers import Block
from ..memory.columns import RawColumn
from ..memory.dtypes import DType
from ..memory.errors import DTypeError
from ..runtime import run

Metadata: TypeAlias = dict[bytes, bytes] | None


def import_table(data: Any) -> pa.Table:
    """A table or frame of any Arrow library, as pyarrow's."""
    is_arrow = hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")
    arrow = imports.import_arrow(data) if is_arrow else None
    if not isinstance(arrow, pa.Table):
        raise DTypeError(
            f"Table: got {type(data).__name__}, needs a dict of columns, or a table or frame "
            "that has the Arrow PyCapsule interface"
        )
    return arrow


def without_pandas_types(metadata: Metadata, names: Collection[str]) -> Metadata:
    """Metadata for when these columns get new values, which pandas would cast to the old types."""
    if not metadata or b"pandas" not in metadata:
        return metadata
    try:
        notes = json.loads(metadata[b"pandas"])
        stale = [entry for entry in notes["columns"] if entry["field_name"] in names]
    except (ValueError, LookupError, TypeError, RecursionError):
        return metadata  # pandas cannot use it either
    for entry in stale:
        entry.update(pandas_type="object", numpy_type="object", metadata=None)
    return {**metadata, b"pandas": json.dumps(notes).encode()} if stale else metadata


def stream(
    table: Node, schema: pa.Schema, *, for_file: bool, copy: bool
) -> Generator[pa.RecordBatch, None, None]:
    """Aligned columns, block by block. With `copy`, the batches share no ndarray's memory."""
    dtypes = [column.dtype for column in table.inputs]
    with closing(run.stream(table)) as pieces:
        for piece in pieces:
            owned = [x.copy() if copy and type(x) is np.ndarray else x for x in piece]
            yield from record_batches(owned, dtypes, schema, for_file=for_file)


def record_batches(
    blocks: Sequence[Block], dtypes: Sequence[DType], schema: pa.Schema, *, for_file: bool
) -> list[pa.RecordBatch]:
    """The same rows of each column as Arrow data."""
    arrays = [
        block.to_arrow() if type(block) is RawColumn else columns.encode(block, dtype, for_file)
        for block, dtype in zip(blocks, dtypes, strict=True)
    ]
    return pa.Table.from_arrays(arrays, schema=schema).to_batches()
