"""The joint method's search, from the features and colours that are in a model's window."""

import numpy as np

from fmda._jit.cells import CHANNELS
from fmda._jit.model import PEAK
from fmda._jit.search import HIDDEN_DISCOUNT, MOST_COLOUR
from reference.cells import bins_of, correlate, rounded_correlate, tensor_of, window_of


def colour_likelihoods(model):
    """How well each cell suits the upper and the lower half of the target, as (rows, columns, 2)."""
    return model.likelihoods[bins_of(model)].mean(axis=2, dtype=float)


def cues(model, visible):
    """Maps over all shifts, named as in PEAK."""
    features = window_of(model).take(model.window, CHANNELS)
    down, across = (np.sin(np.pi * (np.arange(n) + 0.5) / n) for n in (model.rows, model.columns))
    centred = np.outer(down, across**2) / np.outer(down, across**2).sum()
    is_upper = np.arange(model.rows)[:, None] < model.rows // 2
    halves = np.stack([centred * is_upper, centred * ~is_upper], axis=2)
    gain = 1 - HIDDEN_DISCOUNT * (1 - visible[..., None])
    share = correlate(visible, centred)
    repaid = 1 / (1 - HIDDEN_DISCOUNT / 2 * (1 - share))
    response = repaid * rounded_correlate(gain * features, tensor_of(model, model.weights))
    wide = np.pad(response, 3, "edge")
    return {
        "response": response,
        "colour": repaid * correlate(gain * colour_likelihoods(model), halves),
        "visible": share,
        "first_response": correlate(features, tensor_of(model, model.first_weights)),
        "relief": response - (wide[:-6, 3:-3] + wide[6:, 3:-3] + wide[3:-3, :-6] + wide[3:-3, 6:]) / 4,
    }


def _vertex(three):
    bend, slope, _ = np.polyfit((-1, 0, 1), three, 2)
    return np.clip(-slope / (2 * bend), -0.5, 0.5) if bend < -5e-7 else 0.0


def summits(maps, job, prominence=0.0):
    """Every place whose fit is `prominence` above its eight neighbours', as rows like PEAK, best first."""
    hue = np.minimum(maps["colour"] / job.usual_colour, MOST_COLOUR) - 1
    fit = maps["response"] / job.usual_response + job.colour_weight * hue
    found, (margin_y, margin_x) = [], np.array(fit.shape) // 2
    for y in range(1, 2 * margin_y):
        for x in range(1, 2 * margin_x):
            near = fit[y - 1 : y + 2, x - 1 : x + 2]
            if fit[y, x] >= np.delete(near, 4).max() + prominence:
                peak = {name: values[y, x] for name, values in maps.items()} | {"fit": fit[y, x]}
                peak["x"] = job.x + (x - margin_x + _vertex(near[1])) * job.cell_w
                peak["y"] = job.y + (y - margin_y + _vertex(near[:, 1])) * job.cell_h
                surprise = (peak["x"] - job.prior_x) ** 2 / job.spread_x
                surprise += (peak["y"] - job.prior_y) ** 2 / job.spread_y
                peak["score"] = fit[y, x] - job.prior_weight * np.log1p(surprise)
                found.append([peak[name] for name in PEAK.names])
    return np.reshape(sorted(found, reverse=True), (-1, len(PEAK.names)))
