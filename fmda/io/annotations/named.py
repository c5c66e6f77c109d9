"""Formats whose columns have names, all 0-based: CSV with a header, and JSON Lines."""

import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice, repeat
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmda.io.annotations.rows import Rows, from_centres, from_corners
from fmda.io.table import Columns, Table, plain_name
from fmda.io.text import TextFile
from fmda.quoting import quoted
from fmda.trajectories import Row

CSV_HEADER = "frame,time,id,x,y,w,h,score,state\n"

# Each column's plain names, the preferred one first.
_ALIASES = {
    "frame": (
        "frame",
        "frameindex",
        "frameidx",
        "frameid",
        "framenumber",
        "framenum",
        "frameno",
        "startframe",
    ),
    "time": ("time", "times", "seconds"),
    "id": ("trackid", "trackerid", "targetid", "objectid", "id", "track", "target", "identity", "person"),
    "x": ("x", "left", "xmin", "x1", "xtl", "bboxx", "bboxleft"),
    "y": ("y", "top", "ymin", "y1", "ytl", "bboxy", "bboxtop"),
    "w": ("w", "width", "bboxw", "bboxwidth"),
    "h": ("h", "height", "bboxh", "bboxheight"),
    "right": ("right", "xmax", "x2", "xbr"),
    "bottom": ("bottom", "ymax", "y2", "ybr"),
    "cx": ("cx", "xc", "xcenter", "xcentre", "centerx", "centrex"),
    "cy": ("cy", "yc", "ycenter", "ycentre", "centery", "centrey"),
    "score": ("score", "confidence", "conf"),
    "state": ("state",),
    "label": ("label", "classname", "class", "name"),
}
_TEXTS = ("state", "label")
# Corners come first: beside them, some tools' "width" and "height" are the image's.
_BOX_FORMS: dict[tuple[str, ...], Callable[[NDArray[Any]], NDArray[Any]]] = {
    ("x", "y", "right", "bottom"): from_corners,
    ("x", "y", "w", "h"): np.asarray,
    ("cx", "cy", "w", "h"): from_centres,
}
_OTHERS = ("frame", "time", "id", "score", *_TEXTS)
_ROWS_AT_ONCE = 512


def _box_form(columns: Collection[str]) -> tuple[str, ...]:
    return next((form for form in _BOX_FORMS if all(column in columns for column in form)), ())


def columns_named(names: Collection[str]) -> list[str]:
    """Return the columns to read from a file with these plain names; none if they give no box."""
    found = [column for column, aliases in _ALIASES.items() if any(alias in names for alias in aliases)]
    form = _box_form(found)
    return [*form, *(column for column in _OTHERS if column in found)] if form else []


def read_csv(table: Table) -> Rows:
    """Read a table under a header, or rows of x, y, w, h alone."""
    if table.names:
        found = {column: table.column(*_ALIASES[column]) for column in columns_named(table.names)}
        places = {column: place for column, place in found.items() if place is not None}
    elif len(table.first) == 4:
        places = {column: place for place, column in enumerate("xywh")}
    else:
        problem = f"{len(table.first)} values and no header; add one, such as frame,id,x,y,w,h"
        raise table.file.error(table.line, problem)
    return _as_rows(table.file, table.read(places, _TEXTS))


def read_jsonl(file: TextFile) -> Rows:
    """Read one JSON object a line, whose keys are a CSV file's columns."""
    parts: dict[str, list[NDArray[Any]]] = {}
    records, form = _records(file), None
    while batch := list(islice(records, _ROWS_AT_ONCE)):
        form = form or _box_form(batch[0][1])
        lines, spellings, objects = zip(*batch, strict=True)
        parts.setdefault("line", []).append(np.array(lines))
        for column in (*form, *_OTHERS):
            values = list(map(dict.get, objects, map(dict.get, spellings, repeat(column))))
            parts.setdefault(column, []).append(_json_column(file, column, values, lines))
    if not parts:
        return Rows(file, np.empty(0), np.empty((0, 4)))
    return _as_rows(file, {column: np.concatenate(parts.pop(column)) for column in list(parts)})


def _records(file: TextFile) -> Iterator[tuple[int, dict[str, str], dict[Any, Any]]]:
    """Yield each object with its line number and its key for each column."""
    for line, text in enumerate(file.lines(), 1):
        if text.isspace():
            continue
        try:
            record = json.loads(text)
        except (ValueError, RecursionError):
            record = None
        keys = _json_keys(tuple(record)) if isinstance(record, dict) else {}
        if not keys:
            problem = f"expected a JSON object with the keys x, y, w and h; got {quoted(text.strip())}"
            raise file.error(line, problem)
        yield line, keys, record


@lru_cache(maxsize=16)
def _json_keys(keys: tuple[str, ...]) -> dict[str, str]:
    spelled = {plain_name(key): key for key in keys}
    return {
        column: next(spelled[alias] for alias in _ALIASES[column] if alias in spelled)
        for column in columns_named(spelled)
    }


def _json_column(file: TextFile, column: str, values: list[Any], lines: Sequence[int]) -> NDArray[Any]:
    if column in _TEXTS:
        texts = ["" if value is None else str(value) for value in values]
        return np.array(list(map({text: text for text in texts}.get, texts)), dtype=object)
    if set(map(type, values)) <= {int, float, NoneType}:
        with suppress(OverflowError):
            return np.array(values, np.float64)
    numbers = np.empty(len(values))
    for row, value in enumerate(values):
        try:
            # Going through text refuses true and false, which are ints to Python.
            numbers[row] = math.nan if value is None else float(str(value))
        except ValueError:
            raise file.error(lines[row], f"{column} is {quoted(value)}, not a number") from None
    return numbers


def _as_rows(file: TextFile, columns: Columns) -> Rows:
    form = _box_form(columns)
    return Rows(
        file,
        columns["line"],
        _BOX_FORMS[form](np.column_stack([columns.pop(column) for column in form])),
        **{f"{column}s": columns.get(column) for column in _OTHERS},
    )


def csv_text(rows: Iterable[Row]) -> str:
    """Return the lines under `CSV_HEADER`. A time that is not known is left empty."""
    pattern = "%d,%.6f,%d,%.3f,%.3f,%.3f,%.3f,%.4f,%s\n"
    return "".join([pattern % row[:9] for row in rows]).replace(",nan,", ",,")


def jsonl_text(rows: Iterable[Row]) -> str:
    """Return one JSON object a row, with the CSV file's columns and the label."""
    pattern = (
        '{"frame": %d, "time": %.6f, "id": %d, "x": %.3f, "y": %.3f, "w": %.3f, "h": %.3f, '
        '"score": %.4f, "state": "%s", "label": %s}\n'
    )
    # A label cannot hold the text replaced here, since its quotes are escaped.
    text = "".join([pattern % (*row[:9], _json_label(row[9])) for row in rows])
    return text.replace('"time": nan', '"time": null')


@lru_cache(maxsize=1024)
def _json_label(label: str | None) -> str:
    return json.dumps(label)
