"""Who is who: each target's submanifold, its discriminant against the others, and a calibrated score."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmda._jit.stripes import CHANNELS, STRIPES, nearest_embedded, stripe_tensors
from fmda.image import Image
from fmda.learning.discriminant import Analysis, generalised_eigenvectors, neighbourhoods, scatter_matrix
from fmda.learning.manifold import Submanifold
from fmda.learning.tensors import Floats, euclidean_distances, flat
from fmda.snapshot import Arrays, Snapshot, nested

Doubles = NDArray[np.float64]

_SHAPE = (STRIPES, CHANNELS)
_OWN_SAMPLES, _SURROUNDING_SAMPLES = 48, 12
_RIVALS, _SAMPLES_A_RIVAL = 4, 4
_LEARNING_SAMPLES = 19  # Does not divide the capacity, so a pick mixes exact and jittered boxes.
_ANALYSIS = Analysis(criterion="ratio")
_RIDGE = 3e-3  # a variance, added to that of each channel within a submanifold
_RATIO_POWER = 0.1
_STALE_AFTER = 8  # calls of `remember`
_RELEARNINGS_A_CALL = 1
_NOISE = 0.05**2  # Squared distances below this say nothing more.

# Log odds of being the target: a constant, then weights of the log squared distances to the nearest
# own and the nearest other sample. `python -m perf.reidentify` fits them.
LEARNED_ODDS = (-2.17, -4.12, 1.67)
PLAIN_ODDS = (-1.47, -4.28, 1.55)

# Changes of a box, in its own width and height. A candidate is never exactly on the target, so the
# submanifold also holds boxes that are off; the surroundings stand in for rivals where there are none.
_SAME = np.zeros((1, 4))
_JITTERS = np.array(
    [
        (0.05, 0.03, 0.06, 0.06),
        (-0.05, -0.03, -0.06, -0.06),
        (-0.03, -0.10, -0.06, 0.08),
        (0.03, 0.10, 0.06, -0.08),
        (0.13, -0.05, -0.04, 0.02),
        (-0.13, 0.05, 0.04, -0.02),
        (0.05, 0.06, -0.10, -0.10),
        (-0.05, -0.06, 0.10, 0.10),
    ]
)
_AROUND = np.array([(1, 0, 0, 0), (-1, 0, 0, 0), (0, 0.6, 0, 0), (0, -0.6, 0, 0)])
_FIRST_VIEWS = np.concatenate([_SAME, _JITTERS, _AROUND])
_LATER_VIEWS = np.array([(_SAME[0], jitter, _AROUND[turn % 4]) for turn, jitter in enumerate(_JITTERS)])


class _Target:
    """One target's samples, and what it last learned from them."""

    def __init__(self, row: int) -> None:
        self.row = row
        self.own = Submanifold(_SHAPE, _OWN_SAMPLES)
        self.surroundings = Submanifold(_SHAPE, _SURROUNDING_SAMPLES)
        self.rivals: Floats = np.empty((0, *_SHAPE), np.float32)
        self.projection: Floats = np.eye(CHANNELS, dtype=np.float32)
        self.learned_at = 0

    def stored(self) -> Floats:
        """Return its own samples, then every other that it is compared with."""
        return np.concatenate([self.own.samples, self.surroundings.samples, self.rivals])

    def snapshot(self) -> Arrays:
        return {
            **nested("own", self.own.snapshot()),
            **nested("surroundings", self.surroundings.snapshot()),
            "rivals": self.rivals,
            "projection": self.projection,
        }

    def restore(self, saved: Snapshot) -> None:
        self.own.restore(saved.part("own"))
        self.surroundings.restore(saved.part("surroundings"))
        self.rivals = saved.take("rivals", np.float32, (None, *_SHAPE), -1, 1)
        saved.require(len(self.rivals) <= _RIVALS * _SAMPLES_A_RIVAL, "rivals are too many")
        self.projection = saved.take("projection", np.float32, (CHANNELS, CHANNELS), -CHANNELS, CHANNELS)


