"""A bad call raises one of our errors, which names the function that was called."""

import importlib
import inspect

import numpy as np
import pytest

import arrowtensor as at

MODULES = (at, at.linalg, at.fft, at.random)
TAKE_ONE_TENSOR = [
    function
    for module in MODULES
    for function in map(vars(module).get, module.__all__)
    if inspect.isfunction(function)
    and [
        p.annotation
        for p in inspect.signature(function).parameters.values()
        if p.default is p.empty
    ]
    == ["TensorLike"]
    and function is not at.where
]


@pytest.mark.parametrize("function", TAKE_ONE_TENSOR, ids=lambda function: function.__name__)
def test_a_value_that_is_no_tensor(function):
    with pytest.raises(at.DTypeError, match=f"^{function.__name__}: got object, needs"):
        function(object())


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda x: at.nanargmax(x, 5), at.AxisError, "nanargmax: axis 5"),
        (lambda x: at.hstack([x, x.T]), at.ShapeError, "hstack: "),
        (lambda x: at.dot(x, x), at.ShapeError, "dot: shapes"),
        (lambda x: at.take(x, [9], axis=0), at.BoundsError, "take: "),
        (lambda x: at.add(x, None), at.DTypeError, "add: got NoneType"),
        (lambda x: at.concat(3), at.DTypeError, "concat: got int, needs a list"),
        (lambda x: at.permute_dims(x, 1.5), at.DTypeError, "permute_dims: each axis"),
        (lambda x: at.std(x, correction="a"), at.DTypeError, "std: .* real number"),
        (lambda x: at.histogram(x, range=3), at.ArgumentError, "histogram: .* pair"),
        (lambda x: at.repeat(x, [1, 2, 3], axis=0), ValueError, "repeat: got 3 counts"),
        (lambda x: at.mean(x, 0), at.DTypeError, r"mean: .* call it as mean\(x, /, \*, axis=None"),
        (lambda x: x[(None,) * 63], at.ShapeError, "index: .* the limit is 64"),
        (lambda x: at.group_by((x, x)), at.DTypeError, "group_by: .* table.select"),
    ],
)
def test_errors_name_the_call(tensor, call, error, message):
    with pytest.raises(error, match=f"^{message}"):
        call(tensor(np.ones((2, 3))))


@pytest.mark.parametrize("name", ["fft", "linalg", "random"])
def test_submodules_import_and_list_their_public_names(name):
    module = importlib.import_module(f"arrowtensor.{name}")
    assert module is getattr(at, name)
    assert {name for name in dir(module) if name[0] != "_"} == set(module.__all__)


@pytest.mark.parametrize(
    "module, name, advice",
    [(at, "cumsum", "at.cumulative_sum"), (at, "interp", "np.interp"), (at.random, "rand", "seed")],
)
def test_a_missing_numpy_name_says_what_to_use(module, name, advice):
    with pytest.raises(AttributeError, match=advice):
        getattr(module, name)
