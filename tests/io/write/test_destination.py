"""Paths, modes, folders of parts, and parts written by other processes."""

import os
import pickle
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import fsspec
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

from arrowtensor.io.write import Destination, destination
from arrowtensor.memory.errors import ArgumentError, FileError
from tests.io.write.support import FORMATS, failing_after, folder_ids, load, numbered, save

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
UNTOUCHED = iter(lambda: pytest.fail("a batch was pulled"), None)


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(destination, "PART_BYTES", 1)
    return {"memory_limit": 1 << 18}


def test_a_file_is_overwritten_by_default(tmp_path):
    path = tmp_path / "new" / "é [1]" / "t.parquet"
    save(numbered(0, 5), path)
    save(numbered(5, 9), path)
    assert load(path).equals(numbered(5, 9))
    assert os.listdir(path.parent) == ["t.parquet"]


@pytest.mark.parametrize("name", ["t", "t/"])
def test_mode_error_keeps_existing_data(tmp_path, name):
    save(numbered(0, 5), f"{tmp_path}/{name}", mode="error")
    with pytest.raises(FileExistsError, match="overwrite") as raised:
        save(numbered(0, 5), f"{tmp_path}/{name}", mode="error", batches=UNTOUCHED)
    assert isinstance(raised.value, FileError)


@pytest.mark.parametrize("name", ["t", "t/"])
def test_mode_error_notices_data_that_arrives_meanwhile(tmp_path, name):
    def batches():
        save(numbered(7, 9), f"{tmp_path}/{name}")
        yield from numbered(0, 5).to_batches()

    with pytest.raises(FileExistsError):
        save(numbered(0, 0), f"{tmp_path}/{name}", mode="error", batches=batches())
    ids = folder_ids(tmp_path / "t") if "/" in name else load(tmp_path / "t")["id"].to_pylist()
    assert ids == [7, 8]
    assert not list(tmp_path.rglob(".*"))


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("t", {"mode": "w"}, ArgumentError, "mode must be one of"),
        ("t", {"mode": "append"}, ArgumentError, 'end the path in "/"'),
        ("t", {"compression": "rar"}, ArgumentError, "compression must be one of"),
        ("t", {"compression": "snappy", "format": "ipc"}, ArgumentError, "zstd"),
        ("file/", {}, FileError, "not a folder"),
        ("file/t", {}, FileError, "file/t"),
    ],
)
def test_bad_arguments_are_refused_before_any_batch(tmp_path, name, options, error, message):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(error, match=message):
        save(numbered(0, 1), f"{tmp_path}/{name}", batches=UNTOUCHED, **options)
    assert os.listdir(tmp_path) == ["file"]


@posix_only
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FileError, match="not a regular file"):
        save(numbered(0, 1), tmp_path / "pipe")


@posix_only
def test_permissions_are_normal_and_kept(tmp_path):
    def mode(path):
        return stat.S_IMODE(path.stat().st_mode)

    (tmp_path / "plain").mkdir()
    (tmp_path / "plain" / "file").touch()
    save(numbered(0, 1), tmp_path / "t")
    save(numbered(0, 1), f"{tmp_path}/parts/")
    assert mode(tmp_path / "parts") == mode(tmp_path / "plain")
    for file in [tmp_path / "t", *(tmp_path / "parts").iterdir()]:
        assert mode(file) == mode(tmp_path / "plain" / "file")
    (tmp_path / "t").chmod(0o640)
    save(numbered(0, 2), tmp_path / "t")
    assert mode(tmp_path / "t") == 0o640


