"""Small column chunks, of any row groups and files, decoded many at a time.

Reading a small chunk by itself costs more in Python than decoding it does. So the chunks of a run
go, as they are stored, into one excerpt.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import pyarrow as pa

from ...graph.source import Meter
from ...memory.buffers import Array
from ..stored import Damaged, read_into
from .chunk import Chunk, Unsuited
from .decode import data_page, value_bytes
from .excerpt import Excerpt, flat_form, form_of
from .fallback import checked_column
from .headers import DATA_V1, DICTIONARY, walk
from .levels import Strides, prove_dense, row_shape
from .pages import Body
from .ranges import Ranges, as_view
from .schema import Column
from .statistics import decoded_bytes
from .thrift import Bytes

RUN_BYTES = 6 << 20
_SMALL_BYTES = 1 << 20
_PROVED_ENTRIES = 1 << 14  # on fewer, pyarrow decodes a chunk's levels sooner than we prove them


class Group(NamedTuple):
    """The small chunks of one column in one row group."""

    column: Column
    chunks: list[Chunk]
    nbytes: int  # once decoded, unless codes stand for long strings

    def can_follow(self, other: Group) -> bool:
        """Whether they can share an excerpt.

        pyarrow does not check that several leaves stay in step, and cannot join dictionaries.
        """
        leaf = self.chunks[0].leaf
        if not leaf.is_simple or isinstance(leaf.value_type, pa.DictionaryType):
            return False
        return self.column is other.column or form_of(self.column) == form_of(other.column)


def small_group(column: Column, chunks: list[Chunk]) -> Group | None:
    """A row group's chunks of one column, if they belong in an excerpt."""
    nbytes = 0
    for chunk in chunks:
        leaf = chunk.leaf
        decoded = chunk.entries * leaf.width or chunk.size + 4 * chunk.entries
        nbytes += max(decoded, (chunk.end - chunk.start) // 2)
        if leaf.depth:
            has_all_rows = chunk.is_uniform_by_count and not column.schema.is_from_duckdb
            if not has_all_rows and chunk.needs_level_reader:
                return None
    return Group(column, chunks, nbytes) if 0 < nbytes <= _SMALL_BYTES else None


def read_small(groups: Sequence[Group], meter: Meter) -> pa.Array | Array | None:
    """The rows of all the groups. None if any is damaged, or needs a reader of its own."""
    run = _Run(groups, meter)
    try:
        dense = run.read_values()
        rows = run.read_all() if dense is None else dense
    except (Unsuited, OSError, ValueError, pa.ArrowException):
        return None
    meter.readers.add("pyarrow" if dense is None else "pages")
    return rows


class _Run:
    """The stored bytes of some groups' chunks, end to end."""

    def __init__(self, groups: Sequence[Group], meter: Meter) -> None:
        self._groups, self._column = groups, groups[0].column
        chunks = [chunk for group in groups for chunk in group.chunks]
        edges = list(accumulate([chunk.end - chunk.start for chunk in chunks], initial=0))
        self._pages = as_view(pa.allocate_buffer(edges[-1]))
        places = (self._pages[start:end] for start, end in pairwise(edges))
        self._stored = dict(zip(chunks, places, strict=True))
        at = 0
        for footer, own in groupby(chunks, lambda chunk: chunk.footer):
            with footer.file.open() as handle:
                for start, end in _extents(own):
                    if read_into(handle, self._pages[at : at + end - start], start) != end - start:
                        raise Damaged("it ended in the middle of a read")
                    at += end - start
        meter.bytes_read += at
        meter.row_groups.update((chunk.file.path, chunk.group) for chunk in chunks)

    def read_all(self) -> pa.Array:
        """The rows, from pyarrow."""
        if sum(decoded_bytes(*pair) for pair in self._stored.items()) > 2 * RUN_BYTES:
            raise Unsuited
        excerpt = Excerpt(form_of(self._column))
        for group in self._groups:
            for chunk in group.chunks:
                size = chunk.end - chunk.start
                excerpt.add_chunk(chunk.leaf.physical, chunk.codec_number, chunk.entries, size)
            excerpt.end_group(chunk.rows)
        return checked_column(excerpt.read_all(self._pages), self._column)

    def read_values(self) -> Array | None:
        """The rows, if their levels prove them dense and alike. pyarrow decodes only the values."""
        leaf, entries = self._column.leaves[0], sum(chunk.entries for chunk in self._stored)
        if leaf.dtypes is None or not leaf.depth or entries < _PROVED_ENTRIES * len(self._stored):
            return None
        excerpt, strides, is_rewritten = Excerpt(flat_form(leaf.value_element)), None, False
        pages: list[Bytes] = []
        for chunk, data in self._stored.items():
            if (proof := _prove(chunk, data, strides)) is None:
                return None
            strides, rewritten = proof
            is_rewritten |= bool(rewritten)
            pages += rewritten or [data]
            size = sum(map(len, rewritten or [data]))
            excerpt.add_chunk(leaf.physical, chunk.codec_number, chunk.entries, size)
            excerpt.end_group(chunk.entries)
        values = excerpt.read_all(b"".join(pages) if is_rewritten else self._pages)
        numbers = value_bytes(values).view(leaf.dtypes[0]).astype(leaf.dtypes[1], copy=False)
        return numbers.reshape(-1, *row_shape(strides or ()))


def _extents(chunks: Iterable[Chunk]) -> list[tuple[int, int]]:
    """Where a file's chunks begin and end. Those that touch take one read."""
    extents: list[tuple[int, int]] = []
    for chunk in chunks:
        touches = extents and extents[-1][1] == chunk.start
        extents.append((extents.pop()[0] if touches else chunk.start, chunk.end))
    return extents


def _prove(
    chunk: Chunk, data: memoryview, strides: Strides | None
) -> tuple[Strides, list[Bytes]] | None:
    """The strides of a dense chunk's rows, and its pages without levels if it needs them.

    v2 pages do not: their headers say where the values begin, so pyarrow skips the levels.
    """
    ranges, position, has_v1 = Ranges.holding(chunk.file, chunk.start, data), 0, False
    parts: list[Bytes] = []
    for page in walk(chunk, ranges, chunk.start, chunk.end):
        if page.kind != DICTIONARY:
            body = Body(chunk, ranges, page)
            if (proof := prove_dense(chunk, body, position, strides)) is None:
                return None
            (strides, at), position = proof, position + page.entries
        if page.kind == DATA_V1:
            parts += data_page(page.encoding, [body.read(at, page.size)], page.entries)
            has_v1 = True
        else:
            parts.append(data[page.offset - chunk.start : page.end - chunk.start])
    if strides is None or not position == chunk.entries == chunk.rows * strides[0]:
        return None
    return strides, parts if has_v1 else []
