"""Streams Tables into the file writers."""

from __future__ import annotations

import itertools
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

import pyarrow as pa

from ..io.write import write
from ..memory import options
from ..memory.errors import ArgumentError, DTypeError
from .table import Table
from .tensor import Tensor


def _is_one_table(data: Any) -> bool:
    if isinstance(data, pa.RecordBatchReader):
        return False  # it streams
    is_arrow = hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")
    return is_arrow or isinstance(data, Table | Mapping)


def write_tables(function: str, data: Any, path: Any, **settings: Any) -> None:
    """Write a table, a dict of columns, or an iterable of either."""
    if isinstance(data, Tensor) or not (_is_one_table(data) or isinstance(data, Iterable)):
        raise DTypeError(
            f"{function}: got {type(data).__name__}, needs a Table, a dict of tensors such as "
            '{"x": x}, or an iterable of either'
        )
    is_loop = not _is_one_table(data)
    tables = map(Table, data if is_loop else [data])
    first = next(tables, None)
    if first is None:
        raise ArgumentError(f"{function}: the iterable is empty, so there are no columns to write")
    schema = first._schema(for_file=True)
    batches = _batches(function, itertools.chain([first], tables), schema, is_loop)
    with closing(batches):
        write(batches, schema, path, memory_limit=options.current().memory_bytes, **settings)


def _batches(
    function: str, tables: Iterator[Table], schema: pa.Schema, is_loop: bool
) -> Generator[pa.RecordBatch, None, None]:
    for number, table in enumerate(tables):
        if set(table.keys()) == set(schema.names):
            table = table.select(*schema.names)
        found = table._schema(for_file=True)
        if (found.names, found.types) != (schema.names, schema.types):
            raise DTypeError(
                f"{function}: batch {number} has the columns {_described(found)}, but the first "
                f"has {_described(schema)}; give each batch the same names, dtypes and row shapes"
            )
        # A loop may refill its arrays while the writer still holds their rows.
        yield from table._record_batches(schema, for_file=True, copy=is_loop)


def _described(schema: pa.Schema) -> str:
    return ", ".join(f"{field.name}: {field.type}" for field in schema)
