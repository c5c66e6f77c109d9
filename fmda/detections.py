"""A detector's output on one frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmda.errors import InputError


class Detections:
    """Boxes that a detector found on one frame.

    Give `xyxy` (corners) or `xywh` (top-left corner and size), shape (n, 4), in pixels. They are
    named because one would pass for the other. `scores`, shape (n,), are in [0, 1] and default to 1.
    """

    def __init__(
        self,
        *,
        xyxy: ArrayLike | None = None,
        xywh: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        labels: Sequence[Any] | None = None,
    ) -> None:
        if (xyxy is None) == (xywh is None):
            raise InputError("Detections takes either xyxy= or xywh=")
        self.xywh: NDArray[np.float64] = np.array(xywh if xyxy is None else xyxy, float).reshape(-1, 4)
        if xyxy is not None:
            self.xywh[:, 2:] -= self.xywh[:, :2]
        self.scores = np.ones(len(self.xywh)) if scores is None else np.array(scores, float)
        self.labels = None if labels is None else tuple(map(str, labels))

    def __len__(self) -> int:
        return len(self.xywh)
