"""Reading a schema so that no extension type's code sees metadata that it might unpickle.

pyarrow hands a tagged field to whichever class registered the tag's name, and Ray's unpickles.
So the tag's key is swapped for another of the same length before pyarrow parses the bytes.
"""

from __future__ import annotations

import json
from contextlib import suppress

import pyarrow as pa

from .arrays import fields_of, with_fields
from .extensions import METADATA_KEY, NAME_KEY

_HIDDEN_KEY = b"ARROW:withheld!:name"


def hide(serialized: bytes) -> bytes:
    """A serialized schema, of the same length, in which pyarrow finds no extension type."""
    return serialized.replace(NAME_KEY, _HIDDEN_KEY)


def reveal(schema: pa.Schema) -> pa.Schema:
    """A schema that was hidden, with its tags back as plain metadata on the storage types."""
    return pa.schema([_reveal(field) for field in schema], _reveal_keys(schema.metadata))


def _reveal(field: pa.Field) -> pa.Field:
    type_ = with_fields(field.type, [_reveal(child) for child in fields_of(field.type)])
    return pa.field(field.name, type_, field.nullable, _reveal_keys(field.metadata))


def _reveal_keys(metadata: dict[bytes, bytes] | None) -> dict[bytes, bytes] | None:
    return metadata and {
        key.replace(_HIDDEN_KEY, NAME_KEY): value.replace(_HIDDEN_KEY, NAME_KEY)
        for key, value in metadata.items()
    }


def read_schema(serialized: bytes) -> pa.Schema:
    """`pyarrow.ipc.read_schema`, with extension types only where they are harmless."""
    schema = reveal(pa.ipc.read_schema(pa.py_buffer(hide(serialized))))
    return pa.schema(map(with_extensions, schema), schema.metadata)


def with_extensions(field: pa.Field) -> pa.Field:
    """The field with its tags as extension types, if their metadata is JSON or empty.

    A tag that its type refuses stays plain metadata, and fails only if the column is decoded.
    """
    texts = _tag_texts(field)
    if texts:
        with suppress(Exception):  # a registered class may raise anything
            for text in filter(None, texts):
                json.loads(text)
            return pa.ipc.read_schema(pa.schema([field]).serialize()).field(0)
    return field


def _tag_texts(field: pa.Field) -> list[bytes]:
    metadata = field.metadata or {}
    own = [metadata.get(METADATA_KEY, b"")] if NAME_KEY in metadata else []
    type_ = field.type.value_type if isinstance(field.type, pa.DictionaryType) else field.type
    return own + [text for child in fields_of(type_) for text in _tag_texts(child)]
