"""Tables from and to Parquet, Arrow IPC and other Arrow libraries."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Literal

import pyarrow as pa

from ..frontend import conversion, dispatch
from ..frontend.table import Table
from ..frontend.table_columns import Column
from ..graph import scope
from ..graph.node import read
from ..graph.source import Meter
from ..memory.columns import RawColumn
from ..memory.errors import DTypeError
from ..memory.imports import import_arrow

__all__ = [
    "from_arrow",
    "read_ipc",
    "read_parquet",
    "scan_ipc",
    "scan_parquet",
    "write_ipc",
    "write_parquet",
]

Path = str | os.PathLike[str]
Sources = Path | Sequence[Path]
Mode = Literal["error", "overwrite", "append"]


def _scan(source: Sources, format: Any, filesystem: Any, columns: Sequence[str] | None) -> Table:
    from ..io.dataset import open_dataset  # here and below, to keep the import quick

    dataset = open_dataset(source, format, filesystem)
    nodes = {name: read(dataset.column((name,))) for name in dataset.schema.names}
    table = Table({name: Column(dispatch.from_node(node)) for name, node in nodes.items()})
    table._metadata = dataset.schema.metadata
    return table if columns is None else table.select(columns)  # type: ignore[arg-type]


def _write(function: str, table: Any, path: Path, **settings: Any) -> None:
    from ..frontend.writing import write_tables

    write_tables(function, table, path, **settings)


def scan_parquet(source: Sources, *, filesystem: Any = None) -> Table:
    """A lazy Table over a Parquet file, folder, glob, list or URI. It reads only the footers.

    Files go in natural order, and hive partitions become columns. `filesystem` is a pyarrow or
    fsspec one.
    """
    return _scan(source, "parquet", filesystem, None)


def scan_ipc(source: Sources, *, filesystem: Any = None) -> Table:
    """Like `scan_parquet`, for Arrow IPC files and streams."""
    return _scan(source, "ipc", filesystem, None)


def read_parquet(
    source: Sources, columns: Sequence[str] | None = None, *, filesystem: Any = None
) -> Table:
    """An eager Table with all or some columns of what `scan_parquet` would scan."""
    from ..io.parquet.tables import load_short

    table = _scan(source, "parquet", filesystem, columns)
    sources = _sources(table)
    short = load_short(list(sources.values()))
    return _collected(
        table, {name: short[x.path] for name, x in sources.items() if x.path in short}
    )


def read_ipc(
    source: Sources, columns: Sequence[str] | None = None, *, filesystem: Any = None
) -> Table:
    """Like `read_parquet`, for Arrow IPC. Uncompressed local files are mapped, not copied."""
    table = _scan(source, "ipc", filesystem, columns)
    # Rows that only view their files need no pass.
    mapped = {
        name: RawColumn.concat(x.read(0, x.shape[0], Meter()))
        for name, x in _sources(table).items()
        if x.is_mapped and x.shape[0]
    }
    return _collected(table, mapped)


def _sources(table: Table) -> dict[str, Any]:
    return {name: dispatch.node_of(column.data).source for name, column in table._columns.items()}


def _collected(table: Table, loaded: dict[str, RawColumn]) -> Table:
    """A scanned table as an eager one, given the rows of some of its columns."""
    found = table.drop(*loaded).collect()._columns | loaded
    return table._with({name: found[name] for name in table})


def write_parquet(
    table: Any,
    path: Path,
    *,
    mode: Mode | None = None,
    compression: str | None = "auto",
    filesystem: Any = None,
) -> None:
    """Stream a Table, a dict of tensors, or an iterable of either, into Parquet.

    A path that ends in `/` gives a folder of parts. `mode` defaults to `"overwrite"` for a file and
    `"error"` for a folder. A failed write leaves the old data whole.
    """
    settings = {"mode": mode, "compression": compression, "filesystem": filesystem}
    _write("write_parquet", table, path, format="parquet", **settings)


def write_ipc(
    table: Any,
    path: Path,
    *,
    mode: Mode | None = None,
    compression: str | None = "auto",
    filesystem: Any = None,
) -> None:
    """Like `write_parquet`, into Arrow IPC files. By default they are not compressed."""
    settings = {"mode": mode, "compression": compression, "filesystem": filesystem}
    _write("write_ipc", table, path, format="ipc", **settings)


def from_arrow(obj: Any) -> Any:
    """A Tensor for an Arrow array, or a Table for a table or stream of record batches.

    It takes any producer of the Arrow PyCapsule interface, and copies only where the layout needs.
    """
    if not hasattr(obj, "__arrow_c_array__") and not hasattr(obj, "__arrow_c_stream__"):
        raise DTypeError(
            f"from_arrow: got {type(obj).__name__}, needs an Arrow array, table or stream; "
            "for anything else use asarray"
        )
    data = import_arrow(obj)
    result = Table(data) if isinstance(data, pa.Table) else conversion.from_arrow(data)[0]
    return result.lazy() if scope.recording.get() else result
