"""Streams Tables into the file writers."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa

from ..io.write import Destination, Part, write
from ..memory import options
from ..memory.buffers import Block
from ..memory.columns import RawColumn
from ..memory.dtypes import DType
from ..memory.errors import ArgumentError, DTypeError, NullError
from ..runtime import run
from . import table_arrow
from .table import Table
from .tensor import Tensor


def _is_one_table(data: Any) -> bool:
    if isinstance(data, pa.RecordBatchReader):
        return False  # it streams
    is_arrow = hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")
    return is_arrow or isinstance(data, Table | Mapping)


def write_tables(function: str, data: Any, path: Any, **settings: Any) -> None:
    """Write a table, a dict of columns, or an iterable of either."""
    if isinstance(data, Tensor | str) or not (_is_one_table(data) or isinstance(data, Iterable)):
        raise DTypeError(
            f"{function}: got {type(data).__name__}, needs a Table, a dict of tensors such as "
            '{"x": x}, or an iterable of either'
        )
    is_loop = not _is_one_table(data)
    tables = map(Table, data if is_loop else [data])
    first = next(tables, None)
    if first is None and isinstance(data, pa.RecordBatchReader):
        first = Table(data.schema.empty_table())
    if first is None:
        raise ArgumentError(f"{function}: the iterable is empty, so there are no columns to write")
    schema = first._schema(for_file=True)
    if options.current().executor is not None and first.is_lazy and not is_loop:
        _write_with_executor(first, schema, path, settings)
        return
    limit = options.current().memory_bytes
    if not is_loop and settings["format"] == "ipc" and _fits_one_batch(first, limit):
        batches = _one_batch(first, schema)
    else:
        batches = _batches(function, itertools.chain([first], tables), schema, is_loop)
    with closing(batches):
        write(batches, schema, path, memory_limit=limit, **settings)


def _fits_one_batch(table: Table, memory_limit: int) -> bool:
    """Whether the table is eager, and little of it must be copied to make each column one array."""
    if table.is_lazy or not table.keys():
        return False
    copied = [data._array.nbytes for data in table._data() if not _is_one_array(data._array)]
    # Under 2 GiB, a merged column cannot overflow 32-bit offsets.
    return sum(copied) <= memory_limit // 2 and max(copied, default=0) < 1 << 31


def _is_one_array(block: Block) -> bool:
    if type(block) is RawColumn:
        return len(block.spanned().chunks) == 1
    return type(block) is np.ndarray and block.flags.c_contiguous


def _one_batch(table: Table, schema: pa.Schema) -> Generator[pa.RecordBatch, None, None]:
    """Reading it back then maps each column whole."""
    data = table._data()
    blocks = [x._array.spanned().merged() if x._dtype.kind == "V" else x._array for x in data]
    yield from table_arrow.record_batches(blocks, [x._dtype for x in data], schema, for_file=True)


def _write_with_executor(
    table: Table, schema: pa.Schema, path: Any, settings: dict[str, Any]
) -> None:
    """Workers write the parts of a folder. The rows of a single file pass through the driver."""
    destination = Destination(schema, path, memory_limit=options.current().memory_bytes, **settings)
    node, dtypes = table._aligned(), [data._dtype for data in table._data()]

    def write_all(stream: Iterator[Block]) -> list[Part]:
        return destination.write_all(_encoded(stream, dtypes, schema))

    with destination:
        if destination.is_folder:
            parts = run.consume(
                node, functools.partial(_write_part, destination, dtypes), write_all
            )
        else:
            with closing(run.stream(node)) as stream:
                parts = write_all(stream)
        destination.commit(parts)


def _write_part(
    destination: Destination, dtypes: list[DType], number: int, stream: Iterator[Block]
) -> Part:
    return destination.write_part(number, _encoded(stream, dtypes, destination.schema))


def _encoded(
    stream: Iterator[Block], dtypes: list[DType], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    for blocks in stream:
        yield from table_arrow.record_batches(blocks, dtypes, schema, for_file=True)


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
        stream = table_arrow.stream(table._aligned(), schema, for_file=True, copy=is_loop)
        with closing(stream):
            for batch in stream:
                if number:
                    _check_nulls(function, batch, number)
                yield batch


def _check_nulls(function: str, batch: pa.RecordBatch, number: int) -> None:
    for field, column in zip(batch.schema, batch.columns, strict=True):
        if column.null_count and not field.nullable:
            raise NullError(
                f'{function}: batch {number} has nulls in "{field.name}", where the first batch '
                "allows none; use fill_null, or give that column as an Arrow array in each batch"
            )


def _described(schema: pa.Schema) -> str:
    return ", ".join(f"{field.name}: {field.type}" for field in schema)
