"""The colour and gradient feature tensor: equation (4) of Deng et al. (2014).

Kernels keep it planar, as (rows, 12, columns), so that a vector spans columns. The channels are
value, x gradient, y gradient and gradient magnitude: of red, then of green, then of blue.
"""

import numpy as np
from numba import prange

from fmda._jit.policy import kernel, leaf, piece, variable
from fmda._jit.simd import LANES, Vector, load, splat, sqrt, store
from fmda._jit.warp import Doubles, Floats, Order, Pixels, crop

CHANNELS = 12


@leaf
def neighbours_in(patch: Floats, at: int) -> tuple[int, int, int, int]:
    """Locate the samples to the left, right, above and below in a patch from `crop`."""
    return at - 1, at + 1, at - 3 * patch.shape[2], at + 3 * patch.shape[2]


@leaf
def gradient(
    patch: Floats, at: int, neighbours: tuple[int, int, int, int], scale: Vector
) -> tuple[Vector, ...]:
    """Return one colour's four features (equation 4) at the samples from `at` of a patch.

    `neighbours` locates those to the left, right, above and below; differences are multiplied by `scale`.
    """
    left, right, above, below = neighbours
    across = scale * (load(patch, right) - load(patch, left))
    down = scale * (load(patch, below) - load(patch, above))
    return load(patch, at), across, down, sqrt(across * across + down * down)


@piece
def patch_features(patch: Floats, gain: float, out: Floats) -> None:
    """Fill `out` (rows, 12, columns) from a `patch` that `crop` made with a border of 1.

    A gradient is `gain` times the difference between a sample's two neighbours.
    """
    rows, _, columns = out.shape
    width = patch.shape[2]
    scale = splat(gain)
    spill = np.empty((4, LANES), np.float32)
    for row in range(rows):
        for colour in range(3):
            for column in range(0, columns, LANES):
                # A partial vector starts a lane early where it would read past the end of the patch.
                early = max(0, column + LANES + 1 - width)
                middle = ((row + 1) * 3 + colour) * width + column + 1 - early
                value, across, down, magnitude = gradient(patch, middle, neighbours_in(patch, middle), scale)
                if column + LANES <= columns:
                    start = (row * CHANNELS + 4 * colour) * columns + column
                    store(out, start, value)
                    store(out, start + columns, across)
                    store(out, start + 2 * columns, down)
                    store(out, start + 3 * columns, magnitude)
                    continue
                store(spill, 0, value)
                store(spill, LANES, across)
                store(spill, 2 * LANES, down)
                store(spill, 3 * LANES, magnitude)
                for kind in range(4):
                    for lane in range(columns - column):
                        out[row, 4 * colour + kind, column + lane] = spill[kind, early + lane]


@piece
def box_features(pixels: Pixels, order: Order, box: Doubles, gain: float, out: Floats) -> None:
    """Fill `out` (rows, 12, columns) with the feature tensor of `box` (x, y, w, h)."""
    patch_features(crop(pixels, order, box, out.shape[0], out.shape[2], variable(1)), gain, out)


@kernel
def planar_features(pixels: Pixels, order: Order, boxes: Doubles, gain: float, out: Floats) -> None:
    """Fill `out` (n, rows, 12, columns) with the feature tensors of `boxes` (n, 4)."""
    for index in prange(len(boxes)):
        box_features(pixels, order, boxes[index], gain, out[index])
