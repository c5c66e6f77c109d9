"""What the targets look like: the pool of their models, and the kernel calls that search and learn."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fmda._jit import model as layout
from fmda._jit.adapt import adapt
from fmda._jit.cells import CHANNELS
from fmda._jit.model import MEMORY_MARGIN_X, MEMORY_MARGIN_Y, WIDEST_MARGIN
from fmda._jit.search import PEAK_FIELDS, search
from fmda.image import Image
from fmda.methods.joint.config import JointConfig
from fmda.methods.joint.target import Peak, Shape, Target
from fmda.rectangles import Corners
from fmda.snapshot import Arrays, Snapshot, nested

REACH = 2.4  # standard deviations of the predicted position
UNSEEN_PRIOR = 0.65

WHITENING_POWER, WHITENING_FLOOR = 0.21, 0.02
TAPER_FLOOR = 0.012
FIRST_STEPS = 14
STORE_EVERY = 6
# A target that fits this well, after this many lessons, trains on every other frame.
SETTLED_FIT, SETTLED_LESSONS = 0.8, 7
COLOUR_EVERY, COLOUR_RATE = 4, 0.07
SIZE_RATE = 0.018
HIDDEN_LABEL = 0.55

Job = tuple[float, ...]

_FIT = PEAK_FIELDS.index("fit")
# The window of a frame that is trained on but not kept.
_PASSING_SLOT = layout.MEMORY_SLOTS - 1
_CACHE_LINE = 64
_NO_COVERS = np.empty((0, 4))


class Lesson(NamedTuple):
    """Whether a target that was found is seen well enough to learn its look, and to measure its size."""

    target: Target
    peak: Peak
    look: bool
    size: bool


def _aligned_models(count: int) -> Any:
    raw = np.zeros(count * layout.MODEL.itemsize + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + count * layout.MODEL.itemsize].view(layout.MODEL)


def _whitening(cells: np.ndarray) -> np.ndarray:
    """Return the mode-3 projection that centres cells (n, CHANNELS) and evens out their channels' energy."""
    mean = cells.mean(axis=0, dtype=np.float64)
    # einsum, unlike a matrix product, never wakes BLAS's threads.
    energies, directions = np.linalg.eigh(np.einsum("ni,nj->ij", cells - mean, cells - mean) / len(cells))
    energies = np.maximum(energies, 0) + 1e-6
    gains = (energies + WHITENING_FLOOR * energies[-1]) ** -WHITENING_POWER
    matrix = directions * gains / math.sqrt(energies @ gains**2)
    return np.vstack([matrix, -mean @ matrix])


def _hann(length: int) -> np.ndarray:
    return np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2


