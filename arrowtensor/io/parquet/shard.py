"""One Parquet file, read by column, row group and range of rows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pyarrow as pa

from ...graph.source import Meter
from ...memory.buffers import Array
from ..stored import StoredFile
from .footer import Footer

Path = tuple[str, ...]


class ParquetShard:
    """A Parquet file whose footer has been read. It is thread-safe, and pickles as its name."""

    def __init__(self, file: StoredFile) -> None:
        self.file = file
        self._footer = Footer(file)

    def __getstate__(self) -> dict[str, Any]:
        return {"file": self.file}

    @cached_property
    def _footer(self) -> Footer:
        return Footer(self.file)

    @property
    def schema(self) -> pa.Schema:
        return self._footer.schema

    @property
    def group_rows(self) -> list[int]:
        return self._footer.group_rows

    def read(
        self, column: Path, group: int, start: int, stop: int, meter: Meter
    ) -> Iterator[pa.Array | Array]:
        found = self._footer.column(column)
        meter.row_groups.add((self.file.path, group))
        meter.readers.add("pyarrow")
        meter.bytes_read += self.column_bytes(column, group)
        rows = max(1, (self.group_rows[group] << 20) // max(1, self.column_bytes(column, group)))
        with self.file.open() as handle:
            reader = self._footer.open_reader(handle, buffer_size=1 << 20)
            at = 0
            for batch in reader.iter_batches(rows, [group], list(found.leaves), False):
                array = batch.column(0)
                for _ in column[1:]:
                    array = array.flatten()[0]
                if at + len(array) > start and at < stop:
                    yield array[max(0, start - at) : stop - at]
                at += len(array)

    def cuts(self, column: Path, group: int) -> list[int] | None:
        return []

    def bounds(self, column: Path, group: int) -> pa.Array | None:
        return None

    def column_bytes(self, column: Path, group: int) -> int:
        chunks = self._footer.metadata.row_group(group)
        leaves = self._footer.column(column).leaves
        return sum(chunks.column(leaf).total_uncompressed_size for leaf in leaves)

    def reader_bytes(self, column: Path, group: int) -> int:
        return 1 << 21
