"""Draw tracks on frames: a solid box while tracked, dashed while occluded, and corners when lost."""

import colorsys
import functools
from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmda.errors import InputError
from fmda.image import CHANNEL_ORDERS, Range, as_frame, follow_range, to_bytes
from fmda.tracks import PRESENT, State, Track

Pixels = NDArray[np.uint8]
Colour = tuple[int, ...]

_GOLDEN_TURN = 40503  # of 65536: consecutive ids get hues that are far apart
_PIXELS_PER_LINE_WIDTH = 400
_DASH_LINE_WIDTHS = 3
_MOST_TRAIL_DOTS = 32
_MOST_LABEL_LETTERS = 24
# One item a pixel, so that NumPy copies pixels instead of looping over three channels.
_PIXEL = np.dtype("V3")


def draw_tracks(frame: ArrayLike, tracks: Iterable[Track], *, channel_order: str = "rgb") -> Pixels:
    """Return a copy of `frame`, as uint8 of shape (h, w, 3), with each target's box and id drawn on it.

    `frame` is anything that a `Tracker` takes. For trails, keep an `Overlay` from frame to frame.
    """
    return Overlay(trail=0, channel_order=channel_order).draw(frame, tracks)


def colour_of(id: int) -> Colour:
    """Return the red, green and blue, from 0 to 255, that this id has in every picture."""
    hue = (int(id) * _GOLDEN_TURN + 33000) % 65536 / 65536
    # Blues are paler, or black would not show on them.
    saturation = (0.6 if id % 3 == 0 else 0.85) * (0.7 if 0.6 < hue < 0.8 else 1)
    return tuple(round(255 * level) for level in colorsys.hsv_to_rgb(hue, saturation, 1))


class Overlay:
    """Draws the frames of one clip in order, with a trail at each target's feet over `trail` frames."""

    def __init__(self, *, trail: int = 25, channel_order: str = "rgb") -> None:
        if str(channel_order).lower() not in CHANNEL_ORDERS:
            raise InputError(f"channel_order must be 'rgb' or 'bgr'; got {channel_order!r}")
        if not isinstance(trail, int) or trail < 0:
            raise InputError(f"trail must be a number of frames, from 0; got {trail!r}")
        self._order = CHANNEL_ORDERS[channel_order.lower()]
        self._levels: Range | None = None
        self._shape: tuple[int, ...] = ()
        self._feet: dict[int, tuple[float, float]] = {}
        self._trails: deque[tuple[NDArray[np.intp], NDArray[Any]]] = deque(maxlen=trail)

    def draw(self, frame: ArrayLike, tracks: Iterable[Track], *, copy: bool = True) -> Pixels:
        """Return the picture, uint8 of shape (h, w, 3). `copy=False` allows drawing on `frame` itself."""
        picture = self._picture(frame, copy)
        canvas = picture.view(_PIXEL)[..., 0]
        line = round(min(canvas.shape) / _PIXELS_PER_LINE_WIDTH + 1)
        shown = [track for track in tracks if track.state != State.OUTSIDE]
        if self._trails.maxlen:
            self._draw_trails(canvas, [track for track in shown if track.state in PRESENT], line)
        for track in shown:
            _draw_track(canvas, track, _ink(track.id, self._order), line)
        return picture

    def _picture(self, frame: ArrayLike, copy: bool) -> Pixels:
        pixels = as_frame(frame)
        if pixels.dtype != np.uint8:
            self._levels = follow_range(pixels, self._levels)
            pixels = to_bytes(pixels, self._levels)
        if pixels.shape[2] == 1:
            return np.concatenate([pixels] * 3, axis=2, out=np.empty((*pixels.shape[:2], 3), np.uint8))
        return np.array(pixels[..., :3], order="C", copy=True if copy or not pixels.flags.writeable else None)

    def _draw_trails(self, canvas: NDArray[Any], tracks: list[Track], line: int) -> None:
        """Work out only the newest step of every trail, and stamp the older ones from memory."""
        if canvas.shape != self._shape:
            self._shape, self._feet = canvas.shape, {}
            self._trails.clear()
        feet = {id: (x + w / 2, y + h) for id, (x, y, w, h), *_ in tracks}
        steps = np.array([self._feet.get(id, at) + at for id, at in feet.items()], float).reshape(-1, 1, 4)
        self._feet = feet
        moves = steps[..., 2:] - steps[..., :2]
        dots = min(int(np.abs(moves).max(initial=0) / line) + 1, _MOST_TRAIL_DOTS)
        points = (steps[..., 2:] - moves * (np.arange(dots) / dots)[:, None]).astype(np.intp) - line // 2
        x, y = points[..., 0], points[..., 1]
        height, width = canvas.shape
        inside = (x >= 0) & (y >= 0) & (x <= width - line) & (y <= height - line)
        square = (np.arange(line)[:, None] * width + np.arange(line)).ravel()
        inks = np.frombuffer(b"".join(_ink(id, self._order) for id in feet), _PIXEL)
        places = ((y * width + x)[inside][:, None] + square).ravel()
        self._trails.append((places, inks.repeat(inside.sum(axis=1) * square.size)))
        for places, inks in self._trails:
            canvas.put(places, inks)


@functools.lru_cache(maxsize=4096)
def _ink(id: int, order: tuple[int, ...]) -> bytes:
    colour = colour_of(id)
    return bytes(colour[channel] for channel in order)


def _draw_track(canvas: NDArray[Any], track: Track, ink: bytes, line: int) -> None:
    x, y, w, h = track.box
    height, width = canvas.shape
    left, top = max(round(x), 0), max(round(y), 0)
    right, bottom = min(round(x + max(w, 1)), width), min(round(y + max(h, 1)), height)
    if left >= right or top >= bottom:
        return
    box = canvas[top:bottom, left:right]
    pixel = np.void(ink)
    dash = _DASH_LINE_WIDTHS * line
    for side in (box[:line], box[-line:], box[:, :line].T, box[:, -line:].T):
        if track.state == State.TRACKED:
            side[...] = pixel
        elif track.state == State.OCCLUDED:
            side[:, np.arange(side.shape[1]) // dash % 2 == 0] = pixel
        else:
            side[:, : 2 * dash] = side[:, -2 * dash :] = pixel
    text = f"{track.id} {track.label[:_MOST_LABEL_LETTERS]}" if track.label else str(track.id)
    tag = _tag(text + "?" * (track.state == State.LOST), ink, track.state == State.TRACKED, line)
    left = max(min(left, width - tag.shape[1]), 0)
    top = top - tag.shape[0] if top >= tag.shape[0] else top
    canvas[top : top + tag.shape[0], left : left + tag.shape[1]] = tag[: height - top, : width - left]


@functools.lru_cache(maxsize=4096)
def _tag(text: str, ink: bytes, seen: bool, line: int) -> NDArray[Any]:
    """Return a name tag: black on colour for a target that is seen, and the reverse for a hidden one."""
    from PIL import Image, ImageDraw, ImageFont

    text = " ".join(text.split())
    font = ImageFont.load_default(5 + 5 * line)
    _, top, right, bottom = map(round, font.getbbox(text))
    margin = line + 1
    paper, pen = (tuple(ink), (0, 0, 0)) if seen else ((0, 0, 0), tuple(ink))
    tag = Image.new("RGB", (right + 2 * margin, bottom - top + 2 * margin), paper)
    ImageDraw.Draw(tag).text((margin, margin - top), text, pen, font)
    return np.asarray(tag).view(_PIXEL)[..., 0]
