"""Read a folder of images, or a MOT, OTB or VOT sequence folder, as a clip."""

import functools
import re
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

from fmda.errors import FileError, InputError
from fmda.io.clip import Clip, Frame, Frames
from fmda.io.images import SUFFIXES, read_image
from fmda.io.text import open_text

_IMAGE_FOLDERS = ("img1", "img", "color")
# MOT's and VOT's descriptions of a sequence. Both are lines of name=value.
_DESCRIPTIONS = ("seqinfo.ini", "sequence")
_VIDEO_NAMES = tuple(f"video.{ending}" for ending in ("mp4", "mkv", "mov", "avi", "webm", "mpg"))
_RATE_NAMES = ("framerate", "fps")
_MOST_RATE = 1_000_000


def open_folder(folder: Path) -> Clip:
    """List the frames in `folder`, or in the subfolder where its benchmark keeps them."""
    entries = _entries(folder)
    described = [entries[name] for name in _DESCRIPTIONS if name in entries and entries[name].is_file()]
    settings = _settings(described[0]) if described else {}
    named = settings["imdir"][1].lower() if "imdir" in settings else ""
    # Looked up among the entries, so that a description cannot lead out of the folder.
    inner = [entries[name] for name in (named, *_IMAGE_FOLDERS) if name in entries and entries[name].is_dir()]
    files = next(filter(None, map(_frame_files, [*inner, folder])), None)
    if not files:
        names = repr(named) if named else ", ".join(_IMAGE_FOLDERS)
        raise FileError(f"{folder} holds no images, nor a folder of them named {names}")
    rate = next((_rate(*settings[name]) for name in _RATE_NAMES if name in settings), None)
    return Clip(str(folder), (*files, *described), functools.partial(_read, files, rate), len(files), rate)


def video_in(folder: Path) -> Path | None:
    """Return the file `video.*` of a sequence folder that keeps its frames that way, and not as images."""
    entries = _entries(folder)
    videos = [path for name, path in entries.items() if name in _VIDEO_NAMES]
    has_images = any(name in entries for name in _IMAGE_FOLDERS) or _frame_files(folder)
    return videos[0] if len(videos) == 1 and not has_images else None


def _listing(folder: Path) -> list[Path]:
    try:
        return [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise FileError(f"cannot read {folder}: {error.strerror}") from None


def _entries(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in _listing(folder)}


def _frame_files(folder: Path) -> list[Path]:
    """Return the images in order of their numbers, without those that cannot be frames."""
    images = [path for path in _listing(folder) if path.suffix.lower() in SUFFIXES and not path.is_dir()]
    images.sort(key=_natural_order)
    numbered = [path for path in images if re.search(r"\d", path.stem)]
    if 2 * len(numbered) <= len(images):
        return images
    owners: dict[tuple[str | int, ...], Path] = {}
    for path in numbered:
        rival = owners.setdefault(_natural_order(path)[1::2], path)
        if rival != path:
            raise InputError(f"{folder}: {rival.name} and {path.name} have the same number; keep one series")
    return numbered


def _natural_order(path: Path) -> tuple[str | int, ...]:
    parts = re.split(r"(\d+)", path.stem.lower())
    return tuple(int(part) if place % 2 else part for place, part in enumerate(parts))


def _settings(path: Path) -> dict[str, tuple[str, str]]:
    """Map each lower-case name to where it stands and its value."""
    with open_text(path) as file:
        matches = [re.match(r"\s*(\w+)\s*[=:]([^;#]*)", line) for line in file.lines()]
    return {
        match[1].lower(): (f"{path}, line {number}", match[2].strip().strip("\"'"))
        for number, match in enumerate(matches, 1)
        if match
    }


def _rate(where: str, text: str) -> Fraction:
    try:
        numerator, _, denominator = text.replace(",", ".").partition("/")
        rate = float(numerator) / float(denominator or 1)
    except (ValueError, ZeroDivisionError):
        rate = 0
    if not 1 / _MOST_RATE <= rate <= _MOST_RATE:
        raise InputError(f"{where}: the frame rate must be a positive number; got {text!r}")
    return Fraction(rate).limit_denominator(_MOST_RATE)


def _read(files: Sequence[Path], rate: Fraction | None, start: int, threads: int) -> Frames:
    for number in range(start, len(files)):
        yield Frame(number, None if rate is None else float(number / rate), read_image(files[number]))
