"""Find what moves in front of a still camera, by background subtraction."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from fmda._jit.background import SAMPLE, subtract_background
from fmda.detections import Detections
from fmda.errors import InputError
from fmda.image import Range, as_frame, follow_range

MOST_SAMPLES = 60_000
MOST_DETECTIONS = 256
LEAST_CONTRAST = 0.09  # of the range from black to white
NOISE_DEVIATIONS = 5.0  # median absolute ones
NEW_SCENE_SHARE = 0.5
LEAST_AREA = 30  # samples
SOLID_FILL = 0.5  # A blob that fills this much of its box scores 1.
FRINGE_HEIGHT = 0.15  # of the blob's
BRIDGED_GAP = 2  # samples

_SURVEYED = 1000  # samples
_LARGEST_VALUE = 1e15  # Its square fits a float32.

Mask = NDArray[np.bool_]
Region = tuple[slice, slice]


class MotionDetector:
    """Call it on each frame of one still camera, in order, to get the `Detections` of what moves.

    It takes every frame type that `Tracker` does, and looks at no more than about 60,000 pixels of each.
    The first frame gives none. Objects that touch come out as one box, and one that stops for long
    becomes background.
    """

    def __init__(self) -> None:
        self._size: tuple[int, ...] | None = None
        self._levels: Range | None = None
        self._samples = np.zeros(0, SAMPLE)

    def __call__(self, frame: ArrayLike) -> Detections:
        pixels = as_frame(frame)
        if self._size not in (None, pixels.shape[:2]):
            raise InputError(f"the frame size (h, w) changed from {self._size} to {pixels.shape[:2]}")
        self._size = pixels.shape[:2]
        step = math.ceil(math.sqrt(math.prod(self._size) / MOST_SAMPLES))
        colours, span = self._colours(pixels[::step, ::step])
        moving = self._subtract(colours.reshape(-1, 3), span).reshape(colours.shape[:2])
        background = self._samples["colour"].reshape(colours.shape)
        found = [
            (*_bounds(region, mask), min(mask.mean() / SOLID_FILL, 1.0))
            for region, mask in _blobs(moving)
            if not _is_ghost(mask, colours[region], background[region])
        ]
        table = np.array(found).reshape(-1, 5)
        # A sample stands for the pixels around it, half a step to each side.
        corners = np.clip(table[:, :4] * step - (step - 1) / 2, 0, self._size[::-1] * 2)
        return Detections(xyxy=corners, scores=table[:, 4])

    def _colours(self, pixels: NDArray[Any]) -> tuple[NDArray[np.float32], float]:
        """Return finite values (rows, columns, 3) in the frame's units, and the span from black to white."""
        colours = np.empty((*pixels.shape[:2], 3), np.float32)
        with np.errstate(over="ignore"):
            for channel in range(3):
                colours[..., channel] = pixels[..., channel % pixels.shape[2]]
        if pixels.dtype == np.uint8:
            return colours, 255.0
        colours[np.abs(colours) > _LARGEST_VALUE] = np.nan
        self._levels = follow_range(colours, self._levels)
        low, high = self._levels or (0.0, 0.0)
        colours[np.isnan(colours)] = low
        return colours, high - low

    def _subtract(self, colours: NDArray[np.float32], span: float) -> Mask:
        moving = np.zeros(len(colours), np.bool_)
        if len(self._samples):
            some = slice(None, None, len(colours) // _SURVEYED | 1)
            changes = colours[some] - self._samples["colour"][some]
            # Most of the picture is background, so medians give the change of exposure, and the noise.
            offset = float(np.median(changes))
            noise = float(np.median(np.abs(changes - offset)))
            least = max(LEAST_CONTRAST * span, NOISE_DEVIATIONS * noise)
            subtract_background(colours, self._samples, offset, least, moving)
            if moving.mean() < NEW_SCENE_SHARE and noise <= LEAST_CONTRAST * span:
                return moving
        self._samples = np.zeros(len(colours), SAMPLE)
        self._samples["colour"], self._samples["age"] = colours, 1
        return np.zeros_like(moving)


def _blobs(moving: Mask) -> list[tuple[Region, Mask]]:
    """Return the largest connected regions, each with a margin of one sample, and their masks."""
    # A sample with no moving neighbour above or below, or none beside it, is noise or a thin line.
    around = np.pad(moving, 1)
    solid = moving & (around[:-2, 1:-1] | around[2:, 1:-1]) & (around[1:-1, :-2] | around[1:-1, 2:])
    # Clothes that match the background cut a figure across, so short vertical gaps are bridged.
    joined = solid.copy()
    for gap in range(1, BRIDGED_GAP + 1):
        joined[gap:] |= solid[:-gap]
    labels, _ = ndimage.label(joined, np.ones((3, 3)))
    labels *= solid
    areas, regions = np.bincount(labels[solid], minlength=1), ndimage.find_objects(labels)
    blobs = []
    for label in np.argsort(-areas, kind="stable")[: min((areas >= LEAST_AREA).sum(), MOST_DETECTIONS)]:
        rows, columns = (slice(max(span.start - 1, 0), span.stop + 1) for span in regions[label - 1])
        blobs.append(((rows, columns), labels[rows, columns] == label))
    return blobs


def _bounds(region: Region, mask: Mask) -> tuple[int, int, int, int]:
    """Return left, top, right and bottom in samples, without thin fringes such as a shadow on the ground."""
    heights = mask.sum(axis=0)
    columns = np.flatnonzero(heights > FRINGE_HEIGHT * heights.max()) + region[1].start
    rows = np.flatnonzero(mask.any(axis=1)) + region[0].start
    return columns[0], rows[0], columns[-1] + 1, rows[-1] + 1


def _is_ghost(mask: Mask, colours: NDArray[np.float32], background: NDArray[np.float32]) -> bool:
    """Say whether a blob is the place that an object has left: then its outline is in the background."""
    beside, above = mask[:, 1:] != mask[:, :-1], mask[1:] != mask[:-1]
    now, before = (
        np.abs(np.diff(picture, axis=1)[beside]).sum() + np.abs(np.diff(picture, axis=0)[above]).sum()
        for picture in (colours, background)
    )
    return bool(now < before)
