"""Which cells of a window can be seen: those in the frame and behind no other target."""

import numpy as np

from fmda._jit.model import Record
from fmda._jit.policy import leaf, piece
from fmda._jit.simd import LANES
from fmda._jit.warp import Doubles, Floats, Pixels


@piece
def new_plane(model: Record) -> Floats:
    """Return zeros for each cell of the model's window, with room for a vector to start at any cell."""
    rows, columns = model.rows + 2 * model.margin_y, model.columns + 2 * model.margin_x
    return np.zeros((rows, columns + LANES), np.float32)


@leaf
def _share_between(low: float, high: float, cell: int) -> float:
    return max(min(high, cell + 1.0) - max(low, float(cell)), 0.0)


@leaf
def is_in_plain_view(pixels: Pixels, model: Record, covers: Doubles) -> bool:
    """Say whether the whole window is in the frame, with nothing in front of the target."""
    right = model.left + (model.columns + 2 * model.margin_x) * model.cell_w
    bottom = model.top + (model.rows + 2 * model.margin_y) * model.cell_h
    is_inside = (
        (model.left >= 0) & (model.top >= 0) & (right <= pixels.shape[1]) & (bottom <= pixels.shape[0])
    )
    return is_inside & (len(covers) == 0)


@piece
def visibility(pixels: Pixels, model: Record, covers: Doubles) -> Floats:
    """Return the visible share of each cell, in a `new_plane`. `covers` is (n, 4): corners in pixels."""
    visible = new_plane(model)
    rows, columns = visible.shape[0], visible.shape[1] - LANES
    left, top, cell_w, cell_h = model.left, model.top, model.cell_w, model.cell_h
    for column in range(columns):
        visible[0, column] = _share_between(-left / cell_w, (pixels.shape[1] - left) / cell_w, column)
    for row in range(rows - 1, -1, -1):
        down = np.float32(_share_between(-top / cell_h, (pixels.shape[0] - top) / cell_h, row))
        for column in range(columns):
            visible[row, column] = down * visible[0, column]
    for k in range(len(covers)):
        first, last = (covers[k, 0] - left) / cell_w, (covers[k, 2] - left) / cell_w
        for row in range(rows):
            hidden = _share_between((covers[k, 1] - top) / cell_h, (covers[k, 3] - top) / cell_h, row)
            for column in range(columns if hidden > 0 else 0):
                visible[row, column] *= 1 - hidden * _share_between(first, last, column)
    return visible
