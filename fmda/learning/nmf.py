"""Non-negative dictionaries, one for each part of a patch, that learn from a stream at constant cost."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fmda._jit.nmf import Indices, code_samples, update_atoms
from fmda._jit.rectified import CHANNELS
from fmda.learning.tensors import Floats
from fmda.snapshot import Arrays, Snapshot

_BATCH_ROUNDS = 10
_LEARNING_SWEEPS = 20
_START_NOISE = 0.05
_SMALLEST_START = 1e-4


class Samples(NamedTuple):
    """Patches that may overlap: part p of patch i is the rows `starts[i] + offsets[p]` of `cells` (n, 16)."""

    cells: Floats
    starts: Indices
    offsets: Indices

    def pick(self, chosen: Indices) -> "Samples":
        """Return some of the patches, sharing the cells."""
        return Samples(self.cells, self.starts[chosen], self.offsets)

    def vectors(self) -> Floats:
        """Copy the patches out, as (parts, patches, values a part)."""
        gathered = self.cells[self.starts[:, None] + self.offsets[:, None]]
        return gathered.reshape(len(self.offsets), len(self.starts), -1)


def code(atoms: Floats, samples: Samples, sweeps: int, threads: int = 1) -> Floats:
    """Return (parts, patches, r + 1): the non-negative least-squares coefficients, then the squared error."""
    out = np.empty((len(atoms), len(samples.starts), atoms.shape[1] + 1), np.float32)
    code_samples(atoms, *samples, sweeps, out, threads=threads)
    return out


@dataclass(eq=False)
class Dictionary:
    """Positive unit `atoms` W (parts, r, d), and the running means of h vᵀ and h hᵀ that they fit."""

    atoms: Floats
    cross: Floats
    gram: Floats

    @classmethod
    def start(cls, samples: Samples, rank: int, random: np.random.Generator) -> Self:
        """Factorise a batch, beginning with `rank` of its samples."""
        vectors = samples.pick(np.arange(rank) * len(samples.starts) // rank).vectors()
        # Noise tells apart atoms that begin as the same sample.
        noise = random.random(vectors.shape, np.float32) * (_START_NOISE * vectors.mean())
        atoms = np.ascontiguousarray(vectors + noise + _SMALLEST_START)
        atoms /= np.linalg.norm(atoms, axis=2, keepdims=True)
        dictionary = cls(atoms, np.zeros_like(atoms), np.zeros((len(atoms), rank, rank), np.float32))
        for _ in range(_BATCH_ROUNDS):
            dictionary.learn(samples, 1.0)
        return dictionary

    def learn(self, samples: Samples, rate: float) -> None:
        """Give `samples` the weight `rate` and the past the rest, and refit the atoms by one step."""
        codes = code(self.atoms, samples, _LEARNING_SWEEPS)
        update_atoms(*samples, codes, rate, self.atoms, self.cross, self.gram)

    def snapshot(self) -> Arrays:
        """Return what `restore` needs."""
        return {"atoms": self.atoms.copy(), "cross": self.cross.copy(), "gram": self.gram.copy()}

    @classmethod
    def restore(cls, saved: Snapshot, parts: int, rank: int, cells: int) -> Self:
        """Rebuild a dictionary whose parts have `cells` cells each."""
        shape = (parts, rank, cells * CHANNELS)
        atoms = saved.take("atoms", np.float32, shape, 1e-20, 1.01)
        saved.require(
            np.allclose(np.linalg.norm(atoms, axis=2), 1, atol=0.01), "atoms are not of unit length"
        )
        cross = saved.take("cross", np.float32, shape, 0, 1e9)
        return cls(atoms, cross, saved.take("gram", np.float32, (parts, rank, rank), 0, 1e9))
