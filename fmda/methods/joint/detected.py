"""How the joint method takes a detector's word."""

import math

from fmda.methods.joint.target import Target
from fmda.tracks import Box

# A detection farther than this from the target, in units of √(w·h), says nothing about its velocity.
NEAR = 1.0
# A detection's variance, as a multiple of a peak's.
DETECTION_DOUBT = 15.0


def steer(target: Target, box: Box) -> None:
    """Put a target at `box`, keeping its velocity unless it has jumped."""
    mover, x, y = target.mover, box.x + box.w / 2, box.y + box.h / 2
    is_near = math.hypot(x - mover.x, y - mover.y) < NEAR * target.scale
    if is_near and target.peak is None:
        mover.observe(x, y, target.scale, DETECTION_DOUBT, 0.0)
    target.place(box)
    if is_near:
        target.mover, mover.x, mover.y = mover, x, y
        target.mark_seen()
