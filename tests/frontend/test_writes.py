import mmap
import operator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import arrowtensor as at
from tests.frontend.support import address

MASK = np.array([True, False, True])


@pytest.mark.parametrize(
    "key",
    [0, -1, (1, 2), slice(1, None), (..., 1), (None, 0), (), MASK, [2, 0], (MASK, 1), True, False],
)
def test_writes_match_numpy(key, tensor):
    expected = np.arange(12).reshape(3, 4)
    x = tensor(expected.copy())
    for each in (x, expected):
        each[key] += 5
        each[key] *= each[key]
    assert x.tolist() == expected.tolist()
    x[key] = expected[key] = 2.5
    assert x.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("write", "error"),
    [
        (lambda x: operator.setitem(x, 3, 1), IndexError),
        (lambda x: operator.setitem(x, [0, 3], 1), IndexError),
        (lambda x: operator.setitem(x, ..., at.ones(2, dtype=at.uint8)), at.ShapeError),
        (lambda x: operator.setitem(x, 0, 300), OverflowError),
        (lambda x: operator.setitem(x, ..., -1), OverflowError),
        (lambda x: operator.setitem(x, ..., float("nan")), ValueError),
        (lambda x: operator.setitem(x, 0, 1j), at.DTypeError),
        (lambda x: operator.setitem(x, 0, "1"), at.DTypeError),
        (lambda x: operator.iadd(x, 0.5), at.DTypeError),
        (lambda x: operator.iadd(x, 300), OverflowError),
        (lambda x: operator.iadd(x, at.ones((1, 3), dtype=at.uint8)), at.ShapeError),
        (lambda x: operator.itruediv(x, 2), at.DTypeError),
    ],
)
def test_a_bad_write_changes_nothing(write, error, tensor):
    x = tensor([1, 2, 3], at.uint8)
    with pytest.raises(error) as caught:
        write(x)
    assert isinstance(caught.value, at.ArrowTensorError)
    assert x.tolist() == [1, 2, 3]


def test_lent_memory_stays_the_callers():
    memory = np.zeros(3)
    x = at.asarray(memory)
    arrow, plan = x.to_arrow(), x.lazy() + 0
    x[0] = 1
    memory[1] = 2
    assert x.tolist() == memory.tolist() == arrow.to_pylist() == [1, 2, 0]
    assert plan.tolist() == [0, 0, 0]


def test_a_plan_is_safe_from_another_tensor_over_the_same_memory():
    memory = np.zeros(3)
    plan = at.asarray(memory).lazy()
    at.frombuffer(memory, at.float64, 3)[1] = 5
    assert plan.tolist() == [0, 0, 0]


def test_a_bare_array_is_copied():
    reused = np.ones(2)
    plan, items = at.zeros(2).lazy() + reused, at.TensorList(at.float64).push_back(reused)
    reused[:] = 9
    assert plan.tolist() == items[0].tolist() == [1, 1]


def test_arrow_memory_is_copied_on_the_first_write_and_views_follow():
    arrow = pa.array([1, 2, 3])
    x = at.from_arrow(arrow)
    view = x[::-1]
    assert not x.to_numpy().flags.writeable
    assert address(np.from_dlpack(x)) != address(x) == arrow.buffers()[1].address
    with pytest.raises(BufferError):
        x.__dlpack__(copy=False)
    view[0] = 9
    start = address(x)
    x += 1
    assert (x.tolist(), view.tolist(), arrow.to_pylist()) == ([2, 3, 10], [10, 3, 2], [1, 2, 3])
    assert address(x) == address(np.from_dlpack(x)) == start


EXPORTS = {
    "to_arrow": lambda x: x.to_arrow(),
    "capsule": pa.array,
    "view": lambda x: x[:].to_arrow(),
    "table": lambda x: at.Table({"x": x}).to_arrow()["x"],
    "lazy table": lambda x: at.Table({"x": x}).lazy().to_arrow()["x"],
    "plan to Arrow": lambda x: x.lazy().to_arrow(),
    "plan to NumPy": lambda x: x.lazy().to_numpy()[:],
    "plan's buffer": lambda x: np.frombuffer(x.lazy().buffer, np.int64),
    "element": lambda x: at.TensorList(x.dtype).push_back(x)[0].to_arrow(),
    "list": lambda x: at.TensorList(x.dtype).push_back(x).to_arrow().storage.field("data").values,
}


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_a_write_never_reaches_an_export(export):
    x = at.arange(3)
    exported, view = export(x), x[1:]
    x[1] = 7
    x += 1
    assert (np.asarray(exported).tolist(), view.tolist()) == ([0, 1, 2], [8, 3])


