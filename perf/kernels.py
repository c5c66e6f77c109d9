"""Every kernel's time on a real call, against its NumPy reference and against a matrix product."""

import functools
import statistics
from collections.abc import Callable

import numpy as np

from fmda._jit.policy import Kernel
from perf.calls import Call, all_kernels, recorded_calls
from perf.kernel_work import WORK, Work
from perf.options import Options, Rows
from perf.timing import medians, seconds

SGEMM_SIDE = 384
REPEATS = 3


def _once(kernel: Kernel, call: Call) -> float:
    call.restore()
    return seconds(kernel, *call.arguments)


def _naive(work: Work, call: Call) -> float:
    if work.from_start:
        call.restore()
    return seconds(work.naive) * work.items


def _warm(measure: Callable[[], float]) -> float:
    """The first call after other work finds cold caches, which the median passes over."""
    return statistics.median(measure() for _ in range(REPEATS))


def kernels(options: Options) -> Rows:
    """Microseconds a call, the reference's time over ours, and the multiply-add rate against sgemm's."""
    calls, found = recorded_calls(), all_kernels()
    matrix = np.random.default_rng(0).random((SGEMM_SIDE, SGEMM_SIDE), np.float32)
    measures = {"sgemm": functools.partial(seconds, np.matmul, matrix, matrix, np.empty_like(matrix))}
    measures |= {name: functools.partial(_once, found[name], calls[name]) for name in sorted(calls)}
    taken = medians(
        {name: functools.partial(_warm, one) for name, one in measures.items()}, options.size(60, 9)
    )
    rows: Rows = {name: {"us": 1e6 * value} for name, value in taken.items()}
    best_rate = SGEMM_SIDE**3 / taken["sgemm"]
    rows["sgemm"] |= {"rate": best_rate / 1e9, "share": 1.0}
    for name in calls.keys() & WORK.keys():
        work = WORK[name](*calls[name].arguments)
        naive = statistics.median(_naive(work, calls[name]) for _ in range(options.size(5, 1)))
        rows[name]["speed-up"] = naive / taken[name]
        if rate := float(work.multiply_adds) / taken[name]:
            rows[name] |= {"rate": rate / 1e9, "share": rate / best_rate}
    return rows
