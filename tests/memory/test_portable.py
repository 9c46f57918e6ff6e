import struct

import numpy as np
import pytest
from hypothesis import given, strategies as st

import arrowtensor as at

LONG = st.sampled_from([127, 128, 16383, 16384]).map(bytes)
ITEMS = st.lists(st.binary(max_size=5) | LONG, max_size=5)


def layout(items):
    """The layout, written the plain way."""
    table, body = b"", b""
    for item in items:
        table += struct.pack("=Q", len(body))
        length = len(item)
        while length > 0x7F:
            body, length = body + bytes([length & 0x7F | 0x80]), length >> 7
        body += bytes([length]) + item
    return table + body


@given(ITEMS)
def test_round_trip(items):
    x = at.asarray(items, dtype=at.binary)
    assert (x.buffer.to_pybytes(), x.nbytes) == (layout(items), len(layout(items)))
    assert at.frombuffer(layout(items), at.binary, len(items)).tolist() == items


@given(ITEMS, st.lists(st.tuples(st.integers(0, 60), st.integers(0, 2), st.binary(max_size=2))))
def test_mutated_bytes_are_refused_or_mean_what_they_say(items, edits):
    data = bytearray(layout(items))
    for place, removed, added in edits[:3]:
        data[place : place + removed] = added
    try:
        found = at.frombuffer(data, at.binary, len(items)).tolist()
    except at.ShapeError:
        assert data != layout(items)
    else:
        assert layout(found) == data


@pytest.mark.parametrize(
    ("data", "count"),
    [
        (b"x", 0),
        (bytes(8), 1),
        (bytes(8) + b"\xff" * 12, 1),
        (bytes(8) + b"\x81\x00a", 1),
        (bytes(8) + b"\x01\xff", 1),
        (np.uint64(2**63).tobytes() + b"\0", 1),
        (bytes(9), 2**40),
    ],
)
def test_malformed(data, count):
    with pytest.raises(at.ShapeError, match="string layout"):
        at.frombuffer(data, at.string, count)
