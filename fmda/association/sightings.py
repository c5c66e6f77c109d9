"""The detections on one frame that are worth matching, in an order that does not depend on the caller's."""

from dataclasses import dataclass
from typing import NamedTuple

from fmda.columns import real, whole
from fmda.detections import Detections
from fmda.rectangles import Corners, overlap, touching
from fmda.tracks import Box

SMALLEST_SIDE = 1.0  # px
DUPLICATE_OVERLAP = 0.75
SCORE_MEMORY = 500  # detections
LEAST_DEVIATION = 0.02
WEAK_DEVIATIONS = 1.7
LEAST_STRENGTH = 0.2


class Sighting(NamedTuple):
    """One detection: its `place` in the caller's list, and its score's `strength`, in (0, 1]."""

    place: int
    box: Box
    score: float
    strength: float
    label: str | None


@dataclass(slots=True)
class ScoreScale:
    """The detector's usual score. One detector's 0.9 is doubtful where another's 0.4 is sure."""

    count: int = whole(0, 0, SCORE_MEMORY)
    mean: float = real(0, 0, 1)
    deviation: float = real(0, 0, 1)

    def learn(self, score: float) -> None:
        self.count = min(self.count + 1, SCORE_MEMORY)
        self.mean += (score - self.mean) / self.count
        self.deviation += (abs(score - self.mean) - self.deviation) / self.count

    def strength(self, score: float) -> float:
        """Return 1 for a score that is at least usual, and less for a lower one."""
        shortfall = (self.mean - score) / (WEAK_DEVIATIONS * max(self.deviation, LEAST_DEVIATION))
        return min(max(1 - shortfall, LEAST_STRENGTH), 1.0)


def corners_of(box: Box) -> Corners:
    """Return left, top, right and bottom."""
    return box.x, box.y, box.x + box.w, box.y + box.h


def sightings_of(detections: Detections, scale: ScoreScale, height: int, width: int) -> list[Sighting]:
    """Return the distinct detections in view, the surest first, and teach `scale` their scores."""
    boxes, scores = list(map(Box._make, detections.xywh.tolist())), detections.scores.tolist()
    labels = detections.labels or (None,) * len(boxes)
    places = [
        place
        for place, box in enumerate(boxes)
        if min(box.w, box.h) >= SMALLEST_SIDE and box.share_in_view(height, width)
    ]
    places.sort(key=lambda place: (-scores[place], boxes[place], labels[place] or ""))
    # Exact copies go first, since comparing them in pairs would take quadratic time.
    first_with_box = {boxes[place]: place for place in reversed(places)}
    places = [place for place in places if first_with_box[boxes[place]] == place]
    corners = [corners_of(boxes[place]) for place in places]
    copies = {max(i, j) for i, j in touching(corners) if overlap(corners[i], corners[j]) > DUPLICATE_OVERLAP}
    places = [place for rank, place in enumerate(places) if rank not in copies]
    for place in places:
        scale.learn(scores[place])
    return [Sighting(i, boxes[i], scores[i], scale.strength(scores[i]), labels[i]) for i in places]
