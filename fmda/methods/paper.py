"""The tracker of Deng, Dai, Dong and Yi (2014). Step and equation numbers are theirs; see docs/paper.md."""

from dataclasses import dataclass

import numpy as np

from fmda._jit.features import CHANNELS
from fmda._jit.particles import likeness, particle_errors, second_order_entropies
from fmda._jit.project import Basis
from fmda.errors import InputError
from fmda.image import Image
from fmda.learning.discriminant import Analysis, Discriminant, analyse
from fmda.learning.gate import Gate
from fmda.learning.manifold import Submanifold
from fmda.learning.tensors import Floats, planar_tensors
from fmda.methods.base import Estimate
from fmda.methods.particles import (
    Doubles,
    ParticleConfig,
    ParticleMethod,
    Sighting,
    Target,
    centre,
    scale,
    usable_sizes,
)
from fmda.settings import setting
from fmda.snapshot import Arrays, Snapshot, nested

# Tensors are planar, (rows, channels, columns); the paper solves for rows, columns and then channels.
_MODES = (0, 2, 1)
NO_PROJECTION: Basis = (np.zeros((3, 0), np.float32), np.zeros(3, np.int64), np.ones(3, np.bool_))
_SURROUNDINGS = np.array([(x, y) for x in (-0.5, 0, 0.5) for y in (-0.5, 0, 0.5) if x or y])
_MEAN_WEIGHT = 0.5
_MOST_STORED_VALUES = 2**23


