"""What the tests of the Tensor contract share."""

import gc
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pyarrow as pa


def address(array):
    """Where an ndarray, a tensor or an Arrow buffer starts."""
    return array.address if isinstance(array, pa.Buffer) else np.asarray(array).ctypes.data


@contextmanager
def no_garbage_collector():
    """Inside, only reference counts free memory."""
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def peak_bytes(call):
    """The most memory that NumPy, Python and Arrow's pool held for `call`."""
    original = pa.default_memory_pool()
    pool = pa.proxy_memory_pool(original)
    _POOLS.append(pool)
    pa.set_memory_pool(pool)
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] + pool.max_memory()
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(original)


_POOLS = []  # a pool has to outlive its buffers
