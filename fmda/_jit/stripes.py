"""The stripe tensor that identity compares, and its nearest-sample search.

A box is cut into horizontal stripes, and each is described by soft histograms. Pooling across the
whole width makes the tensor tolerate a turn, a stride and a box that is somewhat off.
"""

import numpy as np
from numba import prange

from fmda._jit.distance import squared_distance
from fmda._jit.policy import kernel, leaf, piece, variable
from fmda._jit.project import add_product
from fmda._jit.simd import LANES, Vector, load, magnitude, splat, sqrt, store, total, where_greater
from fmda._jit.warp import Doubles, Floats, Order, Pixels, crop

STRIPES = 8
CHANNELS = 16  # four edge orientations, four hues and the grey levels
GREY_LEVELS = 8
ROWS_A_STRIPE = 4
COLUMNS = LANES - 2  # With the border that gradients need, a row is one vector.

DARK = 0.02  # Added before each square root, which would otherwise blow up the noise near zero.
EDGE_GAIN, FAINT_EDGE = 0.4, 0.1
HUE_GAIN, FAINT_HUE = 0.4, 0.033
GREY_GAIN = 0.8


def _arch(length: int) -> Doubles:
    return np.sin(np.pi * (np.arange(length) + 0.5) / length)


# The background shows at a box's edges, so they count for less.
_COLUMN_WEIGHTS = np.pad(_arch(COLUMNS) / _arch(COLUMNS).sum() / ROWS_A_STRIPE, 1).astype(np.float32)
_STRIPE_WEIGHTS = (_arch(STRIPES) ** 0.3).astype(np.float32)
_BLACK = DARK**0.5
_WHITE = (1 + DARK) ** 0.5


@leaf
def _positive(value: Vector) -> Vector:
    return where_greater(value, splat(0), value, splat(0))


@leaf
def _count(sums: Floats, channel: int, value: Vector) -> None:
    store(sums, channel * LANES, load(sums, channel * LANES) + value)


@leaf
def _count_row(planes: Floats, start: int, sums: Floats) -> None:
    """Add one row's channels to `sums`. From `start`, `planes` holds its grey and two opponent colours."""
    across = load(planes, start + 1) - load(planes, start - 1)
    down = load(planes, start + 3 * LANES) - load(planes, start - 3 * LANES)
    edge = splat(EDGE_GAIN) / (sqrt(across * across + down * down) + splat(FAINT_EDGE))
    across, down, half = edge * across, edge * down, splat(0.5**0.5)
    red, blue = load(planes, start + LANES), load(planes, start + 2 * LANES)
    hue = splat(HUE_GAIN) / (sqrt(red * red + blue * blue) + splat(FAINT_HUE))
    red, blue = hue * red, hue * blue
    for channel, value in enumerate((across, half * (across + down), down, half * (across - down))):
        _count(sums, channel, magnitude(value))
    for channel, value in enumerate((red, blue, splat(0) - red, splat(0) - blue)):
        _count(sums, 4 + channel, _positive(value))
    level = load(planes, start) * splat(GREY_LEVELS - 1)
    for index in range(GREY_LEVELS):
        _count(sums, 8 + index, splat(GREY_GAIN) * _positive(splat(1) - magnitude(level - splat(index))))


@piece
def stripe_tensor(pixels: Pixels, order: Order, box: Doubles, out: Floats) -> None:
    """Fill `out` (STRIPES, CHANNELS) from `box` (x, y, w, h)."""
    planes = crop(pixels, order, box, variable(STRIPES * ROWS_A_STRIPE), variable(COLUMNS), variable(1))
    scale, dark = splat(1 / (_WHITE - _BLACK)), splat(DARK)
    for start in range(0, planes.size, 3 * LANES):
        red, green = sqrt(load(planes, start) + dark), sqrt(load(planes, start + LANES) + dark)
        blue = sqrt(load(planes, start + 2 * LANES) + dark)
        grey = (red + green + blue) * splat(1 / 3)
        store(planes, start, scale * (grey - splat(_BLACK)))
        store(planes, start + LANES, scale * splat(0.7) * (red - green))
        store(planes, start + 2 * LANES, scale * splat(1.2) * (blue - grey))
    sums = np.empty((CHANNELS, LANES), np.float32)
    for stripe in range(STRIPES):
        for channel in range(CHANNELS):
            store(sums, channel * LANES, splat(0))
        for row in range(stripe * ROWS_A_STRIPE, (stripe + 1) * ROWS_A_STRIPE):
            _count_row(planes, (row + 1) * 3 * LANES, sums)
        for channel in range(CHANNELS):
            out[stripe, channel] = total(load(sums, channel * LANES) * load(_COLUMN_WEIGHTS, 0))
        roots = sqrt(load(out, stripe * CHANNELS) + dark) - splat(_BLACK)
        store(out, stripe * CHANNELS, roots * splat(_STRIPE_WEIGHTS[stripe]))


@kernel
def stripe_tensors(pixels: Pixels, order: Order, boxes: Doubles, out: Floats) -> None:
    """Fill `out` (n, STRIPES, CHANNELS) from `boxes` (n, 4)."""
    for index in prange(len(boxes)):
        stripe_tensor(pixels, order, boxes[index], out[index])


@leaf
def _embed(tensor: Floats, projection: Floats, out: Floats) -> None:
    for entry in range(len(out)):
        out[entry] = 0
    channels = variable(CHANNELS)
    add_product(tensor, (channels, variable(1)), projection, (variable(STRIPES), channels, channels), out)


@kernel
def nearest_embedded(queries: Floats, stored: Floats, own: int, projection: Floats, out: Floats) -> None:
    """Find how near each query comes, once embedded, to the first `own` of `stored` and to the rest.

    `queries` (n, size) and `stored` (m, size) are flat stripe tensors, `projection` is a flat
    (CHANNELS, CHANNELS), and `out` (n, 2) gets the two squared distances.
    """
    gallery = np.empty(stored.shape, np.float32)
    for sample in range(len(stored)):
        _embed(stored[sample], projection, gallery[sample])
    for index in prange(len(queries)):
        embedded = np.empty(queries.shape[1], np.float32)
        _embed(queries[index], projection, embedded)
        out[index, 0] = out[index, 1] = np.inf
        for sample in range(len(gallery)):
            side = 0 if sample < own else 1
            out[index, side] = min(out[index, side], squared_distance(embedded, gallery[sample]))
