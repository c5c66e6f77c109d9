"""Inner products between a small tensor of cells and the same-sized parts of a window.

Tensors are flat, laid out as (rows, columns, LANES). A window's rows are `stride` cells long, and a
part is named by the index of its first element. Many products at once are taken in 16-bit integers, which
halves their time and changes a response by about a ten-thousandth of its usual peak.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fmda._jit.model import LONGEST_SIDE, MOST_CELLS
from fmda._jit.policy import leaf, piece, variable
from fmda._jit.simd import (
    LANES,
    add_products,
    as_floats,
    load,
    magnitude,
    splat,
    store,
    store_shorts,
    total,
    where_greater,
)
from fmda._jit.warp import Floats

Indices = NDArray[np.int64]
Rounded = tuple[NDArray[np.int16], float]
"""Whole numbers, and the unit that they count."""

# Weights are scaled to this norm, and a window to this largest entry. A lane adds up two products for each
# two cells of a grid whose rows are padded to an even length, so by Cauchy and Schwarz it cannot overflow.
WEIGHTS_NORM = 32_000.0
WINDOW_PEAK = 2**31 / 2**15 / math.sqrt(MOST_CELLS + LONGEST_SIDE)
_TINY = 1e-30


@piece
def _rounded(cells: Floats, rows: int, columns: int, unit: float) -> Rounded:
    """Round to multiples of `unit`, and end each row with a cell of zeros."""
    out, scale = np.empty(rows * (columns + 1) * LANES, np.int16), splat(1 / unit)
    for row in range(rows):
        for cell in range(row * columns, (row + 1) * columns):
            store_shorts(out, (cell + row) * LANES, scale * load(cells, cell * LANES))
        store_shorts(out, ((row + 1) * columns + row) * LANES, splat(0))
    return out, unit


@piece
def round_window(window: Floats, count: int) -> Rounded:
    """Prepare the first `count` cells of a window for `respond`."""
    largest, lanes = splat(0), np.empty(LANES, np.float32)
    for cell in range(count):
        size = magnitude(load(window, cell * LANES))
        largest = where_greater(size, largest, size, largest)
    store(lanes, 0, largest)
    peak = _TINY
    for lane in lanes:
        peak = max(peak, float(lane))
    return _rounded(window, variable(1), count, peak / WINDOW_PEAK)


@piece
def round_weights(weights: Floats, rows: int, columns: int) -> Rounded:
    """Prepare weights for `respond`."""
    norm = math.sqrt(inner_product(weights, variable(0), columns, weights, rows, columns))
    return _rounded(weights, rows, columns, max(norm, _TINY) / WEIGHTS_NORM)


@leaf
def inner_product(window: Floats, part: int, stride: int, weights: Floats, rows: int, columns: int) -> float:
    """Return the inner product of `weights` with one part, unrounded."""
    summed = splat(0)
    for row in range(rows):
        line = splat(0)
        for column in range(columns):
            weight = load(weights, (row * columns + column) * LANES)
            line += weight * load(window, part + (row * stride + column) * LANES)
        summed += line
    return total(summed)


@piece
def respond(
    window: Rounded, stride: int, weights: Rounded, rows: int, columns: int, parts: Indices, out: Floats
) -> None:
    """Set out[k] to the inner product of `weights` with parts[k]."""
    (cells, cell_unit), (factors, factor_unit) = window, weights
    # Where each two cells start, in a part and in the weights. One loop over these beats two short ones.
    starts, count = np.empty((rows * columns, 2), np.int64), 0
    for row in range(rows):
        for column in range(0, columns, 2):
            starts[count, 0] = (row * stride + column) * LANES
            starts[count, 1] = (row * (columns + 1) + column) * LANES
            count += 1
    last, unit = len(parts) - 1, cell_unit * factor_unit
    # Six parts share each load of the weights, and fill AVX2's registers.
    for k in range(0, len(parts), 6):
        k1, k2, k3 = min(k + 1, last), min(k + 2, last), min(k + 3, last)
        k4, k5 = min(k + 4, last), min(k + 5, last)
        p0, p1, p2, p3, p4, p5 = parts[k], parts[k1], parts[k2], parts[k3], parts[k4], parts[k5]
        a = b = c = d = e = f = splat(0)
        for pair in range(count):
            at, own = starts[pair, 0], starts[pair, 1]
            a = add_products(a, cells, p0 + at, factors, own)
            b = add_products(b, cells, p1 + at, factors, own)
            c = add_products(c, cells, p2 + at, factors, own)
            d = add_products(d, cells, p3 + at, factors, own)
            e = add_products(e, cells, p4 + at, factors, own)
            f = add_products(f, cells, p5 + at, factors, own)
        for index, sums in ((k, a), (k1, b), (k2, c), (k3, d), (k4, e), (k5, f)):
            out[index] = unit * total(as_floats(sums))


@piece
def correlate(
    window: Rounded, weights: Rounded, rows: int, columns: int, shifts_y: int, shifts_x: int
) -> Floats:
    """Return the response (shifts_y, shifts_x) at every shift that fits in the window."""
    stride = shifts_x + columns - 1
    parts = np.empty(shifts_y * shifts_x, np.int64)
    for y in range(shifts_y):
        for x in range(shifts_x):
            parts[y * shifts_x + x] = (y * stride + x) * LANES
    out = np.empty(len(parts), np.float32)
    respond(window, stride, weights, rows, columns, parts, out)
    return out.reshape(shifts_y, shifts_x)


@leaf
def add_parts(
    window: Floats, stride: int, rows: int, columns: int, parts: Indices, amounts: Floats, out: Floats
) -> None:
    """Add amounts[k] times parts[k] to `out`, for every k. There are at least four columns."""
    for row in range(rows):
        for block in range(0, columns, 4):
            column = min(block, columns - 4)
            a = b = c = d = splat(0)
            for k in range(len(parts)):
                amount, at = splat(amounts[k]), parts[k] + (row * stride + column) * LANES
                a += amount * load(window, at)
                b += amount * load(window, at + LANES)
                c += amount * load(window, at + 2 * LANES)
                d += amount * load(window, at + 3 * LANES)
            for summed in (a, b, c, d):
                # The last block may overlap the one before.
                if column >= block:
                    at = (row * columns + column) * LANES
                    store(out, at, load(out, at) + summed)
                column += 1
