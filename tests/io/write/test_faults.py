"""Errors, full disks and killed processes leave the old data or the new, and never a mix."""

import errno
import itertools
import json
import os

import pytest

from arrowtensor.io.dataset import open_dataset
from arrowtensor.io.discovery import INCOMPLETE_MARKER
from arrowtensor.io.write import destination
from arrowtensor.io.write.storage import LocalStorage
from arrowtensor.memory import options
from arrowtensor.memory.errors import FileError
from tests.io.write.support import FORMATS, failing_after, folder_ids, load, numbered, run, save

OLD, NEW = list(range(100)), list(range(100, 250))

# Writes the ids of NEW in three parts, and is killed just before the given step.
VICTIM = """
import itertools, os, sys
import psutil
from arrowtensor.io.write import destination, storage
from tests.io.write.support import numbered, save

path, mode, method, count = sys.argv[1:]
calls, original = itertools.count(1), getattr(storage.LocalStorage, method, None)

def step():
    if next(calls) == int(count):
        psutil.Process().kill()

def batches():
    for batch in numbered(100, 250).to_batches(10):
        if method == "batch":
            step()
        yield batch

setattr(storage.LocalStorage, method, lambda *args: step() or original(*args))
destination.PART_BYTES = 1
save(numbered(0, 0), path, mode=mode, memory_limit=1 << 18, batches=batches())
"""


def kill_writer(*args):
    result = run(VICTIM, *args)
    assert result.returncode and not result.stderr


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def is_marked(folder):
    return any(name.startswith(INCOMPLETE_MARKER) for name in os.listdir(folder))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", ["file", "folder/", "new", "new/"])
@pytest.mark.parametrize("error", [OSError("mine"), KeyboardInterrupt()])
@pytest.mark.parametrize("threads", [1, 2])
def test_the_producers_error_passes_through(tmp_path, format, name, error, threads):
    save(numbered(0, 5), tmp_path / "file", format)
    save(numbered(0, 5), f"{tmp_path}/folder/", format)
    before = snapshot(tmp_path)
    batches = failing_after(numbered(0, 1000), error)
    with options.override({"threads": threads}), pytest.raises(type(error)) as raised:
        save(numbered(0, 0), f"{tmp_path}/{name}", format, 1 << 18, batches, mode="overwrite")
    assert raised.value is error
    assert snapshot(tmp_path) == before


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file sizes")
@pytest.mark.parametrize("format", FORMATS)
def test_a_full_disk(tmp_path, format):
    script = """
import resource, sys
from tests.io.write.support import numbered, save
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    save(numbered(0, 5000), *sys.argv[1:], memory_limit=1 << 20)
except OSError as error:
    print(type(error).__name__, error.errno, error)
"""
    save(numbered(0, 5), tmp_path / "t", format)
    before = snapshot(tmp_path)
    result = run(script, tmp_path / "t", format)
    assert result.stdout.startswith(f"FileError {errno.EFBIG} ") and not result.stderr
    assert str(tmp_path / "t") in result.stdout
    assert snapshot(tmp_path) == before


def test_killed_while_writing_a_file(tmp_path):
    save(numbered(0, 100), tmp_path / "t.parquet")
    kill_writer(tmp_path / "t.parquet", "overwrite", "batch", 14)
    assert load(tmp_path / "t.parquet")["id"].to_pylist() == folder_ids(tmp_path) == OLD
    assert len(os.listdir(tmp_path)) == 2
    save(numbered(0, 1), tmp_path / "t.parquet")
    assert os.listdir(tmp_path) == ["t.parquet"] or os.name != "posix"


def test_killed_before_a_new_folder_appears(tmp_path):
    kill_writer(f"{tmp_path}/t/", "error", "move", 4)
    assert not (tmp_path / "t").exists()
    assert folder_ids(tmp_path) == []


@pytest.mark.parametrize(
    ("mode", "method", "expected"), [("overwrite", "remove", NEW), ("append", "move", OLD)]
)
def test_killed_while_changing_a_folder(tmp_path, mode, method, expected):
    save(numbered(0, 50), tmp_path)
    save(numbered(50, 100), tmp_path, mode="append")
    kill_writer(tmp_path, mode, method, 2 if method == "remove" else 3)
    with pytest.raises(FileError, match=INCOMPLETE_MARKER):
        open_dataset(tmp_path, "parquet")
    save(numbered(900, 901), tmp_path, mode="append")
    assert folder_ids(tmp_path) == [*expected, 900]
    assert all(name.startswith("part-") for name in os.listdir(tmp_path))


