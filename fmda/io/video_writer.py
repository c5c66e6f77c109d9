"""Encode pictures as a video that browsers play."""

import contextlib
import os
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from fmda.errors import FileError, InputError

_CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
_USUAL_RATE = Fraction(25)
_TICK = Fraction(1, 90_000)
_MPEG4_TICK = Fraction(1, 60_000)  # the finest usual tick that MPEG-4 allows
_BT709 = 1  # FFmpeg's number for its matrix, primaries and transfer curve alike
_MOST_THREADS = 16


class VideoWriter:
    """Writes RGB frames as H.264, or as MPEG-4 where FFmpeg was built without it.

    The file is created on the first `write`, and is complete after `close`. Odd sizes gain one row or
    column at the bottom or right. `rate` times the frames that come without a time of their own.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        rate: Fraction | float | None = None,
        *,
        pixel_aspect: Fraction = Fraction(1),
        threads: int = 1,
    ) -> None:
        self.path = Path(path)
        if self.path.suffix.lower() not in _CONTAINERS:
            raise InputError(f"{path}: a video's name must end in one of {', '.join(_CONTAINERS)}")
        self._rate = Fraction(rate or _USUAL_RATE).limit_denominator(1001)
        self._pixel_aspect = pixel_aspect
        self._threads = min(threads, _MOST_THREADS)
        self._reformatter = VideoReformatter()
        self._stream: Any = None
        self._size: tuple[int, ...] = ()
        self._origin: float | None = None
        self._seconds = -1 / float(self._rate)
        self._pts = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # An error in closing must not hide the one that stopped the work.
        with contextlib.suppress(FileError) if kind else contextlib.nullcontext():
            self.close()

    def write(self, picture: NDArray[np.uint8], time: float | None = None) -> None:
        """Append `picture`, uint8 of shape (h, w, 3). The video starts at the first `time`, in seconds."""
        self._size = self._size or picture.shape
        if picture.shape != self._size:
            raise InputError(f"{self.path}: the frame shape changed from {self._size} to {picture.shape}")
        height, width = picture.shape[:2]
        if height % 2 or width % 2:
            picture = np.pad(picture, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
        self._seconds += 1 / float(self._rate)
        if time is not None:
            self._origin = time - self._seconds if self._origin is None else self._origin
            self._seconds = time - self._origin
        with self._reporting():
            self._stream = self._stream or self._open(*picture.shape[:2])
            frame = self._reformatter.reformat(
                av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(picture), format="rgb24"),
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
            frame.time_base = tick = self._stream.codec_context.time_base
            frame.pts = self._pts = max(round(self._seconds / tick), self._pts + 1)
            self._encode(frame)

    def close(self) -> None:
        """Finish the file."""
        if self._stream is None:
            return
        with self._reporting(), contextlib.closing(self._stream.container):
            try:
                self._encode(None)
            finally:
                self._stream = None

    def _open(self, height: int, width: int) -> Any:
        muxer = _CONTAINERS[self.path.suffix.lower()]
        flags = {} if muxer == "matroska" else {"movflags": "+faststart"}
        # An absolute path, because FFmpeg takes "cam:1.mp4" for a protocol.
        container = av.open(str(self.path.absolute()), "w", muxer, container_options=flags)
        stream: Any
        if "libx264" in av.codecs_available:
            # Without B-frames, timestamps need no reordering and uneven ones survive exactly.
            options = {"preset": "veryfast", "crf": "20", "bf": "0"}
            stream, tick = container.add_stream("libx264", self._rate, options), _TICK
        else:
            stream, tick = container.add_stream("mpeg4", self._rate, {"qmax": "4"}), _MPEG4_TICK
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
        encoder.time_base = stream.time_base = tick
        encoder.sample_aspect_ratio = self._pixel_aspect
        encoder.colorspace = encoder.color_primaries = encoder.color_trc = _BT709
        encoder.color_range = ColorRange.MPEG
        encoder.thread_count, encoder.thread_type = self._threads, "AUTO"
        return stream

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            # Otherwise the last frame lasts no time, and players drop it.
            packet.duration = max(1, round(1 / self._rate / packet.time_base))
            self._stream.container.mux(packet)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise FileError(f"cannot write {self.path}: {error.strerror}") from None
