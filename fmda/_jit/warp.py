"""The affine warp that every method crops with: a shift and a scale along each axis."""

import numpy as np
from numba import prange
from numpy.typing import NDArray

from fmda._jit.policy import kernel, leaf, piece, variable
from fmda._jit.simd import LANES, gather_colours, load, prefetch, splat, store

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Pixels = NDArray[np.uint8]
Words = NDArray[np.int32]
Order = tuple[int, int, int]
Strides = tuple[int, int, int, int]
Grid = tuple[float, float, float, float]
"""(left, top, step_x, step_y): sample (i, j) is centred on (left + (j + ½) step_x, top + (i + ½) step_y)."""

_WORD_BYTES, _CACHE_LINE = 4, 64
_LEAD_ROWS = 3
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


@piece
def _column_taps(
    pixels: Pixels, left: float, step_x: float, run: int, phases: int
) -> tuple[Words, Words, Floats]:
    """Return the offsets, skips and weights that `_resample_row` takes, for columns dealt into `phases`."""
    _, width, depth = pixels.shape
    row_bytes, columns = width * depth, padded(phases * run)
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
    return offsets, skips, weights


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


@leaf
def _anticipate(pixels: Pixels, row: int, first: int, last: int) -> None:
    """Start to fetch bytes `first` to `last` of a row. A frame is seldom in the cache, nor read in order."""
    start = row * pixels.shape[1] * pixels.shape[2]
    for at in range(start + first, start + last + _CACHE_LINE, _CACHE_LINE):
        prefetch(pixels, at)


@piece
def warp_into(
    pixels: Pixels, order: Order, grid: Grid, rows: int, run: int, phases: int, strides: Strides, out: Floats
) -> None:
    """Sample `rows` × `phases * run` of a grid into `out`, taken as flat: red, green and blue in [0, 1].

    Rows and columns are dealt into `phases`: sample (i, j) is number (i // phases, j // phases) of phase
    (i % phases, j % phases), so that pooling neighbours needs no shuffle. Its colour c goes to
    `strides · (i // phases, i % phases, c, j % phases) + j // phases`. A `run` under LANES is overrun.
    """
    height, width, depth = pixels.shape
    left, top, step_x, step_y = grid
    row_bytes, columns = width * depth, padded(phases * run)
    offsets, skips, weights = _column_taps(pixels, left, step_x, run, phases)
    first_byte, last_byte = offsets[0, 0], offsets[1, phases * run - 1]
    # Where samples lie farther apart than cache lines, most of a row is never read.
    lead = _LEAD_ROWS if last_byte - first_byte < 2 * columns * _CACHE_LINE else 0
    # Two source rows, already resampled across. Close rows of samples share them.
    lines = np.empty(6 * columns + LANES, np.float32)
    store(lines, 6 * columns, splat(0))
    held_first = held_second = fetched = -1
    start = row_phase = 0
    for row in range(-lead, rows):
        if 0 < lead < rows - row:
            upper, lower, _ = _taps(top + (row + lead + 0.5) * step_y, step_y, height)
            for source in (upper, lower):
                if source > fetched:
                    fetched = source
                    _anticipate(pixels, source, first_byte, last_byte)
        if row < 0:
            continue
        upper, lower, weight = _taps(top + (row + 0.5) * step_y, step_y, height)
        is_turned = held_second == upper
        first, second = (lower, upper) if is_turned else (upper, lower)
        for held, source, at in ((held_first, first, 0), (held_second, second, 3 * columns)):
            if held != source:
                _resample_row(pixels, order, source * row_bytes, offsets, skips, weights, lines, at)
        held_first, held_second = first, second
        second_share = 1 - weight if is_turned else weight
        shares = splat((1 - second_share) / 255), splat(second_share / 255)
        for phase in range(phases):
            for block in range(0, run, LANES):
                place = min(block, max(run - LANES, 0))
                at, to = phase * run + place, start + row_phase * strides[1] + phase * strides[3] + place
                for _ in range(3):
                    store(out, to, shares[0] * load(lines, at) + shares[1] * load(lines, at + 3 * columns))
                    at, to = at + columns, to + strides[2]
        row_phase, start = (0, start + strides[0]) if row_phase + 1 == phases else (row_phase + 1, start)


@leaf
def warp(pixels: Pixels, order: Order, grid: Grid, phases: int, out: Floats) -> None:
    """Sample a grid into `out` (rows, 3, columns), whose columns are dealt into `phases` runs.

    Run k holds columns k, k + phases, ..., and is at least LANES long.
    """
    rows, _, columns = out.shape
    strides = phases * 3 * columns, 3 * columns, columns, columns // phases
    warp_into(pixels, order, grid, rows, columns // phases, phases, strides, out)


@piece
def crop(pixels: Pixels, order: Order, box: Doubles, rows: int, columns: int, border: int) -> Floats:
    """Resample `box` (x, y, w, h) to rows × columns, with `border` more samples on every side.

    Returns (rows + 2 border, 3, padded(columns + 2 border)); the surplus columns continue the grid.
    """
    step_x, step_y = box[2] / columns, box[3] / rows
    patch = np.empty((rows + 2 * border, 3, padded(columns + 2 * border)), np.float32)
    grid = box[0] - border * step_x, box[1] - border * step_y, step_x, step_y
    warp(pixels, order, grid, variable(1), patch)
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
