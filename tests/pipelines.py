"""Whole jobs as a user would write them, on a Table with `id`, `year`, `label` and `embedding`.

The tests check them against answers in memory, and the benchmarks run them under a memory limit.
"""

import numpy as np

import arrowtensor as at


def queries(width):
    return np.random.default_rng(1).standard_normal((100, width), dtype=np.float32)


def filtered_cosine_search(docs, out):
    docs = docs.filter(docs["year"] >= 2024)
    x = at.normalize(docs["embedding"])
    best = at.top_k(x @ at.normalize(queries(x.shape[1])).T, 10, axis=0)
    return at.collect(docs["id"][best.indices], best.values)


def standardize_and_write(docs, out):
    x = docs["embedding"]
    at.write_parquet({"z": (x - at.mean(x, axis=0)) / at.std(x, axis=0)}, out)


def class_centroids(docs, out):
    classes = at.group_by(docs["label"])
    return at.collect(classes.keys, classes.mean(docs["embedding"]))


def pca_and_project(docs, out):
    x = docs["embedding"]
    _, vectors = at.linalg.eigh(at.cov(x, rowvar=False))
    at.write_parquet({"z": (x - at.mean(x, axis=0)) @ vectors[:, -2:].astype(x.dtype)}, out)


def ten_rounds_of_k_means(docs, out):
    x = docs["embedding"]
    centres = x[:8].collect()
    for _ in range(10):
        nearest = at.argmin(at.sum(centres**2, axis=1) - 2 * (x @ centres.T), axis=1)
        centres = at.group_by(nearest, size=8).mean(x).collect()
    return centres


def drop_duplicate_rows(docs, out):
    at.write_parquet(docs.filter(at.first_occurrence(docs["embedding"], axis=0)), out)


def clip_to_percentiles(docs, out):
    x = docs["embedding"]
    low, high = at.quantile(x, [0.01, 0.99], axis=0).astype(x.dtype)
    at.write_parquet({"z": at.clip(x, low, high)}, out)


def image_channel_statistics(docs, out):
    x = docs["embedding"]
    images = x.reshape(-1, 4, x.shape[1] // 12, 3)
    return at.collect(at.mean(images, axis=(0, 1, 2)), at.std(images, axis=(0, 1, 2)))


def split_into_shuffled_batches(docs, out):
    is_train = docs.random(0) < 0.9
    batches = docs.filter(is_train).batches(256, shuffle=True, seed=1)
    seen = [
        (len(batch), at.sum(batch["id"]).item(), batch["embedding"].nbytes) for batch in batches
    ]
    return np.sum(seen, axis=0), docs.filter(~is_train)["id"].collect()


ALL = [
    filtered_cosine_search,
    standardize_and_write,
    class_centroids,
    pca_and_project,
    ten_rounds_of_k_means,
    drop_duplicate_rows,
    clip_to_percentiles,
    image_channel_statistics,
    split_into_shuffled_batches,
]
