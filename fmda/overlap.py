"""How close boxes are. Boxes are arrays of shape (n, 4): x, y, w, h in pixels."""

import numpy as np
from numpy.typing import NDArray

Boxes = NDArray[np.float64]


def overlap_ratio(a: Boxes, b: Boxes) -> NDArray[np.float64]:
    """Return intersection over union, row by row; shape (n,)."""
    across = np.minimum(a[:, 0] + a[:, 2], b[:, 0] + b[:, 2]) - np.maximum(a[:, 0], b[:, 0])
    down = np.minimum(a[:, 1] + a[:, 3], b[:, 1] + b[:, 3]) - np.maximum(a[:, 1], b[:, 1])
    shared = np.maximum(across, 0) * np.maximum(down, 0)
    # Rounding can put two equal boxes just above 1.
    return np.minimum(shared / (a[:, 2] * a[:, 3] + b[:, 2] * b[:, 3] - shared), 1)


def centre_distance(a: Boxes, b: Boxes) -> NDArray[np.float64]:
    """Return the distance between centres in pixels, row by row; shape (n,)."""
    offset = a[:, :2] + a[:, 2:] / 2 - b[:, :2] - b[:, 2:] / 2
    return np.hypot(offset[:, 0], offset[:, 1])
