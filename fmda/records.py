"""A tracker's own parts as arrays, and back. Each `restore_` refuses what no tracker could have saved."""

from collections.abc import Iterable

import numpy as np

from fmda.snapshot import Arrays, Snapshot, encoded
from fmda.tracks import Box, State, Track, Tracks

# A state is saved as its place here, so new ones go at the end.
_STATES = (State.TRACKED, State.OCCLUDED, State.LOST, State.OUTSIDE)
_NO_DETECTION = -1
_WORD = 2**64


def snapshot_tracks(each: Iterable[Track]) -> Arrays:
    """Return tracks as arrays with a row for each."""
    tracks = Tracks(each)
    detections = [_NO_DETECTION if track.detection is None else track.detection for track in tracks]
    return {
        "ids": tracks.ids,
        "boxes": tracks.boxes,
        "scores": tracks.scores,
        "states": np.array([_STATES.index(track.state) for track in tracks], np.int64),
        "labels": encoded([track.label for track in tracks]),
        "detections": np.array(detections, np.int64),
    }


def restore_tracks(saved: Snapshot, most: int) -> dict[int, Track]:
    """Return up to `most` tracks by id, in their saved order."""
    ids = saved.take("ids", np.int64, (None,))
    count = len(ids)
    saved.require(count <= most, f"ids number {count:,}, over the limit of {most:,}")
    saved.require(len(np.unique(ids)) == count, "ids repeat")
    boxes, labels = restore_boxes(saved, count), restore_labels(saved, count)
    scores = saved.take("scores", np.float64, (count,), 0, 1)
    states = saved.take("states", np.int64, (count,), 0, len(_STATES) - 1)
    detections = saved.take("detections", np.int64, (count,), _NO_DETECTION)
    columns = (column.tolist() for column in (ids, scores, states, detections))
    return {
        id: Track(id, box, score, _STATES[state], label, None if match == _NO_DETECTION else match)
        for id, score, state, match, box, label in zip(*columns, boxes, labels, strict=True)
    }


def restore_boxes(saved: Snapshot, count: int | None) -> list[Box]:
    """Return `count` boxes, or for None as many as there are."""
    boxes = saved.take("boxes", np.float64, (count, 4))
    saved.require((boxes[:, 2:] > 0).all(), "boxes has an empty one")
    return list(map(Box._make, boxes.tolist()))


def restore_labels(saved: Snapshot, count: int) -> list[str | None]:
    """Return `count` labels."""
    labels = saved.decode("labels", list)
    are_text = all(isinstance(label, str | None) for label in labels)
    saved.require(are_text and len(labels) == count, "labels are not one text a target")
    return labels


def snapshot_random(random: np.random.Generator) -> Arrays:
    """Return the state of a PCG64 generator, with each 128-bit number as two words."""
    state = random.bit_generator.state
    words = [divmod(state["state"][name], _WORD) for name in ("state", "inc")]
    return {
        "words": np.array(words, np.uint64),
        "spare": np.array([state["uinteger"]] * state["has_uint32"], np.uint32),
    }


def restore_random(saved: Snapshot, random: np.random.Generator) -> None:
    """Put `random` in its saved state."""
    state, increment = (high * _WORD + low for high, low in saved.take("words", np.uint64, (2, 2)).tolist())
    # An even increment can make the generator repeat one number, and sampling from it never end.
    saved.require(increment % 2, "words are no generator's state")
    spare = saved.take("spare", np.uint32, (None,))
    saved.require(len(spare) <= 1, f"spare has {len(spare)} values")
    random.bit_generator.state = {
        "bit_generator": "PCG64",
        "state": {"state": state, "inc": increment},
        "has_uint32": len(spare),
        "uinteger": int(spare.sum()),
    }
