import io
import struct

import numpy as np
import pyarrow as pa
import pytest

import arrowtensor as at
from tests.frontend.support import peak_bytes

WORDS = [["this", "is"], ["a", "matrix"]]


def test_the_portable_layout(tensor):
    expected = struct.pack("=4Q", 0, 5, 8, 10) + b"\x04this\x02is\x01a\x06matrix"
    x, buffer, file = tensor(WORDS), bytearray(50), io.BytesIO()
    assert x.write_to(buffer, 1) == x.write_to(file) == x.collect().nbytes == 49
    assert buffer[1:] == file.getvalue() == x.buffer.to_pybytes() == expected
    assert at.frombuffer(buffer, at.string, (2, 2), offset=1).tolist() == WORDS
    short = bytearray(48)
    with pytest.raises(at.ShapeError):
        x.write_to(short)
    assert not any(short)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (2, 1, 3)])
@pytest.mark.parametrize("items", [["", "a\0", "\0", "é行"], [b"", b"a\0", b"\0", b"\xff"]])
def test_any_rank_keeps_every_byte(shape, items, tensor):
    values = np.resize(np.array(items[::-1], object), shape)
    dtype = at.string if isinstance(items[0], str) else at.binary
    x = tensor(values, dtype)
    assert (x.dtype, x.T.tolist()) == (dtype, values.T.tolist())
    assert at.frombuffer(x.T.buffer, dtype, shape[::-1]).tolist() == values.T.tolist()
    assert at.from_arrow(x.to_arrow()).reshape(shape).tolist() == values.tolist()
    assert (x == items[1]).tolist() == (np.asarray(values == np.array(items[1], object))).tolist()
    x[...] = items[2]
    assert x.ravel().tolist() == [items[2]] * values.size


def test_arrow_strings_are_shared_and_never_changed():
    arrow = pa.array(["ab", "cd", "ef"])
    x = at.from_arrow(arrow)
    assert x.to_arrow().buffers()[2].address == arrow.buffers()[2].address
    view, plan = x[1:], x.lazy()
    view[0] = "a longer one"
    assert x.tolist() == ["ab", "a longer one", "ef"]
    assert arrow.to_pylist() == plan.tolist() == ["ab", "cd", "ef"]


def test_repeated_writes_take_bounded_memory():
    x = at.asarray(["a", "b", "c"])
    view = x[::-1]

    def write():
        for number in range(400):
            x[0] = f"{number:>20000}"

    assert peak_bytes(write) < 1_000_000
    assert [word.strip() for word in view.tolist()] == ["c", "b", "399"]


def test_a_write_and_a_read_do_not_copy_the_other_strings():
    x = at.asarray(["x" * 100] * 20_000)
    x[0] = "first"

    def write_and_read():
        x[1] = "second"
        assert x[1].item() == "second"

    assert peak_bytes(write_and_read) < 50_000


def test_many_strings_are_written_in_pieces():
    x = at.asarray([str(number) for number in range(300_000)])[::-1]
    buffer = bytearray(x.nbytes)
    assert peak_bytes(lambda: x.write_to(buffer)) < len(buffer) / 2
    assert (at.frombuffer(buffer, at.string, x.shape) == x).all()


def test_repr():
    assert repr(at.asarray(WORDS).T[0]) == "Tensor(['this', 'a'], shape=(2,), dtype=string)"
