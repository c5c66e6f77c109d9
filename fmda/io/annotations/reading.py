"""Find a file's format, and read it as tracks, start boxes or detections."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fmda.detections import Detections
from fmda.errors import FileError, InputError
from fmda.io.annotations.markup import read_xml
from fmda.io.annotations.mot import is_mot_header, read_mot
from fmda.io.annotations.named import columns_named, read_csv, read_jsonl
from fmda.io.annotations.rows import Rows
from fmda.io.annotations.single import as_path, read_otb, read_vot
from fmda.io.outputs import PathLike
from fmda.io.table import Table, plain_name
from fmda.io.text import TextFile, open_text
from fmda.quoting import quoted
from fmda.tracks import PRESENT, Box, State
from fmda.trajectories import STATE_CODES, STATES, Trajectories, first_repeat, runs

FORMATS = ("csv", "mot", "otb", "vot", "cvat", "cvml", "jsonl")

_Purpose = Literal["tracks", "starts", "detections"]
_TABLE_READERS = {"csv": read_csv, "otb": read_otb, "vot": read_vot}
_VOT_CODES = ("0", "1", "2", "nan")
_TRUTH_FILES = ("gt/gt.txt", "gt.txt", "groundtruth_rect.txt", "groundtruth.txt", "groundtruth_rect.*.txt")
_DETECTION_FILES = ("det/det.txt", "det.txt")


class Start(NamedTuple):
    """Where a target starts. `id` is None if the file gives it none."""

    frame: int
    id: int | None
    box: Box
    label: str | None = None


def read_tracks(path: PathLike, format: str | None = None, *, truth: bool | None = None) -> Trajectories:
    """Read a result or ground truth from a file, or the ground truth of a sequence folder.

    `format` is one of `FORMATS`; by default the file's content and name decide. `truth` says whether a
    MOT file is ground truth, which marks rows to be ignored, or a result; by default its values decide.
    """
    rows = _read(annotation_file(path), format, "tracks", truth)
    if rows.frames is None and rows.ids is None:
        if len(rows) > 1 and not rows.overlap_in_turn():
            raise rows.file.error(None, "there is no frame column, and the boxes are not one target's path")
        rows = as_path(rows, origin=0)
    frames = np.zeros(len(rows)) if rows.frames is None else rows.frames
    ids = np.ones(len(rows)) if rows.ids is None else rows.ids
    rows.require(~np.isnan(ids), ids, "the id is missing")
    _refuse_repeats(rows, frames, ids)
    ids = ids.astype(np.int64)
    labels = {} if rows.labels is None else dict(zip(ids.tolist(), rows.labels, strict=True))
    return Trajectories(
        frames=frames,
        ids=ids,
        boxes=rows.boxes,
        times=rows.times,
        scores=rows.unit_scores(),
        states=STATES[_state_codes(rows)],
        labels={id: label for id, label in labels.items() if label},
    )


def read_start_boxes(path: PathLike, format: str | None = None, *, start: int = 0) -> list[Start]:
    """Return where each identity starts, in order of frame: at its first row on or after frame `start`.

    Lost and outside rows start nothing. A row with no id is a target of its own, and one with no frame
    is on frame `start`.
    """
    rows = _present(_read(annotation_file(path), format, "starts"))
    if not len(rows):
        raise rows.file.error(None, "the file holds no boxes")
    frames = np.full(len(rows), start) if rows.frames is None else rows.frames
    ids = np.full(len(rows), np.nan) if rows.ids is None else rows.ids
    if rows.ids is None and rows.is_one_path():
        ids[:] = 1
        frames = frames + np.arange(len(rows)) if rows.frames is None else frames
    elif rows.ids is None and rows.scores is not None and np.ptp(frames) > 0:
        raise rows.file.error(None, "scored boxes with no ids are detections; pass them as such")
    _refuse_repeats(rows, frames, ids)
    order = np.argsort(frames, kind="stable")
    order = order[frames[order] >= start]
    if not len(order):
        raise rows.file.error(None, f"the file holds no boxes from frame {start} on")
    _, firsts = np.unique(ids[order], return_index=True, equal_nan=False)
    return [
        Start(
            int(frames[row]),
            None if np.isnan(ids[row]) else int(ids[row]),
            Box(*rows.boxes[row].tolist()),
            None if rows.labels is None else rows.labels[row] or None,
        )
        for row in order[np.sort(firsts)]
    ]


def read_detections(path: PathLike, format: str | None = None) -> Mapping[int, Detections]:
    """Return the detections on each frame that has any, from a file or a MOT sequence folder.

    If a score lies outside [0, 1], the file's lowest is mapped to 0 and its highest to 1.
    """
    rows = _present(_read(annotation_file(path, _DETECTION_FILES), format, "detections"))
    if rows.frames is None and len(rows):
        raise rows.file.error(None, "detections need a frame column")
    rows.scores = rows.unit_scores()
    return {} if rows.frames is None else _DetectionsByFrame(rows, rows.frames)


class _DetectionsByFrame(Mapping[int, Detections]):
    """Builds a frame's `Detections` when asked, so that a long file stays a few arrays."""

    def __init__(self, rows: Rows, frames: NDArray[Any]) -> None:
        order = np.argsort(frames, kind="stable")
        self._boxes, self._scores = rows.boxes[order], rows.unit_scores()[order]
        self._labels = rows.labels[order] if rows.labels is not None and any(rows.labels) else None
        self._spans = {int(frames[order[first]]): slice(first, stop) for first, stop in runs(frames[order])}

    def __getitem__(self, frame: int) -> Detections:
        span = self._spans[frame]
        labels = None if self._labels is None else self._labels[span].tolist()
        return Detections(xywh=self._boxes[span], scores=self._scores[span], labels=labels)

    def __iter__(self) -> Iterator[int]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)


