"""When the joint method asks who is who: before a target resumes, and after two have met."""

from collections.abc import Mapping, Sequence

import numpy as np

from fmda.image import Image
from fmda.learning.identity import Identities
from fmda.methods.joint.decision import Contact
from fmda.methods.joint.target import Peak, Target
from fmda.snapshot import Arrays, Snapshot, nested

REMEMBER_EVERY = 6  # frames
CLEAR_CROWDING, CLEAR_VISIBLE = 0.1, 0.85

# The similarity that lets a target resume: where it was expected, and anywhere else.
VETTED_AFTER = 4  # frames unseen
EXPECTED_SIMILARITY, STRANGER_SIMILARITY = 0.16, 0.66

MEETING_OVERLAP = 0.25
# How much more similar, on average, the exchanged boxes must be for two targets to swap.
SWAP_MARGIN = 0.2


def _is_clear(target: Target) -> bool:
    peak = target.peak
    return peak is not None and target.crowding < CLEAR_CROWDING and target.visible(peak) > CLEAR_VISIBLE


class Recognition:
    """Keeps the targets' identities, and the pairs that have met and not been told apart since."""

    def __init__(self, identities: Identities) -> None:
        self.identities = identities
        self._meetings: set[tuple[int, int]] = set()
        self._turn = 0

    def remove(self, id: int) -> None:
        """Forget a target."""
        self.identities.remove(id)
        self._meetings = {pair for pair in self._meetings if id not in pair}

    def vet(self, image: Image, target: Target, peaks: list[Peak]) -> list[Peak]:
        """Drop the peaks that do not look like a target which has been away."""
        if not peaks or not (target.suspect or target.missed >= VETTED_AFTER):
            return peaks
        boxes = [target.box_at(peak.x, peak.y) for peak in peaks]
        similarities = self.identities.similarity(image, [target.id], boxes)[0].tolist()
        return [
            peak
            for peak, similarity in zip(peaks, similarities, strict=True)
            if similarity > (STRANGER_SIMILARITY if target.is_stranger(peak) else EXPECTED_SIMILARITY)
        ]

    def review(self, image: Image, targets: Mapping[int, Target], contacts: Sequence[Contact]) -> None:
        """Undo the swaps of targets that have parted, and remember those that are seen clearly."""
        self._meetings.update(
            (a.id, b.id) if a.id < b.id else (b.id, a.id)
            for a, b, shared in contacts
            if shared > MEETING_OVERLAP
        )
        for pair in sorted(self._meetings):
            a, b = targets[pair[0]], targets[pair[1]]
            if clear := [target for target in (a, b) if _is_clear(target)]:
                self._meetings.remove(pair)
                if self._look_swapped(image, a, b, clear):
                    a.trade_places(b)
        self._turn = (self._turn + 1) % REMEMBER_EVERY
        if self._turn == 0:
            due = [target for target in targets.values() if target.taught and _is_clear(target)]
            self.identities.remember(image, [target.id for target in due], [target.box for target in due])

    def _look_swapped(self, image: Image, a: Target, b: Target, clear: list[Target]) -> bool:
        as_a, as_b = self.identities.similarity(image, [a.id, b.id], [target.box for target in clear])
        gains = [
            (other - own) * (1 if target is a else -1)
            for target, own, other in zip(clear, as_a, as_b, strict=True)
        ]
        return sum(gains) / len(gains) > SWAP_MARGIN

    def snapshot(self) -> Arrays:
        meetings = np.array(sorted(self._meetings), np.int64).reshape(-1, 2)
        return {"meetings": meetings, "turn": np.array(self._turn, np.int64)} | nested(
            "identities", self.identities.snapshot()
        )

    def restore(self, ids: Sequence[int], saved: Snapshot) -> None:
        meetings = saved.take("meetings", np.int64, (None, 2))
        saved.require(np.isin(meetings, ids).all(), "meetings name unknown targets")
        self._meetings = {(a, b) for a, b in meetings.tolist()}
        self._turn = int(saved.take("turn", np.int64, (), 0, REMEMBER_EVERY))
        self.identities.restore(ids, saved.part("identities"))
