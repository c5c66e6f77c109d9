"""The warp, one sample at a time."""

import math

import numpy as np


def _taps(position, step, length):
    if step > 2:
        taps = [(math.floor(position - step / 4), 0.5), (math.floor(position + step / 4), 0.5)]
    else:
        first = math.floor(position - 0.5)
        taps = [(first, first + 1.5 - position), (first + 1, position - 0.5 - first)]
    return [(min(max(pixel, 0), length - 1), weight) for pixel, weight in taps]


def crop(pixels, box, rows, columns, border=0, order=(0, 1, 2)):
    """Resample a box of uint8 (h, w, c) pixels to (rows + 2 border, columns + 2 border, 3), in [0, 1]."""
    x, y, w, h = box
    step_x, step_y = w / columns, h / rows
    colours = pixels[..., list(order)] / 255
    patch = np.zeros((rows + 2 * border, columns + 2 * border, 3))
    for i, j in np.ndindex(patch.shape[:2]):
        for row, down in _taps(y + (i - border + 0.5) * step_y, step_y, pixels.shape[0]):
            for column, across in _taps(x + (j - border + 0.5) * step_x, step_x, pixels.shape[1]):
                patch[i, j] += down * across * colours[row, column]
    return patch
