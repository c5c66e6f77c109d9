"""The colour cue: histograms of a target and its surroundings, and where in a window its colours are."""

import numpy as np

from fmda._jit.cells import SAMPLES, sample_offset
from fmda._jit.model import COLOUR_LEVELS, COLOURS, COLOURS_PER_CELL, Record
from fmda._jit.policy import leaf, piece
from fmda._jit.simd import LANES, floor, load, splat, store_shorts
from fmda._jit.warp import Floats

# Four of a cell's nine samples, as (row, column): the middle of each side.
COLOUR_SAMPLES = ((1, 2), (2, 1), (2, 3), (3, 2))
# The part of the box, as shares of its width and height, that is taken to show the target.
CORE_WIDTH, CORE_HEIGHT = 0.77, 0.84
OTHER_HALF_SHARE = 0.3
SURROUNDINGS_PACE = 1.7
UNSEEN_COLOUR = 1e-4


@leaf
def name_colours(patch: Floats, rows: int, columns: int, model: Record) -> None:
    """Set the model's `colours` to histogram bins of samples in each cell of `patch`."""
    plane, bins = patch.shape[2], model.colours[:]
    for k in range(COLOURS_PER_CELL):
        i, j = COLOUR_SAMPLES[k]
        start = sample_offset(i, j, columns + 1, plane)
        for row in range(rows):
            for column in range(0, columns, LANES):
                at, named = start + row * (columns + 1) + column, splat(0)
                for colour in range(3):
                    level = floor(load(patch, at + colour * SAMPLES**2 * plane) * splat(COLOUR_LEVELS - 0.01))
                    named = named * splat(COLOUR_LEVELS) + level
                store_shorts(bins, k * bins.shape[1] + row * columns + column, named)


@leaf
def look_up_colours(model: Record, rows: int, columns: int, upper: Floats, lower: Floats) -> None:
    """Fill planes with how well each cell's colours suit the upper and the lower half of the target."""
    likelihoods, colours = model.likelihoods, model.colours
    for row in range(rows):
        for column in range(columns):
            cell = np.uint64(row * columns + column)
            above = below = np.float32(0)
            for k in range(COLOURS_PER_CELL):
                colour = np.uint16(colours[k, cell])
                above += likelihoods[colour, 0]
                below += likelihoods[colour, 1]
            upper[row, column] = above / np.float32(COLOURS_PER_CELL)
            lower[row, column] = below / np.float32(COLOURS_PER_CELL)


@leaf
def _box_position(model: Record, job: Record, row: int, column: int) -> tuple[float, float]:
    """Return a cell's centre in coordinates that run from -1 to 1 across and down the job's box."""
    across = (model.left + (column + 0.5) * model.cell_w - job.x) * (2 / job.w)
    return across, (model.top + (row + 0.5) * model.cell_h - job.y) * (2 / job.h)


@piece
def learn_colours(model: Record, job: Record, visible: Floats) -> None:
    """Blend the colours of the window, in and around the job's box, into the model's histograms."""
    rows, columns = model.rows + 2 * model.margin_y, model.columns + 2 * model.margin_x
    counts = np.zeros((3, COLOURS), np.float32)
    totals = np.zeros(3)
    for row in range(rows):
        for column in range(columns):
            across, down = _box_position(model, job, row, column)
            # A box smaller than a cell still owns the cell that it is in.
            in_core = abs(across) < max(CORE_WIDTH, 1.01 * model.cell_w / job.w)
            if in_core and abs(down) < max(CORE_HEIGHT, 1.01 * model.cell_h / job.h):
                region, weight = int(down > 0), visible[row, column]
            else:
                region, weight = 2, np.float32(max(abs(across), abs(down)) > 1)
            for k in range(COLOURS_PER_CELL):
                counts[region, model.colours[k, row * columns + column]] += weight
            totals[region] += COLOURS_PER_CELL * weight
    for region in range(3):
        rate = min(job.colour_rate * (SURROUNDINGS_PACE if region == 2 else 1), 1.0)
        keep, gain = np.float32(1 - rate), np.float32(rate / (totals[region] + 1e-6))
        histogram, counted = model.histograms[region], counts[region]
        for colour in range(COLOURS):
            # The constant keeps colours that fade away from becoming denormal, and slow.
            histogram[colour] = keep * histogram[colour] + gain * counted[colour] + np.float32(1e-12)
    for colour in range(COLOURS):
        upper, lower = model.histograms[0, colour], model.histograms[1, colour]
        around = model.histograms[2, colour] + np.float32(UNSEEN_COLOUR)
        lent = np.float32(OTHER_HALF_SHARE) * (lower - upper)
        model.likelihoods[colour, 0] = (upper + lent) / (upper + lent + around)
        model.likelihoods[colour, 1] = (lower - lent) / (lower - lent + around)
