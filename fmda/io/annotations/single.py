"""One target, one line a frame: OTB, whose pixels count from 1, and VOT, whose pixels count from 0."""

import math
from array import array

import numpy as np
from numpy.typing import NDArray

from fmda.io.annotations.named import read_csv
from fmda.io.annotations.rows import Rows
from fmda.io.table import Table

_ABSENT = (math.nan,) * 4


def as_path(rows: Rows, origin: int) -> Rows:
    """Take rows as one target on frames 0, 1, 2... Where a box is NaN or has no size, it is absent."""
    absent = np.isnan(rows.boxes).all(axis=1) | (rows.boxes[:, 2:] == 0).all(axis=1)
    rows.boxes[:, :2] -= origin
    rows.frames, rows.ids = np.arange(len(rows), dtype=np.float64), np.ones(len(rows))
    return rows.select(~absent)


def read_otb(table: Table) -> Rows:
    """Read x, y, w, h a line."""
    if len(table.first) != 4:
        raise table.file.error(table.line, f"{len(table.first)} values, but an OTB row is x,y,w,h")
    return as_path(read_csv(table), origin=1)


def read_vot(table: Table) -> Rows:
    """Read a region a line, as the upright box around it."""
    lines, boxes = array("q"), array("d")
    for line, cells in table.rows():
        is_mask = cells[0].startswith("m")
        cells[0] = cells[0].removeprefix("m")
        values = table.numbers("a value", cells, [line] * len(cells))
        if is_mask and len(values) >= 4 and (values[2:] >= 0).all() and np.isfinite(values).all():
            boxes.extend(_around_mask(values))
        elif is_mask or (len(values) not in (1, 4) and (len(values) < 6 or len(values) % 2)):
            raise table.file.error(line, f"these {len(values)} values are no VOT code, box, polygon or mask")
        elif "" in cells:
            raise table.file.error(line, "a value is missing")
        else:
            boxes.extend(_around_region(values.tolist()))
        lines.append(line)
    table.check_decimal_marks()
    return as_path(Rows(table.file, np.asarray(lines), np.asarray(boxes).reshape(-1, 4)), origin=0)


def _around_region(values: list[float]) -> tuple[float, ...]:
    if len(values) == 1 or any(map(math.isnan, values)):
        return _ABSENT
    if len(values) == 4:
        return tuple(values)
    xs, ys = values[::2], values[1::2]
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def _around_mask(values: NDArray[np.float64]) -> tuple[float, ...]:
    """A mask is its window's x, y, w, h, then run lengths along its rows, background first."""
    x, y, width, _ = values[:4]
    lengths = values[5::2]
    lasts = np.cumsum(values[4:])[1::2][lengths > 0] - 1
    firsts = lasts - lengths[lengths > 0] + 1
    if not (width and len(lasts)):
        return _ABSENT
    if (firsts // width != lasts // width).any():
        left, right = 0, width - 1
    else:
        left, right = (firsts % width).min(), (lasts % width).max()
    top, bottom = firsts[0] // width, lasts[-1] // width
    return x + left, y + top, right - left + 1, bottom - top + 1
