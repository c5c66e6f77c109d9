"""Tracking by incremental non-negative matrix factorisation, after Qian, Zhuang and Xu (2014).

Only the paper's outline is available to us; docs/inmf.md says which parts are our reconstruction.
"""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fmda._jit.nmf import Indices, summarise_codes
from fmda._jit.particles import likeness
from fmda._jit.rectified import CHANNELS, describe_boxes
from fmda.image import Image
from fmda.learning.bayes import NaiveBayes
from fmda.learning.nmf import Dictionary, Samples, code
from fmda.learning.tensors import Floats
from fmda.methods.particles import (
    Doubles,
    ParticleConfig,
    ParticleMethod,
    Sighting,
    Target,
    around,
    centre,
    scale,
    usable_sizes,
)
from fmda.settings import setting
from fmda.snapshot import Arrays, Snapshot, nested

# For edge orientations, signed gradients, lightness and tints, which are weak in most video.
_GAINS = np.array([1] * 4 + [0.7] * 4 + [1] * 2 + [4] * 6, np.float32)
_CONTRAST_FLOOR = 0.04
_FEATURES_A_PART = 3
_SMALLEST_PATCH = 10.0  # px a side, so that a tiny object is seen with some of its surroundings
_MOST_ELONGATED = 9.0
_MOST_CELLS_A_SIDE = 80

_VELOCITY_TRUST = 0.5
_REACH = 3.0  # standard deviations of the motion
_LEAST_MARGIN, _FIRST_MARGIN, _MOST_MARGIN = 5, 8, 24  # cells around the patch in a window
_FINE_STEP = 0.4  # cells
_ASPECT_SHARE = 0.3  # of a size step; the rest is scale
_AVERAGED = 3  # best particles, whose mean is steadier than the winner alone

_BACKGROUND_SHIFT = 0.3  # of the patch, along x and y together
_HARD_BACKGROUNDS, _LEARNED_BACKGROUNDS, _FIRST_BACKGROUNDS = 40, 4, 32
_FIRST_OBJECTS, _FIRST_JITTER = 12, 0.02
_TAUGHT_RATE = 0.5
_ANCHOR = 0.1  # The first patch's share in every lesson, against drift.
_VISIBLE_SHARE = 0.5  # of the way from the background's amount of object atoms to the object's


@dataclass(frozen=True)
class InmfConfig(ParticleConfig):
    """Settings of `method="inmf"`, besides `min_score` and `patience`.

    cells: about how many cells describe a patch. Time grows faster than this does.
    parts: how many blocks, along the patch's longer and shorter side, have dictionaries of their own.
    padding: the surroundings that a patch includes on each side, as a share of √(w·h).
    object_atoms, background_atoms: the size of each block's two dictionaries.
    object_rate, background_rate, classifier_rate: the weight of each new frame in what is learned.
    sweeps: rounds of coordinate descent in the least-squares coding.
    particles: candidates that perturb centre, scale and aspect ratio, after the search over centres.
    step: the standard deviation of a frame's move, as a share of √(w·h); the search reaches three.
    size_step: that of a frame's change in width and in height, as a share of each.
    motion_prior: the confidence that a candidate pays for lying at the limit of the search.
    """

    cells: int = setting(144, 16, 576)
    parts: tuple[int, int] = setting((3, 2), 1, 6)
    padding: float = setting(0.1, 0, 1)
    object_atoms: int = setting(2, 1, 16)
    background_atoms: int = setting(6, 1, 16)
    object_rate: float = setting(0.04, 0, 1)
    background_rate: float = setting(0.1, 0, 1)
    classifier_rate: float = setting(0.05, 0, 1)
    sweeps: int = setting(20, 1, 1000)
    particles: int = setting(24, 1, 1000)
    step: float = setting(0.27, 0, 10)
    size_step: float = setting(0.03, 0, 0.5)
    motion_prior: float = setting(0.15, 0, 10)


class Grid(NamedTuple):
    """How a patch divides into `rows` × `columns` cells, and those into blocks `down` × `across`."""

    rows: int
    columns: int
    down: int
    across: int


