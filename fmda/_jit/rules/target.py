"""One target: its box, what is usual for it, and how sure we are of it."""

import math

from fmda._jit.model import WIDEST_MARGIN, Record
from fmda._jit.policy import leaf
from fmda._jit.rules.motion import advance, drift, observe, restart, square
from fmda._jit.size import SIZE_STEP

SMALLEST_SIDE, LARGEST_SIDE = 0.5, 65_536.0  # px
SMALLEST_SCALE = 10.0  # px. A tiny object moves farther than its size suggests.
PADDING = 0.045  # of the grid on each side of the box, in units of √(w·h)
SMALLEST_GRID = 12.0  # px a side

JOLT_GAIN, JOLT_VARIANCE = 0.62, 0.2
# A detection farther than this from the target, in units of its scale, says nothing about its velocity.
DETECTION_REACH = 1.0
# A detection's variance, as a multiple of a peak's.
DETECTION_DOUBT = 15.0

LEAST_RESPONSE, LEAST_COLOUR = 0.25, 0.02
USUAL_RATE, RECENT_RATE = 0.05, 0.3
SECURITY_RATE, SECURITY_KEPT = 0.05, 0.9

LARGEST_SIZE_STEP = 1.5
GOOD_MATCH, MATCH_POWER = 0.26, 0.65
ASPECT_PULL = 0.016
# An unseen target keeps changing size as it did, at this share of the pace, which dies away.
GROWTH_RATE, GROWTH_UNSEEN, GROWTH_DRAG = 0.05, 0.5, 0.97


@leaf
def clip(value: float, low: float, high: float) -> float:
    """Return the nearest value from `low` to `high`, and `low` for NaN."""
    return min(value, high) if value > low else low


@leaf
def resize(target: Record, w: float, h: float) -> None:
    """Set a target's size, and what follows from it."""
    target.w = w = clip(w, SMALLEST_SIDE, LARGEST_SIDE)
    target.h = h = clip(h, SMALLEST_SIDE, LARGEST_SIDE)
    side = math.sqrt(w * h)
    target.scale = max(side, SMALLEST_SCALE)
    target.cell_w = max(w + 2 * PADDING * side, SMALLEST_GRID) / target.columns
    target.cell_h = max(h + 2 * PADDING * side, SMALLEST_GRID) / target.rows


@leaf
def reach(target: Record) -> tuple[float, float]:
    """Return how far from its centre, in pixels along x and y, the widest window finds a target."""
    return (WIDEST_MARGIN - 1) * target.cell_w, (WIDEST_MARGIN - 1) * target.cell_h


@leaf
def visible_at(target: Record, peak: Record) -> float:
    """Return how much of a target would be visible at `peak`, from 0 to 1."""
    return min(peak.visible / target.best_view, 1.0)


@leaf
def is_far(target: Record, peak: Record) -> bool:
    """Say whether an unseen target would have to jump to `peak`."""
    reach_x, reach_y = reach(target)
    beyond = (abs(peak.x - target.mover.x) > reach_x) | (abs(peak.y - target.mover.y) > reach_y)
    return beyond & (target.missed > 0)


@leaf
def _mark_seen(target: Record) -> None:
    target.missed = target.suspect = 0
    target.last_x, target.last_y = target.mover.x, target.mover.y
    target.last_speed_x, target.last_speed_y = target.mover.heading_x, target.mover.heading_y


@leaf
def place(target: Record, x: float, y: float, w: float, h: float, detected: bool) -> None:
    """Centre a target on a box that the caller vouches for. Only a near detection keeps its velocity."""
    mover = target.mover
    distance = math.sqrt(square(x - mover.x) + square(y - mover.y))
    is_near = detected & (distance < DETECTION_REACH * target.scale)
    if is_near and not target.found:
        observe(mover, x, y, target.scale, DETECTION_DOUBT, 0.0)
    resize(target, w, h)
    target.given_aspect, target.security, target.growth = target.w / target.h, 1.0, 0.0
    if is_near:
        mover.x, mover.y = x, y
    else:
        restart(mover, x, y, target.scale, target.acceleration)
    _mark_seen(target)


