"""Many short columns, loaded together.

A pass reads each column of each row group apart, which on a table of many small chunks costs far
more than decoding them. Loading needs no pass, so pyarrow gets all those columns in one call.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from ...memory import options, threads
from ...memory.columns import RawColumn
from ...memory.columns.arrays import plain_type
from ...memory.columns.raw import Chunk as RawChunk
from ...memory.errors import FileError
from ..column_source import ColumnSource
from ..stored import Damaged
from .footer import Footer, open_reader, reader_options
from .schema import Path

_LEAST_COLUMNS = 3
_SHORT_BYTES = 1 << 20  # of a column in an average row group


def load_short(sources: Sequence[ColumnSource]) -> dict[Path, RawColumn]:
    """The rows of those columns of one dataset that are best loaded together, if any are."""
    short = {source.path: source.dtype for source in sources if _is_short(source)}
    if len(short) < _LEAST_COLUMNS:
        return {}
    dataset, paths = sources[0].dataset, list(short)
    nbytes = sum(dtype.itemsize for dtype in short.values()) * dataset.num_rows
    if nbytes > options.current().memory_bytes // 8:
        return {}
    if any(shard.file.is_remote for shard in dataset.shards):
        return {}
    # With few row groups, the threads share out the columns too.
    step = -(-len(paths) // max(threads.available() // len(dataset.groups), 1))
    tasks = [
        partial(_read_group, dataset.shards[shard].footer, group, row, paths[at : at + step])
        for shard, group, row in dataset.groups
        for at in range(0, len(paths), step)
    ]
    try:
        loaded = [chunk for some in threads.parallel_map(operator.call, tasks) for chunk in some]
    except FileError:
        return {}  # a pass will read what it can, and name the fault in the rest
    return {
        path: RawColumn.from_chunks(loaded[number :: len(paths)], dtype)
        for number, (path, dtype) in enumerate(short.items())
    }


def _is_short(source: ColumnSource) -> bool:
    dataset, type_ = source.dataset, plain_type(source.dtype.field.type)
    if len(source.path) > 1 or pa.types.is_nested(type_) or not source.is_stored_as_typed:
        return False
    return 0 < source.dtype.itemsize * dataset.num_rows <= _SHORT_BYTES * len(dataset.groups)


def _read_group(footer: Footer, group: int, first_row: int, paths: list[Path]) -> list[RawChunk]:
    file, rows = footer.file, footer.group_rows[group]
    leaves = [footer.schema.columns[path].numbers[0] for path in paths]
    with file.open(), pa.OSFile(file.path) as source:
        if not footer.records.has_flat_chunks(footer.schema.tree.nodes, leaves, group, rows):
            raise Damaged("a column chunk does not fit its schema or its row group")
        settings = reader_options(footer.schema.hides_extensions)
        reader = open_reader(source, metadata=footer.metadata, **settings)
        table = reader.read_row_group(group, leaves, use_threads=False)
        # Damaged pages can decode to strings that are not UTF-8, or to stray dictionary codes.
        table.validate(full=True)
        arrays = [array for found in table.columns for array in found.chunks]
        if table.num_rows != rows or len(arrays) != len(paths):
            raise Damaged("a column has another length than its row group")
    return [RawChunk(array, 0, rows, file.path, first_row) for array in arrays]
