"""What the joint method learns from a model's window, and what it measures of the box."""

import numpy as np

from fmda._jit import colour, training
from fmda._jit.cells import CHANNELS
from fmda._jit.model import COLOURS, COLOURS_PER_CELL, MEMORY_MARGIN_X, MEMORY_MARGIN_Y
from fmda._jit.size import SIZE_STEP
from reference.cells import Grid, bins_of, cell_features, rounded_correlate, samples, tensor_of, window_of


def memory_of(model, slot):
    grid = Grid(0, 0, 1, 1, model.rows + 2 * MEMORY_MARGIN_Y, model.columns + 2 * MEMORY_MARGIN_X)
    return grid.take(model.memory[slot], CHANNELS)


def remembered(model, job, visible):
    """The part of the window that is stored for training, and its label."""
    window = window_of(model)
    x = model.margin_x + (job.x - window.x) / window.cell_w
    y = model.margin_y + (job.y - window.y) / window.cell_h
    rows, columns, _ = memory_of(model, 0).shape
    left = np.clip(round(x) - MEMORY_MARGIN_X, 0, window.columns - columns)
    top = np.clip(round(y) - MEMORY_MARGIN_Y, 0, window.rows - rows)
    gain = training.HIDDEN_TRACE + (1 - training.HIDDEN_TRACE) * visible
    faded = window.take(model.window, CHANNELS) * gain[..., None]
    return faded[top : top + rows, left : left + columns], (x - left, y - top, job.label)


def _residuals(model, slot, weights):
    """Each shift's weight in the loss, and its error."""
    x, y, height = model.labels[slot].astype(float)
    response = rounded_correlate(memory_of(model, slot), weights)
    down, across = np.indices(response.shape)
    exponent = ((across - x) ** 2 + (down - y) ** 2) / (2 * training.PEAK_WIDTH**2)
    wanted = np.exp(-exponent) * (exponent < training.PEAK_CUTOFF)
    return (1 + training.PEAK_EMPHASIS * wanted) * ((wanted > 0) | (response > 0)), response - height * wanted


def _taper(model):
    return model.taper[: model.rows * model.columns].reshape(model.rows, model.columns, 1).astype(float)


def _stiffness(model, slots):
    return training.RIDGE * model.rows * model.columns * len(slots) / _taper(model)


def loss(model, slots, weights):
    residuals = [_residuals(model, slot, weights) for slot in slots]
    squares = sum((emphasis * error**2).sum() for emphasis, error in residuals)
    return (squares + (_stiffness(model, slots) * weights**2).sum()) / 2


def descended(model, slots, weights, rate):
    """The weights after a step along the tapered gradient, with the set of counted shifts held fixed."""
    residuals = [(memory_of(model, slot), *_residuals(model, slot, weights)) for slot in slots]
    gradient = _stiffness(model, slots) * weights
    for window, emphasis, error in residuals:
        for y, x in np.argwhere(emphasis):
            gradient += emphasis[y, x] * error[y, x] * window[y : y + model.rows, x : x + model.columns]
    direction = _taper(model) * gradient
    bend = (_stiffness(model, slots) * direction**2).sum()
    bend += sum(
        (emphasis * rounded_correlate(window, direction) ** 2).sum() for window, emphasis, _ in residuals
    )
    return weights - rate * (gradient * direction).sum() / bend * direction


def _box_positions(model, job):
    """Each cell's centre, across and down, where the job's box runs from -1 to 1."""
    window = window_of(model)
    down, across = np.indices((window.rows, window.columns)) + 0.5
    x, y = model.left + across * model.cell_w, model.top + down * model.cell_h
    return (x - job.x) / (job.w / 2), (y - job.y) / (job.h / 2)


def learned_colours(model, job, visible):
    """The histograms and likelihoods after learning."""
    across, down = _box_positions(model, job)
    core = abs(across) < max(colour.CORE_WIDTH, 1.01 * model.cell_w / job.w)
    core &= abs(down) < max(colour.CORE_HEIGHT, 1.01 * model.cell_h / job.h)
    outside = ~core & (np.maximum(abs(across), abs(down)) > 1)
    regions = core * (down <= 0) * visible, core * (down > 0) * visible, outside
    bins = bins_of(model).ravel()
    counts = np.array([np.bincount(bins, region.repeat(COLOURS_PER_CELL), COLOURS) for region in regions])
    rates = np.minimum(job.colour_rate * np.array([[1], [1], [colour.SURROUNDINGS_PACE]]), 1)
    histograms = (1 - rates) * model.histograms + rates * counts / (counts.sum(axis=1, keepdims=True) + 1e-6)
    halves = (1 - colour.OTHER_HALF_SHARE) * histograms[:2] + colour.OTHER_HALF_SHARE * histograms[1::-1]
    return histograms, (halves / (halves + histograms[2] + colour.UNSEEN_COLOUR)).T


def size_change(image, model, job, axis):
    """The stretch of the long (axis 0) or short side (axis 1), its match, and two new templates."""
    crops = []
    vertical = model.rows < model.columns if axis else model.rows >= model.columns
    for stretch in (SIZE_STEP, 1 / SIZE_STEP):
        cell = (model.cell_w, model.cell_h * stretch) if vertical else (model.cell_w * stretch, model.cell_h)
        patch = samples(image, Grid(job.x, job.y, *cell, model.rows, model.columns))
        crops.append(cell_features(patch, model.projection))
    more, less = new = np.array([crop / np.linalg.norm(crop) for crop in crops])
    was_more, was_less = old = np.array(
        [tensor_of(model, model.size_templates[2 * axis + k]) for k in (0, 1)]
    )
    lean, bend = np.vdot(was_less, more) - np.vdot(was_more, less), np.vdot(was_more - was_less, more - less)
    match = max(bend, 0) / (np.linalg.norm(was_more - was_less) * np.linalg.norm(more - less) + 1e-6)
    return (lean / (max(bend, 0) + 1e-4), match), old + job.size_rate * (new - old)
