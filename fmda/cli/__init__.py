"""The `fmda` command. Each subcommand is a module with `add_arguments(parser)` and `run(args) -> int`."""

import argparse
import os
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from fmda.errors import FmdaError

_COMMANDS = {
    "demo": "draw a scene of look-alike walkers, track it and score the result",
    "track": "follow targets through a video or a folder of images",
    "eval": "score a result against the truth",
    "render": "draw a file of tracks over its video",
    "batch": "track many videos, on this machine's cores or on a Dask cluster",
}
BAD_INPUT = 2
_BY_SIGNAL = 128
_BROKEN_PIPE = _BY_SIGNAL + 13


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    # Idle BLAS and OpenMP threads spin on cores that the decoder needs. Both read this as they load.
    if "numpy" not in sys.modules:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say(f"warning: {message}")
            args = _parser(arguments[0] if arguments else None).parse_args(arguments)
            status = import_module(f"fmda.cli.{args.command}").run(args)
            sys.stdout.flush()
            return status
    except KeyboardInterrupt as error:
        say("interrupted" + describe(error))
        return _BY_SIGNAL + signal.SIGINT
    except BrokenPipeError:
        # A reader such as `head` has had enough. Python would complain again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except (FmdaError, OSError) as error:
        say(describe(error))
        return BAD_INPUT


def say(message: str) -> None:
    """Print one line to standard error, above the progress bar if there is one."""
    from tqdm import tqdm

    tqdm.write("fmda: " + " ".join(message.splitlines()), file=sys.stderr)


def describe(error: BaseException) -> str:
    """Return an error's message together with its notes, which say where the work stopped."""
    return "; ".join([str(error), *getattr(error, "__notes__", ())])


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        # So that "--box -5,10,30,60" is a value and not an unknown option.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"fmda: {' '.join(message.splitlines())}; see {self.prog} --help\n")


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = _Parser(prog="fmda", description="Follow look-alike objects through video, and keep who is who.")
    if chosen == "--version":
        # Looked up only when asked for, since that takes longer than printing the help.
        from importlib.metadata import version

        installed = version("fmda")
    else:
        installed = ""
    parser.add_argument("--version", action="version", version=f"fmda {installed}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == chosen:
            import_module(f"fmda.cli.{name}").add_arguments(command)
    return parser
