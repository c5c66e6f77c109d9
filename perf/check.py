"""Compare figures with their baselines. Nothing here measures."""

import math
import statistics
from collections.abc import Iterator
from typing import NamedTuple

from perf.options import Rows
from perf.protocol import summarise
from perf.results import Results, rows_of

SPEED_SECTIONS = ("kernels", "assembly", "methods", "scaling")

# How many times its baseline a ratio may be. Processors differ more in how they run unlike code.
LIKE_CODE, UNLIKE_CODE = 1.5, 2.0
# Rounding sends a tracker down another path, and the effect shrinks with the root of the trials. These
# are about twice what is seen between processors: 0.03 and 11 lost in 268 trials, 0.08 and 4 in 39.
SHARE_SLACK, LOST_SLACK = 0.5, 0.7


class Comparison(NamedTuple):
    """A figure now and in the baselines, and the worst value that still passes."""

    name: str
    value: float
    baseline: float
    limit: float

    @property
    def passes(self) -> bool:
        return self.value <= self.limit if self.limit > self.baseline else self.value >= self.limit

    def __str__(self) -> str:
        figures = f"{self.value:.4g} (baseline {self.baseline:.4g}, limit {self.limit:.4g})"
        return f"{'ok' if self.passes else 'REGRESSED':9} {self.name}: {figures}"


def compare_speed(now: Results, baselines: Results) -> Iterator[Comparison]:
    """Compare only ratios within a run, so that the speed of the machine cancels."""
    kernels, old_kernels = rows_of(now, "kernels"), rows_of(baselines, "kernels")
    drifts = {
        name: row["us"] / old_kernels[name]["us"] for name, row in kernels.items() if name in old_kernels
    }
    sgemm = drifts.pop("sgemm")
    is_same_code = len({side["kernels"]["machine"]["compiled for"] for side in (now, baselines)}) == 1
    slack = LIKE_CODE if is_same_code else UNLIKE_CODE
    # The kernels are each other's best yardstick. Sgemm shows whether they have all slowed together.
    usual = statistics.median(drifts.values())
    yield Comparison(
        "the median kernel's time over sgemm's, relative to baseline", usual / sgemm, 1, UNLIKE_CODE
    )
    for name, drift in drifts.items():
        yield Comparison(
            f"{name}'s time over the median kernel's, relative to baseline", drift / usual, 1, slack
        )
    for name, value, old in _shared(now, baselines, "assembly", "instructions"):
        if old:
            # How far loops are unrolled, and how wide, differs five times over between processors.
            least = old / 4 if is_same_code else 1
            yield Comparison(f"{name}'s vector instructions in loops", value, old, least)
    for name, value, old in _shared(now, baselines, "methods", "track"):
        label = f"{name}'s time over the median kernel's, relative to baseline"
        yield Comparison(label, value / old / usual, 1, slack)
    for name, value, old in _shared(now, baselines, "scaling", "ratio"):
        yield Comparison(name, value, old, old * LIKE_CODE)


def _shared(
    now: Results, baselines: Results, section: str, column: str
) -> Iterator[tuple[str, float, float]]:
    old = rows_of(baselines, section)
    for name, row in rows_of(now, section).items():
        if column in row and name in old:
            yield name, row[column], old[name][column]


def compare_accuracy(now: Rows, baselines: Rows) -> Iterator[Comparison]:
    """Compare each entry's totals in each suite, over the sequences that both sides have."""
    for suite, entries in now.items():
        for entry, rows in entries.items():
            old_rows = baselines.get(suite, {}).get(entry, {})
            if not (shared := [name for name in rows if name in old_rows]):
                continue
            new, old = (summarise(side[name] for name in shared) for side in (rows, old_rows))
            root, label = math.sqrt(old["trials"]), f"{suite}, {entry}"
            for name in ("success", "iou", "trust", "claimed"):
                yield Comparison(f"{label}, {name}", new[name], old[name], old[name] - SHARE_SLACK / root)
            yield Comparison(f"{label}, lost", new["lost"], old["lost"], old["lost"] + LOST_SLACK * root)
            yield Comparison(f"{label}, trials", new["trials"], old["trials"], old["trials"])
