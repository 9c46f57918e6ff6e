import os

import pytest
from hypothesis import HealthCheck, settings

import arrowtensor as at

_QUIET = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("seeded", derandomize=True, **_QUIET)
settings.register_profile("long", max_examples=2000, **_QUIET)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture(params=["eager", "lazy"])
def tensor(request):
    """`asarray` for each mode. Lazy tensors are cut into blocks of a few rows."""

    def make(values, dtype=None):
        x = at.asarray(values, dtype=dtype)
        return x.lazy() if request.param == "lazy" else x

    with at.options(block_bytes=32):
        yield make
