"""What a tracker reports about a whole clip."""

import math
import numbers
import os
from array import array
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmda.errors import InputError, UnknownIdError
from fmda.tracks import PRESENT, Box, State, Track, Tracks

# A state's code is its place in `STATES`.
STATES = np.array(list(State), dtype=object)
STATE_CODES: dict[str, int] = {state: code for code, state in enumerate(State)}

# frame, time (NaN if unknown), id, x, y, w, h, score, state, label
Row = tuple[int, float, int, float, float, float, float, float, State, str | None]
_ROWS_AT_ONCE = 4096


class Trajectories:
    """Boxes over time: one row for each target on each frame, in order of frame.

    Attributes
    ----------
    frames, ids
        int64, shape (n,). Frames count from 0.
    times
        Seconds, shape (n,); NaN where the source has no clock.
    boxes
        Shape (n, 4): x, y, w, h in pixels, 0-based.
    scores
        Shape (n,), in [0, 1]. Default 1.
    states
        `State` members, shape (n,), which compare equal to their names. Default tracked.
    labels
        The label of each id that has one.
    """

    # `[id]` is a look-up, so Python must not iterate by trying 0, 1, 2...
    __iter__ = None

    def __init__(
        self,
        *,
        frames: ArrayLike,
        ids: ArrayLike,
        boxes: ArrayLike,
        times: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        states: Iterable[str] | None = None,
        labels: Mapping[int, str] | None = None,
    ) -> None:
        count = np.size(frames)
        frames = _column("frames", frames, np.int64, (count,))
        order = np.argsort(frames, kind="stable")
        times = np.full(count, np.nan) if times is None else times
        scores = np.ones(count) if scores is None else scores
        codes = np.zeros(count) if states is None else _state_codes(states)
        self.frames: NDArray[np.int64] = frames[order]
        self.ids: NDArray[np.int64] = _column("ids", ids, np.int64, (count,))[order]
        self.boxes: NDArray[np.float64] = _column("boxes", boxes, np.float64, (count, 4))[order]
        self.times: NDArray[np.float64] = _column("times", times, np.float64, (count,))[order]
        self.scores: NDArray[np.float64] = _column("scores", scores, np.float64, (count,))[order]
        self.states: NDArray[Any] = STATES[_column("states", codes, np.uint8, (count,))[order]]
        self.labels = dict(labels or {})
        if count and self.frames[0] < 0:
            raise InputError(f"frames count from 0; got {self.frames[0]}")
        if not (in_range := (self.scores >= 0) & (self.scores <= 1)).all():
            raise InputError(f"scores are in [0, 1]; got {self.scores[in_range.argmin()]}")
        unusable = ~(np.isfinite(self.boxes).all(axis=1) & (self.boxes[:, 2:] > 0).all(axis=1))
        if unusable.any():
            raise InputError(f"box {tuple(self.boxes[unusable.argmax()].tolist())} is empty or not finite")
        if (row := first_repeat(self.frames, self.ids)) is not None:
            raise InputError(f"id {self.ids[row]} has two boxes on frame {self.frames[row]}")

    @classmethod
    def collect(cls, results: Iterable[tuple[int, float | None, Tracks]]) -> "Trajectories":
        """Gather (frame index, time or None, tracks) as they come, keeping only their numbers."""
        keys, values, states, labels = array("q"), array("d"), [], {}
        for frame, time, tracks in results:
            for track in tracks:
                keys.extend((frame, track.id))
                values.extend((*track.box, math.nan if time is None else time, track.score))
                states.append(track.state)
                if track.label is not None:
                    labels[track.id] = track.label
        frames, ids = np.asarray(keys).reshape(-1, 2).T
        table = np.asarray(values).reshape(-1, 6)
        boxes, times, scores = table[:, :4], table[:, 4], table[:, 5]
        return cls(
            frames=frames, ids=ids, boxes=boxes, times=times, scores=scores, states=states, labels=labels
        )

    def __len__(self) -> int:
        return len(self.frames)

    def __contains__(self, id: object) -> bool:
        return isinstance(id, numbers.Integral) and bool((self.ids == id).any())

    def __getitem__(self, id: int) -> "Trajectories":
        """Return the rows of one target."""
        if id not in self:
            raise UnknownIdError(f"no target has id {id!r}")
        return self.select(self.ids == id)

    def __repr__(self) -> str:
        span = f", frames {self.frames[0]} to {self.frames[-1]}" if len(self) else ""
        return f"<Trajectories: {len(self)} rows, {len(np.unique(self.ids))} targets{span}>"

    def select(self, keep: NDArray[np.bool_]) -> "Trajectories":
        """Return the rows where `keep`, shape (n,), is true."""
        # These rows are already checked and in order.
        chosen = object.__new__(Trajectories)
        for name in ("frames", "ids", "boxes", "times", "scores", "states"):
            setattr(chosen, name, getattr(self, name)[keep])
        chosen.labels = {id: self.labels[id] for id in np.unique(chosen.ids).tolist() if id in self.labels}
        return chosen

    @property
    def present(self) -> "Trajectories":
        """The tracked and the occluded rows."""
        return self.select(np.fromiter(map(PRESENT.__contains__, self.states), bool, len(self)))

    def at(self, frame: int) -> Tracks:
        """Return the targets on one frame; empty if it has no rows."""
        return self._tracks(*np.searchsorted(self.frames, (frame, frame + 1)))

    def by_frame(self) -> Iterator[tuple[int, float | None, Tracks]]:
        """Yield (frame index, time or None, tracks) for each frame with rows: the inverse of `collect`."""
        for start, stop in runs(self.frames):
            time = float(self.times[start])
            yield int(self.frames[start]), None if math.isnan(time) else time, self._tracks(start, stop)

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write a .csv, .txt (MOTChallenge), .xml (CVAT) or .jsonl file; `format` overrides the ending."""
        # The readers build this class, so they cannot be imported before it.
        from fmda.io.annotations import open_writer

        with open_writer(path, format) as writer:
            for start in range(0, len(self), _ROWS_AT_ONCE):
                writer.write_rows(self._rows(start, start + _ROWS_AT_ONCE))

    def _rows(self, start: int, stop: int) -> Iterator[Row]:
        columns = (self.frames, self.times, self.ids, *self.boxes.T, self.scores, self.states)
        values = [column[start:stop].tolist() for column in columns]
        return zip(*values, map(self.labels.get, values[2]), strict=True)

    def _tracks(self, start: int, stop: int) -> Tracks:
        return Tracks(
            Track(id, Box(x, y, w, h), score, state, label)
            for _, _, id, x, y, w, h, score, state, label in self._rows(start, stop)
        )


def runs(values: NDArray[Any]) -> Iterator[tuple[int, int]]:
    """Return the (start, stop) of each run of equal values."""
    changes = np.flatnonzero(values[1:] != values[:-1]) + 1
    return pairwise([0, *changes.tolist(), len(values)] if len(values) else [])


def first_repeat(frames: NDArray[Any], ids: NDArray[Any]) -> int | None:
    """Return the first row whose frame and id an earlier row has too, if there is one."""
    order = np.lexsort((ids, frames))
    repeats = order[1:][(np.diff(frames[order]) == 0) & (np.diff(ids[order]) == 0)]
    return int(repeats.min()) if len(repeats) else None


def _state_codes(states: Iterable[str]) -> NDArray[np.uint8]:
    try:
        return np.fromiter(map(STATE_CODES.__getitem__, states), np.uint8)
    except (KeyError, TypeError) as error:
        raise InputError(f"a state is one of {', '.join(State)}; got {error}") from None


def _column(name: str, values: ArrayLike, dtype: type, shape: tuple[int, ...]) -> NDArray[Any]:
    try:
        with np.errstate(invalid="ignore"):
            column: NDArray[Any] = np.asarray(values, dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be numbers: {error}") from None
    if column.shape != shape and (column.size or shape[0]):
        raise InputError(f"{name} must have shape {shape}, to match frames; got {column.shape}")
    if dtype is np.int64 and not np.array_equal(column, values):
        raise InputError(f"{name} must be whole numbers")
    return column.reshape(shape)
