"""Learn from the targets that were seen well, and measure how their boxes should change."""

from numba import prange

from fmda._jit.claims import NONE_LEFT, claim, new_claims
from fmda._jit.colour import learn_colours
from fmda._jit.cover import visibility
from fmda._jit.model import MEMORY_MARGIN_Y, Record, Records
from fmda._jit.policy import kernel, piece, variable
from fmda._jit.size import measure_size
from fmda._jit.training import remember, train
from fmda._jit.warp import Doubles, Order, Pixels


@piece
def _adapt_one(
    pixels: Pixels, order: Order, model: Record, job: Record, covers: Doubles, shape: Record
) -> None:
    shape.long_stretch = shape.long_match = shape.short_stretch = shape.short_match = 0.0
    if job.size_axes > 0:
        shape.long_stretch, shape.long_match = measure_size(pixels, order, model, job, variable(0))
    if job.size_axes > 1:
        shape.short_stretch, shape.short_match = measure_size(pixels, order, model, job, variable(1))
    if job.colour_rate == 0 and job.steps == 0:
        return
    visible = visibility(pixels, model, covers)
    if job.colour_rate > 0:
        learn_colours(model, job, visible)
    # A glance leaves too little of the surroundings to fill a memory slot.
    if job.steps > 0 and model.margin_y >= MEMORY_MARGIN_Y:
        remember(model, job, visible)
        train(model, job)


@kernel
def adapt(
    pixels: Pixels, order: Order, models: Records, jobs: Records, covers: Doubles, shapes: Records
) -> None:
    """Run each ADAPT_JOB on the window that `search` left in its model, and fill in its SHAPE."""
    claims = new_claims(len(jobs))
    for first in prange(len(jobs)):
        index = claim(claims, variable(first))
        while index != NONE_LEFT:
            job = jobs[index]
            in_front = covers[job.first_cover : job.last_cover]
            _adapt_one(pixels, order, models[job.slot], job, in_front, shapes[index])
            index = claim(claims, index)
