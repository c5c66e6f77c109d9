"""What every format's reader produces, and the checks they share."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmda.io.text import TextFile
from fmda.overlap import overlap_ratio
from fmda.quoting import quoted
from fmda.tracks import MAX_BOX_SIDE

# Files are read as float64, in which larger whole numbers run together.
_MAX_WHOLE = 2**53 - 1
_MAX_COORDINATE = 1e9
_PATH_OVERLAP = 0.2
_SHORTEST_PATH = 10


@dataclass
class Rows:
    """A file's boxes, 0-based, in its own order. A column that the file lacks is None.

    `lines` holds each row's line number. `boxes` has shape (n, 4) and the others (n,). `states` and
    `labels` hold text, '' for none; the others are float64, NaN for none.
    """

    file: TextFile
    lines: NDArray[Any]
    boxes: NDArray[np.float64]
    frames: NDArray[Any] | None = None
    ids: NDArray[Any] | None = None
    times: NDArray[Any] | None = None
    scores: NDArray[Any] | None = None
    states: NDArray[Any] | None = None
    labels: NDArray[Any] | None = None

    def __post_init__(self) -> None:
        for name in ("frames", "ids", "times", "scores"):
            if (column := getattr(self, name)) is not None and np.isnan(column).all():
                setattr(self, name, None)

    def __len__(self) -> int:
        return len(self.lines)

    def select(self, rows: NDArray[Any]) -> "Rows":
        """Return the rows that a mask or an array of indices picks."""
        columns = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return dataclasses.replace(self, **columns)

    def require(self, good: NDArray[np.bool_] | np.bool_, values: NDArray[Any], problem: str) -> None:
        """Refuse the first row that is not `good`, putting its entry of `values` for {} in `problem`."""
        if not good.all():
            row = int(good.argmin())
            raise self.file.error(int(self.lines[row]), problem.format(_shown(values[row])))

    def check(self) -> None:
        """Refuse boxes, frames, ids and times that nothing can use."""
        boxes, sizes = self.boxes, self.boxes[:, 2:]
        self.require(np.isfinite(boxes).all(axis=1), boxes, "the box {} has a missing or infinite value")
        self.require((sizes > 0).all(axis=1), sizes, "a box's width and height must be positive; got {}")
        in_reach = (sizes <= MAX_BOX_SIDE).all(axis=1) & (np.abs(boxes) < _MAX_COORDINATE).all(axis=1)
        self.require(in_reach, boxes, "the box {} is far larger than any frame, or far outside it")
        if len(self) and (np.abs(boxes) <= 1).all() and (sizes < 1).all():
            problem = f"the box {_shown(boxes[0])} is in shares of the frame's size; give pixels"
            raise self.file.error(int(self.lines[0]), problem)
        if self.frames is not None:
            good = is_whole(self.frames) & (self.frames >= 0)
            self.require(good, self.frames, "a frame is a whole number from 0; got {}")
        if self.ids is not None:
            good = is_whole(self.ids) | np.isnan(self.ids)
            self.require(good, self.ids, "an id is a whole number of at most 15 digits; got {}")
        if self.times is not None:
            self.require(~np.isinf(self.times), self.times, "a time is a number of seconds; got {}")

    def unit_scores(self) -> NDArray[np.float64]:
        """Return the scores in [0, 1]. If any is outside, the lowest becomes 0 and the highest 1."""
        if self.scores is None:
            return np.ones(len(self))
        self.require(np.isfinite(self.scores), self.scores, "a score is a finite number; got {}")
        low, high = self.scores.min(), self.scores.max()
        if low >= 0 and high <= 1:
            return self.scores
        # Halved first, since the span of two finite numbers can overflow.
        return (self.scores / 2 - low / 2) / (high / 2 - low / 2) if high > low else np.ones(len(self))

    def overlap_in_turn(self) -> bool:
        """Say whether most boxes largely overlap the one before."""
        if len(self) < 2:
            return False
        with np.errstate(all="ignore"):
            return bool(np.mean(overlap_ratio(self.boxes[1:], self.boxes[:-1]) > _PATH_OVERLAP) > 0.5)

    def is_one_path(self) -> bool:
        """Say whether rows without ids are one target on frame after frame, not a target each."""
        one_a_frame = self.frames is None or bool((np.diff(self.frames) > 0).all())
        return one_a_frame and len(self) >= _SHORTEST_PATH and self.overlap_in_turn()


def is_whole(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Say which values are whole numbers that float64 holds exactly."""
    return (np.abs(values) <= _MAX_WHOLE) & (values == np.floor(values))


def from_corners(corners: NDArray[np.float64]) -> NDArray[np.float64]:
    """Convert left, top, right, bottom, shape (n, 4), to x, y, w, h."""
    return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])


def from_centres(centred: NDArray[np.float64]) -> NDArray[np.float64]:
    """Convert centre x, centre y, w, h, shape (n, 4), to x, y, w, h."""
    return np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, 2:]])


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"({', '.join(map(_shown, value))})"
    if isinstance(value, str):
        return quoted(value)
    return "no number" if np.isnan(value) else f"{value:.15g}"