@pytest.mark.parametrize("mode", ["overwrite", "append"])
def test_a_failure_at_any_step_of_a_commit_loses_nothing(tmp_path, monkeypatch, mode):
    monkeypatch.setattr(destination, "PART_BYTES", 1)
    outcomes = []
    for steps_left in itertools.count():
        folder = tmp_path / str(steps_left)
        save(numbered(0, 100), f"{folder}/", memory_limit=1 << 18)
        with monkeypatch.context() as patch:
            fail_after(patch, steps_left)
            try:
                save(numbered(100, 250), folder, mode=mode, memory_limit=1 << 18)
                break
            except FileError:
                outcomes.append(is_marked(folder))
        assert outcomes[-1] or folder_ids(folder) == OLD
        save(numbered(0, 0), folder, mode="append")
        assert not is_marked(folder)
        assert folder_ids(folder) == (NEW if outcomes[-1] and mode == "overwrite" else OLD)
    assert outcomes[:3] == [False, True, True]


@pytest.mark.parametrize("step", [1, 2, 3, 4])
def test_repeating_a_killed_append_adds_its_rows_once(tmp_path, step):
    save(numbered(0, 100), tmp_path)
    kill_writer(tmp_path, "append", "move", step)
    save(numbered(100, 250), tmp_path, mode="append")
    assert folder_ids(tmp_path) == OLD + NEW


def test_an_overwrite_is_finished_even_if_every_old_part_is_gone(tmp_path):
    save(numbered(0, 100), tmp_path)
    kill_writer(tmp_path, "overwrite", "remove", 2)  # the second removal is the marker's
    save(numbered(0, 0), tmp_path, mode="append")
    assert folder_ids(tmp_path) == NEW


def fail_after(patch, steps):
    calls = itertools.count()

    def failing(original):
        def step(*args):
            if next(calls) >= steps:
                raise OSError(errno.EIO, "the disk failed")
            return original(*args)

        return step

    for method in ("move", "remove"):
        patch.setattr(LocalStorage, method, failing(getattr(LocalStorage, method)))


def test_overwrite_clears_the_marker_of_a_partition(tmp_path, monkeypatch):
    save(numbered(0, 5), f"{tmp_path}/k=1/")
    with monkeypatch.context() as patch, pytest.raises(FileError):
        fail_after(patch, 1)
        save(numbered(5, 9), tmp_path / "k=1", mode="overwrite")
    save(numbered(9, 11), tmp_path, mode="overwrite")
    assert open_dataset(tmp_path, "parquet").num_rows == 2


@pytest.mark.parametrize("removal", [None, "../mine.parquet", "README.md"])
def test_a_marker_that_is_not_ours_removes_nothing(tmp_path, removal):
    save(numbered(0, 5), tmp_path / "mine.parquet")
    save(numbered(0, 5), tmp_path / "t" / "a.parquet")
    (tmp_path / "t" / "README.md").write_text("mine")
    change = {"token": "1", "format": "parquet", "moves": {"a": "a.parquet"}, "removals": [removal]}
    (tmp_path / "t" / f"{INCOMPLETE_MARKER}-1").write_text(json.dumps(change) if removal else "")
    before = snapshot(tmp_path)
    with pytest.raises(FileError, match="delete the marker"):
        save(numbered(5, 9), tmp_path / "t", mode="append")
    assert snapshot(tmp_path) == before


def test_a_part_begun_while_a_failed_write_is_cleared_goes_too(tmp_path, monkeypatch):
    remove_folder = os.rmdir

    def begin_a_part_first(path, **settings):
        monkeypatch.setattr(os, "rmdir", remove_folder)
        with open(f"{path}/.late.tmp", "xb"):
            remove_folder(path, **settings)

    table = numbered(0, 10)
    monkeypatch.setattr(os, "rmdir", begin_a_part_first)
    with pytest.raises(KeyError):
        save(table, f"{tmp_path}/out/", batches=failing_after(table, KeyError()))
    assert os.listdir(tmp_path) == []
