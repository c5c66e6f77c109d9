"""The docs' two pictures."""

import statistics
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from perf.options import Rows
from perf.peers import PEERS
from perf.results import Results, rows_of
from perf.tables import with_peers

_COLOURS = dict(zip(("joint", *PEERS), ("#0072b2", "#d55e00", "#009e73", "#999999", "#cc79a7"), strict=True))
_TIME = "Milliseconds a target and frame, one thread"


def _times(rows: Rows) -> dict[str, list[float]]:
    columns = {"joint": "ms"} | {name: f"{name} ms" for name in PEERS}
    first = next(iter(rows.values()))
    return {name: [row[key] for row in rows.values()] for name, key in columns.items() if key in first}


def _finish(axes: Any, path: Path) -> None:
    axes.set(xscale="log", xlabel=_TIME)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.figure.savefig(path, dpi=100)


def plot_speed(results: Results, path: Path) -> None:
    """Draw every tracker's time on every sequence, if they were measured."""
    if rows := rows_of(results, "peers"):
        axes = Figure((7.5, 1.4 + 0.22 * len(rows)), layout="constrained").subplots()
        for (name, times), marker in zip(_times(rows).items(), "osD^v", strict=False):
            axes.plot(times, list(rows), marker, color=_COLOURS[name], label=name)
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.figure.legend(loc="outside upper center", ncols=len(_COLOURS), frameon=False)
        _finish(axes, path)


def plot_trade_off(results: Results, path: Path) -> None:
    """Draw lost targets against time on the suite with the most trials, if both were measured."""
    suites = with_peers(results)
    suite = max(suites, key=lambda name: suites[name]["joint"]["trials"], default=None)
    if not (rows := {name: row for name, row in rows_of(results, "peers").items() if row["suite"] == suite}):
        return
    axes, entries = Figure((6, 3.6), layout="constrained").subplots(), suites[str(suite)]
    for name, times in _times(rows).items():
        if scores := entries.get(name, entries.get(f"{name} (recorded)")):
            place = statistics.mean(times), scores["lost"]
            axes.plot(*place, "o", color=_COLOURS[name], markersize=8)
            axes.annotate(name, place, (8, 3), textcoords="offset points")
    axes.margins(0.15)
    axes.set(ylim=(0, None), ylabel=f"Lost, of {entries['joint']['trials']} trials in {suite}")
    _finish(axes, path)
