"""Decide which detection belongs to which target, by motion, size and learned identity.

An *affinity* is a log-likelihood, against the detection being something new: a pair needs more than 0.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from fmda.association.member import Member, centre_of, is_at_edge
from fmda.association.sightings import Sighting, corners_of
from fmda.rectangles import Corners, corners, overlap, touching
from fmda.tracks import Box

Odds = Callable[[Sequence[Member], Sequence[Box]], NDArray[np.float64]]
"""Gives the log odds (members, boxes) that a box on the current frame shows a member, by looks alone."""

BEST_AFFINITY = 8.0
# Standard deviations: of the centre in units of √(w·h), and of the logarithms of the sides.
PLACE_ERROR, WIDEST_ERROR = 0.15, 1.5
WIDTH_ERROR, HEIGHT_ERROR = 0.45, 0.24
# The share of its undetected travel that adds to the error, while the method sees it and while not.
FOLLOWED_ERROR, BLIND_ERROR = 0.1, 0.35
LEAST_SPEED = 0.03
REACH = 3.5  # standard deviations
VAGUENESS_WEIGHT = 2.0
CANDIDATE_COST, OTHER_LABEL_COST = 2.0, 6.0
# Looks move an affinity by no more than about SURE_AFFINITY.
IDENTITY_WEIGHT, SURE_AFFINITY = 0.7, 3.0

# Log odds that a newcomer is a missing target, before looks: where it vanished, and out of its reach.
NEAR_RETURN, FAR_RETURN = 1.5, -2.0
RETURN_ERROR, RETURN_MISFIT, ENTRANCE_COST = 0.7, 0.5, 4.5

NEW_OVERLAP = 0.3


def pair_up(
    members: Sequence[Member], sightings: Sequence[Sighting], odds: Odds, height: int, width: int
) -> dict[Member, Sighting]:
    """Return the detection of each member that has one."""
    errors = [_place_error(member) for member in members]
    gates = [
        corners(*centre_of(member.box), *(2 * REACH * error * member.scale,) * 2)
        for member, error in zip(members, errors, strict=True)
    ]
    affinities = {
        (i, j): affinity
        for i, j in _meeting(gates, [corners_of(sighting.box) for sighting in sightings])
        if (affinity := _affinity(members[i], errors[i], sightings[j], height, width)) > -SURE_AFFINITY
    }
    _add_identity(affinities, members, sightings, odds)
    return {members[i]: sightings[j] for i, j in _best_first(affinities)}


def recognise(
    missing: Sequence[Member], newcomers: Sequence[Member], odds: Odds, height: int, width: int
) -> dict[Member, Member]:
    """Return the missing target that each newcomer is, if any. Good looks outweigh any distance."""
    if not missing:
        return {}
    looks = odds(missing, [member.box for member in newcomers])
    affinities = {
        (i, j): looks[i, j] + _returning_odds(missing[i], newcomers[j], height, width)
        for i, j in np.argwhere(looks > -NEAR_RETURN).tolist()
    }
    return {newcomers[j]: missing[i] for i, j in _best_first(affinities)}


def _returning_odds(old: Member, newcomer: Member, height: int, width: int) -> float:
    away = old.undetected + old.gone * old.asleep
    reach = old.scale * (RETURN_ERROR + (old.speed + LEAST_SPEED) * away)
    distance = math.dist((old.detected_x, old.detected_y), centre_of(newcomer.box)) / reach
    odds = max(NEAR_RETURN - distance**2, FAR_RETURN)
    # The edge is where strangers come in.
    odds -= ENTRANCE_COST * (is_at_edge(old.box, height, width) or is_at_edge(newcomer.box, height, width))
    return odds - RETURN_MISFIT * _misfit(old, newcomer.box, newcomer.label)


def unexplained(sightings: Sequence[Sighting], taken: Sequence[Box]) -> list[Sighting]:
    """Return the detections that are not a second look at one of the `taken` boxes."""
    new, old = [corners_of(sighting.box) for sighting in sightings], [corners_of(box) for box in taken]
    repeats = {i for i, j in _meeting(new, old) if overlap(new[i], old[j]) > NEW_OVERLAP}
    return [sighting for i, sighting in enumerate(sightings) if i not in repeats]


def measure_cover(members: Sequence[Member], is_solid: Sequence[bool]) -> None:
    """Set each member's `cover` from the solid ones that overlap it."""
    boxes = [corners_of(member.box) for member in members]
    for member in members:
        member.cover = 0.0
    for i, j in touching(boxes):
        a, b = boxes[i], boxes[j]
        shared = (min(a[2], b[2]) - max(a[0], b[0])) * (min(a[3], b[3]) - max(a[1], b[1]))
        for member, other in ((members[i], j), (members[j], i)):
            if is_solid[other] and shared > 0:
                member.cover = max(member.cover, min(shared / (member.box.w * member.box.h), 1.0))


