"""Inner products between a small tensor of cells and the same-sized parts of a window.

Tensors are flat, laid out as (rows, columns, LANES). A window's rows are `stride` cells long, and a
part is named by the index of its first element.
"""

import numpy as np
from numpy.typing import NDArray

from fmda._jit.policy import leaf, piece
from fmda._jit.simd import LANES, load, splat, store, total
from fmda._jit.warp import Floats

Indices = NDArray[np.int64]


@leaf
def respond(
    window: Floats, stride: int, weights: Floats, rows: int, columns: int, parts: Indices, out: Floats
) -> None:
    """Set out[k] to the inner product of `weights` with parts[k]."""
    last = len(parts) - 1
    # Six parts share each load of the weights, and fill AVX2's registers.
    for k in range(0, len(parts), 6):
        k1, k2, k3, k4, k5 = (
            min(k + 1, last),
            min(k + 2, last),
            min(k + 3, last),
            min(k + 4, last),
            min(k + 5, last),
        )
        p0, p1, p2, p3, p4, p5 = parts[k], parts[k1], parts[k2], parts[k3], parts[k4], parts[k5]
        a = b = c = d = e = f = splat(0)
        for row in range(rows):
            for column in range(columns):
                weight = load(weights, (row * columns + column) * LANES)
                at = (row * stride + column) * LANES
                a += weight * load(window, p0 + at)
                b += weight * load(window, p1 + at)
                c += weight * load(window, p2 + at)
                d += weight * load(window, p3 + at)
                e += weight * load(window, p4 + at)
                f += weight * load(window, p5 + at)
        out[k], out[k1], out[k2] = total(a), total(b), total(c)
        out[k3], out[k4], out[k5] = total(d), total(e), total(f)


@piece
def correlate(
    window: Floats, weights: Floats, rows: int, columns: int, shifts_y: int, shifts_x: int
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
