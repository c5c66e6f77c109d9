"""Rectangles as plain (left, top, right, bottom) tuples, which are cheaper than arrays one at a time."""

from collections.abc import Iterator, Sequence

Corners = tuple[float, float, float, float]


def corners(x: float, y: float, w: float, h: float) -> Corners:
    """Return the rectangle of size (w, h) centred on (x, y)."""
    return x - w / 2, y - h / 2, x + w / 2, y + h / 2


def overlap(a: Corners, b: Corners) -> float:
    """Return intersection over union."""
    across, down = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    if across <= 0 or down <= 0:
        return 0.0
    shared = across * down
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def touching(rectangles: Sequence[Corners]) -> Iterator[tuple[int, int]]:
    """Yield the indices of each pair that intersects, sweeping from left to right."""
    order = sorted(range(len(rectangles)), key=rectangles.__getitem__)
    for place, first in enumerate(order):
        _, top, right, bottom = rectangles[first]
        for later in range(place + 1, len(order)):
            other = rectangles[order[later]]
            if other[0] >= right:
                break
            if other[1] < bottom and other[3] > top:
                yield first, order[later]
