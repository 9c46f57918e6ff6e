"""Hive partitions: folders named `key=value`, which become columns."""

from __future__ import annotations

import datetime
import math
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from ..memory.columns.arrays import from_block, validity
from ..memory.errors import FileError
from .discovery import Found

NULL = "__HIVE_DEFAULT_PARTITION__"


def partition_texts(files: Sequence[Found]) -> dict[str, list[str | None]]:
    """For each key, its text for each file. It is None for a null, and for a file with no key."""
    texts: dict[str, list[str | None]] = {}
    for number, (file, folders) in enumerate(files):
        seen: dict[str, str] = {}
        for folder in folders:
            key, equals, text = map(_decoded, folder.partition("="))
            if not (key and equals):
                continue
            if seen.setdefault(key, text) != text:
                raise FileError(f'{file.path}: its folders give "{key}" two values; rename one')
            if key not in texts:
                texts[key] = [None] * len(files)
            texts[key][number] = None if text == NULL else text
    return texts


def _decoded(text: str) -> str:
    """Escapes that spell no UTF-8 are left as they are, so that distinct values stay distinct."""
    try:
        return unquote(text, errors="strict").encode().decode()
    except UnicodeError:
        return text.encode(errors="backslashreplace").decode()


def typed_values(texts: Sequence[str | None]) -> pa.Array:
    """Integers, floats or dates if every text is exactly how one is written, and else strings."""
    distinct = {text for text in texts if text is not None}
    null = np.array([text is None for text in texts])
    for parse, dtype in ((int, "i8"), (_finite, "f8"), (datetime.date.fromisoformat, "M8[D]")):
        if distinct and (values := _round_tripped(distinct, parse, dtype)):
            return from_block(np.array([values.get(text, 0) for text in texts], dtype), null)
    return text_values(texts)


def text_values(texts: Sequence[str | None]) -> pa.Array:
    """The texts as strings."""
    encoded = [(text or "").encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    null = validity(np.array([text is None for text in texts]))
    buffers = [null, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _round_tripped(texts: set[str], parse: Callable[[str], Any], dtype: str) -> dict[Any, Any]:
    try:
        values = {text: np.array(parse(text), dtype).item() for text in texts}
    except (ValueError, OverflowError):
        return {}
    return values if all(str(value) == text for text, value in values.items()) else {}
