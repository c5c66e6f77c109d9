"""The update gate of Deng et al. (2014), section 4.2 and step 8."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from fmda.snapshot import Arrays, Snapshot


@dataclass
class Gate:
    """The last frame's `entropy`, and sums over the `frames` so far of its change and of the error."""

    entropy: float
    frames: float = 0.0
    change_sum: float = 0.0
    error_sum: float = 0.0

    def admits(self, entropy: float, error: float, tolerance: float, as_printed: bool) -> bool:
        """Record a frame, and say whether its tensor joins the submanifold.

        The entropy must change by less than `tolerance` (δ) times its mean change. The paper argues that
        the error must also be below δ times its mean, but prints that it must be above.
        """
        change, self.entropy = abs(entropy - self.entropy), entropy
        self.frames += 1
        self.change_sum += change
        self.error_sum += error
        limit = tolerance * self.error_sum / self.frames
        steady = change < tolerance * self.change_sum / self.frames
        return steady and (error > limit if as_printed else error < limit)

    def snapshot(self) -> Arrays:
        """Return what `restore` needs."""
        return {"sums": np.array(astuple(self), np.float64)}

    @classmethod
    def restore(cls, saved: Snapshot) -> Self:
        """Rebuild a gate from its snapshot."""
        return cls(*saved.take("sums", np.float64, (4,), 0).tolist())
