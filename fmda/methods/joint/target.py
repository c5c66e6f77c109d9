"""One target of the joint method: its box, what is usual for it, and how sure we are of it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from fmda._jit.model import MEMORY_SLOTS
from fmda._jit.size import SIZE_STEP
from fmda.methods.joint.config import JointConfig
from fmda.methods.joint.geometry import Corners, corners
from fmda.methods.joint.motion import Mover
from fmda.methods.joint.state import real, whole
from fmda.tracks import MAX_BOX_SIDE, Box

SMALLEST_SIDE = 0.5  # px
SMALLEST_SCALE = 10.0  # px. A tiny object moves farther than its size suggests.

FIRST_RESPONSE, LEAST_RESPONSE = 0.77, 0.23
LEAST_COLOUR = 0.02
USUAL_RATE = 0.05
RECENT_RATE = 0.3

LARGEST_SIZE_STEP = 0.8
ASPECT_PULL = 0.008
GROWTH_RATE, GROWTH_CARRIED, GROWTH_DRAG = 0.05, 0.5, 0.97
OUTLINE_SIGHTINGS = 4
OUTLINE_SCALE_GAIN, OUTLINE_ASPECT_GAIN, OUTLINE_VERTICAL_GAIN = 0.03, 0.025, 0.023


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

    scale: float
    aspect: float
    centre_x: float
    centre_y: float
    spread_x: float
    spread_y: float
    contrast: float


@dataclass(slots=True, eq=False)
class Target:
    """Fields with limits are saved. The rest name the target, or last for one frame."""

    w: float = real(1, SMALLEST_SIDE, MAX_BOX_SIDE)
    h: float = real(1, SMALLEST_SIDE, MAX_BOX_SIDE)
    given_aspect: float = real(1, 1e-9)
    growth: float = real(0, -0.5, 0.5)
    acceleration: float = real(1, 0, 1e6)
    size_freedom: float = real(1, 0, 1)
    # The most of it that has been in the frame. A box that is larger than the frame is never all there.
    best_view: float = real(1, 1e-3, 1)

    usual_response: float = real(FIRST_RESPONSE, LEAST_RESPONSE, 1)
    usual_colour: float = real(1, LEAST_COLOUR, 2)
    recent_fit: float = real(1)
    lessons: int = whole()
    stored: int = whole(1, 1, MEMORY_SLOTS - 1)

    # The outline of its colours when it was new, and the shift that the latest outline asks for.
    outlines: int = whole()
    outline_y: float = real()
    outline_spread_x: float = real()
    outline_spread_y: float = real()
    nudge_x: float = real()
    nudge_y: float = real()

    # Frames since it was seen, and where it was and was going then.
    missed: int = whole()
    last_x: float = real()
    last_y: float = real()
    last_speed_x: float = real()
    last_speed_y: float = real()
    # Whether the next place found must pass the identity check.
    suspect: int = whole(0, 0, 1)

    id: int = 0
    slot: int = 0
    mover: Mover = field(default_factory=Mover)
    peak: Peak | None = None
    crowding: float = 0.0
    covers: list[Corners] = field(default_factory=list)

    @property
    def scale(self) -> float:
        """The unit of its motion, in pixels."""
        return max(math.sqrt(self.w * self.h), SMALLEST_SCALE)

    @property
    def corners(self) -> Corners:
        return corners(self.mover.x, self.mover.y, self.w, self.h)

    @property
    def box(self) -> Box:
        return self.box_at(self.mover.x, self.mover.y)

    def box_at(self, x: float, y: float) -> Box:
        """Return a box of the target's size centred on (x, y)."""
        return Box(x - self.w / 2, y - self.h / 2, self.w, self.h)

    def place(self, box: Box) -> None:
        """Put it at a box that the caller vouches for, with an unknown velocity."""
        self.resize(box.w, box.h)
        self.given_aspect = self.w / self.h
        self.outlines, self.nudge_x, self.nudge_y, self.growth = 0, 0.0, 0.0, 0.0
        self.restart(box.x + box.w / 2, box.y + box.h / 2)

    def restart(self, x: float, y: float) -> None:
        """Forget its motion, and count it as seen at (x, y)."""
        self.mover = Mover.start(x, y, self.scale, self.acceleration)
        self.mark_seen()

    def mark_seen(self) -> None:
        mover = self.mover
        self.missed, self.suspect, self.last_x, self.last_y = 0, 0, mover.x, mover.y
        self.last_speed_x, self.last_speed_y = mover.heading_x, mover.heading_y

    def resize(self, w: float, h: float) -> None:
        self.w = min(max(w, SMALLEST_SIDE), MAX_BOX_SIDE)
        self.h = min(max(h, SMALLEST_SIDE), MAX_BOX_SIDE)

    def coast(self) -> None:
        """Pass a frame unseen."""
        self.missed += 1
        self.mover.coast()
        self.growth *= GROWTH_DRAG
        self.resize(self.w * (1 + GROWTH_CARRIED * self.growth), self.h * (1 + GROWTH_CARRIED * self.growth))

    def get_used_to(self, peak: Peak) -> None:
        """Move what counts as usual toward a peak that was seen well."""
        response = self.usual_response + USUAL_RATE * (peak.response - self.usual_response)
        self.usual_response = min(max(response, LEAST_RESPONSE), 1.0)
        rate = USUAL_RATE if self.lessons else 1.0
        self.usual_colour = max(self.usual_colour + rate * (peak.colour - self.usual_colour), LEAST_COLOUR)
        self.lessons += 1

    def follow_size(self, scale: float, aspect: float, config: JointConfig) -> None:
        """Apply measured changes, in SIZE_STEPs. The aspect also relaxes toward the given one."""
        limit, freedom = LARGEST_SIZE_STEP, self.size_freedom
        larger = SIZE_STEP ** (freedom * config.scale_gain * min(max(scale, -limit), limit))
        wider = SIZE_STEP ** (freedom * config.aspect_gain * min(max(aspect, -limit), limit))
        wider *= (self.given_aspect * self.h / self.w) ** ASPECT_PULL
        self.growth += GROWTH_RATE * (larger - 1 - self.growth)
        self.resize(self.w * larger * wider, self.h * larger / wider)

    def follow_outline(self, shape: Shape, config: JointConfig) -> None:
        """Pull the box back onto its colours. Templates drift with the box; this does not."""
        if self.outlines < OUTLINE_SIGHTINGS:
            self.outlines += 1
            self.outline_y += (shape.centre_y - self.outline_y) / self.outlines
            self.outline_spread_x += (shape.spread_x - self.outline_spread_x) / self.outlines
            self.outline_spread_y += (shape.spread_y - self.outline_spread_y) / self.outlines
        clarity = shape.contrast**2
        # Things are about symmetric from left to right, but seldom from top to bottom.
        self.nudge_x = config.centring_gain * clarity * shape.centre_x * self.w / 2
        self.nudge_y = OUTLINE_VERTICAL_GAIN * clarity * (shape.centre_y - self.outline_y) * self.h / 2
        self.mover.x += self.nudge_x
        self.mover.y += self.nudge_y
        broader = clarity * self.size_freedom * (shape.spread_x - self.outline_spread_x)
        taller = clarity * self.size_freedom * (shape.spread_y - self.outline_spread_y)
        larger = math.exp(OUTLINE_SCALE_GAIN * taller) if config.scale_gain else 1.0
        wider = math.exp(OUTLINE_ASPECT_GAIN * (broader - taller)) if config.aspect_gain else 1.0
        self.resize(self.w * larger * wider, self.h * larger)
