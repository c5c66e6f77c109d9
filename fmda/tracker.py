"""`Tracker`: checks input, owns the ids, and calls the method."""

import dataclasses
import math
import numbers
import os
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmda import checkpoint, records
from fmda.clock import Clock
from fmda.detections import Detections
from fmda.errors import InputError, UnknownIdError
from fmda.image import CHANNEL_ORDERS, Image, as_frame, as_image, as_range, follow_range, to_bytes
from fmda.methods import method_class
from fmda.methods.base import Motion
from fmda.quoting import quoted
from fmda.settings import Settings
from fmda.snapshot import Arrays, Snapshot, encoded, nested
from fmda.tracks import MAX_ID, MAX_SIDE, MAX_TARGETS, Box, Tracks, as_box
from fmda.turns import Turns

_SAVED_OPTIONS = ("method", "threads", "channel_order", "intensity_range")


class Tracker:
    """Follows targets through the frames that you pass to `update`.

    Parameters
    ----------
    method
        "joint", "paper" or "inmf".
    config
        That method's settings: a `JointConfig`, `PaperConfig` or `InmfConfig`.
    threads
        How many cores the kernels may use; 0 means all that this process may run on. Results
        do not depend on it.
    seed
        Seeds this tracker's own random generator.
    channel_order
        "rgb", or "bgr" for frames from OpenCV.
    intensity_range
        The values that mean black and white. By default uint8 is taken as it is, and the range of
        any other type is followed from the frames.

    A refused call raises an `FmdaError` and leaves the tracker as it was. Threads that share a
    tracker take turns.
    """

    def __init__(
        self,
        method: str = "joint",
        *,
        config: Settings | None = None,
        threads: int = 1,
        seed: int = 0,
        channel_order: str = "rgb",
        intensity_range: tuple[float, float] | None = None,
    ) -> None:
        # Like the methods, this brings in Numba, which `fmda track --help` must not wait for.
        from fmda.association.roster import Roster

        implementation = method_class(method)
        config_class = implementation.config_class
        if config is not None and not isinstance(config, config_class):
            raise InputError(f"method {method!r} takes a {config_class.__name__}; got {quoted(config)}")
        if not isinstance(channel_order, str) or channel_order.lower() not in CHANNEL_ORDERS:
            raise InputError(f"channel_order must be 'rgb' or 'bgr'; got {quoted(channel_order)}")
        self.method = method
        self.config = config or config_class()
        self.threads = _whole_number("threads", threads, 0, 1024)
        self.channel_order = channel_order.lower()
        self.intensity_range = None if intensity_range is None else as_range(intensity_range)
        self._random = np.random.default_rng(_whole_number("seed", seed, 0, 2**64))
        self._method = implementation(self.config, self._random, thread_count(self.threads))
        self._lock = Turns()
        self._roster = Roster(self._method)
        self._frame_index = -1
        self._frame_size: tuple[int, ...] | None = None
        self._levels = self.intensity_range
        self._clock = Clock()

    @property
    def tracks(self) -> Tracks:
        """Every target as it stands now."""
        with self._lock:
            return Tracks(self._roster.tracks.values())

    @property
    def frame_index(self) -> int:
        """The number of the last frame passed to `update`, from 0; -1 before the first."""
        return self._frame_index

    def add(
        self,
        frame: ArrayLike,
        box: ArrayLike,
        id: int | None = None,
        *,
        label: str | None = None,
        motion: ArrayLike | None = None,
    ) -> int:
        """Start a target that is at `box` (x, y, w, h) in `frame`, and return its id.

        `motion` overrides the method's step sizes: the standard deviations, in pixels, of one frame's
        change in x, y, w and h.
        """
        with self._lock:
            pixels = self._checked_frame(frame)
            start = _box_in_view(box, pixels)
            id = self._roster.next_id if id is None else _whole_number("id", id, -MAX_ID, MAX_ID)
            if id in self._roster.tracks:
                raise InputError(f"id {id} is already in use")
            if len(self._roster.tracks) >= MAX_TARGETS:
                raise InputError(f"a tracker follows at most {MAX_TARGETS:,} targets")
            if label is not None and not isinstance(label, str):
                raise InputError(f"label must be text; got {quoted(label)}")
            step_sizes = None if motion is None else _as_motion(motion)
            self._roster.add(self._accept(pixels), id, start, label, step_sizes)
            return id

    def reserve_ids(self, last: int) -> None:
        """Keep automatic ids above `last`, so that detections take no id that you will `add` later."""
        with self._lock:
            first_free = _whole_number("id", last, -MAX_ID, MAX_ID) + 1
            self._roster.next_id = max(self._roster.next_id, first_free)

    def update(
        self, frame: ArrayLike, detections: Detections | None = None, *, time: float | None = None
    ) -> Tracks:
        """Advance one frame and return every target, each with its best-guess box.

        `detections` correct targets, revive lost ones and start new ones. None means that the detector
        did not run, and an empty `Detections` that it found nothing.

        `time`, in seconds, lets the motion model allow for dropped frames.
        """
        with self._lock:
            pixels = self._checked_frame(frame)
            _check_detections(detections)
            self._clock, steps = self._clock.tick(time)
            self._roster.update(self._accept(pixels), steps, detections)
            self._frame_index += 1
            return Tracks(self._roster.tracks.values())

    def correct(self, frame: ArrayLike, id: int, box: ArrayLike) -> None:
        """Move target `id` to `box` in `frame`, keeping what it has learned."""
        with self._lock:
            id = self._known(id)
            pixels = self._checked_frame(frame)
            moved = _box_in_view(box, pixels)
            self._roster.correct(self._accept(pixels), id, moved)

    def remove(self, id: int) -> None:
        """Drop target `id`."""
        with self._lock:
            self._roster.remove(self._known(id))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything to one file, which appears whole or not at all."""
        checkpoint.write_arrays(path, self.__getstate__())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Return the tracker that `save` wrote. Loading runs no code from the file.

        On the same release and processor, it continues bit for bit.
        """
        tracker = cls.__new__(cls)
        with checkpoint.naming("load", path):
            tracker.__setstate__(checkpoint.read_arrays(path))
        return tracker

    def __getstate__(self) -> Arrays:
        """Return the arrays that `save`, pickling and copying all carry."""
        with self._lock:
            fields = dataclasses.fields(self._method.config_class)
            own: Arrays = {
                "options": encoded({name: getattr(self, name) for name in _SAVED_OPTIONS}),
                "config": encoded({field.name: getattr(self.config, field.name) for field in fields}),
                "frame_index": np.array(self._frame_index, np.int64),
                "frame_size": np.array(self._frame_size or (), np.int64),
                "levels": np.array(self._levels or (), np.float64),
            }
            return checkpoint.stamped(
                own
                | self._roster.snapshot()
                | nested("random", records.snapshot_random(self._random))
                | nested("clock", self._clock.snapshot())
            )

    def __setstate__(self, arrays: Arrays) -> None:
        checkpoint.check_version(arrays)
        saved = Snapshot(arrays)
        options = saved.decode("options", dict)
        saved.require(options.keys() == set(_SAVED_OPTIONS), f"options are {quoted(list(options))}")
        config = method_class(options["method"]).config_class.from_mapping(saved.decode("config", dict))
        Tracker.__init__(self, config=config, **options)
        self._roster.restore(saved)
        self._frame_index = int(saved.take("frame_index", np.int64, (), -1, MAX_ID))
        size = saved.take("frame_size", np.int64, (2 if self._roster else None,), 1, MAX_SIDE).tolist()
        saved.require(len(size) in (0, 2), f"frame_size has {len(size)} values")
        self._frame_size = tuple(size) or None
        levels = saved.take("levels", np.float64, (None,), -math.inf, math.inf).tolist()
        self._levels = as_range(levels) if levels else None
        self._clock = Clock.restore(saved.part("clock"))
        records.restore_random(saved.part("random"), self._random)

    def _known(self, id: int) -> int:
        if not _is_whole(id) or id not in self._roster.tracks:
            raise UnknownIdError(f"no target has id {quoted(id)}")
        return int(id)

    def _checked_frame(self, frame: ArrayLike) -> NDArray[Any]:
        pixels = as_frame(frame)
        if self._frame_size not in (None, pixels.shape[:2]):
            raise InputError(f"the frame size (h, w) changed from {self._frame_size} to {pixels.shape[:2]}")
        return pixels

    def _accept(self, pixels: NDArray[Any]) -> Image:
        """Convert a frame for the kernels. This changes state, so every check comes before it."""
        self._frame_size = pixels.shape[:2]
        if self.intensity_range is not None:
            if pixels.dtype != np.uint8 or self.intensity_range != (0, 255):
                pixels = to_bytes(pixels, self.intensity_range)
        elif pixels.dtype != np.uint8:
            self._levels = follow_range(pixels, self._levels)
            pixels = to_bytes(pixels, self._levels)
        return as_image(pixels, self.channel_order)


