"""One frame of the joint method: predict, search, decide for all targets, learn, report."""

import math
from collections.abc import Sequence

import numpy as np

from fmda.image import Image
from fmda.methods.base import Estimate, Method, Motion
from fmda.methods.joint import decision, detected, scan
from fmda.methods.joint.appearance import Appearances, Lesson
from fmda.methods.joint.camera import Camera, CameraMove
from fmda.methods.joint.config import JointConfig
from fmda.methods.joint.motion import Mover
from fmda.methods.joint.state import from_columns, to_columns
from fmda.methods.joint.target import RECENT_RATE, Peak, Target
from fmda.snapshot import Arrays, Snapshot, nested
from fmda.tracks import Box, State

JOLT_GAIN, JOLT_VARIANCE = 0.72, 0.2

# What a peak must score above the config's min_fit.
MISSED_SURCHARGE, MISSED_FRAMES = 0.07, 10
HIDDEN_SURCHARGE = 0.15
FAR_SURCHARGE, MOST_PRIOR = 0.2, 0.3
LEAST_RELIEF = 0.02

# What makes a measurement less sure, as multiples of its usual variance.
CROWDED_DOUBT, WEAK_DOUBT, HIDDEN_DOUBT, MISFIT_DOUBT = 1.8, 4.0, 9.5, 3.9

CROWDED_FOR_LOOK, CROWDED_FOR_SIZE, CROWDED_FOR_OUTLINE = 0.22, 0.3, 0.085
VISIBLE_FOR_LOOK, VISIBLE_FOR_SIZE = 0.5, 0.7
OUTSIDE_VIEW = 0.5


