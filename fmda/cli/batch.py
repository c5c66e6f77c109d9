"""Track many videos, on this machine's cores or on a Dask cluster."""

import argparse
import contextlib
import difflib
import os
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fmda.cli import BAD_INPUT, describe, options, say
from fmda.cli.progress import load_kernels
from fmda.errors import FileError, FmdaError, InputError
from fmda.io.table import Table, plain_name, read_records
from fmda.io.text import open_text
from fmda.jobs import Job, outcomes_as_they_come
from fmda.pipeline import is_motion

_REQUIRED = ("source", "output")
_FILES = ("boxes", "detections")
_NUMBERS = {"detect_every": 1, "start": 0, "stop": 1}  # with the least value of each
_MISSPELT = 0.75
_CONNECT_SECONDS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    columns = ", ".join((*_REQUIRED, *_FILES, *_NUMBERS))
    parser.add_argument(
        "jobs", metavar="JOBS.csv", help=f"a row for each video, with columns from: {columns}"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=options.whole_number(1), metavar="N", help="default: one a core")
    where.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers see the files")
    options.add_method(parser)


def run(args: argparse.Namespace) -> int:
    """Run the jobs, reporting each as it ends. The status is 0 only if every output is complete."""
    jobs = read_jobs(args.jobs)
    own_files = {os.path.realpath(path) for path in (args.jobs, args.config) if path}
    for job in jobs:
        if os.path.realpath(job.output) in own_files:
            raise FileError(f"the output {os.fspath(job.output)!r} would overwrite an input")
    tracker_options = {"method": args.method, "config": options.config_of(args)}
    if args.scheduler is None:
        # Once here, and not in every worker at the same time.
        load_kernels(args.method, 1)
    counts = Counter[str]()
    with _executor(args.scheduler) as executor:
        outcomes = outcomes_as_they_come(jobs, executor, args.workers or 0, tracker_options)
        with contextlib.closing(outcomes):
            for _, outcome in tqdm(outcomes, total=len(jobs), unit=" videos", leave=False, disable=None):
                job, error = outcome.job, outcome.error
                counts["failed" if error else "skipped" if outcome.skipped else "done"] += 1
                if error:
                    kind = "" if isinstance(error, FmdaError) else f"{type(error).__name__}: "
                    say(f"failed {job.source}: {kind}{describe(error)}")
                elif not outcome.skipped:
                    say(f"wrote {job.output}: {outcome.frames:,} frames in {outcome.seconds:.1f} s")
    say(f"{counts['done']} done, {counts['skipped']} skipped as already finished, {counts['failed']} failed")
    return BAD_INPUT if counts["failed"] else 0


def read_jobs(path: str) -> list[Job]:
    """Read a table of jobs, whose paths are relative to the table."""
    _refuse_misspelt_columns(path)
    jobs = []
    for line, cells in read_records(path, _REQUIRED, (*_FILES, *_NUMBERS)):
        try:
            if missing := [name for name in _REQUIRED if not cells[name]]:
                raise InputError(f"the {missing[0]} is missing")
            folder = Path(path).parent
            jobs.append(Job(**{name: _value(name, text, folder) for name, text in cells.items() if text}))
        except (InputError, argparse.ArgumentTypeError) as error:
            raise InputError(f"{path!r}, line {line}: {error}") from None
    if not jobs:
        raise InputError(f"{path!r} lists no jobs")
    return jobs


def _refuse_misspelt_columns(path: str) -> None:
    """A column of notes is passed over, but one named "detection" was meant to be used."""
    known = {plain_name(name): name for name in (*_REQUIRED, *_FILES, *_NUMBERS)}
    with open_text(path) as file:
        table = Table(file, lambda names: set(_REQUIRED) <= set(names))
    for name in table.names:
        nearest = difflib.get_close_matches(name, known, n=1, cutoff=_MISSPELT)
        if nearest and nearest[0] not in table.names:
            raise file.error(table.line, f"no column is called {name!r}; write {known[nearest[0]]!r}")


def _value(name: str, text: str, folder: Path) -> Any:
    if name in _NUMBERS:
        # Spreadsheets and data frames write 5 as 5.0 or 5E+00.
        if re.fullmatch(r"\d+[.,]00?|\d([.,]\d+)?[eE]\+?\d\d?", text):
            text = f"{float(text.replace(',', '.')):.15g}"
        return options.whole_number(_NUMBERS[name])(text)
    if name == "boxes" and re.fullmatch(r"[-+\d\s.,;()\[\]]+", text) and not os.path.exists(folder / text):
        return options.typed_boxes(text)
    if name == "detections" and is_motion(text):
        return text
    if "\0" in text:
        raise InputError(f"{text!r} is not a path")
    # A table that was typed on Windows works elsewhere too.
    return folder / os.path.expanduser(text.replace("\\", "/"))


@contextlib.contextmanager
def _executor(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install "fmda[dask]"') from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address!r}: {error}") from None
    with client:
        if not client.nthreads():
            say(f"waiting for workers to join {address}")
        yield client.get_executor()
