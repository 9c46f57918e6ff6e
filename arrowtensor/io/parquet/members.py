"""A struct that is mostly one list of numbers, such as Spark's vectors, read member by member.

That list then takes the page scan, and the row group can be cut wherever the list can.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import ExitStack, closing

import numpy as np
import pyarrow as pa

from ...graph.source import Landing, Meter
from ...memory.columns.arrays import from_block, null_mask, validity
from ...memory.columns.lists import nest, uniform_levels
from .chunk import BATCH_BYTES
from .footer import Footer
from .group import GroupReader
from .schema import Column
from .values import Queue


def reader_for(footer: Footer, column: Column, group: int) -> GroupReader | MemberReader:
    """The reader of a column's rows in one row group."""
    whole, members = GroupReader(footer, column, group), column.members
    if len(members) < 2 or footer.file.is_remote:
        return whole
    largest = max(whole.chunks, key=lambda chunk: chunk.size)
    lead = next(member for member in members if largest.leaf.number in member.numbers)
    is_numbers = lead.leaves[0].dtypes is not None and largest.leaf.depth
    if is_numbers and 2 * largest.size > BATCH_BYTES + sum(chunk.size for chunk in whole.chunks):
        return MemberReader(footer, column, group, lead)
    return whole


class MemberReader:
    """Like a GroupReader. Its batches follow those of the `lead` member."""

    def __init__(self, footer: Footer, column: Column, group: int, lead: Column) -> None:
        self._type, self._lead_number = column.type, column.members.index(lead)
        self._lead = GroupReader(footer, lead, group)
        # The others are read as structs of one member, which tell where the struct is null.
        self._others = [
            GroupReader(footer, column.with_only(field, member), group)
            for field, member in zip(column.type, column.members, strict=True)
            if member is not lead
        ]

    @property
    def decoded_bytes(self) -> int:
        return sum(reader.decoded_bytes for reader in (self._lead, *self._others))

    def cuts(self) -> list[int]:
        return self._lead.cuts()

    def held_bytes(self) -> int:
        return sum(reader.held_bytes() for reader in (self._lead, *self._others))

    def read(
        self, start: int, stop: int, meter: Meter, landing: Landing | None = None
    ) -> Generator[pa.Array, None, None]:
        lead_type = self._type.field(self._lead_number).type
        with ExitStack() as stack:
            leads, *others = (
                stack.enter_context(closing(reader.read(start, stop, meter)))
                for reader in (self._lead, *self._others)
            )
            queues = list(map(Queue, others))
            for lead in leads:
                if isinstance(lead, np.ndarray):
                    lead = nest(lead_type, uniform_levels(lead.shape), from_block(lead))
                structs = [pa.concat_arrays(queue.take(len(lead))) for queue in queues]
                children = [struct.field(0) for struct in structs]
                children.insert(self._lead_number, lead)
                buffers = [validity(null_mask(structs[0]))]
                yield pa.Array.from_buffers(self._type, len(lead), buffers, children=children)
