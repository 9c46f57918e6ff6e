"""Cutting a stream of record batches into groups of rows of a given size in bytes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from ...memory.columns.arrays import contains
from ...memory.errors import DTypeError
from .nesting import compacted, dictionaries, is_view, with_null_indices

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
    # For each dictionary: its latest values, and a bound on how many distinct ones the group has.
    _dictionaries: dict[int, tuple[pa.Array, int]] = field(default_factory=dict)

    def admit(self, coded: list[pa.DictionaryArray]) -> bool:
        """Count the dictionaries that are new, and tell whether all values fit the indices."""
        fits = True
        for number, array in enumerate(coded):
            latest, count = self._dictionaries.get(number, (None, 0))
            if latest is None or not latest.equals(array.dictionary):
                count += len(array.dictionary)
                self._dictionaries[number] = array.dictionary, count
                if latest is not None:
                    self.nbytes += array.dictionary.nbytes
                    fits &= count < 1 << (array.type.index_type.bit_width - 1)
        return fits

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
    for batch in _prepared(batches, schema):
        arrays = [array for index in coded for array in dictionaries(batch.column(index))]
        # Batches mostly share their dictionaries, so those are no part of a row's size.
        nbytes = batch.nbytes - sum(array.dictionary.nbytes for array in arrays)
        row_bytes = max(nbytes / batch.num_rows, 1)
        # Merging would copy a batch that is large enough as it is.
        stands_alone = max_rows is None and nbytes >= max_bytes
        start = 0
        while start < batch.num_rows:
            fits = group.admit(arrays) and group.nbytes < max_bytes and not stands_alone
            if fits or not group.rows:
                rows = batch.num_rows - start
                if max_rows is not None:
                    room = int((max_bytes - group.nbytes) / row_bytes) + 1
                    rows = min(rows, room, max_rows - group.rows)
                piece = batch if rows == batch.num_rows else batch.slice(start, rows)
                group.add(piece, int(rows * row_bytes))
                start += rows
            if not fits or group.nbytes >= max_bytes or group.rows == max_rows:
                yield group
                group, is_first = Group(), False
    if group.rows or is_first:
        yield group


def _prepared(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """The batches that have rows, in a form that can be measured and merged."""
    fixes = {i: compacted for i, type in enumerate(schema.types) if contains(type, is_view)}
    fixes |= {
        i: with_null_indices for i, type in enumerate(schema.types) if pa.types.is_dictionary(type)
    }
    for batch in batches:
        if batch.num_rows:
            batch = _conformed(batch, schema)
            for index, fix in fixes.items():
                batch = batch.set_column(index, schema.field(index), fix(batch.column(index)))
            yield batch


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
