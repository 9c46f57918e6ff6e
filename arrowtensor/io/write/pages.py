"""Parquet pages made straight from the buffers of a dense tensor column.

pyarrow's writer works out two levels for every element. When all rows have one length and
nothing is null, the levels depend on the row count alone, and a PLAIN page is the values' bytes.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ...memory.buffers import Array
from ..parquet.thrift import Struct, varint
from ..parquet.thrift_encoder import Int32, encode_struct

PAGE_BYTES = 1 << 20
ALIGNMENT = 8
# A page holds whole rows, and its size and value count must fit 32 bits.
_MAX_ROW_VALUES = 1 << 27

_PLAIN, _RLE, _RLE_DICTIONARY = Int32(0), Int32(3), Int32(8)
_DICTIONARY_PAGE, _DATA_PAGE_V2 = Int32(2), Int32(3)
_TYPES = {"INT32": 1, "INT64": 2, "FLOAT": 4, "DOUBLE": 5, "FIXED_LEN_BYTE_ARRAY": 7}
_CODECS = {"none": 0, "snappy": 1, "gzip": 2, "brotli": 4, "zstd": 6, "lz4": 7}
# The field number that Parquet reserves in every struct for extensions, which readers skip.
_PADDING_FIELD = 32767


@dataclass
class Chunk:
    """A column chunk: its bytes, and its ColumnMetaData with offsets counted from its start."""

    pieces: list[Any]
    metadata: Struct
    alignment: int = 1


def dense_rows(columns: Iterable[pa.Array]) -> list[Array] | None:
    """Each array as a matrix, if all are lists of numbers of one length with no nulls."""
    matrices = []
    for column in columns:
        matrix = _matrix(column.storage if isinstance(column, pa.ExtensionArray) else column)
        if matrix is None:
            return None
        matrices.append(matrix)
    return matrices if len({matrix.shape[1] for matrix in matrices}) == 1 else None


def _matrix(column: pa.Array) -> Array | None:
    if type(column) not in (pa.FixedSizeListArray, pa.ListArray, pa.LargeListArray):
        return None
    dtype = _number_dtype(column.type.value_type)
    if dtype is None or column.null_count:
        return None
    rows = len(column)
    if isinstance(column, pa.FixedSizeListArray):
        width = column.type.list_size
        start = column.offset * width
    else:
        offset_type = np.int64 if isinstance(column, pa.LargeListArray) else np.int32
        offsets = np.frombuffer(column.buffers()[1], offset_type, column.offset + rows + 1)
        lengths = np.diff(offsets[column.offset :])
        start, width = int(offsets[column.offset]), int(lengths[0])
        if (lengths != width).any():
            return None
    values = column.values.slice(start, rows * width)
    if not 0 < width <= _MAX_ROW_VALUES or values.null_count:
        return None
    return np.ndarray((rows, width), dtype, values.buffers()[1], values.offset * dtype.itemsize)


def _number_dtype(type: pa.DataType) -> np.dtype[Any] | None:
    if not pa.types.is_floating(type) and not pa.types.is_integer(type):
        return None
    kind = "f" if pa.types.is_floating(type) else "i" if pa.types.is_signed_integer(type) else "u"
    return np.dtype(f"{kind}{type.byte_width}")


def encode_chunk(matrices: list[Array], name: str, leaf: Any, codec: str) -> Chunk:
    """The column chunk for these rows. `leaf` is the column's `pyarrow.parquet.ColumnSchema`."""
    dtype, width = matrices[0].dtype, matrices[0].shape[1]
    pages = _Pages(codec)
    # Parquet's narrowest integer has four bytes. As indices into a dictionary, bytes stay bytes.
    is_bytes = dtype.itemsize == 1
    if is_bytes:
        pages.add_dictionary(np.arange(256, dtype=np.uint8).view(dtype).astype("<i4"))
    data_offset = pages.stored_bytes
    stored_type = "<i4" if dtype.char in "hH" else dtype.newbyteorder("<")
    page_rows = max(PAGE_BYTES // (width * np.dtype(stored_type).itemsize), 1)
    for slices in _page_slices(matrices, page_rows):
        rows = sum(map(len, slices))
        values = [part.astype(stored_type, copy=False).reshape(-1).view("u1") for part in slices]
        pages.add_data(
            _as_indices(values, rows * width) if is_bytes else values,
            _RLE_DICTIONARY if is_bytes else _PLAIN,
            rows,
            width,
            leaf.max_definition_level,
        )
    metadata: Struct = {
        1: Int32(_TYPES[leaf.physical_type]),
        2: [_PLAIN, _RLE, _RLE_DICTIONARY] if is_bytes else [_PLAIN, _RLE],
        3: [name.encode(), b"list", b"element"],
        4: Int32(_CODECS[codec]),
        5: sum(matrix.size for matrix in matrices),
        6: pages.plain_bytes,
        7: pages.stored_bytes,
        9: data_offset,
        12: {3: 0},  # The only statistic is a null count of zero.
    }
    if is_bytes:
        metadata[11] = 0
    return Chunk(pages.pieces, metadata, ALIGNMENT if codec == "none" else 1)


class _Pages:
    """The pages of one column chunk, as pieces to write in order."""

    def __init__(self, codec: str) -> None:
        self._codec = None if codec == "none" else pa.Codec("lz4_raw" if codec == "lz4" else codec)
        self._heads: dict[tuple[int, ...], bytes] = {}
        self.pieces: list[Any] = []
        self.plain_bytes = self.stored_bytes = 0

    def add_dictionary(self, values: Array) -> None:
        header = {1: _DICTIONARY_PAGE, 7: {1: Int32(len(values)), 2: _PLAIN}}
        self._add(header, 0, b"", [values.view("u1")])

    def add_data(
        self, values: list[Any], encoding: Int32, rows: int, width: int, defined: int
    ) -> None:
        repetition, definition = _repetition_levels(rows, width), _run(rows * width, defined)
        counts = [rows * width, 0, rows, encoding, len(definition), len(repetition)]
        page: Struct = dict(enumerate(map(Int32, counts), start=1))
        page[7] = self._codec is not None
        self._add({1: _DATA_PAGE_V2, 8: page}, rows, repetition + definition, values)

    def _add(self, header: Struct, rows: int, levels: bytes, values: list[Any]) -> None:
        plain = len(levels) + sum(map(len, values))
        if self._codec is not None:
            values = [self._codec.compress(values[0] if len(values) == 1 else b"".join(values))]
        stored = len(levels) + sum(map(len, values))
        # Nearly all uncompressed pages of a chunk have the same header.
        key = (rows, stored, self.stored_bytes % ALIGNMENT)
        if key not in self._heads:
            header |= {2: Int32(plain), 3: Int32(stored)}
            self._heads[key] = self._encode_header(header, len(levels))
        head = self._heads[key]
        self.pieces += [head + levels, *values]
        self.plain_bytes += len(head) + plain
        self.stored_bytes += len(head) + stored

    def _encode_header(self, header: Struct, level_bytes: int) -> bytes:
        """Uncompressed values are aligned, so that a reader can use them where they lie."""
        if self._codec is not None:
            return encode_struct(header)
        unpadded = len(encode_struct(header | {_PADDING_FIELD: b""}))
        padding = -(self.stored_bytes + unpadded + level_bytes) % ALIGNMENT
        return encode_struct(header | {_PADDING_FIELD: bytes(padding)})


def _page_slices(matrices: list[Array], page_rows: int) -> Iterator[list[Array]]:
    page, room = [], page_rows
    for matrix in matrices:
        while len(matrix):
            page.append(matrix[:room])
            matrix, room = matrix[room:], room - len(page[-1])
            if not room:
                yield page
                page, room = [], page_rows
    if page:
        yield page


def _as_indices(values: list[Array], count: int) -> list[Any]:
    """Bytes as dictionary indices: a bit width of 8, then one bit-packed run."""
    return [b"\x08" + _packed_header(count), *values, bytes(-count % 8)]


@functools.lru_cache(maxsize=32)
def _repetition_levels(rows: int, width: int) -> bytes:
    """A 0 where each row starts, and a 1 for its other elements."""
    if width > 40:
        # Two runs take about five bytes, which is less than a bit for each element.
        return (_run(1, 0) + _run(width - 1, 1)) * rows
    bits = np.tile(np.arange(width) > 0, rows)
    return _packed_header(bits.size) + np.packbits(bits, bitorder="little").tobytes()


def _run(count: int, level: int) -> bytes:
    return varint(count << 1) + bytes([level])


def _packed_header(count: int) -> bytes:
    return varint(-(-count // 8) << 1 | 1)
