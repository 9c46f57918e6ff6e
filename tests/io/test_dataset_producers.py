"""Files written by other tools, each against the answer stored beside it."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from arrowtensor.graph.source import Meter
from arrowtensor.io.dataset import open_dataset
from arrowtensor.memory.columns import (
    RawColumn,
    declared,
    decode,
    fill_nulls,
    first_shape,
    null_rows,
    ragged_rows,
)
from arrowtensor.memory.errors import FileError, NullError, ShapeError

FILES = Path(__file__).parents[1] / "data" / "files"
CASES = json.loads((FILES / "manifest.json").read_text(encoding="utf-8"))


def read(dataset, name):
    source = dataset.column((name,) if name in dataset.schema.names else tuple(name.split(".")))
    source = pickle.loads(pickle.dumps(source))
    parts = source.read(0, dataset.num_rows, Meter())
    return RawColumn.concat([RawColumn.empty(source.dtype), *parts])


def dense(column, shape=None):
    dtype, said = declared(column.dtype)
    block = decode(column, dtype, shape or first_shape(column) or said)
    return block if isinstance(block, np.ndarray) else np.array(block.tolist())


def check(case, folder):
    if case["kind"] == "error":
        with pytest.raises(FileError, match=Path(case["path"]).name):
            open_dataset(folder / case["path"], case["format"])
        return
    dataset = open_dataset(folder / case["path"], case["format"])
    expected = dict(np.load(folder / case["expect"]))
    columns = [read(dataset, name) for name in case.get("columns") or [case["column"]]]
    if "order_by" in case:
        order = np.argsort(dense(read(dataset, case["order_by"])))
        columns = [column[order] for column in columns]
    columns = pickle.loads(pickle.dumps(columns))
    if case["kind"] == "ragged":
        with pytest.raises(ShapeError, match="ragged"):
            dense(columns[0])
        rows = ragged_rows(columns[0])
        assert len(rows) == len(expected)
        for number, row in enumerate(rows):
            np.testing.assert_array_equal(row, expected[f"row{number}"], strict=True)
        return
    values = expected["values"]
    if case["kind"] == "nulls":
        mask = expected["mask"]
        with pytest.raises(NullError, match=Path(case["path"]).name):
            [dense(column) for column in columns]
        found = np.any([null_rows(column) for column in columns], axis=0)
        np.testing.assert_array_equal(found, mask.reshape(len(mask), -1).any(axis=1))
        columns = [fill_nulls(column, 7, first_shape(column)) for column in columns]
        values = np.where(mask, values.dtype.type(7), values)
    blocks = [dense(column) for column in columns]
    found = np.stack(blocks, axis=1) if "columns" in case else blocks[0]
    np.testing.assert_array_equal(found, values, strict=values.dtype.kind != "U")


@pytest.mark.parametrize("case", CASES, ids=[case["path"] for case in CASES])
def test_a_producers_file_gives_its_stored_answer(case):
    check(case, FILES)
