import pickle

import numpy as np
import pytest

import arrowtensor as at
from tests.frontend.support import address


@pytest.fixture
def ragged(tensor):
    return at.TensorList(at.int64, (None,)).push_back(tensor([1])).push_back(tensor([2, 3]))


def values(items):
    return [x.tolist() for x in items]


def test_every_change_gives_a_new_list(ragged):
    rest, last = ragged.pop_back()
    assert (values(rest), last.tolist()) == ([[1]], [2, 3])
    assert values(rest.push_back([4])) == [[1], [4]]
    assert values(ragged.set(-2, [])) == [[], [2, 3]]
    last[0] = 9
    ragged[0][0] = 9
    assert values(ragged) == values(pickle.loads(pickle.dumps(ragged))) == [[1], [2, 3]]


def test_push_and_pop_copy_nothing():
    x = at.arange(4)
    items = at.TensorList(x.dtype).push_back(x)
    assert items.pop_back()[1].buffer.address == x.buffer.address
    assert address(at.TensorList.from_tensor(x)[2]) == address(x[2, ...])
    x[0] = 9
    assert values(items) == [[0, 1, 2, 3]]


def test_joins(ragged, tensor):
    assert ragged.concat().tolist() == [1, 2, 3]
    assert ragged.gather(np.array([1, -1])).tolist() == [[2, 3], [2, 3]]
    assert ragged.padded().tolist() == ragged.padded([None]).tolist() == [[1, 0], [2, 3]]
    assert ragged.padded(3, -1).tolist() == [[1, -1, -1], [2, 3, -1]]
    assert ragged.padded((1,)).tolist() == [[1], [2]]
    assert ragged.resize(0).padded().shape == (0, 0)
    gathered = at.TensorList.from_tensor([5, 6, 7]).gather(tensor([2, 0]))
    assert (gathered.is_lazy, gathered.tolist()) == (tensor(0).is_lazy, [7, 5])


def test_arrow(ragged):
    array = ragged.to_arrow()
    assert array.type.extension_name == "arrow.variable_shape_tensor"
    assert array.storage.field("data").to_pylist() == [[1], [2, 3]]
    assert values(at.Table({"x": ragged}).ragged("x")) == values(ragged)


def test_strings_and_dates(tensor):
    words = at.TensorList(at.string).push_back(tensor(["a"])).push_back(["b", "c\0"])
    assert words.padded().tolist() == [["a", ""], ["b", "c\0"]]
    assert words.padded(value="-").tolist() == [["a", "-"], ["b", "c\0"]]
    days = at.TensorList("date").push_back(["1970-01-03"]).push_back([])
    assert days.padded().astype(at.int64).tolist() == [[2], [0]]


def test_elements_of_unknown_length():
    x = at.arange(4).lazy()
    items = at.TensorList(at.int64, [None]).push_back(x[x > 2]).push_back(x[x > 1])
    assert (items.concat().is_lazy, items.concat().tolist()) == (True, [3, 2, 3])
    assert items.padded(2).tolist() == [[3, 0], [2, 3]]
    for fail in (items.padded, items.stack().collect):
        with pytest.raises(at.ShapeError):
            fail()
    with pytest.raises(at.ShapeError, match="push_back"):
        at.TensorList(at.int64, [2]).push_back(x[x > 2])[0].collect()


def test_unset_elements_cost_nothing():
    items = at.TensorList(at.int8).resize(10**12).set(10**11, [1, 2])
    assert values([items[5], items.pop_back()[1], items[10**11]]) == [[0, 0], [0, 0], [1, 2]]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda items: items.resize(0).pop_back(), IndexError),
        (lambda items: items[2], IndexError),
        (lambda items: items.gather([0.5]), at.DTypeError),
        (lambda items: items.gather(0), at.ShapeError),
        (lambda items: items.push_back([1.5]), at.DTypeError),
        (lambda items: items.push_back(np.ones(1, np.int32)), at.DTypeError),
        (lambda items: items.push_back([[1]]), at.ShapeError),
        (lambda items: items.stack(), at.ShapeError),
        (lambda items: items.resize(3)[2], at.ShapeError),
        (lambda items: items.resize(2**63), at.ShapeError),
        (lambda items: items.padded((2, 2)), at.ShapeError),
        (lambda items: items.padded(value=0.5), at.DTypeError),
    ],
)
def test_bad_calls(call, error, ragged):
    with pytest.raises(error) as caught:
        call(ragged)
    assert isinstance(caught.value, at.ArrowTensorError)


def test_a_long_list():
    items = at.TensorList(at.int64, ())
    for number in at.arange(5000):
        items = items.push_back(number)
    assert pickle.loads(pickle.dumps(items)).stack().tolist() == list(range(5000))
    for number in reversed(range(5000)):
        items, last = items.pop_back()
        assert last.item() == number