@posix_only
def test_links_are_followed(tmp_path):
    (tmp_path / "link").symlink_to("real")
    save(numbered(0, 3), tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert load(tmp_path / "real").num_rows == 3


@posix_only
def test_overwrite_leaves_the_files_of_a_linked_folder(tmp_path):
    save(numbered(0, 3), f"{tmp_path}/elsewhere/")
    save(numbered(3, 6), f"{tmp_path}/t/")
    (tmp_path / "t" / "link").symlink_to(tmp_path / "elsewhere")
    save(numbered(6, 9), tmp_path / "t", mode="overwrite")
    assert folder_ids(tmp_path / "t") == [6, 7, 8]
    assert folder_ids(tmp_path / "elsewhere") == [0, 1, 2]


@pytest.mark.parametrize("format", FORMATS)
def test_folder_modes(tmp_path, format, small_parts):
    folder = tmp_path / "t"
    table = numbered(0, 1000)
    save(table, f"{folder}/", format, batches=table.to_batches(50), **small_parts)
    assert len(os.listdir(folder)) > 9
    with pytest.raises(FileExistsError):
        save(table, folder, format)
    for start in range(1000, 2200, 100):
        save(numbered(start, start + 100), folder, format, mode="append", **small_parts)
    assert folder_ids(folder, format) == list(range(2200))
    save(numbered(5, 8), folder, format, mode="overwrite")
    assert folder_ids(folder, format) == [5, 6, 7]
    assert len(os.listdir(folder)) == 1


def test_other_readers_see_a_folder_in_order(tmp_path, small_parts):
    save(numbered(0, 900), tmp_path, **small_parts)
    save(numbered(900, 1000), tmp_path, mode="append")
    expected = list(range(1000))
    assert pq.read_table(tmp_path)["id"].to_pylist() == expected
    assert pd.read_parquet(tmp_path)["id"].tolist() == expected
    assert pl.read_parquet(tmp_path)["id"].to_list() == expected
    assert duckdb.read_parquet(f"{tmp_path}/*.parquet").df()["id"].tolist() == expected


def test_no_rows_make_one_part_and_append_none(tmp_path):
    for _ in range(2):
        save(numbered(0, 0), tmp_path, mode="append")
    (part,) = tmp_path.iterdir()
    assert load(part).equals(numbered(0, 0))


@pytest.mark.parametrize("old", ["0", "data_9", "part", "part.3", "part-7", "train-9-of-9", "z/a"])
def test_appends_come_after_parts_of_any_name(tmp_path, old):
    save(numbered(0, 2), tmp_path / f"{old}.parquet")
    for start in range(2, 26, 2):
        save(numbered(start, start + 2), tmp_path, mode="append")
    assert folder_ids(tmp_path) == list(range(26))


def vectors(row, type):
    return pa.table({"x": pa.array([row], type), "id": [9]})


@pytest.mark.parametrize(
    "misfit",
    [
        pa.table({"id": [1]}),
        vectors([1] * 3, pa.list_(pa.float32(), 3)),
        vectors(["a"], pa.list_(pa.string())),
        vectors(1, pa.float32()),
        vectors([1] * 64, pa.list_(pa.float64(), 64)),
    ],
)
def test_append_refuses_columns_that_do_not_fit(tmp_path, misfit):
    save(numbered(0, 2), tmp_path)
    with pytest.raises(FileError, match=r"'x'.*new rows"):
        save(misfit, tmp_path, mode="append", batches=UNTOUCHED)


def test_append_takes_the_same_values_in_another_layout(tmp_path):
    save(numbered(0, 2), tmp_path)
    save(vectors([1] * 64, pa.large_list(pa.float32())), tmp_path, mode="append")
    assert folder_ids(tmp_path) == [0, 1, 9]


def test_append_checks_a_width_that_the_parts_do_not_declare(tmp_path):
    save(vectors([1] * 3, pa.list_(pa.float32())), tmp_path)
    with pytest.raises(FileError, match=r"\(3,\) in its parts, \(64,\)"):
        save(numbered(0, 2), tmp_path, mode="append")
    save(vectors([1] * 3, pa.list_(pa.float32(), 3)), tmp_path, mode="append")
    assert folder_ids(tmp_path) == [9, 9]


def test_append_allows_for_seconds_stored_as_milliseconds(tmp_path):
    table = pa.table({"id": [1], "at": pa.array([0], pa.timestamp("s"))})
    for _ in range(2):
        save(table, tmp_path, mode="append")
    assert folder_ids(tmp_path) == [1, 1]


def test_append_refuses_the_root_of_hive_partitions(tmp_path):
    save(numbered(0, 2), f"{tmp_path}/year=2024/")
    with pytest.raises(FileError, match="hive"):
        save(numbered(2, 4), tmp_path, mode="append")


def test_overwrite_removes_only_parts(tmp_path):
    kept = ["README.md", "LICENSE", "notes.json", "other.arrow", "_old.parquet", "docs/a.txt"]
    for name in kept:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
    save(numbered(0, 2), tmp_path / "year=2024" / "old.parquet")
    save(numbered(2, 4), tmp_path, mode="overwrite")
    assert folder_ids(tmp_path) == [2, 3]
    assert all((tmp_path / name).read_text() == "mine" for name in kept)
    assert not (tmp_path / "year=2024").exists()


@pytest.mark.parametrize("name", ["t", "t/"])
def test_writing_onto_what_is_being_read(tmp_path, name, small_parts):
    path = f"{tmp_path}/{name}"
    save(numbered(0, 500), path, **small_parts)

    def batches():
        for file in sorted(tmp_path.rglob("*.parquet")) or [path]:
            with pq.ParquetFile(file) as reader:
                yield from reader.iter_batches(50)

    save(numbered(0, 0), path, mode="overwrite", batches=batches(), **small_parts)
    assert pq.read_table(path).equals(numbered(0, 500))


@pytest.mark.parametrize("attempt", range(5))
def test_simultaneous_appends_all_survive(tmp_path, small_parts, attempt):
    ready = threading.Barrier(4, timeout=30)

    def append(start):
        def batches():
            yield from numbered(start, start + 200).to_batches()
            ready.wait()

        save(numbered(0, 0), f"{tmp_path}/t/", mode="append", batches=batches(), **small_parts)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append, range(0, 800, 200)))
    ids = folder_ids(tmp_path / "t")
    runs = sorted(ids[start : start + 200] for start in range(0, len(ids), 200))
    assert runs == [list(range(start, start + 200)) for start in range(0, 800, 200)]
    assert not list(tmp_path.rglob(".*"))


