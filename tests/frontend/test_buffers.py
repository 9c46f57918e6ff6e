import array
import io
import mmap
from multiprocessing import shared_memory

import numpy as np
import pyarrow as pa
import pytest

import arrowtensor as at
from tests.frontend.support import address, no_garbage_collector, peak_bytes

VALUES = np.arange(24, dtype=np.float32).reshape(6, 4)
BUFFERS = {
    "bytearray": lambda: bytearray(96),
    "memoryview": lambda: memoryview(bytearray(96)),
    "mmap": lambda: mmap.mmap(-1, 96),
    "ndarray": lambda: np.zeros(24, np.float32),
    "array": lambda: array.array("f", [0] * 24),
    "arrow": lambda: pa.allocate_buffer(96),
}


@pytest.mark.parametrize("make", BUFFERS.values(), ids=BUFFERS)
def test_round_trip_shares_the_buffer(make, tensor):
    buffer = make()
    assert (tensor(VALUES) * 1).write_to(buffer) == 96
    x = at.frombuffer(buffer, at.float32, (6, 4), copy=False)
    assert x.tolist() == VALUES.tolist()
    assert x.buffer.address == address(np.frombuffer(buffer, np.uint8))
    x[0, 0] = 7
    assert np.frombuffer(buffer, np.float32)[0] == 7
    assert address(at.frombuffer(buffer, at.float32, 24, copy=True)) != x.buffer.address


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f2", "f8", "c8", "M8[D]", "M8[ns]"])
@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (5, 3)])
def test_every_dtype_and_shape_at_an_odd_offset(dtype, shape, tensor):
    values = np.arange(int(np.prod(shape))).reshape(shape).astype(dtype)
    x, expected = tensor(values).T, values.T.tobytes()
    buffer, file = bytearray(b"." * (len(expected) + 5)), io.BytesIO(b"...")
    assert x.write_to(buffer, 3) == x.write_to(file, 3) == x.nbytes == x.buffer.size
    assert buffer == b"..." + expected + b".."
    assert file.getvalue()[3:] == x.buffer.to_pybytes() == expected
    back = at.frombuffer(bytes(buffer[:-2]), dtype, shape[::-1], offset=3)
    np.testing.assert_array_equal(back.to_numpy(), values.T, strict=True)


def test_mmap_and_shared_memory_close_right_after(tensor):
    x = tensor(VALUES)
    with no_garbage_collector():
        with mmap.mmap(-1, 96) as mapped:
            (x + 1).write_to(mapped)
            x[x[:, 0] > 3].write_to(mapped)
            with at.frombuffer(mapped, at.float32, 24) as view:
                assert (view.lazy() * 2).sum().item() == 2 * view.sum().item()
                (view.lazy() + 1).write_to(mapped)
        shared = shared_memory.SharedMemory(create=True, size=96)
        x.write_to(shared)
        assert bytes(shared.buf[:96]) == VALUES.tobytes()
        shared.close()
        shared.unlink()


def test_an_error_does_not_keep_an_mmap_open(tensor):
    with pytest.raises(at.ShapeError), mmap.mmap(-1, 8) as mapped:
        tensor(VALUES).write_to(mapped)
    with pytest.raises(at.ShapeError), mmap.mmap(-1, 8) as mapped:
        at.frombuffer(mapped, at.float32, 3)


@pytest.mark.parametrize("buffering", [0, -1])
def test_files(tmp_path, tensor, buffering):
    x = tensor(VALUES)
    with open(tmp_path / "x", "wb", buffering=buffering) as file:
        assert [x.write_to(file), x[x[:, 0] > 9].write_to(file)] == [96, 48]
    assert (tmp_path / "x").read_bytes() == VALUES.tobytes() + VALUES[3:].tobytes()
    with open(tmp_path / "x", "rb") as file, pytest.raises(ValueError, match="read-only"):
        x.write_to(file)
    with open(tmp_path / "x", "a") as file, pytest.raises(at.DTypeError, match="text mode"):
        x.write_to(file)


def test_a_file_that_takes_a_few_bytes_at_a_time():
    class Slow(io.BytesIO):
        def write(self, data):
            return super().write(data[:5])

    file = Slow()
    assert at.asarray(VALUES).write_to(file) == 96
    assert file.getvalue() == VALUES.tobytes()


@pytest.mark.parametrize(
    ("dst", "offset", "error"),
    [
        (bytearray(95), 0, at.ShapeError),
        (bytearray(96), 1, at.ShapeError),
        (bytearray(200), -1, at.ShapeError),
        (bytearray(200), 1.5, at.DTypeError),
        (bytes(96), 0, ValueError),
        (np.zeros(24, np.int32), 0, at.DTypeError),
        (np.zeros(96, np.uint8), 0, at.DTypeError),
        (np.zeros(24, ">f4"), 0, at.DTypeError),
        (np.zeros(48, np.float32)[::2], 0, ValueError),
        (array.array("d", [0] * 24), 0, at.DTypeError),
        ([0] * 96, 0, at.DTypeError),
    ],
)
def test_a_bad_destination_is_left_alone(dst, offset, error, tensor):
    with pytest.raises(error, match="write_to") as caught:
        (tensor(VALUES) + 1).write_to(dst, offset)
    assert isinstance(caught.value, at.ArrowTensorError)
    assert not any(dst)