@pytest.mark.parametrize(("access", "after"), [(mmap.ACCESS_READ, 0), (mmap.ACCESS_WRITE, 1)])
def test_only_a_writable_map_changes_its_file(tmp_path, access, after):
    (tmp_path / "x").write_bytes(bytes(4))
    with (
        open(tmp_path / "x", "r+b") as file,
        mmap.mmap(file.fileno(), 0, access=access) as mapped,
        at.frombuffer(mapped, at.uint8, 4) as x,
    ):
        x += 1
        assert x.tolist() == [1] * 4
    assert (tmp_path / "x").read_bytes() == bytes([after] * 4)


def test_collected_results_are_independent():
    plan = at.arange(3).lazy() + 1
    first, second, part = at.collect(plan, plan, plan[1:])
    first[1] = 9
    assert [x.tolist() for x in (second, part, plan)] == [[1, 2, 3], [2, 3], [1, 2, 3]]


@pytest.mark.parametrize(("dtype", "value"), [(at.int64, 1), (at.string, "a")])
def test_a_collected_fill_is_writable(dtype, value):
    with at.scope(lazy=True):
        plan = at.zeros(3, dtype=dtype)
    x = plan.collect()
    x[0] = value
    assert [bool(each) for each in x.tolist()] == [True, False, False]


def test_a_write_that_would_vanish_raises():
    x = at.zeros((2, 2)).lazy()
    with pytest.raises(TypeError, match="view of a lazy tensor"):
        x[0][1] = 1
    with pytest.raises(TypeError, match="view of a lazy tensor"):
        x.T[0] += 1
    with pytest.raises(ValueError, match="broadcast"):
        at.broadcast_to(at.zeros(2), (2, 2))[:] += 1
    assert x.tolist() == [[0, 0], [0, 0]]


def test_lazy_values_go_into_an_eager_tensor_at_once():
    x = at.ones(3)
    x[:2] = x.lazy()[1:] + 1
    x += x.lazy()
    with at.scope(lazy=True):
        x[0] += 1
    assert (x.is_lazy, x.tolist()) == (False, [5, 4, 2])


def test_a_large_update_that_reads_itself():
    expected = np.arange(2.0**20).reshape(1024, 1024)
    x = at.asarray(expected, copy=True)
    for each in (x, expected):
        each += each[::-1]
        each -= each[0]
        each += each.T
    np.testing.assert_array_equal(x.to_numpy(), expected)


def test_writing_one_row_does_not_copy_the_rows_on_a_list():
    x, items = at.zeros((3, 2)), at.TensorList(at.float64)
    for row in range(3):
        x[row] = row
        items = items.push_back(x[row])
    assert [address(item) for item in items] == [address(row) for row in x]


def test_threads_write_and_record_their_own_tensors():
    words = at.asarray(["a", "b"])

    def work(start):
        x, text, kept = at.full(2, start), words[[0, 1]], []  # the texts share a pool
        for step in range(100):
            kept.append((x.lazy(), text.lazy()))
            x += 1
            text[0] = f"{start + step}"
        return [(plan[0].item(), word[0].item()) for plan, word in kept[1::9]]

    with ThreadPoolExecutor(4) as pool:
        for start, found in enumerate(pool.map(work, range(4))):
            assert found == [(start + n, f"{start + n - 1}") for n in range(1, 100, 9)]


@pytest.mark.parametrize("values", [[1, 2, 3], ["a", "b", "c"]])
@pytest.mark.parametrize("index", [int, np.int64, at.asarray])
def test_two_elements_swap(tensor, values, index):
    x, i, j = tensor(values), index(0), index(2)
    x[i], x[j] = x[j], x[i]
    assert x.tolist() == values[::-1]


def test_a_total_that_starts_from_an_element_leaves_it(tensor):
    x = tensor([[1, 2], [3, 4]])
    total = x[0, 0]
    total += x[1, 1]
    x[1, 0] += 1
    assert (total.item(), x.tolist()) == (5, [[1, 2], [4, 4]])


@pytest.mark.parametrize(
    "view",
    [lambda x: x[0, ...], at.squeeze, lambda x: at.unstack(x)[0], lambda x: at.flip(x[0, ...])],
)
def test_views_of_one_element_write_through(view):
    x = at.zeros(1)
    view(x)[...] = 7
    assert x.tolist() == [7]
