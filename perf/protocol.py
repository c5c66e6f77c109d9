"""How a tracker is scored on a sequence. docs/accuracy.md states the protocol in words."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fmda import Box, InputError
from fmda.metrics import SUCCESS_OVERLAP, Scores
from fmda.overlap import centre_distance, overlap_ratio
from perf.options import Row
from perf.peers import Contestant
from perf.sequences import Frame, Paths, Sequence

VARIANTS = ("whole", "keep", "alone", "mirror", "grey", "half-rate")
CLIP_FRAMES, CLIP_STRIDE = 90, 45
SHORTEST_TRIAL = 20
ENDING_FRAMES = 5
ON_TARGET_OVERLAP, CLEAR_OVERLAP = 0.3, 0.1
SCORED_SHARE, WHOLE_SHARE = 0.5, 0.95


@dataclass
class Trial:
    """One id in one clip: its true boxes from the frame on which it is handed over, and what was said."""

    id: int
    truth: dict[int, Any]
    first: int
    last: int
    reports: dict[int, tuple[Any, bool]] = field(default_factory=dict)

    def scores(self) -> Scores:
        found = np.array([box for box, _ in self.reports.values()], float)
        true = np.array([self.truth[frame] for frame in self.reports])
        return Scores(
            np.array(list(self.reports)), overlap_ratio(found, true), centre_distance(found, true), 0
        )


def varied(frame: Frame, variant: str) -> Frame:
    """Return a frame as a variant shows it."""
    if variant == "mirror":
        return np.stack([frame[:, ::-1, k] for k in range(3)], axis=2) if frame.ndim == 3 else frame[:, ::-1]
    if variant == "grey" and frame.ndim == 3:
        summed = frame[..., 0].astype(np.uint32) + frame[..., 1] + frame[..., 2]
        return np.stack([(summed // 3).astype(frame.dtype)] * 3, axis=2)
    return frame


def plan(sequence: Sequence, variant: str = "") -> list[list[Trial]]:
    """Cut a sequence into clips, each with the trials that one tracker runs together."""
    height, width = next(sequence.frames()).shape[:2]
    paths, hidden = sequence.paths()
    if variant == "mirror":
        paths = {
            id: {t: np.array([width - b[0] - b[2], *b[1:]]) for t, b in p.items()} for id, p in paths.items()
        }
    if variant == "half-rate":
        paths = {id: {t // 2: box for t, box in path.items() if t % 2 == 0} for id, path in paths.items()}
        hidden = {(id, t // 2) for id, t in hidden if t % 2 == 0}
    shares = {(id, t): Box(*box).share_in_view(height, width) for id in paths for t, box in paths[id].items()}

    def can_start(id: int, t: int) -> bool:
        return shares[id, t] > WHOLE_SHARE and (id, t) not in hidden and _is_apart(paths, id, t)

    clips = []
    for span in _spans(paths, variant):
        trials = []
        for id, path in paths.items():
            scored = [t for t in path if t in span and shares[id, t] >= SCORED_SHARE]
            first = next((t for t in scored if can_start(id, t)), None)
            if first is not None and scored[-1] - first >= SHORTEST_TRIAL:
                trials.append(Trial(id, {t: path[t] for t in scored if t >= first}, first, scored[-1]))
        clips += [[trial] for trial in trials] if variant == "alone" else [trials]
    return [clip for clip in clips if clip]


def _is_apart(paths: Paths, id: int, t: int) -> bool:
    others = np.reshape([path[t] for other, path in paths.items() if other != id and t in path], (-1, 4))
    return bool((overlap_ratio(paths[id][t][None], others) < CLEAR_OVERLAP).all())


def _spans(paths: Paths, variant: str) -> list[range]:
    length = 1 + max(itertools.chain([0], *paths.values()))
    if variant == "whole":
        return [range(length)]
    if len(paths) == 1:
        return [range(length * third // 3, length) for third in range(3)]
    return [range(at, at + CLIP_FRAMES) for at in range(0, max(length - CLIP_FRAMES, 0) + 1, CLIP_STRIDE)]


class Attempt:
    """One tracker's run over all the clips of a sequence, fed a frame at a time.

    `seconds` holds the time in the tracker's calls on each frame, and `updates` counts target-frames.
    """

    def __init__(self, sequence: Sequence, create: Callable[[], Contestant], variant: str = "") -> None:
        self.clips = plan(sequence, variant)
        self.seconds: list[float] = []
        self.updates = 0
        self._create, self._variant = create, variant
        self._trackers: dict[int, Contestant] = {}
        self._spans = [(min(t.first for t in clip), max(t.last for t in clip)) for clip in self.clips]

    def step(self, number: int, frame: Frame) -> None:
        """Take the source's frame `number`, already `varied`."""
        index, skipped = divmod(number, 2 if self._variant == "half-rate" else 1)
        if skipped:
            return
        self.seconds.append(0.0)
        for place, (first, last) in enumerate(self._spans):
            if index == first:
                self._trackers[place] = self._create()
            if first <= index <= last:
                self._advance(self._trackers[place], self.clips[place], index, frame)
            if index == last:
                del self._trackers[place]

    def _advance(self, tracker: Contestant, trials: list[Trial], index: int, frame: Frame) -> None:
        began = time.perf_counter()
        reports = tracker.update(frame)
        for trial in trials:
            if index == trial.first:
                tracker.add(frame, trial.id, trial.truth[index].copy())
            elif index == trial.last and self._variant != "keep":
                tracker.remove(trial.id)
        self.seconds[-1] += time.perf_counter() - began
        self.updates += len(reports)
        for trial in trials:
            if index > trial.first and index in trial.truth:
                trial.reports[index] = reports[trial.id]

    def trials(self) -> Iterator[Trial]:
        return itertools.chain(*self.clips)

    def figures(self) -> Row:
        """Score the finished run."""
        if any(trial.last not in trial.reports for trial in self.trials()):
            raise InputError("a sequence's frames end before its ground truth does")
        scores = [trial.scores() for trial in self.trials()]
        columns = zip(*((one.frames, one.overlaps, one.errors) for one in scores), strict=True)
        frames, overlaps, errors = map(np.concatenate, columns)
        total = Scores(frames, overlaps, errors, 0)
        claims = np.array([claim for trial in self.trials() for _, claim in trial.reports.values()])
        good = overlaps > SUCCESS_OVERLAP
        endings = [one.overlaps[one.frames > one.frames[-1] - ENDING_FRAMES].mean() for one in scores]
        return {
            "success": total.success,
            "iou": total.overlap,
            "error": total.centre_error,
            "median_error": total.median_error,
            "trust": float((overlaps[claims] > ON_TARGET_OVERLAP).sum() / max(claims.sum(), 1)),
            "claimed": float(claims[good].sum() / max(good.sum(), 1)),
            "ms": 1e3 * sum(self.seconds) / self.updates,
            "lost": sum(bool(ending <= ON_TARGET_OVERLAP) for ending in endings),
            "trials": len(scores),
        }


def summarise(rows: Iterable[Row]) -> Row:
    """Add up the counts of several sequences, and average their other figures."""
    rows = list(rows)
    sums = {name: sum(row[name] for row in rows) for name in rows[0]}
    return {name: value if name in ("lost", "trials") else value / len(rows) for name, value in sums.items()}
