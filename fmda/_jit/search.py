"""Look for each target in its window, and report the best few places."""

import numpy as np
from numba import prange

from fmda._jit.cells import describe_cells, sample_cells
from fmda._jit.claims import NONE_LEFT, claim, new_claims
from fmda._jit.colour import look_up_colours, name_colours
from fmda._jit.correlate import correlate, inner_product, round_weights, round_window
from fmda._jit.cover import is_in_plain_view, new_plane, visibility
from fmda._jit.model import NO_PEAK, PEAKS, Record, Records
from fmda._jit.policy import kernel, leaf, piece, variable
from fmda._jit.simd import LANES, load, splat, store
from fmda._jit.warp import Doubles, Floats, Order, Pixels, padded

MOST_COLOUR = 1.15
# A hidden cell counts this much less. Depth order can be wrong, so it is not ignored.
HIDDEN_DISCOUNT = 0.3


@piece
def _grid_mean(plane: Floats, model: Record, first_row: int, last_row: int, out: Floats) -> None:
    """Add to `out`, at every shift, the centre-weighted mean of `plane` under these rows of the grid."""
    shifts_y, wide = out.shape
    across = np.empty((len(plane), wide), np.float32)
    weights = np.empty(max(model.rows, model.columns), np.float32)
    for k in range(model.columns):
        weights[k] = 2 * np.sin(np.pi * (k + 0.5) / model.columns) ** 2 / model.columns
    for row in range(first_row, last_row + shifts_y - 1):
        for x in range(0, wide, LANES):
            summed = splat(0)
            for k in range(model.columns):
                summed += splat(weights[k]) * load(plane, row * plane.shape[1] + x + k)
            store(across, row * wide + x, summed)
    for k in range(first_row, last_row):
        weights[k] = np.sin(np.pi * (k + 0.5) / model.rows) * np.sin(np.pi / 2 / model.rows)
    for at in range(0, shifts_y * wide, LANES):
        summed = load(out, at)
        for k in range(first_row, last_row):
            summed += splat(weights[k]) * load(across, at + k * wide)
        store(out, at, summed)


@piece
def _fade(model: Record, visible: Floats, upper: Floats, lower: Floats) -> Floats:
    """Discount the hidden cells of two planes, and of a copy of the window, which is returned."""
    rows, columns = len(visible), visible.shape[1] - LANES
    window = np.empty(rows * columns * LANES, np.float32)
    for row in range(rows):
        for column in range(columns):
            gain = np.float32(1 - HIDDEN_DISCOUNT) + np.float32(HIDDEN_DISCOUNT) * visible[row, column]
            at = (row * columns + column) * LANES
            store(window, at, load(model.window, at) * splat(gain))
            upper[row, column] *= gain
            lower[row, column] *= gain
    return window


@piece
def _cues(pixels: Pixels, model: Record, covers: Doubles) -> tuple[Floats, Floats, Floats]:
    """Return, at every shift in the window, the response, the colour likelihood and the visible share."""
    shifts_y, shifts_x = 2 * model.margin_y + 1, 2 * model.margin_x + 1
    rows, columns = model.rows + shifts_y - 1, model.columns + shifts_x - 1
    upper, lower, window = new_plane(model), new_plane(model), model.window[:]
    look_up_colours(model, rows, columns, upper, lower)
    colour = np.zeros((shifts_y, padded(shifts_x)), np.float32)
    share = np.zeros((shifts_y, padded(shifts_x)), np.float32)
    top, middle = variable(0), model.rows // 2
    if is_in_plain_view(pixels, model, covers):
        for at in range(0, share.size, LANES):
            store(share, at, splat(1))
    else:
        visible = visibility(pixels, model, covers)
        window = _fade(model, visible, upper, lower)
        _grid_mean(visible, model, top, model.rows, share)
    _grid_mean(upper, model, top, middle, colour)
    _grid_mean(lower, model, middle, model.rows, colour)
    rounded = round_window(window, rows * columns), round_weights(model.weights[:], model.rows, model.columns)
    response = correlate(*rounded, model.rows, model.columns, shifts_y, shifts_x)
    for y in range(shifts_y):
        for x in range(shifts_x):
            # Give back half of what the discount took.
            repaid = 1 / (1 - HIDDEN_DISCOUNT / 2 * (1 - share[y, x]))
            response[y, x] *= repaid
            colour[y, x] *= repaid
    return response, colour, share


@leaf
def _vertex(before: float, here: float, after: float) -> float:
    """Return the offset of the top of the parabola through three values, within half a step."""
    bend = 2 * here - before - after
    return min(max(0.5 * (after - before) / bend, -0.5), 0.5) if bend > 1e-6 else 0.0


