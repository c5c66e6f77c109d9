"""The camera's motion and cuts, judged from the whole picture."""

from typing import NamedTuple

import numpy as np

from fmda._jit.camera import THUMBNAIL, compare_thumbnails, take_thumbnail
from fmda.image import Image
from fmda.snapshot import Arrays, Snapshot

STILL_SHIFT = 0.3  # thumbnail samples; crowds pull the estimate by less than this
PAN_RATE = 0.2
COHERENCE_RATE = 0.2
LEAST_COHERENCE, CUT_COHERENCE = 0.5, 0.35

_COARSE = (THUMBNAIL[0] // 2, THUMBNAIL[1] // 2)


class CameraMove(NamedTuple):
    """What happened to the picture since the frame before.

    `jolt` is its shift, x + iy in pixels, less the steady pan, which is already part of each target's
    velocity. `cut` says that it now shows something else altogether.
    """

    jolt: complex = 0j
    cut: bool = False


class Camera:
    """Compares each frame with the one before."""

    def __init__(self, threads: int = 1) -> None:
        self._threads = threads
        self._thumbnails: tuple[np.ndarray, ...] = ()
        self._spare: tuple[np.ndarray, ...] = ()
        self._pan = 0j
        self._coherence = 1.0

    def watch(self, image: Image) -> CameraMove:
        """Take the next frame."""
        before = self._thumbnails
        self._thumbnails = self._spare or (np.empty(THUMBNAIL, np.float32), np.empty(_COARSE, np.float32))
        self._spare = before
        take_thumbnail(*image, *self._thumbnails, threads=self._threads)
        if not before:
            return CameraMove()
        right, down, correlation = compare_thumbnails(*before, *self._thumbnails)
        # Footage of plain sky or of noise never correlates, and has no cuts to find.
        cut = self._coherence > LEAST_COHERENCE and correlation < CUT_COHERENCE * self._coherence
        self._coherence += COHERENCE_RATE * (correlation - self._coherence)
        shift = 0j
        if abs(right) + abs(down) > STILL_SHIFT and correlation > LEAST_COHERENCE:
            height, width, _ = image.pixels.shape
            shift = complex(right * width / THUMBNAIL[1], down * height / THUMBNAIL[0])
        jolt = shift - self._pan
        self._pan += PAN_RATE * jolt
        return CameraMove(jolt, cut)

    def snapshot(self) -> Arrays:
        fine, coarse = self._thumbnails or (np.empty((0, THUMBNAIL[1])), np.empty((0, _COARSE[1])))
        return {
            "fine": fine.astype(np.float32),
            "coarse": coarse.astype(np.float32),
            "running": np.array([self._pan.real, self._pan.imag, self._coherence]),
        }

    def restore(self, saved: Snapshot) -> None:
        if len(saved.take("fine", np.float32, (None, THUMBNAIL[1]))):
            fine = saved.take("fine", np.float32, THUMBNAIL, 0, 2)
            self._thumbnails = fine, saved.take("coarse", np.float32, _COARSE, 0, 2)
        pan_x, pan_y, self._coherence = saved.take("running", np.float64, (3,), -1e6, 1e6).tolist()
        self._pan = complex(pan_x, pan_y)
