"""Which boxes overlap, without trying every pair. Boxes are (n, 4): left, top, right and bottom."""

import math

import numpy as np

from fmda._jit.correlate import Indices
from fmda._jit.policy import leaf, piece
from fmda._jit.warp import Doubles


@leaf
def set_corners(boxes: Doubles, index: int, x: float, y: float, w: float, h: float) -> None:
    """Make a box of size (w, h) centred on (x, y)."""
    boxes[index, 0], boxes[index, 1] = x - w / 2, y - h / 2
    boxes[index, 2], boxes[index, 3] = x + w / 2, y + h / 2


@piece
def overlap(boxes: Doubles, a: int, b: int) -> float:
    """Return the intersection over union of two boxes."""
    across = min(boxes[a, 2], boxes[b, 2]) - max(boxes[a, 0], boxes[b, 0])
    down = min(boxes[a, 3], boxes[b, 3]) - max(boxes[a, 1], boxes[b, 1])
    if across <= 0 or down <= 0:
        return 0.0
    areas = (boxes[a, 2] - boxes[a, 0]) * (boxes[a, 3] - boxes[a, 1])
    areas += (boxes[b, 2] - boxes[b, 0]) * (boxes[b, 3] - boxes[b, 1])
    return across * down / (areas - across * down)


@piece
def rising_order(table: Doubles) -> Indices:
    """Return the rows in the order of their first column, with ties in their own order.

    This is Shell's sort: Numba's `argsort` takes seconds to compile.
    """
    order = np.empty(len(table), np.int64)
    for row in range(len(table)):
        order[row] = row
    gap = len(table)
    while gap > 1:
        gap = (gap + 1) // 3
        for start in range(gap, len(table)):
            row, place = order[start], start
            while place >= gap:
                key, other = table[row, 0], order[place - gap]
                if (table[other, 0] < key) | ((table[other, 0] == key) & (other < row)):
                    break
                order[place] = other
                place -= gap
            order[place] = row
    return order


@piece
def sweep(boxes: Doubles) -> tuple[Indices, Indices]:
    """Return (order, spans): `order[spans[i, 0] : spans[i, 1]]` holds box i and all that may touch it."""
    order, spans = rising_order(boxes), np.empty((len(boxes), 2), np.int64)
    first, farthest = -1, -math.inf
    for place in range(len(boxes)):
        index, last = order[place], place + 1
        while first < place and not farthest > boxes[index, 0]:
            first += 1
            farthest = max(farthest, boxes[order[first], 2])
        while last < len(boxes) and boxes[order[last], 0] < boxes[index, 2]:
            last += 1
        spans[index, 0], spans[index, 1] = first, last
    return order, spans
