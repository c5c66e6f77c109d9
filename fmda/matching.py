"""Match a result's targets with the ground truth's: over a whole clip, and frame by frame."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from fmda.overlap import overlap_ratio
from fmda.trajectories import Trajectories, runs

Indices = NDArray[np.int64]

# CLEAR MOT's threshold, less a margin for rounding.
_MATCH_OVERLAP = 0.5 - 1e-12
_PAIRS_AT_ONCE = 1 << 16
_PAIRS_TO_ASSIGN = 1024
_SAME_ID_BONUS = 1e-6


class Pairs(NamedTuple):
    """Every true row and result row that share a frame and overlap, in order of frame. Shapes (n,)."""

    truth_rows: Indices
    result_rows: Indices
    overlaps: NDArray[np.float64]


def overlapping_pairs(result: Trajectories, truth: Trajectories) -> Pairs:
    """Find the overlapping rows, comparing each true box only with those near it from left to right."""
    # Complex numbers sort by their real part first: by frame, then by left edge.
    places = result.frames + 1j * result.boxes[:, 0]
    order = np.argsort(places, kind="stable")
    places, boxes = places[order], result.boxes[order]
    widest = np.zeros(len(result) + 1)
    np.maximum.at(widest, np.searchsorted(result.frames, result.frames), result.boxes[:, 2])
    reach = widest[np.searchsorted(result.frames, truth.frames)]
    x, y, w, h = truth.boxes.T
    firsts = np.searchsorted(places, truth.frames + 1j * (x - reach))
    counts = np.searchsorted(places, truth.frames + 1j * (x + w)) - firsts
    tops, bottoms = boxes[:, 1].copy(), boxes[:, 1] + boxes[:, 3]
    found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
    for start, stop in runs(np.cumsum(counts) // _PAIRS_AT_ONCE):
        span, count = slice(start, stop), counts[start:stop]
        near = np.arange(count.sum()) + np.repeat(firsts[span] - (np.cumsum(count) - count), count)
        level = (tops[near] < np.repeat(y[span] + h[span], count)) & (
            bottoms[near] > np.repeat(y[span], count)
        )
        rows, near = np.repeat(np.arange(start, stop), count)[level], near[level]
        overlaps = overlap_ratio(truth.boxes[rows], boxes[near])
        found.append((rows[overlaps > 0], order[near[overlaps > 0]], overlaps[overlaps > 0]))
    return Pairs(*map(np.concatenate, zip(*found, strict=True)))


def match_ids(result: Trajectories, truth: Trajectories, pairs: Pairs) -> dict[int, int]:
    """Return the result id that stands for each true id, one to one, for the most overlap in all.

    A result target that starts on a true one is offered to that one first. Otherwise two targets that
    swap early on would be scored as each other, and look right.
    """
    true_ids, truths = np.unique(truth.ids, return_inverse=True)
    result_ids, first_rows, results = np.unique(result.ids, return_index=True, return_inverse=True)
    truths, results = truths[pairs.truth_rows], results[pairs.result_rows]
    overlaps = pairs.overlaps + _SAME_ID_BONUS * (true_ids[truths] == result_ids[results])

    starts = np.flatnonzero((pairs.result_rows == first_rows[results]) & (pairs.overlaps >= _MATCH_OVERLAP))
    starts = starts[_best_pairs(pairs.truth_rows[starts], results[starts], overlaps[starts])]
    started_on = np.full(len(result_ids), -1)
    started_on[results[starts]] = truths[starts]

    keys, key_of_pair = np.unique(truths * len(result_ids) + results, return_inverse=True)
    totals = np.bincount(key_of_pair, overlaps)
    truths, results = np.divmod(keys, max(len(result_ids), 1))
    matched: dict[int, int] = {}
    offered = (started_on[results] == truths) | (started_on[results] < 0)
    for _ in range(2):
        chosen = np.flatnonzero(offered)[_best_pairs(truths[offered], results[offered], totals[offered])]
        matched.update(
            zip(true_ids[truths[chosen]].tolist(), result_ids[results[chosen]].tolist(), strict=True)
        )
        offered = ~np.isin(truths, truths[chosen]) & ~np.isin(results, results[chosen])

    # Targets that never overlap still have a centre error, if it is clear who is meant.
    if len(true_ids) == len(result_ids) == 1:
        return {int(true_ids[0]): int(result_ids[0])}
    unused = set(result_ids.tolist()) - set(matched.values())
    return {id: id for id in true_ids.tolist() if id in unused} | matched


def count_switches(result: Trajectories, truth: Trajectories, pairs: Pairs) -> Counter[int]:
    """Count, for each true id, how often the result id on it changes, as CLEAR MOT does.

    Boxes match at an overlap of 0.5, and a match from the frame before stands for as long as it can.
    """
    close = pairs.overlaps >= _MATCH_OVERLAP
    truth_rows, overlaps = pairs.truth_rows[close], pairs.overlaps[close]
    true_ids, result_ids = truth.ids[truth_rows], result.ids[pairs.result_rows[close]]
    # A frame on which either side has no box at all does not interrupt a match.
    steps = np.searchsorted(np.intersect1d(truth.frames, result.frames), truth.frames[truth_rows])
    switches: Counter[int] = Counter()
    latest: dict[int, int] = {}
    standing: dict[int, int] = {}
    for start, stop in runs(steps):
        before = standing if start and steps[start - 1] + 1 == steps[start] else {}
        candidates = list(zip(true_ids[start:stop].tolist(), result_ids[start:stop].tolist(), strict=True))
        standing = {true: found for true, found in candidates if before.get(true) == found}
        if len(standing) == len(candidates):
            continue
        taken = set(standing.values())
        free = [
            i for i, (true, found) in enumerate(candidates, start) if not (true in standing or found in taken)
        ]
        for index in _best_pairs(true_ids[free], result_ids[free], overlaps[free]).tolist() if free else ():
            true, found = candidates[free[index] - start]
            switches[true] += latest.get(true, found) != found
            latest[true] = standing[true] = found
    return switches


def _best_pairs(left: NDArray[Any], right: NDArray[Any], weights: NDArray[Any]) -> Indices:
    """Return which of these distinct pairs weigh the most together, using no value twice on a side."""
    if len(set(left.tolist())) == len(set(right.tolist())) == len(weights):
        return np.arange(len(weights))
    if len(weights) <= _PAIRS_TO_ASSIGN:
        return _assign(left, right, weights)
    # The solver takes quadratic time, so it gets a few groups of connected pairs at a time.
    rows, columns = _ranks(left), _ranks(right) + len(weights)
    _, groups = connected_components(csr_array((weights, (rows, columns)), shape=(2 * len(weights),) * 2))
    order = np.argsort(groups[rows], kind="stable")
    groups = groups[rows[order]]
    batches = (order[start:stop] for start, stop in runs(np.searchsorted(groups, groups) // _PAIRS_TO_ASSIGN))
    return np.concatenate([batch[_assign(left[batch], right[batch], weights[batch])] for batch in batches])


def _ranks(values: NDArray[Any]) -> Indices:
    return np.unique(values, return_inverse=True)[1]


def _assign(left: NDArray[Any], right: NDArray[Any], weights: NDArray[Any]) -> Indices:
    rows, columns = _ranks(left), _ranks(right)
    height, width = rows.max() + 1, columns.max() + 1
    # Each row gets a spare column, which stands for no match; zero weights are not allowed.
    spare = np.arange(height)
    places = np.append(rows, spare).astype(np.int32), np.append(columns, width + spare).astype(np.int32)
    graph = csr_array((np.append(weights, np.zeros(height)) + 1, places))
    _, partners = min_weight_full_bipartite_matching(graph, maximize=True)
    return np.flatnonzero(partners[rows] == columns)
