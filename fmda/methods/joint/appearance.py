"""What the targets look like: the pool of their models, and how each is first taught."""

import contextlib
import math
import mmap
from typing import Any

import numpy as np

from fmda._jit import model as layout
from fmda._jit.adapt import adapt
from fmda._jit.cells import CHANNELS
from fmda._jit.model import MEMORY_MARGIN_X, MEMORY_MARGIN_Y, Record, Records
from fmda._jit.rules.frame import plan_first_lesson
from fmda._jit.search import search
from fmda.image import Image
from fmda.methods.joint.targets import Targets
from fmda.snapshot import Arrays, Snapshot, nested

WHITENING_POWER, WHITENING_FLOOR = 0.21, 0.02
TAPER_FLOOR = 0.012

_FEW_MODELS, _MANY_MODELS = 16, 64
_NO_COVERS = np.empty((0, 4))


def _new_pool(count: int) -> Records:
    """Return aligned, blank models whose pages cost nothing until they are touched."""
    pages = mmap.mmap(-1, count * layout.MODEL.itemsize, access=mmap.ACCESS_COPY)
    # Huge pages pay for many targets. For a few, clearing them takes longer than learning the target.
    if count > _FEW_MODELS:
        with contextlib.suppress(AttributeError, OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, layout.MODEL)


def _bytes_in_use(models: Records, slot: int, stored: int) -> Any:
    """View a model up to the end of its `stored` windows."""
    unused = models["memory"][slot, stored:].nbytes
    return models[slot : slot + 1].view(np.uint8)[:-unused]


def _whitening(cells: np.ndarray) -> np.ndarray:
    """Return the mode-3 projection that centres cells (n, CHANNELS) and evens out their channels' energy."""
    channels = np.array(cells.T, np.float64, order="C")
    mean = channels.mean(axis=1)
    centred = channels - mean[:, None]
    # einsum, unlike a matrix product, never wakes BLAS's threads.
    energies, directions = np.linalg.eigh(np.einsum("in,jn->ij", centred, centred) / len(cells))
    energies = np.maximum(energies, 0) + 1e-6
    gains = (energies + WHITENING_FLOOR * energies[-1]) ** -WHITENING_POWER
    matrix = directions * gains / math.sqrt(energies @ gains**2)
    return np.vstack([matrix, -mean @ matrix])


def _hann(length: int) -> np.ndarray:
    return np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2


class Appearances:
    """Keeps one model for each target, in one array, so that a kernel call serves them all."""

    def __init__(self, targets: Targets, settings: Records, random: np.random.Generator) -> None:
        self._targets, self._settings, self._random = targets, settings, random
        self.models = np.zeros(0, layout.MODEL)
        self._claimed = 0
        self._free: list[int] = []

    def make_room(self) -> None:
        """Have a free model ready."""
        count = len(self.models)
        if self._claimed < count:
            return
        larger = _new_pool(max(_FEW_MODELS, 4 * count) if count < _MANY_MODELS else 2 * count)
        for slot, stored in self._targets.records[["slot", "stored"]][:count].tolist():
            _bytes_in_use(larger, slot, stored)[:] = _bytes_in_use(self.models, slot, stored)
        self.models = larger

    def start(self, image: Image, id: int) -> None:
        """Give a new target a model, learned from where it is in `image`."""
        model = self._claim(self._targets[id])
        look, lesson = self._plan(id, is_new=True)
        model["projection"] = np.eye(CHANNELS + 1, CHANNELS)
        self._look(image, look)
        count = (model["rows"] + 2 * MEMORY_MARGIN_Y) * (model["columns"] + 2 * MEMORY_MARGIN_X)
        model["projection"] = _whitening(model["window"][: count * CHANNELS].reshape(count, CHANNELS))
        self._teach(image, look, lesson)

    def reteach(self, image: Image, id: int) -> None:
        """Learn from where the caller has put a target, beside what it has learned."""
        self._teach(image, *self._plan(id, is_new=False))

    def release(self, id: int) -> None:
        """Free a target's model for the next one."""
        self._claimed -= 1
        self._free.append(int(self._targets[id]["slot"]))

    def snapshot(self) -> Arrays:
        arrays: Arrays = {}
        for index, target in enumerate(self._targets.records):
            model = self.models[target["slot"]]
            own = {name: model[name] for name in layout.LEARNED}
            own["memory"] = own["memory"][: target["stored"]]
            arrays |= nested(str(index), {name: array.copy() for name, array in own.items()})
        return arrays

    def restore(self, saved: Snapshot) -> None:
        for index, target in enumerate(self._targets.records):
            part = saved.part(str(index))
            self.make_room()
            model = self._claim(target)
            for name, (kind, shape) in layout.LEARNED.items():
                length = int(target["stored"]) if name == "memory" else shape[0]
                low = 0 if name in ("histograms", "likelihoods") else -1e6
                high = 1.01 if name in ("histograms", "likelihoods") else 1e6
                model[name][:length] = part.take(name, kind, (length, *shape[1:]), low, high)

    def _claim(self, target: Record) -> Record:
        """Give a target a blank model."""
        target["slot"] = slot = self._free.pop() if self._free else self._claimed
        self._claimed += 1
        model, rows, columns = self.models[slot], target["rows"], target["columns"]
        for name in layout.LEARNED.keys() - {"memory"}:
            model[name] = 0
        model["rows"], model["columns"] = rows, columns
        model["taper"][: rows * columns] = np.outer(_hann(rows), _hann(columns)).ravel() + TAPER_FLOOR
        return model

    def _plan(self, id: int, is_new: bool) -> tuple[Records, Records]:
        jobs = np.zeros(1, layout.SEARCH_JOB), np.zeros(1, layout.ADAPT_JOB)
        table = self._targets
        plan_first_lesson(table.records, self._settings, table.rows[id], is_new, self._random.random(), *jobs)
        return jobs

    def _look(self, image: Image, job: Records) -> None:
        """Leave the window around a target in its model."""
        search(*image, self.models, job, _NO_COVERS, np.zeros((1, layout.PEAKS), layout.PEAK))

    def _teach(self, image: Image, look: Records, lesson: Records) -> None:
        self._look(image, look)
        adapt(*image, self.models, lesson, _NO_COVERS, np.zeros(1, layout.SHAPE))
        model = self.models[lesson["slot"][0]]
        model["first_weights"] = model["weights"]
