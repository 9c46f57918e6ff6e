"""Filter a Parquet file of embeddings, standardize them, write them back, and search them."""

import tempfile
from pathlib import Path

import numpy as np

import arrowtensor as at


def make_corpus(path):
    rng = np.random.default_rng(0)
    rows = 20_000
    columns = {
        "id": np.arange(rows),
        "year": rng.integers(2020, 2027, rows),
        "lang": rng.choice(["en", "de"], rows),
        "embedding": rng.standard_normal((rows, 384), dtype=np.float32),
    }
    at.write_parquet(columns, path)


def main(folder):
    make_corpus(folder / "corpus.parquet")

    docs = at.scan_parquet(folder / "corpus.parquet")
    docs = docs.filter((docs["year"] >= 2024) & (docs["lang"] == "en"))
    x = docs["embedding"]
    z = (x - at.mean(x, axis=0)) / at.std(x, axis=0)
    print(z.explain(), end="\n\n")
    at.write_parquet(docs.with_columns(z=z), folder / "out.parquet")
    print(at.scan_parquet(folder / "out.parquet"), end="\n\n")

    queries = x[:2].to_numpy()
    best = at.top_k(z @ queries.T, 10, axis=0)
    ids, scores = at.collect(docs["id"][best.indices], best.values)
    for number, own_id in enumerate(docs["id"][:2].tolist()):
        print(f"Nearest to document {own_id}: {ids[:3, number].tolist()}", end=", ")
        print(f"best score {scores[0, number]:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