def annotation_file(path: PathLike, patterns: tuple[str, ...] = _TRUTH_FILES) -> PathLike:
    """Return `path`, or, for a sequence folder, its ground-truth file."""
    if not (isinstance(path, str | os.PathLike) and os.path.isdir(path)):
        return path
    for pattern in patterns:
        # OTB ships an empty file for a target that it dropped.
        found = sorted(file for file in Path(path).glob(pattern) if file.is_file() and file.stat().st_size)
        if len(found) > 1:
            raise FileError(f"{os.fspath(path)!r} holds {' and '.join(f.name for f in found)}; name one")
        if found:
            return found[0]
    raise FileError(f"the folder {os.fspath(path)!r} holds none of {', '.join(patterns)}")


def _read(path: PathLike, format: str | None, purpose: _Purpose, truth: bool | None = None) -> Rows:
    if format is not None and (format := str(format).lower()) not in FORMATS:
        raise InputError(f"the format is one of {', '.join(FORMATS)}; got {format!r}")
    # Infinite values pass through arithmetic before `check` refuses them by line.
    with open_text(path) as file, np.errstate(invalid="ignore", over="ignore"):
        opening, ending = file.first_character(), Path(path).suffix.lower()
        if format in ("cvat", "cvml") or (format is None and (opening == "<" or ending == ".xml")):
            rows = read_xml(file, format)
        elif format == "jsonl" or (format is None and (opening == "{" or ending == ".jsonl")):
            rows = read_jsonl(file)
        else:
            rows = _read_table(file, format, purpose, truth)
        rows.check()
    return rows


def _read_table(file: TextFile, format: str | None, purpose: _Purpose, truth: bool | None) -> Rows:
    table = Table(file, lambda names: is_mot_header(names) or bool(columns_named(names)))
    _refuse_unknown_header(table, format)
    if not table.first:
        return Rows(file, np.empty(0), np.empty((0, 4)))
    if chosen := format or _table_format(table):
        return read_mot(table, truth) if chosen == "mot" else _TABLE_READERS[chosen](table)
    rows = read_csv(table)
    if purpose == "tracks" or rows.is_one_path():
        return as_path(rows, origin=1)
    if purpose == "starts" and rows.overlap_in_turn() and not file.name.lower().endswith(".csv"):
        raise file.error(
            table.line,
            "these overlapping boxes could be a target each or one target's frames; "
            "add the header x,y,w,h for the first, or give the input format otb or vot",
        )
    return rows


def _refuse_unknown_header(table: Table, format: str | None) -> None:
    """A line as wide as the table is no title: reading on would guess its columns, or drop a row."""
    if table.names or not table.titles:
        return
    line, cells = max(table.titles, key=lambda title: len(title[1]))
    if table.first:
        line, cells = table.titles[-1]
        if len(cells) < len(table.first) - 1 or (
            format is not None and not any(map(str.isdigit, "".join(cells)))
        ):
            return
    raise table.file.error(
        line, f"{quoted(','.join(cells))} is neither a row of numbers nor a header with x, y, w and h"
    )


def _table_format(table: Table) -> str | None:
    """Return the format that a table's first line and file name show; None for four bare numbers."""
    if table.names:
        return "mot" if is_mot_header(table.names) else "csv"
    name, cells = Path(table.file.name).name.lower(), table.first
    if (len(cells) == 1 and cells[0].strip().lower() in _VOT_CODES) or re.fullmatch(r"m-?\d+", cells[0]):
        return "vot"
    if len(cells) == 4:
        return "otb" if name.startswith("groundtruth_rect") else "vot" if name == "groundtruth.txt" else None
    if len(cells) == 8 or (len(cells) == 7 and plain_name(cells[-1]) not in STATE_CODES):
        return "vot" if _is_polygon(table, name) else "mot"
    # What the CSV reader cannot take, it refuses by asking for a header.
    return "csv" if len(cells) < 6 or plain_name(cells[-1]) in STATE_CODES else "mot"


def _is_polygon(table: Table, name: str) -> bool:
    """Tell VOT's four corners, of which the last y may have been lost, from a short MOT row."""
    values = table.numbers("a value", table.first, [table.line] * len(table.first)).tolist()
    frame, id, score = values[0], values[1], values[6]
    suits_mot = frame.is_integer() and id.is_integer() and (id == -1 or abs(score) <= 1)
    if len(values) == 8:
        return not suits_mot or name == "groundtruth.txt"
    # The diagonals of a rectangle share their middle.
    return not suits_mot and abs(values[0] + values[4] - values[2] - values[6]) < 0.5


def _state_codes(rows: Rows) -> NDArray[np.int8]:
    if rows.states is None:
        return np.zeros(len(rows), np.int8)
    known = {text: STATE_CODES.get(plain_name(text), -1) if text else 0 for text in set(rows.states)}
    codes = np.fromiter(map(known.__getitem__, rows.states), np.int8, len(rows))
    rows.require(codes >= 0, rows.states, f"a state is one of {', '.join(State)}; got {{}}")
    return codes


def _present(rows: Rows) -> Rows:
    return rows.select(np.isin(_state_codes(rows), [STATE_CODES[state] for state in PRESENT]))


def _refuse_repeats(rows: Rows, frames: NDArray[Any], ids: NDArray[Any]) -> None:
    if (row := first_repeat(frames, ids)) is None:
        return
    first = int(rows.lines[np.argmax((frames == frames[row]) & (ids == ids[row]))])
    problem = f"id {ids[row]:.0f} already has a box on this frame, on line {first}"
    if rows.ids is None:
        problem = f"line {first} is on the same frame, and the file has no ids: are these detections?"
    raise rows.file.error(int(rows.lines[row]), problem)
