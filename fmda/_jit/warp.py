"""The affine warp that every method crops with: a shift and a scale along each axis."""

import numpy as np
from numba import prange
from numpy.typing import NDArray

from fmda._jit.policy import kernel, leaf, piece, variable
from fmda._jit.simd import LANES, gather_colours, load, splat, store

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Pixels = NDArray[np.uint8]
Words = NDArray[np.int32]
Order = tuple[int, int, int]

_WORD_BYTES = 4
_WIDEST_BILINEAR_STEP = 2.0


@leaf
def padded(length: int) -> int:
    """Round up to a whole number of vectors."""
    return (length + LANES - 1) // LANES * LANES


@leaf
def _taps(position: float, step: float, length: int) -> tuple[int, int, float]:
    """Return the two pixels that a sample mixes along one axis, and the second one's weight.

    Samples far apart average two pixels a quarter step to each side, which aliases less than
    interpolating and costs the same. Beyond the frame, its edge repeats; NaN reads pixel 0.
    """
    last = length - 1.0
    if step > _WIDEST_BILINEAR_STEP:
        first, second, weight = position - step / 4, position + step / 4, 0.5
    else:
        first = np.floor(position - 0.5)
        second, weight = first + 1, position - 0.5 - first
    return int(min(first, last) if first > 0 else 0.0), int(min(second, last) if second > 0 else 0.0), weight


@leaf
def _resample_row(
    pixels: Pixels,
    order: Order,
    row: int,
    offsets: Words,
    skips: Words,
    weights: Floats,
    out: Floats,
    start: int,
) -> None:
    """Mix each column's two pixels of the row that begins at byte `row`, into three planes at `start`."""
    columns = len(weights)
    for column in range(0, columns, LANES):
        left = gather_colours(pixels, row, offsets, skips, column, order)
        right = gather_colours(pixels, row, offsets, skips, columns + column, order)
        share, at = load(weights, column), start + column
        store(out, at, left[0] + share * (right[0] - left[0]))
        store(out, at + columns, left[1] + share * (right[1] - left[1]))
        store(out, at + 2 * columns, left[2] + share * (right[2] - left[2]))


@piece
def warp(
    pixels: Pixels,
    order: Order,
    left: float,
    top: float,
    step_x: float,
    step_y: float,
    phases: int,
    out: Floats,
) -> None:
    """Sample a grid whose cell (i, j) is centred on (left + (j + ½) step_x, top + (i + ½) step_y).

    `out` is (rows, 3, columns), with columns a multiple of LANES; it gets red, green and blue in [0, 1].
    With `phases` = 1 the columns are in order. With p, they are dealt into p runs of columns // p, so
    that run k holds columns k, k + p, ...: pooling p neighbours then needs no shuffle.
    """
    height, width, depth = pixels.shape
    rows, _, columns = out.shape
    row_bytes = width * depth
    run = columns // phases
    offsets = np.empty((2, columns), np.int32)
    skips = np.empty((2, columns), np.int32)
    weights = np.empty(columns, np.float32)
    phase, place = 0, 0
    for column in range(columns):
        first, second, weights[column] = _taps(left + (place * phases + phase + 0.5) * step_x, step_x, width)
        # A word must not reach past its row, which may be the end of the buffer.
        offsets[0, column] = min(first * depth, row_bytes - _WORD_BYTES)
        offsets[1, column] = min(second * depth, row_bytes - _WORD_BYTES)
        skips[0, column] = first * depth - offsets[0, column]
        skips[1, column] = second * depth - offsets[1, column]
        phase, place = (phase + 1, 0) if place + 1 == run else (phase, place + 1)
    # Two source rows, already resampled across. Close rows of samples share them.
    lines = np.empty((2, 3, columns), np.float32)
    held = np.full(2, -1)
    for row in range(rows):
        upper, lower, weight = _taps(top + (row + 0.5) * step_y, step_y, height)
        above = int(held[1] == upper)
        for slot, source in ((above, upper), (1 - above, lower)):
            if held[slot] != source:
                held[slot] = source
                _resample_row(
                    pixels, order, source * row_bytes, offsets, skips, weights, lines, slot * 3 * columns
                )
        upper_share, lower_share = splat((1 - weight) / 255), splat(weight / 255)
        for at in range(0, 3 * columns, LANES):
            blend = upper_share * load(lines, above * 3 * columns + at)
            store(
                out, row * 3 * columns + at, blend + lower_share * load(lines, (1 - above) * 3 * columns + at)
            )


@piece
def crop(pixels: Pixels, order: Order, box: Doubles, rows: int, columns: int, border: int) -> Floats:
    """Resample `box` (x, y, w, h) to rows × columns, with `border` more samples on every side.

    Returns (rows + 2 border, 3, padded(columns + 2 border)); the surplus columns continue the grid.
    """
    step_x, step_y = box[2] / columns, box[3] / rows
    patch = np.empty((rows + 2 * border, 3, padded(columns + 2 * border)), np.float32)
    warp(
        pixels, order, box[0] - border * step_x, box[1] - border * step_y, step_x, step_y, variable(1), patch
    )
    return patch


@kernel
def crop_patches(pixels: Pixels, order: Order, boxes: Doubles, out: Floats) -> None:
    """Resample each of `boxes` (n, 4) into `out` (n, rows, columns, 3), in [0, 1]."""
    _, rows, columns, _ = out.shape
    for index in prange(len(boxes)):
        patch = crop(pixels, order, boxes[index], rows, columns, variable(0))
        for row in range(rows):
            for column in range(columns):
                for colour in range(3):
                    out[index, row, column, colour] = patch[row, colour, column]
