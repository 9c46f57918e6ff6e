"""Which files a path, folder, glob, list or URI stands for."""

import os

import fsspec
import pyarrow.fs
import pytest

from arrowtensor.io.discovery import INCOMPLETE_MARKER, data_files, discover, resolve
from arrowtensor.memory.errors import ArgumentError, FileError


def make(folder, *names, content=b"PAR1...."):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def names(source, folder, **options):
    found = discover(source, "parquet", **options)
    return [os.path.relpath(file.path, folder).replace(os.sep, "/") for file, _ in found]


def test_folders_go_in_natural_order_and_lists_in_their_own(tmp_path):
    order = ["a/part-2.parquet", "a/part-10.parquet", "a2/x.parquet", "a10/x.parquet"]
    make(tmp_path, *order)
    assert names(tmp_path, tmp_path) == order
    assert names((tmp_path / name for name in order[::-1]), tmp_path) == order[::-1]


def test_only_data_is_taken_whatever_its_name(tmp_path):
    data = ["000000_0", "_x=1/a.parquet", "b.parquet.snappy", "c.PARQUET"]
    make(tmp_path, *data, "_metadata", ".a.parquet", "_temporary/a.parquet", "a.parquet.tmp")
    make(tmp_path, "README", "info.json", "other.arrow", content=b"ARROW1..")
    make(tmp_path, "DONE", content=b"")
    make(tmp_path, "damaged.parquet", content=b"")
    assert names(tmp_path, tmp_path) == [*data, "damaged.parquet"]
    make(tmp_path, "cache-0123456789abcdef.arrow", content=b"ARROW1..")
    assert [os.path.basename(f.path) for f in data_files(None, str(tmp_path), "ipc")] == [
        "README",
        "other.arrow",
    ]


@pytest.mark.parametrize("is_remote", [False, True])
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.parquet", ["a1.parquet", "a[1].parquet"]),
        ("a[1].parquet", ["a[1].parquet"]),
        ("a[0-9].parquet", ["a1.parquet"]),
        ("[v]/*.parquet", ["[v]/b.parquet"]),
        ("k=*", ["k=1/deep/c.parquet"]),
        ("**/[bc].parquet", ["[v]/b.parquet", "k=1/deep/c.parquet"]),
        ("k=1/**", ["k=1/deep/c.parquet"]),
    ],
)
def test_globs(tmp_path, pattern, expected, is_remote):
    make(tmp_path / "d", "a1.parquet", "a[1].parquet", "[v]/b.parquet", "k=1/deep/c.parquet")
    make(tmp_path / "d", "_hidden.parquet", ".staging/b.parquet")
    if is_remote:
        filesystem = pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem())
        assert names(f"d/{pattern}", "d", filesystem=filesystem) == expected
    else:
        assert names(tmp_path / "d" / pattern, tmp_path / "d") == expected


def test_local_paths_become_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "é x.parquet"
    assert resolve(path.name) == resolve(path.as_uri()) == (None, str(path))
    for filesystem in (pyarrow.fs.LocalFileSystem(), fsspec.filesystem("file")):
        assert resolve(path.name, filesystem) == (None, str(path))


def test_fsspec_filesystems_and_uris(tmp_path):
    memory, root = fsspec.filesystem("memory"), f"/{tmp_path.name}"
    memory.pipe({f"{root}/k=1/a.parquet": b"PAR1", f"{root}/_SUCCESS": b""})
    try:
        for found in (discover(root, "parquet", memory), discover(f"memory:/{root}/", "parquet")):
            assert [(file.size, folders) for file, folders in found] == [(4, ("k=1",))]
    finally:
        memory.rm(root, recursive=True)


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_links_are_followed_once_and_broken_parts_are_errors(tmp_path):
    make(tmp_path, "d/real/a.parquet", "elsewhere/b.parquet")
    (tmp_path / "d/loop").symlink_to(tmp_path / "d")
    (tmp_path / "d/latest").symlink_to(tmp_path / "d/real")
    (tmp_path / "d/more").symlink_to(tmp_path / "elsewhere")
    assert names(tmp_path / "d", tmp_path / "d") == ["more/b.parquet", "real/a.parquet"]
    (tmp_path / "d/c.parquet").symlink_to(tmp_path / "gone")
    with pytest.raises(FileError, match="broken link"):
        discover(tmp_path / "d", "parquet")


def test_an_unfinished_write_stops_a_scan(tmp_path):
    make(tmp_path, "out/a.parquet", f"out/{INCOMPLETE_MARKER}-1", "fine/b.parquet")
    for source in (tmp_path, tmp_path / "out", tmp_path / "out/*.parquet", tmp_path / "*/*"):
        with pytest.raises(FileError, match="did not finish"):
            discover(source, "parquet")
    assert names(tmp_path / "*/b.parquet", tmp_path) == ["fine/b.parquet"]


def test_nothing_to_scan_is_a_clear_error(tmp_path):
    make(tmp_path, "ipc/a.arrow", content=b"ARROW1..")
    (tmp_path / "empty").mkdir()
    for source, message in [
        (tmp_path / "empty", "no Parquet files are here"),
        (tmp_path / "ipc", "use scan_ipc"),
        (tmp_path / "gone", "no such file"),
        (tmp_path / "gone/*.parquet", "no Parquet files match"),
        ([], "list of files is empty"),
        ("unheard-of://x", "no filesystem reads"),
    ]:
        with pytest.raises(FileError, match=message):
            discover(source, "parquet")
    for source in (3, None, "", [3]):
        with pytest.raises(ArgumentError, match="needs a path"):
            discover(source, "parquet")
