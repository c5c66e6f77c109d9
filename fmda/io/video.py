"""Decode a video file into the frames that a player shows."""

import contextlib
import functools
import itertools
import warnings
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import av.filter
import numpy as np
from numpy.typing import NDArray

from fmda.errors import FileError, InputError
from fmda.io.clip import Clip, Frame, Frames
from fmda.io.truncation import is_cut_short
from fmda.tracks import MAX_SIDE

# Playlists, concat scripts and image patterns are left out because they open other files and URLs,
# and text formats because FFmpeg would draw any .txt file as a video.
_CONTAINERS = (
    "asf,av1,avi,cine,dhav,dv,flv,h263,h264,hevc,ivf,jpeg_pipe,m4v,matroska,mjpeg,mov,mpeg,mpegts,"
    "mpegvideo,mpjpeg,mxf,nut,obu,ogg,rm,ser,vc1,vvc,wtv,yuv4mpegpipe"
)
_OPEN_OPTIONS = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
# PyAV 18 refuses a file whose tags are not UTF-8 unless told otherwise; later majors have no such option.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
# Decoding several frames at once hides an error in the last few. That can be noticed only where every
# packet is one frame with its own timestamp.
_THREADED_CONTAINERS = ("mov", "matroska")
_THREADED_CODECS = ("h264", "hevc", "vp9", "prores")
_SPARE_THREADS, _MOST_THREADS = 2, 8
_REORDER_WINDOW = 64
# Broadcast streams have a steady rate, so a jump in time is the only sign of frames lost.
_STEADY_CONTAINERS = ("mpegts",)
_GAP_INTERVALS = 1.9
_USUAL_INTERVAL = Fraction(1, 25)
# Tags of transfer and primaries would change nothing, but some values of them make the scaler fail.
_CONVERSION = (
    ("setparams", "color_trc=unknown:color_primaries=unknown"),
    ("scale", "flags=bilinear:interl=-1"),
)
# The filters that apply a display matrix, by the signs of its first two rows.
_UPRIGHT_FILTERS: dict[tuple[int, ...], list[tuple[str, ...]]] = {
    (-1, 0, 0, 1): [("hflip",)],
    (1, 0, 0, -1): [("vflip",)],
    (-1, 0, 0, -1): [("hflip",), ("vflip",)],
    (0, 1, -1, 0): [("transpose", "clock")],
    (0, -1, 1, 0): [("transpose", "cclock")],
    (0, 1, 1, 0): [("transpose", "cclock_flip")],
    (0, -1, -1, 0): [("transpose", "clock_flip")],
}


def open_video(path: Path) -> Clip:
    """Check that `path` is a video whose first frame decodes, and describe it."""
    with _video_stream(path) as stream:
        if max(stream.codec_context.width, stream.codec_context.height) > MAX_SIDE:
            size = f"{stream.codec_context.width}×{stream.codec_context.height}"
            raise InputError(f"{path}: frames of {size} exceed the limit of {MAX_SIDE:,} px a side")
        first = next(_decode(stream, path, 1))
        aspect = Fraction(stream.sample_aspect_ratio or 1)
        turned = any(name == "transpose" for name, *_ in _upright_filters(first))
        rate = stream.guessed_rate or stream.average_rate
        count = stream.frames or round((stream.container.duration or 0) / av.time_base * (rate or 0))
    read = functools.partial(_read, path)
    return Clip(str(path), (path,), read, count or None, rate, 1 / aspect if turned else aspect)


@contextlib.contextmanager
def _video_stream(path: Path) -> Iterator[Any]:
    try:
        # A file object, because FFmpeg takes some names for protocols or patterns.
        with (
            path.open("rb") as file,
            av.open(file, "r", container_options=_OPEN_OPTIONS, **_LENIENT_TAGS) as container,
        ):
            cover_art = av.stream.Disposition.attached_pic
            streams = [
                s for s in container.streams.video if s.codec_context and not s.disposition & cover_art
            ]
            if not streams:
                raise FileError(f"{path} holds no video that can be decoded")
            best = container.streams.best("video")
            yield best if best in streams else streams[0]
    except FileError:
        raise
    except av.FFmpegError:
        raise FileError(f"{path} is not a video or an image, or it is damaged or cut short") from None
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None


def _read(path: Path, start: int, threads: int) -> Frames:
    with _video_stream(path) as stream:
        clock = _Timeline(stream, path)
        convert = None
        # Seeking lands on other frames in many containers, so earlier frames are decoded and dropped.
        for number, frame in enumerate(_decode(stream, path, threads)):
            convert = convert or _Converter(frame)
            if (frame.width, frame.height) != convert.size:
                sizes = f"{convert.size[0]}×{convert.size[1]} to {frame.width}×{frame.height}"
                raise InputError(f"{path}: the size changes from {sizes} at frame {number}")
            time = clock.time_of(frame, number)
            if number >= start:
                yield Frame(number, time, convert(frame))


