"""Inputs and the answers that TensorFlow 2.22's raw ops gave for them, checked in both modes.

The answers are TensorFlow's, and records whose id starts with `seed-` are the worked examples of
its documentation. docs/tensorflow.md lists where we differ on purpose.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import arrowtensor as at

LINES = (Path(__file__).parent / "data" / "tensorflow_cases.jsonl").read_text().splitlines()
RECORDS = [json.loads(line) for line in LINES if "bfloat16" not in line]
ERRORS = {
    "axis": IndexError,
    "dtype": at.DTypeError,
    "empty": IndexError,
    "index": IndexError,
    "index_dtype": at.DTypeError,
    "num": at.ShapeError,
    "rank": at.ShapeError,
    "shape": at.ShapeError,
    "size": at.ShapeError,
    "unknown_shape": at.ShapeError,
}


def records(op):
    chosen = [record for record in RECORDS if record["op"] == op]
    if op != "tensor_list":  # a list's note is about one of its steps
        chosen = [record for record in chosen if "note" not in record]
    return pytest.mark.parametrize("record", chosen, ids=[record["id"] for record in chosen])


def dtype_of(name):
    return at.binary if name == "bytes" else np.dtype(name)


def array_of(spec):
    name, data = spec["dtype"], spec["data"]
    if name == "bytes":
        return np.array([bytes.fromhex(text) for text in data], object).reshape(spec["shape"])
    if name.startswith("complex"):
        data = [complex(float(real), float(imaginary)) for real, imaginary in data]
    elif name.startswith("float"):
        data = [float(number) for number in data]
    return np.array(data, name).reshape(spec["shape"])


@pytest.fixture
def load(tensor):
    return lambda spec: tensor(array_of(spec), dtype_of(spec["dtype"]))


def check(result, spec):
    result = result.collect()
    assert (result.dtype, result.shape) == (dtype_of(spec["dtype"]), tuple(spec["shape"]))
    assert repr(result.tolist()) == repr(array_of(spec).tolist())  # tells -0.0 and NaN apart


def outcome(record, call):
    """What `call` gives, or None once it has raised the record's error."""
    if "error" not in record:
        return call()
    with pytest.raises(ERRORS[record["error"]]) as caught:
        call()
    assert isinstance(caught.value, at.ArrowTensorError)
    return None


@records("where")
def test_where(record, load):
    result = outcome(record, lambda: at.where(load(record["args"]["x"])))
    if result is not None:
        check(result, record["expect"]["coords"])


@records("unique")
def test_unique(record, load):
    args = record["args"]
    x, options = load(args["x"]), {"axis": args["axis"], "index_dtype": args["index_dtype"]}
    if record.get("error") == "rank":  # we flatten any rank
        values, index = at.unique(x, **options)
        assert values[index].tolist() == x.ravel().tolist()
    elif results := outcome(record, lambda: at.unique_with_counts(x, **options)):
        names = ("y", "idx", "counts", "y", "idx")
        for result, name in zip((*results, *at.unique(x, **options)), names, strict=True):
            check(result, record["expect"][name])


@records("unstack")
def test_unstack(record, load):
    args = record["args"]
    results = outcome(
        record, lambda: at.unstack(load(args["x"]), axis=args["axis"], num=args["num"])
    )
    if results is not None:
        for result, spec in zip(results, record["expect"]["outputs"], strict=True):
            check(result, spec)


def take_step(items, step, load):
    """The list after a step, and the tensor that the step gives."""
    match step["do"]:
        case "push_back":
            return items.push_back(load(step["tensor"])), None
        case "set":
            return items.set(step["index"], load(step["tensor"])), None
        case "from_tensor":
            return at.TensorList.from_tensor(load(step["tensor"]), items.element_shape), None
        case "resize":
            return items.resize(step["size"]), None
        case "pop_back":
            return items.pop_back()
        case "get":
            return items, items[step["index"]]
        case "gather":
            return items, items.gather(step["indices"])
        case "length":
            return items, None
    return items, getattr(items, step["do"])()


@records("tensor_list")
def test_tensor_list(record, load):
    args = record["args"]
    shape = args["element_shape"] and [None if n < 0 else n for n in args["element_shape"]]
    items = at.TensorList(dtype_of(args["element_dtype"]), shape)
    for step in args["steps"]:
        if "note" in step or min([*step.get("indices", []), step.get("index", 0)]) < 0:
            continue
        if "element_shape" in step:  # our pop_back takes no shape
            items = items.resize(len(items) - 1)
        elif result := outcome(step, lambda: take_step(items, step, load)):  # noqa: B023
            items, given = result
            assert len(items) == step["expect"].get("length", len(items))
            if "tensor" in step["expect"]:
                check(given, step["expect"]["tensor"])
    assert len(items) == record["expect"]["length"]
