"""Conversion, counts, values and lifetime."""

import array
import collections
import copy
import gc
import operator
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pyarrow as pa
import pytest

import arrowtensor as at
from tests.frontend.support import address, no_garbage_collector


def test_asarray_shares_memory():
    values = np.arange(12.0).reshape(3, 4)
    for given in (values, values.T, values[::-1], memoryview(values), array.array("i", [1, 2])):
        assert address(at.asarray(given, copy=False)) == address(given)
        assert address(at.asarray(given, copy=True)) != address(given)
    arrow = pa.array([1, 2, 3]).slice(1)
    assert address(at.asarray(arrow, copy=False)) == arrow.buffers()[1].address + 8
    x = at.asarray(values)
    assert at.asarray(x) is at.asarray(x, dtype="float64") is x.collect() is x
    assert x.buffer.address == address(x.to_numpy()) == address(np.from_dlpack(x))
    assert x.to_arrow().values.buffers()[1].address == address(values)
    assert [address(row) for row in at.unstack(x, axis=1)] == [address(c) for c in values.T]


@pytest.mark.parametrize(
    "given",
    [[1, 2], 3, np.array(["a"]), np.zeros(2, ">f4"), pa.array([True]), np.zeros(1, "M8[h]")],
)
def test_copy_false_raises_where_a_copy_is_needed(given):
    with pytest.raises(ValueError, match="copy"):
        at.asarray(given, copy=False)


def nested(depth, width=1):
    value = 1
    for _ in range(depth):
        value = [value] * width
    return value


def holding_itself(*items):
    loop = list(items)
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: [[1, 2], [3]], at.ShapeError),
        (lambda: [1, [2]], at.ShapeError),
        (lambda: [["a"], ["b", "c"]], at.ShapeError),
        (lambda: [b"a", [b"b"]], at.ShapeError),
        (lambda: [at.ones(2), at.ones(3)], at.ShapeError),
        (lambda: [np.ones((2, 2)), np.ones((2, 3))], at.ShapeError),
        (lambda: nested(65), at.ShapeError),
        (lambda: nested(100_000), at.ShapeError),
        (lambda: nested(60, 2), at.ShapeError),
        (holding_itself, at.ShapeError),
        (lambda: holding_itself(at.ones(())), at.ShapeError),
        (object, at.DTypeError),
        (lambda: None, at.DTypeError),
        (lambda: {1: 2}, at.DTypeError),
        (lambda: iter([1]), at.DTypeError),
        (lambda: [1, None], at.DTypeError),
        (lambda: [1, "a"], at.DTypeError),
        (lambda: ["a", b"b"], at.DTypeError),
        (lambda: "\ud800", at.DTypeError),
        (lambda: np.zeros(1, "m8[s]"), at.DTypeError),
        (lambda: 2**64, OverflowError),
        (lambda: np.ma.masked_equal([1, 2], 1), at.NullError),
        (lambda: pa.array([1, None]), at.NullError),
    ],
)
def test_asarray_refuses(make, error):
    with pytest.raises(error) as caught:
        at.asarray(make())
    assert isinstance(caught.value, at.ArrowTensorError)


def test_nested_sequences(tensor):
    assert at.asarray(nested(64)).ndim == 64
    assert at.asarray(collections.deque([range(2), (2, 3)])).tolist() == [[0, 1], [2, 3]]
    reused = np.array([3, 4])
    x = at.asarray([tensor([1, 2]), reused])
    reused[:] = 0
    assert x.tolist() == [[1, 2], [3, 4]]


def test_counts_never_compute():
    def fail(block):
        raise AssertionError

    x = at.map_batches(fail, at.ones((4, 3)).lazy(), dtype=at.float32, shape=(3,))
    assert (x.shape, x.ndim, x.size, x.nbytes, len(x)) == ((4, 3), 2, 12, 48, 4)
    kept = x[x[:, 0] > 0]
    assert (kept.shape, kept.size, kept.nbytes) == ((None, 3), None, None)
    assert "lazy" in repr(kept)
    assert kept.explain()
    with pytest.raises(TypeError, match=r"collect\(\)"):
        len(kept)


def test_python_values(tensor):
    assert (int(tensor(2.5)), float(tensor(2)), complex(tensor(1j))) == (2, 2.0, 1j)
    assert (bool(tensor(0)), operator.index(tensor(3)), f"{tensor(0.5):.2f}") == (False, 3, "0.50")
    assert (bytes(tensor("é")), bytes(tensor(b"a\0"))) == ("é".encode(), b"a\0")
    assert [row.tolist() for row in tensor([[1], [2]])] == [[1], [2]]
    for convert in (bool, int, float, complex, bytes, at.Tensor.item):
        with pytest.raises(at.ShapeError, match="0-d"):
            convert(tensor([1]))
    for convert, value in ((bytes, 1), (int, "1"), (float, 1j), (operator.index, 1.0), (len, 1)):
        with pytest.raises(at.DTypeError):
            convert(tensor(value))


def test_expect(tensor):
    x = tensor([[1.0, 2.0], [3.0, 4.0]])
    assert x.expect("float64") is x.expect(at.float64, [None, 2]) is x
    with pytest.raises(at.DTypeError, match="expect"):
        x.expect(at.float32)
    for shape in (4, (2, 3), ()):
        with pytest.raises(at.ShapeError, match="expect"):
            x.expect(at.float64, shape)
    with pytest.raises(at.ShapeError, match="expect"):
        x[x > 1].expect(at.float64, (2,)).collect()


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: x[2], IndexError),
        (lambda x: x[0, 0, 0], IndexError),
        (lambda x: x[1.0], IndexError),
        (lambda x: x.reshape(5), at.ShapeError),
        (lambda x: x.reshape(-2, 3), at.ShapeError),
        (lambda x: x.reshape(2.0, 3), at.DTypeError),
        (lambda x: x.transpose(0, 0), IndexError),
        (lambda x: x.transpose(0), IndexError),
        (lambda x: x.sum(axis=2), IndexError),
        (lambda x: x[:0].max(), at.ShapeError),
        (lambda x: x @ x, at.ShapeError),
        (lambda x: x.astype(at.string), at.DTypeError),
        (lambda x: at.unstack(x, num=3), at.ShapeError),
    ],
)
def test_short_paths_raise_what_the_long_ones_do(call, error, tensor):
    with pytest.raises(error) as caught:
        call(tensor(np.ones((2, 3))))
    assert isinstance(caught.value, at.ArrowTensorError)


