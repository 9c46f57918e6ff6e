import gc
import pickle

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import arrowtensor as at
from arrowtensor.io.ipc import IpcShard

COUNT, GROUP = 4000, 250
IDS = np.arange(COUNT)
X = (IDS[:, None] + np.arange(8) / 8).astype(np.float32)


def arrow_table():
    x = pa.FixedSizeListArray.from_arrays(pa.array(X.ravel()), 8)
    return pa.table({"id": IDS, "x": x, "name": IDS.astype(str)}, metadata={"by": "us"})


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("batches") / "t.parquet"
    pq.write_table(arrow_table(), path, row_group_size=GROUP)
    return path


@pytest.fixture(params=["scan", "read", "tensors", "cache"])
def table(request, path):
    with at.options(memory_limit="600kB"):  # a window then holds about a quarter of the rows
        if request.param == "tensors":
            yield at.Table({"id": IDS, "x": X, "name": IDS.astype(str)})
        elif request.param == "read":
            yield at.read_parquet(path)
        else:
            scan = at.scan_parquet(path)
            yield scan.cache() if request.param == "cache" else scan


def ids_of(batches):
    """The ids in order, having checked that each batch's columns hold the same rows."""
    ids = []
    for batch in batches:
        assert not batch.is_lazy
        rows = batch["id"].tolist()
        np.testing.assert_array_equal(batch["x"], X[rows], strict=True)
        assert batch["name"].tolist() == list(map(str, rows))
        ids += rows
    return ids


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("size", [333, 1000, 10**9])
def test_batches_have_one_size_and_hold_every_row(table, size, shuffle):
    batches = list(table.batches(size, shuffle=shuffle, seed=0))
    assert list(map(len, batches)) == [min(size, COUNT - n) for n in range(0, COUNT, size)]
    ids = ids_of(batches)
    assert sorted(ids) == IDS.tolist()
    assert (ids == IDS.tolist()) != shuffle
    whole = table.batches(size, shuffle=shuffle, drop_last=True)
    assert list(map(len, whole)) == [size] * (COUNT // size)


def test_a_seed_fixes_the_order_on_any_number_of_threads(table):
    def order(seed, threads=2):
        with at.options(threads=threads):
            return ids_of(table.batches(500, shuffle=True, seed=seed))

    assert order(1, threads=1) == order(1, threads=5) != order(2)
    assert order(None) != order(None)


def test_a_batch_mixes_row_groups_from_all_over(table):
    firsts = [next(table.batches(64, shuffle=True, seed=seed))["id"].tolist() for seed in range(8)]
    groups = [{row // GROUP for row in first} for first in firsts]
    assert min(map(len, groups)) >= 3
    assert len(set().union(*groups)) >= 12


def test_one_huge_row_group_is_shuffled_in_pieces(tmp_path):
    pq.write_table(arrow_table(), tmp_path / "t.parquet", data_page_size=2000, write_batch_size=80)
    with at.options(memory_limit="600kB"):
        ids = ids_of(at.scan_parquet(tmp_path / "t.parquet").batches(100, shuffle=True, seed=0))
    assert sorted(ids) == IDS.tolist()
    assert np.ptp(ids[:100]) > COUNT / 2


def test_a_compressed_batch_is_decoded_once_in_a_shuffle(tmp_path, monkeypatch):
    at.write_ipc({"x": X}, tmp_path / "t.arrow", compression="lz4")
    reads, read = [], IpcShard.read_batches
    monkeypatch.setattr(IpcShard, "read_batches", lambda *args: reads.append(0) or read(*args))
    with at.options(memory_limit="600kB"):
        batches = list(at.scan_ipc(tmp_path / "t.arrow").batches(COUNT, shuffle=True))
    assert sorted(batches[0]["x"].tolist()) == X.tolist() != batches[0]["x"].tolist()
    assert len(reads) == 1


def even(t):
    return t.filter(t["id"] % 2 == 0)


PLANS = {
    "all": lambda t: t,
    "filtered": even,
    "pruned": lambda t: t.filter(t["id"] >= 3100),
    "none": lambda t: t.filter(t["id"] < 0),
    "two rows": lambda t: t.head(2),
    "taken": lambda t: t.take(IDS[::-7]),
    "centred": lambda t: (u := even(t)).with_columns(z=u["id"] - at.mean(u["id"])),
    "split": lambda t: t.filter(t.random(0) < 0.9),
    "split after a filter": lambda t: (u := even(t)).filter(u.random(0) < 0.9),
    "running sum": lambda t: (u := even(t)).with_columns(z=at.cumulative_sum(u["id"])),
    "column by position": lambda t: even(t).with_columns(z=np.arange(COUNT // 2)),
}


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)
def test_shards_together_are_what_collect_gives(path, plan, shuffle):
    table = plan(at.scan_parquet(path))
    expected = table.to_arrow()
    with at.options(memory_limit="600kB"):
        shards = [table.batches(300, shuffle=shuffle, shard=(i, 3)) for i in range(3)]
        batches = [batch.to_arrow() for shard in shards for batch in shard]
    found = pa.concat_tables([expected.slice(0, 0), *batches])
    if shuffle:
        found, expected = found.sort_by("id"), expected.sort_by("id")
    assert found.equals(expected, check_metadata=True)


def test_shards_are_even(table):
    assert [len(ids_of(table.batches(100, shard=(i, 3)))) for i in range(3)] == [1333, 1333, 1334]


def test_shards_share_out_the_row_groups_that_a_filter_keeps(path):
    late = PLANS["pruned"](at.scan_parquet(path))
    assert [len(ids_of(late.batches(100, shard=(i, 4)))) for i in range(4)] == [150, 250, 250, 250]


def test_a_shard_reads_only_its_share(tmp_path):
    for number in range(4):
        pq.write_table(arrow_table().slice(1000 * number, 1000), tmp_path / f"{number}.parquet")
    table = at.scan_parquet(tmp_path)
    for number in (0, 1, 3):
        (tmp_path / f"{number}.parquet").unlink()
    assert sorted(ids_of(table.batches(64, shuffle=True, shard=(2, 4)))) == list(range(2000, 3000))


def test_an_earlier_pass_runs_once(path):
    seen = []

    def noted(ids):
        seen.extend(ids)
        return ids

    table = at.scan_parquet(path)
    y = at.map_batches(noted, table["id"], dtype=at.int64, shape=())
    batches = table.with_columns(z=y - at.max(y)).batches(100, shuffle=True)
    assert not seen
    assert all(at.all(batch["z"] == batch["id"] - IDS[-1]) for batch in batches)
    assert sorted(seen) == IDS.tolist()


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_batch_is_writable_and_its_own(table, shuffle):
    for batch in table.batches(900, shuffle=shuffle):
        recorded = batch.lazy()
        for each in (batch, pickle.loads(pickle.dumps(batch.select("x")))):
            x = each["x"].to_numpy()
            assert np.shares_memory(x, np.from_dlpack(each["x"], copy=False))
            each["x"][0] = -1
            x[1:] = -1
            assert each.to_arrow()["x"].to_pylist() == [[-1] * 8] * len(batch)
        batch["name"][0] = "changed"
        assert batch["name"][0].item() == "changed"
        ids_of([recorded.collect()])
    assert ids_of(table.batches(COUNT)) == IDS.tolist()


def test_nulls_ragged_rows_and_maps_stay_as_they_are(tmp_path):
    maps = pa.array([[("k", n)] for n in range(50)], pa.map_(pa.string(), pa.int8()))
    tokens = [None if n % 7 == 3 else [n] * (n % 4) for n in range(50)]
    arrow = pa.table({"id": range(50), "tokens": tokens, "maps": maps})
    pq.write_table(arrow, tmp_path / "t.parquet", row_group_size=9)
    batches = list(at.scan_parquet(tmp_path / "t.parquet").batches(16, shuffle=True, seed=0))
    assert batches[0].drop_nulls().padded("tokens", 5).shape[1:] == (5,)
    with pytest.raises(at.NullError, match=r"t\.parquet"):
        [batch["tokens"] for batch in batches]
    at.write_parquet(batches, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").sort_by("id").to_pylist() == arrow.to_pylist()


@pytest.mark.parametrize("shuffle", [False, True])
def test_memory_stays_within_the_limit(tmp_path, shuffle):
    rows = at.asarray(np.ones(256, np.float32)).lazy() * at.arange(60_000, dtype="f4")[:, None]
    at.write_parquet({"x": rows}, tmp_path / "t.parquet")
    before = pa.total_allocated_bytes()
    with at.options(memory_limit="16MB"):
        batches = at.scan_parquet(tmp_path / "t.parquet").batches(500, shuffle=shuffle)
        assert max(pa.total_allocated_bytes() - before for _ in batches) < 16e6
        with pytest.raises(at.MemoryLimitError, match="smaller batches"):
            next(at.scan_parquet(tmp_path / "t.parquet").batches(60_000, shuffle=shuffle))


@pytest.mark.parametrize("shuffle", [False, True])
def test_an_abandoned_iterator_leaves_no_open_file(path, shuffle):
    with at.options(memory_limit="600kB", threads=3):
        batches = at.scan_parquet(path).batches(10, shuffle=shuffle)
        next(batches)
    gc.disable()
    try:
        del batches
        assert str(path) not in [file.path for file in psutil.Process().open_files()]
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "settings", [{"size": 0}, {"size": 1.5}, {"shard": (2, 2)}, {"shard": 1}, {"seed": -1}]
)
def test_bad_arguments_raise_at_the_call(settings):
    with pytest.raises(at.ArrowTensorError, match="batches"):
        at.Table({"id": IDS}).batches(**{"size": 1} | settings)
