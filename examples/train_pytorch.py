"""Train a PyTorch classifier on shuffled batches that worker processes stream from Parquet."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import arrowtensor as at


class Batches(IterableDataset):
    """Each DataLoader worker reads only its own share of a lazy Table."""

    def __init__(self, table, seed):
        self.table, self.seed = table, seed

    def __iter__(self):
        worker = get_worker_info()
        shard = worker and (worker.id, worker.num_workers)
        for batch in self.table.batches(256, shuffle=True, seed=self.seed, shard=shard):
            yield torch.from_dlpack(batch["x"]), torch.from_dlpack(batch["label"])


def make_parts():
    """Points around four centres, far from the origin."""
    rng = np.random.default_rng(0)
    centres = rng.normal(100, 3, (4, 32))
    for _ in range(8):
        label = rng.integers(0, 4, 5000)
        yield {"x": rng.normal(centres[label], 6).astype(np.float32), "label": label}


def main(folder):
    at.write_parquet(make_parts(), f"{folder}/points/")

    points = at.scan_parquet(folder / "points")
    is_train = points.random(seed=0) < 0.9
    x = points.filter(is_train)["x"]
    mean, std = at.collect(at.mean(x, axis=0), at.std(x, axis=0))
    points = points.with_columns(x=(points["x"] - mean) / std)
    train, test = points.filter(is_train), points.filter(~is_train).collect()

    torch.manual_seed(0)
    model = torch.nn.Linear(32, 4)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(2):
        for x, label in DataLoader(Batches(train, seed=epoch), batch_size=None, num_workers=2):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(x), label).backward()
            optimizer.step()
        predicted = model(torch.from_dlpack(test["x"])).argmax(1)
        print(f"Epoch {epoch}: test accuracy {at.mean(test['label'] == predicted):.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
