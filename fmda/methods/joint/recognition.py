"""When the joint method asks who is who: before a target resumes, and after two have met."""

import itertools
import operator
from collections.abc import Sequence

import numpy as np

from fmda._jit.model import NO_PEAK, Records
from fmda._jit.rules.records import NOBODY
from fmda.image import Image
from fmda.learning.identity import Identities
from fmda.methods.joint.targets import Targets
from fmda.snapshot import Arrays, Snapshot, nested

REMEMBER_EVERY = 6  # frames
# How much likelier, in log odds, the exchanged boxes must look for two targets to swap.
SWAP_ODDS = 3.0
# After this many frames with one of them unseen, two that met are no longer compared.
MEETING_PATIENCE = 60


class Recognition:
    """Keeps the targets' identities, and the pairs that have met and not been told apart since."""

    def __init__(self, targets: Targets, identities: Identities) -> None:
        self._targets = targets
        self.identities = identities
        self._meetings: set[tuple[int, int]] = set()
        self._turn = 0

    def remove(self, id: int) -> None:
        """Forget a target."""
        self.identities.remove(id)
        self._meetings = {pair for pair in self._meetings if id not in pair}

    def vet(self, image: Image, questions: Records) -> None:
        """Strike out the peaks that do not look like a target which has been away."""
        table = self._targets
        for row, group in itertools.groupby(questions.tolist(), key=operator.itemgetter(0)):
            asked = np.array(list(group))
            peaks, boxes, least = asked[:, 1].astype(int), asked[:, 2:-1], asked[:, -1]
            unlike = self.identities.similarity(image, [table.ids[row]], boxes)[0] <= least
            table.peaks["score"][row, peaks[unlike]] = NO_PEAK

    def review(self, image: Image, any_meet: bool) -> bool:
        """Undo the swaps of targets that have parted, and remember those that are seen clearly.

        Returns whether any have traded places.
        """
        table = self._targets
        if any_meet:
            pairs = zip(table.ids, table.records["partner"].tolist(), strict=True)
            met = [(id, table.ids[row]) for id, row in pairs if row != NOBODY]
            self._meetings.update((a, b) if a < b else (b, a) for a, b in met)
        traded = bool(self._meetings) and self._undo_swaps(image)
        self._turn = (self._turn + 1) % REMEMBER_EVERY
        if self._turn == 0:
            self._remember(image)
        return traded

    def _undo_swaps(self, image: Image) -> bool:
        table, traded = self._targets, False
        missed, clear = table.records["missed"], table.records["clear"]
        for pair in sorted(self._meetings):
            a, b = table.rows[pair[0]], table.rows[pair[1]]
            if (unseen := max(missed[a], missed[b])) > MEETING_PATIENCE:
                self._meetings.remove(pair)
            # The one in front may have taken the other's object as it came out, which only both boxes show.
            elif not unseen and (clear[a] or clear[b]):
                self._meetings.remove(pair)
                odds = self.identities.odds(image, pair, table.reported_boxes([a, b]))
                if odds[0, 1] + odds[1, 0] - odds[0, 0] - odds[1, 1] > SWAP_ODDS:
                    table.trade_places(a, b)
                    traded = True
        return traded

    def _remember(self, image: Image) -> None:
        """Store the looks of those that are seen well, unless a meeting leaves in doubt who they are."""
        table, in_doubt = self._targets, {id for pair in self._meetings for id in pair}
        seen = zip(table.ids, table.records["taught"].tolist(), table.records["clear"].tolist(), strict=True)
        if due := [table.rows[id] for id, taught, clear in seen if taught and clear and id not in in_doubt]:
            self.identities.remember(image, [table.ids[row] for row in due], table.reported_boxes(due))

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
