"""Where an Arrow IPC file's messages are, and how many rows each holds.

pyarrow tells neither without loading and decompressing each batch, so the few FlatBuffers fields
that say so are read here. Field numbers are those of Arrow's Message.fbs and File.fbs.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..memory.columns.withheld import hide
from ..memory.errors import FileError
from .listing import fetch_all
from .stored import Damaged, StoredFile

MAGIC = b"ARROW1"
MAX_METADATA_BYTES = 1 << 29
_CONTINUATION = b"\xff\xff\xff\xff"
_SCHEMA, _DICTIONARY, _BATCH = 1, 2, 3

ReadAt = Callable[[int, int], bytes]  # takes a size and an offset


class Message(NamedTuple):
    """A schema, a dictionary or a record batch."""

    kind: int
    offset: int
    size: int
    rows: int = 0
    is_compressed: bool = False
    dictionary_id: int = 0
    is_delta: bool = False


@dataclass
class Index:
    """Extension types are hidden in `schema` and in `footer`, which a stream does not have."""

    schema: bytes
    footer: bytes = b""
    batches: list[Message] = field(default_factory=list)
    # For each batch, the dictionary messages in force, as a chain of (earlier, message) per id.
    dictionaries: list[dict[int, Any]] = field(default_factory=list)

    def add(self, messages: list[Message]) -> None:
        """Record the messages after the schema, in the order in which they apply."""
        chains: dict[int, Any] = {}
        is_shared = False
        for message in messages:
            if message.kind == _BATCH:
                self.batches.append(message)
                self.dictionaries.append(chains)
                is_shared = True
            elif message.kind == _DICTIONARY:
                chains, is_shared = dict(chains) if is_shared else chains, False
                earlier = chains.get(message.dictionary_id) if message.is_delta else None
                chains[message.dictionary_id] = (earlier, message)
            else:
                raise Damaged("it holds a message that is neither a batch nor a dictionary")

    def dictionary_messages(self, batch: int, after: int = -1) -> list[Message]:
        """The dictionaries that a batch needs, less those that came before the batch `after`."""
        known = self.dictionaries[after] if after >= 0 else {}
        firsts, deltas = [], []
        for number, chain in self.dictionaries[batch].items():
            messages = []
            while chain and chain is not known.get(number):
                chain, message = chain
                messages.append(message)
            firsts += messages[-1:]
            deltas += messages[-2::-1]
        return firsts + deltas


class _Table:
    """A FlatBuffers table."""

    __slots__ = ("data", "slots", "start")

    def __init__(self, data: bytes, reference: int = 0) -> None:
        self.data = data
        self.start = reference + struct.unpack_from("<I", data, reference)[0]
        vtable = self.start - struct.unpack_from("<i", data, self.start)[0]
        if vtable < 0:
            raise struct.error
        count = max(0, min(struct.unpack_from("<H", data, vtable)[0] // 2 - 2, 5))
        self.slots = struct.unpack_from(f"<{count}H", data, vtable + 4) + (0,) * (5 - count)

    def number(self, slot: int, code: str) -> int:
        offset = self.slots[slot]
        return struct.unpack_from(code, self.data, self.start + offset)[0] if offset else 0

    def table(self, slot: int) -> _Table:
        if not self.slots[slot]:
            raise struct.error
        return _Table(self.data, self.start + self.slots[slot])

    def block_offsets(self, slot: int) -> list[int]:
        if not self.slots[slot]:
            return []
        start = self.start + self.slots[slot] + self.number(slot, "<I")
        (count,) = struct.unpack_from("<I", self.data, start)
        if start + 4 + 24 * count > len(self.data):
            raise struct.error
        blocks = self.data[start + 4 : start + 4 + 24 * count]
        return [offset for (offset,) in struct.iter_unpack("<q16x", blocks)]


def read_index(file: StoredFile, read_at: ReadAt) -> Index:
    """The index of a file or stream."""
    head = read_at(min(file.size, 8), 0) if file.size else b""
    try:
        if head.startswith(MAGIC):
            return _file_index(file, read_at)
        # Before Arrow 0.15 a stream began with its schema's length alone.
        is_legacy = len(head) == 8 and int.from_bytes(head[:4], "little") % 8 == 4
        if head.startswith(_CONTINUATION) or (is_legacy and head[5:] == bytes(3)):
            return _stream_index(file, read_at)
    except struct.error:
        raise Damaged("the metadata of a message is malformed") from None
    if head.startswith(b"PAR1"):
        reason = "this is a Parquet file, not Arrow IPC; use scan_parquet or read_parquet"
    elif head.startswith(b"FEA1"):
        reason = "this is Feather version 1; convert it with pyarrow.feather"
    elif head:
        reason = f"this is not an Arrow IPC file: it begins with {head[:6]!r}, not {MAGIC!r}"
    else:
        reason = "the file is empty, so it is not Arrow IPC; write it again or remove it"
    raise FileError(f"{file.path}: {reason}")


def _file_index(file: StoredFile, read_at: ReadAt) -> Index:
    tail = read_at(10, file.size - 10) if file.size >= 18 else b""
    if not tail.endswith(MAGIC):
        raise Damaged("it is truncated (it has no footer); write or copy it again")
    size = int.from_bytes(tail[:4], "little")
    if size > min(file.size - 18, MAX_METADATA_BYTES):
        raise Damaged(f"its footer claims {size} bytes, past the file or {MAX_METADATA_BYTES}")
    end = file.size - 10 - size
    footer = _Table(hide(read_at(size, end)))
    offsets = footer.block_offsets(2) + footer.block_offsets(3)
    messages = fetch_all(lambda offset: _message(read_at, offset, end), offsets, file.is_remote)
    if None in messages or len(set(offsets)) < len(offsets):
        raise Damaged("its footer points at a batch that is not there")
    index = Index(_schema_message(footer), footer.data + tail)
    index.add([message for message in messages if message])
    return index


def _schema_message(footer: _Table) -> bytes:
    """A message whose header is the footer's schema. Some writers put no valid one up front."""
    root = struct.pack("<I5H2x", 16, 10, 12, 4, 6, 8)  # its offset, then where its fields are
    fields = struct.pack("<ihBxI4x", 12, footer.number(0, "<h"), _SCHEMA, 8 + footer.table(1).start)
    body = root + fields + footer.data + bytes(-len(footer.data) % 8)
    return _CONTINUATION + struct.pack("<i", len(body)) + body


