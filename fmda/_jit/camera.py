"""How the whole picture moved between two frames, from thumbnails whose cost ignores the frame size."""

import numpy as np
from numba import prange

from fmda._jit.policy import kernel, leaf, piece, variable
from fmda._jit.simd import LANES, load, magnitude, splat, store, total, where_greater
from fmda._jit.warp import Floats, Order, Pixels, warp

THUMBNAIL = (64, 128)  # rows, columns
BANDS = 4  # of rows, for threads to share; their number must not depend on the threads'
BORDER_Y, BORDER_X = 12, 16
# Beyond this difference a sample counts as a moving object, however different it is.
MISMATCH_CAP = 0.06
# Thumbnails that differ by less than this as they are need no wide search.
STILL_MISMATCH = 0.15 * MISMATCH_CAP * (THUMBNAIL[0] - 2 * BORDER_Y) * (THUMBNAIL[1] - 2 * BORDER_X)


@piece
def _take_band(pixels: Pixels, order: Order, band: int, fine: Floats, coarse: Floats) -> None:
    rows, columns = len(fine) // BANDS, fine.shape[1]
    first, step_x, step_y = band * rows, pixels.shape[1] / columns, pixels.shape[0] / len(fine)
    patch = np.empty((rows, 3, columns), np.float32)
    warp(pixels, order, (0.0, first * step_y, step_x, step_y), variable(1), patch)
    for row in range(rows):
        for column in range(0, columns, LANES):
            at = 3 * row * columns + column
            summed = load(patch, at) + load(patch, at + columns) + load(patch, at + 2 * columns)
            store(fine, (first + row) * columns + column, summed * splat(1 / 3))
    for row in range(first // 2, (first + rows) // 2):
        upper, lower = fine[2 * row], fine[2 * row + 1]
        for column in range(columns // 2):
            summed = upper[2 * column] + upper[2 * column + 1] + lower[2 * column] + lower[2 * column + 1]
            coarse[row, column] = summed / np.float32(4)


@kernel
def take_thumbnail(pixels: Pixels, order: Order, fine: Floats, coarse: Floats) -> None:
    """Fill `fine` with the frame in grey, from 0 to 1, and `coarse` with the same at half the size."""
    for band in prange(BANDS):
        _take_band(pixels, order, variable(band), fine, coarse)


@leaf
def _mismatch(before: Floats, after: Floats, dx: int, dy: int, enough: float) -> float:
    """Return the sum of the capped differences, or any part of it that exceeds `enough`."""
    rows, columns = before.shape
    border_y, border_x = BORDER_Y * rows // THUMBNAIL[0], BORDER_X * rows // THUMBNAIL[0]
    summed, cap = splat(0), splat(MISMATCH_CAP)
    for row in range(border_y, rows - border_y):
        for at in range(row * columns + border_x, (row + 1) * columns - border_x, LANES):
            change = magnitude(load(after, at + dy * columns + dx) - load(before, at))
            summed += where_greater(change, cap, cap, change)
        if row % 4 == 0 and total(summed) > enough:
            break
    return total(summed)


@piece
def _best_shift(before: Floats, after: Floats, x: int, y: int, reach_x: int, reach_y: int) -> tuple[int, int]:
    least, best = _mismatch(before, after, x, y, np.inf), (x, y)
    for dy in range(y - reach_y, y + reach_y + 1):
        for dx in range(x - reach_x, x + reach_x + 1):
            cost = _mismatch(before, after, dx, dy, least)
            if cost < least:
                least, best = cost, (dx, dy)
    return best


@leaf
def _notch(before: float, here: float, after: float) -> float:
    """Return the offset of the bottom of the V through three values, within half a step."""
    depth = max(before, after) - here
    return min(max(0.5 * (before - after) / depth, -0.5), 0.5) if depth > 1e-3 else 0.0


@leaf
def _correlation(before: Floats, after: Floats, dx: int, dy: int) -> float:
    rows, columns = before.shape
    count = a = b = aa = bb = ab = 0.0
    for row in range(BORDER_Y // 2, rows - BORDER_Y // 2):
        olds, news = before[row, BORDER_X // 2 :], after[row + dy, BORDER_X // 2 + dx :]
        for column in range(columns - BORDER_X):
            old, new = np.float64(olds[column]), np.float64(news[column])
            count, a, b = count + 1, a + old, b + new
            aa, bb, ab = aa + old * old, bb + new * new, ab + old * new
    return (ab - a * b / count) / np.sqrt((aa - a * a / count + 1e-6) * (bb - b * b / count + 1e-6))


@kernel
def compare_thumbnails(
    old_fine: Floats, old_coarse: Floats, fine: Floats, coarse: Floats
) -> tuple[float, float, float]:
    """Return the shift (x, y) in samples of `fine`, and the correlation once it is undone."""
    zero = variable(0)
    rough_x = rough_y = zero
    if _mismatch(old_fine, fine, zero, zero, STILL_MISMATCH) > STILL_MISMATCH:
        reach_x, reach_y = zero + BORDER_X // 2 - 1, zero + BORDER_Y // 2 - 1
        rough_x, rough_y = _best_shift(old_coarse, coarse, zero, zero, reach_x, reach_y)
    x, y = _best_shift(old_fine, fine, 2 * rough_x, 2 * rough_y, zero + 1, zero + 1)
    here, left, right = (
        _mismatch(old_fine, fine, x, y, np.inf),
        _mismatch(old_fine, fine, x - 1, y, np.inf),
        _mismatch(old_fine, fine, x + 1, y, np.inf),
    )
    above, below = _mismatch(old_fine, fine, x, y - 1, np.inf), _mismatch(old_fine, fine, x, y + 1, np.inf)
    correlation = _correlation(old_coarse, coarse, rough_x, rough_y)
    return x + _notch(left, here, right), y + _notch(above, here, below), correlation
