"""Follow several look-alike objects through a video, and keep who is who.

    tracker = fmda.Tracker()
    for index, frame in enumerate(fmda.read_frames("street.mp4")):
        for track in tracker.update(frame):
            print(index, track.id, track.box, track.score, track.state)
        if index == 0:
            tracker.add(frame, (498, 157, 31, 75))

Names load on first use, so that `fmda --help` and a worker's start-up pay only for what they need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fmda.detections import Detections as Detections
    from fmda.draw import Overlay as Overlay
    from fmda.draw import draw_tracks as draw_tracks
    from fmda.errors import FileError as FileError
    from fmda.errors import FmdaError as FmdaError
    from fmda.errors import InputError as InputError
    from fmda.errors import UnknownIdError as UnknownIdError
    from fmda.io.annotations import read_tracks as read_tracks
    from fmda.io.frames import read_frames as read_frames
    from fmda.jobs import Job as Job
    from fmda.jobs import Outcome as Outcome
    from fmda.jobs import track_many as track_many
    from fmda.methods.inmf import InmfConfig as InmfConfig
    from fmda.methods.joint import JointConfig as JointConfig
    from fmda.methods.paper import PaperConfig as PaperConfig
    from fmda.metrics import Evaluation as Evaluation
    from fmda.metrics import evaluate as evaluate
    from fmda.motion_detector import MotionDetector as MotionDetector
    from fmda.pipeline import track as track
    from fmda.tracker import Tracker as Tracker
    from fmda.tracker import warm_up as warm_up
    from fmda.tracks import Box as Box
    from fmda.tracks import State as State
    from fmda.tracks import Track as Track
    from fmda.tracks import Tracks as Tracks
    from fmda.trajectories import Trajectories as Trajectories

_EXPORTS = {
    "detections": ["Detections"],
    "draw": ["Overlay", "draw_tracks"],
    "errors": ["FileError", "FmdaError", "InputError", "UnknownIdError"],
    "io.annotations": ["read_tracks"],
    "io.frames": ["read_frames"],
    "jobs": ["Job", "Outcome", "track_many"],
    "pipeline": ["track"],
    "metrics": ["Evaluation", "evaluate"],
    "methods.inmf": ["InmfConfig"],
    "methods.joint": ["JointConfig"],
    "methods.paper": ["PaperConfig"],
    "motion_detector": ["MotionDetector"],
    "tracker": ["Tracker", "warm_up"],
    "tracks": ["Box", "State", "Track", "Tracks"],
    "trajectories": ["Trajectories"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
_SUBMODULES = ("learning", "opencv")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"fmda.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fmda' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"fmda.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