class Appearances:
    """Keeps one model for each target, in one array, so that a kernel call serves them all."""

    def __init__(self, config: JointConfig, random: np.random.Generator, threads: int) -> None:
        self._config, self._random, self._threads = config, random, threads
        self._models = _aligned_models(0)
        self._claimed = 0
        self._free: list[int] = []

    def start(self, image: Image, target: Target) -> None:
        """Give a new target a model, learned from where it is in `image`."""
        model, rows, columns = self._claim(target), target.rows, target.columns
        model["projection"] = np.eye(CHANNELS + 1, CHANNELS)
        self._look_at(image, target)
        count = (rows + 2 * MEMORY_MARGIN_Y) * (columns + 2 * MEMORY_MARGIN_X)
        model["projection"] = _whitening(model["window"][: count * CHANNELS].reshape(count, CHANNELS))
        self._teach(image, target, memory_slot=0, rehearsed=-1, rate=1.0)

    def reteach(self, image: Image, target: Target) -> None:
        """Learn from a box that the caller vouches for, beside what the target has learned."""
        self._teach(image, target, self._slot_to_store(target), rehearsed=0, rate=0.5)

    def _teach(self, image: Image, target: Target, memory_slot: int, rehearsed: int, rate: float) -> None:
        self._look_at(image, target)
        counts = (target.slot, 0, 0, memory_slot, rehearsed, FIRST_STEPS, 2)
        amounts = (target.mover.x, target.mover.y, target.w, target.h, 1.0, 1.0, rate, 1.0)
        self._adapt(image, [counts + amounts], [])
        self._models[target.slot]["first_weights"] = self._models[target.slot]["weights"]

    def release(self, target: Target) -> None:
        """Free a target's model for the next one."""
        self._claimed -= 1
        self._free.append(target.slot)

    def search(
        self, image: Image, targets: Sequence[Target], centres: Sequence[tuple[float, float]]
    ) -> list[list[Peak]]:
        """Return the best places for each target in a window around its centre."""
        config = self._config
        jobs: list[Job] = []
        covers: list[Corners] = []
        for target, (x, y) in zip(targets, centres, strict=True):
            mover, (cell_w, cell_h) = target.mover, target.cell_size
            spread_x, spread_y = mover.spread(target.scale)
            margin_x = min(max(int(REACH * math.sqrt(spread_x) / cell_w), MEMORY_MARGIN_X), WIDEST_MARGIN)
            margin_y = min(max(int(REACH * math.sqrt(spread_y) / cell_h), MEMORY_MARGIN_Y), WIDEST_MARGIN)
            counts = (target.slot, len(covers), len(covers) + len(target.covers), margin_x, margin_y)
            prior_weight = config.prior_weight * (UNSEEN_PRIOR if target.missed else 1)
            prior = (mover.x, mover.y, 4 * spread_x, 4 * spread_y, prior_weight)
            # Until its colour has a usual value, any colour will do.
            usual_colour = target.usual_colour if target.lessons else 1e-3
            cues = (target.usual_response, usual_colour, config.colour_weight)
            jobs.append((*counts, x, y, cell_w, cell_h, *prior, *cues))
            covers += target.covers
        # Most peaks are hopeless, and not worth an object.
        least = config.min_fit
        found = self._search(image, jobs, covers).tolist()
        return [[Peak._make(peak) for peak in peaks if peak[_FIT] > least] for peaks in found]

    def learn(self, image: Image, lessons: Sequence[Lesson]) -> list[Shape]:
        """Learn from the windows of the latest search, and return what they say about each box."""
        jobs: list[Job] = []
        covers: list[Corners] = []
        draws = self._random.random(len(lessons)).tolist()
        for (target, peak, look, size), draw in zip(lessons, draws, strict=True):
            # Chores take turns, and the id staggers them so that no frame gets everyone's at once.
            turn, rehearsed = target.lessons + target.id, int(draw * target.stored)
            store = look and turn % STORE_EVERY == 0
            settled = peak.fit > SETTLED_FIT and target.lessons > SETTLED_LESSONS
            train = store or (look and not (settled and turn % 2))
            memory_slot = self._slot_to_store(target) if store else _PASSING_SLOT
            colour_rate = COLOUR_RATE if look and turn % COLOUR_EVERY == 1 else 0.0
            counts = (
                target.slot,
                len(covers),
                len(covers) + len(target.covers),
                memory_slot,
                rehearsed,
                train,
            )
            box = (peak.x, peak.y, target.w, target.h)
            label = 1 - HIDDEN_LABEL * (1 - peak.visible)
            rates = (self._config.learning_rate, colour_rate, SIZE_RATE)
            jobs.append((*counts, size * (1 + turn % 2), *box, label, *rates))
            covers += target.covers
        return [Shape._make(shape) for shape in self._adapt(image, jobs, covers).tolist()]

    def snapshot(self, targets: Sequence[Target]) -> Arrays:
        arrays: Arrays = {}
        for index, target in enumerate(targets):
            model = self._models[target.slot]
            own = {name: model[name].copy() for name in layout.LEARNED}
            own["memory"] = own["memory"][: target.stored]
            arrays |= nested(str(index), own)
        return arrays

    def restore(self, targets: Sequence[Target], saved: Snapshot) -> None:
        for index, target in enumerate(targets):
            part = saved.part(str(index))
            model = self._claim(target)
            for name, (kind, shape) in layout.LEARNED.items():
                length = target.stored if name == "memory" else shape[0]
                low = 0 if name in ("histograms", "likelihoods") else -1e6
                high = 1.01 if name in ("histograms", "likelihoods") else 1e6
                model[name][:length] = part.take(name, kind, (length, *shape[1:]), low, high)

    def _claim(self, target: Target) -> Any:
        """Give a target a blank model."""
        target.slot = self._free.pop() if self._free else self._claimed
        if target.slot == len(self._models):
            larger = _aligned_models(max(1, 2 * len(self._models)))
            larger[: target.slot].view(np.uint8)[:] = self._models.view(np.uint8)
            self._models = larger
        self._claimed += 1
        self._models[target.slot : target.slot + 1].view(np.uint8)[:] = 0
        model, rows, columns = self._models[target.slot], target.rows, target.columns
        model["rows"], model["columns"] = rows, columns
        model["taper"][: rows * columns] = np.outer(_hann(rows), _hann(columns)).ravel() + TAPER_FLOOR
        return model

    def _slot_to_store(self, target: Target) -> int:
        """Return a free memory slot, or else any but that of the first frame."""
        if target.stored == _PASSING_SLOT:
            return 1 + int(self._random.random() * (_PASSING_SLOT - 1))
        target.stored += 1
        return target.stored - 1

    def _look_at(self, image: Image, target: Target) -> None:
        """Leave the window around a target in its model."""
        counts = (target.slot, 0, 0, MEMORY_MARGIN_X, MEMORY_MARGIN_Y)
        centre = (target.mover.x, target.mover.y)
        self._search(image, [(*counts, *centre, *target.cell_size, *centre, 1, 1, 0, 1, 1, 0)], [])

    def _search(self, image: Image, jobs: list[Job], covers: list[Corners]) -> np.ndarray:
        peaks = np.zeros((len(jobs), layout.PEAKS, len(Peak._fields)))
        boxes = np.array(covers) if covers else _NO_COVERS
        search(*image, self._models, np.array(jobs, layout.SEARCH_JOB), boxes, peaks, threads=self._threads)
        return peaks

    def _adapt(self, image: Image, jobs: list[Job], covers: list[Corners]) -> np.ndarray:
        shapes = np.zeros((len(jobs), len(Shape._fields)))
        boxes = np.array(covers) if covers else _NO_COVERS
        adapt(*image, self._models, np.array(jobs, layout.ADAPT_JOB), boxes, shapes, threads=self._threads)
        return shapes
