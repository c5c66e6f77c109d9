"""One target of the joint method: its box, what is usual for it, and how sure we are of it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from fmda._jit.model import GRID_CELLS, LONGEST_SIDE, MEMORY_SLOTS, SHORTEST_SIDE, WIDEST_MARGIN
from fmda._jit.size import SIZE_STEP
from fmda.columns import real, whole
from fmda.methods.base import Motion
from fmda.methods.joint.camera import CameraMove
from fmda.methods.joint.config import JointConfig
from fmda.methods.joint.motion import Mover
from fmda.rectangles import Corners, corners
from fmda.tracks import MAX_BOX_SIDE, Box

SMALLEST_SIDE = 0.5  # px
SMALLEST_SCALE = 10.0  # px. A tiny object moves farther than its size suggests.
PADDING = 0.045  # of the grid on each side of the box, in units of √(w·h)
SMALLEST_GRID = 12.0  # px a side

# A caller's step sizes, in units of √(w·h), that stand for the default motion and for free resizing.
USUAL_STEP, USUAL_SIZE_STEP = 0.11, 0.01
JOLT_GAIN, JOLT_VARIANCE = 0.62, 0.2

FIRST_RESPONSE, LEAST_RESPONSE = 0.77, 0.25
LEAST_COLOUR = 0.02
USUAL_RATE, RECENT_RATE = 0.05, 0.3
SECURITY_RATE, SECURITY_KEPT = 0.05, 0.9

LARGEST_SIZE_STEP = 1.5
GOOD_MATCH, MATCH_POWER = 0.26, 0.65
ASPECT_PULL = 0.016
# An unseen target keeps changing size as it did, at this share of the pace, which dies away.
GROWTH_RATE, GROWTH_UNSEEN, GROWTH_DRAG = 0.05, 0.5, 0.97


class Peak(NamedTuple):
    """A place where a target may be; see `fmda._jit.search.search`."""

    score: float
    x: float
    y: float
    fit: float
    response: float
    colour: float
    visible: float
    first_response: float
    relief: float


class Shape(NamedTuple):
    """What the pixels say about a box; see `fmda._jit.adapt.adapt`."""

    long_stretch: float
    long_match: float
    short_stretch: float
    short_match: float


@dataclass(slots=True, eq=False)
class Target:
    """Fields with limits are saved. The rest name the target, or last for one frame."""

    w: float = real(1, SMALLEST_SIDE, MAX_BOX_SIDE)
    h: float = real(1, SMALLEST_SIDE, MAX_BOX_SIDE)
    columns: int = whole(SHORTEST_SIDE, SHORTEST_SIDE, LONGEST_SIDE)
    given_aspect: float = real(1, 1e-9)
    growth: float = real(0, -0.5, 0.5)
    acceleration: float = real(1, 0, 1e6)
    size_freedom: float = real(1, 0, 1)
    # The most of it that has been in the frame. A box that is larger than the frame is never all there.
    best_view: float = real(1, 1e-3, 1)

    usual_response: float = real(FIRST_RESPONSE, LEAST_RESPONSE, 1)
    usual_colour: float = real(1, LEAST_COLOUR, 2)
    recent_fit: float = real(1)
    # Falls while it is unseen, and recovers while it is seen well.
    security: float = real(1, 0, 1)
    lessons: int = whole()
    stored: int = whole(1, 1, MEMORY_SLOTS - 1)

    # Frames since it was seen, and where it was and was going then.
    missed: int = whole()
    last_x: float = real()
    last_y: float = real()
    last_speed_x: float = real()
    last_speed_y: float = real()
    # 1 from a scene cut until it is found again.
    suspect: int = whole(0, 0, 1)

    id: int = 0
    slot: int = 0
    # Set by `resize`, in pixels: the unit of its motion, and the size of a cell of its grid.
    scale: float = 0.0
    cell_size: tuple[float, float] = (0.0, 0.0)
    mover: Mover = field(default_factory=Mover)
    peak: Peak | None = None
    crowding: float = 0.0
    covers: list[Corners] = field(default_factory=list)
    taught: bool = False

    @classmethod
    def start(cls, id: int, box: Box, motion: Motion | None, config: JointConfig) -> "Target":
        """Return a target at `box`, with a grid of about GRID_CELLS square cells."""
        target = cls(id=id, acceleration=config.acceleration)
        target.resize(box.w, box.h)
        if motion is not None:
            target.acceleration *= max(motion[:2]) / target.scale / USUAL_STEP
            target.size_freedom = min(max(motion[2:]) / target.scale / USUAL_SIZE_STEP, 1.0)
        aspect = target.cell_size[0] * target.columns / (target.cell_size[1] * target.rows)
        target.columns = min(max(round(math.sqrt(GRID_CELLS * aspect)), SHORTEST_SIDE), LONGEST_SIDE)
        target.place(box)
        return target

    @property
    def rows(self) -> int:
        return round(GRID_CELLS / self.columns)

    @property
    def reach(self) -> tuple[float, float]:
        """How far from its centre, in pixels along x and y, the widest window finds this target."""
        cell_w, cell_h = self.cell_size
        return (WIDEST_MARGIN - 1) * cell_w, (WIDEST_MARGIN - 1) * cell_h

    @property
    def corners(self) -> Corners:
        return corners(self.mover.x, self.mover.y, self.w, self.h)

    @property
    def box(self) -> Box:
        return self.box_at(self.mover.x, self.mover.y)

    def box_at(self, x: float, y: float) -> Box:
        """Return a box of the target's size centred on (x, y)."""
        return Box(x - self.w / 2, y - self.h / 2, self.w, self.h)

    def visible(self, peak: Peak) -> float:
        """Return how much of the target would be visible at `peak`, from 0 to 1."""
        return min(peak.visible / self.best_view, 1.0)

    def is_stranger(self, peak: Peak) -> bool:
        """Say whether nothing but its look ties `peak` to this target."""
        return bool(self.suspect) or self._is_far(peak)

    def _is_far(self, peak: Peak) -> bool:
        if not self.missed:
            return False
        reach_x, reach_y = self.reach
        return abs(peak.x - self.mover.x) > reach_x or abs(peak.y - self.mover.y) > reach_y

    def place(self, box: Box) -> None:
        """Put it at a box that the caller vouches for, with an unknown velocity."""
        self.resize(box.w, box.h)
        self.given_aspect, self.security = self.w / self.h, 1.0
        self.growth = 0.0
        self.mover = Mover.start(box.x + box.w / 2, box.y + box.h / 2, self.scale, self.acceleration)
        self.mark_seen()

    def predict(self, steps: float, camera: CameraMove, height: int, width: int) -> None:
        """Move it to where it should be on the next frame."""
        mover, self.taught = self.mover, False
        mover.predict(steps, self.scale, self.acceleration, self.missed > 0)
        self.suspect |= camera.cut
        self.last_x += camera.jolt.real
        self.last_y += camera.jolt.imag
        mover.position_variance += JOLT_VARIANCE * abs(camera.jolt) ** 2
        # One that has left waits just beyond the edge, where it is most likely to return.
        mover.x = min(max(mover.x + JOLT_GAIN * camera.jolt.real, -self.w / 2), width + self.w / 2)
        mover.y = min(max(mover.y + JOLT_GAIN * camera.jolt.imag, -self.h / 2), height + self.h / 2)

    def move_to(self, peak: Peak, doubt: float, trust: float) -> None:
        """Take `peak` as a measurement; see `Mover.observe`. A jump says nothing about the velocity."""
        self.recent_fit += RECENT_RATE * (peak.fit - self.recent_fit)
        if self._is_far(peak):
            self.mover = Mover.start(peak.x, peak.y, self.scale, self.acceleration)
        else:
            self.mover.observe(peak.x, peak.y, self.scale, doubt, trust)
        self.mark_seen()

    def mark_seen(self) -> None:
        mover = self.mover
        self.missed, self.suspect, self.last_x, self.last_y = 0, 0, mover.x, mover.y
        self.last_speed_x, self.last_speed_y = mover.heading_x, mover.heading_y

    def coast(self) -> None:
        """Pass a frame unseen."""
        self.missed += 1
        self.recent_fit *= 1 - RECENT_RATE
        self.security *= SECURITY_KEPT
        self.mover.coast()
        self.growth *= GROWTH_DRAG
        larger = 1 + GROWTH_UNSEEN * self.growth
        self.resize(self.w * larger, self.h * larger)

    def trade_places(self, other: "Target") -> None:
        """Exchange everything that belongs to the object followed rather than to the identity."""
        motion = ("mover", "missed", "last_x", "last_y", "last_speed_x", "last_speed_y")
        for name in (*motion, "w", "h", "peak", "crowding"):
            mine, theirs = getattr(self, name), getattr(other, name)
            setattr(self, name, theirs)
            setattr(other, name, mine)
        self.resize(self.w, self.h)
        other.resize(other.w, other.h)

    def resize(self, w: float, h: float) -> None:
        self.w = w = min(max(w, SMALLEST_SIDE), MAX_BOX_SIDE)
        self.h = h = min(max(h, SMALLEST_SIDE), MAX_BOX_SIDE)
        side = math.sqrt(w * h)
        self.scale, padding = max(side, SMALLEST_SCALE), 2 * PADDING * side
        self.cell_size = (
            max(w + padding, SMALLEST_GRID) / self.columns,
            max(h + padding, SMALLEST_GRID) / self.rows,
        )

    def get_used_to(self, peak: Peak) -> None:
        """Move what counts as usual toward a peak that was seen well."""
        response = self.usual_response + USUAL_RATE * (peak.response - self.usual_response)
        self.usual_response = min(max(response, LEAST_RESPONSE), 1.0)
        rate = USUAL_RATE if self.lessons else 1.0
        self.usual_colour = max(self.usual_colour + rate * (peak.colour - self.usual_colour), LEAST_COLOUR)
        self.best_view = min(max(self.best_view, peak.visible), 1.0)
        self.security += SECURITY_RATE * (1 - self.security)
        self.lessons += 1
        self.taught = True

    def follow_size(self, shape: Shape, config: JointConfig) -> None:
        """Apply the measured stretches.

        The long side mostly sets the scale, because strides, turns and neighbours change the short one.
        """
        long = self.size_freedom * _believed_stretch(shape.long_stretch, shape.long_match)
        short = self.size_freedom * _believed_stretch(shape.short_stretch, shape.short_match)
        short_share = min(self.rows, self.columns) / max(self.rows, self.columns) / 2
        # The short side is measured on every other frame, and counts double then.
        larger = SIZE_STEP ** (config.scale_gain * ((1 - short_share) * long + 2 * short_share * short))
        fatter = SIZE_STEP ** (config.aspect_gain * (2 * short - long))
        self.growth += GROWTH_RATE * (larger - 1 - self.growth)
        relax = (self.given_aspect * self.h / self.w) ** ASPECT_PULL
        wider = (fatter if self.rows >= self.columns else 1 / fatter) * relax
        upright = 1 - short_share if self.rows >= self.columns else short_share
        self.resize(self.w * larger * wider**upright, self.h * larger / wider ** (1 - upright))


def _believed_stretch(stretch: float, match: float) -> float:
    """Limit a measured stretch, and discount it where the templates matched poorly."""
    return (
        min(max(stretch, -LARGEST_SIZE_STEP), LARGEST_SIZE_STEP) * min(match / GOOD_MATCH, 1.0) ** MATCH_POWER
    )
