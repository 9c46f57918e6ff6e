"""Parquet files made in memory, out of pages from other files.

pyarrow exposes its decoders only through its file reader. An excerpt lets it decode, in one call
and without the GIL, just the bytes that we choose.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from .footer import open_footer, open_reader, reader_options
from .thrift import Bytes
from .thrift_encoder import EncodedStruct, Int32, Template

_UNUSED = {2: [Int32(0)], 3: [b"v"], 6: 0}  # the encodings, the path and the decompressed size
_RECORD = Template({2: 0, 3: {1: Int32, 4: Int32, 5: int, 7: int, 9: int, **_UNUSED}})
_GROUP = Template({1: list, 2: 0, 3: int})
_FOOTER = Template({1: Int32(1), 2: list, 3: int, 4: list, 5: list, 6: bytes})
_UNREAD = _RECORD.fill(0, 0, 0, 0, 0)


class Excerpt:
    """The footer for chunks that lie end to end. Add those of a row group, and then end it."""

    def __init__(self) -> None:
        self._records: list[EncodedStruct] = []
        self._groups: list[EncodedStruct] = []
        self._size = self._rows = 0

    def add_chunk(self, physical: int, codec: int, entries: int, size: int) -> None:
        """Add a chunk whose pages take the next `size` bytes."""
        self._records.append(_RECORD.fill(physical, codec, entries, size, self._size))
        self._size += size

    def end_group(self, rows: int, unread: tuple[int, int] = (0, 0)) -> None:
        """`unread` counts the schema's leaves before and after those that were added."""
        records = [_UNREAD] * unread[0] + self._records + [_UNREAD] * unread[1]
        self._groups.append(_GROUP.fill(records, rows))
        self._records = []
        self._rows += rows

    def open(
        self,
        pages: Bytes,
        elements: Any,
        pairs: Iterable[EncodedStruct] = (),
        writer: str = "",
        hides_extensions: bool = False,
    ) -> Any:
        """pyarrow's reader of the pages, given the schema's elements and the key-value pairs."""
        footer = _FOOTER.fill(elements, self._rows, self._groups, list(pairs), writer.encode())
        options = reader_options(hides_extensions)
        metadata = open_footer(footer, **options).metadata
        return open_reader(pa.BufferReader(pages), metadata=metadata, **options)
