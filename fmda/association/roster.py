"""Every target that a method follows: those added by hand, those detected, and unconfirmed candidates."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fmda import records
from fmda.association import pairing
from fmda.association.member import Member
from fmda.association.sightings import ScoreScale, Sighting, corners_of, sightings_of
from fmda.columns import from_columns, to_columns
from fmda.detections import Detections
from fmda.image import Image
from fmda.learning.identity import Identities
from fmda.methods.base import Method, Motion
from fmda.rectangles import overlap
from fmda.snapshot import Arrays, Snapshot, encoded, nested
from fmda.tracks import MAX_ID, MAX_TARGETS, Box, State, Track

STARTING_SCORE = 0.15
SAME_OBJECT_OVERLAP = 0.6
LEAST_SIMILARITY = 0.01

# The method knows a target that was added by hand by its id, and a detected one by a key below every id.
_FIRST_KEY = -MAX_ID - 1


class Roster:
    """Runs a method, and gives out the ids. Every argument has been checked."""

    def __init__(self, method: Method) -> None:
        self.tracks: dict[int, Track] = {}
        self.next_id = 1
        self._method = method
        self._followed: dict[int, Member] = {}  # By key, in the method's order.
        self._by_id: dict[int, Member] = {}
        # Taught only by detections, and kept after the method has let go of a target.
        self._identities = Identities(method.threads)
        self._next_key = _FIRST_KEY
        self._scores = ScoreScale()
        self._since_run = 0.0

    def __len__(self) -> int:
        return len(self._everyone())

    def add(self, image: Image, id: int, box: Box, label: str | None, motion: Motion | None) -> None:
        """Start a target by hand. It replaces one that detections started on the same object."""
        if self._next_key != _FIRST_KEY:
            self._make_room(box)
        self._method.add(image, id, box, motion)
        member = self._followed[id] = Member(key=id, by_hand=1, label=label)
        member.place(box)
        self._name(member, id)

    def correct(self, image: Image, id: int, box: Box) -> None:
        """Move a target by hand."""
        member = self._by_id[id]
        if member.asleep:
            self._method.add(image, member.key, box, None)
            member.asleep, self._followed[member.key] = 0, member
        else:
            self._method.correct(image, member.key, box)
        member.place(box)
        self.tracks[id] = self.tracks[id]._replace(box=box, score=1.0, state=State.TRACKED)

    def remove(self, id: int) -> None:
        """Drop a target."""
        self._drop(self._by_id[id])

    def update(self, image: Image, steps: float, detections: Detections | None) -> None:
        """Advance by `steps` usual frame intervals, and bring `tracks` up to date."""
        relayed = set()
        for member, estimate in zip(self._followed.values(), self._method.update(image, steps), strict=True):
            if detections is None and member.is_untouched:
                self.tracks[member.id] = member.relay(estimate, steps)
                relayed.add(member)
            else:
                member.follow(estimate, steps)
        self._since_run += steps
        if detections is None and len(relayed) == len(self._followed) == len(self._by_id):
            return
        height, width, _ = image.pixels.shape
        if detections is not None:
            self._take(image, sightings_of(detections, self._scores, height, width))
            self._since_run = 0.0
        self._settle_candidates(image)
        for member in [member for member in self._by_id.values() if member not in relayed]:
            self.tracks[member.id] = member.report(steps, height, width)
            if member.is_over(height, width):
                self._drop(member)
            elif member.is_worth_no_search():
                self._unfollow(member)

    def _take(self, image: Image, sightings: list[Sighting]) -> None:
        """Correct the members that were detected, doubt the others, and start candidates."""
        height, width, _ = image.pixels.shape
        members = list(self._followed.values())
        matches = pairing.pair_up(members, sightings, functools.partial(self._odds, image), height, width)
        pairing.measure_cover(members, [member in matches for member in members])
        for member in members:
            if member in matches:
                member.detect(matches[member], height, width)
                self._steer(image, member)
            else:
                member.miss(self._since_run, height, width)
        models = [member for member in matches if member.is_worth_remembering(height, width)]
        self._identities.remember(image, [each.id for each in models], [each.box for each in models])
        for member in models:
            member.unremembered = 0.0
        used = set(matches.values())
        spare = [each for each in sightings if each not in used and each.score >= STARTING_SCORE]
        new = pairing.unexplained(spare, [member.box for member in matches])
        for sighting in new[: MAX_TARGETS - len(self)]:
            self._start(image, sighting)

    def _steer(self, image: Image, member: Member) -> None:
        """Bring the method to a detected member's box, if it is not near enough."""
        is_misaligned = member.is_misaligned()
        if (is_misaligned or not member.is_seen) and member.box.share_in_view(*image.pixels.shape[:2]):
            self._method.steer(image, member.key, member.box, relearn=is_misaligned and member.is_clear)
            member.place(member.box, member.estimate.score)

    def _odds(self, image: Image, members: Sequence[Member], boxes: Sequence[Box]) -> NDArray[np.float64]:
        """Return the log odds (members, boxes) that a box shows a member, by its looks alone."""
        alike = np.full((len(members), len(boxes)), 0.5)
        if rows := [row for row, member in enumerate(members) if member.by_hand]:
            alike[rows] = self._method.similarity(image, [members[row].key for row in rows], boxes)
        if rows := [row for row, member in enumerate(members) if member.has_identity]:
            alike[rows] = self._identities.similarity(image, [members[row].id for row in rows], boxes)
        alike = alike.clip(LEAST_SIMILARITY, 1 - LEAST_SIMILARITY)
        return np.log(alike / (1 - alike))

    def _start(self, image: Image, sighting: Sighting) -> None:
        key, self._next_key = self._next_key, self._next_key - 1
        self._method.add(image, key, sighting.box, None)
        member = self._followed[key] = Member(key=key, evidence=sighting.strength, label=sighting.label)
        member.place(sighting.box, sighting.score)
        member.sighting = sighting

    def _settle_candidates(self, image: Image) -> None:
        """Drop those that failed. One that is proven is a missing target come back, or else a new one."""
        height, width, _ = image.pixels.shape
        proven = []
        for member in [member for member in self._followed.values() if not member.confirmed]:
            if member.has_failed():
                self._drop(member)
            elif member.is_proven():
                proven.append(member)
        if not proven:
            return
        missing = [member for member in self._by_id.values() if member.is_missing]
        known = pairing.recognise(missing, proven, functools.partial(self._odds, image), height, width)
        for newcomer in proven:
            if newcomer in known:
                self._revive(image, known[newcomer], newcomer)
            else:
                self._identities.add(image, self.next_id, newcomer.box)
                self._name(newcomer, self.next_id)

    def _revive(self, image: Image, old: Member, newcomer: Member) -> None:
        if old.by_hand:
            self._drop(newcomer)
            self._method.steer(image, old.key, newcomer.box, relearn=newcomer.is_clear)
            old.place(newcomer.box, newcomer.estimate.score)
            old.sighting = newcomer.sighting
        else:
            # The candidate's model is fresh, whereas the old one is gone or has drifted.
            self._unfollow(old)
            newcomer.evidence += old.evidence
            newcomer.label = old.label
            self._name(newcomer, old.id)

    def _name(self, member: Member, id: int) -> None:
        member.id, member.confirmed = id, 1
        self._by_id[id] = member
        self.tracks[id] = Track(id, member.box, 1.0, State.TRACKED, member.label)
        self.next_id = max(self.next_id, id + 1)

    def _unfollow(self, member: Member) -> None:
        if not member.asleep:
            self._method.remove(member.key)
            del self._followed[member.key]
            member.asleep = 1

    def _drop(self, member: Member) -> None:
        self._unfollow(member)
        if member.has_identity:
            self._identities.remove(member.id)
        if member.confirmed:
            del self._by_id[member.id], self.tracks[member.id]

    def _everyone(self) -> list[Member]:
        return [*self._followed.values(), *(member for member in self._by_id.values() if member.asleep)]

    def _make_room(self, box: Box) -> None:
        """Drop what detections started at `box` and, if the roster is still full, one candidate."""
        for member in [member for member in self._followed.values() if not member.by_hand]:
            if overlap(corners_of(box), corners_of(member.box)) > SAME_OBJECT_OVERLAP:
                self._drop(member)
        if len(self) == MAX_TARGETS:
            self._drop(next(member for member in reversed(self._followed.values()) if not member.confirmed))

    def snapshot(self) -> Arrays:
        """Return everything that `restore` needs, the method's state included."""
        members = self._everyone()
        own: Arrays = {
            "labels": encoded([member.label for member in members]),
            "boxes": np.array([member.box for member in members], np.float64).reshape(-1, 4),
            "next_key": np.array(self._next_key, np.int64),
            "since_run": np.array(self._since_run, np.float64),
        }
        return (
            {"next_id": np.array(self.next_id, np.int64)}
            | nested("tracks", records.snapshot_tracks(self.tracks.values()))
            | nested("members", own | to_columns(Member, members))
            | nested("scores", to_columns(ScoreScale, [self._scores]))
            | nested("identities", self._identities.snapshot())
            | nested("method", self._method.snapshot())
        )

    def restore(self, saved: Snapshot) -> None:
        """Fill a new roster and its method, refusing what no tracker could have saved."""
        self.tracks = records.restore_tracks(saved.part("tracks"), MAX_TARGETS)
        self.next_id = int(saved.take("next_id", np.int64, (), max([0, *self.tracks]) + 1, 1.5 * MAX_ID))
        (self._scores,) = from_columns(ScoreScale, saved.part("scores"), 1)
        self._restore_members(saved.part("members"))
        detected = [id for id, member in self._by_id.items() if member.has_identity]
        self._identities.restore(detected, saved.part("identities"))
        self._method.restore(list(self._followed), saved.part("method"))

    def _restore_members(self, saved: Snapshot) -> None:
        boxes = records.restore_boxes(saved, None)
        saved.require(len(boxes) <= MAX_TARGETS, f"boxes number over the limit of {MAX_TARGETS:,}")
        members = from_columns(Member, saved, len(boxes))
        for member, box, label in zip(members, boxes, records.restore_labels(saved, len(boxes)), strict=True):
            member.box, member.label = box, label
        self._next_key = int(saved.take("next_key", np.int64, (), -1.5 * MAX_ID, _FIRST_KEY))
        self._since_run = float(saved.take("since_run", np.float64, (), 0))
        self._followed = {member.key: member for member in members if not member.asleep}
        named = [member for member in members if member.confirmed]
        saved.require(sorted(member.id for member in named) == sorted(self.tracks), "id differs from tracks")
        by_id = {member.id: member for member in named}
        self._by_id = {id: by_id[id] for id in self.tracks}
        are_sound = all(
            member.confirmed and not member.asleep and member.key == member.id
            if member.by_hand
            else self._next_key < member.key <= _FIRST_KEY
            for member in members
        )
        saved.require(
            are_sound and len({member.key for member in members}) == len(members),
            "key repeats or is out of range",
        )