@leaf
def predict(target: Record, steps: float, jolt: complex, cut: bool, height: int, width: int) -> None:
    """Move a target to where it should be on the next frame; see `CameraMove` for `jolt` and `cut`."""
    mover = target.mover
    advance(mover, steps, target.scale, target.acceleration, target.missed > 0)
    target.suspect |= cut
    target.last_x += jolt.real
    target.last_y += jolt.imag
    mover.position_variance += JOLT_VARIANCE * (square(jolt.real) + square(jolt.imag))
    # One that has left waits just beyond the edge, where it is most likely to return.
    mover.x = clip(mover.x + JOLT_GAIN * jolt.real, -target.w / 2, width + target.w / 2)
    mover.y = clip(mover.y + JOLT_GAIN * jolt.imag, -target.h / 2, height + target.h / 2)


@leaf
def move_to(target: Record, peak: Record, doubt: float, trust: float) -> None:
    """Take `peak` as a measurement; see `observe`. A jump says nothing about the velocity."""
    target.recent_fit += RECENT_RATE * (peak.fit - target.recent_fit)
    if is_far(target, peak):
        restart(target.mover, peak.x, peak.y, target.scale, target.acceleration)
    else:
        observe(target.mover, peak.x, peak.y, target.scale, doubt, trust)
    _mark_seen(target)


@leaf
def coast(target: Record) -> None:
    """Pass a frame unseen."""
    target.missed += 1
    target.recent_fit *= 1 - RECENT_RATE
    target.security *= SECURITY_KEPT
    drift(target.mover)
    target.growth *= GROWTH_DRAG
    larger = 1 + GROWTH_UNSEEN * target.growth
    resize(target, target.w * larger, target.h * larger)


@leaf
def get_used_to(target: Record, peak: Record) -> None:
    """Move what counts as usual toward a peak that was seen well."""
    response = target.usual_response + USUAL_RATE * (peak.response - target.usual_response)
    target.usual_response = clip(response, LEAST_RESPONSE, 1.0)
    rate = USUAL_RATE if target.lessons else 1.0
    target.usual_colour = max(target.usual_colour + rate * (peak.colour - target.usual_colour), LEAST_COLOUR)
    target.best_view = clip(peak.visible, target.best_view, 1.0)
    target.security += SECURITY_RATE * (1 - target.security)
    target.lessons += 1


@leaf
def _believed(stretch: float, match: float) -> float:
    """Limit a measured stretch, and discount it where the templates matched poorly."""
    return clip(stretch, -LARGEST_SIZE_STEP, LARGEST_SIZE_STEP) * min(match / GOOD_MATCH, 1.0) ** MATCH_POWER


@leaf
def follow_size(target: Record, shape: Record, settings: Record) -> None:
    """Apply the measured stretches.

    The long side mostly sets the scale, because strides, turns and neighbours change the short one.
    """
    long = target.size_freedom * _believed(shape.long_stretch, shape.long_match)
    short = target.size_freedom * _believed(shape.short_stretch, shape.short_match)
    short_share = min(target.rows, target.columns) / max(target.rows, target.columns) / 2
    # The short side is measured on every other frame, and counts double then.
    larger = SIZE_STEP ** (settings.scale_gain * ((1 - short_share) * long + 2 * short_share * short))
    fatter = SIZE_STEP ** (settings.aspect_gain * (2 * short - long))
    target.growth += GROWTH_RATE * (larger - 1 - target.growth)
    relax = (target.given_aspect * target.h / target.w) ** ASPECT_PULL
    is_upright = target.rows >= target.columns
    wider = (fatter if is_upright else 1 / fatter) * relax
    upright = 1 - short_share if is_upright else short_share
    resize(target, target.w * larger * wider**upright, target.h * larger / wider ** (1 - upright))
