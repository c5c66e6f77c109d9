"""Score a result against ground truth: Deng et al.'s overlap ratio, success and centre error, and more."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmda.errors import InputError
from fmda.io.annotations import read_tracks
from fmda.io.outputs import PathLike
from fmda.matching import count_switches, match_ids, overlapping_pairs
from fmda.overlap import centre_distance, overlap_ratio
from fmda.trajectories import Trajectories, runs

SUCCESS_OVERLAP = 0.5
PRECISION_PIXELS = 20
# OTB's: 0, 0.05, ..., 1. No overlap is above 1, so a perfect result has an AUC of 20/21.
AUC_THRESHOLDS = np.arange(21) / 20
FIGURES = ("success", "auc", "precision", "overlap", "centre_error", "median_error", "coverage", "switches")


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """The figures for a set of true boxes, each of which weighs the same.

    Attributes
    ----------
    frames, overlaps, errors
        For each true box, shape (n,): its frame, its intersection over union with the result's box,
        and the distance between their centres in pixels. With no result box they are 0 and NaN.
    switches
        How often the result id on a true target changes, as CLEAR MOT counts it.
    """

    frames: NDArray[np.int64]
    overlaps: NDArray[np.float64]
    errors: NDArray[np.float64]
    switches: int

    @property
    def success(self) -> float:
        """The share of true boxes with an overlap above 0.5."""
        return float(np.mean(self.overlaps > SUCCESS_OVERLAP))

    @property
    def auc(self) -> float:
        """The area under the success curve."""
        return float(self.success_curve(AUC_THRESHOLDS).mean())

    @property
    def precision(self) -> float:
        """The share of true boxes with a centre error of at most 20 px."""
        return float(np.mean(self.errors <= PRECISION_PIXELS))

    @property
    def overlap(self) -> float:
        """The mean overlap ratio."""
        return float(self.overlaps.mean())

    @property
    def coverage(self) -> float:
        """The share of true boxes that have a result box, right or wrong."""
        return float(np.mean(~np.isnan(self.errors)))

    @property
    def centre_error(self) -> float:
        """The mean centre error in pixels, where there is a result box; NaN if there is none."""
        return float(np.nanmean(self.errors)) if self.coverage else math.nan

    @property
    def median_error(self) -> float:
        """The median centre error in pixels, where there is a result box; NaN if there is none."""
        return float(np.nanmedian(self.errors)) if self.coverage else math.nan

    def success_curve(self, thresholds: ArrayLike) -> NDArray[np.float64]:
        """Return the share of true boxes with an overlap above each threshold."""
        return 1 - np.searchsorted(np.sort(self.overlaps), thresholds, "right") / len(self.overlaps)

    def precision_curve(self, pixels: ArrayLike) -> NDArray[np.float64]:
        """Return the share of true boxes with a centre error of at most each distance."""
        return np.asarray(np.searchsorted(np.sort(self.errors), pixels, "right") / len(self.errors))

    def as_dict(self) -> dict[str, Any]:
        """Return the figures as JSON holds them, with None for NaN."""
        figures = {name: getattr(self, name) for name in FIGURES}
        return {"boxes": len(self.frames)} | {k: None if math.isnan(v) else v for k, v in figures.items()}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={getattr(self, k):.4g}' for k in FIGURES)})"


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Scores):
    """The overall figures, with each true id's in `per_target` and its result id in `matches`."""

    per_target: Mapping[int, Scores]
    matches: Mapping[int, int]

    def as_dict(self) -> dict[str, Any]:
        """Return the figures as JSON holds them, each target's included."""
        targets = {
            str(id): {"result_id": self.matches.get(id), **scores.as_dict()}
            for id, scores in self.per_target.items()
        }
        return super().as_dict() | {"per_target": targets}


def evaluate(
    result: Trajectories | PathLike,
    truth: Trajectories | PathLike,
    *,
    followed: bool = False,
    guesses: bool = False,
) -> Evaluation:
    """Score `result` against `truth`. Each is a `Trajectories`, or a path for `read_tracks`.

    Ids need not agree: each true target is matched with one of the result's. Every true box counts, and
    one with no result box is a failure.

    Parameters
    ----------
    followed
        Score only what the tracker was asked to follow: the matched targets, each from the frame after
        its first row, which was given, up to its last.
    guesses
        Also score the boxes of lost and outside targets, which otherwise count as no box.
    """
    reported = result if isinstance(result, Trajectories) else read_tracks(result, truth=False)
    truth = (truth if isinstance(truth, Trajectories) else read_tracks(truth, truth=True)).present
    if not len(truth):
        raise InputError("the ground truth holds no boxes")
    result = reported if guesses else reported.present
    pairs = overlapping_pairs(result, truth)
    matches = match_ids(result, truth, pairs)
    switches = count_switches(result, truth, pairs)

    result_rows = _rows_by_id(result)
    reported_rows = _rows_by_id(reported) if followed else {}
    overlaps, errors = np.zeros(len(truth)), np.full(len(truth), np.nan)
    partners = np.full(len(truth), -1)
    scored = {}
    for id, rows in _rows_by_id(truth).items():
        if id in matches:
            frames, candidates = truth.frames[rows], result_rows[matches[id]]
            nearest = candidates.take(np.searchsorted(result.frames[candidates], frames), mode="clip")
            partners[rows] = np.where(result.frames[nearest] == frames, nearest, -1)
            if followed:
                first, last = reported.frames[reported_rows[matches[id]][[0, -1]]]
                rows = rows[(first < frames) & (frames <= last)]
        if len(rows) and (id in matches or not followed):
            scored[id] = rows
    if not scored:
        raise InputError("the result follows none of the ground truth's targets past their first frame")
    found = partners >= 0
    true_boxes, boxes = truth.boxes[found], result.boxes[partners[found]]
    overlaps[found], errors[found] = overlap_ratio(boxes, true_boxes), centre_distance(boxes, true_boxes)

    per_target = {
        id: Scores(truth.frames[rows], overlaps[rows], errors[rows], switches[id])
        for id, rows in scored.items()
    }
    rows, total = np.concatenate(list(scored.values())), sum(switches[id] for id in scored)
    return Evaluation(truth.frames[rows], overlaps[rows], errors[rows], total, per_target, matches)


def _rows_by_id(trajectories: Trajectories) -> dict[int, NDArray[np.int64]]:
    order = np.argsort(trajectories.ids, kind="stable")
    ids = trajectories.ids[order]
    return {int(ids[start]): order[start:stop] for start, stop in runs(ids)}
