"""Run a tracker over a whole clip."""

import contextlib
import itertools
import numbers
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from fmda.detections import Detections
from fmda.errors import InputError
from fmda.image import as_frame
from fmda.io.annotations import Start, read_detections, read_start_boxes
from fmda.io.clip import Frame, Frames
from fmda.io.frames import check_span, open_clip, stream
from fmda.io.outputs import PathLike
from fmda.quoting import quoted
from fmda.tracker import Tracker, thread_count
from fmda.tracks import Tracks, as_box
from fmda.trajectories import Trajectories

Boxes = PathLike | Mapping[int, ArrayLike] | Iterable[ArrayLike | Start]
DetectionSource = PathLike | Mapping[int, Detections] | Callable[[Any], Detections | None]
Detector = Callable[[Frame], Detections | None]
Steps = Generator[tuple[Frame, Tracks], None, None]

MOTION = "motion"
"""As `detections`, this text names the built-in detector. A file of that name is "./motion"."""


def track(
    source: PathLike | Iterable[ArrayLike],
    boxes: Boxes | None = None,
    *,
    detections: DetectionSource | None = None,
    detect_every: int = 1,
    start: int = 0,
    stop: int | None = None,
    tracker: Tracker | None = None,
    **tracker_options: Any,
) -> Trajectories:
    """Track a whole clip, and return every target on every frame from its start.

    Parameters
    ----------
    source
        A path that `read_frames` takes, or any iterable of frames.
    boxes
        Boxes (x, y, w, h) on the first frame, a mapping from id to such a box, or an annotation file,
        in which each identity starts at its first row.
    detections
        A file, a mapping from frame number to `Detections`, a function from a frame to `Detections`,
        or "motion" for a `MotionDetector`.
    detect_every
        Use detections on the first frame and on every such frame after it.
    start, stop
        The frames to track, as in `range`. Frame numbers are always those of `source`.
    tracker
        One to continue with, from an earlier clip. Otherwise `tracker_options` make a new `Tracker`.
    """
    if tracker is not None and tracker_options:
        raise InputError(f"pass either tracker or {', '.join(tracker_options)}, not both")
    if boxes is None and detections is None and tracker is None:
        raise InputError("there is nothing to track: pass boxes or detections")
    tracker = tracker or Tracker(**tracker_options)
    steps = track_steps(source, tracker, boxes, detections, detect_every, start, stop)
    with contextlib.closing(steps):
        return Trajectories.collect((frame.number, frame.time, tracks) for frame, tracks in steps)


def track_steps(
    source: PathLike | Iterable[ArrayLike],
    tracker: Tracker,
    boxes: Boxes | None = None,
    detections: DetectionSource | None = None,
    detect_every: int = 1,
    start: int = 0,
    stop: int | None = None,
) -> Steps:
    """Do as `track` does, but yield each frame with its tracks and keep neither."""
    check_span(start, stop)
    if isinstance(source, str | os.PathLike):
        frames = stream(open_clip(source), start, stop, thread_count(tracker.threads))
        frames = _as_bgr(frames) if tracker.channel_order == "bgr" else frames
    else:
        frames = _numbered(source, start, stop)
    starts = as_starts(boxes, start)
    detector = as_detector(detections, detect_every, start)
    with contextlib.closing(frames):
        first = first_frame(frames, start)
        check_in_view(starts, first)
        yield from follow(itertools.chain([first], frames), tracker, starts, detector, stop)


def follow(
    frames: Iterable[Frame],
    tracker: Tracker,
    starts: Sequence[Start],
    detector: Detector | None = None,
    stop: int | None = None,
) -> Steps:
    """Yield each frame with its tracks. Targets that start from frame `stop` on are left out."""
    waiting = _by_frame([start for start in starts if stop is None or start.frame < stop], tracker)
    named = [start.id for group in waiting.values() for start in group if start.id is not None]
    if detector and named:
        tracker.reserve_ids(max(named))
    for frame in frames:
        tracks = tracker.update(frame.pixels, detector(frame) if detector else None, time=frame.time)
        if frame.number in waiting:
            for start in waiting.pop(frame.number):
                tracker.add(frame.pixels, start.box, start.id, label=start.label)
            tracks = tracker.tracks
        yield frame, tracks
    if waiting:
        late = sum(map(len, waiting.values()))
        warnings.warn(f"the clip ends before frame {min(waiting)}; {late} targets never start", stacklevel=2)