class JointMethod(Method):
    """Follows all targets together; `docs/joint.md` explains each step."""

    config_class = JointConfig

    def __init__(self, config: JointConfig, random: np.random.Generator, threads: int) -> None:
        super().__init__(config, random, threads)
        self._targets: dict[int, Target] = {}
        self._appearances = Appearances(config, random, threads)
        self._camera = Camera()

    def add(self, image: Image, id: int, box: Box, motion: Motion | None) -> None:
        target = Target(id=id, acceleration=self.config.acceleration)
        target.resize(box.w, box.h)
        if motion is not None:
            target.acceleration = max(motion[0], motion[1]) / target.scale / 4
            target.size_freedom = min(max(motion[2:]) / target.scale / 0.01, 1.0)
        target.place(box)
        target.best_view = min(max(box.share_in_view(*image.pixels.shape[:2]), 1e-3), 1.0)
        if not self._targets:
            self._camera = Camera()
            self._camera.watch(image)
        self._appearances.start(image, target)
        self._targets[id] = target

    def correct(self, image: Image, id: int, box: Box) -> None:
        target = self._targets[id]
        target.place(box)
        self._appearances.reteach(image, target)

    def steer(self, image: Image, id: int, box: Box, is_clear: bool) -> None:
        detected.steer(self._targets[id], box)
        if is_clear:
            self._appearances.reteach(image, self._targets[id])

    def remove(self, id: int) -> None:
        self._appearances.release(self._targets.pop(id))

    def update(self, image: Image, steps: float) -> list[Estimate]:
        targets = list(self._targets.values())
        if not targets:
            return []
        height, width, _ = image.pixels.shape
        move = self._camera.watch(image)
        for target in targets:
            self._predict(target, steps, move, height, width)
        if self.config.depth_order:
            decision.order_by_depth(targets)
        centres = [self._window_centre(target, height, width) for target in targets]
        found = self._appearances.search(image, targets, centres)
        candidates = [self._acceptable(target, peaks) for target, peaks in zip(targets, found, strict=True)]
        decision.assign(targets, candidates, self.config.max_overlap)
        decision.measure_crowding(targets)
        lessons = [lesson for target in targets if (lesson := self._follow(target))]
        if lessons:
            self._learn(image, lessons)
        return [self._report(target, height, width) for target in targets]

    def _predict(self, target: Target, steps: float, move: CameraMove, height: int, width: int) -> None:
        mover = target.mover
        mover.predict(steps, target.scale, target.acceleration, target.missed > 0)
        if move.cut:
            target.suspect = 1
        elif self.config.follow_camera:
            # A steady pan is already part of the velocity.
            mover.x += JOLT_GAIN * move.jolt.real
            mover.y += JOLT_GAIN * move.jolt.imag
            mover.position_variance += JOLT_VARIANCE * abs(move.jolt) ** 2
        # One that has left waits just beyond the edge, where it is most likely to return.
        mover.x = min(max(mover.x, -target.w / 2), width + target.w / 2)
        mover.y = min(max(mover.y, -target.h / 2), height + target.h / 2)

    def _window_centre(self, target: Target, height: int, width: int) -> tuple[float, float]:
        if target.missed and self.config.search_widely:
            return scan.window_centre(target, self._appearances.window_reach(target), height, width)
        return target.mover.x, target.mover.y

    def _acceptable(self, target: Target, peaks: list[Peak]) -> list[Peak]:
        needed = self.config.min_fit + MISSED_SURCHARGE * min(target.missed / MISSED_FRAMES, 1)
        out = []
        for peak in peaks:
            if peak.relief < LEAST_RELIEF:
                continue
            need = needed + HIDDEN_SURCHARGE * (1 - self._visible(target, peak))
            if target.suspect:
                need += FAR_SURCHARGE
            if self._is_far(target, peak):
                if max(peak.score, peak.fit - MOST_PRIOR) > need + FAR_SURCHARGE:
                    out.append(peak)
            elif peak.score > need:
                out.append(peak)
        return out

    def _is_far(self, target, peak):
        if target.missed < scan.FIRST_SCAN:
            return False
        rx, ry = self._appearances.window_reach(target)
        return abs(peak.x - target.mover.x) > rx or abs(peak.y - target.mover.y) > ry

    @staticmethod
    def _visible(target: Target, peak: Peak) -> float:
        return min(peak.visible / target.best_view, 1.0)

    def _follow(self, target: Target) -> Lesson | None:
        """Move a target to its peak, or let it coast; return what there is to learn."""
        peak = target.peak
        target.recent_fit += RECENT_RATE * ((peak.fit if peak else 0.0) - target.recent_fit)
        if peak is None:
            target.coast()
            return None
        visible, strong = self._visible(target, peak), peak.fit > self.config.learning_fit
        crowded = target.crowding > CROWDED_FOR_LOOK
        look = strong and not crowded and visible > VISIBLE_FOR_LOOK
        size = strong and target.crowding <= CROWDED_FOR_SIZE and visible > VISIBLE_FOR_SIZE
        doubt = 1 + CROWDED_DOUBT * crowded + WEAK_DOUBT * (not strong)
        doubt += HIDDEN_DOUBT * (1 - visible) ** 2 + MISFIT_DOUBT * max(1 - peak.fit, 0.0) ** 2
        if self._is_far(target, peak):
            target.restart(peak.x, peak.y)
        else:
            target.mover.observe(peak.x, peak.y, target.scale, doubt, look * (1 + visible) / 2)
            target.mark_seen()
        if look:
            target.get_used_to(peak)
            target.best_view = min(max(target.best_view, peak.visible), 1.0)
        return Lesson(target, peak, look, size) if look or size else None

    def _learn(self, image: Image, lessons: list[Lesson]) -> None:
        for (target, _, look, size), shape in zip(
            lessons, self._appearances.learn(image, lessons), strict=True
        ):
            target.nudge_x = target.nudge_y = 0.0
            if size:
                target.follow_size(shape.scale, shape.aspect, self.config)
            if look and shape.contrast > 0 and target.crowding < CROWDED_FOR_OUTLINE:
                target.follow_outline(shape, self.config)

    def _report(self, target: Target, height: int, width: int) -> Estimate:
        box, peak = target.box, target.peak
        score = 0.0 if peak is None else min(max(peak.fit, 0.0), 1.0)
        if score >= self.config.min_score:
            return Estimate(box, score, State.TRACKED)
        if box.share_in_view(height, width) < OUTSIDE_VIEW * target.best_view:
            return Estimate(box, score, State.OUTSIDE)
        return Estimate(box, score, State.OCCLUDED if target.missed <= self.config.patience else State.LOST)

    def snapshot(self) -> Arrays:
        targets = list(self._targets.values())
        return (
            nested("targets", to_columns(Target, targets))
            | nested("movers", to_columns(Mover, [target.mover for target in targets]))
            | nested("appearances", self._appearances.snapshot(targets))
            | nested("camera", self._camera.snapshot())
        )

    def restore(self, ids: Sequence[int], saved: Snapshot) -> None:
        targets = from_columns(Target, saved.part("targets"), len(ids))
        movers = from_columns(Mover, saved.part("movers"), len(ids))
        for id, target, mover in zip(ids, targets, movers, strict=True):
            target.id, target.mover = id, mover
            self._targets[id] = target
        self._appearances.restore(targets, saved.part("appearances"))
        self._camera.restore(saved.part("camera"))
