"""The joint method's view of a window: features, colours and visibility of its cells."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fmda._jit import cells as settings
from fmda._jit.cells import CHANNELS, SAMPLES
from fmda._jit.colour import COLOUR_SAMPLES
from fmda._jit.correlate import WEIGHTS_NORM, WINDOW_PEAK
from fmda._jit.model import COLOUR_LEVELS
from reference.warp import crop


class Grid(NamedTuple):
    """Rows × columns of cells around a centre, in pixels."""

    x: float
    y: float
    cell_w: float
    cell_h: float
    rows: int
    columns: int

    @property
    def box(self):
        w, h = self.columns * self.cell_w, self.rows * self.cell_h
        return self.x - w / 2, self.y - h / 2, w, h

    def take(self, flat, *depth):
        """View the start of one of a model's flat arrays as (rows, columns, *depth), in float64."""
        shape = (self.rows, self.columns, *depth)
        return np.ravel(flat)[: np.prod(shape)].reshape(shape).astype(float)


def window_of(model):
    """The window that `search` left in a model."""
    rows, columns = model.rows + 2 * model.margin_y, model.columns + 2 * model.margin_x
    x, y = model.left + columns * model.cell_w / 2, model.top + rows * model.cell_h / 2
    return Grid(x, y, model.cell_w, model.cell_h, rows, columns)


def tensor_of(model, flat):
    """One of a model's tensors, as (rows, columns, CHANNELS)."""
    return Grid(0, 0, 1, 1, model.rows, model.columns).take(flat, CHANNELS)


def bins_of(model):
    """The colours of a model's window, as (rows, columns, COLOURS_PER_CELL)."""
    return window_of(model).take(model.colours.T, len(model.colours)).astype(int)


def samples(image, grid):
    return crop(image.pixels, grid.box, SAMPLES * grid.rows, SAMPLES * grid.columns, 1, image.order)


def cell_features(patch, projection):
    """Features (rows, columns, CHANNELS) of the output of `samples`."""
    dx, dy = patch[1:-1, 2:] - patch[1:-1, :-2], patch[2:, 1:-1] - patch[:-2, 1:-1]
    magnitude = np.hypot(dx, dy)
    strongest = np.take_along_axis(dx + 1j * dy, magnitude.argmax(axis=2)[..., None], axis=2)
    edges = [abs(strongest) * wave(k * np.angle(strongest)) for k in (2, 4) for wave in (np.cos, np.sin)]
    fine = np.concatenate([patch[1:-1, 1:-1], magnitude, dx, dy, *edges], axis=2)
    raw = fine.reshape(len(fine) // SAMPLES, SAMPLES, -1, SAMPLES, CHANNELS).mean(axis=(1, 3))
    around = sliding_window_view(np.pad(raw[..., 3:6].mean(axis=2), 1, "edge"), (3, 3))
    contrast = around.mean(axis=(2, 3))[..., None] + settings.CONTRAST_FLOOR
    grey = raw[..., :3].mean(axis=2, keepdims=True)
    colours = settings.GREY_WEIGHT * grey + settings.CHROMA_WEIGHT * (raw[..., :3] - grey)
    features = np.concatenate([colours, raw[..., 3:] * settings.GRADIENT_WEIGHTS / contrast], axis=2)
    return features @ projection[:-1] + projection[-1]


def colour_bins(patch):
    """Histogram bins (rows, columns, COLOURS_PER_CELL) of the output of `samples`."""
    levels = (patch[:-1, :-1] * (COLOUR_LEVELS - 0.01)).astype(int)
    bins = levels @ (COLOUR_LEVELS**2, COLOUR_LEVELS, 1)
    return np.stack([bins[i::SAMPLES, j::SAMPLES] for i, j in COLOUR_SAMPLES], axis=2)


def visibility(image, grid, covers):
    """Each cell's share in the frame, times its share outside each of the covers (x1, y1, x2, y2)."""
    lefts = grid.box[0] + grid.cell_w * np.arange(grid.columns)
    tops = grid.box[1] + grid.cell_h * np.arange(grid.rows)

    def share_in(x1, y1, x2, y2):
        across = np.clip(lefts + grid.cell_w, x1, x2) - np.clip(lefts, x1, x2)
        down = np.clip(tops + grid.cell_h, y1, y2) - np.clip(tops, y1, y2)
        return np.outer(down / grid.cell_h, across / grid.cell_w)

    visible = share_in(0, 0, image.pixels.shape[1], image.pixels.shape[0])
    for cover in covers:
        visible *= 1 - share_in(*cover)
    return visible


def correlate(window, weights):
    """The inner product of `weights` with every part of `window` of its shape."""
    out = np.empty(np.subtract(window.shape[:2], weights.shape[:2]) + 1)
    for y, x in np.ndindex(out.shape):
        out[y, x] = (window[y : y + weights.shape[0], x : x + weights.shape[1]] * weights).sum()
    return out


def rounded_correlate(window, weights):
    """As `correlate`, with both rounded to the steps of 16-bit integers."""
    units = abs(window).max() / WINDOW_PEAK, (np.linalg.norm(weights) or 1) / WEIGHTS_NORM
    return correlate(*(np.rint(x / unit) * unit for x, unit in zip((window, weights), units, strict=True)))
