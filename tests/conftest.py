"""What every test shares."""

import os

# Idle BLAS threads spin, which starves the other test workers. This has to precede NumPy's import.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

from fmda.methods import METHODS

# The first example may compile kernels, so no limit on time is meaningful.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(params=METHODS)
def method(request):
    """Run a test once for each tracking method."""
    return request.param
