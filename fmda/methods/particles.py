"""What the two papers' trackers share: candidates drawn around each target, and a verdict on the best.

Neither paper says when a target is hidden or gone. The scores, states and coasting here are ours.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from fmda.image import Image
from fmda.methods.base import Estimate, Method, Motion
from fmda.overlap import overlap_ratio
from fmda.settings import Settings, setting
from fmda.snapshot import Arrays, Snapshot, nested
from fmda.tracks import MAX_BOX_SIDE, MAX_SIDE, Box, State

Doubles = NDArray[np.float64]

_SMALLEST_SIDE = 1.0
_SMALLEST_SCALE = 10.0  # px. A tiny object moves farther than its size suggests.
_FARTHEST = 4.0 * MAX_BOX_SIDE

_VELOCITY_RATE, _COASTING_DRAG = 0.2, 0.95
_WAITING_BEYOND = 0.25  # How far, in box sides, the centre of a target that has left waits beyond the edge.

# A score is a likeness over the target's usual one, whose floor stops a slow slide into the background.
_USUAL_RATE, _FIRST_USUAL, _LEAST_USUAL = 0.2, 0.85, 0.45
# An unseen target tries many places, so it must clear this share of the way from min_score to 1.
_RESUMING_SHARE = 0.3
# A match with this share of min_score moves the box for this many frames, but teaches nothing.
_PLAUSIBLE_SHARE, _PLAUSIBLE_FRAMES = 0.5, 10
# Shares of `Target.in_view` that must be in the frame.
_SEEN_IN_VIEW, _LEARNED_IN_VIEW = 0.45, 0.85
_SHARED_OVERLAP = 0.6


@dataclass(frozen=True)
class ParticleConfig(Settings):
    """Settings that both methods have.

    min_score: a target whose score is below this counts as not seen on that frame. To be seen again
        it needs somewhat more.
    patience: how many frames an unseen target is `occluded` before it is `lost`.
    """

    min_score: float = setting(0.45, 0.01, 1)
    patience: int = setting(30, 0, 1_000_000)


class Appearance(Protocol):
    """What a method has learned about one target."""

    def snapshot(self) -> Arrays: ...


Model = TypeVar("Model", bound=Appearance)


class Sighting(NamedTuple):
    """The best candidate on a frame: its box, its `likeness` to the target, and what to learn from."""

    box: Doubles
    likeness: float
    evidence: Any


@dataclass(eq=False)
class Target(Generic[Model]):
    """One target.

    `in_view` is the most of it that has been in the frame, `velocity` its centre's in pixels a frame,
    `usual` its running likeness when seen, and `missed` the number of frames since then.
    """

    model: Model
    box: Doubles
    motion: Doubles | None
    in_view: float
    velocity: Doubles = field(default_factory=lambda: np.zeros(2))
    usual: float = _FIRST_USUAL
    missed: int = 0


def centre(boxes: Doubles) -> Doubles:
    """Return the centres (..., 2) of boxes (..., 4)."""
    return boxes[..., :2] + boxes[..., 2:] / 2


def around(centres: Doubles, sizes: Doubles) -> Doubles:
    """Return boxes (..., 4) from centres and sizes (..., 2)."""
    return np.concatenate([centres - sizes / 2, sizes], axis=-1)


def usable_sizes(sizes: Doubles) -> Doubles:
    """Bring widths and heights within the limits of a box."""
    return np.minimum(np.maximum(sizes, _SMALLEST_SIDE), MAX_BOX_SIDE)


def scale(box: Doubles) -> float:
    """Return √(w·h), the unit of default step sizes, but no less than 10 px."""
    return max(math.sqrt(box[2] * box[3]), _SMALLEST_SCALE)


def _outmatched(boxes: Doubles, scores: Doubles) -> list[bool]:
    """Say which boxes lie on the same object as one with a better score."""
    return [
        bool(((overlap_ratio(box[None], boxes) > _SHARED_OVERLAP) & (scores > score)).any())
        for box, score in zip(boxes, scores, strict=True)
    ]


class ParticleMethod(Method, Generic[Model]):
    """Searches for each target on its own, then decides which were seen. Subclasses supply the appearance."""

    def __init__(self, config: Any, random: np.random.Generator, threads: int) -> None:
        super().__init__(config, random, threads)
        self.targets: dict[int, Target[Model]] = {}

    @abstractmethod
    def start_model(self, image: Image, box: Doubles) -> Model:
        """Learn a new target."""

    @abstractmethod
    def restore_model(self, saved: Snapshot) -> Model:
        """Rebuild a model from its snapshot."""

    @abstractmethod
    def default_motion(self, box: Doubles) -> Doubles:
        """Return the step sizes, in pixels, of a target that was given none."""

    @abstractmethod
    def search(self, image: Image, target: Target[Model], spread: Doubles, steps: float) -> Sighting:
        """Return the best candidate; x, y, w and h vary with the standard deviations `spread`."""

    @abstractmethod
    def learn(self, image: Image, target: Target[Model], sighting: Sighting) -> None:
        """Update the model of a target that has moved to `sighting`."""

    @abstractmethod
    def teach(self, image: Image, target: Target[Model]) -> float:
        """Learn from a box that the caller vouches for, and return its likeness afterwards."""

    def add(self, image: Image, id: int, box: Box, motion: Motion | None) -> None:
        start = _usable(box)
        step_sizes = None if motion is None else np.array(motion)
        self.targets[id] = Target(self.start_model(image, start), start, step_sizes, _in_view(image, start))

    def correct(self, image: Image, id: int, box: Box) -> None:
        before, moved = self.targets[id], _usable(box)
        target = self.targets[id] = Target(before.model, moved, before.motion, _in_view(image, moved))
        target.usual = min(max(self.teach(image, target), _LEAST_USUAL), before.usual)

    def remove(self, id: int) -> None:
        del self.targets[id]

    def update(self, image: Image, steps: float) -> list[Estimate]:
        targets = list(self.targets.values())
        sightings = []
        for target in targets:
            motion = self.default_motion(target.box) if target.motion is None else target.motion
            sightings.append(self.search(image, target, motion * math.sqrt(steps), steps))
        scores = self._scores(image, targets, sightings)
        return [self._settle(image, *row, steps) for row in zip(targets, sightings, scores, strict=True)]

    def _scores(self, image: Image, targets: list[Target[Model]], sightings: list[Sighting]) -> list[float]:
        scores = np.zeros(len(targets))
        for index, (target, sighting) in enumerate(zip(targets, sightings, strict=True)):
            if _in_view(image, sighting.box) > _SEEN_IN_VIEW * target.in_view:
                scores[index] = sighting.likeness / target.usual
        if len(scores) > 1:
            scores[_outmatched(np.array([sighting.box for sighting in sightings]), scores)] = 0
        return scores.clip(0, 1).tolist()

    def _settle(
        self, image: Image, target: Target[Model], sighting: Sighting, score: float, steps: float
    ) -> Estimate:
        needed = self.config.min_score
        if target.missed:
            needed += _RESUMING_SHARE * (1 - needed)
        if score >= needed:
            self._follow(image, target, sighting, steps)
            state = State.TRACKED
        else:
            target.missed += 1
            self.miss(image, target, sighting, score, steps)
            state = self._unseen_state(image, target)
        return Estimate(Box(*target.box.tolist()), score, state)

    def _follow(self, image: Image, target: Target[Model], sighting: Sighting, steps: float) -> None:
        if not target.missed:
            velocity = (centre(sighting.box) - centre(target.box)) / max(steps, 1)
            target.velocity += _VELOCITY_RATE * (velocity - target.velocity)
        target.box, target.missed = sighting.box, 0
        in_view = _in_view(image, target.box)
        target.in_view = max(target.in_view, in_view)
        # Beyond the frame the warp repeats its edge, and a model that learned that would stick there.
        if in_view >= _LEARNED_IN_VIEW * target.in_view:
            target.usual = max(target.usual + _USUAL_RATE * (sighting.likeness - target.usual), _LEAST_USUAL)
            self.learn(image, target, sighting)

    def miss(
        self, image: Image, target: Target[Model], sighting: Sighting, score: float, steps: float
    ) -> None:
        """Move a target that was not seen: briefly to a poor match, which may be blur, else by coasting."""
        plausible = score >= _PLAUSIBLE_SHARE * self.config.min_score and target.missed <= _PLAUSIBLE_FRAMES
        if plausible and _in_view(image, target.box) >= _LEARNED_IN_VIEW * target.in_view:
            target.box = sighting.box
            return
        frame, size = np.array(image.pixels.shape[1::-1]), target.box[2:]
        beyond, before = _WAITING_BEYOND * size, centre(target.box)
        low, high = np.minimum(-beyond, before), np.maximum(frame + beyond, before)
        target.box = around(np.clip(before + target.velocity * steps, low, high), size)
        leaving = np.where(target.velocity < 0, target.box[:2] < 0, target.box[:2] + size > frame)
        target.velocity *= np.where(leaving, 1.0, _COASTING_DRAG**steps)

    def _unseen_state(self, image: Image, target: Target[Model]) -> State:
        (x, y), (height, width, _) = centre(target.box), image.pixels.shape
        if not (0 <= x <= width and 0 <= y <= height):
            return State.OUTSIDE
        return State.OCCLUDED if target.missed <= self.config.patience else State.LOST

    def snapshot(self) -> Arrays:
        arrays: Arrays = {}
        for index, target in enumerate(self.targets.values()):
            own = {
                "box": target.box.copy(),
                "motion": np.array(() if target.motion is None else target.motion, np.float64),
                "in_view": np.array(target.in_view, np.float64),
                "velocity": target.velocity.copy(),
                "usual": np.array(target.usual, np.float64),
                "missed": np.array(target.missed, np.int64),
            }
            arrays |= nested(str(index), own | nested("model", target.model.snapshot()))
        return arrays

    def restore(self, ids: Sequence[int], saved: Snapshot) -> None:
        for index, id in enumerate(ids):
            part = saved.part(str(index))
            box = part.take("box", np.float64, (4,), -_FARTHEST, _FARTHEST)
            part.require((usable_sizes(box[2:]) == box[2:]).all(), f"box has the size {box[2:]}")
            motion = part.take("motion", np.float64, (None,), 0, MAX_SIDE)
            part.require(len(motion) in (0, 4), f"motion has {len(motion)} values")
            self.targets[id] = Target(
                self.restore_model(part.part("model")),
                box,
                motion if len(motion) else None,
                float(part.take("in_view", np.float64, (), 0, 1.01)),
                part.take("velocity", np.float64, (2,), -_FARTHEST, _FARTHEST),
                float(part.take("usual", np.float64, (), _LEAST_USUAL, 1.01)),
                int(part.take("missed", np.int64, (), 0, 2**62)),
            )


def _usable(box: Box) -> Doubles:
    return np.array([box.x, box.y, *usable_sizes(np.array(box[2:]))])


def _in_view(image: Image, box: Doubles) -> float:
    """Return the part of a box that is in the frame, as a share of the most that could be."""
    height, width, _ = image.pixels.shape
    x, y, w, h = box.tolist()
    return Box(x, y, w, h).share_in_view(height, width) * max(w / width, 1) * max(h / height, 1)
