"""What to ask of the kernels `search` and `adapt` for one target."""

import math

from fmda._jit.model import MEMORY_MARGIN_X, MEMORY_MARGIN_Y, PASSING_SLOT, WIDEST_MARGIN, Record
from fmda._jit.policy import leaf
from fmda._jit.rules.motion import spread
from fmda._jit.rules.target import clip

REACH = 2.4  # standard deviations of the predicted position
UNSEEN_PRIOR = 0.65

FIRST_STEPS = 14
STORE_EVERY = 6
# A target that fits this well, after this many lessons, trains on every other frame.
SETTLED_FIT, SETTLED_LESSONS = 0.8, 7
# On the frames between, it needs no surroundings to learn from, and this margin in cells mostly finds it.
GLANCE = 4.0
COLOUR_EVERY, COLOUR_RATE = 4, 0.07
SIZE_RATE = 0.018
HIDDEN_LABEL = 0.55


@leaf
def _margin(variance: float, cell: float, least: float) -> int:
    return int(clip(REACH * math.sqrt(variance) / cell, least, float(WIDEST_MARGIN)))


@leaf
def _may_rest(lessons: int, id: int) -> bool:
    """Say whether a target that fits well trains on nothing at this lesson, which then stores nothing."""
    return (lessons > SETTLED_LESSONS) & ((lessons + id) % 2 == 1)


@leaf
def plan_search(target: Record, x: float, y: float, settings: Record, first_cover: int, job: Record) -> None:
    """Fill a SEARCH_JOB for a window around (x, y)."""
    spread_x, spread_y = spread(target.mover, target.scale)
    job.slot, job.first_cover, job.last_cover = target.slot, first_cover, first_cover + target.cover_count
    job.x, job.y, job.cell_w, job.cell_h = x, y, target.cell_w, target.cell_h
    job.margin_x = _margin(spread_x, target.cell_w, float(MEMORY_MARGIN_X))
    job.margin_y = _margin(spread_y, target.cell_h, float(MEMORY_MARGIN_Y))
    needed = max(_margin(spread_x, target.cell_w, GLANCE), _margin(spread_y, target.cell_h, GLANCE))
    is_calm = (target.recent_fit > SETTLED_FIT) & (target.missed + target.cover_count == 0)
    may_glance = is_calm & _may_rest(target.lessons + 1, target.id) & (needed < MEMORY_MARGIN_Y)
    job.glance, job.ample_fit = needed * may_glance, SETTLED_FIT
    job.prior_x, job.prior_y = target.mover.x, target.mover.y
    job.spread_x, job.spread_y = 4 * spread_x, 4 * spread_y
    job.prior_weight = settings.prior_weight * (UNSEEN_PRIOR if target.missed else 1.0)
    job.usual_response, job.colour_weight = target.usual_response, settings.colour_weight
    # Until its colour has a usual value, any colour will do.
    job.usual_colour = target.usual_colour if target.lessons else 1e-3


@leaf
def _slot_to_store(target: Record, draw: float) -> int:
    """Return a free memory slot, or else any but that of the first frame."""
    if target.stored == PASSING_SLOT:
        return 1 + int(draw * (PASSING_SLOT - 1))
    target.stored += 1
    return target.stored - 1


@leaf
def plan_lesson(target: Record, draws: tuple[float, float], settings: Record, job: Record) -> None:
    """Fill an ADAPT_JOB, all but its covers, with what a target should learn at its peak. It may be nothing.

    `draws` are random, from 0 up to 1.
    """
    peak, look = target.peak, target.taught > 0
    # Chores take turns, and the id staggers them so that no frame gets everyone's at once.
    turn = target.lessons + target.id
    store = look & (turn % STORE_EVERY == 0)
    rests = (peak.fit > SETTLED_FIT) & _may_rest(target.lessons, target.id)
    job.slot, job.rehearsed, job.steps = target.slot, int(draws[0] * target.stored), store | (look & ~rests)
    job.memory_slot = _slot_to_store(target, draws[1]) if store else PASSING_SLOT
    job.size_axes = target.measured * (1 + turn % 2)
    job.x, job.y, job.w, job.h = peak.x, peak.y, target.w, target.h
    job.label = 1 - HIDDEN_LABEL * (1 - peak.visible)
    job.learning_rate, job.size_rate = settings.learning_rate, SIZE_RATE
    job.colour_rate = COLOUR_RATE * (look & (turn % COLOUR_EVERY == 2))


@leaf
def plan_teaching(target: Record, is_new: bool, draw: float, job: Record) -> None:
    """Fill an ADAPT_JOB that learns the box where a target was put: alone, or beside what it knows."""
    job.slot, job.first_cover, job.last_cover = target.slot, 0, 0
    job.steps, job.size_axes = FIRST_STEPS, 2
    job.x, job.y, job.w, job.h = target.mover.x, target.mover.y, target.w, target.h
    job.label = job.learning_rate = job.size_rate = 1.0
    if is_new:
        job.memory_slot, job.rehearsed, job.colour_rate = 0, -1, 1.0
    else:
        job.memory_slot, job.rehearsed, job.colour_rate = _slot_to_store(target, draw), 0, 0.5
