"""The rules as kernels, one for each phase of a frame. `settings` holds one record.

Every other array has an entry for each target, in the order of `targets`.
"""

from fmda._jit.model import MEMORY_MARGIN_X, MEMORY_MARGIN_Y, NO_PEAK, PEAKS, Records
from fmda._jit.policy import brief_kernel, variable
from fmda._jit.rules.decision import MOST_COVERS, assign, measure_crowding, order_by_depth
from fmda._jit.rules.jobs import plan_lesson, plan_search, plan_teaching
from fmda._jit.rules.scan import window_centre
from fmda._jit.rules.target import follow_size, place, predict, resize
from fmda._jit.rules.verdict import describe, follow, is_believable, least_similarity
from fmda._jit.warp import Doubles


@brief_kernel
def plan_searches(
    targets: Records,
    settings: Records,
    steps: float,
    jolt: complex,
    cut: bool,
    height: int,
    width: int,
    jobs: Records,
    covers: Doubles,
) -> None:
    """Predict every target, and fill the `jobs` and `covers` (MOST_COVERS a target, 4) of `search`."""
    for row in range(len(targets)):
        target = targets[row]
        target.found = target.cover_count = 0
        # Loading and swapping set only the size.
        resize(target, target.w, target.h)
        predict(target, steps, jolt, cut, height, width)
    if settings[0].depth_order:
        order_by_depth(targets, covers)
    for row in range(len(targets)):
        target = targets[row]
        x, y = target.mover.x, target.mover.y
        if settings[0].search_widely:
            x, y = window_centre(target, height, width)
        plan_search(target, x, y, settings[0], row * MOST_COVERS, jobs[row])


@brief_kernel
def sift_peaks(targets: Records, settings: Records, peaks: Records, questions: Records) -> int:
    """Strike out the peaks that are worse than coasting. Return how many `questions` the rest raise."""
    count = 0
    for row in range(len(targets)):
        target = targets[row]
        for k in range(PEAKS):
            peak, question = peaks[row, k], questions[count]
            if peak.score > NO_PEAK and is_believable(target, peak, settings[0]):
                question.row, question.peak = row, k
                question.x, question.y = peak.x - target.w / 2, peak.y - target.h / 2
                question.w, question.h = target.w, target.h
                question.least_similarity = least_similarity(target, peak)
                count += question.least_similarity > 0
            else:
                peak.score = NO_PEAK
    return count


@brief_kernel
def decide(targets: Records, settings: Records, peaks: Records, draws: Doubles, jobs: Records) -> int:
    """Share out the peaks, move every target and fill the `jobs` of `adapt`; return how many meet another.

    `draws` is (targets, 2), random from 0 up to 1.
    """
    assign(targets, peaks, settings[0].max_overlap)
    meeting = measure_crowding(targets)
    for row in range(len(targets)):
        target, job = targets[row], jobs[row]
        follow(target, settings[0])
        plan_lesson(target, (draws[row, 0], draws[row, 1]), settings[0], job)
        job.first_cover, job.last_cover = row * MOST_COVERS, row * MOST_COVERS + target.cover_count
    return meeting


@brief_kernel
def conclude(
    targets: Records, settings: Records, shapes: Records, height: int, width: int, reports: Records
) -> None:
    """Apply the `shapes` that `adapt` measured, once, and fill `reports`."""
    for row in range(len(targets)):
        target = targets[row]
        if target.measured:
            follow_size(target, shapes[row], settings[0])
            target.measured = 0
        describe(target, settings[0], height, width, reports[row])


@brief_kernel
def place_target(targets: Records, row: int, x: float, y: float, w: float, h: float, detected: bool) -> None:
    """Put one target at the box whose top-left corner is (x, y); see `place`."""
    target = targets[row]
    resize(target, target.w, target.h)
    place(target, x + w / 2, y + h / 2, w, h, detected)


@brief_kernel
def plan_first_lesson(
    targets: Records, settings: Records, row: int, is_new: bool, draw: float, looks: Records, lessons: Records
) -> None:
    """Fill one job of `search` and one of `adapt`, which together learn where a target has been put."""
    target, look = targets[row], looks[0]
    plan_search(target, target.mover.x, target.mover.y, settings[0], variable(0), look)
    look.margin_x, look.margin_y, look.last_cover, look.glance = MEMORY_MARGIN_X, MEMORY_MARGIN_Y, 0, 0
    plan_teaching(target, is_new, draw, lessons[0])
