"""Encoding the Arrow IPC file format."""

from __future__ import annotations

from typing import IO, ClassVar

import pyarrow as pa

from ...memory import buffers
from ...memory.columns.arrays import contains
from ...memory.columns.withheld import hide
from .groups import Group, merged


class IpcEncoder:
    """Writes each group as one record batch, so that a reader can map whole columns."""

    suffix = ".arrow"
    codecs: ClassVar = ("lz4", "zstd")
    max_group_rows = None

    @staticmethod
    def group_bytes(memory_limit: int) -> int:
        """One group is being gathered while another is held twice, in pieces and merged."""
        return min(128 << 20, memory_limit // 12)

    def __init__(self, file: IO[bytes], schema: pa.Schema, compression: str) -> None:
        codec = compression if compression in self.codecs else None
        options = pa.ipc.IpcWriteOptions(allow_64bit=True, compression=codec)
        self._schema = schema
        self._writer = pa.ipc.new_file(file, schema, options=options)
        has_dictionaries = any(map(_has_dictionary, schema.types))
        self._spool = _DictionarySpool(schema) if has_dictionaries else None

    def encode(self, group: Group) -> list[pa.RecordBatch]:
        return merged(group.batches)

    def store(self, batches: list[pa.RecordBatch]) -> None:
        for batch in batches:
            (self._spool or self._writer).write_batch(batch)

    def finish(self) -> None:
        if self._spool is not None:
            self._spool.replay(self._writer)
        self._writer.close()


class _DictionarySpool:
    """Holds batches back until all their dictionary values are known.

    A file has one dictionary for each column. It could grow by deltas, but Polars cannot read
    those. All batches but the last wait in a temporary file.
    """

    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema
        self._file = buffers.temporary_file()
        options = pa.ipc.IpcWriteOptions(allow_64bit=True)
        # Reading the real schema back would hand its metadata to extension types.
        self._inert = pa.ipc.read_schema(pa.py_buffer(hide(schema.serialize().to_pybytes())))
        self._stream = pa.ipc.new_stream(self._file, self._inert, options=options)
        self._last: pa.RecordBatch | None = None
        # For each column with dictionaries, an array of no rows that carries the values so far.
        self._seeds: dict[int, pa.Array] = {}

    def write_batch(self, batch: pa.RecordBatch) -> None:
        if self._last is not None:
            self._stream.write_batch(_retyped(self._last, self._inert))
        self._last = batch
        for index, column in enumerate(batch.columns):
            if _has_dictionary(column.type):
                seed = column.slice(0, 0)
                self._seeds[index] = _recoded(seed, self._seeds.get(index, seed))

    def replay(self, writer: pa.ipc.RecordBatchFileWriter) -> None:
        with self._file:
            self._stream.close()
            self._file.seek(0)
            for batch in pa.ipc.open_stream(self._file):
                writer.write_batch(self._unified(_retyped(batch, self._schema)))
        if self._last is not None:
            writer.write_batch(self._unified(self._last))

    def _unified(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = batch.columns
        for index, seed in self._seeds.items():
            columns[index] = _recoded(columns[index], seed)
        return pa.RecordBatch.from_arrays(columns, schema=self._schema)


def _retyped(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    pairs = zip(batch.columns, schema.types, strict=True)
    columns = [column if column.type == type else column.cast(type) for column, type in pairs]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _recoded(column: pa.Array, seed: pa.Array) -> pa.Array:
    """The column, with dictionaries that hold the values of `seed` and then any others."""
    if column is seed or (
        pa.types.is_dictionary(column.type) and column.dictionary.equals(seed.dictionary)
    ):
        return column
    return pa.chunked_array([seed, column]).unify_dictionaries().chunk(1)


def _has_dictionary(type: pa.DataType) -> bool:
    return contains(type, pa.types.is_dictionary)