@pytest.mark.parametrize(
    ("buffer", "shape", "error"),
    [
        (bytes(12), 2, at.ShapeError),
        (bytes(12), 4, at.ShapeError),
        (bytes(12), (-1, 3), at.ShapeError),
        (b"", (2**62, 2**62, 0), at.ShapeError),
        (bytes(4), (1,) * 65, at.ShapeError),
        (np.zeros(3, np.int32), 3, at.DTypeError),
        (np.zeros(3, object), 6, at.DTypeError),
        ("text", 1, at.DTypeError),
    ],
)
def test_frombuffer_refuses(buffer, shape, error):
    with pytest.raises(error, match="frombuffer"):
        at.frombuffer(buffer, at.float32, shape)


def test_frombuffer_reads_row_major_whatever_the_strides():
    columns = np.asfortranarray(VALUES)
    assert at.frombuffer(columns, at.float32, (6, 4)).tolist() == VALUES.tolist()
    with pytest.raises(ValueError, match="contiguous"):
        at.frombuffer(columns, at.float32, (6, 4), copy=False)


@pytest.mark.parametrize(
    "program",
    [
        lambda x: x * 2 + x,
        lambda x: x - x.mean(axis=0),
        lambda x: x - x[0],
        lambda x: x[::-1] + 0,
        lambda x: x[::-1],
        lambda x: x[:, ::-1] + x,
        lambda x: x[:, ::-1],
        lambda x: x.T + x,
        lambda x: x @ x,
        lambda x: x[:-1] * 2,
        lambda x: x[1:] * 2,
        lambda x: x[:, :3] + 1,
        lambda x: x[x[:, 0] > 40][::-1],
        lambda x: x[x[:, 0] > 40],
        lambda x: x[np.array([3, 0, 0, 15, 1])],
    ],
)
def test_the_destination_may_be_the_input(program, tensor):
    memory = np.arange(256.0).reshape(16, 16)
    expected = program(memory.copy())
    assert program(tensor(memory)).write_to(memory) == expected.nbytes
    np.testing.assert_array_equal(memory.ravel()[: expected.size], expected.ravel())


def test_no_temporary_of_the_tensors_size(tmp_path):
    memory, other = np.ones((4096, 1024)), np.zeros((4096, 1024))
    x = at.asarray(memory)
    with at.options(threads=2, memory_limit="32MB"), open(tmp_path / "x", "wb") as file:
        for write in (
            lambda: (x.lazy() * 2 + 1).write_to(memory),
            lambda: (x.lazy() - x.lazy().mean(axis=0) + 5).copy_to(other),
            lambda: x.lazy()[x.lazy()[:, 0] > 0].write_to(other),
            lambda: x.T.write_to(other),
            lambda: x.T.write_to(file),
        ):
            assert peak_bytes(write) < memory.nbytes / 2
    assert (memory == 3).all()
    assert (other == 3).all()


def test_copy_to(tensor):
    x = tensor([[1, 2], [3, 4]])
    for dst in (np.zeros((2, 2), int).T, at.zeros((2, 2), dtype=int), tensor([[0, 0], [0, 0]])):
        assert x.copy_to(dst) is dst
        assert dst.tolist() == [[1, 2], [3, 4]]
    rows = [[0, 0], [0, 0]]
    first = rows[0]
    assert x.copy_to(rows) == [[1, 2], [3, 4]]
    assert rows[0] is first
    assert x[x[:, 0] > 1].copy_to(np.zeros((1, 2), int)).tolist() == [[3, 4]]
    assert x[0, 1].copy_to(np.zeros((), int)) == 2
    for dtype in (object, np.dtypes.StringDType()):
        assert tensor(["a", "b"]).copy_to(np.empty(2, dtype)).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("dst", "error"),
    [
        (np.zeros((4, 1), int), at.ShapeError),
        (np.zeros((2, 2)), at.DTypeError),
        (np.broadcast_to(0, (2, 2)), ValueError),
        ([[0, 0], [0]], at.ShapeError),
        ([[0, 0], [0, [0]]], at.ShapeError),
        ([[0, 0]] * 2, ValueError),
        (bytearray(32), at.DTypeError),
    ],
)
def test_copy_to_refuses_before_it_writes(dst, error, tensor):
    before = repr(dst)
    with pytest.raises(error, match="copy_to"):
        tensor([[1, 2], [3, 4]]).copy_to(dst)
    assert repr(dst) == before
