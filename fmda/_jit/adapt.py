"""Learn from the targets that were seen well, and measure how their boxes should change."""

import numpy as np
from numba import prange

from fmda._jit.colour import learn_colours
from fmda._jit.cover import visibility
from fmda._jit.model import Record, Records
from fmda._jit.policy import kernel, piece
from fmda._jit.size import measure_size
from fmda._jit.training import descend, remember
from fmda._jit.warp import Doubles, Order, Pixels

SHAPE_FIELDS = ("long_stretch", "long_match", "short_stretch", "short_match")


@piece
def _adapt_one(
    pixels: Pixels, order: Order, model: Record, job: Record, covers: Doubles, shape: Doubles
) -> None:
    for axis in range(job.size_axes):
        shape[2 * axis], shape[2 * axis + 1] = measure_size(pixels, order, model, job, axis)
    visible = visibility(pixels, model, covers)
    if job.colour_rate > 0:
        learn_colours(model, job, visible)
    if job.steps > 0:
        remember(model, job, visible)
        slots = np.empty(2, np.int64)
        slots[0], slots[1] = job.memory_slot, job.rehearsed
        used = 1 + (job.rehearsed >= 0)
        for _ in range(job.steps):
            descend(model, slots[:used], job.learning_rate)


@kernel
def adapt(
    pixels: Pixels, order: Order, models: Records, jobs: Records, covers: Doubles, shapes: Doubles
) -> None:
    """Run each ADAPT_JOB on the window that `search` left in its model.

    `shapes` is (jobs, SHAPE_FIELDS), and starts at zero: see `measure_size`.
    """
    for index in prange(len(jobs)):
        job = jobs[index]
        _adapt_one(
            pixels, order, models[job.slot], job, covers[job.first_cover : job.last_cover], shapes[index]
        )