def learn_projection(samples: Floats, others: Floats) -> Floats:
    """Return the channel-mode projection that tells stripe tensors `samples` from `others`.

    Its columns are the generalised eigenvectors of the inter- against the intra-manifold scatter.
    None is dropped, since a stranger may differ along any; those that part the known rivals weigh more.
    """
    intra_weights, inter_weights = neighbourhoods(samples, [others], _ANALYSIS)
    own, centred = len(samples), np.concatenate([samples, others]) - samples[0]
    links = np.zeros((len(centred), len(centred)), np.float32)
    links[:own, own:] = inter_weights
    ridge = _RIDGE * np.eye(CHANNELS)
    intra = scatter_matrix(centred[:own], intra_weights, 1) / (STRIPES * (intra_weights.sum() or 1)) + ridge
    inter = scatter_matrix(centred, links, 1) / (STRIPES * inter_weights.sum()) + ridge
    ratios, vectors = generalised_eigenvectors(inter, intra)
    vectors *= np.abs(ratios) ** _RATIO_POWER
    # Unit mean gain keeps distances comparable between targets, and with one that has yet to learn.
    return np.ascontiguousarray(vectors * np.sqrt(CHANNELS / np.vdot(vectors, vectors)), np.float32)


class Identities:
    """Remembers what targets look like, and says how much a box looks like each.

    Arguments are unchecked: ids are known (new, for `add`) and boxes are finite (x, y, w, h).
    With `plain`, nothing is learned and the same samples are compared by plain distance.
    """

    def __init__(self, threads: int = 1, *, plain: bool = False) -> None:
        self._threads = threads
        self._plain = plain
        self._targets: dict[int, _Target] = {}
        # Each target's newest tensor, in one table so that finding its look-alikes is one scan.
        self._newest: Floats = np.empty((1, *_SHAPE), np.float32)
        self._by_row: list[_Target] = []
        self._clock = 0

    def add(self, image: Image, id: int, box: ArrayLike) -> None:
        """Start the identity `id` from `box`."""
        tensors = self._tensors(image, box, _FIRST_VIEWS)[0]
        target = _Target(len(self._by_row))
        for tensor in tensors[: -len(_AROUND)]:
            target.own.add(tensor)
        for tensor in tensors[-len(_AROUND) :]:
            target.surroundings.add(tensor)
        if target.row == len(self._newest):
            self._newest = np.concatenate([self._newest, self._newest])
        self._newest[target.row] = tensors[0]
        self._targets[id] = target
        self._by_row.append(target)
        self._clock += _STALE_AFTER  # Everyone has a new rival.

    def remember(self, image: Image, ids: Sequence[int], boxes: ArrayLike) -> None:
        """Store how `ids` look at `boxes` (n, 4), where they are clearly visible."""
        if not len(ids):
            return
        targets = [self._targets[id] for id in ids]
        turns = [target.surroundings.admitted % len(_LATER_VIEWS) for target in targets]
        tensors = self._tensors(image, boxes, _LATER_VIEWS[turns])
        for target, same, jittered, around in zip(targets, *tensors.swapaxes(0, 1), strict=True):
            target.own.add(same)
            target.own.add(jittered)
            target.surroundings.add(around)
        self._newest[[target.row for target in targets]] = tensors[:, 0]
        self._clock += 1

    def remove(self, id: int) -> None:
        """Forget `id`."""
        row, last = self._targets.pop(id).row, self._by_row.pop()
        if last.row != row:
            self._newest[row] = self._newest[last.row]
            self._by_row[row], last.row = last, row
        self._clock += _STALE_AFTER

    def similarity(self, image: Image, ids: Sequence[int], boxes: ArrayLike) -> Doubles:
        """Return how much each box looks like each id: (len(ids), len(boxes)), in [0, 1]; accept above 0.5.

        Of the ids whose discriminant is stale, the stalest relearns first.
        """
        return 0.5 + 0.5 * np.tanh(self.odds(image, ids, boxes) / 2)

    def odds(self, image: Image, ids: Sequence[int], boxes: ArrayLike) -> Doubles:
        """Return `similarity` as log odds, which still tell apart two boxes that both look right."""
        constant, own, other = PLAIN_ODDS if self._plain else LEARNED_ODDS
        evidence = self.evidence(image, ids, boxes)
        return constant + own * evidence[..., 0] + other * evidence[..., 1]

    def evidence(self, image: Image, ids: Sequence[int], boxes: ArrayLike) -> Doubles:
        """Return (ids, boxes, 2) log squared distances: to the nearest own and nearest other sample."""
        queries = flat(self._tensors(image, boxes, None)[:, 0])
        out = np.empty((len(ids), len(queries), 2), np.float32)
        targets = [self._targets[id] for id in ids] if len(queries) else []
        for target in sorted(targets, key=lambda target: target.learned_at)[:_RELEARNINGS_A_CALL]:
            if self._clock - target.learned_at >= _STALE_AFTER:
                self._relearn(target)
        for index, target in enumerate(targets):
            nearest_embedded(
                queries, flat(target.stored()), len(target.own), target.projection.ravel(), out[index]
            )
        return np.log(out + _NOISE, dtype=np.float64)

    def snapshot(self) -> Arrays:
        """Return everything that `restore` needs to continue bit for bit."""
        arrays: Arrays = {
            "clock": np.array(self._clock, np.int64),
            "newest": self._newest[: len(self._by_row)].copy(),
        }
        for id, target in self._targets.items():
            places = {
                "row": np.array(target.row, np.int64),
                "learned_at": np.array(target.learned_at, np.int64),
            }
            arrays |= nested(str(id), target.snapshot() | places)
        return arrays

    def restore(self, ids: Sequence[int], saved: Snapshot) -> None:
        """Fill a new `Identities` from a snapshot of `ids`."""
        self._clock = int(saved.take("clock", np.int64, (), 0, 2**62))
        newest = saved.take("newest", np.float32, (len(ids), *_SHAPE), -1, 1)
        for id in ids:
            part = saved.part(str(id))
            target = self._targets[id] = _Target(int(part.take("row", np.int64, (), 0, len(ids) - 1)))
            target.learned_at = int(part.take("learned_at", np.int64, (), 0, self._clock))
            target.restore(part)
        self._by_row = sorted(self._targets.values(), key=lambda target: target.row)
        saved.require(len({target.row for target in self._by_row}) == len(ids), "rows repeat")
        self._newest = np.concatenate([newest, self._newest])

    def _tensors(self, image: Image, boxes: ArrayLike, changes: NDArray[Any] | None) -> Floats:
        """Return (n, views, *_SHAPE) tensors of `boxes` after `changes`, (views, 4) or (n, views, 4)."""
        views = np.array(boxes, np.float64, order="C").reshape(-1, 1, 4)
        if changes is not None:
            views = np.ascontiguousarray(views + changes * views[..., [2, 3, 2, 3]])
        out = np.empty((*views.shape[:2], *_SHAPE), np.float32)
        stripe_tensors(
            image.pixels, image.order, views.reshape(-1, 4), out.reshape(-1, *_SHAPE), threads=self._threads
        )
        return out

    def _relearn(self, target: _Target) -> None:
        """Take samples of the targets that look most like `target`, and learn to tell it from them."""
        newest = self._newest[: len(self._by_row)]
        distances = euclidean_distances(newest[target.row : target.row + 1], newest)[0]
        nearest = [row for row in np.argsort(distances)[: _RIVALS + 1].tolist() if row != target.row]
        stacks = [self._by_row[row].own.samples for row in nearest[:_RIVALS]]
        spaced = [stack[:: -(len(stack) // _SAMPLES_A_RIVAL + 1)] for stack in stacks]
        target.rivals = np.concatenate([target.rivals[:0], *spaced])
        if not self._plain:
            count = min(len(target.own), _LEARNING_SAMPLES)
            samples = target.own.samples[np.arange(count) * len(target.own) // count]
            others = np.concatenate([target.surroundings.samples, target.rivals])
            target.projection = learn_projection(samples, others)
        target.learned_at = self._clock
