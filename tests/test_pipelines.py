"""Whole jobs on a corpus many times the memory limit, against NumPy in memory."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import arrowtensor as at
from tests import pipelines

ROWS = 40_000
rng = np.random.default_rng(0)
LABEL, YEAR = np.arange(ROWS) * 5 % 8, rng.integers(2020, 2028, ROWS)
X32 = (rng.standard_normal((ROWS, 96)) + 4 * rng.standard_normal((8, 96))[LABEL]).astype("f4")
X32[9::10] = X32[rng.integers(0, ROWS // 10, ROWS // 10) * 10]
X = X32.astype(np.float64)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "docs.parquet"
    embedding = pa.FixedSizeListArray.from_arrays(X32.ravel(), X.shape[1])
    columns = {"id": np.arange(ROWS), "year": YEAR, "label": LABEL, "embedding": embedding}
    pq.write_table(pa.table(columns), path, row_group_size=7000)
    return path


@pytest.fixture
def run(corpus, tmp_path):
    """Gives a pipeline's result, or else the table that it wrote."""

    def call(pipeline):
        with at.options(memory_limit="4MB"):
            result = pipeline(at.scan_parquet(corpus), tmp_path / "out.parquet")
        return at.read_parquet(tmp_path / "out.parquet") if result is None else result

    return call


def test_filtered_cosine_search(run):
    ids, scores = run(pipelines.filtered_cosine_search)
    q = pipelines.queries(X.shape[1])
    cosines = X @ q.T / np.outer(np.linalg.norm(X, axis=1), np.linalg.norm(q, axis=1))
    assert (YEAR[ids.to_numpy()] >= 2024).all()
    assert_allclose(scores, -np.sort(-cosines[YEAR >= 2024], axis=0)[:10], atol=1e-6)
    assert_allclose(scores, np.take_along_axis(cosines, ids.to_numpy(), 0), atol=1e-6)


def test_standardize_and_write(run):
    assert_allclose(
        run(pipelines.standardize_and_write)["z"], (X - X.mean(0)) / X.std(0), atol=1e-5
    )


def test_class_centroids(run):
    keys, centroids = run(pipelines.class_centroids)
    assert keys.tolist() == LABEL[:8].tolist()
    assert_allclose(centroids, [X[key == LABEL].mean(0) for key in LABEL[:8]], atol=1e-6)


def test_pca_and_project(run):
    expected = (X - X.mean(0)) @ np.linalg.eigh(np.cov(X.T))[1][:, -2:]
    assert_allclose(abs(run(pipelines.pca_and_project)["z"]), abs(expected), atol=1e-3)


def test_ten_rounds_of_k_means(run):
    centres = X[:8]
    for _ in range(10):
        nearest = np.argmin((centres**2).sum(1) - 2 * X @ centres.T, axis=1)
        centres = np.array([X[nearest == k].mean(0) for k in range(8)])
    assert_allclose(run(pipelines.ten_rounds_of_k_means), centres, atol=1e-5)


def test_drop_duplicate_rows(run):
    first = np.sort(np.unique(X32.view(f"V{X32[0].nbytes}"), return_index=True)[1])
    kept = run(pipelines.drop_duplicate_rows)
    assert_array_equal(kept["id"], first)
    assert_array_equal(kept["embedding"], X32[first])


def test_clip_to_percentiles(run):
    expected = np.clip(X, *np.quantile(X, [0.01, 0.99], axis=0))
    assert_allclose(run(pipelines.clip_to_percentiles)["z"], expected, 1e-6, 1e-6)


def test_image_channel_statistics(run):
    pixels = X.reshape(-1, 3)
    assert_allclose(run(pipelines.image_channel_statistics), [pixels.mean(0), pixels.std(0)], 1e-6)


def test_split_into_shuffled_batches(run):
    (rows, id_total, nbytes), test_ids = run(pipelines.split_into_shuffled_batches)
    assert rows + len(test_ids) == ROWS and abs(rows / ROWS - 0.9) < 0.01
    assert id_total + test_ids.sum().item() == sum(range(ROWS))
    assert nbytes == rows * X32[0].nbytes
