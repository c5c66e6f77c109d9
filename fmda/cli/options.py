"""Options that several commands share."""

import argparse
import re
from collections.abc import Callable

from fmda.errors import InputError
from fmda.io.annotations import FORMATS
from fmda.io.config import read_config
from fmda.methods import METHODS
from fmda.settings import Settings
from fmda.tracks import Box, as_box


def whole_number(least: int) -> Callable[[str], int]:
    """Return an argparse type for whole numbers from `least` up."""

    def parse(text: str) -> int:
        if not re.fullmatch(r"\s*\+?\d{1,15}\s*", text) or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number from {least}; got {text!r}")
        return int(text)

    return parse


def typed_boxes(text: str) -> list[Box]:
    """Return the boxes in text such as "10,20,30,40" or "(10, 20, 30, 40); (50, 20, 30, 40)"."""
    try:
        values = [float(value) for value in re.findall(r"[^\s,;()\[\]]+", text)]
    except ValueError:
        values = []
    groups = [group for group in re.split(r"[;)\]]", text) if re.search(r"\d", group)]
    # With decimal commas, "1,5;2,5;3,5;4,5" would pass for two boxes.
    if not values or (len(values) != 4 and len(values) != 4 * len(groups)):
        raise InputError(f"a box is four numbers, X,Y,W,H; got {text!r}")
    return [as_box(values[first : first + 4]) for first in range(0, len(values), 4)]


def add_method(parser: argparse.ArgumentParser) -> None:
    """Declare --method and --config, which `config_of` reads."""
    parser.add_argument("--method", type=str.lower, choices=METHODS, default="joint", help="default: joint")
    parser.add_argument("--config", metavar="FILE.toml", help="settings of the method")


def config_of(args: argparse.Namespace) -> Settings | None:
    """Return the settings that --config gives, if any."""
    return None if args.config is None else read_config(args.config, args.method)


def add_span(parser: argparse.ArgumentParser) -> None:
    """Declare --start and --stop."""
    parser.add_argument("--start", type=whole_number(0), default=0, metavar="N", help="first frame, from 0")
    parser.add_argument("--stop", type=whole_number(1), metavar="N", help="stop before this frame")


def add_input_format(parser: argparse.ArgumentParser, of: str) -> None:
    """Declare --input-format."""
    parser.add_argument(
        "--input-format", type=str.lower, choices=FORMATS, help=f"the format of {of} (default: detected)"
    )


def add_threads(parser: argparse.ArgumentParser) -> None:
    """Declare --threads."""
    parser.add_argument("--threads", type=whole_number(0), default=0, metavar="N", help="default: every core")
