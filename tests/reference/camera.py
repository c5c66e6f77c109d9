"""Thumbnails, and the shift between two of them."""

import numpy as np

from fmda._jit.camera import BORDER_X, BORDER_Y, MISMATCH_CAP, STILL_MISMATCH, THUMBNAIL
from reference.warp import crop


def thumbnails(image):
    height, width, _ = image.pixels.shape
    fine = crop(image.pixels, (0, 0, width, height), *THUMBNAIL, order=image.order).mean(axis=2)
    return fine, fine.reshape(THUMBNAIL[0] // 2, 2, -1, 2).mean(axis=(1, 3))


def _middle(picture, x=0, y=0):
    """The picture without its border, displaced by (x, y)."""
    (rows, columns), shrink = picture.shape, THUMBNAIL[0] // len(picture)
    top, left = BORDER_Y // shrink, BORDER_X // shrink
    return picture[top + y : rows - top + y, left + x : columns - left + x].astype(float)


def _mismatch(before, after, x, y):
    return np.minimum(abs(_middle(after, x, y) - _middle(before)), MISMATCH_CAP).sum()


def _best_shift(before, after, x, y, reach_x, reach_y):
    shifts = [(x + j, y + i) for i in range(-reach_y, reach_y + 1) for j in range(-reach_x, reach_x + 1)]
    return min([(x, y), *shifts], key=lambda shift: _mismatch(before, after, *shift))


def _notch(before, here, after):
    depth = max(before, after) - here
    return np.clip((before - after) / (2 * depth), -0.5, 0.5) if depth > 1e-3 else 0.0


def camera_shift(old_fine, old_coarse, fine, coarse):
    """The shift (x, y) in samples of `fine`, and the coarse thumbnails' correlation once it is undone."""
    rough = _best_shift(old_coarse, coarse, 0, 0, BORDER_X // 2 - 1, BORDER_Y // 2 - 1)
    if _mismatch(old_fine, fine, 0, 0) <= STILL_MISMATCH:
        rough = (0, 0)
    x, y = _best_shift(old_fine, fine, 2 * rough[0], 2 * rough[1], 1, 1)
    right = _notch(*(_mismatch(old_fine, fine, x + step, y) for step in (-1, 0, 1)))
    down = _notch(*(_mismatch(old_fine, fine, x, y + step) for step in (-1, 0, 1)))
    return (
        x + right,
        y + down,
        np.corrcoef(_middle(old_coarse).ravel(), _middle(coarse, *rough).ravel())[0, 1],
    )
