"""The table of the joint method's targets, and the arrays that its kernels fill on each frame."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fmda._jit.model import (
    ADAPT_JOB,
    GRID_CELLS,
    LONGEST_SIDE,
    PASSING_SLOT,
    PEAK,
    PEAKS,
    SEARCH_JOB,
    SHAPE,
    SHORTEST_SIDE,
    Record,
    Records,
)
from fmda._jit.rules.decision import MOST_COVERS
from fmda._jit.rules.frame import place_target
from fmda._jit.rules.records import MOVER, QUESTION, REPORT, TARGET
from fmda._jit.rules.target import LARGEST_SIDE, LEAST_COLOUR, LEAST_RESPONSE, SMALLEST_SIDE
from fmda.methods.base import Motion
from fmda.snapshot import Arrays, Snapshot
from fmda.tracks import Box

# A caller's step sizes, in units of √(w·h), that stand for the default motion and for free resizing.
USUAL_STEP, USUAL_SIZE_STEP = 0.11, 0.01
FIRST_RESPONSE = 0.77
LEAST_VIEW = 1e-3

_ANY, _POSITIVE, _COUNT = (-1e18, 1e18), (0, 1e18), (0, 2**62)
# The fields that are saved, with their limits.
_TARGET_LIMITS = {
    **dict.fromkeys(("w", "h"), (SMALLEST_SIDE, LARGEST_SIDE)),
    "columns": (SHORTEST_SIDE, LONGEST_SIDE),
    "given_aspect": (1e-9, 1e18),
    "growth": (-0.5, 0.5),
    "acceleration": (0, 1e6),
    **dict.fromkeys(("size_freedom", "security", "suspect"), (0, 1)),
    "best_view": (LEAST_VIEW, 1),
    "usual_response": (LEAST_RESPONSE, 1),
    "usual_colour": (LEAST_COLOUR, 2),
    "stored": (1, PASSING_SLOT),
    **dict.fromkeys(("lessons", "missed"), _COUNT),
    **dict.fromkeys(("recent_fit", "last_x", "last_y", "last_speed_x", "last_speed_y"), _ANY),
}
_MOVER_LIMITS = {
    **dict.fromkeys(MOVER.names or (), _ANY),
    **dict.fromkeys(("position_variance", "surprise_x", "surprise_y", "jitter"), _POSITIVE),
    "sightings": _COUNT,
}
# What belongs to the object followed rather than to the identity.
_TRADED = ("mover", "missed", "last_x", "last_y", "last_speed_x", "last_speed_y", "w", "h")
_TRADED_FOR_A_FRAME = ("peak", "clear")

_BYTES = np.dtype((np.void, TARGET.itemsize))


class Targets:
    """One record a target, in the order they were added. `rows` finds them by id."""

    def __init__(self) -> None:
        self._adopt(np.zeros(0, TARGET))

    def _adopt(self, records: Records) -> None:
        count = len(records)
        self.records = records
        self.ids: list[int] = records["id"].tolist()
        self.rows = dict(zip(self.ids, range(count), strict=True))
        self.searches, self.lessons = np.zeros(count, SEARCH_JOB), np.zeros(count, ADAPT_JOB)
        self.peaks, self.questions = np.zeros((count, PEAKS), PEAK), np.empty(count * PEAKS, QUESTION)
        self.shapes, self.reports = np.zeros(count, SHAPE), np.zeros(count, REPORT)
        self.covers, self.draws = np.empty((count * MOST_COVERS, 4)), np.empty((count, 2))

    def __getitem__(self, id: int) -> Record:
        return self.records[self.rows[id]]

    def add(self, id: int, box: Box, motion: Motion | None, acceleration: float, in_view: float) -> None:
        """Start a target at `box`, with a grid of about GRID_CELLS square cells."""
        new = np.zeros(1, TARGET)
        target = new[0]
        for name in ("rows", "columns", "stored", "size_freedom", "usual_colour", "recent_fit"):
            target[name] = 1
        # With a grid of one cell, that cell has the shape of the padded box.
        place_target(new, 0, *map(float, box), False)
        columns = round(math.sqrt(GRID_CELLS * target["cell_w"] / target["cell_h"]))
        target["columns"] = columns = min(max(columns, SHORTEST_SIDE), LONGEST_SIDE)
        target["id"], target["rows"], target["acceleration"] = id, round(GRID_CELLS / columns), acceleration
        target["best_view"], target["usual_response"] = min(max(in_view, LEAST_VIEW), 1.0), FIRST_RESPONSE
        if motion is not None:
            target["acceleration"] *= max(motion[:2]) / target["scale"] / USUAL_STEP
            target["size_freedom"] = min(max(motion[2:]) / target["scale"] / USUAL_SIZE_STEP, 1.0)
        place_target(new, 0, *map(float, box), False)
        # As bytes, because NumPy copies records a field at a time.
        self._adopt(np.concatenate([self.records.view(_BYTES), new.view(_BYTES)]).view(TARGET))

    def remove(self, id: int) -> None:
        self._adopt(np.delete(self.records.view(_BYTES), self.rows[id]).view(TARGET))

    def place(self, id: int, box: Box, detected: bool = False) -> None:
        """Put a target at `box`. A detection that is near keeps its velocity."""
        place_target(self.records, self.rows[id], *map(float, box), detected)

    def box(self, id: int) -> Box:
        """Return a target's box as it is now."""
        target = self[id]
        return Box(target.mover.x - target.w / 2, target.mover.y - target.h / 2, target.w, target.h)

    def reported_boxes(self, rows: Sequence[int]) -> list[tuple[float, ...]]:
        """Return the boxes that `conclude` last reported, which is quicker."""
        return [self.reports.item(row)[-4:] for row in rows]

    def trade_places(self, first: int, second: int) -> None:
        """Let the targets in two rows each follow the other's object."""
        for column in (self.reports, *(self.records[name] for name in (*_TRADED, *_TRADED_FOR_A_FRAME))):
            column[[first, second]] = column[[second, first]]

    def snapshot(self) -> Arrays:
        return {
            f"{part}.{name}": table[name].copy()
            for part, table, limits in _saved_parts(self.records)
            for name in limits
        }

    def restore(self, ids: Sequence[int], saved: Snapshot) -> None:
        records = np.zeros(len(ids), TARGET)
        for part, table, limits in _saved_parts(records):
            for name, (low, high) in limits.items():
                table[name] = saved.part(part).take(name, table.dtype[name], (len(ids),), low, high)
        records["id"], records["rows"] = ids, np.round(GRID_CELLS / records["columns"])
        self._adopt(records)


def _saved_parts(records: Records) -> tuple[tuple[str, Records, dict[str, Any]], ...]:
    return ("targets", records, _TARGET_LIMITS), ("movers", records["mover"], _MOVER_LIMITS)
