"""Which page each row begins in, so that a range of rows reads only its own pages."""

from __future__ import annotations

import itertools
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...graph.source import Meter
from ..stored import Damaged
from . import levels, thrift
from .chunk import BATCH_BYTES, Chunk, Unsuited
from .headers import DICTIONARY, DICTIONARY_CODED, PLAIN, Page, walk
from .pages import HUGE_PAGE_BYTES, Body
from .ranges import Ranges, open_ranges
from .schema import BOOLEAN
from .thrift import member

_HEADER_AHEAD = 1 << 8


class Entry(NamedTuple):
    """Row `row` begins in the page at `offset`, after `skip` entries of the row before."""

    row: int
    offset: int
    skip: int = 0


@dataclass
class Index:
    """The entry points of a chunk, in order. The last one is the chunk's end."""

    entries: list[Entry]
    page_bytes: int  # the most that reading one page holds
    plain_from: int  # no page from this offset on needs the dictionary
    inner_cuts: list[int] = field(default_factory=list)  # cheap rows inside huge pages

    def __post_init__(self) -> None:
        self.whole = [entry for entry in self.entries if not entry.skip]
        self.splits_rows = len(self.whole) < len(self.entries)

    def span(self, start: int, stop: int, whole_rows: bool = False) -> tuple[Entry, Entry]:
        """Where to begin reading these rows, and the first page after them that begins a row."""
        entries = self.whole if whole_rows else self.entries
        first = entries[bisect_right(entries, start, key=lambda entry: entry.row) - 1]
        return first, self.whole[bisect_left(self.whole, stop, key=lambda entry: entry.row)]

    def cuts(self, whole_rows: bool) -> list[int]:
        """The rows at which a read can begin cheaply."""
        entries = self.whole if whole_rows else self.entries
        return sorted({entry.row for entry in entries[1:-1]}.union(self.inner_cuts))


def unindexed(chunk: Chunk) -> Index:
    """The index of a chunk that can only be read from its start."""
    # DuckDB's pages reach 100 MB. Other writers keep to about one.
    most = 110 << 20 if chunk.footer.schema.is_from_duckdb else HUGE_PAGE_BYTES
    page_bytes = min(chunk.size, most) + min(chunk.end - chunk.start, most)
    return Index([Entry(0, chunk.start), Entry(chunk.rows, chunk.end)], page_bytes, chunk.end)


