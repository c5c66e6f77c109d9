"""Threads that share out jobs take each exactly once."""

import numpy as np
import pytest
from numba import prange

from fmda._jit.claims import NONE_LEFT, claim, new_claims
from fmda._jit.policy import kernel, variable


@kernel
def count_runs(runs):
    claims = new_claims(len(runs))
    for first in prange(len(runs)):
        index = claim(claims, variable(first))
        while index != NONE_LEFT:
            runs[index] += 1
            index = claim(claims, index)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("jobs", [0, 1, 2, 7, 4096])
def test_runs_match_the_jobs_one_for_one(jobs, threads):
    runs = np.zeros(jobs, np.int64)
    for _ in range(10):
        count_runs(runs, threads=threads)
    assert (runs == 10).all()
