"""The feature tensor pooled into cells of 3×3 samples, as the joint method sees a window.

A cell has 16 channels, which is one vector: the paper's twelve (equation 4), in the order colours,
gradient magnitudes, x gradients, y gradients; then m cos 2θ, m sin 2θ, m cos 4θ and m sin 4θ of the
strongest colour's gradient, which tell edge directions apart whatever their sign.
"""

import numpy as np

from fmda._jit.features import gradient
from fmda._jit.policy import leaf, piece, variable
from fmda._jit.simd import LANES, Vector, load, prefetch, splat, store, where_greater
from fmda._jit.warp import Floats, Order, Pixels, padded, warp_into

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

    Returns (3 colours, SAMPLES², plane). A plane has one sample of each cell, in rows of columns + 1 that
    follow each other without a gap, so that a vector spans rows and narrow grids waste no lanes.
    """
    step_x, step_y, run = cell_w / SAMPLES, cell_h / SAMPLES, columns + 1
    plane = padded((rows + 1) * run + LANES)
    patch = np.empty((3, SAMPLES**2, plane), np.float32)
    # Surplus lanes read on beyond the last row, and stray bits could be slow to compute with.
    for end in range(plane, patch.size + 1, plane):
        for at in range(end - padded(plane - rows * run), end, LANES):
            store(patch, at, splat(0))
    grid, strides = (
        (left - step_x, top - step_y, step_x, step_y),
        (run, SAMPLES * plane, patch[0].size, plane),
    )
    warp_into(pixels, order, grid, SAMPLES * rows + 2, run, variable(SAMPLES), strides, patch)
    return patch


@leaf
def sample_offset(i: int, j: int, run: int, plane: int) -> int:
    """Locate a cell's sample (i, j), which count from the border before it, from the cell's own place."""
    return (i % SAMPLES * SAMPLES + j % SAMPLES) * plane + i // SAMPLES * run + j // SAMPLES


@leaf
def _stronger(x: Vector, y: Vector, m: Vector, gradients: Floats, at: int) -> tuple[Vector, ...]:
    dx, dy, dm = load(gradients, at), load(gradients, at + LANES), load(gradients, at + 2 * LANES)
    return where_greater(dm, m, dx, x), where_greater(dm, m, dy, y), where_greater(dm, m, dm, m)


@piece
def _pool(patch: Floats, rows: int, run: int, out: Floats) -> Floats:
    """Return each channel's sum over every cell, as (CHANNELS, cells). Meanwhile `out` is fetched."""
    plane, length = patch.shape[2], padded(rows * run)
    raw = np.empty((CHANNELS, length), np.float32)
    places = np.empty((SAMPLES**2, 5), np.int64)
    for k in range(SAMPLES**2):
        for n, (down, across) in enumerate(((1, 1), (1, 0), (1, 2), (0, 1), (2, 1))):
            places[k, n] = sample_offset(k // SAMPLES + down, k % SAMPLES + across, run, plane)
    # One pass would need more registers than there are, and wait on each square root in turn.
    gradients = np.empty((SAMPLES**2, 3, 3 * LANES), np.float32)
    for cell in range(0, length, LANES):
        for colour in range(3):
            values = xs = ys = magnitudes = splat(0)
            at = colour * SAMPLES**2 * plane + cell
            for k in range(SAMPLES**2):
                neighbours = at + places[k, 1], at + places[k, 2], at + places[k, 3], at + places[k, 4]
                value, x, y, m = gradient(patch, at + places[k, 0], neighbours, splat(1))
                values, xs, ys, magnitudes = values + value, xs + x, ys + y, magnitudes + m
                for n, kept in enumerate((x, y, m)):
                    store(gradients, ((3 * k + colour) * 3 + n) * LANES, kept)
            for n, summed in enumerate((values, magnitudes, xs, ys)):
                store(raw, (3 * n + colour) * length + cell, summed)
        cos2 = sin2 = cos4 = sin4 = splat(0)
        for k in range(SAMPLES**2):
            prefetch(out, (cell + 2 * k) * CHANNELS)
            prefetch(out, (cell + 2 * k + 1) * CHANNELS)
            at = 9 * k * LANES
            x, y, m = load(gradients, at), load(gradients, at + LANES), load(gradients, at + 2 * LANES)
            x, y, m = _stronger(x, y, m, gradients, at + 3 * LANES)
            x, y, m = _stronger(x, y, m, gradients, at + 6 * LANES)
            # The double-angle formulas, twice, avoid an arctangent.
            twice_inverse = splat(2) / (m + splat(1e-6))
            x, y = x * x * twice_inverse - m, x * y * twice_inverse
            cos2, sin2 = cos2 + x, sin2 + y
            cos4, sin4 = cos4 + x * x * twice_inverse - m, sin4 + x * y * twice_inverse
        for n, summed in enumerate((cos2, sin2, cos4, sin4)):
            store(raw, (12 + n) * length + cell, summed)
    return raw


@piece
def _gains(raw: Floats, rows: int, columns: int) -> Floats:
    """Return, for each cell of `raw`, one over the contrast of the 3×3 cells around."""
    run, length, stride = columns + 1, raw.shape[1], padded(columns + 1) + 2
    edges = np.empty((rows, stride), np.float32)
    for row in range(rows):
        for column in range(0, run, LANES):
            at = 3 * length + row * run + column
            summed = load(raw, at) + load(raw, at + length) + load(raw, at + 2 * length)
            store(edges, row * stride + column + 1, summed)
        edges[row, stride - 1] = 0
        edges[row, 0], edges[row, run] = edges[row, 1], edges[row, columns]
    gains = np.empty(rows * run + LANES, np.float32)
    store(gains, rows * run, splat(0))
    for row in range(rows):
        for column in range(0, run, LANES):
            around = splat(0)
            for near in (max(row - 1, 0), row, min(row + 1, rows - 1)):
                at = near * stride + column
                around += load(edges, at) + load(edges, at + 1) + load(edges, at + 2)
            contrast = around * splat(1 / 27 / SAMPLES**2) + splat(CONTRAST_FLOOR)
            store(gains, row * run + column, splat(1) / contrast)
    return gains


@piece
def _weighted(projection: Floats) -> Floats:
    """Return the projection for sums of raw channels, which it then also averages, weighs and tints."""
    matrix = np.empty((CHANNELS, CHANNELS), np.float32)
    greys = load(projection, 0) + load(projection, CHANNELS) + load(projection, 2 * CHANNELS)
    for channel in range(CHANNELS):
        row = load(projection, channel * CHANNELS)
        if channel < 3:
            row = row * splat(CHROMA_WEIGHT) + greys * splat((GREY_WEIGHT - CHROMA_WEIGHT) / 3)
        else:
            row *= splat(GRADIENT_WEIGHTS[channel - 3])
        store(matrix, channel * CHANNELS, row * splat(1 / SAMPLES**2))
    return matrix


@leaf
def _add_channels(
    sums: tuple[Vector, ...], raw: Floats, cell: int, first: int, last: int, matrix: Floats
) -> tuple[Vector, ...]:
    """Add the projections of some channels of four cells. Four at once hide the latency of the sums."""
    a, b, c, d = sums
    for channel in range(first, last):
        weights = load(matrix, channel * CHANNELS)
        # Unsigned indices need no check for a negative one.
        a += splat(raw[channel, np.uintp(cell)]) * weights
        b += splat(raw[channel, np.uintp(cell + 1)]) * weights
        c += splat(raw[channel, np.uintp(cell + 2)]) * weights
        d += splat(raw[channel, np.uintp(cell + 3)]) * weights
    return a, b, c, d


@piece
def describe_cells(patch: Floats, rows: int, columns: int, projection: Floats, out: Floats) -> None:
    """Write the features of a patch from `sample_cells` to flat `out`, as (rows, columns, CHANNELS).

    Gradients are divided by the local contrast, and hue is stressed. Then comes the mode-3 product with
    `projection` (CHANNELS + 1, CHANNELS), whose last row is added; it turns lanes from cells into channels.
    """
    raw = _pool(patch, rows, columns + 1, out)
    gains, matrix = _gains(raw, rows, columns), _weighted(projection)
    zero, offset = splat(0), load(projection, CHANNELS * CHANNELS)
    written = column = 0
    for cell in range(0, rows * (columns + 1), 4):
        a, b, c, d = _add_channels(
            (zero, zero, zero, zero), raw, cell, variable(3), variable(CHANNELS), matrix
        )
        a, b = a * splat(gains[cell]) + offset, b * splat(gains[cell + 1]) + offset
        c, d = c * splat(gains[cell + 2]) + offset, d * splat(gains[cell + 3]) + offset
        a, b, c, d = _add_channels((a, b, c, d), raw, cell, variable(0), variable(3), matrix)
        for features in (a, b, c, d):
            # The cell that ends each row is only border, and the next one takes its place.
            if written < rows * columns:
                store(out, written * CHANNELS, features)
            written, column = (written, 0) if column == columns else (written + 1, column + 1)
