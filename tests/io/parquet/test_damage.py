"""Mutated files give rows or a FileError. Set ARROWTENSOR_FUZZ_ROUNDS for a longer run."""

import base64
import os
import random
import shutil
from contextlib import suppress
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

import arrowtensor as at
from arrowtensor.memory.errors import FileError
from tests.io.parquet.reading import floats, nested, open_shard, read_batches

ROUNDS = int(os.environ.get("ARROWTENSOR_FUZZ_ROUNDS", "40"))
TABLE = pa.table(
    {
        "fixed": nested(floats(24, 9)),
        "lists": nested(np.arange(144, dtype="u1").reshape(24, 2, 3) % 5).tolist(),
        "ragged": [[1.0, None], None, [], [2.0]] * 6,
        "flat": np.arange(24.0),
        "text": ["a", "bc", None] * 8,
    }
)


def pyarrow_writer(version, compression, **options):
    options.update(data_page_version=version, compression=compression)
    return lambda path: pq.write_table(
        TABLE, path, data_page_size=100, write_batch_size=20, **options
    )


WRITERS = {
    "v1": pyarrow_writer("1.0", "none", write_page_index=False, store_schema=False),
    "v2": pyarrow_writer("2.0", "none", use_dictionary=False, write_page_index=True),
    "snappy": pyarrow_writer("1.0", "snappy", write_page_index=False),
    "mid-row": lambda path: shutil.copy(Path(__file__).with_name("mid_row.parquet"), path),
    "polars": lambda path: pl.from_arrow(TABLE).write_parquet(path),
    "duckdb": lambda path: duckdb.from_arrow(TABLE).write_parquet(str(path)),
}


def use_everything(shard):
    for name in shard.schema.names:
        for group, rows in enumerate(shard.group_rows):
            for ask in (shard.bounds, shard.column_bytes, shard.reader_bytes, shard.cuts):
                with suppress(FileError):
                    ask((name,), group)
            for start in (0, rows // 2):
                with suppress(FileError):
                    batches = read_batches(shard, start, rows, (name,), group)
                    assert sum(map(len, batches)) == rows - start
                    for batch in batches:
                        assert batch.nbytes < 1 << 24
                        if isinstance(batch, pa.Array):
                            batch.validate(full=True)


@pytest.mark.parametrize("writer", WRITERS)
def test_mutated_files(tmp_path, writer):
    path, rng = tmp_path / "x.parquet", random.Random(writer)
    WRITERS[writer](path)
    whole = path.read_bytes()
    footer = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    for _ in range(ROUNDS):
        data = bytearray(whole)
        for _ in range(rng.choice([1, 1, 2, 6])):
            place = rng.randrange(footer if rng.random() < 0.7 else len(data))
            flipped = bytes([data[place] ^ 1 << rng.randrange(8)])
            patch = rng.choice([flipped, rng.randbytes(1), b"\0", b"\xfe\xff\xff\xff\x07"])
            data[place : place + len(patch)] = patch
        path.write_bytes(data)
        with suppress(FileError):
            use_everything(open_shard(path, rng.choice([None, None, pyarrow.fs.LocalFileSystem()])))


def test_mutated_huge_snappy_page(tmp_path):
    path, rng = tmp_path / "x.parquet", random.Random(0)
    duckdb.from_arrow(pa.table({"x": nested(floats(3000, 384))})).write_parquet(str(path))
    with path.open("r+b", buffering=0) as file:
        for _ in range(ROUNDS // 4):
            place = rng.randrange(1200)  # the header, and the tags of the levels
            file.seek(place)
            byte = file.read(1)
            file.seek(place)
            file.write(rng.randbytes(1))
            with suppress(FileError):
                use_everything(open_shard(path))
            file.seek(place)
            file.write(byte)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("values", [[[0x1122334455667788]], ["wxyz"]])
def test_checksums_are_verified_by_both_readers(tmp_path, version, values):
    path = tmp_path / "x.parquet"
    options = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    pq.write_table(pa.table({"x": values}), path, data_page_version=version, **options)
    path.write_bytes(path.read_bytes().replace(b"wxyz", b"wxyy").replace(b"\x88\x77", b"\x89\x77"))
    with pytest.raises(FileError, match=r"x\.parquet.*checksum"):
        read_batches(open_shard(path))


@pytest.mark.parametrize("codec", ["snappy", "zstd", "gzip", "brotli", "lz4"])
def test_a_page_that_decompresses_short_is_an_error(tmp_path, codec):
    path = tmp_path / "x.parquet"
    options = {"compression": codec, "use_dictionary": False, "data_page_version": "1.0"}
    pq.write_table(pa.table({"x": [[1.0, 2.0]]}), path, **options)
    data = bytearray(path.read_bytes())
    data[7] += 2  # the decompressed size in the first page's header
    path.write_bytes(data)
    with pytest.raises(FileError, match=r"x\.parquet"):
        read_batches(open_shard(path))


def test_a_schema_that_contradicts_its_chunks_is_an_error(tmp_path):
    path = tmp_path / "x.parquet"
    table = pa.table({"x": nested(floats(4, 3))})
    pq.write_table(table, path, store_schema=False, use_dictionary=False)
    data = bytearray(path.read_bytes())
    footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    data[data.index(b"\x15\x08\x25", footer) + 1] = 2  # the leaf's FLOAT becomes INT32
    path.write_bytes(data)
    with pytest.raises(FileError, match="another type"):
        read_batches(open_shard(path))


def patch(path, old, new, last=False):
    data = path.read_bytes()
    start = data.rindex(old) if last else data.index(old)
    path.write_bytes(data[:start] + new + data[start + len(old) :])


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("rows", [range(6), range(2, 5)])
@pytest.mark.parametrize("item", [1.5, "a"])
def test_levels_that_add_a_row_are_an_error(tmp_path, version, rows, item):
    path, options = tmp_path / "x.parquet", {"compression": "none", "data_page_version": version}
    pq.write_table(pa.table({"x": [[item] * 4] * 6}), path, **options)
    patch(path, b"\xee\xee\xee", b"\xec\xee\xee")  # the repetition levels, one bit each
    with pytest.raises(FileError, match=r"x\.parquet.* rows"):
        at.scan_parquet(path).slice(rows.start, rows.stop).collect()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"\xaa\xaa\xaa", b"\xaa\xa2\xaa", "more or fewer rows"),  # repetition levels
        (b"\xf0\xff\xff", b"\xf0\xfd\xff", "null or empty"),  # definition levels
        (b"\x2c\x15\xc8\x01", b"\x2c\x15\xc6\x01", "fewer values"),  # the page's count
    ],
)
def test_damaged_levels_among_null_arrays_are_an_error(tmp_path, old, new, message):
    path = tmp_path / "x.parquet"
    rows = "SELECT CASE WHEN i > 0 THEN [i, i]::INT[2] END AS x FROM range(50) t(i)"
    duckdb.sql(rows).write_parquet(str(path), compression="uncompressed")
    patch(path, old, new)
    with pytest.raises(FileError, match=message):
        read_batches(open_shard(path), 0, 25)


