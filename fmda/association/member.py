"""One target as detections see it: where its box should be, and how far it is to be believed.

Lengths are in units of √(w·h) and times in frames, unless said otherwise. A *run* is a frame on which
the detector ran.
"""

import math
from dataclasses import dataclass

from fmda.association.sightings import Sighting, corners_of
from fmda.columns import real, whole
from fmda.methods.base import Estimate
from fmda.rectangles import overlap
from fmda.tracks import MAX_BOX_SIDE, PRESENT, Box, State, Track

SMALLEST_SCALE = 10.0  # px. A tiny object moves farther than its size suggests.
FIRST_SPEED, SPEED_RATE = 0.1, 0.15
EDGE_MARGIN = 0.1  # of the shorter side

# Variances of the box's centre and of the logarithm of its size, in units of a detection's own.
PLACE_DRIFT, UNSEEN_DRIFT, PLACE_SURPRISE = 0.015, 1.0, 30.0
SIZE_DRIFT, EDGE_DRIFT, SIZE_SURPRISE = 0.005, 0.5, 0.4
COVERED_NOISE = 5.0

ALIGNED_OVERLAP = 0.5
CLEAR_COVER = 0.1
REMEMBER_EVERY = 3

CONFIRMING_EVIDENCE = 1.9
CONFIRMING_STRENGTH, CONFIRMING_TRAVEL = 0.7, 0.1
CANDIDATE_MISSES, CANDIDATE_PATIENCE = 1, 10

# What a run that misses the target adds to the doubt, where 1 is a miss in plain view.
HIDDEN_MISS, EDGE_MISS, HIDDEN_COVER = 0.15, 3.0, 0.4
DOUBT_PER_EVIDENCE, MOST_DOUBT = 0.7, 12.0
OCCLUDED_FRAMES = 25
LEAST_IN_VIEW = 0.55
LOST_MEMORY, OUTSIDE_MEMORY = 150, 50

_LARGEST_SHIFT, _LARGEST_STRETCH = 1e6, 25.0
_NOWHERE = Estimate(Box(0.0, 0.0, 1.0, 1.0), 0.0, State.LOST)


