"""An online Gaussian naive Bayes classifier of object against background."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fmda.snapshot import Arrays, Snapshot

Doubles = NDArray[np.float64]
Polynomial = tuple[Doubles, Doubles, float]

# A feature that has barely varied so far must not outvote all the others.
_VARIANCE_FLOOR_SHARE = 0.04
_TINY = 1e-9
_LARGEST_FEATURE = 1e9


@dataclass(eq=False)
class NaiveBayes:
    """The running `means` and mean `squares` (2, features) of the object's class, then the background's."""

    means: Doubles
    squares: Doubles
    lessons: int = 0
    _ratio: Polynomial | None = None

    @classmethod
    def untrained(cls, features: int) -> Self:
        """Return a classifier that scores everything 0."""
        return cls(np.zeros((2, features)), np.zeros((2, features)))

    def learn(self, objects: Doubles, backgrounds: Doubles, rate: float) -> None:
        """Blend in examples (n, features) of each class by `rate`; the first lessons count equally."""
        self.lessons += 1
        self._ratio = None
        rate = max(rate, 1 / self.lessons)
        for row, examples in enumerate((objects, backgrounds)):
            share = rate / len(examples)
            self.means[row] = (1 - rate) * self.means[row] + share * np.einsum("nf->f", examples)
            self.squares[row] = (1 - rate) * self.squares[row] + share * np.einsum(
                "nf,nf->f", examples, examples
            )

    def confidences(self, features: Doubles) -> Doubles:
        """Return each row's log-likelihood ratio, scaled so that the two classes' means score 1 and 0."""
        quadratic, linear, constant = self._ratio = self._ratio or self._polynomial()
        return np.einsum("nf,nf->n", features, features * quadratic + linear) + constant

    def _polynomial(self) -> Polynomial:
        variances = np.maximum(self.squares - self.means**2, 0)
        variances += _VARIANCE_FLOOR_SHARE * variances.sum() / variances.size + _TINY
        quadratic = 1 / variances[1] - 1 / variances[0]
        linear = 2 * (self.means[0] / variances[0] - self.means[1] / variances[1])
        at_object, at_background = (self.means * (self.means * quadratic + linear)).sum(axis=1).tolist()
        span = abs(at_object - at_background) + _TINY
        return quadratic / span, linear / span, -at_background / span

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