@pytest.mark.parametrize("rows", [[1] * 20, [[1]] * 20])
@pytest.mark.parametrize("count", [0, 19, 21])
def test_a_row_group_with_a_false_count_is_an_error(tmp_path, rows, count):
    path = tmp_path / "x.parquet"
    pq.write_table(pa.table(dict.fromkeys("abc", rows * 2)), path, row_group_size=20)
    patch(path, b"\x16\x28\x26", bytes([0x16, 2 * count, 0x26]), last=True)
    with pytest.raises(FileError, match=r"x\.parquet"):
        at.read_parquet(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"element", b"el\xffment", "utf-8"),
        (b"\x35\x02\x18\x01x", b"\x35\x00\x18\x01x", "other levels"),  # no longer optional
        (b"\x4c\x15\x02\x15\x00", b"\x4c\x15\x02\x15\x12", "unknown encoding"),
        (b"\x15\x04\x15\x10", b"\x15\x04\x13\x10", "mistyped"),  # a size of one byte
    ],
)
def test_fields_that_change_what_pages_mean(tmp_path, old, new, message):
    path = tmp_path / "x.parquet"
    pq.write_table(pa.table({"x": [[1.5, 1.5]]}), path, store_schema=False, compression="none")
    patch(path, old, new)
    with pytest.raises(FileError, match=message):
        read_batches(open_shard(path))


def test_a_list_of_negative_size_is_an_error(tmp_path):
    path, table = tmp_path / "x.parquet", pa.table({"x": nested(floats(2, 0x123))})
    pq.write_table(table, path)
    encoded = pq.read_metadata(path).metadata[b"ARROW:schema"]
    schema = base64.b64decode(encoded).replace(b"\x23\x01\0\0", b"\x23\x01\0\x80")
    patch(path, encoded, base64.b64encode(schema))
    with pytest.raises(FileError, match="negative size"):
        open_shard(path)


@pytest.mark.parametrize("names", ["a", "abc"])
def test_small_chunks_must_have_their_schemas_type(tmp_path, names):
    path, table = tmp_path / "x.parquet", pa.table(dict.fromkeys(names, floats(4)))
    pq.write_table(table, path, store_schema=False, write_statistics=False)
    patch(path, b"\x15\x08\x25\x02\x18", b"\x15\x02\x25\x02\x18")  # FLOAT becomes INT32
    with pytest.raises(FileError, match="another type"):
        at.read_parquet(path)


@pytest.mark.parametrize("writer", ["v1", "v2", "duckdb"])
def test_a_mutated_file_among_others_is_an_error_or_spares_them(tmp_path, writer):
    paths, rng = [tmp_path / f"{n}.parquet" for n in range(3)], random.Random(writer)
    for path in paths:
        WRITERS[writer](path)
    whole, rows = paths[1].read_bytes(), pq.read_table(paths[0]).to_pylist()
    data_end = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    for _ in range(ROUNDS):
        data = bytearray(whole)
        data[rng.randrange(data_end)] ^= 1 << rng.randrange(8)
        paths[1].write_bytes(data)
        try:
            found = at.read_parquet(tmp_path).to_arrow()
        except FileError as error:
            assert str(error).startswith(str(paths[1]))
        else:
            assert found[: len(rows)].to_pylist() == found[-len(rows) :].to_pylist() == rows