@dataclass(slots=True, eq=False)
class Member:
    """A target, or a candidate for one. The box, the label and fields with limits are saved.

    The method follows whatever part of the object it first learned. The reported box is the method's,
    shifted and stretched by what detections have shown, so that a small correction costs no relearning.
    """

    key: int = whole(0, -(2**63), 2**63 - 1)  # The method's name for it.
    id: int = whole(0, -(2**63), 2**63 - 1)
    confirmed: int = whole(0, 0, 1)
    by_hand: int = whole(0, 0, 1)
    asleep: int = whole(0, 0, 1)  # The method no longer follows it.

    shift_x: float = real(0, -_LARGEST_SHIFT, _LARGEST_SHIFT)
    shift_y: float = real(0, -_LARGEST_SHIFT, _LARGEST_SHIFT)
    stretch_w: float = real(0, -_LARGEST_STRETCH, _LARGEST_STRETCH)
    stretch_h: float = real(0, -_LARGEST_STRETCH, _LARGEST_STRETCH)
    place_variance: float = real(1, 0)
    size_variance: float = real(1, 0)

    evidence: float = real(0, 0)  # The sum of its detections' strengths.
    doubt: float = real(0, 0)
    misses: int = whole()  # Runs since it was detected.
    undetected: float = real(0, 0)
    unseen: float = real(0, 0)  # By the method and the detector alike.
    blind: float = real(0, 0)  # How many of the undetected frames the method did not see it on.
    unremembered: float = real(0, 0)  # Since it last added to its identity.
    gone: float = real(0, 0)  # How long it has been lost or outside.

    # In pixels: its centre on the frame before, and when it was last detected.
    last_x: float = real()
    last_y: float = real()
    detected_x: float = real()
    detected_y: float = real()
    speed: float = real(FIRST_SPEED, 0)

    label: str | None = None
    estimate: Estimate = _NOWHERE
    box: Box = _NOWHERE.box
    sighting: Sighting | None = None
    cover: float = 0.0  # The largest share of its box that another target's overlaps.

    @property
    def scale(self) -> float:
        """√(w·h) in pixels."""
        return max(math.sqrt(self.box.w * self.box.h), SMALLEST_SCALE)

    @property
    def is_seen(self) -> bool:
        """Whether the method found it on this frame."""
        return self.estimate.state is State.TRACKED

    @property
    def is_clear(self) -> bool:
        """Whether no other detected target overlapped it much on the last run."""
        return self.cover < CLEAR_COVER

    @property
    def is_missing(self) -> bool:
        """Whether the detector has missed it, and its box is no better than a guess."""
        return bool(self.asleep or (self.misses and (self.gone or self.unseen)))

    @property
    def has_identity(self) -> bool:
        """Whether detections started and confirmed it, and so taught its looks."""
        return bool(self.confirmed and not self.by_hand)

    @property
    def is_untouched(self) -> bool:
        """Whether no run has detected or missed it, so that the method's word is all there is."""
        return not (self.evidence or self.misses) and bool(self.by_hand)

    def place(self, box: Box, score: float = 1.0) -> None:
        """Note that the method now has it exactly at `box`."""
        self.shift_x = self.shift_y = self.stretch_w = self.stretch_h = 0.0
        self.estimate, self.box = Estimate(box, score, State.TRACKED), box
        self.last_x, self.last_y = centre_of(box)
        self.vouch()

    def vouch(self) -> None:
        """Note that it is known to be where its box is."""
        self.misses = 0
        self.doubt = self.undetected = self.unseen = self.blind = self.gone = 0.0
        self.detected_x, self.detected_y = centre_of(self.box)

    def relay(self, estimate: Estimate, steps: float) -> Track:
        """Pass on the estimate for an untouched target. Most trackers never get a run, so the rest waits."""
        self.undetected += steps
        # This skips the named tuple's interpreted constructor.
        return tuple.__new__(Track, (self.id, *estimate, self.label, None))

    def follow(self, estimate: Estimate, steps: float) -> None:
        """Take the method's estimate for a new frame, and catch up on those that were only relayed."""
        if self.is_untouched:
            steps, self.undetected = steps + self.undetected, 0.0
        self.estimate, self.sighting = estimate, None
        self.box = self._adjusted(estimate.box) if self.evidence else estimate.box
        self.undetected += steps
        self.unremembered += steps
        self.place_variance += PLACE_DRIFT * steps
        self.size_variance += SIZE_DRIFT * steps
        x, y = centre_of(estimate.box)
        if estimate.state is not State.TRACKED:
            self.unseen += steps
            self.blind += steps
            self.place_variance += UNSEEN_DRIFT * steps
        elif self.unseen:
            self.unseen = 0.0
        else:
            speed = math.hypot(x - self.last_x, y - self.last_y) / self.scale / max(steps, 1)
            self.speed += SPEED_RATE * (min(speed, 1.0) - self.speed)
        self.last_x, self.last_y = x, y

    def detect(self, sighting: Sighting, height: int, width: int) -> None:
        """Move the box toward its detection, as far as each deserves to be believed."""
        found = self.completed(sighting.box, height, width)
        noise = (1 + COVERED_NOISE * self.cover) / sighting.strength
        (x, y), (found_x, found_y) = centre_of(self.box), centre_of(found)
        # A detection that is far off shows that the box has drifted, however sure of it we were.
        self.place_variance += PLACE_SURPRISE * (math.hypot(found_x - x, found_y - y) / self.scale) ** 4
        self.size_variance += SIZE_SURPRISE * math.log(found.h / self.box.h) ** 2
        # What is coming into view has not shown its size yet.
        self.size_variance += EDGE_DRIFT * is_at_edge(found, height, width)
        pull = self.place_variance / (self.place_variance + noise)
        growth = self.size_variance / (self.size_variance + noise)
        self.place_variance *= 1 - pull
        self.size_variance *= 1 - growth
        w, h = self.box.w * (found.w / self.box.w) ** growth, self.box.h * (found.h / self.box.h) ** growth
        self._adjust_to(Box(x + pull * (found_x - x) - w / 2, y + pull * (found_y - y) - h / 2, w, h))
        self.evidence += sighting.strength
        self.sighting = sighting
        if not self.confirmed:
            self.label = sighting.label
        self.vouch()

    def miss(self, interval: float, height: int, width: int) -> None:
        """Note a run, `interval` frames after the one before, that did not detect it."""
        exposure = max(1 - self.cover / HIDDEN_COVER, HIDDEN_MISS)
        self.misses += 1
        # Neighbouring frames are alike, so two misses on them say less than two far apart.
        self.doubt += (EDGE_MISS if is_at_edge(self.box, height, width) else exposure) * math.sqrt(interval)

    def completed(self, found: Box, height: int, width: int) -> Box:
        """Return a detection with the part restored that the frame's edge cuts off this target."""
        own, (left, top, right, bottom) = corners_of(self.box), corners_of(found)
        margin = EDGE_MARGIN * min(found.w, found.h)
        left = min(left, own[0]) if left < margin and own[0] < 0 else left
        top = min(top, own[1]) if top < margin and own[1] < 0 else top
        right = max(right, own[2]) if right > width - margin and own[2] > width else right
        bottom = max(bottom, own[3]) if bottom > height - margin and own[3] > height else bottom
        return Box(left, top, min(right - left, MAX_BOX_SIDE), min(bottom - top, MAX_BOX_SIDE))

    def is_misaligned(self) -> bool:
        """Whether the method follows something too far from the reported box to go on with."""
        return overlap(corners_of(self.box), corners_of(self.estimate.box)) < ALIGNED_OVERLAP

    def is_proven(self) -> bool:
        """Whether a candidate has been detected enough or, between runs, moves as no background does."""
        if self.sighting:
            return self.evidence >= CONFIRMING_EVIDENCE
        if self.misses or self.blind or self.evidence < CONFIRMING_STRENGTH:
            return False
        travel = math.dist(centre_of(self.box), (self.detected_x, self.detected_y)) / self.scale
        return travel > CONFIRMING_TRAVEL

    def has_failed(self) -> bool:
        """Whether a candidate is not worth another run."""
        return self.misses > CANDIDATE_MISSES or self.unseen > CANDIDATE_PATIENCE

    def is_worth_remembering(self, height: int, width: int) -> bool:
        """Whether a target that was just detected is whole, alone and due to add to its identity."""
        is_due = self.has_identity and self.unremembered >= REMEMBER_EVERY
        return is_due and self.is_clear and not is_at_edge(self.box, height, width)

    def is_worth_no_search(self) -> bool:
        """Whether only a detection should bring it back. A method that searches on settles on a stranger."""
        return not self.by_hand and self.misses > 0 and self.gone > 0

    def is_over(self, height: int, width: int) -> bool:
        """Whether it is time to forget a target."""
        if self.by_hand or not self.gone:
            return False
        return self.gone > (OUTSIDE_MEMORY if is_at_edge(self.box, height, width) else LOST_MEMORY)

    def report(self, steps: float, height: int, width: int) -> Track:
        """Close the frame, and return what the caller sees of a target."""
        state = self._state(height, width)
        self.gone = 0.0 if state in PRESENT else self.gone + steps
        if self.sighting:
            score = max(self.estimate.score, self.sighting.score)
            return Track(self.id, self.box, score, state, self.label, self.sighting.place)
        is_overruled = self.asleep or (self.is_seen and state is not State.TRACKED)
        return Track(self.id, self.box, 0.0 if is_overruled else self.estimate.score, state, self.label)

    def _state(self, height: int, width: int) -> State:
        """The detector's silence counts only against a target that it started."""
        if self.sighting:
            return State.TRACKED
        if self.by_hand:
            return self.estimate.state
        is_doubted = self.doubt > min(DOUBT_PER_EVIDENCE * self.evidence, MOST_DOUBT)
        is_leaving = (self.misses or self.unseen) and self.box.share_in_view(height, width) < LEAST_IN_VIEW
        if self.asleep or is_doubted or is_leaving or self.unseen > OCCLUDED_FRAMES:
            return State.OUTSIDE if is_at_edge(self.box, height, width) else State.LOST
        return State.TRACKED if self.is_seen else State.OCCLUDED

    def _adjusted(self, box: Box) -> Box:
        w = min(box.w * math.exp(self.stretch_w), MAX_BOX_SIDE)
        h = min(box.h * math.exp(self.stretch_h), MAX_BOX_SIDE)
        x, y = centre_of(box)
        return Box(x + self.shift_x * box.w - w / 2, y + self.shift_y * box.h - h / 2, w, h)

    def _adjust_to(self, box: Box) -> None:
        own, (x, y) = self.estimate.box, centre_of(box)
        self.shift_x, self.shift_y = (x - self.last_x) / own.w, (y - self.last_y) / own.h
        self.stretch_w, self.stretch_h = math.log(box.w / own.w), math.log(box.h / own.h)
        self.box = box


def centre_of(box: Box) -> tuple[float, float]:
    """Return x and y in pixels."""
    return box.x + box.w / 2, box.y + box.h / 2


def is_at_edge(box: Box, height: int, width: int) -> bool:
    """Say whether a box touches the frame's edge, or nearly."""
    margin = EDGE_MARGIN * min(box.w, box.h)
    return min(box.x, box.y, width - box.x - box.w, height - box.y - box.h) < margin