def build_index(chunk: Chunk, meter: Meter) -> Index:
    """Index a chunk from its page headers, or from the file's offset index if that is cheaper."""
    if chunk.file.is_remote:
        return _stored_index(chunk, meter) or unindexed(chunk)
    with open_ranges(chunk.file, meter, chunk.end) as ranges:
        ranges.ahead, ranges.checks_reads = _HEADER_AHEAD, False  # one check at the end will do
        pages, starts_rows = [], not chunk.is_uniform_by_count
        for page in walk(chunk, ranges, chunk.start, chunk.end):
            chunk.headers[page.offset] = page
            if page.kind != DICTIONARY:
                pages.append(page)
                starts_rows = starts_rows and _is_whole_v2(chunk, ranges, page)
        try:
            if chunk.is_uniform_by_count or not chunk.leaf.depth:
                entries = _entries_by_count(pages, chunk.entries // chunk.rows)
            elif len(pages) == 1:
                entries = [Entry(0, pages[0].offset)]
            elif starts_rows and sum(page.rows or 0 for page in pages) == chunk.rows:
                firsts = itertools.accumulate((page.rows or 0 for page in pages), initial=0)
                entries = [
                    Entry(row, page.offset) for row, page in zip(firsts, pages, strict=False)
                ]
            else:
                stored = _stored_index(chunk, meter)
                entries = (
                    stored.entries[:-1] if stored else _entries_by_levels(chunk, ranges, pages)
                )
            index = _described(chunk, ranges, pages, entries)
        except Unsuited:
            return unindexed(chunk)
        chunk.file.check()
        return index


def _is_whole_v2(chunk: Chunk, ranges: Ranges, page: Page) -> bool:
    """v2 pages should begin with a row, but early writers' did not."""
    if not page.rows or not chunk.leaf.depth:
        return False
    return levels.begins_row(ranges.read(page.start, min(page.level_sizes[0], 8)), chunk.leaf.depth)


def _entries_by_count(pages: list[Page], row_entries: int) -> list[Entry]:
    entries, position = [], 0
    for page in pages:
        skip = -position % row_entries
        if skip < page.entries:
            entries.append(Entry((position + skip) // row_entries, page.offset, skip))
        position += page.entries
    return entries


def _entries_by_levels(chunk: Chunk, ranges: Ranges, pages: list[Page]) -> list[Entry]:
    """Count rows: by proof for as long as they are uniform, and then by decoding."""
    entries, position, rows = [], 0, 0
    strides: levels.Strides | None = None
    for page in pages:
        repetition = Body(chunk, ranges, page, peek=True).levels()[0]
        if not position:
            strides = levels.guess_strides(chunk, repetition, page.entries, 0)
        if strides and levels.is_regular(repetition, page.entries, strides, position):
            skip = -position % strides[0]
            begun = len(range(skip, page.entries, strides[0]))
        else:
            strides, skip, begun = None, 0, 0
            for batch in levels.decode_levels(repetition, chunk.leaf.depth, page.entries):
                starts = np.flatnonzero(batch == 0)
                if not begun:
                    skip += int(starts[0]) if len(starts) else len(batch)
                begun += len(starts)
        if begun:
            entries.append(Entry(rows, page.offset, skip))
        position, rows = position + page.entries, rows + begun
    if rows != chunk.rows or entries[0] != (0, pages[0].offset, 0):
        raise Damaged(f"a column has {rows} rows in a row group of {chunk.rows}, or begins mid-row")
    return entries


def _described(chunk: Chunk, ranges: Ranges, pages: list[Page], entries: list[Entry]) -> Index:
    by_offset = {entry.offset: entry for entry in entries}
    page_bytes, cuts = 0, []
    for page in pages:
        inner = []
        if page.size > HUGE_PAGE_BYTES and page.offset in by_offset:
            inner = _inner_cuts(chunk, ranges, page, by_offset[page.offset])
        cuts += inner
        held = HUGE_PAGE_BYTES if inner else page.size + page.end - page.start
        page_bytes = max(page_bytes, held)
    coded = [page.end for page in pages if page.encoding in DICTIONARY_CODED]
    entries = [*entries, Entry(chunk.rows, chunk.end)]
    return Index(entries, page_bytes, max(coded, default=0), cuts)


def _inner_cuts(chunk: Chunk, ranges: Ranges, page: Page, entry: Entry) -> list[int]:
    """Rows about a batch apart, if the page is dense and a part of it can be read alone."""
    row_entries = chunk.row_entries
    is_numbers = (
        chunk.leaf.dtypes is not None and chunk.leaf.physical != BOOLEAN and page.encoding == PLAIN
    )
    if not is_numbers or row_entries is None or page.crc is not None:
        return []
    body = Body(chunk, ranges, page)
    position = entry.row * row_entries - entry.skip
    if not body.reads_in_parts or levels.prove_dense(chunk, body, position, None) is None:
        return []
    step = max(1, BATCH_BYTES // (row_entries * chunk.leaf.width))
    stop = min(chunk.rows, (position + page.entries) // row_entries)
    return list(range(entry.row + step, stop, step))


def _stored_index(chunk: Chunk, meter: Meter) -> Index | None:
    """The offset index that some writers keep before the footer. Its pages hold whole rows."""
    if not chunk.offset_index[1]:
        return None
    with open_ranges(chunk.file, meter, 0) as ranges:
        locations = member(thrift.read_struct(ranges.read(*chunk.offset_index))[0], 1, list)
    entries = [Entry(member(page, 3, int), member(page, 1, int)) for page in locations]
    entries.append(Entry(chunk.rows, chunk.end))
    pairs = list(itertools.pairwise(entries))
    if (
        entries[0].row
        or entries[0].offset < chunk.start
        or any(a.row >= b.row or a.offset >= b.offset for a, b in pairs)
    ):
        return None
    stored = max(b.offset - a.offset for a, b in pairs)
    return Index(entries, stored + stored * chunk.size // (chunk.end - chunk.start), chunk.end)