def warm_up(method: str = "joint", threads: int = 1) -> None:
    """Compile or load a method's kernels now, so that no later frame pays for it."""
    tracker = Tracker(method, threads=threads)
    frame = np.random.default_rng(0).integers(0, 256, (96, 128, 3), dtype=np.uint8)
    tracker.add(frame, (20, 20, 16, 32))
    tracker.add(frame, (80, 40, 16, 32))
    # Long enough to pass every method's first relearning.
    for _ in range(24):
        tracker.update(frame)
    tracker.update(np.zeros_like(frame))
    tracker.update(frame)


def thread_count(threads: int) -> int:
    """Return `threads`, or for 0 the number of cores that this process may run on."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return threads or usable or 1


def _is_whole(value: Any) -> bool:
    # NumPy registers its time spans as integers.
    return isinstance(value, numbers.Integral) and not isinstance(value, bool | np.timedelta64)


def _whole_number(name: str, value: Any, low: int, high: int) -> int:
    if not _is_whole(value) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}; got {quoted(value)}")
    return int(value)


def _check_detections(detections: object) -> None:
    if isinstance(detections, Detections):
        if len(detections) > MAX_TARGETS:
            raise InputError(f"a frame takes at most {MAX_TARGETS:,} detections; got {len(detections):,}")
    elif detections is not None:
        forms = "fmda.Detections(xyxy=...), (xywh=...) or .from_supervision(...)"
        raise InputError(f"detections must say what their numbers mean, as {forms}; got {quoted(detections)}")


def _box_in_view(value: ArrayLike, pixels: NDArray[Any]) -> Box:
    box = as_box(value)
    height, width = pixels.shape[:2]
    if box.share_in_view(height, width) == 0:
        raise InputError(f"box {tuple(box)} lies outside the {width}×{height} frame")
    return box


def _as_motion(value: Any) -> Motion:
    try:
        x, y, w, h = np.asarray(value, dtype=np.float64).reshape(4).tolist()
    except (TypeError, ValueError, OverflowError):
        x = y = w = h = -1.0
    if not all(0 <= step <= MAX_SIDE for step in (x, y, w, h)):
        raise InputError(f"motion is four step sizes in pixels, for x, y, w, h; got {quoted(value)}")
    return x, y, w, h
