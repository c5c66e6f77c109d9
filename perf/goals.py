"""The speed that the default method aims for, and how the measured ratios stand against it."""

import contextlib
import statistics
from collections.abc import Callable
from typing import NamedTuple

from perf.options import Rows
from perf.results import Results, rows_of


class Goal(NamedTuple):
    """`figure` picks a number from a section's rows, which should be `≥` or `≤` its bound."""

    name: str
    section: str
    figure: Callable[[Rows], float]
    relation: str
    bound: float

    def is_met(self, value: float) -> bool:
        return value >= self.bound if self.relation == "≥" else value <= self.bound


def _cell(row: str, column: str = "ratio") -> Callable[[Rows], float]:
    return lambda rows: rows[row][column]


def _least_against_dlib(rows: Rows) -> float:
    return min(row["dlib"] for row in rows.values() if row["several"])


def _alone_against_csrt(rows: Rows) -> float:
    alone = [row for row in rows.values() if not row["several"]]
    return statistics.mean(row["CSRT ms"] for row in alone) / statistics.mean(row["ms"] for row in alone)


def _two_threads(rows: Rows) -> float:
    many = [row for name, row in rows.items() if int(name.split()[0]) >= 20]
    return min(row["speed-up"] * row["identical"] for row in many)


def _growth(rows: Rows) -> float:
    return max(row["growth"] for row in rows.values() if "growth" in row)


GOALS = (
    Goal("Times CSRT's speed, PETS09-S2L1", "peers", _cell("PETS09-S2L1", "CSRT"), "≥", 100),
    Goal("Times dlib's speed, worst sequence with several targets", "peers", _least_against_dlib, "≥", 15),
    Goal("Times CSRT's speed, over the sequences with one target", "peers", _alone_against_csrt, "≥", 60),
    Goal("Slowest 1% of frames / median", "scaling", _cell("slowest 1% of frames / median"), "≤", 3),
    Goal("4K / 480p frames", "scaling", _cell("4K / 480p frames"), "≤", 1.3),
    Goal("600 px / 60 px boxes", "scaling", _cell("600 px / 60 px boxes"), "≤", 2),
    Goal("500 / 50 targets", "scaling", _cell("500 / 50 targets"), "≤", 12),
    Goal("Speed-up on two threads, 20 targets or more, same results", "threads", _two_threads, "≥", 1.7),
    Goal("`fmda track` / decoding, two cores", "video", _cell("fmda track / decoding, two cores"), "≤", 1.3),
    Goal("Drawing and encoding / encoding", "video", _cell("drawing and encoding / encoding"), "≤", 1.3),
    Goal("`import fmda` / `import numba`", "startup", _cell("import fmda"), "≤", 1.3),
    Goal(
        "First result, cache warm, s", "startup", _cell("first result, joint, cache warm", "seconds"), "≤", 2
    ),
    Goal(
        "First result, cache cold, s", "startup", _cell("first result, joint, cache cold", "seconds"), "≤", 30
    ),
    Goal("MB a target", "memory", _cell("a target, joint", "MB"), "≤", 3),
    Goal("MB of growth in a long run", "memory", _growth, "≤", 1),
)


def goal_rows(results: Results) -> Rows:
    """Return a row for each goal whose figure was measured."""
    rows = {}
    for goal in GOALS:
        # A section, a sequence or a peer may be absent.
        with contextlib.suppress(KeyError, ValueError):
            value = float(goal.figure(rows_of(results, goal.section)))
            rows[goal.name] = {
                "value": value,
                "goal": f"{goal.relation} {goal.bound}",
                "met": goal.is_met(value),
            }
    return rows
