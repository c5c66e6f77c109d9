"""Results as Markdown tables, and their places in the docs."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from perf.goals import goal_rows
from perf.options import Row, Rows
from perf.peers import PEERS
from perf.protocol import summarise
from perf.results import Results, rows_of

_MARKED = re.compile(r"(<!-- perf:(\w+) -->\n).*?(<!-- /perf -->)", re.DOTALL)
_NOTHING = "Not measured.\n"
_PAIR = {"ms": "ms a frame", "against": "Against", "ratio": "Ratio"}
_SCORES = {
    "success": "Success",
    "iou": "IoU",
    "lost": "Lost",
    "median_error": "Median error, px",
    "trust": "Trust",
    "claimed": "Claimed",
}

# The heading of each column, of which "" is the row's name.
COLUMNS: dict[str, dict[str, str]] = {
    "goals": {"": "Figure", "value": "Measured", "goal": "Goal", "met": "Met"},
    "kernels": {
        "": "Kernel",
        "us": "µs a call",
        "speed-up": "× NumPy reference",
        "rate": "10⁹ multiply-adds a second",
        "share": "Share of sgemm",
    },
    "assembly": {
        "": "Kernel",
        "vector": "Vector loops",
        "scalar": "Scalar loops",
        "instructions": "Vector instructions",
        "bits": "Register bits",
    },
    "methods": {
        "": "Tracker",
        "add": "`add`",
        "update": "`update`",
        "track": "`fmda.track`",
        "command": "`fmda track`",
        "CSRT": "× CSRT",
    },
    "peers": {"": "Sequence", "suite": "Suite", "ms": "`joint`, ms"} | {name: f"× {name}" for name in PEERS},
    "scaling": {"": "Case"} | _PAIR,
    "threads": {
        "": "Scene",
        "one": "One, ms",
        "two": "Two, ms",
        "speed-up": "Speed-up",
        "after pauses": "Speed-up after pauses",
        "identical": "Identical",
    },
    "video": {"": "Case", "sequence": "Sequence"} | _PAIR,
    "annotations": {"": "Step", "us": "µs a row", "ratio": "Against a fifth of the rows"},
    "startup": {
        "": "Process",
        "seconds": "Seconds",
        "ratio": "Against `import numba`",
        "imports Numba": "Imports Numba",
        "says why": "Says why",
    },
    "memory": {"": "Case", "MB": "MB", "frames": "Frames", "growth": "Growth after the first tenth, MB"},
}


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return (
            f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}" if abs(value) >= 0.1 else f"{value:.3f}"
        )
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def markdown(rows: Iterable[tuple[str, Row]], columns: Mapping[str, str]) -> str:
    """Lay out named rows, without the columns that none of them has."""
    named = [row | {"": name} for name, row in rows]
    keys = [key for key in columns if any(key in row for row in named)]
    lines = [[columns[key] for key in keys], ["---"] * len(keys)]
    lines += [[_text(row.get(key)) for key in keys] for row in named]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) if named else ""


def totals(rows: Rows) -> Rows:
    """Reduce an accuracy section to one row for each suite and entry."""
    return {
        suite: {entry: summarise(sequences.values()) for entry, sequences in entries.items()}
        for suite, entries in rows.items()
    }


def with_peers(results: Results) -> Rows:
    """Return the totals of `accuracy`, then the peers': measured if they were, and else as recorded."""
    recorded = json.loads(Path(__file__).with_name("recorded_peers.json").read_text(encoding="utf-8"))
    suites, measured = totals(rows_of(results, "accuracy")), totals(rows_of(results, "peer_accuracy"))
    for suite, entries in suites.items():
        # Equal numbers of trials tell the recorded suite from another that has its name.
        trials = {row["trials"] for row in entries.values()}
        entries |= measured.get(suite, {})
        for entry, row in recorded.get(suite, {}).items():
            if entry not in entries and row["trials"] in trials:
                entries[f"{entry} (recorded)"] = row
    return suites


def score_table(suites: Rows, timed: bool = False) -> str:
    """Lay out totals, with the runs over whole sequences last in each suite."""
    rows = [
        (entry, row | {"suite": suite})
        for suite, entries in suites.items()
        for entry, row in sorted(entries.items(), key=lambda item: "--whole" in item[0])
    ]
    columns = {"suite": "Suite", "": "Tracker", "trials": "Trials"} | _SCORES
    return markdown(rows, columns | ({"ms": "ms a target"} if timed else {}))


def _side_by_side(groups: Rows, heading: str) -> str:
    """Lay out figures by group and then row, with success / IoU / lost in one column a group."""
    rows: Rows = {}
    for group, members in groups.items():
        for name, row in members.items():
            rows.setdefault(name, {})[group] = f"{row['success']:.3f} / {row['iou']:.3f} / {row['lost']}"
    return markdown(rows.items(), {"": heading} | {group: f"`{group}`" for group in groups})


def _by_sequence(rows: Rows) -> str:
    methods: Rows = {}
    for entries in rows.values():
        for entry, sequences in entries.items():
            methods.setdefault(entry, {}).update(sequences)
    return _side_by_side(methods, "Sequence")


def _machines(results: Results) -> str:
    machines = {json.dumps(one["machine"]): one["machine"] for one in results.values()}.values()
    return "".join(
        f"{one['processor']}, {one['cores']} cores, compiled for {one['compiled for']}; "
        f"{', '.join(map(' '.join, one['versions'].items()))}.\n"
        for one in machines
    )


def tables(results: Results) -> dict[str, str]:
    """Return the text for each marker. It is empty if its section has not run."""
    plain = {name: rows_of(results, name) for name in COLUMNS} | {"goals": goal_rows(results)}
    return {name: markdown(rows.items(), COLUMNS[name]) for name, rows in plain.items()} | {
        "accuracy": score_table(with_peers(results)),
        "sequences": _by_sequence(rows_of(results, "accuracy")),
        "variants": score_table(totals(rows_of(results, "variants"))),
        "ablation": _side_by_side(totals(rows_of(results, "ablation")), "Change"),
        "peer_accuracy": score_table(totals(rows_of(results, "peer_accuracy"))),
        "machine": _machines(results),
    }


def filled(page: str, texts: Mapping[str, str]) -> str:
    """Put each text between its `<!-- perf:NAME -->` and the next `<!-- /perf -->`."""
    return _MARKED.sub(lambda match: "\n".join([match[1], texts[match[2]] or _NOTHING, match[3]]), page)
