"""MOTChallenge results, ground truth and detections. Frames and pixels count from 1."""

from collections.abc import Iterable

import numpy as np

from fmda.io.annotations.rows import Rows, is_whole
from fmda.io.table import Table
from fmda.tracks import PRESENT
from fmda.trajectories import Row

_COLUMNS = ("frame", "id", "left", "top", "width", "height", "score", "class")
_FEWEST_COLUMNS = 6
_COLUMNS_WITH_CLASS = 9
_NO_ID = -1
_PEDESTRIAN = 1
# A score of 0 would read as "ignore this row".
_LOWEST_SCORE = 0.0001


def is_mot_header(names: list[str]) -> bool:
    """Say whether plain names are MOTChallenge's own, in which x, y and z are world coordinates."""
    return names[2:4] == ["bbleft", "bbtop"] or (names[2:4] == ["left", "top"] and names[7:9] == ["x", "y"])


def read_mot(table: Table, truth: bool | None = None) -> Rows:
    """Read the rows that count. If `truth` is None, a seventh column of ones and zeros means ground truth."""
    width = len(table.first)
    if width < _FEWEST_COLUMNS:
        problem = f"{width} values, but a MOT row starts with {','.join(_COLUMNS[:_FEWEST_COLUMNS])}"
        raise table.file.error(table.line, problem)
    names = _COLUMNS if width == _COLUMNS_WITH_CLASS else _COLUMNS[: min(width, 7)]
    columns = table.read({name: place for place, name in enumerate(names)})
    frames, ids, scores = columns["frame"], columns["id"], columns.get("score")
    boxes = np.column_stack([columns.pop(name) for name in _COLUMNS[2:6]])
    boxes[:, :2] -= 1
    rows = Rows(table.file, columns["line"], boxes, frames - 1, ids, scores=scores)
    hint = "; if frames and pixels count from 0, add the header frame,id,x,y,w,h" if 0 in frames else ""
    rows.require(is_whole(frames) & (frames >= 1), frames, "MOT frames count from 1; got {}" + hint)
    rows.require(~np.isnan(ids), ids, "the id is missing")
    if (ids == _NO_ID).all():
        rows.ids = None
    if rows.scores is None or rows.ids is None:
        return rows
    if truth is None:
        truth = bool(np.isin(rows.scores, (0, 1)).all() and rows.scores.any())
    if not truth:
        return rows
    # In ground truth, the seventh column is not a score but says whether the row counts.
    rows.require(~np.isnan(rows.scores), rows.scores, "the seventh value is missing")
    counts, rows.scores = rows.scores != 0, None
    if "class" in columns and (columns["class"] == _PEDESTRIAN).any():
        rows.require(is_whole(columns["class"]), columns["class"], "a class is a whole number; got {}")
        counts &= columns["class"] == _PEDESTRIAN
    return rows.select(counts)


def mot_text(rows: Iterable[Row]) -> str:
    """Return result lines. Every line is scored, so lost and outside targets are left out."""
    pattern = "%d,%d,%.3f,%.3f,%.3f,%.3f,%.4f,-1,-1,-1\n"
    return "".join(
        [
            pattern % (frame + 1, id, x + 1, y + 1, w, h, max(score, _LOWEST_SCORE))
            for frame, _, id, x, y, w, h, score, state, _ in rows
            if state in PRESENT
        ]
    )
