"""Every target that a method follows: those added by hand, those detected, and unconfirmed candidates."""

import functools

import numpy as np

from fmda import records
from fmda.association import pairing
from fmda.association.member import Member
from fmda.association.sightings import ScoreScale, Sighting, corners_of, sightings_of
from fmda.detections import Detections
from fmda.image import Image
from fmda.methods.base import Method, Motion
from fmda.methods.joint.geometry import overlap
from fmda.methods.joint.state import from_columns, to_columns
from fmda.snapshot import Arrays, Snapshot, encoded, nested
from fmda.tracks import PRESENT, Box, State, Track

MAX_TARGETS = 4096
MAX_ID = 2**62
STARTING_SCORE = 0.15
SAME_OBJECT_OVERLAP = 0.6
CLEAR_COVER = 0.3

# The method knows a target that was added by hand by its id, and a detected one by a key below every id.
_FIRST_KEY = -MAX_ID - 1


class Roster:
    """Runs a method, and gives out the ids. Every argument has been checked."""

    def __init__(self, method: Method) -> None:
        self.tracks: dict[int, Track] = {}
        self.next_id = 1
        self._method = method
        self._members: dict[int, Member] = {}  # By key, in the method's order.
        self._by_id: dict[int, Member] = {}
        self._next_key = _FIRST_KEY
        self._scores = ScoreScale()
        self._since_run = 0.0

    def __len__(self) -> int:
        return len(self._members)

    def add(self, image: Image, id: int, box: Box, label: str | None, motion: Motion | None) -> None:
        """Start a target by hand. It replaces one that detections started on the same object."""
        if self._next_key != _FIRST_KEY:
            self._make_room(box)
        self._method.add(image, id, box, motion)
        member = self._members[id] = Member(key=id, by_hand=1, label=label)
        member.place(box)
        self._name(member, id)

    def correct(self, image: Image, id: int, box: Box) -> None:
        """Move a target by hand."""
        member = self._by_id[id]
        self._method.correct(image, member.key, box)
        member.place(box)
        self.tracks[id] = self.tracks[id]._replace(box=box, score=1.0, state=State.TRACKED)

    def remove(self, id: int) -> None:
        """Drop a target."""
        self._drop(self._by_id[id])

    def update(self, image: Image, steps: float, detections: Detections | None) -> None:
        """Advance by `steps` usual frame intervals, and bring `tracks` up to date."""
        height, width, _ = image.pixels.shape
        for member, estimate in zip(self._members.values(), self._method.update(image, steps), strict=True):
            member.follow(estimate, steps)
        self._since_run += steps
        if detections is not None:
            self._take(image, sightings_of(detections, self._scores, height, width))
            self._since_run = 0.0
        if len(self._members) > len(self._by_id):
            self._confirm(image)
        for member in list(self._members.values()):
            state = member.state(height, width)
            member.gone = 0.0 if state in PRESENT else member.gone + steps
            if member.is_over(state):
                self._drop(member)
            elif member.confirmed:
                self.tracks[member.id] = member.track(state)

    def _take(self, image: Image, sightings: list[Sighting]) -> None:
        """Correct the members that were detected, doubt the others, and start candidates."""
        height, width, _ = image.pixels.shape
        members = list(self._members.values())
        similarity = functools.partial(self._method.similarity, image)
        matches = pairing.pair_up(members, sightings, similarity, height, width)
        pairing.measure_cover(members, [member in matches for member in members])
        for member in members:
            if member in matches:
                self._correct(image, member, matches[member])
            else:
                member.miss(self._since_run, height, width)
        used = set(matches.values())
        spare = [each for each in sightings if each not in used and each.score >= STARTING_SCORE]
        room = MAX_TARGETS - len(members)
        for sighting in pairing.unexplained(spare, [member.box for member in matches])[:room]:
            self._start(image, sighting)

    def _correct(self, image: Image, member: Member, sighting: Sighting) -> None:
        member.detect(sighting, *image.pixels.shape[:2])
        if not member.confirmed:
            member.label = sighting.label
        if member.is_misaligned() or not member.is_seen:
            self._steer(image, member)

    def _steer(self, image: Image, member: Member) -> None:
        """Bring the method to a member's box."""
        if member.box.share_in_view(*image.pixels.shape[:2]):
            self._method.steer(image, member.key, member.box, member.cover < CLEAR_COVER)
            member.place(member.box)

    def _start(self, image: Image, sighting: Sighting) -> None:
        key, self._next_key = self._next_key, self._next_key - 1
        self._method.add(image, key, sighting.box, None)
        member = self._members[key] = Member(key=key, evidence=sighting.strength, label=sighting.label)
        member.place(sighting.box)
        member.sighting = sighting

    def _confirm(self, image: Image) -> None:
        """Give each proven candidate the id of the missing target that it is, or else a new one."""
        proven = [member for member in self._members.values() if not member.confirmed and member.is_proven()]
        missing = [
            member for member in self._by_id.values() if member.misses and (member.gone or member.unseen)
        ]
        known = pairing.recognise(missing, proven, functools.partial(self._method.similarity, image))
        for newcomer in proven:
            if old := known.get(newcomer):
                old.box, old.sighting, old.cover = newcomer.box, newcomer.sighting, newcomer.cover
                self._drop(newcomer)
                self._steer(image, old)
            else:
                self._name(newcomer, self.next_id)

    def _name(self, member: Member, id: int) -> None:
        member.id, member.confirmed = id, 1
        self._by_id[id], self.tracks[id] = member, member.track(State.TRACKED)
        self.next_id = max(self.next_id, id + 1)

    def _drop(self, member: Member) -> None:
        self._method.remove(member.key)
        del self._members[member.key]
        if member.confirmed:
            del self._by_id[member.id], self.tracks[member.id]

    def _make_room(self, box: Box) -> None:
        for member in [member for member in self._members.values() if not member.by_hand]:
            is_same = overlap(corners_of(box), corners_of(member.box)) > SAME_OBJECT_OVERLAP
            if is_same or (len(self._members) == MAX_TARGETS and not member.confirmed):
                self._drop(member)

    def snapshot(self) -> Arrays:
        """Return everything that `restore` needs, the method's state included."""
        members = list(self._members.values())
        own = {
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
            | nested("method", self._method.snapshot())
        )

    def restore(self, saved: Snapshot) -> None:
        """Fill a new roster and its method, refusing what no tracker could have saved."""
        self.tracks = records.restore_tracks(saved.part("tracks"), MAX_TARGETS)
        self.next_id = int(saved.take("next_id", np.int64, (), max([0, *self.tracks]) + 1, 1.5 * MAX_ID))
        (self._scores,) = from_columns(ScoreScale, saved.part("scores"), 1)
        self._restore_members(saved.part("members"))
        self._method.restore(list(self._members), saved.part("method"))

    def _restore_members(self, saved: Snapshot) -> None:
        boxes = records.restore_boxes(saved, None)
        saved.require(len(boxes) <= MAX_TARGETS, f"boxes number over the limit of {MAX_TARGETS:,}")
        members = from_columns(Member, saved, len(boxes))
        for member, box, label in zip(members, boxes, records.restore_labels(saved, len(boxes)), strict=True):
            member.box, member.label = box, label
        self._next_key = int(saved.take("next_key", np.int64, (), -1.5 * MAX_ID, _FIRST_KEY))
        self._since_run = float(saved.take("since_run", np.float64, (), 0))
        self._members = {member.key: member for member in members}
        named = [member for member in members if member.confirmed]
        saved.require(sorted(member.id for member in named) == sorted(self.tracks), "id differs from tracks")
        by_id = {member.id: member for member in named}
        self._by_id = {id: by_id[id] for id in self.tracks}
        are_sound = all(
            member.confirmed and member.key == member.id
            if member.by_hand
            else self._next_key < member.key <= _FIRST_KEY
            for member in members
        )
        saved.require(are_sound and len(self._members) == len(members), "key repeats or is out of range")
