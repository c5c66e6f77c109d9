"""fmda and other trackers behind one interface. The others are optional: `pip install -e ".[perf]"`."""

import contextlib
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, Protocol

import numpy as np

import fmda
from fmda.methods import method_class
from perf.sequences import Frame

PEERS = ("CSRT", "KCF", "MOSSE", "dlib")
Reports = dict[int, tuple[Any, bool]]
"""Each id's box, and whether the tracker claims to be on its target."""


class Contestant(Protocol):
    """Several targets' tracker. Frames are RGB for fmda and BGR for the peers."""

    def add(self, frame: Frame, id: int, box: Any) -> None: ...
    def update(self, frame: Frame) -> Reports: ...
    def remove(self, id: int) -> None: ...


class Ours:
    """One of fmda's methods on one thread, with some settings changed."""

    def __init__(self, method: str, changes: Mapping[str, Any]) -> None:
        self._tracker = fmda.Tracker(method, config=method_class(method).config_class.from_mapping(changes))

    def add(self, frame: Frame, id: int, box: Any) -> None:
        self._tracker.add(frame, box, id)

    def update(self, frame: Frame) -> Reports:
        return {track.id: (track.box, track.state == "tracked") for track in self._tracker.update(frame)}

    def remove(self, id: int) -> None:
        self._tracker.remove(id)


class Peer:
    """One single-object tracker a target. One that fails keeps its last box."""

    def __init__(self, name: str) -> None:
        self._create, self._failure = _library(name)
        self._trackers: dict[int, Any] = {}
        self._reports: Reports = {}

    def add(self, frame: Frame, id: int, box: Any) -> None:
        self._trackers[id], self._reports[id] = self._create(), (box, True)
        self._trackers[id].init(frame, tuple(map(round, box)))

    def update(self, frame: Frame) -> Reports:
        for id, tracker in self._trackers.items():
            self._reports[id] = self._reports[id][0], False
            with contextlib.suppress(self._failure):
                found, box = tracker.update(frame)
                if found and min(box[2:]) > 0:
                    self._reports[id] = box, True
        return dict(self._reports)

    def remove(self, id: int) -> None:
        del self._trackers[id], self._reports[id]


class _Dlib:
    """dlib's correlation tracker, with OpenCV's interface."""

    def __init__(self, dlib: Any) -> None:
        self._rectangle, self._tracker = dlib.rectangle, dlib.correlation_tracker()

    def init(self, frame: Frame, box: tuple[int, ...]) -> None:
        self._tracker.start_track(frame, self._rectangle(box[0], box[1], box[0] + box[2], box[1] + box[3]))

    def update(self, frame: Frame) -> tuple[bool, tuple[float, ...]]:
        self._tracker.update(frame)
        at = self._tracker.get_position()
        return True, (at.left(), at.top(), at.right() - at.left(), at.bottom() - at.top())


def _library(name: str) -> tuple[Callable[[], Any], type[Exception]]:
    """Return a peer's constructor, and the error that it raises on losing a target."""
    library: Any = import_module("dlib" if name == "dlib" else "cv2")
    if name == "dlib":
        return lambda: _Dlib(library), RuntimeError
    library.setNumThreads(1)
    return getattr(library.legacy if name == "MOSSE" else library, f"Tracker{name}_create"), library.error


def installed_peers() -> list[str]:
    """Name the peers that can run here. OpenCV has its three only in the contrib build."""
    names = []
    for name in PEERS:
        with contextlib.suppress(ImportError, AttributeError):
            _library(name)
            names.append(name)
    return names


def as_bgr(frame: Frame) -> Frame:
    return np.ascontiguousarray(frame[..., ::-1])
