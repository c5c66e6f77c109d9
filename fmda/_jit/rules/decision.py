"""The decisions that involve every target at once: who is in front, and who gets which place."""

import numpy as np

from fmda._jit.model import NO_PEAK, PEAKS, Records
from fmda._jit.policy import piece
from fmda._jit.rules.records import NOBODY
from fmda._jit.rules.sweep import overlap, rising_order, set_corners, sweep
from fmda._jit.warp import Doubles

# The part of a box that surely hides what is behind it, as shares of its sides.
SOLID_WIDTH, SOLID_HEIGHT = 0.75, 0.94
# Behind this many boxes, more would change nothing.
MOST_COVERS = 16
# After this many frames unseen, a target's box is too much of a guess to hold others back.
LIKELY_THERE = 15
FIT_DEPTH_WEIGHT = 0.22
# A target that was seen on the frame before has the better claim, the more so the longer the other was away.
UNSEEN_HANDICAP, HANDICAP_A_FRAME = 0.1, 0.03
MEETING_OVERLAP = 0.25


@piece
def _boxes(targets: Records) -> Doubles:
    """Return each target's box: at its peak if it has one, and otherwise where it is expected."""
    boxes = np.empty((len(targets), 4), np.float64)
    for row in range(len(targets)):
        target = targets[row]
        x, y = (target.peak.x, target.peak.y) if target.found else (target.mover.x, target.mover.y)
        set_corners(boxes, row, x, y, target.w, target.h)
    return boxes


@piece
def order_by_depth(targets: Records, covers: Doubles) -> None:
    """List the seen targets in front of each, in its MOST_COVERS rows of `covers`.

    The one whose foot is lower is nearer, as for anything on the ground. Where the feet are level, or
    the view is from above, the one that still looks like itself is in front.
    """
    boxes = _boxes(targets)
    order, spans = sweep(boxes)
    for row in range(len(targets)):
        back, has_passed_itself = targets[row], False
        for place in range(spans[row, 0], spans[row, 1]):
            other = order[place]
            front = targets[other]
            has_passed_itself |= other == row
            if other == row or front.missed or not overlap(boxes, row, other):
                continue
            nearer = 2 * (boxes[other, 3] - boxes[row, 3]) / (front.h + back.h)
            nearer += FIT_DEPTH_WEIGHT * (front.recent_fit - back.recent_fit)
            # A tie goes to the one on the right.
            if ((nearer > 0) | (has_passed_itself & (nearer == 0))) & (back.cover_count < MOST_COVERS):
                w, h = SOLID_WIDTH * front.w, SOLID_HEIGHT * front.h
                set_corners(covers, row * MOST_COVERS + back.cover_count, front.mover.x, front.mover.y, w, h)
                back.cover_count += 1


@piece
def assign(targets: Records, peaks: Records, max_overlap: float) -> None:
    """Give targets one of their `peaks`, best first, so that no two overlap by more than `max_overlap`."""
    boxes = np.empty((peaks.size, 4), np.float64)
    costs, claims = np.empty((peaks.size, 1), np.float64), np.empty((peaks.size, 2), np.int64)
    count = 0
    for row in range(len(targets)):
        target = targets[row]
        handicap = UNSEEN_HANDICAP + HANDICAP_A_FRAME * target.missed if target.missed else 0.0
        for k in range(PEAKS):
            peak = peaks[row, k]
            if peak.score > NO_PEAK:
                set_corners(boxes, count, peak.x, peak.y, target.w, target.h)
                costs[count, 0], claims[count, 0], claims[count, 1] = handicap - peak.score, row, k
                count += 1
    order, spans = sweep(boxes[:count])
    for claim in rising_order(costs[:count]):
        row = claims[claim, 0]
        if row != NOBODY and not targets[row].found:
            targets[row].found, targets[row].peak = 1, peaks[row, claims[claim, 1]]
            for place in range(spans[claim, 0], spans[claim, 1]):
                if overlap(boxes, claim, order[place]) > max_overlap:
                    claims[order[place], 0] = NOBODY


@piece
def measure_crowding(targets: Records) -> int:
    """Set each target's `crowding` and `partner`, and return how many have a partner."""
    boxes, meeting = _boxes(targets), 0
    order, spans = sweep(boxes)
    for row in range(len(targets)):
        target, closest = targets[row], MEETING_OVERLAP
        target.crowding, target.partner = 0.0, NOBODY
        for place in range(spans[row, 0], spans[row, 1]):
            other = order[place]
            shared = overlap(boxes, row, other) * (other != row)
            if targets[other].missed <= LIKELY_THERE:
                target.crowding = max(target.crowding, shared)
            if shared > closest:
                closest, target.partner = shared, other
        meeting += target.partner != NOBODY
    return meeting
