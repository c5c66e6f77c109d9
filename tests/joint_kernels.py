"""Frames, models and jobs for calling the joint method's kernels directly."""

import numba
import numpy as np
import pytest
import scipy.ndimage
from numpy.lib.recfunctions import structured_to_unstructured

from fmda._jit import model as layout
from fmda._jit.adapt import adapt
from fmda._jit.cells import CHANNELS
from fmda._jit.search import search
from fmda.image import as_image

HEIGHT, WIDTH = 150, 200
GRIDS = [
    (round(layout.GRID_CELLS / columns), columns)
    for columns in range(layout.SHORTEST_SIDE, layout.LONGEST_SIDE + 1)
]
TALLEST, USUAL, WIDEST = GRIDS[0], GRIDS[4], GRIDS[-1]
FULLEST = max(GRIDS, key=np.prod)
WIDEST_MARGINS = {"margin_x": layout.WIDEST_MARGIN, "margin_y": layout.WIDEST_MARGIN}
COVERS = [(70.2, 61.7, 98.4, 120.3), (91.5, -20.0, 140.8, 70.9)]

# Uncompiled, one call takes seconds, so only each kernel's first case runs then.
compiled_only = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="too slow uncompiled")


def cases(names):
    first, *others = names
    return [first, *(pytest.param(name, marks=compiled_only) for name in others)]


def texture(seed=0, depth=3, shape=(HEIGHT, WIDTH), blur=2.0):
    """Smooth uint8 noise of shape (*shape, depth)."""
    noise = np.random.default_rng(seed).standard_normal((*shape, depth))
    smooth = scipy.ndimage.gaussian_filter(noise, (blur, blur, 0))
    return np.clip(128 + 55 * smooth / smooth.std(), 0, 255).astype(np.uint8)


def picture(seed=0, depth=3, channel_order="rgb"):
    return as_image(texture(seed, depth), channel_order)


def random_models(*grids, seed=0):
    """One model a grid, as if it had learned something. Fields are attributes, as kernels see them."""
    random = np.random.default_rng(seed)
    models = np.zeros(len(grids), layout.MODEL).view(np.recarray)
    models.rows, models.columns = np.transpose(grids)
    spreads = {
        "projection": 0.25,
        "weights": 0.01,
        "first_weights": 0.01,
        "memory": 0.3,
        "size_templates": 0.02,
    }
    for name, spread in spreads.items():
        models[name] = random.normal(0, spread, models[name].shape)
    models.taper = random.uniform(0.05, 1, models.taper.shape)
    models.labels = random.uniform(0.5, 1, models.labels.shape) * (9, 8, 1)
    models.histograms = random.dirichlet(np.ones(layout.COLOURS), (len(grids), 3))
    models.likelihoods = random.random(models.likelihoods.shape)
    return models


def blank_models(*grids):
    """Models that have learned nothing, and whose projection only centres the colours."""
    models = np.zeros(len(grids), layout.MODEL).view(np.recarray)
    models.rows, models.columns = np.transpose(grids)
    models.projection, models.taper = np.eye(CHANNELS + 1, CHANNELS), 1
    models.projection[:, -1, :6] = -0.4
    return models


def _records(dtype, defaults, changes):
    jobs = np.zeros(len(changes), dtype).view(np.recarray)
    for index, change in enumerate(changes):
        for name, value in (defaults | {"slot": index} | change).items():
            jobs[name][index] = value
    return jobs


def search_jobs(*changes):
    """One job for each dictionary of changes. Job k uses model k unless it says otherwise."""
    window = {"margin_x": layout.MEMORY_MARGIN_X, "margin_y": layout.MEMORY_MARGIN_Y}
    window |= {"x": 101.37, "y": 74.11, "cell_w": 3.13, "cell_h": 2.91}
    prior = {"prior_x": 97.0, "prior_y": 79.0, "spread_x": 300.0, "spread_y": 200.0, "prior_weight": 0.1}
    cues = {"usual_response": 0.7, "usual_colour": 0.44, "colour_weight": 0.5}
    return _records(layout.SEARCH_JOB, window | prior | cues, changes)


def adapt_jobs(*changes):
    """As `search_jobs`. By default a job does nothing."""
    box = {"x": 101.37, "y": 74.11, "w": 23.3, "h": 41.9, "label": 1.0, "learning_rate": 0.6}
    return _records(layout.ADAPT_JOB, box | {"rehearsed": -1}, changes)


def _arguments(image, models, jobs, covers):
    return *image, models, jobs, np.array(covers, float).reshape(-1, 4)


def searched(image, models, jobs, covers=(), threads=1):
    """Run `search`, and return its peaks as (jobs, PEAKS, fields)."""
    peaks = np.zeros((len(jobs), layout.PEAKS), layout.PEAK)
    search(*_arguments(image, models, jobs, covers), peaks, threads=threads)
    return structured_to_unstructured(peaks)


def adapted(image, models, jobs, covers=(), threads=1):
    """Run `adapt`, and return its shapes as (jobs, fields)."""
    shapes = np.ones(len(jobs), layout.SHAPE)
    adapt(*_arguments(image, models, jobs, covers), shapes, threads=threads)
    return structured_to_unstructured(shapes)


def assert_cells_close(actual, expected, atol):
    """Compare (rows, columns, depth), but for the few cells where rounding breaks a tie another way."""
    differing = (np.abs(actual - expected) > atol).any(axis=2)
    assert differing.sum() <= 1 + differing.size // 300, np.argwhere(differing)
