"""Writing to an object store, where closing a stream stores it and nothing can be renamed."""

import pytest

from arrowtensor.io.dataset import open_dataset
from arrowtensor.io.discovery import INCOMPLETE_MARKER
from arrowtensor.io.write import destination, storage
from arrowtensor.memory.errors import FileError
from tests.io.write.support import FORMATS, failing_after, folder_ids, load, numbered, run, save


def keys(s3):
    objects = s3.client().list_objects_v2(Bucket=s3.bucket).get("Contents", [])
    return [item["Key"] for item in objects if not item["Key"].endswith("/")]


@pytest.mark.parametrize("format", FORMATS)
def test_a_failed_write_keeps_the_old_object(s3, format):
    path, options = f"{s3.bucket}/a/t", {"format": format, "filesystem": s3.filesystem}
    save(numbered(0, 50_000), path, **options)
    with pytest.raises(KeyError):
        broken = failing_after(numbered(0, 1000), KeyError())
        save(numbered(0, 0), path, batches=broken, memory_limit=1 << 18, **options)
    with pytest.raises(FileExistsError):
        save(numbered(0, 1), path, mode="error", **options)
    assert load(path, **options).equals(numbered(0, 50_000))
    assert keys(s3) == ["a/t"]


@pytest.mark.parametrize("folder", ["", "a b/t"])
def test_folder_modes(s3, monkeypatch, folder):
    monkeypatch.setattr(destination, "PART_BYTES", 1)
    path = f"{s3.bucket}/{folder}".rstrip("/") + "/"
    options = {"filesystem": s3.filesystem, "memory_limit": 1 << 18}
    save(numbered(500, 600), path, **options)
    s3.filesystem.open_output_stream(f"{path}README.md").close()
    with pytest.raises(FileExistsError):
        save(numbered(0, 1), path, **options)
    save(numbered(0, 100), path, mode="overwrite", **options)
    save(numbered(100, 200), path, mode="append", **options)
    assert folder_ids(path, filesystem=s3.filesystem) == list(range(200))
    assert [key.split("/")[-1][:5] for key in keys(s3)] == ["READM", *["part-"] * 4]


def test_a_uri_names_a_file_or_a_folder(s3):
    save(numbered(0, 3), s3.uri("t.parquet"))
    save(numbered(3, 6), s3.uri("u/"))
    assert folder_ids(s3.bucket, filesystem=s3.filesystem) == list(range(6))
    with pytest.raises(FileExistsError) as raised:
        save(numbered(3, 6), s3.uri("u/"))
    assert s3.secret_key not in str(raised.value)


def test_an_interrupted_commit_is_finished_by_the_next_write(s3, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    path, filesystem = f"{s3.bucket}/t/", s3.filesystem
    save(numbered(0, 3), path, filesystem=filesystem)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(storage.RemoteStorage, "remove", interrupt)
        save(numbered(3, 6), path, mode="overwrite", filesystem=filesystem)
    with pytest.raises(FileError, match=INCOMPLETE_MARKER):
        open_dataset(path, "parquet", filesystem=filesystem)
    save(numbered(6, 9), path, mode="append", filesystem=filesystem)
    assert folder_ids(path, filesystem=filesystem) == list(range(3, 9))
    assert len(keys(s3)) == 2


def test_a_killed_process_leaves_the_old_object(s3):
    script = """
import sys, psutil
from tests.io.write.support import numbered, save

def batches():
    yield from numbered(0, 100_000).to_batches(2000)
    psutil.Process().kill()

save(numbered(0, 0), sys.argv[1], batches=batches(), memory_limit=1 << 24)
"""
    save(numbered(0, 3), s3.uri("t.parquet"))
    result = run(script, s3.uri("t.parquet"))
    assert result.returncode and not result.stderr
    assert folder_ids(s3.bucket, filesystem=s3.filesystem) == [0, 1, 2]


def test_a_file_too_large_to_rename_is_refused(s3, monkeypatch):
    monkeypatch.setattr(storage, "S3_MAX_FILE_BYTES", 10_000)
    with pytest.raises(FileError, match="write parts"):
        save(numbered(0, 100), f"{s3.bucket}/t", filesystem=s3.filesystem)
    assert keys(s3) == []


def test_a_missing_bucket_is_named(s3):
    with pytest.raises(FileError, match="no-such-bucket/t"):
        save(numbered(0, 1), "no-such-bucket/t", filesystem=s3.filesystem)
