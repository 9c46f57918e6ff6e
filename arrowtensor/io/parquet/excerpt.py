"""Footers of our own making, for pages out of other files.

pyarrow exposes its decoders only through its file reader. Under such a footer it decodes, without
the GIL, just the bytes that we choose.
"""

from __future__ import annotations

import base64
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from ..stored import Damaged
from .footer import SCHEMA_KEY, open_footer, open_reader, reader_options
from .schema import Column
from .thrift import Struct
from .thrift_encoder import EncodedStruct, Int32, Template, encode_struct, list_of_structs

_ROOT = encode_struct({4: b"root", 5: Int32(1)})
_UNUSED = {2: [Int32(0)], 3: [b"v"], 6: 0}  # the encodings, the path and the decompressed size
_RECORD = Template({2: 0, 3: {1: Int32, 4: Int32, 5: int, 7: int, 9: int, **_UNUSED}})
_GROUP = Template({1: list, 2: 0, 3: int})
_FOOTER = Template({1: Int32(1), 2: list, 3: int, 4: list, 5: list, 6: bytes})
_UNREAD = _RECORD.fill(0, 0, 0, 0, 0)
# Type, width, converted type, scale and precision: the parts of a schema element that say what
# its values mean.
_TYPE_FIELDS = (1, 2, 6, 7, 8)


class Form(NamedTuple):
    """A schema with one top-level field, and which of its leaves are read."""

    elements: bytes
    pairs: tuple[EncodedStruct, ...] = ()
    writer: str = ""  # pyarrow makes up for some writers' faults
    hides_extensions: bool = False
    leaves: range = range(1)
    leaf_count: int = 1


def form_of(column: Column) -> Form:
    """The form that gives a column the type that it has in its file."""
    schema, key = column.schema, (column.top, column.numbers)
    if key not in schema.forms:
        (first, start, low), (last, end, high) = schema.tree.tops[column.top : column.top + 2]
        arrow = pa.schema([schema.parsed.field(column.top)]).serialize()
        schema.forms[key] = Form(
            list_of_structs(1 + last - first, _ROOT + schema.tree.encoded[start:end]),
            (encode_struct({1: SCHEMA_KEY, 2: base64.b64encode(arrow)}),),
            schema.writer,
            schema.hides_extensions,
            range(column.numbers.start - low, column.numbers.stop - low),
            high - low,
        )
    return schema.forms[key]


def flat_form(element: Struct) -> Form:
    """The form of one flat, required column of this element's type. It has no levels."""
    return _flat_form(tuple((n, element[n]) for n in _TYPE_FIELDS if type(element.get(n)) is int))


@functools.lru_cache(64)
def _flat_form(type_: tuple[tuple[int, int], ...]) -> Form:
    leaf = {number: Int32(value) for number, value in type_} | {3: Int32(0), 4: b"v"}
    return Form(list_of_structs(2, _ROOT + encode_struct(leaf)))


class Excerpt:
    """A footer under construction. Add the chunks of a row group, and then end it."""

    def __init__(self, form: Form) -> None:
        self._form = form
        self._records: list[EncodedStruct] = []
        self._groups: list[tuple[list[EncodedStruct], int]] = []
        self._end = 0

    def add_chunk(
        self, physical: int, codec: int, entries: int, size: int, start: int | None = None
    ) -> None:
        """Add a chunk of `size` bytes. Unless it has a `start`, it follows the one before."""
        start = self._end if start is None else start
        self._records.append(_RECORD.fill(physical, codec, entries, size, start))
        self._end = start + size

    def end_group(self, rows: int) -> None:
        """End a row group of the chunks added since the last."""
        form = self._form
        after = form.leaf_count - form.leaves.stop
        self._groups.append(
            ([_UNREAD] * form.leaves.start + self._records + [_UNREAD] * after, rows)
        )
        self._records = []

    def read(self, source: Any, batch_rows: int, buffer_size: int = 0) -> Iterator[pa.Array]:
        """The top-level field in batches. Where the pages have rows to spare, one of them shows."""
        form, (*others, (records, rows)) = self._form, self._groups
        groups = [_GROUP.fill(*group) for group in (*others, (records, rows + 1))]
        footer = _FOOTER.fill(form.elements, 0, groups, list(form.pairs), form.writer.encode())
        options = reader_options(form.hides_extensions)
        metadata = open_footer(footer, **options).metadata
        reader = open_reader(source, metadata=metadata, buffer_size=buffer_size, **options)
        for batch in reader.iter_batches(batch_rows, range(len(groups)), form.leaves, False):
            yield batch.column(0)

    def read_all(self, pages: Any) -> pa.Array:
        """All the rows, of pages that are in memory."""
        rows = sum(rows for _, rows in self._groups)
        array = next(self.read(pa.BufferReader(pages), rows + 1), ())
        if len(array) != rows:
            raise Damaged("a column has another length than its row group")
        return array