@leaf
def _is_summit(fit: Floats, y: int, x: int) -> bool:
    for i in range(y - 1, y + 2):
        for j in range(x - 1, x + 2):
            if fit[i, j] > fit[y, x]:
                return False
    return True


@leaf
def _relief(response: Floats, y: int, x: int) -> float:
    """Return how far the response stands above its mean three shifts to each side."""
    last_y, last_x = response.shape[0] - 1, response.shape[1] - 1
    sides = response[y, max(x - 3, 0)] + response[y, min(x + 3, last_x)]
    return response[y, x] - (sides + response[max(y - 3, 0), x] + response[min(y + 3, last_y), x]) / 4


@piece
def _search_window(
    pixels: Pixels, order: Order, model: Record, job: Record, covers: Doubles, peaks: Records
) -> None:
    """Search with the margins that the model has been given."""
    rows, columns = model.rows + 2 * model.margin_y, model.columns + 2 * model.margin_x
    model.cell_w, model.cell_h = job.cell_w, job.cell_h
    model.left, model.top = job.x - columns * job.cell_w / 2, job.y - rows * job.cell_h / 2
    patch = sample_cells(pixels, order, model.left, model.top, job.cell_w, job.cell_h, rows, columns)
    describe_cells(patch, rows, columns, model.projection[:], model.window[:])
    name_colours(patch, rows, columns, model)
    response, colour, share = _cues(pixels, model, covers)
    shifts_y, shifts_x = response.shape
    fit = np.empty((shifts_y, shifts_x), np.float32)
    for y in range(shifts_y):
        for x in range(shifts_x):
            hue = min(colour[y, x] / job.usual_colour, MOST_COLOUR) - 1
            fit[y, x] = response[y, x] / job.usual_response + job.colour_weight * hue
    parts = np.empty(PEAKS, np.int64)
    for k in range(PEAKS):
        peaks[k].score, parts[k] = NO_PEAK, 0
    for y in range(1, shifts_y - 1):
        for x in range(1, shifts_x - 1):
            if not _is_summit(fit, y, x):
                continue
            at_x = (
                job.x + (x - model.margin_x + _vertex(fit[y, x - 1], fit[y, x], fit[y, x + 1])) * job.cell_w
            )
            at_y = (
                job.y + (y - model.margin_y + _vertex(fit[y - 1, x], fit[y, x], fit[y + 1, x])) * job.cell_h
            )
            surprise = (at_x - job.prior_x) ** 2 / job.spread_x + (at_y - job.prior_y) ** 2 / job.spread_y
            score = fit[y, x] - job.prior_weight * np.log(1 + surprise)
            worst = 0
            for k in range(PEAKS):
                worst = k if peaks[k].score < peaks[worst].score else worst
            if score > peaks[worst].score:
                peak, parts[worst] = peaks[worst], (y * columns + x) * LANES
                peak.score, peak.x, peak.y, peak.fit = score, at_x, at_y, fit[y, x]
                peak.response, peak.colour, peak.visible = response[y, x], colour[y, x], share[y, x]
                peak.relief = _relief(response, y, x)
    window, first = model.window[:], model.first_weights[:]
    for k in range(PEAKS):
        peaks[k].first_response = inner_product(window, parts[k], columns, first, model.rows, model.columns)


@piece
def _search_one(
    pixels: Pixels, order: Order, model: Record, job: Record, covers: Doubles, peaks: Records
) -> None:
    if job.glance > 0:
        model.margin_x = model.margin_y = job.glance
        _search_window(pixels, order, model, job, covers, peaks)
        is_enough = False
        for k in range(PEAKS):
            if peaks[k].fit <= job.ample_fit:
                peaks[k].score = NO_PEAK
            is_enough |= peaks[k].score > NO_PEAK
        if is_enough:
            return
    model.margin_x, model.margin_y = job.margin_x, job.margin_y
    _search_window(pixels, order, model, job, covers, peaks)


@kernel
def search(
    pixels: Pixels, order: Order, models: Records, jobs: Records, covers: Doubles, peaks: Records
) -> None:
    """Run each SEARCH_JOB, leaving its window in its model.

    `peaks` is (jobs, PEAKS), in no order; a missing peak has the score NO_PEAK.
    """
    claims = new_claims(len(jobs))
    for first in prange(len(jobs)):
        index = claim(claims, variable(first))
        while index != NONE_LEFT:
            job = jobs[index]
            in_front = covers[job.first_cover : job.last_cover]
            _search_one(pixels, order, models[job.slot], job, in_front, peaks[index])
            index = claim(claims, index)
