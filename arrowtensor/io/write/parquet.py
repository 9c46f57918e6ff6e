"""Encoding Parquet: dense tensor columns by `pages`, and all else by pyarrow.

pyarrow encodes the schema, and each row group's other columns, as small files in memory. Their
column chunks and footers are spliced into the output.
"""

from __future__ import annotations

import itertools
from typing import IO, Any, ClassVar

import pyarrow as pa

from ..parquet.thrift import Struct, read_struct
from ..parquet.thrift_encoder import EncodedStruct, Int32, encode_fields, encode_struct
from .groups import Group
from .nesting import leaf_count, writable
from .pages import Chunk, dense_rows, encode_chunk

_MAGIC = b"PAR1"
# The fields of ColumnMetaData that are file offsets: the first data page, and the dictionary.
_OFFSETS = (9, 11)


class ParquetEncoder:
    """Writes each group as one row group. `encode` may run on several threads at once."""

    suffix = ".parquet"
    codecs: ClassVar = ("snappy", "zstd", "lz4", "gzip", "brotli")
    max_group_rows = 1 << 20

    @staticmethod
    def group_bytes(memory_limit: int) -> int:
        """Small enough that a few groups and their encoded copies fit a quarter of the limit."""
        return min(32 << 20, memory_limit // 16)

    def __init__(self, file: IO[bytes], schema: pa.Schema, compression: str) -> None:
        import pyarrow.parquet as pq

        self._file, self._schema, self._compression = file, schema, compression
        self._empty_file = _encode_with_pyarrow(schema, None)
        # Reading the Arrow schema back would hand its metadata to extension types.
        bare_file = _encode_with_pyarrow(schema, None, store_schema=False)
        leaves = iter(pq.read_metadata(pa.BufferReader(bare_file)).schema)
        self._leaves = [list(itertools.islice(leaves, leaf_count(type))) for type in schema.types]
        self._row_groups: list[EncodedStruct] = []
        self._rows, self._position = 0, 0
        self._write(_MAGIC)

    def encode(self, group: Group) -> tuple[int, list[Chunk]]:
        dense: dict[int, Chunk] = {}
        for index, name in enumerate(self._schema.names):
            matrices = dense_rows(batch.column(index) for batch in group.batches)
            if matrices is not None:
                (leaf,) = self._leaves[index]
                dense[index] = encode_chunk(matrices, name, leaf, self._codec(leaf))
        others = iter(self._encode_others(group, dense))
        chunks: list[Chunk] = []
        for index, leaves in enumerate(self._leaves):
            chunks += [dense[index]] if index in dense else itertools.islice(others, len(leaves))
        return group.rows, chunks

    def store(self, encoded: tuple[int, list[Chunk]]) -> None:
        rows, chunks = encoded
        if not chunks:
            return
        starts, columns = [], []
        for chunk in chunks:
            self._write(bytes(-self._position % chunk.alignment))
            starts.append(self._position)
            columns.append({2: 0, 3: _shifted(chunk.metadata, self._position)})
            for piece in chunk.pieces:
                self._write(piece)
        plain_bytes = sum(chunk.metadata[6] for chunk in chunks)
        row_group = {1: columns, 2: plain_bytes, 3: rows, 5: starts[0]}
        self._row_groups.append(encode_struct(row_group | {6: self._position - starts[0]}))
        self._rows += rows

    def finish(self) -> None:
        """Write the footer of the empty file, with its row count and row groups replaced."""
        empty = _footer(self._empty_file)
        _, schema_end = read_struct(empty, last_field=2)
        _, row_groups_end = read_struct(empty, last_field=4)
        filled = encode_fields({3: self._rows, 4: self._row_groups}, previous=2)
        footer = empty[:schema_end] + filled + empty[row_groups_end:]
        self._write(footer + len(footer).to_bytes(4, "little") + _MAGIC)

    def _write(self, piece: Any) -> None:
        self._file.write(memoryview(piece))
        self._position += len(piece)

    def _codec(self, leaf: Any) -> str:
        if self._compression != "auto":
            return self._compression
        is_float = leaf.physical_type in ("FLOAT", "DOUBLE") or leaf.logical_type.type == "FLOAT16"
        return "none" if is_float and leaf.max_repetition_level else "snappy"

    def _encode_others(self, group: Group, dense: dict[int, Chunk]) -> list[Chunk]:
        indices = [index for index in range(len(self._schema)) if index not in dense]
        if not indices:
            return []
        table = pa.Table.from_batches(group.batches, self._schema).select(indices)
        schema = pa.schema(map(writable, table.schema))
        leaves = [leaf for index in indices for leaf in self._leaves[index]]
        file = _encode_with_pyarrow(
            schema,
            table if table.schema.equals(schema) else table.cast(schema),
            store_schema=False,
            compression={leaf.path: self._codec(leaf) for leaf in leaves},
            use_dictionary=[
                leaf.path for leaf in leaves if leaf.physical_type in ("BYTE_ARRAY", "INT32")
            ],
            # One minimum and maximum over all the elements of a tensor prune nothing.
            write_statistics=[leaf.path for leaf in leaves if not leaf.max_repetition_level],
        )
        (row_group,) = read_struct(_footer(file), last_field=4)[0][4]
        return [_cut_chunk(file, column[3]) for column in row_group[1]]


def _encode_with_pyarrow(schema: pa.Schema, table: pa.Table | None, **options: Any) -> pa.Buffer:
    import pyarrow.parquet as pq

    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, schema, write_page_index=False, **options) as writer:
        if table is not None:
            writer.write_table(table, row_group_size=table.num_rows)
    return sink.getvalue()


def _footer(file: pa.Buffer) -> bytes:
    size = int.from_bytes(file[-8:-4].to_pybytes(), "little")
    return bytes(file[-8 - size : -8].to_pybytes())


def _cut_chunk(file: pa.Buffer, decoded: Struct) -> Chunk:
    """A chunk of a file by pyarrow. Decoding lost the widths of integers, so they are put back."""
    metadata: Struct = {key: decoded[key] for key in (3, 5, 6, 7, 9, 11, 12) if key in decoded}
    metadata |= {1: Int32(decoded[1]), 2: [*map(Int32, decoded[2])], 4: Int32(decoded[4])}
    if 13 in decoded:
        metadata[13] = [{key: Int32(page[key]) for key in page} for page in decoded[13]]
    start = decoded.get(11) or decoded[9]
    return Chunk([file.slice(start, decoded[7])], _shifted(metadata, -start))


def _shifted(metadata: Struct, distance: int) -> Struct:
    return metadata | {key: metadata[key] + distance for key in _OFFSETS if key in metadata}
