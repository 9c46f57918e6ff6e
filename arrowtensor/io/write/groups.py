"""Cutting a stream of record batches into groups of rows of a given size in bytes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from ...memory.errors import DTypeError
from .nesting import compacted, contains, dictionaries, is_view

# A column of a batch costs about a kilobyte however few rows it has, so tiny batches are merged.
_TINY_BYTES = 1 << 14
_TINY_RUN = 128


@dataclass
class Group:
    """Rows that are encoded together: a Parquet row group, or an IPC record batch."""

    batches: list[pa.RecordBatch] = field(default_factory=list)
    rows: int = 0
    nbytes: int = 0
    _tiny_run: int = 0

    def add(self, batch: pa.RecordBatch, nbytes: int) -> None:
        self.batches.append(batch)
        self.rows += batch.num_rows
        self.nbytes += nbytes
        self._tiny_run = self._tiny_run + 1 if nbytes < _TINY_BYTES else 0
        if self._tiny_run == _TINY_RUN:
            self.batches[-_TINY_RUN:] = merged(self.batches[-_TINY_RUN:])
            self._tiny_run = 0


def merged(batches: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
    """The batches as one, unless their dictionaries or offsets cannot be combined."""
    try:
        return [pa.concat_batches(batches)] if len(batches) > 1 else batches
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowCapacityError):
        return batches


def regroup(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, max_bytes: int, max_rows: int | None
) -> Iterator[Group]:
    """Groups of about `max_bytes`, and never none. Without `max_rows`, no batch is split."""
    group, is_first = Group(), True
    coded = [i for i, type in enumerate(schema.types) if contains(type, pa.types.is_dictionary)]
    viewed = [i for i, type in enumerate(schema.types) if contains(type, is_view)]
    for batch in batches:
        if batch.num_rows == 0:
            continue
        batch = _conformed(batch, schema)
        for index in viewed:
            batch = batch.set_column(index, schema.field(index), compacted(batch.column(index)))
        row_bytes = max(_own_bytes(batch, coded, group) / batch.num_rows, 1)
        start = 0
        while start < batch.num_rows:
            rows = batch.num_rows - start
            if max_rows is not None:
                room = int((max_bytes - group.nbytes) / row_bytes) + 1
                rows = min(rows, room, max_rows - group.rows)
            elif group.rows and rows * row_bytes >= max_bytes:
                # Merging would copy a batch that is large enough as it is.
                yield group
                group = Group()
            group.add(batch.slice(start, rows), int(rows * row_bytes))
            start += rows
            if group.nbytes >= max_bytes or group.rows == max_rows:
                yield group
                group, is_first = Group(), False
    if group.rows or is_first:
        yield group


def _own_bytes(batch: pa.RecordBatch, coded: list[int], group: Group) -> int:
    """The size of a batch, without the dictionaries that it shares with the batch before."""
    nbytes: int = batch.nbytes
    before = group.batches[-1] if group.batches else batch
    for index in coded:
        pairs = zip(dictionaries(batch[index]), dictionaries(before[index]), strict=True)
        nbytes -= sum(values.nbytes for values, earlier in pairs if values.equals(earlier))
    return nbytes


def _conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    if batch.schema.equals(schema):
        return batch
    if batch.schema.names == schema.names and batch.schema.types == schema.types:
        return pa.RecordBatch.from_arrays(batch.columns, schema=schema)
    raise DTypeError(
        f"write: got a batch with columns ({describe(batch.schema)}) but needs "
        f"({describe(schema)}); give every batch the same columns, dtypes and row shapes"
    )


def describe(schema: pa.Schema) -> str:
    """The names and types of the columns, on one line."""
    return ", ".join(f"{column.name}: {column.type}" for column in schema)
