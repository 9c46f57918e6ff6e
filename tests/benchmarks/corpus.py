"""Embedding files for the benchmarks, as each tool writes them by default."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

WIDTH = 384
CLASSES = 16
WRITERS = ("pyarrow", "Polars", "DuckDB")


def rows_in(megabytes):
    return int(megabytes * 1e6) // (4 * WIDTH)


def documents(start, count):
    """Rows `start` on, of a corpus whose embeddings cluster by label. One in ten is a duplicate."""
    rng = np.random.default_rng(start)
    centres = np.random.default_rng(0).standard_normal((CLASSES, WIDTH), dtype=np.float32)
    label = rng.integers(0, CLASSES, count)
    x = rng.standard_normal((count, WIDTH), dtype=np.float32) + centres[label]
    x[9::10] = x[rng.integers(0, count // 10, count // 10) * 10]
    return pa.table(
        {
            "id": np.arange(start, start + count),
            "year": rng.integers(2020, 2028, count),
            "lang": np.array(["en", "en", "en", "de"])[rng.integers(0, 4, count)],
            "label": label,
            "embedding": pa.FixedSizeListArray.from_arrays(x.ravel(), WIDTH),
        }
    )


def one_file(folder, writer, megabytes):
    """The path of a file by that writer, made if it is missing."""
    path = folder / f"{writer.lower()}-{megabytes:g}MB.parquet"
    if not path.exists():
        table, partial = documents(0, rows_in(megabytes)), path.with_suffix(".partial")
        if writer == "pyarrow":
            pq.write_table(table, partial)
        elif writer == "Polars":
            import polars

            polars.from_arrow(table).write_parquet(partial)
        else:
            import duckdb

            duckdb.from_arrow(table).write_parquet(str(partial))
        partial.rename(path)
    return path


def many_files(folder, megabytes, part_megabytes=400):
    """The path of a folder of files by pyarrow, each one row group, made if it is missing."""
    path, rows = folder / f"corpus-{megabytes:g}MB", rows_in(megabytes)
    if not path.exists():
        partial, step = path.with_name(path.name + ".partial"), rows_in(part_megabytes)
        partial.mkdir(exist_ok=True)
        for number, start in enumerate(range(0, rows, step)):
            pq.write_table(
                documents(start, min(step, rows - start)), partial / f"part-{number}.parquet"
            )
        partial.rename(path)
    return path


def queries(count):
    return np.random.default_rng(1).standard_normal((count, WIDTH), dtype=np.float32)