def _meeting(first: Sequence[Corners], second: Sequence[Corners]) -> Iterator[tuple[int, int]]:
    """Yield an index into each list for every two rectangles that intersect."""
    for pair in touching([*first, *second]) if first and second else ():
        if min(pair) < len(first) <= max(pair):
            yield min(pair), max(pair) - len(first)


def _place_error(member: Member) -> float:
    """Return how far from its box a target may be. It grows slowly while the method sees the target."""
    speed = member.speed + LEAST_SPEED
    wandered = speed * (FOLLOWED_ERROR * (member.undetected - member.blind) + BLIND_ERROR * member.blind)
    return min(math.hypot(PLACE_ERROR, wandered), WIDEST_ERROR)


def _affinity(member: Member, error: float, sighting: Sighting, height: int, width: int) -> float:
    found = member.completed(sighting.box, height, width)
    distance = math.dist(centre_of(member.box), centre_of(found)) / (error * member.scale)
    cost = distance**2 / 2 + VAGUENESS_WEIGHT * math.log(error / PLACE_ERROR)
    cost += _misfit(member, found, sighting.label) + CANDIDATE_COST * (not member.confirmed)
    return BEST_AFFINITY - cost


def _misfit(member: Member, box: Box, label: str | None) -> float:
    """Return the cost of another size or class. A label given by hand is not one of the detector's."""
    wider, taller = math.log(box.w / member.box.w), math.log(box.h / member.box.h)
    is_other_class = not member.by_hand and None not in (label, member.label) and label != member.label
    return ((wider / WIDTH_ERROR) ** 2 + (taller / HEIGHT_ERROR) ** 2) / 2 + OTHER_LABEL_COST * is_other_class


def _add_identity(
    affinities: dict[tuple[int, int], float],
    members: Sequence[Member],
    sightings: Sequence[Sighting],
    odds: Odds,
) -> None:
    """Let looks count wherever they could change the outcome."""
    rivals = Counter(j for _, j in affinities), Counter(i for i, _ in affinities)
    open_pairs = [
        (i, j)
        for (i, j), affinity in affinities.items()
        if rivals[0][j] > 1 or rivals[1][i] > 1 or affinity < SURE_AFFINITY
    ]
    if not open_pairs:
        return
    rows, columns = _places(i for i, _ in open_pairs), _places(j for _, j in open_pairs)
    looks = odds([members[i] for i in rows], [sightings[j].box for j in columns])
    for i, j in open_pairs:
        affinities[i, j] += IDENTITY_WEIGHT * float(looks[rows[i], columns[j]])


def _places(values: Iterable[int]) -> dict[int, int]:
    return {value: place for place, value in enumerate(sorted(set(values)))}


def _best_first(weights: dict[tuple[int, int], float]) -> Iterator[tuple[int, int]]:
    """Yield pairs of positive weight, the heaviest first, using no index twice on a side."""
    rows: set[int] = set()
    columns: set[int] = set()
    for (i, j), weight in sorted(weights.items(), key=lambda item: (-item[1], item[0])):
        if weight > 0 and i not in rows and j not in columns:
            rows.add(i)
            columns.add(j)
            yield i, j
