import itertools
import os
import signal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, settings

import arrowtensor as at

_QUIET = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("seeded", derandomize=True, **_QUIET)
settings.register_profile("long", max_examples=2000, **_QUIET)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_interrupts():
    """A shell starts its background jobs with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=["eager", "lazy"])
def tensor(request):
    """`asarray` for each mode. Lazy tensors are cut into blocks of a few rows."""

    def make(values, dtype=None):
        x = at.asarray(values, dtype=dtype)
        return x.lazy() if request.param == "lazy" else x

    with at.options(block_bytes=32):
        yield make


@pytest.fixture
def scan(tmp_path):
    """Writes columns with pyarrow, in row groups of `group` rows, and scans the file."""
    names = (tmp_path / f"file-{number}.parquet" for number in itertools.count())

    def make(group=10, **columns):
        arrays = {
            name: at.asarray(x).to_arrow() if isinstance(x, np.ndarray) else x
            for name, x in columns.items()
        }
        path = next(names)
        pq.write_table(pa.table(arrays), path, row_group_size=group)
        return at.scan_parquet(path)

    return make
