"""Encoding a stream of batches into one staged file."""

from __future__ import annotations

import io
import secrets
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ...memory.buffers import format_bytes
from ...memory.columns.withheld import read_schema
from ...memory.errors import ArgumentError
from .groups import Group, regroup
from .ipc import IpcEncoder
from .parquet import ParquetEncoder
from .pipeline import encode_in_order
from .storage import Storage, blaming

_MAX_BUFFERED_BYTES = 384 << 20
_ENCODERS: dict[str, Any] = {"parquet": ParquetEncoder, "ipc": IpcEncoder}


@dataclass(frozen=True)
class Part:
    """A complete file in the staging folder."""

    number: int
    name: str
    rows: int
    size: int


class PartWriter:
    """The settings that all files of one write share. `failure` starts its error messages."""

    def __init__(
        self, schema: pa.Schema, format: str, compression: Any, memory_limit: int, failure: str
    ) -> None:
        self.encoder = _ENCODERS[format]
        self._failure = failure
        self.schema = schema
        self._compression = str(compression).lower().replace("uncompressed", "none")
        choices = ("auto", "none", *self.encoder.codecs)
        if self._compression not in choices:
            raise ArgumentError(
                f"write_{format}: compression must be one of {choices}, got {compression!r}"
            )
        self._group_bytes = max(self.encoder.group_bytes(memory_limit), 1)
        # A group in flight is held twice, as given and encoded, while one more is gathered.
        budget = min(memory_limit // 4, _MAX_BUFFERED_BYTES)
        self._max_in_flight = max((budget // self._group_bytes - 1) // 2, 1)

    def __getstate__(self) -> dict[str, Any]:
        # Some extension types do not pickle.
        return {**self.__dict__, "schema": self.schema.serialize().to_pybytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, schema=read_schema(state["schema"]))

    def check_schema(self) -> None:
        """Raise if the format cannot hold these columns."""
        self.encoder(io.BytesIO(), self.schema, self._compression).finish()

    def groups(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Group]:
        """The batches, cut into row groups."""
        return regroup(batches, self.schema, self._group_bytes, self.encoder.max_group_rows)

    def write(
        self, storage: Storage, staging: str, number: int, groups: Iterable[Group], **how: Any
    ) -> Part:
        """Write a file with a name of its own. `how` goes to `storage.create`."""
        name = f".{number}-{secrets.token_hex(6)}.tmp"
        rows = 0

        def encode(group: Group) -> tuple[int, Any]:
            with blaming(self._failure):
                return group.rows, encoder.encode(group)

        def store(encoded: tuple[int, Any]) -> None:
            nonlocal rows
            rows += encoded[0]
            with blaming(self._failure):
                encoder.store(encoded[1])
                _check_size(file.tell(), storage.max_file_bytes)

        stack = ExitStack()
        try:
            with blaming(self._failure):
                file = stack.enter_context(storage.create(f"{staging}/{name}", **how))
                encoder = self.encoder(file, self.schema, self._compression)
            # Outside `blaming`, since errors of the producer pass through unchanged.
            filled = (group for group in groups if group.rows)
            encode_in_order(filled, encode, store, self._max_in_flight)
            with blaming(self._failure), stack:
                encoder.finish()
                return Part(number, name, rows, file.tell())
        except BaseException as error:
            # On a full disk closing fails too, which must not hide the first error.
            with suppress(Exception):
                stack.__exit__(type(error), error, error.__traceback__)
            raise


def _check_size(size: int, most: int | None) -> None:
    if most is not None and size > most:
        raise OSError(
            f'one file can hold {format_bytes(most)} here; end the path in "/" to write parts'
        )
