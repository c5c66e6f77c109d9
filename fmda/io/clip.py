"""What every source of frames provides."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray


class Frame(NamedTuple):
    """One upright frame. `time` is in seconds from the source's first frame, or None if it has no clock.

    From a file, `pixels` is as `read_frames` describes.
    """

    number: int
    time: float | None
    pixels: NDArray[Any]


Frames = Generator[Frame, None, None]


@dataclass(frozen=True)
class Clip:
    """A source that has been found readable. It holds no open file.

    `read(start, threads)` streams from frame `start`. `count` is what a header claims, good only for a
    progress bar. `rate` is the usual number of frames a second, and `pixel_aspect` a pixel's width over
    its height. `files` are those that frames come from, which no output may replace.
    """

    name: str
    files: tuple[Path, ...]
    read: Callable[[int, int], Frames]
    count: int | None = None
    rate: Fraction | None = None
    pixel_aspect: Fraction = Fraction(1)
