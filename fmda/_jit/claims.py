"""Share out a kernel's jobs as threads become free.

`prange` alone gives each thread a fixed block, so that all wait for one that woke late or shares its core
with a decoder. Here a thread starts on its own block, whose data its cache may hold, and then helps out.
"""

import numpy as np

from fmda._jit.correlate import Indices
from fmda._jit.policy import leaf, piece, variable
from fmda._jit.simd import count_up

NONE_LEFT = -1


@piece
def new_claims(jobs: int) -> Indices:
    """Return how often each job has been claimed, and then how many have been."""
    claims = np.empty(jobs + 1, np.int64)
    for index in range(jobs + 1):
        claims[index] = 0
    return claims


@leaf
def claim(claims: Indices, start: int) -> int:
    """Take the first free job from `start` on, going round, and return its index or NONE_LEFT."""
    jobs = len(claims) - 1
    for step in range(jobs):
        index = (start + step) % jobs
        if claims[jobs] == jobs:
            break
        if claims[index] == 0 and count_up(claims, index) == 0:
            count_up(claims, jobs)
            return index
    return variable(NONE_LEFT)
