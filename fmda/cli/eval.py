"""Score tracks against ground truth."""

import argparse
import json
import os
import sys
from typing import TYPE_CHECKING

from fmda.errors import InputError

if TYPE_CHECKING:
    from fmda.metrics import Evaluation

# Heading, figure and decimal places.
_COLUMNS = (
    ("boxes", "boxes", 0),
    ("coverage", "coverage", 3),
    ("overlap", "overlap", 3),
    ("success", "success", 3),
    ("AUC", "auc", 3),
    ("precision", "precision", 3),
    ("centre error", "centre_error", 1),
    ("switches", "switches", 0),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    from fmda.io.annotations import FORMATS

    parser.add_argument("result", metavar="RESULT", help="a file of tracks")
    parser.add_argument("truth", metavar="TRUTH", help="a ground-truth file, or a sequence folder")
    parser.add_argument("--plot", metavar="FILE.png", help="plot overlap by frame, success and precision")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument(
        "--followed",
        action="store_true",
        help="score only the targets in RESULT, each from the frame after its first row to its last",
    )
    parser.add_argument("--guesses", action="store_true", help="score lost and outside targets' boxes too")
    for option, file in (("--input-format", "TRUTH"), ("--result-format", "RESULT")):
        parser.add_argument(
            option, type=str.lower, choices=FORMATS, help=f"the format of {file} (default: detected)"
        )


def run(args: argparse.Namespace) -> int:
    """Print the figures, and return the exit status."""
    from fmda.io.annotations import annotation_file, read_tracks
    from fmda.io.outputs import check_outputs
    from fmda.metrics import evaluate
    from fmda.plots import check_plot, save_plot

    if os.path.isdir(args.result):
        raise InputError(f"RESULT is a file of tracks, and comes before TRUTH; {args.result!r} is a folder")
    truth_file = annotation_file(args.truth)
    if args.plot is not None:
        check_outputs([args.plot], [args.result, args.truth, truth_file])
        check_plot(args.plot)
    result = read_tracks(args.result, args.result_format, truth=False)
    truth = read_tracks(truth_file, args.input_format, truth=True)
    if not len(truth):
        raise InputError(f"{str(truth_file)!r} holds no boxes")
    evaluation = evaluate(result, truth, followed=args.followed, guesses=args.guesses)
    if args.plot is not None:
        save_plot(evaluation, args.plot)
    print(json.dumps(evaluation.as_dict(), indent=1) if args.json else _table(evaluation))
    if unmatched := len(evaluation.per_target.keys() - evaluation.matches.keys()):
        print(
            f"{unmatched} of {len(evaluation.per_target)} true targets have no result and count as failures; "
            "--followed leaves them out",
            file=sys.stderr,
        )
    return 0


def _table(evaluation: "Evaluation") -> str:
    overall = evaluation.as_dict()
    rows = [["target", "result", *(heading for heading, _, _ in _COLUMNS)]]
    for name, figures in (*overall["per_target"].items(), ("overall", overall)):
        cells = ["-" if figures[key] is None else f"{figures[key]:.{places}f}" for _, key, places in _COLUMNS]
        result_id = figures.get("result_id", "")
        rows.append([name, "-" if result_id is None else str(result_id), *cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)