def _decode(stream: Any, path: Path, threads: int) -> Iterator[av.VideoFrame]:
    """Yield the frames in order; raise `FileError` after the last sound one if more should follow."""
    container, decoder = _container_name(stream), stream.codec_context
    threaded = threads > 1 and container in _THREADED_CONTAINERS and decoder.name in _THREADED_CODECS
    # Frames wait for those that they refer to, so it takes more of them than cores to keep the cores busy.
    decoder.thread_count = threads = min(threads + _SPARE_THREADS * threaded, _MOST_THREADS)
    decoder.thread_type = "AUTO" if threaded else "SLICE"
    with path.open("rb") as file:
        cut_short = is_cut_short(file, container)
    count, last_dts = 0, None
    sent: deque[int] = deque(maxlen=threads if threaded else 0)
    shown: deque[int] = deque(maxlen=_REORDER_WINDOW)
    try:
        packets = (packet for packet in stream.container.demux(stream) if packet.size)
        # None, at the end, drains the decoder.
        for packet, following in itertools.pairwise(itertools.chain(packets, [None, None])):
            if packet is not None:
                # A broadcast stream does not say whether its last packet is whole.
                if following is None and (packet.is_corrupt or (cut_short and container == "mpegts")):
                    cut_short = True
                    continue
                last_dts = packet.dts
                if not packet.is_discard:
                    sent.append(packet.pts)
            try:
                frames = decoder.decode(packet)
            except av.InvalidDataError:
                # A recording may begin between key frames, and a player waits for the next one.
                if count or threaded:
                    raise
                continue
            for frame in frames:
                # The frames that are shown before this one may be in the missing part.
                if packet is None and cut_short and last_dts is not None and (frame.pts or 0) > last_dts:
                    break
                shown.append(frame.pts)
                count += 1
                yield frame
        damaged = not set(sent) <= set(shown)
    except av.FFmpegError:
        damaged = True
    if not count:
        raise FileError(f"{path} holds no frame that can be decoded")
    if cut_short or damaged:
        raise FileError(f"{path} is {'cut short' if cut_short else 'damaged'} after frame {count - 1}")


def _container_name(stream: Any) -> str:
    return stream.container.format.name.split(",")[0]


class _Timeline:
    """Turns timestamps into seconds from the first frame that always rise, and warns once of damage."""

    def __init__(self, stream: Any, path: Path) -> None:
        self._path = path
        self._interval = 1 / stream.guessed_rate if stream.guessed_rate else _USUAL_INTERVAL
        self._steady = _container_name(stream) in _STEADY_CONTAINERS
        self._decode_times_only = _container_name(stream) == "avi"
        self._tick = stream.time_base
        self._origin: Fraction | None = None
        self._last = -self._interval
        self._warned = False

    def time_of(self, frame: av.VideoFrame, number: int) -> float | None:
        if frame.is_corrupt:
            self._warn(f"frame {number} is damaged")
        ticks = frame.dts if self._decode_times_only else frame.best_effort_timestamp
        expected = self._last + self._interval
        if ticks is None:
            self._last = expected
            return None if self._origin is None else float(expected)
        # Time restarts in the middle of recordings that were joined.
        if self._origin is None or ticks * self._tick - self._origin <= self._last:
            self._origin = ticks * self._tick - expected
        time = ticks * self._tick - self._origin
        if self._steady and time - self._last > _GAP_INTERVALS * self._interval:
            self._warn(
                f"time jumps by {float(time - self._last):.2f} s at frame {number}; frames may be lost"
            )
        self._last = time
        return float(time)

    def _warn(self, problem: str) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(f"{self._path}: {problem}", stacklevel=2)


def _upright_filters(frame: av.VideoFrame) -> list[tuple[str, ...]]:
    matrix: Any = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return []
    corner = np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]].astype(float)
    signs = np.where(np.abs(corner) > np.abs(corner).max() / 2, np.sign(corner), 0)
    return _UPRIGHT_FILTERS.get(tuple(signs.astype(int).tolist()), [])


class _Converter:
    """Turns decoded frames like `first` into upright, contiguous arrays."""

    def __init__(self, first: av.VideoFrame) -> None:
        self.size = (first.width, first.height)
        is_deep_grey = first.format.name.startswith("gray") and first.format.components[0].bits > 8
        wanted = first.format.name.replace("be", "le") if is_deep_grey else "rgb24"
        # Unlike PyAV's converter, a graph reuses the memory of frames that are done with, which is a
        # third quicker. Turning the planes first is several times quicker than turning RGB in NumPy.
        steps = [*_upright_filters(first), *_CONVERSION, ("format", wanted)]
        self._graph = graph = av.filter.Graph()
        graph.threads = 1  # Threads of its own would hang a forked child.
        source = graph.add_buffer(
            width=first.width, height=first.height, format=first.format, time_base=_USUAL_INTERVAL
        )
        graph.link_nodes(source, *(graph.add(*step) for step in steps), graph.add("buffersink"))
        graph.configure()

    def __call__(self, frame: av.VideoFrame) -> NDArray[Any]:
        self._graph.vpush(frame)
        converted = self._graph.vpull()
        pixels = converted.to_ndarray()
        # Pixels that needed no conversion are still the decoder's own, which later frames may build on.
        return pixels.copy() if converted.format.name == frame.format.name else np.ascontiguousarray(pixels)
