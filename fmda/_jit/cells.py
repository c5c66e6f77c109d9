"""The feature tensor pooled into cells of 3×3 samples, as the joint method sees a window.

A cell has 16 channels, which is one vector: the paper's twelve (equation 4), in the order colours,
gradient magnitudes, x gradients, y gradients; then m cos 2θ, m sin 2θ, m cos 4θ and m sin 4θ of the
strongest colour's gradient, which tell edge directions apart whatever their sign.
"""

import numpy as np

from fmda._jit.features import gradient
from fmda._jit.policy import leaf, piece, variable
from fmda._jit.simd import LANES, Vector, load, splat, store, where_greater
from fmda._jit.warp import Floats, Order, Pixels, padded, warp

SAMPLES = 3
CHANNELS = LANES

GREY_WEIGHT, CHROMA_WEIGHT = 0.85, 2.6
GRADIENT_WEIGHTS = (0.34,) * 3 + (0.3,) * 6 + (0.54,) * 2 + (0.2,) * 2
CONTRAST_FLOOR = 0.048


@piece
def sample_cells(
    pixels: Pixels,
    order: Order,
    left: float,
    top: float,
    cell_w: float,
    cell_h: float,
    rows: int,
    columns: int,
) -> Floats:
    """Warp a grid of cells, with one more sample all round for the gradients.

    Sample (i, j), counting that border, is at `[i, colour, sample_offset(j, run)]`.
    """
    step_x, step_y = cell_w / SAMPLES, cell_h / SAMPLES
    # Vectors that start near the end of the last row read on into a spare one.
    patch = np.empty((SAMPLES * rows + 3, 3, padded(SAMPLES * (columns + 1))), np.float32)
    warp(pixels, order, left - step_x, top - step_y, step_x, step_y, variable(SAMPLES), patch[:-1])
    for index in range(patch.size - 3 * patch.shape[2], patch.size, LANES):
        store(patch, index, splat(0))
    return patch


@leaf
def sample_offset(sample: int, run: int) -> int:
    """Locate a column of samples in a patch whose rows are dealt into runs of length `run`."""
    return sample % SAMPLES * run + sample // SAMPLES


@leaf
def _pool(patch: Floats, raw: Floats) -> None:
    """Average each channel over every cell. Lanes are neighbouring cells."""
    _, rows, stride = raw.shape
    width, one = patch.shape[2], splat(1)
    run, plane, line = width // SAMPLES, rows * stride, 3 * width
    for row in range(rows):
        for column in range(0, stride, LANES):
            r = rx = ry = rm = g = gx = gy = gm = b = bx = by = bm = cos2 = sin2 = cos4 = sin4 = splat(0)
            for j in range(1, SAMPLES + 1):
                here = sample_offset(j, run)
                back, ahead = sample_offset(j - 1, run) - here, sample_offset(j + 1, run) - here
                for i in range(1, SAMPLES + 1):
                    at = (SAMPLES * row + i) * line + column + here
                    value, x, y, m = gradient(patch, at, at + back, at + ahead, one)
                    r, rx, ry, rm = r + value, rx + x, ry + y, rm + m
                    at += width
                    value, dx, dy, dm = gradient(patch, at, at + back, at + ahead, one)
                    g, gx, gy, gm = g + value, gx + dx, gy + dy, gm + dm
                    x, y, m = _stronger(x, y, m, dx, dy, dm)
                    at += width
                    value, dx, dy, dm = gradient(patch, at, at + back, at + ahead, one)
                    b, bx, by, bm = b + value, bx + dx, by + dy, bm + dm
                    x, y, m = _stronger(x, y, m, dx, dy, dm)
                    # The double-angle formulas, twice, avoid an arctangent.
                    twice_inverse = splat(2) / (m + splat(1e-6))
                    x, y = x * x * twice_inverse - m, x * y * twice_inverse
                    cos2, sin2 = cos2 + x, sin2 + y
                    cos4, sin4 = cos4 + x * x * twice_inverse - m, sin4 + x * y * twice_inverse
            index = row * stride + column
            for summed in (r, g, b, rm, gm, bm, rx, gx, bx, ry, gy, by, cos2, sin2, cos4, sin4):
                store(raw, index, summed * splat(1 / SAMPLES**2))
                index += plane


@leaf
def _stronger(x: Vector, y: Vector, m: Vector, dx: Vector, dy: Vector, dm: Vector) -> tuple[Vector, ...]:
    return where_greater(dm, m, dx, x), where_greater(dm, m, dy, y), where_greater(dm, m, dm, m)


@leaf
def _normalise(raw: Floats, columns: int, edges: Floats) -> None:
    """Divide the gradient channels by the contrast of the 3×3 cells around, and stress hue."""
    _, rows, stride = raw.shape
    plane = rows * stride
    for row in range(rows):
        for column in range(0, stride, LANES):
            at = 3 * plane + row * stride + column
            summed = load(raw, at) + load(raw, at + plane) + load(raw, at + 2 * plane)
            store(edges, row * (stride + 2) + column + 1, summed)
        edges[row, stride + 1] = 0
        edges[row, 0], edges[row, columns + 1] = edges[row, 1], edges[row, columns]
    for row in range(rows):
        for column in range(0, stride, LANES):
            around = splat(0)
            for near in (max(row - 1, 0), row, min(row + 1, rows - 1)):
                at = near * (stride + 2) + column
                around += load(edges, at) + load(edges, at + 1) + load(edges, at + 2)
            gain = splat(1) / (around * splat(1 / 27) + splat(CONTRAST_FLOOR))
            at = row * stride + column
            grey = (load(raw, at) + load(raw, at + plane) + load(raw, at + 2 * plane)) * splat(1 / 3)
            for _ in range(3):
                store(raw, at, grey * splat(GREY_WEIGHT) + (load(raw, at) - grey) * splat(CHROMA_WEIGHT))
                at += plane
            for weight in GRADIENT_WEIGHTS:
                store(raw, at, load(raw, at) * gain * splat(weight))
                at += plane


@leaf
def _project(raw: Floats, columns: int, projection: Floats, out: Floats) -> None:
    """Take the mode-3 product, which also turns lanes from cells into channels."""
    offset = load(projection, CHANNELS * CHANNELS)
    for row in range(raw.shape[1]):
        # Four cells at once hide the latency of the sums; the last four may overlap the ones before.
        for block in range(0, columns, 4):
            column = min(block, columns - 4)
            a = b = c = d = offset
            for channel in range(CHANNELS):
                weights, cells = load(projection, channel * CHANNELS), raw[channel, row, column:]
                a += splat(cells[0]) * weights
                b += splat(cells[1]) * weights
                c += splat(cells[2]) * weights
                d += splat(cells[3]) * weights
            at = (row * columns + column) * CHANNELS
            store(out, at, a)
            store(out, at + CHANNELS, b)
            store(out, at + 2 * CHANNELS, c)
            store(out, at + 3 * CHANNELS, d)


@piece
def describe_cells(patch: Floats, rows: int, columns: int, projection: Floats, out: Floats) -> None:
    """Write the features of a patch from `sample_cells` to flat `out`, as (rows, columns, CHANNELS).

    `projection` is (CHANNELS + 1, CHANNELS); its last row is added. There are at least four columns.
    """
    raw = np.empty((CHANNELS, rows, padded(columns)), np.float32)
    _pool(patch, raw)
    _normalise(raw, columns, np.empty((rows, padded(columns) + 2), np.float32))
    _project(raw, columns, projection, out)