@dataclass(frozen=True)
class PaperConfig(Analysis, ParticleConfig):
    """Settings of `method="paper"`, besides those of `fmda.learning.Analysis`, `min_score` and `patience`.

    patch: the rows and columns that a box is resampled to.
    gradient_gain: a gradient is this times the difference between a sample's two neighbours.
    particles: N, the candidates for each target and frame.
    motion: standard deviations of x, y, w and h in (18), as shares of √(w·h).
    initial_frames: m, the frames of template matching, and the admissions between two analyses.
    capacity: the most tensors in a submanifold; the first and the newest stay.
    gate: "argued" admits a tensor whose error is below δ times the mean, as section 4.2 reasons;
        "printed" one whose error is above, as step 8 reads.
    tolerance: δ.
    rivals: how many other targets, the nearest in the frame, make up the inter-manifold.
    project: false measures the plain distance to the weighted centre, to show what the projection adds.
    coast: whether an unseen target follows its last motion. In the paper it takes the best particle anyway.
    """

    patch: tuple[int, int] = setting((64, 32), 2, 128)
    gradient_gain: float = setting(1.0, 0, 100)
    particles: int = setting(200, 1, 100_000)
    motion: tuple[float, float, float, float] = setting((0.11, 0.08, 0.01, 0.01), 0, 10)
    initial_frames: int = setting(10, 1, 256)
    capacity: int = setting(20, 2, 256)
    gate: str = setting("argued", choices=("argued", "printed"))
    tolerance: float = setting(1.2, 0, 1000)
    rivals: int = setting(4, 0, 16)
    project: bool = setting(True)
    coast: bool = setting(True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.metric.check(self.shape)
        if self.capacity < self.initial_frames:
            raise InputError(f"capacity {self.capacity} is less than initial_frames, {self.initial_frames}")
        if self.capacity * np.prod(self.shape) > _MOST_STORED_VALUES:
            raise InputError(f"capacity {self.capacity} with patch {self.patch} exceeds 32 MiB a target")

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of a planar feature tensor."""
        return self.patch[0], CHANNELS, self.patch[1]


@dataclass(eq=False)
class PaperModel:
    """One target. It has no `discriminant` during template matching; `due` asks for a new analysis."""

    submanifold: Submanifold
    gate: Gate
    discriminant: Discriminant | None = None
    due: bool = False

    @property
    def reference(self) -> Floats:
        """What candidates are compared with: the first tensor, and later the weighted centre."""
        return self.discriminant.centre if self.discriminant else self.submanifold.samples[0]

    def likeness(self, tensor: Floats) -> float:
        # Colour dominates these features, and by correlation alone one dark blob is much like another.
        return likeness(tensor, self.reference, _MEAN_WEIGHT)

    def snapshot(self) -> Arrays:
        return (
            {"flags": np.array([self.discriminant is not None, self.due])}
            | nested("submanifold", self.submanifold.snapshot())
            | nested("gate", self.gate.snapshot())
            | nested("discriminant", self.discriminant.snapshot() if self.discriminant else {})
        )


class PaperMethod(ParticleMethod[PaperModel]):
    """Takes the particle nearest to a target's submanifold, in the space that parts it from the others."""

    config_class = PaperConfig
    config: PaperConfig

    def default_motion(self, box: Doubles) -> Doubles:
        return np.multiply(self.config.motion, scale(box))

    def start_model(self, image: Image, box: Doubles) -> PaperModel:
        """Step 1."""
        model = PaperModel(
            Submanifold(self.config.shape, self.config.capacity), Gate(self._entropy(image, box))
        )
        self._admit(model, self._tensors(image, box)[0])
        return model

    def update(self, image: Image, steps: float) -> list[Estimate]:
        estimates = super().update(image, steps)
        # After every target's admission, so that no analysis depends on the order of the targets.
        for target in self.targets.values():
            if target.model.due:
                self._analyse(image, target)
        return estimates

    def search(self, image: Image, target: Target[PaperModel], spread: Doubles, steps: float) -> Sighting:
        """Steps 2 and 7: the particle with the greatest likelihood (19) is the one with the least error."""
        config, model = self.config, target.model
        boxes = target.box + spread * self.random.standard_normal((config.particles, 4))
        # A target that stands still would otherwise be made to jitter.
        boxes[0] = target.box
        boxes[:, 2:] = usable_sizes(boxes[:, 2:])
        boxes[:, :2] = boxes[:, :2].clip(-boxes[:, 2:], image.pixels.shape[1::-1])
        basis = model.discriminant.basis if model.discriminant and config.project else NO_PROJECTION
        errors = np.empty(len(boxes))
        particle_errors(
            *image, boxes, config.gradient_gain, model.reference, basis, errors, threads=self.threads
        )
        best = errors.argmin()
        tensor = self._tensors(image, boxes[best])[0]
        return Sighting(boxes[best].copy(), model.likeness(tensor), (tensor, float(errors[best])))

    def learn(self, image: Image, target: Target[PaperModel], sighting: Sighting) -> None:
        """Steps 3 and 4 during template matching, and step 8 after it."""
        config, model = self.config, target.model
        tensor, error = sighting.evidence
        entropy = self._entropy(image, target.box)
        if model.discriminant is None:
            model.gate.entropy = entropy
            self._admit(model, tensor)
        elif model.gate.admits(entropy, error, config.tolerance, config.gate == "printed"):
            self._admit(model, tensor)

    def miss(
        self, image: Image, target: Target[PaperModel], sighting: Sighting, score: float, steps: float
    ) -> None:
        if self.config.coast:
            super().miss(image, target, sighting, score, steps)
        else:
            target.box = sighting.box
            self.learn(image, target, sighting)

    def teach(self, image: Image, target: Target[PaperModel]) -> float:
        tensor = self._tensors(image, target.box)[0]
        target.model.gate.entropy = self._entropy(image, target.box)
        self._admit(target.model, tensor)
        self._analyse(image, target)
        return target.model.likeness(tensor)

    def restore_model(self, saved: Snapshot) -> PaperModel:
        shape = self.config.shape
        analysed, due = saved.take("flags", np.bool_, (2,)).tolist()
        submanifold = Submanifold(shape, self.config.capacity)
        submanifold.restore(saved.part("submanifold"))
        discriminant = Discriminant.restore(saved.part("discriminant"), shape) if analysed else None
        return PaperModel(submanifold, Gate.restore(saved.part("gate")), discriminant, due)

    def _admit(self, model: PaperModel, tensor: Floats) -> None:
        """Add a tensor; step 9 counts admissions, since a full submanifold grows no more."""
        model.submanifold.add(tensor)
        model.due |= model.submanifold.admitted % self.config.initial_frames == 0

    def _analyse(self, image: Image, target: Target[PaperModel]) -> None:
        """Steps 5 and 6. A target on its own is told apart from its surroundings."""
        box, model = target.box, target.model
        others = [other for other in self.targets.values() if other is not target]
        others.sort(key=lambda other: np.hypot(*centre(other.box) - centre(box)))
        rivals = [other.model.submanifold.samples for other in others[: self.config.rivals]]
        if not rivals:
            rivals = [self._tensors(image, box + np.pad(_SURROUNDINGS * box[2:], ((0, 0), (0, 2))))]
        samples = model.submanifold.samples
        model.discriminant = analyse(samples, rivals, self.config, modes=_MODES, threads=self.threads)
        model.due = False

    def _tensors(self, image: Image, boxes: Doubles) -> Floats:
        return planar_tensors(image, boxes, self.config.patch, self.config.gradient_gain)

    def _entropy(self, image: Image, box: Doubles) -> float:
        out = np.empty(1)
        second_order_entropies(*image, box[None], *self.config.patch, out)
        return float(out[0])
