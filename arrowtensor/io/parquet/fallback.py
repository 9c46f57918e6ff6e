"""pyarrow's reader, for every column that the page scan leaves alone.

It can only read a chunk from the start. To read a range, it is shown a chunk that holds just the
dictionary and the pages of that range.
"""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from ...graph.source import Meter
from ..stored import Damaged
from .chunk import BATCH_BYTES, Chunk, rows_per_batch
from .excerpt import Excerpt, form_of
from .index import Index
from .ranges import REMOTE_AHEAD, Ranges, open_ranges
from .schema import Column

_UNBUFFERED_BYTES = 8 * BATCH_BYTES


class _ShownFile(io.RawIOBase):
    """What pyarrow sees: the given (start, end) extents, end to end."""

    def __init__(self, ranges: Ranges, extents: list[tuple[int, int]]) -> None:
        ranges.ahead = 0  # pyarrow buffers for itself
        self._ranges, self._extents = ranges, extents
        self._size, self._position = sum(end - start for start, end in extents), 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read_buffer(self, size: int) -> pa.Buffer:
        parts, at = [], self._position
        for start, end in self._extents:
            count = min(size, end - start - at)
            if count > 0:
                parts.append(self._ranges.read(start + at, count))
                size -= count
                self._position += count
            at = max(0, at - (end - start))
        return pa.py_buffer(parts[0] if len(parts) == 1 else b"".join(parts))

    def read(self, size: int = -1) -> bytes:
        return self.read_buffer(self._size if size < 0 else size).to_pybytes()


def read_chunks(
    column: Column, chunks: Sequence[Chunk], rows: range, row_bytes: float, meter: Meter
) -> Iterator[pa.Array]:
    """Some rows of a row group, read from the start of its chunks."""
    file, held, excerpt = chunks[0].file, chunks[0].rows, Excerpt(form_of(column))
    for chunk in chunks:
        size = chunk.end - chunk.start
        excerpt.add_chunk(chunk.leaf.physical, chunk.codec_number, chunk.entries, size, chunk.start)
    excerpt.end_group(held)
    with open_ranges(file, meter, 0) as ranges:
        if file.is_remote or len(rows) < held:
            shown = _ShownFile(ranges, [(0, file.size)])
            batches = _read_shown(excerpt, shown, file.is_remote, rows, row_bytes)
            yield from _cut(batches, column, rows, held, row_bytes)
            return
        # pyarrow then reads with no call into Python, and so without the GIL.
        stored = sum(chunk.end - chunk.start for chunk in chunks)
        meter.bytes_read += stored
        with pa.OSFile(file.path) as source:
            buffer_size = BATCH_BYTES if stored > _UNBUFFERED_BYTES else 0
            batches = excerpt.read(source, rows_per_batch(held + 1, row_bytes), buffer_size)
            for batch in _cut(batches, column, rows, held, row_bytes):
                file.check()
                yield batch


def read_pages(
    column: Column, chunk: Chunk, index: Index, rows: range, row_bytes: float, meter: Meter
) -> Iterator[pa.Array]:
    """Some rows of a row group, read from just the pages that hold them."""
    first, last = index.span(rows.start, rows.stop, whole_rows=True)
    extents = [(first.offset if first.row else chunk.start, last.offset)]
    if first.row and first.offset < index.plain_from:
        extents.insert(0, (chunk.start, index.entries[0].offset))  # the dictionary
    size, held = sum(end - start for start, end in extents), last.row - first.row
    if last.row == chunk.rows:
        # Early parquet-mr left a header out of the chunk's size, so pyarrow reads a little further.
        extents[-1] = extents[-1][0], chunk.footer.data_end
    excerpt = Excerpt(form_of(column))
    excerpt.add_chunk(chunk.leaf.physical, chunk.codec_number, chunk.entries, size)
    excerpt.end_group(held)
    rows = range(rows.start - first.row, rows.stop - first.row)
    with open_ranges(chunk.file, meter, 0) as ranges:
        shown = _ShownFile(ranges, extents)
        batches = _read_shown(excerpt, shown, chunk.file.is_remote, rows, row_bytes)
        yield from _cut(batches, column, rows, held, row_bytes)


def _read_shown(
    excerpt: Excerpt, shown: _ShownFile, is_remote: bool, rows: range, row_bytes: float
) -> Iterator[pa.Array]:
    batch_rows = rows_per_batch(rows.stop + 1, row_bytes)
    buffer_size = REMOTE_AHEAD if is_remote else BATCH_BYTES
    return excerpt.read(pa.PythonFile(shown, "r"), batch_rows, buffer_size)


def _cut(
    batches: Iterator[pa.Array], column: Column, rows: range, held: int, row_bytes: float
) -> Iterator[pa.Array]:
    """`rows` out of batches that should hold `held` rows.

    Damaged levels shift the rows after them, which only the total shows. So unless much is left,
    the rest is counted before the last rows are given.
    """
    done = 0
    for batch in batches:
        first, done = done, done + len(batch)
        is_last = done >= rows.stop
        is_counted = is_last and (held - rows.stop) * row_bytes <= 2 * BATCH_BYTES
        if is_counted and done + sum(map(len, batches)) != held:
            break
        if done > rows.start:
            yield checked_column(batch, column)[max(0, rows.start - first) : rows.stop - first]
        if is_last:
            return
    raise Damaged("a column has more or fewer rows than its row group")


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
