"""`Table.batches` under PyTorch's DataLoader."""

import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import arrowtensor as at

# A script of its own, since spawned workers import the module that defines the dataset.
TRAINING = """
import sys

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import arrowtensor as at


class Rows(IterableDataset):
    def __init__(self, table):
        self.table = table

    def __iter__(self):
        worker = get_worker_info()
        shard = (worker.id, worker.num_workers)
        for batch in self.table.batches(64, shuffle=True, seed=0, shard=shard):
            yield torch.from_dlpack(batch["id"]), torch.from_dlpack(batch["z"])


if __name__ == "__main__":
    at.set_options(threads=2, block_bytes=4096)
    table = at.scan_parquet(sys.argv[1])
    table = table.filter(table["id"] % 5 > 0)
    table = table.with_columns(z=table["x"] - at.mean(table["x"], axis=0))
    train = table.filter(table.random(0) < 0.9)
    expected = train.collect()  # the workers start from a process that has used its threads
    loader = DataLoader(
        Rows(train), batch_size=None, num_workers=2, multiprocessing_context=sys.argv[2]
    )
    ids, z = map(torch.cat, zip(*loader))
    assert ids.tolist() != ids.sort().values.tolist() == expected["id"].tolist()
    np.testing.assert_allclose(z[ids.argsort()], expected["z"], atol=1e-6)
"""


@pytest.fixture
def path(tmp_path):
    x = np.random.default_rng(0).random((3000, 16), np.float32)
    with at.options(memory_limit="400kB"):  # for several row groups
        at.write_parquet({"id": np.arange(3000), "x": x}, tmp_path / "t.parquet")
    return tmp_path / "t.parquet"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_share_out_a_split(tmp_path, path, method):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"there is no {method} here")
    (tmp_path / "train.py").write_text(TRAINING)
    command = [sys.executable, tmp_path / "train.py", os.fspath(path), method]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("shuffle", [False, True])
def test_pytorch_shares_a_batchs_memory(path, shuffle):
    for batch in at.scan_parquet(path).batches(1000, shuffle=shuffle):
        torch.from_dlpack(batch["x"]).zero_()
        assert not at.any(batch["x"] != 0)
