"""What the tests of the Parquet reader share."""

import os

import numpy as np
import pyarrow as pa

from arrowtensor.graph.source import Meter
from arrowtensor.io.parquet.shard import open_shards
from arrowtensor.io.stored import StoredFile


def open_shard(path, filesystem=None):
    status = os.stat(path)
    return open_shards([StoredFile(filesystem, str(path), status.st_size, status.st_mtime_ns)])[0]


def nested(values, type_=None):
    """An ndarray as fixed-size lists, cast to `type_`."""
    array = pa.array(values.ravel())
    for length in values.shape[:0:-1]:
        array = pa.FixedSizeListArray.from_arrays(array, length)
    return array if type_ is None else array.cast(type_)


def read_batches(shard, start=0, stop=None, column=("x",), group=0, meter=None):
    stop = shard.group_rows[group] if stop is None else stop
    return list(shard.read(column, group, start, stop, meter or Meter()))


def read_rows(*args, **options):
    """The rows as Python lists, whichever reader gave them."""
    rows = []
    for batch in read_batches(*args, **options):
        assert len(batch)
        if isinstance(batch, np.ndarray):
            assert batch.flags.aligned
        else:
            batch.validate(full=True)
        rows += batch.tolist()
    return rows


def floats(*shape):
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
