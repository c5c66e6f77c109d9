"""An online Gaussian naive Bayes classifier of object against background."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fmda.snapshot import Arrays, Snapshot

Doubles = NDArray[np.float64]

# A feature that has barely varied so far must not outvote all the others.
_VARIANCE_FLOOR_SHARE = 0.02
_TINY = 1e-9
_LARGEST_FEATURE = 1e9


@dataclass(eq=False)
class NaiveBayes:
    """The running `means` and mean `squares` (2, features) of the object's class, then the background's."""

    means: Doubles
    squares: Doubles
    lessons: int = 0

    @classmethod
    def untrained(cls, features: int) -> Self:
        """Return a classifier that scores everything 0."""
        return cls(np.zeros((2, features)), np.zeros((2, features)))

    def learn(self, objects: Doubles, backgrounds: Doubles, rate: float) -> None:
        """Blend in examples (n, features) of each class by `rate`; the first lessons count equally."""
        self.lessons += 1
        rate = max(rate, 1 / self.lessons)
        for row, examples in enumerate((objects, backgrounds)):
            self.means[row] += rate * (examples.mean(axis=0) - self.means[row])
            self.squares[row] += rate * (np.square(examples).mean(axis=0) - self.squares[row])

    def confidences(self, features: Doubles) -> Doubles:
        """Return each row's log-likelihood ratio, scaled to 0 at the background's mean and 1 at the object's."""
        variances = np.maximum(self.squares - self.means**2, 0)
        variances += _VARIANCE_FLOOR_SHARE * 2 * variances.mean() + _TINY
        rows = np.concatenate([self.means, features])
        # The ratio is quadratic in each feature; its constant cancels in the scaling.
        quadratic = 1 / variances[1] - 1 / variances[0]
        linear = 2 * (self.means[0] / variances[0] - self.means[1] / variances[1])
        ratios = np.einsum("nf,nf->n", rows, rows * quadratic + linear)
        return (ratios[2:] - ratios[1]) / (abs(ratios[0] - ratios[1]) + _TINY)

    def snapshot(self) -> Arrays:
        """Return what `restore` needs."""
        lessons = np.array(self.lessons, np.int64)
        return {"means": self.means.copy(), "squares": self.squares.copy(), "lessons": lessons}

    @classmethod
    def restore(cls, saved: Snapshot, features: int) -> Self:
        """Rebuild a classifier over that many non-negative features."""
        return cls(
            saved.take("means", np.float64, (2, features), 0, _LARGEST_FEATURE),
            saved.take("squares", np.float64, (2, features), 0, _LARGEST_FEATURE**2),
            int(saved.take("lessons", np.int64, (), 0, 2**62)),
        )
