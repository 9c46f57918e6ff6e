"""pyarrow's reader, for every column that the page scan leaves alone.

It can only read a chunk from the start. To read a range, it is shown a file in which the chunk
holds just the dictionary and the pages of that range.
"""

from __future__ import annotations

import io
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..stored import Damaged
from .chunk import Chunk, rows_per_batch
from .footer import Footer, open_reader, reader_options
from .index import Entry, Index
from .ranges import Ranges
from .schema import Column


class ShownFile(io.RawIOBase):
    """What pyarrow sees: from `origin` on, the given (start, end) extents, then nothing."""

    def __init__(self, ranges: Ranges, origin: int, extents: list[tuple[int, int]]) -> None:
        ranges.ahead = 0  # pyarrow buffers for itself
        self._ranges, self._origin, self._extents = ranges, origin, extents
        self._position = 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._ranges.file.size)[whence]
        return self._position

    def read_buffer(self, size: int) -> pa.Buffer:
        parts, at = [], self._position - self._origin
        for start, end in self._extents:
            count = min(size, end - start - at)
            if count > 0:
                parts.append(self._ranges.read(start + at, count))
                size -= count
                self._position += count
            at = max(0, at - (end - start))
        return pa.py_buffer(parts[0] if len(parts) == 1 else b"".join(parts))

    def read(self, size: int = -1) -> bytes:
        return self.read_buffer(self._ranges.file.size if size < 0 else size).to_pybytes()


def show_pages(chunk: Chunk, index: Index, ranges: Ranges, first: Entry, last: Entry) -> ShownFile:
    """A file in which the chunk has the pages from `first` to `last`."""
    # Early parquet-mr left a header out of the chunk's size, so pyarrow reads a little further.
    end = chunk.footer.data_end if last.row == chunk.rows else last.offset
    if not first.row:
        return ShownFile(ranges, chunk.start, [(chunk.start, end)])
    dictionary = [(chunk.start, index.entries[0].offset)] if first.offset < index.plain_from else []
    return ShownFile(ranges, chunk.start, [*dictionary, (first.offset, last.offset)])


def read_with_pyarrow(
    footer: Footer,
    column: Column,
    group: int,
    row_bytes: float,
    source: pa.NativeFile,
    buffer_size: int,
    rows: range,
) -> Iterator[pa.Array]:
    """`rows`, counted from the first one that `source` shows. Unbuffered, it is read at once."""
    options = reader_options(footer.schema.hides_extensions)
    reader = open_reader(source, metadata=footer.metadata, buffer_size=buffer_size, **options)
    batch_rows = rows_per_batch(rows.stop, row_bytes)
    done = 0
    for batch in reader.iter_batches(batch_rows, [group], list(column.numbers), use_threads=False):
        if done + batch.num_rows > rows.start:
            array = checked_column(batch.column(0), column)
            yield array[max(0, rows.start - done) : rows.stop - done]
        done += batch.num_rows
        if done >= rows.stop:
            return
    raise Damaged("a column has fewer rows than its row group")


def checked_column(array: pa.Array, column: Column) -> pa.Array:
    """A column's rows, out of the top-level field that pyarrow decoded."""
    # Damaged pages can decode to strings that are not UTF-8, or to stray dictionary codes.
    array.validate(full=not _is_ascii(array))
    for _ in column.path[1:]:
        array = array.flatten()[0]
    if column.schema.hides_extensions and array.type.num_fields:
        array = array.view(column.type)  # the inner fields get their tags back
    return array


def _is_ascii(array: pa.Array) -> bool:
    """Whether these are strings, or lists of them, that need no check one by one."""
    while isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        array = array.values
    is_text = isinstance(array, pa.StringArray | pa.LargeStringArray)
    return is_text and np.frombuffer(array.buffers()[2] or b"", np.uint8).max(initial=0) < 128
