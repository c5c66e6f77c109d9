"""Measure fmda's speed and accuracy. With no command, `run` everything but peer_accuracy."""

import argparse
import contextlib
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import fmda
from fmda.tracker import thread_count
from perf import accuracy, check, results, tables
from perf.options import Options
from perf.results import BASELINES, LATEST, QUALITY, ROOT, SECTIONS, SPEED, Results, rows_of

REGRESSED, BAD_INPUT = 1, 2
_GROUPS = {"speed": list(SPEED), "quality": list(QUALITY)}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m perf", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="measure sections, print them and merge them into a JSON file")
    run.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(_GROUPS | SECTIONS)}")
    run.add_argument("--data", type=Path, metavar="FOLDER", help="a sequence, a suite, or a folder of suites")
    run.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="an ablation's row")
    compare = commands.add_parser("check", help="measure again, and exit with 1 on a regression")
    compare.add_argument("--accuracy", dest="data", type=Path, metavar="FOLDER", help="check this, not speed")
    compare.add_argument("--slow", metavar="KERNEL", help="make a kernel three times slower")
    publish = commands.add_parser("publish", help="make the JSON file the baselines, and fill in the docs")
    publish.add_argument("--docs", type=Path, default=ROOT / "docs", metavar="FOLDER")
    for command in (run, compare):
        command.add_argument("--only", default="", metavar="NAMES", help="sequences or suites, with commas")
        command.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs")
        command.add_argument(
            "--workers", type=int, default=thread_count(0), help="processes for untimed work"
        )
    for command in (run, publish):
        command.add_argument(
            "--json", type=Path, default=LATEST, metavar="FILE", help="default: build/perf.json"
        )
    for command in (compare, publish):
        command.add_argument("--baselines", type=Path, default=BASELINES, metavar="FILE")
    return parser


def _measure(section: str, options: Options) -> Results:
    began = time.perf_counter()
    measured = {section: results.measure(section, options)}
    print(
        f"## {section} ({time.perf_counter() - began:.0f} s)\n\n{tables.tables(measured)[section]}",
        flush=True,
    )
    return measured


def _run(args: argparse.Namespace, options: Options) -> int:
    sections = [one for name in args.sections or _GROUPS for one in _GROUPS.get(name, [name])]
    if unknown := set(sections) - set(SECTIONS):
        raise fmda.InputError(
            f"there is no section {min(unknown)!r}; there are {', '.join(_GROUPS | SECTIONS)}"
        )
    # Better to hear of a damaged file or a wrong folder before minutes of work.
    results.load(args.json)
    if options.data:
        _ = options.suites
    measured: Results = {}
    for section in dict.fromkeys(sections):
        measured |= _measure(section, options)
        results.merge(args.json, {section: measured[section]})
    if goals := tables.tables(measured)["goals"]:
        print(f"## goals\n\n{goals}")
    return 0


def _check(args: argparse.Namespace, options: Options) -> int:
    baselines, sections = results.load(args.baselines), ("accuracy",) if args.data else check.SPEED_SECTIONS
    if missing := [section for section in sections if section not in baselines]:
        raise fmda.FileError(f"{args.baselines} has no {', '.join(missing)}; run that, then publish")
    if args.data:
        if args.slow:
            raise fmda.InputError("--slow has no effect on --accuracy, which judges no timing")
        rows = accuracy.guarded(options)
        print(tables.score_table(tables.totals(rows), timed=True))
        return _verdict(check.compare_accuracy(rows, rows_of(baselines, "accuracy")))
    from perf.calls import slowed

    measured: Results = {}
    with slowed(args.slow) if args.slow else contextlib.nullcontext():
        for section in sections:
            measured |= _measure(section, options)
    return _verdict(check.compare_speed(measured, baselines))


def _verdict(comparisons: Iterable[check.Comparison]) -> int:
    ordered = sorted(comparisons, key=lambda one: not one.passes)
    if not ordered:
        raise fmda.InputError("the baselines hold none of these sequences, so nothing was checked")
    failures = sum(not one.passes for one in ordered)
    print(*ordered, f"{failures} of {len(ordered)} figures regressed", sep="\n")
    return REGRESSED if failures else 0


def _publish(args: argparse.Namespace) -> int:
    from perf import plots

    latest = results.load(args.json)
    if partial := [section for section, one in latest.items() if one["partial"]]:
        raise fmda.InputError(f"run {', '.join(partial)} again without --quick, --only or --set")
    published = results.merge(args.baselines, latest)
    texts = tables.tables(published)
    for page in args.docs.glob("*.md"):
        text = page.read_text(encoding="utf-8")
        if (filled := tables.filled(text, texts)) != text:
            page.write_text(filled, encoding="utf-8")
    plots.plot_speed(published, args.docs / "speed.png")
    plots.plot_trade_off(published, args.docs / "trade-off.png")
    return 0


def main(argv: list[str] | None = None) -> int:
    """Run the command and return its exit status."""
    arguments = sys.argv[1:] if argv is None else argv
    named = arguments and arguments[0] in ("run", "check", "publish", "-h", "--help")
    args = _parser().parse_args(arguments if named else ["run", *arguments])
    try:
        if args.command == "publish":
            return _publish(args)
        with tempfile.TemporaryDirectory() as scratch:
            only, changes = tuple(filter(None, args.only.split(","))), tuple(getattr(args, "set", ()))
            options = Options(Path(scratch), args.data, only, args.quick, max(args.workers, 1), changes)
            return (_run if args.command == "run" else _check)(args, options)
    except fmda.FmdaError as error:
        print(f"perf: {error}", file=sys.stderr)
        return BAD_INPUT
