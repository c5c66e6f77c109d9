"""A target's submanifold, and the neighbourhoods, weights (11) and centre (12) of Deng et al. (2014)."""

import numpy as np

from fmda.learning.tensors import MAX_MAGNITUDE, Floats, flat
from fmda.snapshot import Arrays, Snapshot


class Submanifold:
    """At most `capacity` (2 or more) tensors of one `shape`: the first ever added, and the newest."""

    def __init__(self, shape: tuple[int, ...], capacity: int) -> None:
        self._slots = np.empty((capacity, *shape), np.float32)
        self.admitted = 0
        """How many tensors were ever added."""

    def __len__(self) -> int:
        return min(self.admitted, len(self._slots))

    @property
    def samples(self) -> Floats:
        """A view of the stored tensors, (n, *shape). Row 0 is the first; the rest are in no order."""
        return self._slots[: self.admitted]

    def add(self, tensor: Floats) -> None:
        """Store a copy of `tensor`, in place of the oldest but the first when full."""
        slot = self.admitted and 1 + (self.admitted - 1) % (len(self._slots) - 1)
        self._slots[slot] = tensor
        self.admitted += 1

    def snapshot(self) -> Arrays:
        """Return what `restore` needs."""
        return {"samples": self.samples.copy(), "admitted": np.array(self.admitted, np.int64)}

    def restore(self, saved: Snapshot) -> None:
        """Take over the content of a submanifold, not empty, of the same shape and capacity."""
        admitted = int(saved.take("admitted", np.int64, (), 1, 2**62))
        shape = self._slots[:admitted].shape
        self._slots[:admitted] = saved.take("samples", np.float32, shape, -MAX_MAGNITUDE, MAX_MAGNITUDE)
        self.admitted = admitted


def heat_weights(distances: Floats, neighbours: int, bandwidth: float = 0.0) -> Floats:
    """Return exp(−d / bandwidth) for the nearest `neighbours` in each row of `distances`, else 0.

    An infinite distance is no neighbour. A `bandwidth` of 0 means the mean neighbour distance:
    a fixed one easily underflows every weight.
    """
    rows = np.arange(len(distances))[:, None]
    nearest = np.argpartition(distances, min(neighbours, distances.shape[1]) - 1, axis=1)[:, :neighbours]
    chosen = distances[rows, nearest]
    finite = chosen[np.isfinite(chosen)]
    scale = bandwidth or (float(finite.mean()) if finite.size else 0.0) or 1.0
    weights = np.zeros(distances.shape, np.float32)
    weights[rows, nearest] = np.exp(chosen / np.float64(-scale))
    return weights


def weighted_centre(samples: Floats, intra_weights: Floats) -> Floats:
    """Average `samples` (n, ...) by the row sums of `intra_weights` (n, n); evenly if all are zero."""
    shares = intra_weights.sum(axis=1, dtype=np.float64)
    shares = shares / shares.sum() if shares.any() else np.full(len(samples), 1 / len(samples))
    # einsum, because a matrix product would wake the BLAS threads.
    return np.einsum("n,ns->s", shares.astype(np.float32), flat(samples)).reshape(samples.shape[1:])
