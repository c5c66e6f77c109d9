"""The records that the joint method's kernels read and write: one model a target, one job a call."""

from typing import Any

import numpy as np

from fmda._jit.cells import CHANNELS
from fmda._jit.simd import LANES

Record = Any
Records = Any

# A target's grid covers its padded box.
GRID_CELLS = 150
SHORTEST_SIDE, LONGEST_SIDE = 5, 30
MOST_CELLS = 176

# Margins are in cells, on each side of the grid.
WIDEST_MARGIN = 16
MEMORY_MARGIN_X, MEMORY_MARGIN_Y = 8, 7
MOST_WINDOW_CELLS = (LONGEST_SIDE + 2 * WIDEST_MARGIN) * (SHORTEST_SIDE + 2 * WIDEST_MARGIN)
MOST_MEMORY_CELLS = (LONGEST_SIDE + 2 * MEMORY_MARGIN_Y) * (SHORTEST_SIDE + 2 * MEMORY_MARGIN_X)
MEMORY_SLOTS = 16
# The window of a frame that is trained on but not kept.
PASSING_SLOT = MEMORY_SLOTS - 1

COLOUR_LEVELS = 16
COLOURS = COLOUR_LEVELS**3
COLOURS_PER_CELL = 4
PEAKS = 4


def record(whole: str = "", real: str = "", **arrays: Any) -> np.dtype[Any]:
    """Lay out named integers, reals and arrays. Arrays start on cache lines, as vector loads like."""
    formats = dict.fromkeys(whole.split(), "i8") | dict.fromkeys(real.split(), "f8") | arrays
    offsets, size = [], 0
    for name, kind in formats.items():
        size += -size % 64 if name in arrays else 0
        offsets.append(size)
        size += np.dtype(kind).itemsize
    size += -size % 64 if arrays else 0
    fields = {"names": list(formats), "formats": list(formats.values()), "offsets": offsets, "itemsize": size}
    # As `numpy.record`, so that uncompiled code can read fields as attributes too.
    return np.dtype((np.record, fields))


LEARNED = {
    "projection": ("f4", (CHANNELS + 1, CHANNELS)),
    # The discriminant tensor; its copy from the first frame.
    "weights": ("f4", (MOST_CELLS * CHANNELS,)),
    "first_weights": ("f4", (MOST_CELLS * CHANNELS,)),
    # Running means of the box stretched and squeezed along its long side, then along its short one.
    "size_templates": ("f4", (4, MOST_CELLS * CHANNELS)),
    # Colour histograms of the box's upper and lower half and of its surroundings, and from them how
    # likely each colour is to belong to each half.
    "histograms": ("f4", (3, COLOURS)),
    "likelihoods": ("f4", (COLOURS, 2)),
    # Windows to train on, and for each the target's place (x, y) in shifts and the response wanted there.
    # They come last, so that those not yet stored need never be touched.
    "labels": ("f4", (MEMORY_SLOTS, 3)),
    "memory": ("f4", (MEMORY_SLOTS, MOST_MEMORY_CELLS * CHANNELS)),
}

MODEL = record(
    "rows columns margin_x margin_y",
    "left top cell_w cell_h",
    # How freely each cell of the discriminant may grow.
    taper=("f4", (MOST_CELLS,)),
    # The latest search window, which learning reuses: its features and colours.
    window=("f4", (MOST_WINDOW_CELLS * CHANNELS,)),
    colours=("i2", (COLOURS_PER_CELL, MOST_WINDOW_CELLS + LANES)),
    **LEARNED,
)

# In both jobs (x, y) is a centre in pixels, and first_cover:last_cover selects the boxes in front.
# With a `glance` above 0, a search first tries that smaller margin, and stops at a fit above `ample_fit`.
SEARCH_JOB = record(
    "slot first_cover last_cover margin_x margin_y glance",
    "x y cell_w cell_h prior_x prior_y spread_x spread_y prior_weight"
    " usual_response usual_colour colour_weight ample_fit",
)
ADAPT_JOB = record(
    "slot first_cover last_cover memory_slot rehearsed steps size_axes",
    "x y w h label learning_rate colour_rate size_rate",
)

# A place where a target may be. `fit` adds the colour cue to the response, both relative to their usual
# values, and `score` adds the prior.
PEAK = record(real="score x y fit response colour visible first_response relief")
NO_PEAK = -100.0  # as a score
# What the pixels say about a box's sides; see `measure_size`.
SHAPE = record(real="long_stretch long_match short_stretch short_match")
