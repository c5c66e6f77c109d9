"""What a tracker reports about one frame."""

import math
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from fmda.errors import InputError
from fmda.quoting import quoted

MAX_SIDE = 16_384
MAX_BOX_SIDE = 4 * MAX_SIDE
MAX_TARGETS = 4096
MAX_ID = 2**62


class Box(NamedTuple):
    """A rectangle in pixels from the top-left corner of the upright frame, 0-based."""

    x: float
    y: float
    w: float
    h: float

    def share_in_view(self, height: int, width: int) -> float:
        """Return the share of the box's area, in [0, 1], that lies in a frame of this size."""
        across = min(self.x + self.w, width) - max(self.x, 0.0)
        down = min(self.y + self.h, height) - max(self.y, 0.0)
        return (across / self.w) * (down / self.h) if across > 0 and down > 0 else 0.0


def as_box(value: Any) -> Box:
    """Return `value` as a finite box with a positive size, or raise `InputError`."""
    try:
        box = Box(*np.asarray(value, dtype=np.float64).squeeze().tolist())
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"a box is four numbers, x, y, w, h; got {quoted(value)}") from None
    if not all(map(math.isfinite, box)):
        raise InputError(f"box {tuple(box)} is not finite")
    if box.w <= 0 or box.h <= 0:
        raise InputError(f"box {tuple(box)} is empty: its width and height must be positive")
    if max(box.w, box.h) > MAX_BOX_SIDE:
        raise InputError(f"box {tuple(box)} is larger than the limit of {MAX_BOX_SIDE:,} px a side")
    return box


class State(StrEnum):
    """How far a target's box can be believed."""

    TRACKED = "tracked"  # seen on this frame
    OCCLUDED = "occluded"  # hidden or in doubt; the box is a good guess
    LOST = "lost"  # not seen for a while; the box is a guess
    OUTSIDE = "outside"  # left the frame


PRESENT = (State.TRACKED, State.OCCLUDED)


class Track(NamedTuple):
    """One target on one frame. `detection` is the index of the detection matched to it, if any."""

    id: int
    box: Box
    score: float
    state: State
    label: str | None = None
    detection: int | None = None


class Tracks(Sequence[Track]):
    """Every target on one frame, in the order they were added."""

    __slots__ = ("_tracks",)

    def __init__(self, tracks: Iterable[Track] = ()) -> None:
        self._tracks = tuple(tracks)

    @overload
    def __getitem__(self, index: int) -> Track: ...
    @overload
    def __getitem__(self, index: slice) -> "Tracks": ...
    def __getitem__(self, index: int | slice) -> "Track | Tracks":
        return Tracks(self._tracks[index]) if isinstance(index, slice) else self._tracks[index]

    def __len__(self) -> int:
        return len(self._tracks)

    def __iter__(self) -> Iterator[Track]:
        return iter(self._tracks)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tracks) and self._tracks == other._tracks

    def __hash__(self) -> int:
        return hash(self._tracks)

    def __repr__(self) -> str:
        return f"Tracks({list(self._tracks)})"

    @property
    def ids(self) -> NDArray[np.int64]:
        """Shape (n,)."""
        return np.array([track.id for track in self], dtype=np.int64)

    @property
    def boxes(self) -> NDArray[np.float64]:
        """Shape (n, 4): x, y, w, h in pixels."""
        return np.array([track.box for track in self], dtype=np.float64).reshape(-1, 4)

    @property
    def xyxy(self) -> NDArray[np.float64]:
        """Shape (n, 4): left, top, right, bottom in pixels."""
        corners = self.boxes
        corners[:, 2:] += corners[:, :2]
        return corners

    @property
    def scores(self) -> NDArray[np.float64]:
        """Shape (n,), in [0, 1]."""
        return np.array([track.score for track in self], dtype=np.float64)

    @property
    def present(self) -> "Tracks":
        """The tracked and the occluded targets."""
        return Tracks(track for track in self if track.state in PRESENT)

    def supervision_fields(self) -> dict[str, Any]:
        """Return the arguments that make a `supervision.Detections` of these tracks.

        Labels become class names. Its annotators need class ids too: a label that is a number gives
        its own, and any other gives 0.
        """
        names = [track.label or "" for track in self]
        classes = [int(name) if name.isdecimal() and len(name) < 19 else 0 for name in names]
        return {
            "xyxy": self.xyxy,
            "confidence": self.scores,
            "class_id": np.array(classes, np.int64),
            "tracker_id": self.ids,
            "data": {"class_name": np.array(names, str)},
        }