@posix_only
@pytest.mark.parametrize("mode", ["overwrite", "error"])
@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("rows", [1, 200])
def test_one_of_simultaneous_writes_wins_whole(tmp_path, small_parts, mode, exists, rows):
    def write(folder, ready, start):
        def batches():
            yield from numbered(start, start + rows).to_batches()
            ready.wait()

        try:
            save(numbered(0, 0), f"{folder}/", mode=mode, batches=batches(), **small_parts)
        except FileExistsError:
            return None
        return list(range(start, start + rows))

    for attempt in range(5):
        folder, ready = tmp_path / str(attempt), threading.Barrier(4, timeout=30)
        if exists:
            folder.mkdir()
        with ThreadPoolExecutor(4) as pool:
            results = pool.map(write, [folder] * 4, [ready] * 4, range(0, 800, 200))
        written = list(filter(None, results))
        assert len(written) == (4 if mode == "overwrite" else 1)
        assert folder_ids(folder) in written
    assert not list(tmp_path.rglob(".*"))


def open_destination(folder):
    return Destination(numbered(0, 0).schema, f"{folder}/", format="parquet", memory_limit=1 << 30)


def test_a_repeated_task_leaves_one_copy(tmp_path):
    with open_destination(tmp_path / "t") as driver:
        worker = pickle.loads(pickle.dumps(driver))
        with pytest.raises(KeyError):
            worker.write_part(0, failing_after(numbered(0, 300), KeyError()))
        parts = [worker.write_part(n, numbered(n, n + 1).to_batches()) for n in (1, 0, 1, 2, 0)]
        driver.commit([*parts[:-1], worker.write_part(3, [])])
    with pytest.raises(FileError, match="cannot see"):
        worker.write_part(0, [])
    assert folder_ids(tmp_path / "t") == [0, 1, 2]
    assert len([*tmp_path.rglob("*")]) == 4


def test_commit_needs_every_part(tmp_path):
    with open_destination(tmp_path / "t") as driver:
        parts = [driver.write_part(n, numbered(n, n + 1).to_batches()) for n in range(3)]
        with pytest.raises(FileError, match="part 1 is missing"):
            driver.commit(parts[::2])
        next(tmp_path.rglob(parts[2].name)).unlink()
        with pytest.raises(FileError, match="part 2 is missing"):
            driver.commit(parts)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("root", ["plain", "with [1]"])
def test_an_fsspec_filesystem(tmp_path, format, root, small_parts):
    memory = fsspec.filesystem("memory")
    wrapped = pyarrow.fs.PyFileSystem(pyarrow.fs.FSSpecHandler(memory))
    folder = f"/{tmp_path.name}/{root}"
    options = {"format": format, "filesystem": memory, **small_parts}
    save(numbered(50, 60), f"{folder}/", **options)
    save(numbered(0, 200), f"{folder}/", mode="overwrite", **options)
    save(numbered(200, 400), folder, mode="append", **options)
    before = memory.find(folder)
    with pytest.raises(KeyError):
        broken = failing_after(numbered(0, 500), KeyError())
        save(numbered(0, 0), before[0], batches=broken, **options)
    assert folder_ids(folder, format, wrapped) == list(range(400))
    assert memory.find(folder) == before
    assert not any("/." in path for path in before)
