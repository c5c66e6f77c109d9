"""One frame of the joint method: predict, search, decide for all targets, learn, report."""

from collections.abc import Sequence

import numpy as np

from fmda.columns import from_columns, to_columns
from fmda.image import Image
from fmda.learning.identity import Identities
from fmda.methods.base import Estimate, Method, Motion
from fmda.methods.joint import decision, detected, scan, verdict
from fmda.methods.joint.appearance import Appearances, Lesson
from fmda.methods.joint.camera import Camera, CameraMove
from fmda.methods.joint.config import JointConfig
from fmda.methods.joint.motion import Mover
from fmda.methods.joint.recognition import Recognition
from fmda.methods.joint.target import Peak, Target
from fmda.snapshot import Arrays, Snapshot, nested
from fmda.tracks import Box


class JointMethod(Method):
    """Follows all targets together; `docs/joint.md` explains each step."""

    config_class = JointConfig

    def __init__(self, config: JointConfig, random: np.random.Generator, threads: int) -> None:
        super().__init__(config, random, threads)
        self._targets: dict[int, Target] = {}
        self._appearances = Appearances(config, random, threads)
        self._camera = Camera()
        self._recognition = Recognition(Identities(threads, plain=config.identity == "distance"))

    def add(self, image: Image, id: int, box: Box, motion: Motion | None) -> None:
        target = Target.start(id, box, motion, self.config)
        target.best_view = min(max(box.share_in_view(*image.pixels.shape[:2]), 1e-3), 1.0)
        if not self._targets:
            self._camera = Camera()
            self._camera.watch(image)
        self._appearances.start(image, target)
        self._recognition.identities.add(image, id, target.box)
        self._targets[id] = target

    def correct(self, image: Image, id: int, box: Box) -> None:
        target = self._targets[id]
        target.place(box)
        self._appearances.reteach(image, target)
        self._recognition.identities.remember(image, [id], [target.box])

    def steer(self, image: Image, id: int, box: Box, relearn: bool) -> None:
        detected.steer(self._targets[id], box)
        if relearn:
            self._appearances.reteach(image, self._targets[id])

    def similarity(self, image: Image, ids: Sequence[int], boxes: Sequence[Box]) -> np.ndarray:
        return self._recognition.identities.similarity(image, ids, boxes)

    def remove(self, id: int) -> None:
        self._appearances.release(self._targets.pop(id))
        self._recognition.remove(id)

    def update(self, image: Image, steps: float) -> list[Estimate]:
        targets, config = list(self._targets.values()), self.config
        if not targets:
            return []
        height, width, _ = image.pixels.shape
        move = self._camera.watch(image)
        if not config.follow_camera:
            move = CameraMove(cut=move.cut)
        for target in targets:
            target.predict(steps, move, height, width)
        if config.depth_order:
            decision.order_by_depth(targets)
        decision.assign(targets, self._candidates(image, targets), config.max_overlap)
        contacts = decision.measure_crowding(targets)
        self._learn(image, [lesson for target in targets if (lesson := verdict.follow(target, config))])
        if config.identity != "none":
            self._recognition.review(image, self._targets, contacts)
        return [verdict.report(target, config, height, width) for target in targets]

    def _candidates(self, image: Image, targets: list[Target]) -> list[list[Peak]]:
        """Return the places that each target could take on this frame."""
        config, (height, width, _) = self.config, image.pixels.shape
        centres = [
            scan.window_centre(target, height, width)
            if target.missed and config.search_widely
            else (target.mover.x, target.mover.y)
            for target in targets
        ]
        candidates = []
        for target, peaks in zip(targets, self._appearances.search(image, targets, centres), strict=True):
            kept = verdict.believable(target, peaks, config)
            candidates.append(
                kept if config.identity == "none" else self._recognition.vet(image, target, kept)
            )
        return candidates

    def _learn(self, image: Image, lessons: list[Lesson]) -> None:
        if not lessons:
            return
        for lesson, shape in zip(lessons, self._appearances.learn(image, lessons), strict=True):
            if lesson.size:
                lesson.target.follow_size(shape, self.config)

    def snapshot(self) -> Arrays:
        targets = list(self._targets.values())
        return (
            nested("targets", to_columns(Target, targets))
            | nested("movers", to_columns(Mover, [target.mover for target in targets]))
            | nested("appearances", self._appearances.snapshot(targets))
            | nested("camera", self._camera.snapshot())
            | nested("recognition", self._recognition.snapshot())
        )

    def restore(self, ids: Sequence[int], saved: Snapshot) -> None:
        targets = from_columns(Target, saved.part("targets"), len(ids))
        movers = from_columns(Mover, saved.part("movers"), len(ids))
        for id, target, mover in zip(ids, targets, movers, strict=True):
            target.id, target.mover = id, mover
            target.resize(target.w, target.h)
            self._targets[id] = target
        self._appearances.restore(targets, saved.part("appearances"))
        self._camera.restore(saved.part("camera"))
        self._recognition.restore(ids, saved.part("recognition"))
