"""Annotated sequences in the MOT or OTB layout: a user's own, or generated ones."""

import functools
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fmda
from fmda import synthetic
from fmda.io.annotations.mot import is_mot_header
from fmda.io.annotations.reading import annotation_file
from fmda.io.folders import video_in
from fmda.io.table import Table
from fmda.io.text import open_text
from fmda.io.video_writer import VideoWriter

Frame = NDArray[Any]
Paths = dict[int, dict[int, NDArray[np.float64]]]
"""Boxes by id and then by frame."""

_COLUMNS_WITH_VISIBILITY = 9
_CLEARLY_VISIBLE = 0.8


@dataclass(frozen=True)
class Sequence:
    """A folder with ground truth, and with images or a file named `video.*`."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def source(self) -> Path:
        return video_in(self.folder) or self.folder

    def frames(self) -> Iterator[Frame]:
        return fmda.read_frames(self.source)

    @functools.cached_property
    def truth(self) -> fmda.Trajectories:
        return fmda.read_tracks(self.folder, truth=True).present

    @property
    def length(self) -> int:
        """The number of frames up to the last true box."""
        return int(self.truth.frames[-1]) + 1

    @property
    def has_several_targets(self) -> bool:
        return len(np.unique(self.truth.ids)) > 1

    def paths(self) -> tuple[Paths, set[tuple[int, int]]]:
        """Return the true boxes, and the (id, frame) pairs that are labelled as partly hidden.

        Ids keep the file's order, in which they are handed to trackers.
        """
        ids, frames, visibilities = self._mot_columns()
        paths: Paths = {id: {} for id in ids.tolist()}
        for id, frame, box in zip(
            self.truth.ids.tolist(), self.truth.frames.tolist(), self.truth.boxes, strict=True
        ):
            paths.setdefault(id, {})[frame] = box
        hidden = visibilities < _CLEARLY_VISIBLE
        pairs = set(zip(ids[hidden].tolist(), frames[hidden].tolist(), strict=True))
        return {id: path for id, path in paths.items() if path}, pairs

    def _mot_columns(self) -> tuple[NDArray[Any], ...]:
        """Read what `read_tracks` does not keep: the order of the rows, and their visibility."""
        path = Path(annotation_file(self.folder))
        if path.name != "gt.txt":
            return np.empty(0, int), np.empty(0, int), np.empty(0)
        with open_text(path) as file:
            table = Table(file, is_mot_header)
            labelled = len(table.first) == _COLUMNS_WITH_VISIBILITY
            columns = table.read({"frame": 0, "id": 1} | ({"visibility": 8} if labelled else {}))
        ids, frames = columns["id"].astype(int), columns["frame"].astype(int) - 1
        return ids, frames, columns.get("visibility", np.ones(len(ids)))


Suites = dict[str, list[Sequence]]


def find_suites(folder: Path, only: Collection[str] = ()) -> Suites:
    """Group the sequences by their parent's name. `folder` is a sequence, a suite or a folder of suites."""
    folder = folder.resolve()
    found = [
        path for path in (folder, *sorted(folder.glob("*")), *sorted(folder.glob("*/*"))) if _has_truth(path)
    ]
    found = [path for path in found if not any(other in path.parents for other in found)]
    if not found:
        raise fmda.FileError(f"{folder} holds no sequence with gt/gt.txt or groundtruth_rect.txt")
    if unknown := set(only) - {name for path in found for name in (path.name, path.parent.name)}:
        raise fmda.InputError(f"{folder} holds no sequence or suite named {', '.join(sorted(unknown))}")
    suites: Suites = {}
    for path in found:
        if not only or path.name in only or path.parent.name in only:
            suites.setdefault(path.parent.name, []).append(Sequence(path))
    return suites


def _has_truth(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("gt/gt.txt", "groundtruth_rect.txt", "groundtruth.txt"))


def write_video(path: Path, frames: Iterable[Frame]) -> Path:
    """Encode frames at 25 a second, and return `path`."""
    with VideoWriter(path) as writer:
        for frame in frames:
            writer.write(frame)
    return path


def write_sequence(folder: Path, scene: synthetic.Scene) -> Sequence:
    """Save a scene in the MOT layout, with its visibilities."""
    (folder / "gt").mkdir(parents=True)
    write_video(folder / "video.mp4", scene)
    truth = scene.truth().present
    ones = np.ones((len(truth), 2))
    rows = np.column_stack(
        [truth.frames + 1, truth.ids, truth.boxes + np.array([1, 1, 0, 0]), ones, truth.scores]
    )
    np.savetxt(folder / "gt" / "gt.txt", rows, "%g", ",")
    return Sequence(folder)


def generate_suite(folder: Path, length: int) -> Suites:
    """Write scenes of look-alikes that cross, mill about, and pass behind a post under a moving camera."""
    size = (480, 360)
    milling = synthetic.crowd(12, size, length, speed=2.5, seed=1)
    swaying = synthetic.route((0, 0, 0), (length // 2, 60, 10), (length, -30, 0))
    walkers = synthetic.crowd(8, size, length, seed=2).walkers
    scenes = {
        "crossing": synthetic.crossing(8, size, length),
        "milling": milling,
        "post": synthetic.Scene(walkers, size, length, walls=[(225, -20, 30, 400)], camera=swaying, seed=2),
    }
    return {folder.name: [write_sequence(folder / name, scene) for name, scene in scenes.items()]}
