"""Train a target's discriminant tensor on the windows in its memory.

The loss is weighted least squares toward a Gaussian peak on the target, where background shifts count
only while they score above zero, plus a ridge that is stiffer toward the border of the grid.
"""

import numpy as np

from fmda._jit.correlate import Indices, Rounded, add_parts, correlate, respond, round_weights, round_window
from fmda._jit.model import MEMORY_MARGIN_X, MEMORY_MARGIN_Y, Record
from fmda._jit.policy import leaf, piece, variable
from fmda._jit.simd import LANES, load, splat, store, total
from fmda._jit.warp import Floats

SHIFTS_X, SHIFTS_Y = 2 * MEMORY_MARGIN_X + 1, 2 * MEMORY_MARGIN_Y + 1
PEAK_WIDTH = 1.1  # cells
PEAK_CUTOFF = 3.5  # in the Gaussian's exponent
PEAK_EMPHASIS = 3.6
RIDGE = 0.045  # for each cell and window
# What is left of a wholly hidden cell. It is not zero, because the cover is only a box.
HIDDEN_TRACE = 0.45


@leaf
def remember(model: Record, job: Record, visible: Floats) -> None:
    """Copy the surroundings of the job's box from the window into a memory slot, fading hidden cells."""
    x = (job.x - model.left) / model.cell_w - model.columns / 2
    y = (job.y - model.top) / model.cell_h - model.rows / 2
    first_x = int(min(max(x + 0.5 - MEMORY_MARGIN_X, 0.0), 2.0 * (model.margin_x - MEMORY_MARGIN_X)))
    first_y = int(min(max(y + 0.5 - MEMORY_MARGIN_Y, 0.0), 2.0 * (model.margin_y - MEMORY_MARGIN_Y)))
    stride, columns = model.columns + 2 * model.margin_x, model.columns + SHIFTS_X - 1
    memory, label = model.memory[job.memory_slot], model.labels[job.memory_slot]
    for row in range(model.rows + SHIFTS_Y - 1):
        for column in range(columns):
            gain = splat(HIDDEN_TRACE + (1 - HIDDEN_TRACE) * visible[first_y + row, first_x + column])
            cell = load(model.window, ((first_y + row) * stride + first_x + column) * LANES)
            store(memory, (row * columns + column) * LANES, cell * gain)
    label[0], label[1], label[2] = x - first_x, y - first_y, job.label


@leaf
def _residuals(
    response: Floats, label: Floats, stride: int, parts: Indices, emphasis: Floats, errors: Floats
) -> int:
    """List the shifts that have a loss, with their weights and weighted errors; return how many."""
    count = 0
    for y in range(SHIFTS_Y):
        for x in range(SHIFTS_X):
            exponent = ((x - label[0]) ** 2 + (y - label[1]) ** 2) / (2 * PEAK_WIDTH**2)
            wanted = np.exp(-exponent) if exponent < PEAK_CUTOFF else 0.0
            parts[count] = (y * stride + x) * LANES
            emphasis[count] = 1 + PEAK_EMPHASIS * wanted
            errors[count] = emphasis[count] * (response[y, x] - wanted * label[2])
            count += (wanted > 0) | (response[y, x] > 0)
    return count


@piece
def _descend(model: Record, slots: Indices, windows: tuple[Rounded, Rounded], rate: float) -> None:
    """Go `rate` of the way to the least loss on these memory slots, along the tapered gradient."""
    rows, columns, weights = model.rows, model.columns, model.weights[:]
    cells, stride = rows * columns, columns + SHIFTS_X - 1
    direction = np.zeros(cells * LANES, np.float32)
    parts = np.empty((len(slots), SHIFTS_X * SHIFTS_Y), np.int64)
    emphasis = np.empty((len(slots), SHIFTS_X * SHIFTS_Y), np.float32)
    errors = np.empty(SHIFTS_X * SHIFTS_Y, np.float32)
    counts = np.zeros(len(slots), np.int64)
    rounded = round_weights(weights, rows, columns)
    for n in range(len(slots)):
        window = model.memory[slots[n]]
        response = correlate(windows[n], rounded, rows, columns, variable(SHIFTS_Y), variable(SHIFTS_X))
        counts[n] = _residuals(response, model.labels[slots[n]], stride, parts[n], emphasis[n], errors)
        add_parts(window, stride, rows, columns, parts[n, : counts[n]], errors, direction)
    ridge = RIDGE * cells * len(slots)
    slope, bend = 0.0, 1e-20
    for cell in range(cells):
        taper, at = model.taper[cell], cell * LANES
        gradient = load(direction, at) + splat(ridge / taper) * load(weights, at)
        store(direction, at, gradient * splat(taper))
        steepness = taper * total(gradient * gradient)
        slope, bend = slope + steepness, bend + ridge * steepness
    rounded = round_weights(direction, rows, columns)
    for n in range(len(slots)):
        respond(windows[n], stride, rounded, rows, columns, parts[n, : counts[n]], errors)
        for k in range(counts[n]):
            bend += emphasis[n, k] * errors[k] ** 2
    length = splat(rate * slope / bend)
    for at in range(0, cells * LANES, LANES):
        store(weights, at, load(weights, at) - length * load(direction, at))


@piece
def train(model: Record, job: Record) -> None:
    """Take the job's steps on the window in its memory slot and, if it names one, the rehearsed one."""
    count = (model.rows + SHIFTS_Y - 1) * (model.columns + SHIFTS_X - 1)
    slots = np.empty(1 + (job.rehearsed >= 0), np.int64)
    slots[-1] = job.rehearsed
    slots[0] = job.memory_slot
    windows = round_window(model.memory[slots[0]], count), round_window(model.memory[slots[-1]], count)
    for _ in range(job.steps):
        _descend(model, slots, windows, job.learning_rate)
