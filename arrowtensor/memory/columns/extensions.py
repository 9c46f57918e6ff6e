"""What each producer's extension type says about a shape. Metadata is parsed, never evaluated."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

import pyarrow as pa

NAME_KEY = b"ARROW:extension:name"
METADATA_KEY = b"ARROW:extension:metadata"
# Our field metadata, for what Parquet cannot hold in a type: zero lengths, and seconds.
SHAPE_KEY = b"arrowtensor:shape"
UNIT_KEY = b"arrowtensor:unit"

MAX_METADATA_BYTES = 1 << 16
_IMAGE_CHANNELS = {"L": 1, "LA": 2, "RGB": 3, "RGBA": 4}
_PICKLE_INTEGERS = {"BININT", "BININT1", "BININT2", "LONG1", "INT", "LONG"}
_PICKLE_FRAMING = re.compile(r"PROTO|FRAME|STOP|MARK|MEMOIZE|.*PUT|.*TUPLE\d?|.*LIST|APPENDS?")


class Tag(NamedTuple):
    """A declared shape, as stored, and the order of its axes in the logical tensor."""

    shape: Any = None
    permutation: Any = None
    is_flat: bool = True  # whether one list holds all axes, rather than a list for each


def complex_type(real: pa.DataType) -> pa.DataType:
    """Our type for a complex number: its two parts, marked so that a bare array tells."""
    return pa.opaque(pa.list_(real, 2), "complex", "arrowtensor")


def is_complex(field: pa.Field) -> bool:
    """Whether a field has a `complex_type`, or the tag that stands for one."""
    type_, metadata = field.type, field.metadata or {}
    if isinstance(type_, pa.OpaqueType):
        return (type_.type_name, type_.vendor_name) == ("complex", "arrowtensor")
    text = metadata.get(METADATA_KEY, b"") if metadata.get(NAME_KEY) == b"arrow.opaque" else b""
    return b'"complex"' in text and b'"arrowtensor"' in text


def tag_of(field: pa.Field) -> Tag:
    """What `field` declares. Malformed metadata raises ValueError, TypeError or LookupError."""
    type_, metadata = field.type, field.metadata or {}
    if SHAPE_KEY in metadata:
        return Tag(_json(metadata[SHAPE_KEY]))
    if isinstance(type_, pa.FixedShapeTensorType):
        return Tag(type_.shape, type_.permutation)
    if isinstance(type_, pa.ExtensionType):
        return _parse(type_.extension_name, type_.__arrow_ext_serialize__())
    if getattr(type_, "extension_name", None) == "arrow.variable_shape_tensor":
        # pyarrow shows this type's parameters in its text alone.
        order = re.search(r"ndim=\d+, permutation=(\[[\d, ]*\])", str(type_))
        uniform = re.search(r"uniform_shape=(\[[\dnul, ]*\])\]>$", str(type_))
        return Tag(uniform and _json(uniform[1]), order and _json(order[1]))
    name = metadata.get(NAME_KEY, b"").decode(errors="replace")
    return _parse(name, metadata.get(METADATA_KEY, b""))


def _parse(name: str, text: bytes) -> Tag:
    if name == "arrow.fixed_shape_tensor":
        settings = dict(_json(text))
        return Tag(list(settings["shape"]), settings.get("permutation"))
    if name == "arrow.variable_shape_tensor":
        settings = dict(_json(text or b"{}"))
        return Tag(settings.get("uniform_shape"), settings.get("permutation"))
    if name in ("ray.data.arrow_tensor", "ray.data.arrow_tensor_v2"):
        return Tag(_pickled_integers(text) if text.startswith(b"\x80") else list(_json(text)))
    if re.fullmatch(r"datasets\.[\w.]*Array\dDExtensionType", name):
        return Tag(list(_json(text)[0]), is_flat=False)
    if name == "daft.super_extension":
        return _daft(_json(text))
    return Tag()


def _daft(settings: Any) -> Tag:
    match settings.get("datatype", settings) if isinstance(settings, dict) else settings:
        case {"FixedShapeTensor": [_, shape]}:
            return Tag(list(shape))
        case {"FixedShapeImage": [mode, height, width]}:
            return Tag([height, width, _IMAGE_CHANNELS[re.split(r"\d", mode)[0]]])
        case {"Embedding": [_, size]}:
            return Tag([size])
    return Tag()


def _json(text: str | bytes) -> Any:
    if len(text) > MAX_METADATA_BYTES:
        raise ValueError(f"it is longer than the limit of {MAX_METADATA_BYTES} bytes")
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _pickled_integers(text: bytes) -> list[Any]:
    import pickletools

    integers = []
    for opcode, argument, _ in pickletools.genops(text[:MAX_METADATA_BYTES]):
        if opcode.name in _PICKLE_INTEGERS:
            integers.append(argument)
        elif not _PICKLE_FRAMING.fullmatch(opcode.name):
            raise ValueError("it is a pickle of more than integers, and is never loaded")
    return integers