@pytest.mark.parametrize(
    "use",
    [
        *(at.Tensor.to_numpy, at.Tensor.to_arrow, at.Tensor.tolist, at.Tensor.item),
        *(at.Tensor.lazy, at.Tensor.collect, at.Tensor.sum, at.Tensor.copy, at.Tensor.cache),
        *(at.asarray, at.unstack, at.compile(abs), np.from_dlpack, pickle.dumps, iter),
        at.TensorList(at.float64).push_back,
        lambda x: x.buffer,
        lambda x: x.T,
        lambda x: x[0],
        lambda x: x + 1,
        lambda x: x @ x,
        lambda x: x.reshape(1, 2),
        lambda x: x.write_to(bytearray(16)),
        lambda x: at.ones(2).copy_to(x),
        lambda x: operator.iadd(x, 1),
        lambda x: operator.iadd(at.ones(2), x),
        lambda x: operator.setitem(x, 0, 1),
        lambda x: operator.setitem(at.ones(2), ..., x),
    ],
)
def test_use_after_close(use, tensor):
    with tensor([1.0, 2.0]) as x:
        assert not x.closed
    x.close()
    assert (x.closed, x.shape, x.dtype, x.nbytes) == (True, (2,), at.float64, 16)
    assert "closed" in repr(x)
    with pytest.raises(at.ClosedError):
        use(x)


@pytest.mark.parametrize(
    "hold",
    [
        lambda x: x[:],
        lambda x: x.lazy() + 0,
        lambda x: x.lazy().collect(),
        lambda x: x.lazy().to_numpy(),
        lambda x: at.TensorList.from_tensor(x[None]).pop_back()[1],
        lambda x: at.from_arrow(x.to_arrow()),
        lambda x: at.compile(lambda y: y)(x),
        at.Tensor.to_numpy,
        np.from_dlpack,
    ],
)
def test_memory_lives_exactly_as_long_as_its_holders(hold):
    memory = np.arange(3.0)
    alive, x = weakref.ref(memory), at.asarray(memory)
    del memory
    with no_garbage_collector():
        holder = hold(x)
        x.close()
        assert alive() is not None
        assert holder.tolist() == [0, 1, 2]
        del holder
        assert alive() is None


def test_work_leaves_no_cycles():
    def work():
        x = at.ones((64, 4))
        plan = x.lazy()
        plan[0] += 1
        x[1] = 2
        with at.options(block_bytes=64):
            at.collect(plan[plan[:, 0] > 1], plan - plan.mean(axis=0))
            plan.write_to(bytearray(x.nbytes))

    work()
    with no_garbage_collector():
        work()
        assert gc.collect() == 0


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize(
    "values", [1.5, np.zeros((0, 2)), np.eye(3)[::-1], [["a", "b\0"]], np.zeros(2, "M8[s]")]
)
def test_pickles_and_copies_are_independent(values, protocol, tensor):
    x = tensor(values)
    for other in (pickle.loads(pickle.dumps(x, protocol)), copy.copy(x), copy.deepcopy(x)):
        assert (other.dtype, other.shape, other.is_lazy) == (x.dtype, x.shape, x.is_lazy)
        assert other.tolist() == x.tolist()
        other[...] = at.zeros((), dtype=x.dtype)
        assert x.tolist() == np.asarray(values, object).tolist()


@pytest.mark.parametrize("lazy", [False, True])
def test_pickle_out_of_band(lazy):
    x, buffers = at.arange(1000), []
    data = pickle.dumps(x.lazy() if lazy else x, 5, buffer_callback=buffers.append)
    assert len(data) < 1000
    first, second = (pickle.loads(data, buffers=buffers) for _ in range(2))
    assert address(first) == address(x)
    first[0], x[1] = -1, -2
    late = pickle.loads(data, buffers=buffers)
    heads = [each[:2].tolist() for each in (x, first, second, late)]
    assert heads == [[0, -2], [-1, 1], [0, 1], [0, 1]]


def test_strings_and_dates_do_not_import_pandas():
    program = """if True:
        import sys, arrowtensor as at
        words, days = at.asarray(["a", "b"]), at.asarray(["2024-05-17"], dtype="date")
        words[0] = "c"
        (words == "b").tolist(), words.tolist(), (days > "2024").tolist(), days.tolist()
        assert "pandas" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("dtype", ["?", "i1", "u4", "f2", "f4", "c8"])
@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.sum(),
        lambda x: x.sum(-1, keepdims=True),
        lambda x: x.mean(0),
        lambda x: x[0, 0].mean(),
        lambda x: abs(x).max(1),
        lambda x: x @ x.T,
        lambda x: at.ones(3, dtype=at.float32) @ x,
        lambda x: x.T.astype(at.complex128).reshape(-1),
    ],
)
def test_short_paths_give_what_the_long_ones_do(dtype, call):
    x = at.asarray((np.arange(12).reshape(3, 4) * 3.3).astype(dtype))
    np.testing.assert_array_equal(call(x).to_numpy(), call(x.lazy()).to_numpy(), strict=True)
