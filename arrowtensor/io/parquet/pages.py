"""The checked, decompressed bytes of a page."""

from __future__ import annotations

import zlib
from collections.abc import Iterator

import pyarrow as pa

from ..stored import Damaged
from . import snappy
from .chunk import BATCH_BYTES, Chunk, Unsuited
from .headers import DATA_V2, RLE, Page
from .ranges import LOCAL_AHEAD, Extent, Ranges, as_view

HUGE_PAGE_BYTES = 4 * BATCH_BYTES  # larger pages are read in parts where the codec allows
_MAX_RATIO = {"snappy": 32, "lz4_raw": 256, "gzip": 1040, "zstd": 1 << 16, "brotli": 1 << 23}


class Body:
    """A page's decompressed bytes, fetched when they are asked for."""

    def __init__(self, chunk: Chunk, ranges: Ranges, page: Page, peek: bool = False) -> None:
        """With `peek`, only the levels will be asked for."""
        self.page, self._chunk, self._ranges = page, chunk, ranges
        self._raw = sum(page.level_sizes) if page.is_compressed else page.size
        self._stored: memoryview | None = None
        self._origin, self._decompressed = 0, memoryview(b"")  # the part decompressed last
        self._map: snappy.Map | None = None
        if page.crc is not None:
            self._stored = ranges.read(page.start, page.end - page.start)
            if zlib.crc32(self._stored) != page.crc:
                raise Damaged(f"the page at byte {page.offset} fails its checksum")
        elif page.size > self._raw and chunk.codec == "snappy" and not chunk.file.is_remote:
            self._map = self._find_map(peek)

    def _find_map(self, peek: bool) -> snappy.Map | None:
        page, maps = self.page, self._chunk.snappy_maps
        extent = page.start + self._raw, page.end, page.size - self._raw
        if page.size > HUGE_PAGE_BYTES:
            return maps.get(page.offset) or maps.setdefault(page.offset, snappy.Map(*extent))
        return snappy.Map(*extent) if peek else None

    @property
    def reads_in_parts(self) -> bool:
        """Whether a part of the page costs only that part."""
        return self._stored is None and (not self.page.is_compressed or self._is_mapped())

    @property
    def is_as_stored(self) -> bool:
        """Whether its bytes are those of a local file, and have not been read yet."""
        return self._stored is None and not (self.page.is_compressed or self._chunk.file.is_remote)

    def _is_mapped(self, stop: int | None = None) -> bool:
        stop = self.page.size if stop is None else stop
        return self._map is not None and self._map.reaches(self._ranges, stop - self._raw)

    def read(self, start: int, stop: int) -> memoryview:
        """Bytes `start` to `stop`, all within a v2 page's levels or all past them."""
        if not start <= stop <= self.page.size:
            raise Damaged("a page is shorter than its levels and values need")
        if stop <= self._raw or start == stop:
            return self._read_stored(start, stop)
        start, stop = start - self._raw, stop - self._raw
        if start < self._origin or stop > self._origin + len(self._decompressed):
            if self._map is not None and self._map.reaches(self._ranges, stop):
                self._origin, self._decompressed = self._map.read(self._ranges, start, stop)
            else:
                stored = self._read_stored(self._raw, self.page.end - self.page.start)
                size = self.page.size - self._raw
                self._origin, self._decompressed = 0, _decompress(stored, size, self._chunk.codec)
        return self._decompressed[start - self._origin : stop - self._origin]

    def pieces(self, start: int, stop: int) -> Iterator[memoryview]:
        """Bytes `start` to `stop` in parts of about a batch, cut wherever that is cheapest."""
        is_mapped = self._is_mapped(min(stop, self.page.size))
        while start < stop:
            end = stop if stop - start < 2 * BATCH_BYTES else start + BATCH_BYTES
            if is_mapped and end < stop:
                end -= (end - self._raw) % snappy.BLOCK_BYTES
            yield self.read(start, end)
            start = end

    def extents(self, start: int, stop: int) -> Iterator[Extent | memoryview]:
        """Like `pieces`, but what the file holds just as it is wanted stays unread."""
        if self.is_as_stored and self.page.size > LOCAL_AHEAD:
            yield Extent(self.page.start, start, stop)
            return
        if self._map is not None and self._is_mapped(stop):
            for at, extent in self._map.literals(start - self._raw, stop - self._raw):
                yield from self.pieces(start, at + self._raw)
                yield extent
                start = at + self._raw + len(extent)
        yield from self.pieces(start, stop)

    def _read_stored(self, start: int, stop: int) -> memoryview:
        if self._stored is not None:
            return self._stored[start:stop]
        return self._ranges.read(self.page.start + start, stop - start)

    def levels(self) -> tuple[memoryview, memoryview, int]:
        """The encoded repetition and definition levels, and where the values begin."""
        page = self.page
        if page.kind == DATA_V2:
            split, end = page.level_sizes[0], sum(page.level_sizes)
            both = self.read(0, end)
            return both[:split], both[split:], end
        repetition, at = self._v1_levels(0, self._chunk.leaf.depth, page.level_encodings[0])
        most = self._chunk.leaf.max_definition
        definition, at = self._v1_levels(at, most, page.level_encodings[1])
        return repetition, definition, at

    def _v1_levels(self, at: int, most: int, encoding: int) -> tuple[memoryview, int]:
        if not most:
            return memoryview(b""), at
        if encoding != RLE:
            raise Unsuited
        end = at + 4 + int.from_bytes(self.read(at, at + 4), "little")
        return self.read(at + 4, end), end


def _decompress(data: memoryview, size: int, codec: str | None) -> memoryview:
    """Exactly `size` bytes. `pa.decompress` alone would leave stale memory after a short page."""
    if codec is None:
        raise Unsuited
    if size > len(data) * _MAX_RATIO[codec]:
        raise Damaged(f"a page claims {size} bytes, more than {codec} can fit in {len(data)}")
    if codec in ("gzip", "brotli"):
        out = pa.CompressedInputStream(pa.BufferReader(data), codec).read_buffer(size)
        is_exact = out.size == size
    elif codec == "snappy":
        is_exact = snappy.declared_size(data)[0] == size
        out = pa.decompress(data, size, codec) if is_exact else None
    else:
        out = pa.decompress(data, size, codec)
        is_exact = codec == "zstd" or not _fits(data, size - 1, codec)  # zstd checks the size
    if not is_exact:
        raise Damaged("a page does not decompress to the size in its header")
    return as_view(out)


def _fits(data: memoryview, size: int, codec: str) -> bool:
    try:
        pa.decompress(data, size, codec)
    except OSError:
        return False
    return True
