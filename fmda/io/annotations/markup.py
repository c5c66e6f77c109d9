"""Read CVAT's XML and the CVML of CAVIAR and PETS. Both count frames and pixels from 0."""

import math
from array import array
from collections.abc import Mapping
from functools import lru_cache
from operator import itemgetter
from xml.parsers import expat

import numpy as np

from fmda.errors import InputError
from fmda.io.annotations.cvat import DEFAULT_LABEL
from fmda.io.annotations.rows import Rows, from_centres, from_corners
from fmda.io.text import TextFile
from fmda.quoting import quoted
from fmda.tracks import PRESENT, State

Attributes = Mapping[str, str]

_ROOTS = {"annotations": "cvat", "dataset": "cvml"}
_CORNERS = itemgetter("xtl", "ytl", "xbr", "ybr")
_CENTRED = itemgetter("xc", "yc", "w", "h")
_MOST_TAG_BYTES = 16 << 20
_MOST_DEPTH = 64
_MOST_INTERPOLATED = 10_000_000
_FLAGS = {"0": False, "false": False, "1": True, "true": True}
# By CVAT's (outside, occluded).
_STATES: dict[tuple[bool | None, bool | None], State] = {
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
            for count, block in enumerate(self._file.blocks()):
                # Expat scans an unfinished tag again with every block, which takes quadratic time.
                if count * len(block) - self._parser.CurrentByteIndex > _MOST_TAG_BYTES:
                    raise self._error("a tag or comment is longer than the limit of 16 MiB")
                self._parser.Parse(block)
            self._parser.Parse(b"", True)
        except expat.ExpatError as error:
            raise self._file.error(error.lineno, f"broken XML: {expat.ErrorString(error.code)}") from None
        except (LookupError, ValueError) as error:
            # This is how expat refuses an encoding that it does not know.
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
        elif tag == "box" and parent in ("track", "image", "object"):
            self._box(attributes)
        elif tag == "track":
            self._keyframe = None
        elif parent in ("track", "image") and tag not in ("tag", "attribute"):
            self._other_shape = self._other_shape or (self._parser.CurrentLineNumber, tag)
        self._open.append((tag, attributes))

    def _box(self, box: Attributes) -> None:
        try:
            if self._format == "cvml":
                self._cvml_box(box)
            else:
                self._cvat_box(box)
        except InputError:
            raise
        except KeyError as error:
            raise self._error(f"this box lacks the attribute {error}, on itself or around it") from None
        except ValueError as error:
            raise self._error(f"a number is expected; got {str(error).partition(': ')[2]:.40}") from None

    def _add(self, values: list[float], state: str = "", label: str = "") -> None:
        self._numbers.fromlist([self._parser.CurrentLineNumber, *values])
        self._states.append(state)
        self._labels.append(label)

    def _cvml_box(self, box: Attributes) -> None:
        frame = next((attributes for tag, attributes in self._open if tag == "frame"), {})
        keys = float(frame["number"]), float(self._open[-1][1]["id"])
        self._add([*keys, math.nan, math.nan, *map(float, _CENTRED(box))])

    def _cvat_box(self, box: Attributes) -> None:
        parent, owner = self._open[-1]
        corners = list(map(float, _CORNERS(box)))
        if "rotation" in box and math.isfinite(degrees := float(box["rotation"])):
            corners = _around_rotated(corners, math.radians(degrees))
        flags = box.get("outside", "0"), box.get("occluded", "0")
        if (state := _state(*flags)) is None:
            raise self._error(f"outside and occluded are 0 or 1; got {quoted(flags)}")
        label = box.get("label") or owner.get("label", "")
        label = "" if label == DEFAULT_LABEL else label
        if parent == "image":
            frame, id = float(owner["id"]), math.nan
        else:
            frame, id = float(box["frame"]), float(owner["id"])
            self._interpolate(frame, id, corners, label)
            self._keyframe = (frame, corners, state) if state in PRESENT else None
        # An outside box only marks where a track ends, unless it is a tracker's guess, which has a score.
        if "score" in box or state in PRESENT:
            time, score = float(box.get("time", math.nan)), float(box.get("score", math.nan))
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


@lru_cache(maxsize=16)
def _state(outside: str, occluded: str) -> State | None:
    flags = _FLAGS.get(outside.strip().lower()), _FLAGS.get(occluded.strip().lower())
    return _STATES.get(flags)


def _around_rotated(corners: list[float], angle: float) -> list[float]:
    """Return the corners of the upright box around a box that is turned about its centre."""
    left, top, right, bottom = corners
    cos, sin, w, h = abs(math.cos(angle)), abs(math.sin(angle)), right - left, bottom - top
    wider, taller = (w * cos + h * sin - w) / 2, (w * sin + h * cos - h) / 2
    return [left - wider, top - taller, right + wider, bottom + taller]
