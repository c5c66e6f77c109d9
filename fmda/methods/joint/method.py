"""One frame of the joint method: predict, search, decide for all targets, learn, report."""

from collections.abc import Sequence

import numpy as np

from fmda._jit.adapt import adapt
from fmda._jit.rules import frame as rules
from fmda._jit.rules.records import SETTINGS, STATES
from fmda._jit.search import search
from fmda.image import Image
from fmda.learning.identity import Identities
from fmda.methods.base import Estimate, Method, Motion
from fmda.methods.joint.appearance import Appearances
from fmda.methods.joint.camera import Camera
from fmda.methods.joint.config import JointConfig
from fmda.methods.joint.recognition import Recognition
from fmda.methods.joint.targets import Targets
from fmda.snapshot import Arrays, Snapshot, nested
from fmda.tracks import Box, State

_STATES = tuple(map(State, STATES))
# A named tuple's own constructor is interpreted, and takes three times as long.
_new = tuple.__new__


class JointMethod(Method):
    """Follows all targets together; `docs/joint.md` explains each step."""

    config_class = JointConfig

    def __init__(self, config: JointConfig, random: np.random.Generator, threads: int) -> None:
        super().__init__(config, random, threads)
        self._settings = np.array([tuple(getattr(config, name) for name in SETTINGS.names or ())], SETTINGS)
        self._targets = Targets()
        self._appearances = Appearances(self._targets, self._settings, random)
        self._camera = Camera(threads)
        identities = Identities(threads, plain=config.identity == "distance")
        self._recognition = Recognition(self._targets, identities)

    def add(self, image: Image, id: int, box: Box, motion: Motion | None) -> None:
        # First, so that running out of memory leaves the other targets as they were.
        self._appearances.make_room()
        if not self._targets.ids:
            self._camera = Camera(self.threads)
            self._camera.watch(image)
        in_view = box.share_in_view(*image.pixels.shape[:2])
        self._targets.add(id, box, motion, self.config.acceleration, in_view)
        self._appearances.start(image, id)
        self._recognition.identities.add(image, id, self._targets.box(id))

    def correct(self, image: Image, id: int, box: Box) -> None:
        self._targets.place(id, box)
        self._appearances.reteach(image, id)
        self._recognition.identities.remember(image, [id], [self._targets.box(id)])

    def steer(self, image: Image, id: int, box: Box, relearn: bool) -> None:
        self._targets.place(id, box, detected=True)
        if relearn:
            self._appearances.reteach(image, id)

    def similarity(self, image: Image, ids: Sequence[int], boxes: Sequence[Box]) -> np.ndarray:
        return self._recognition.identities.similarity(image, ids, boxes)

    def remove(self, id: int) -> None:
        self._appearances.release(id)
        self._recognition.remove(id)
        self._targets.remove(id)

    def update(self, image: Image, steps: float) -> list[Estimate]:
        table, settings, config = self._targets, self._settings, self.config
        if not table.ids:
            return []
        (pixels, order), targets, models = image, table.records, self._appearances.models
        height, width, _ = pixels.shape
        recognises = config.identity != "none"

        jolt, cut = self._camera.watch(image)
        jolt = jolt if config.follow_camera else 0j
        rules.plan_searches(targets, settings, steps, jolt, cut, height, width, table.searches, table.covers)
        search(pixels, order, models, table.searches, table.covers, table.peaks, threads=self.threads)
        asked = rules.sift_peaks(targets, settings, table.peaks, table.questions)
        if asked and recognises:
            self._recognition.vet(image, table.questions[:asked])
        meeting = rules.decide(
            targets, settings, table.peaks, self.random.random(out=table.draws), table.lessons
        )
        adapt(pixels, order, models, table.lessons, table.covers, table.shapes, threads=self.threads)
        rules.conclude(targets, settings, table.shapes, height, width, table.reports)
        if recognises and self._recognition.review(image, any_meet=meeting > 0):
            rules.conclude(targets, settings, table.shapes, height, width, table.reports)
        return [
            _new(Estimate, (_new(Box, (x, y, w, h)), score, _STATES[state]))
            for state, score, x, y, w, h in table.reports.tolist()
        ]

    def snapshot(self) -> Arrays:
        return (
            self._targets.snapshot()
            | nested("appearances", self._appearances.snapshot())
            | nested("camera", self._camera.snapshot())
            | nested("recognition", self._recognition.snapshot())
        )

    def restore(self, ids: Sequence[int], saved: Snapshot) -> None:
        self._targets.restore(ids, saved)
        self._appearances.restore(saved.part("appearances"))
        self._camera.restore(saved.part("camera"))
        self._recognition.restore(ids, saved.part("recognition"))
