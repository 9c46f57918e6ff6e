"""Scans of an object store, with the requests and bytes that the server saw."""

import pickle

import numpy as np
import pytest
from moto.s3.responses import S3Response

import arrowtensor as at

ROWS, PARTS = 8000, 4
X = np.random.default_rng(0).random((ROWS, 256), np.float32)
FOOTER_BYTES = 1 << 16  # the end of each file is fetched in one request


@pytest.fixture
def served(monkeypatch):
    """The size of each range of an object that the server is asked for."""
    sizes, respond = [], S3Response._key_response

    def counting(self, request, *args, **kwargs):
        if request.method == "GET":
            first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
            sizes.append(last + 1 - first)
        return respond(self, request, *args, **kwargs)

    monkeypatch.setattr(S3Response, "_key_response", counting)
    return sizes


@pytest.fixture(params=["parquet", "ipc"])
def scan(request, s3):
    write, scan = (getattr(at, f"{verb}_{request.param}") for verb in ("write", "scan"))
    for part, ids in enumerate(np.split(np.arange(ROWS), PARTS)):
        write({"id": ids, "x": X[ids]}, s3.uri(f"docs/part={part}/"))
    return lambda: scan(s3.uri("docs/"))


def test_a_scan_fetches_only_what_the_plan_needs(scan, served):
    def cost(compute):
        served.clear()
        result = compute()
        return result, len(served), sum(served)

    table, requests, nbytes = cost(scan)
    assert requests <= 5 * PARTS and nbytes <= PARTS * FOOTER_BYTES

    total, requests, nbytes = cost(at.sum(table["id"]).item)
    assert total == sum(range(ROWS))
    assert requests <= 3 * PARTS and nbytes < X.nbytes / 50

    x, requests, nbytes = cost(table["x"].to_numpy)
    np.testing.assert_array_equal(x, X)
    assert requests <= 3 * PARTS and nbytes < 1.05 * X.nbytes

    x, requests, nbytes = cost(table.filter(table["part"] == 3)["x"].to_numpy)
    np.testing.assert_array_equal(x, X[-ROWS // PARTS :])
    assert requests <= 3 and nbytes < 1.05 * X.nbytes / PARTS

    batches, _, nbytes = cost(lambda: list(table.batches(1000, shuffle=True, shard=(1, PARTS))))
    assert sum(map(len, batches)) == ROWS // PARTS
    assert nbytes < 1.3 * X.nbytes / PARTS


def test_a_remote_table_pickles_and_notices_a_replaced_object(s3):
    path, options = f"{s3.bucket}/t.parquet", {"filesystem": s3.filesystem}
    at.write_parquet({"id": np.arange(5)}, path, **options)
    table = pickle.loads(pickle.dumps(at.scan_parquet(path, **options)))
    assert table["id"].tolist() == [0, 1, 2, 3, 4]
    at.write_parquet({"id": np.arange(50)}, path, **options)
    with pytest.raises(at.FileError, match="changed since"):
        table.collect()
