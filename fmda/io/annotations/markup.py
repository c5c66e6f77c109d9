"""Read CVAT's XML and the CVML of CAVIAR and PETS. Both count frames and pixels from 0."""

import math
import reprlib
from array import array
from collections.abc import Mapping
from xml.parsers import expat

import numpy as np

from fmda.errors import InputError
from fmda.io.annotations.cvat import DEFAULT_LABEL
from fmda.io.annotations.rows import Rows, from_centres, from_corners
from fmda.io.text import TextFile
from fmda.tracks import State

Attributes = Mapping[str, str]

_ROOTS = {"annotations": "cvat", "dataset": "cvml"}
_MOST_DEPTH = 64
_MOST_INTERPOLATED = 10_000_000
_FLAGS = {"0": False, "false": False, "1": True, "true": True}
# By CVAT's (outside, occluded).
_STATES = {
    (False, False): State.TRACKED,
    (False, True): State.OCCLUDED,
    (True, True): State.LOST,
    (True, False): State.OUTSIDE,
}


def read_xml(file: TextFile, format: str | None) -> Rows:
    """Read either format, as the root element says; it must agree with `format` if that is given."""
    return _Reader(file, format).read()


class _Reader:
    """Streams the elements, keeping only the boxes."""

    def __init__(self, file: TextFile, format: str | None) -> None:
        self._file = file
        self._format = format
        self._open: list[tuple[str, Attributes]] = []
        # Nine numbers a row: line, frame, id, time, score and the box in the format's own form.
        self._numbers = array("d")
        self._states: list[str] = []
        self._labels: list[str] = []
        self._keyframe: tuple[float, list[float], str] | None = None
        self._interpolated = 0
        self._other_shape: tuple[int, str] | None = None
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = lambda _: self._open.pop()
        self._parser.StartDoctypeDeclHandler = self._doctype

    def read(self) -> Rows:
        try:
            for block in self._file.blocks():
                self._parser.Parse(block)
            self._parser.Parse(b"", True)
        except expat.ExpatError as error:
            raise self._file.error(error.lineno, f"broken XML: {expat.ErrorString(error.code)}") from None
        except (LookupError, ValueError) as error:
            if self._open or isinstance(error, InputError):
                raise
            raise self._file.error(1, f"{error}; save it as UTF-8") from None
        if self._other_shape is not None and not self._states:
            line, shape = self._other_shape
            raise self._file.error(line, f"the file holds <{shape}> shapes but no <box>; draw rectangles")
        table = np.asarray(self._numbers).reshape(-1, 9)
        lines, frames, ids, times, scores = table[:, :5].T
        boxes = (from_corners if self._format == "cvat" else from_centres)(table[:, 5:])
        if not np.isnan(scores).all():
            # A box that someone added to our output has no score, and is certain.
            scores[np.isnan(scores)] = 1
        states, labels = np.array(self._states, dtype=object), np.array(self._labels, dtype=object)
        return Rows(self._file, lines, boxes, frames, ids, times, scores, states, labels)

    def _error(self, problem: str) -> Exception:
        return self._file.error(self._parser.CurrentLineNumber, problem)

    def _doctype(self, name: str, system: str | None, public: str | None, has_declarations: bool) -> None:
        # Entities and default attributes can swell a small file without bound, or name other files.
        if has_declarations:
            raise self._error("XML that declares entities or a document type of its own is refused")

    def _start(self, tag: str, attributes: Attributes) -> None:
        depth = len(self._open)
        parent = self._open[-1][0] if depth else ""
        if depth == 0:
            if tag not in _ROOTS or self._format not in (None, _ROOTS[tag]):
                wanted = (
                    f"<{root}> ({name})" for root, name in _ROOTS.items() if self._format in (None, name)
                )
                raise self._error(f"the root element is <{tag:.40}>, not {' or '.join(wanted)}")
            self._format = _ROOTS[tag]
        elif depth > _MOST_DEPTH:
            raise self._error(f"elements are nested more than {_MOST_DEPTH} deep")
        elif self._format == "cvml":
            if tag == "box" and parent == "object":
                self._cvml_box(attributes)
        elif tag == "track":
            self._keyframe = None
        elif tag == "box" and parent in ("track", "image"):
            self._cvat_box(attributes)
        elif parent in ("track", "image") and tag not in ("tag", "attribute"):
            self._other_shape = self._other_shape or (self._parser.CurrentLineNumber, tag)
        self._open.append((tag, attributes))

    def _values(self, tag: str, attributes: Attributes, *names: str) -> list[float]:
        values = []
        for name in names:
            try:
                values.append(float(attributes[name]))
            except KeyError:
                raise self._error(f"<{tag}> has no {name}") from None
            except ValueError:
                raise self._error(f"{name} is {reprlib.repr(attributes[name])}, not a number") from None
        return values

    def _optional(self, box: Attributes, name: str) -> float:
        return self._values("box", box, name)[0] if name in box else math.nan

    def _flag(self, box: Attributes, name: str) -> bool:
        flag = _FLAGS.get(box.get(name, "0").strip().lower())
        if flag is None:
            raise self._error(f"{name} is {reprlib.repr(box[name])}, not 0 or 1")
        return flag

    def _add(self, values: list[float], state: str = "", label: str = "") -> None:
        self._numbers.fromlist([self._parser.CurrentLineNumber, *values])
        self._states.append(state)
        self._labels.append(label)

    def _cvml_box(self, box: Attributes) -> None:
        frame = next((attributes for tag, attributes in self._open if tag == "frame"), {})
        keys = self._values("frame", frame, "number") + self._values(*self._open[-1], "id")
        self._add([*keys, math.nan, math.nan, *self._values("box", box, "xc", "yc", "w", "h")])

    def _cvat_box(self, box: Attributes) -> None:
        parent, owner = self._open[-1]
        frame = id = self._values(parent, owner, "id")[0]
        corners = self._values("box", box, "xtl", "ytl", "xbr", "ybr")
        if math.isfinite(degrees := self._optional(box, "rotation")):
            corners = _around_rotated(corners, math.radians(degrees))
        outside = self._flag(box, "outside")
        state = _STATES[outside, self._flag(box, "occluded")]
        label = box.get("label") or owner.get("label", "")
        label = "" if label == DEFAULT_LABEL else label
        if parent == "image":
            id = math.nan
        else:
            frame = self._values("box", box, "frame")[0]
            self._interpolate(frame, id, corners, label)
            self._keyframe = None if outside else (frame, corners, state)
        # An outside box only marks where a track ends, unless it is a tracker's guess, which has a score.
        if not outside or "score" in box:
            time, score = self._optional(box, "time"), self._optional(box, "score")
            self._add([frame, id, time, score, *corners], state, label)

    def _interpolate(self, frame: float, id: float, corners: list[float], label: str) -> None:
        """Fill the frames since the track's last box in a straight line, as CVAT shows them."""
        if self._keyframe is None or not frame - self._keyframe[0] > 1:
            return
        start, before, state = self._keyframe
        self._interpolated += int(min(frame - start - 1, _MOST_INTERPOLATED + 1))
        if self._interpolated > _MOST_INTERPOLATED:
            raise self._error(f"more than the limit of {_MOST_INTERPOLATED:,} boxes lie between keyframes")
        between = np.arange(start + 1, frame)
        rows = np.full((len(between), 9), np.nan)
        rows[:, 0], rows[:, 1], rows[:, 2] = self._parser.CurrentLineNumber, between, id
        rows[:, 5:] = before + np.outer((between - start) / (frame - start), np.subtract(corners, before))
        self._numbers.frombytes(rows.tobytes())
        self._states += [state] * len(rows)
        self._labels += [label] * len(rows)


def _around_rotated(corners: list[float], angle: float) -> list[float]:
    """Return the corners of the upright box around a box that is turned about its centre."""
    left, top, right, bottom = corners
    cos, sin, w, h = abs(math.cos(angle)), abs(math.sin(angle)), right - left, bottom - top
    wider, taller = (w * cos + h * sin - w) / 2, (w * sin + h * cos - h) / 2
    return [left - wider, top - taller, right + wider, bottom + taller]