@dataclass(eq=False)
class InmfModel:
    """One target. A patch is `context` (2,) times its box; `template` is the patches' running mean."""

    grid: Grid
    context: Doubles
    objects: Dictionary
    backgrounds: Dictionary
    classifier: NaiveBayes
    template: Floats
    first: Floats

    def likeness(self, patch: Floats) -> float:
        return likeness(patch.reshape(-1, CHANNELS, 1), self.template.reshape(-1, CHANNELS, 1), 0.0)

    def snapshot(self) -> Arrays:
        return (
            {"grid": np.array(self.grid, np.int64), "context": self.context}
            | {"template": self.template.copy(), "first": self.first}
            | nested("objects", self.objects.snapshot())
            | nested("backgrounds", self.backgrounds.snapshot())
            | nested("classifier", self.classifier.snapshot())
        )


class Evidence(NamedTuple):
    """A frame's lesson: the best patch, background patches, and the features of each class."""

    patch: Floats
    backgrounds: Samples
    object_features: Doubles
    background_features: Doubles


@functools.lru_cache(maxsize=256)
def _layout(grid: Grid, margin_x: int, margin_y: int) -> tuple[Indices, Indices, Indices]:
    """Return the patches in a window with these margins: their shifts (n, 2) in cells, starts and offsets."""
    stride = grid.columns + 2 * margin_x
    down, across = np.mgrid[: 2 * margin_y + 1, : 2 * margin_x + 1].reshape(2, -1)
    places = np.arange(grid.rows)[:, None] * stride + np.arange(grid.columns)
    blocks = places.reshape(grid.down, -1, grid.across, grid.columns // grid.across).swapaxes(1, 2)
    offsets = np.ascontiguousarray(blocks.reshape(grid.down * grid.across, -1))
    return np.stack([across - margin_x, down - margin_y], axis=1), down * stride + across, offsets


def _as_samples(patches: Floats, grid: Grid) -> Samples:
    starts = np.arange(len(patches)) * (grid.rows * grid.columns)
    return Samples(patches.reshape(-1, CHANNELS), starts, _layout(grid, 0, 0)[2])


def _far(shifts: Indices, grid: Grid) -> Indices:
    """Return the indices of the shifts that show background rather than the object."""
    distances = np.abs(shifts[:, 0]) / grid.columns + np.abs(shifts[:, 1]) / grid.rows
    return np.flatnonzero(distances >= min(_BACKGROUND_SHIFT, distances.max()))


def _motion_cost(shifts: Indices, reach: Doubles, prior: float) -> Doubles:
    """Return what each shift pays for its length: `prior` at `reach`, and infinity beyond it on an axis."""
    across, down = np.square(shifts.T / (reach[:, None] + 0.5))
    return np.where(np.maximum(across, down) <= 1, prior * (across + down), np.inf)


class InmfMethod(ParticleMethod[InmfModel]):
    """Codes candidates over object and background dictionaries, and lets naive Bayes pick among them."""

    config_class = InmfConfig
    config: InmfConfig

    def default_motion(self, box: Doubles) -> Doubles:
        return np.array([*[self.config.step * scale(box)] * 2, *self.config.size_step * box[2:]])

    def start_model(self, image: Image, box: Doubles) -> InmfModel:
        config, size = self.config, box[2:]
        patch_size = np.maximum(size + 2 * config.padding * math.sqrt(size.prod()), _SMALLEST_PATCH)
        grid, context = self._grid(patch_size), patch_size / size
        patches, window, far = self._examples(image, box, grid, context)
        backgrounds = window.pick(self.random.choice(far, _FIRST_BACKGROUNDS))
        model = InmfModel(
            grid,
            context,
            Dictionary.start(_as_samples(patches, grid), config.object_atoms, self.random),
            Dictionary.start(backgrounds, config.background_atoms, self.random),
            NaiveBayes.untrained(_FEATURES_A_PART * grid.down * grid.across),
            patches[0].copy(),
            patches[0].copy(),
        )
        self._classify_examples(model, patches, window.pick(far), 1.0)
        return model

    def teach(self, image: Image, target: Target[InmfModel]) -> float:
        model = target.model
        patches, window, far = self._examples(image, target.box, model.grid, model.context)
        backgrounds = window.pick(self.random.choice(far, _FIRST_BACKGROUNDS))
        model.objects.learn(_as_samples(patches, model.grid), _TAUGHT_RATE)
        model.backgrounds.learn(backgrounds, _TAUGHT_RATE)
        model.template += _TAUGHT_RATE * (patches[0] - model.template)
        self._classify_examples(model, patches, window.pick(far), _TAUGHT_RATE)
        return model.likeness(patches[0])

    def search(self, image: Image, target: Target[InmfModel], spread: Doubles, steps: float) -> Sighting:
        config, model, size = self.config, target.model, target.box[2:]
        grid, patch_size = model.grid, size * model.context
        expected = centre(target.box) + _VELOCITY_TRUST * steps * target.velocity
        cell = patch_size / (grid.columns, grid.rows)
        reach = _REACH * spread[:2] / cell

        # Every whole-cell shift is a candidate, and they all share one warp.
        window, shifts = self._window(image, expected, patch_size, grid, reach)
        features = self._features(model, window)
        confidences = model.classifier.confidences(features)
        best = shifts[np.argmax(confidences - _motion_cost(shifts, reach, config.motion_prior))]

        # Around the best of them, each candidate has a warp of its own.
        fine_spread = np.concatenate([np.minimum(_FINE_STEP * cell, spread[:2]), spread[2:]])
        centres, sizes = self._particles(expected + best * cell, size, fine_spread, config.particles)
        patches = self._describe(image, around(centres, sizes * model.context), grid.rows, grid.columns)
        fine_features = self._features(model, _as_samples(patches, grid))
        top = np.argsort(-model.classifier.confidences(fine_features), kind="stable")[:_AVERAGED]
        # Where the unmoved box wins outright, averaging would only make a still target jitter.
        chosen = top if top[0] or best.any() else top[:1]
        box = around(centres[chosen].mean(axis=0), sizes[chosen].mean(axis=0))

        far = _far(shifts - best, grid)
        hardest = far[np.argsort(-confidences[far], kind="stable")[:_HARD_BACKGROUNDS]]
        backgrounds = window.pick(hardest[self.random.integers(len(hardest), size=_LEARNED_BACKGROUNDS)])
        evidence = Evidence(patches[top[0]].copy(), backgrounds, fine_features[top], features[far])
        return Sighting(box, model.likeness(evidence.patch), evidence)

    def learn(self, image: Image, target: Target[InmfModel], sighting: Sighting) -> None:
        config, model = self.config, target.model
        evidence: Evidence = sighting.evidence
        anchored = evidence.patch + _ANCHOR * (model.first - evidence.patch)
        # A block that the object's atoms explain poorly may be hidden, and keeps what it knows.
        usual, background = model.classifier.means[:, ::_FEATURES_A_PART]
        amounts = evidence.object_features[0, ::_FEATURES_A_PART]
        hidden = _layout(model.grid, 0, 0)[2][amounts < background + _VISIBLE_SHARE * (usual - background)]
        anchored.reshape(-1, CHANNELS)[hidden] = model.template.reshape(-1, CHANNELS)[hidden]
        model.objects.learn(_as_samples(anchored[None], model.grid), config.object_rate)
        model.backgrounds.learn(evidence.backgrounds, config.background_rate)
        model.classifier.learn(evidence.object_features, evidence.background_features, config.classifier_rate)
        model.template += config.object_rate * (anchored - model.template)

    def restore_model(self, saved: Snapshot) -> InmfModel:
        grid = Grid(*saved.take("grid", np.int64, (4,), 1, _MOST_CELLS_A_SIDE).tolist())
        divides = grid.rows % grid.down == grid.columns % grid.across == 0
        saved.require(divides and sorted(grid[2:]) == sorted(self.config.parts), f"grid is {tuple(grid)}")
        parts, shape = grid.down * grid.across, (grid.rows, grid.columns, CHANNELS)
        cells = grid.rows * grid.columns // parts
        return InmfModel(
            grid,
            saved.take("context", np.float64, (2,), 1, 1e3),
            Dictionary.restore(saved.part("objects"), parts, self.config.object_atoms, cells),
            Dictionary.restore(saved.part("backgrounds"), parts, self.config.background_atoms, cells),
            NaiveBayes.restore(saved.part("classifier"), _FEATURES_A_PART * parts),
            saved.take("template", np.float32, shape, -1, 1e3),
            saved.take("first", np.float32, shape, 0, 1e3),
        )

    def _grid(self, patch_size: Doubles) -> Grid:
        """Choose cells that are about square, in whole blocks."""
        tallness = min(max(patch_size[1] / patch_size[0], 1 / _MOST_ELONGATED), _MOST_ELONGATED)
        down, across = self.config.parts if tallness >= 1 else self.config.parts[::-1]
        rows, columns = math.sqrt(self.config.cells * tallness), math.sqrt(self.config.cells / tallness)
        return Grid(down * max(1, round(rows / down)), across * max(1, round(columns / across)), down, across)

    def _particles(
        self, middle: Doubles, size: Doubles, spread: Doubles, count: int
    ) -> tuple[Doubles, Doubles]:
        """Return centres and sizes (count, 2): the unchanged box, then opposite pairs of perturbations."""
        draws = self.random.standard_normal((count // 2, 4))
        draws = np.concatenate([np.zeros((1, 4)), draws, -draws])[:count]
        growth = math.sqrt(1 - _ASPECT_SHARE**2) * draws[:, 2:3] + _ASPECT_SHARE * draws[:, 3:] * (1, -1)
        sizes = size * np.exp(growth * np.minimum(spread[2:] / size, 1))
        return middle + draws[:, :2] * spread[:2], usable_sizes(sizes)

    def _describe(self, image: Image, boxes: Doubles, rows: int, columns: int) -> Floats:
        out = np.empty((len(boxes), rows, columns, CHANNELS), np.float32)
        describe_boxes(image.pixels, image.order, boxes, _CONTRAST_FLOOR, _GAINS, out, threads=self.threads)
        return out

    def _window(
        self, image: Image, middle: Doubles, patch_size: Doubles, grid: Grid, reach: Doubles
    ) -> tuple[Samples, Indices]:
        """Return every patch within `reach` (2,) cells of `middle`, and its shift."""
        margin_x, margin_y = (min(max(round(cells), _LEAST_MARGIN), _MOST_MARGIN) for cells in reach.tolist())
        rows, columns = grid.rows + 2 * margin_y, grid.columns + 2 * margin_x
        box = around(middle, patch_size * (columns / grid.columns, rows / grid.rows))
        shifts, starts, offsets = _layout(grid, margin_x, margin_y)
        cells = self._describe(image, box[None], rows, columns).reshape(-1, CHANNELS)
        return Samples(cells, starts, offsets), shifts

    def _features(self, model: InmfModel, samples: Samples) -> Doubles:
        """Return, for each patch and block, how much is object, how much background, and what is left."""
        atoms = np.concatenate([model.objects.atoms, model.backgrounds.atoms], axis=1)
        codes = code(atoms, samples, self.config.sweeps, self.threads)
        features = np.empty((len(samples.starts), len(atoms), _FEATURES_A_PART))
        summarise_codes(codes, self.config.object_atoms, features)
        return features.reshape(len(features), -1)

    def _examples(
        self, image: Image, box: Doubles, grid: Grid, context: Doubles
    ) -> tuple[Floats, Samples, Indices]:
        """Return jittered patches of a known box, the window around it, and where that shows background."""
        jitter = _FIRST_JITTER * np.array([scale(box), scale(box), *box[2:]])
        centres, sizes = self._particles(centre(box), box[2:], jitter, _FIRST_OBJECTS)
        patches = self._describe(image, around(centres, sizes * context), *grid[:2])
        window, shifts = self._window(image, centre(box), box[2:] * context, grid, np.full(2, _FIRST_MARGIN))
        return patches, window, _far(shifts, grid)

    def _classify_examples(
        self, model: InmfModel, patches: Floats, backgrounds: Samples, rate: float
    ) -> None:
        objects = self._features(model, _as_samples(patches, model.grid))
        model.classifier.learn(objects, self._features(model, backgrounds), rate)
