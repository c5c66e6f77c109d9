"""Non-negative features for the NMF tracker: one vector of sixteen channels for each cell of a grid."""

import numpy as np
from numba import prange

from fmda._jit.policy import kernel, leaf, piece, variable
from fmda._jit.simd import LANES, Vector, load, splat, sqrt, store, where_greater
from fmda._jit.warp import Doubles, Floats, Order, Pixels, padded, warp

CHANNELS = LANES
_EDGE_CHANNELS = 8
_SAMPLES = 2  # along each side of a cell


@leaf
def rectify(value: Vector) -> Vector:
    """Replace the negative lanes by zero."""
    return where_greater(value, splat(0), value, splat(0))


@leaf
def _strongest_gradient(patch: Floats, at: int, before: int, after: int) -> tuple[Vector, Vector, Vector]:
    """Return the x and y differences and their squared length, from the colour where that is largest."""
    width = patch.shape[2]
    across = down = energy = splat(0)
    for colour in range(0, 3 * width, width):
        x = load(patch, after + colour) - load(patch, before + colour)
        y = load(patch, at + colour + 3 * width) - load(patch, at + colour - 3 * width)
        squared = x * x + y * y
        across, down = where_greater(squared, energy, x, across), where_greater(squared, energy, y, down)
        energy = where_greater(squared, energy, squared, energy)
    return across, down, energy


@leaf
def _pool(patch: Floats, corner: int, planes: Floats, to: int) -> None:
    """Average a run of cells into `planes`: the sixteen channels, then the gradient's magnitude."""
    width = patch.shape[2]
    run = width // _SAMPLES
    flat = rising = upright = falling = right = left = down = up = strength = splat(0)
    red = green = blue = splat(0)
    for line in (corner + 3 * width, corner + 6 * width):
        # Even samples lie in the first run of a line and odd ones in the second.
        for before, at, after in ((line, line + run, line + 1), (line + run, line + 1, line + run + 1)):
            x, y, energy = _strongest_gradient(patch, at, before, after)
            magnitude = sqrt(energy)
            # m cos⁴(θ − kπ/4) needs no angle: it is the fourth power of a component, over m³.
            scale = splat(1) / (energy * magnitude + splat(1e-12))
            xx, yy, diagonal = x * x, y * y, energy * splat(0.5) + x * y
            flat, upright = flat + xx * xx * scale, upright + yy * yy * scale
            rising += diagonal * diagonal * scale
            falling += (energy - diagonal) * (energy - diagonal) * scale
            right, left = right + rectify(x), left + (rectify(x) - x)
            down, up = down + rectify(y), up + (rectify(y) - y)
            strength += magnitude
            red, green = red + load(patch, at), green + load(patch, at + width)
            blue += load(patch, at + 2 * width)
    grey = (red + green + blue) * splat(1 / 3)
    edges = (flat, rising, upright, falling, right, left, down, up)
    tints = (red - grey, grey - red, green - grey, grey - green, blue - grey, grey - blue)
    for value in (*edges, grey, splat(_SAMPLES**2) - grey, *tints, strength):
        store(planes, to, rectify(value) * splat(1 / _SAMPLES**2))
        to += planes.shape[2]


@leaf
def _normalise(planes: Floats, floor: float, gains: Floats, out: Floats) -> None:
    """Divide the edge channels by the local contrast, and put each cell's channels side by side."""
    rows, columns, _ = out.shape
    stride = planes.shape[2]
    line = (CHANNELS + 1) * stride
    for row in range(rows):
        for column in range(0, columns, LANES):
            corner = row * line + column
            around = splat(0)
            for at in range(corner + CHANNELS * stride, corner + 3 * line, line):
                around += load(planes, at) + load(planes, at + 1) + load(planes, at + 2)
            scale = splat(1) / (around * splat(1 / 9) + splat(floor))
            for at in range(corner + line + 1, corner + line + _EDGE_CHANNELS * stride, stride):
                store(planes, at, load(planes, at) * scale)
        for column in range(columns):
            for channel in range(CHANNELS):
                out[row, column, channel] = planes[row + 1, channel, column + 1] * gains[channel]


@piece
def _describe(pixels: Pixels, order: Order, box: Doubles, floor: float, gains: Floats, out: Floats) -> None:
    # One more cell on each side gives the edge cells their neighbours, and one more sample its gradients.
    rows, columns, border = out.shape[0] + 2, out.shape[1] + 2, _SAMPLES + 1
    step_x, step_y = box[2] / (_SAMPLES * out.shape[1]), box[3] / (_SAMPLES * out.shape[0])
    width = _SAMPLES * padded(columns + 1)
    # Surplus lanes read on into a spare last row here, and into two spare columns of `planes`.
    patch = np.empty((_SAMPLES * rows + 3, 3, width), np.float32)
    patch[-1] = 0
    left, top = box[0] - border * step_x, box[1] - border * step_y
    warp(pixels, order, (left, top, step_x, step_y), variable(_SAMPLES), patch[:-1])
    planes = np.zeros((rows, CHANNELS + 1, padded(columns) + 2), np.float32)
    for row in range(rows):
        for column in range(0, columns, LANES):
            _pool(patch, _SAMPLES * row * 3 * width + column, planes, row * planes[0].size + column)
    _normalise(planes, floor, gains, out)


@kernel
def describe_boxes(
    pixels: Pixels, order: Order, boxes: Doubles, floor: float, gains: Floats, out: Floats
) -> None:
    """Divide each of `boxes` (n, 4) into cells, and fill `out` (n, rows, columns, 16) with their means.

    Channels 0 to 3 are edge strength at 0°, 45°, 90° and 135°, and 4 to 7 the rise and fall of
    intensity along x and along y; all are divided by `floor` plus the mean gradient of the 3×3 cells
    around. Then come lightness, darkness, and the excess and lack of red, green and blue against grey.
    Each channel is multiplied by its entry in `gains` (16,).
    """
    for index in prange(len(boxes)):
        _describe(pixels, order, boxes[index], floor, gains, out[index])
