"""The decisions that involve every target at once: who is in front, and who gets which place."""

from collections.abc import Sequence

from fmda.methods.joint.target import Peak, Target
from fmda.rectangles import Corners, corners, overlap, touching

# The part of a box that surely hides what is behind it, as shares of its sides.
SOLID_WIDTH, SOLID_HEIGHT = 0.75, 0.94
# After this many frames unseen, a target's box is too much of a guess to hold others back.
LIKELY_THERE = 15
FIT_DEPTH_WEIGHT = 0.22
# A target that was seen on the frame before has the better claim, the more so the longer the other was away.
UNSEEN_HANDICAP, HANDICAP_A_FRAME = 0.1, 0.03

Contact = tuple[Target, Target, float]
"""Two targets whose boxes touch, and their IoU."""


def order_by_depth(targets: Sequence[Target]) -> None:
    """Set each target's `covers` to the boxes of the seen targets in front of it.

    The one whose foot is lower is nearer, as for anything on the ground. Where the feet are level, or
    the view is from above, the one that still looks like itself is in front.
    """
    for target in targets:
        target.covers = []
    boxes = [target.corners for target in targets]
    for first, second in touching(boxes):
        a, b = targets[first], targets[second]
        nearer = 2 * (boxes[first][3] - boxes[second][3]) / (a.h + b.h)
        front, back = (a, b) if nearer + FIT_DEPTH_WEIGHT * (a.recent_fit - b.recent_fit) > 0 else (b, a)
        if not front.missed:
            back.covers.append(
                corners(front.mover.x, front.mover.y, SOLID_WIDTH * front.w, SOLID_HEIGHT * front.h)
            )


def _handicap(target: Target) -> float:
    return UNSEEN_HANDICAP + HANDICAP_A_FRAME * target.missed if target.missed else 0.0


def assign(targets: Sequence[Target], candidates: Sequence[Sequence[Peak]], max_overlap: float) -> None:
    """Set each target's `peak`, best first, so that no two overlap by more than `max_overlap`."""
    claims = [(target, peak) for target, peaks in zip(targets, candidates, strict=True) for peak in peaks]
    claims.sort(key=lambda claim: _handicap(claim[0]) - claim[1].score)
    boxes = [corners(peak.x, peak.y, target.w, target.h) for target, peak in claims]
    rivals: list[list[int]] = [[] for _ in claims]
    for first, second in touching(boxes):
        if overlap(boxes[first], boxes[second]) > max_overlap:
            rivals[min(first, second)].append(max(first, second))
    for target in targets:
        target.peak = None
    refused: set[int] = set()
    for index, (target, peak) in enumerate(claims):
        if target.peak is None and index not in refused:
            target.peak = peak
            refused.update(rivals[index])


def measure_crowding(targets: Sequence[Target]) -> list[Contact]:
    """Set each target's `crowding`, its largest IoU with another, and return the contacts."""
    boxes: list[Corners] = []
    for target in targets:
        target.crowding = 0.0
        peak = target.peak
        boxes.append(target.corners if peak is None else corners(peak.x, peak.y, target.w, target.h))
    pairs = [(targets[i], targets[j], overlap(boxes[i], boxes[j])) for i, j in touching(boxes)]
    for a, b, shared in pairs:
        if b.missed <= LIKELY_THERE:
            a.crowding = max(a.crowding, shared)
        if a.missed <= LIKELY_THERE:
            b.crowding = max(b.crowding, shared)
    return pairs
