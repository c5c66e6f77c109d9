"""A single-target tracker with the interface of OpenCV's, which needs no OpenCV.

tracker = fmda.opencv.Tracker()  # was cv2.TrackerCSRT_create()
tracker.init(first_frame, (x, y, w, h))
ok, box = tracker.update(next_frame)
"""

import functools
from typing import Any

from numpy.typing import ArrayLike

import fmda.tracker
from fmda.errors import InputError
from fmda.tracks import State


class Tracker:
    """Follows one box through BGR or grey images. The arguments are those of `fmda.Tracker`."""

    def __init__(self, method: str = "joint", *, channel_order: str = "bgr", **options: Any) -> None:
        self._fresh = functools.partial(fmda.tracker.Tracker, method, channel_order=channel_order, **options)
        self._tracker = self._fresh()

    def init(self, image: ArrayLike, box: ArrayLike) -> None:
        """Start on `box` (x, y, w, h), forgetting any earlier target and image size."""
        tracker = self._fresh()
        tracker.add(image, box)
        self._tracker = tracker

    def update(self, image: ArrayLike) -> tuple[bool, tuple[int, int, int, int]]:
        """Return whether the target is seen in `image`, and its best-guess box in whole pixels."""
        if not self._tracker.tracks:
            raise InputError("call init(image, box) before update(image)")
        (track,) = self._tracker.update(image)
        x, y, w, h = map(round, track.box)
        return track.state == State.TRACKED, (x, y, max(w, 1), max(h, 1))
