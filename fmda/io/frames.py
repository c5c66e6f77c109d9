"""Stream frames from any file or folder."""

import contextlib
import numbers
import os
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from fmda.errors import FileError, FmdaError, InputError
from fmda.io.clip import Clip, Frames
from fmda.io.folders import open_folder, video_in
from fmda.io.images import open_image
from fmda.io.prefetch import prefetched
from fmda.quoting import quoted


def read_frames(
    source: str | os.PathLike[str], start: int = 0, stop: int | None = None
) -> Iterator[NDArray[Any]]:
    """Stream the upright frames from number `start` up to, but not including, `stop`.

    `source` is a video, a GIF, a multi-page TIFF, a folder of images or a MOT, OTB or VOT sequence
    folder. Frames are RGB uint8 of shape (h, w, 3). Grey deeper than 8 bits keeps its values, with shape
    (h, w), as do 16-bit colour images. A source that is damaged or cut short raises `FileError` after its
    last sound frame.
    """
    check_span(start, stop)
    return (frame.pixels for frame in stream(open_clip(source), start, stop))


def open_clip(source: str | os.PathLike[str]) -> Clip:
    """Find out what `source` is from its content, or raise `FileError`."""
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        raise InputError(f"source must be the path of a file or folder; got {quoted(source)}")
    path = Path(source)
    if os.path.isdir(path):
        path = video_in(path) or path
    if os.path.isdir(path):
        return open_folder(path)
    if not os.path.isfile(path):
        live = os.path.exists(path) or "://" in os.fspath(source)
        advice = "only files and folders are read; pass a live source's frames to a Tracker"
        raise FileError(f"cannot read {os.fspath(source)}: {advice if live else 'no such file or folder'}")
    if not os.path.getsize(path):
        raise FileError(f"{path} is not a video or an image: it is empty")
    if clip := open_image(path):
        return clip
    from fmda.io.video import open_video

    return open_video(path)


def check_span(start: int, stop: int | None) -> None:
    """Raise `InputError` unless these are frame numbers in order."""
    if not isinstance(start, numbers.Integral) or start < 0:
        raise InputError(f"start must be a frame number, from 0; got {start!r}")
    if stop is not None and (not isinstance(stop, numbers.Integral) or stop < start):
        raise InputError(f"stop must be a frame number, no less than start ({start}); got {stop!r}")


def stream(clip: Clip, start: int = 0, stop: int | None = None, threads: int = 1) -> Frames:
    """Yield frames `start` to `stop` - 1. With `threads` above 1, decoding runs ahead of the caller."""
    frames = _span(clip, start, stop, threads)
    return prefetched(frames) if threads > 1 else frames


def _span(clip: Clip, start: int, stop: int | None, threads: int) -> Frames:
    if start == stop:
        return
    size = None
    with _released(clip.read(start, threads)) as frames:
        for frame in frames:
            height, width = frame.pixels.shape[:2]
            size = size or f"{width}×{height}"
            if size != f"{width}×{height}":
                raise InputError(
                    f"{clip.name}: the size changes from {size} to {width}×{height} at frame {frame.number}"
                )
            yield frame
            if frame.number + 1 == stop:
                return


@contextlib.contextmanager
def _released(frames: Frames) -> Iterator[Frames]:
    try:
        yield frames
    except FmdaError as error:
        # A kept traceback would keep the decoder's threads, and freeing those hangs a forked child.
        traceback.clear_frames(error.__traceback__)
        raise
    finally:
        frames.close()