def _stream_index(file: StoredFile, read_at: ReadAt) -> Index:
    messages, offset = [], 0
    while offset < file.size and (message := _message(read_at, offset, file.size)):
        messages.append(message)
        offset += message.size
    if not messages or messages[0].kind != _SCHEMA or messages[0].size > MAX_METADATA_BYTES:
        raise Damaged("it does not begin with a schema")
    if file.size - offset > 8:
        raise Damaged(f"{file.size - offset - 8} bytes follow the end of its stream")
    index = Index(hide(read_at(messages[0].size, 0)))
    index.add(messages[1:])
    return index


def _message(read_at: ReadAt, offset: int, end: int) -> Message | None:
    """The message at `offset`, or None for the mark that ends a stream."""
    if not 0 <= offset <= end - 4:
        raise Damaged("it is truncated, or a batch lies outside it")
    head = read_at(min(1024, end - offset), offset)
    prefix = 8 if head.startswith(_CONTINUATION) else 4
    size = int.from_bytes(head[prefix - 4 : prefix], "little")
    if offset + prefix + size > end or size > MAX_METADATA_BYTES:
        raise Damaged("it is truncated in the metadata of a message")
    if not size:
        return None
    data = head[prefix : prefix + size]
    table = _Table(data if len(data) == size else read_at(size, offset + prefix))
    kind, body = table.number(1, "<B"), table.number(3, "<Q")
    size += prefix + body
    if offset + size > end:
        raise Damaged("it is truncated in the data of a batch")
    header = table.table(2)
    if kind == _DICTIONARY:
        number, is_delta = header.number(0, "<q"), bool(header.number(2, "<B"))
        return Message(kind, offset, size, dictionary_id=number, is_delta=is_delta)
    if kind != _BATCH:
        return Message(kind, offset, size)
    rows = header.number(0, "<Q")
    if rows > 1 << 48:
        raise Damaged("a batch declares more than 2**48 rows")
    return Message(kind, offset, size, rows, bool(header.slots[3]))