def first_frame(frames: Frames, start: int) -> Frame:
    """Take the first of `frames`, which should be number `start`, or raise `InputError`."""
    first = next(frames, None)
    if first is None:
        raise InputError(f"there is no frame {start}: the source, or the span asked for, ends before it")
    return first


def check_in_view(starts: Iterable[Start], frame: Frame) -> None:
    """Refuse a misplaced box now, not an hour into the clip."""
    height, width = frame.pixels.shape[:2]
    for start in starts:
        if not start.box.share_in_view(height, width):
            whose = "" if start.id is None else f" of id {start.id} on frame {start.frame}"
            raise InputError(f"box {tuple(start.box)}{whose} lies outside the {width}×{height} frame")


def as_starts(boxes: Boxes | None, start: int = 0, format: str | None = None) -> list[Start]:
    """Return where and when each target starts, given any form of `track`'s `boxes`."""
    if boxes is None:
        return []
    if isinstance(boxes, str | os.PathLike):
        return read_start_boxes(boxes, format, start=start)
    if isinstance(boxes, Mapping):
        return [Start(start, id, as_box(box), None) for id, box in boxes.items()]
    try:
        rows = list(boxes)
    except TypeError:
        raise InputError(f"boxes must be a list of (x, y, w, h) or a file; got {boxes!r}") from None
    if rows and isinstance(rows[0], numbers.Real):
        rows = [as_box(rows)]
    return [row if isinstance(row, Start) else Start(start, None, as_box(row), None) for row in rows]


def is_motion(detections: object) -> bool:
    """Say whether `detections` names the built-in detector and not a file."""
    return isinstance(detections, str) and detections.lower() == MOTION


def as_detector(detections: DetectionSource | None, every: int = 1, start: int = 0) -> Detector | None:
    """Return a function that is called on every frame, and gives None where detection is not due."""
    if not isinstance(every, numbers.Integral) or every < 1:
        raise InputError(f"detect_every must be a whole number, from 1; got {every!r}")
    if detections is None:
        return None
    if is_motion(detections):
        from fmda.motion_detector import MotionDetector  # Its SciPy module is slow to import.

        detections = MotionDetector()
    source = read_detections(detections) if isinstance(detections, str | os.PathLike) else detections
    if not (callable(source) or isinstance(source, Mapping)):
        raise InputError(f"detections must be a file or a function of a frame; got {quoted(source)}")
    nothing = Detections(xywh=[])

    def detect(frame: Frame) -> Detections | None:
        if (frame.number - start) % every:
            return None
        return source.get(frame.number, nothing) if isinstance(source, Mapping) else source(frame.pixels)

    return detect


def _by_frame(starts: Sequence[Start], tracker: Tracker) -> dict[int, list[Start]]:
    """Group by frame. An automatic id could be one that a later start names, so then all are named now."""
    named: list[Any] = [start.id for start in starts if isinstance(start.id, numbers.Integral)]
    free = itertools.count(max([0, *named, *tracker.tracks.ids.tolist()]) + 1)
    groups = defaultdict(list)
    for start in starts:
        groups[start.frame].append(start._replace(id=next(free)) if named and start.id is None else start)
    return groups


def _numbered(source: Any, start: int, stop: int | None) -> Frames:
    if not isinstance(source, Iterable) and not hasattr(source, "__getitem__"):
        raise InputError(f"source must be a path or an iterable of frames; got {quoted(source)}")
    for number, frame in itertools.islice(enumerate(source), start, stop):
        # A detector gets the frame in the shape that the caller gave it.
        pixels = as_frame(frame)
        yield Frame(number, None, pixels.reshape(getattr(frame, "shape", pixels.shape)))


def _as_bgr(frames: Frames) -> Frames:
    with contextlib.closing(frames):
        for frame in frames:
            yield frame._replace(pixels=frame.pixels[..., ::-1]) if frame.pixels.ndim == 3 else frame
