"""Decode still images, and the files that hold several: GIF, TIFF, PNG and WebP."""

import contextlib
import functools
import itertools
import re
import sys
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from fmda.errors import FileError, FmdaError, InputError
from fmda.io.clip import Clip, Frame, Frames
from fmda.tracks import MAX_SIDE

SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".gif", ".bmp"),
    *(".pbm", ".pgm", ".pnm", ".ppm", ".webp", ".jp2", ".avif"),
)
# Named, because Pillow hands some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "TIFF", "GIF", "BMP", "PPM", "WEBP", "JPEG2000", "AVIF")
_DEEP_GREY = ("I", "F")
_DEEP_COLOUR = re.compile(r"RGB[AX]?;16[BLN]")
# Players show a frame that asks for 10 ms or less for this long.
_SLOWED_MILLISECONDS = 100


def open_image(path: Path) -> Clip | None:
    """Describe an image file as a clip of its pages; return None if it is no image."""
    try:
        with _opened(path) as image:
            # A stream of JPEGs starts like a single one.
            if image.format == "JPEG" and path.suffix.lower() not in SUFFIXES:
                return None
            image.load()
            milliseconds = _milliseconds(image)
    except _NotAnImage:
        return None
    rate = None if milliseconds is None else 1000 / milliseconds
    return Clip(str(path), (path,), functools.partial(_read_pages, path), rate=rate)


def read_image(path: Path) -> NDArray[Any]:
    """Return the one picture in `path`."""
    with _opened(path) as image, _opened(path) as twin:
        if _has_pages(image):
            raise InputError(f"{path} holds several frames: read it on its own, or move it out of the folder")
        return _pixels(image, twin, path)


class _NotAnImage(FileError):
    pass


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
            yield image
    except FmdaError:
        raise
    except UnidentifiedImageError:
        raise _NotAnImage(f"{path} is not an image") from None
    # Pillow's decoders report damage with many kinds of exception.
    except Exception as error:
        raise FileError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _read_pages(path: Path, start: int, threads: int) -> Frames:
    with _opened(path) as image, _opened(path) as twin:
        elapsed = Fraction(0)
        for number in itertools.count() if _has_pages(image) else [0]:
            try:
                image.seek(number)
            except EOFError:
                return
            # WebP tells a frame's duration only once it is decoded.
            pixels = _pixels(image, twin, path) if number >= start or image.format == "WEBP" else None
            milliseconds = _milliseconds(image)
            if pixels is not None and number >= start:
                yield Frame(number, None if milliseconds is None else float(elapsed / 1000), pixels)
            elapsed += milliseconds or 0


def _has_pages(image: Image.Image) -> bool:
    # The extra pictures in a phone's JPEG are previews and gain maps.
    return image.format != "MPO" and getattr(image, "is_animated", False)


def _milliseconds(image: Image.Image) -> Fraction | None:
    duration = image.info.get("duration")
    if duration is None:
        return None
    slowed = duration <= (10 if image.format == "GIF" else 0)
    return Fraction(_SLOWED_MILLISECONDS if slowed else duration).limit_denominator(1000)


def _pixels(image: Any, twin: Any, path: Path) -> NDArray[Any]:
    """Return the current page. `twin` is the same file, opened again."""
    if max(image.size) > MAX_SIDE:
        raise InputError(f"{path}: {image.width}×{image.height} exceeds the limit of {MAX_SIDE:,} px a side")
    # Pillow keeps only the high bytes of 16-bit colour. Told the opposite byte order, it keeps the low ones.
    if not (image.tile and _DEEP_COLOUR.fullmatch(_layout(image.tile[0].args))):
        return _upright(image)
    twin.seek(image.tell())
    twin.tile = [tile._replace(args=_byte_swapped(tile.args)) for tile in twin.tile]
    return _upright(image).astype(np.uint16) << 8 | _upright(twin)


def _layout(decoder_arguments: Any) -> str:
    return str(decoder_arguments[0] if isinstance(decoder_arguments, tuple) else decoder_arguments)


def _byte_swapped(decoder_arguments: Any) -> tuple[Any, ...]:
    layout = _layout(decoder_arguments)
    big_endian = layout[-1] == "B" or (layout[-1] == "N" and sys.byteorder == "big")
    rest = decoder_arguments[1:] if isinstance(decoder_arguments, tuple) else ()
    return (layout[:-1] + ("L" if big_endian else "B"), *rest)


def _upright(image: Image.Image) -> NDArray[Any]:
    image.load()
    if image.getexif().get(Image.ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(_DEEP_GREY):
        pixels = np.asarray(image)
        return pixels.astype(pixels.dtype.newbyteorder("="))
    if image.mode == "P":
        # Pillow warns if a palette's transparency is dropped in one step.
        image = image.convert("RGBA")
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))
