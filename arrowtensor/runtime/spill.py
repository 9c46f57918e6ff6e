"""Temporary files that take blocks in order, and give them back as one mapped block."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..memory import dtypes
from ..memory.buffers import Block, map_file, temporary_file
from ..memory.columns import RawColumn, RawType
from ..memory.errors import FileError
from ..memory.strings import Strings


class Spill:
    """Fixed-width rows, as their bytes."""

    def __init__(self, dtype: dtypes.DType) -> None:
        self._dtype, self._rows = dtype, 0
        self._file = temporary_file()

    def append(self, block: Block) -> None:
        """Write the next rows."""
        try:
            self._write(block)
        except OSError as error:
            raise FileError(
                f"cannot write a temporary file for data past memory_limit: {error}. "
                "Point TMPDIR to a disk with room, or raise the limit"
            ) from error
        self._rows += len(block)

    def _write(self, block: Block) -> None:
        self._file.write(np.ascontiguousarray(block).reshape(-1).view(np.uint8).data)

    def finish(self, row_shape: Sequence[int]) -> Block:
        """All the rows, read-only."""
        values = np.frombuffer(map_file(self._file), dtypes.storage_dtype(self._dtype))
        return values.reshape(self._rows, *row_shape)

    def close(self) -> None:
        """Remove the file. Its space is freed with the last view of it."""
        self._file.close()


class _StringSpill(Spill):
    """Arrow's offsets and data, in a file each."""

    def __init__(self, dtype: dtypes.DType) -> None:
        super().__init__(dtype)
        self._offsets = Spill(np.dtype(np.int64))
        self._offsets.append(np.zeros(1, np.int64))

    def _write(self, block: Block) -> None:
        offsets, data = block.offsets_and_data()
        self._offsets.append(offsets[1:] + self._file.tell())
        self._file.write(data)

    def finish(self, row_shape: Sequence[int]) -> Block:
        self._file.write(b"\0")  # an empty file cannot be mapped
        offsets = self._offsets.finish(())
        buffers = [None, pa.py_buffer(offsets), map_file(self._file)]
        values = pa.Array.from_buffers(self._dtype.arrow, len(offsets) - 1, buffers)
        return Strings(values, (self._rows, *row_shape))

    def close(self) -> None:
        super().close()
        self._offsets.close()


class _RawSpill(Spill):
    """Any Arrow column, as an IPC stream."""

    def __init__(self, dtype: RawType) -> None:
        super().__init__(dtype)
        self._schema = pa.schema([dtype.field])
        self._writer: Any = pa.ipc.new_stream(self._file, self._schema)

    def _write(self, block: Block) -> None:
        self._writer.write_table(pa.Table.from_arrays([block.to_arrow()], schema=self._schema))

    def finish(self, row_shape: Sequence[int]) -> Block:
        self._writer.close()
        batches = pa.ipc.open_stream(map_file(self._file))
        chunks = list(itertools.chain.from_iterable(batch.columns for batch in batches))
        return RawColumn(pa.chunked_array(chunks), self._dtype)


def open_spill(dtype: dtypes.DType) -> Spill:
    """A new temporary file for blocks of `dtype`."""
    if isinstance(dtype, RawType):
        return _RawSpill(dtype)
    return _StringSpill(dtype) if dtype.kind in dtypes.TEXT else Spill(dtype)
