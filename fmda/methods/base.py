"""The interface between `Tracker` and a method."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fmda.image import Image
from fmda.settings import Settings
from fmda.snapshot import Arrays, Snapshot
from fmda.tracks import Box, State

Motion = tuple[float, float, float, float]
"""Standard deviations of one frame's change in x, y, w and h, in pixels."""


class Estimate(NamedTuple):
    """A method's belief about one target: a finite box, and a score in [0, 1]."""

    box: Box
    score: float
    state: State


class Method(ABC):
    """Follows targets that `Tracker` has checked and named.

    Every argument is valid: ids are known (new, for `add`), boxes are finite and touch the frame,
    and the frame size never changes. A method keeps no reference to an image and draws random
    numbers only from `random`, whose state `Tracker` saves.
    """

    config_class: ClassVar[type[Settings]]

    def __init__(self, config: Any, random: np.random.Generator, threads: int) -> None:
        self.config = config
        self.random = random
        self.threads = threads

    @abstractmethod
    def add(self, image: Image, id: int, box: Box, motion: Motion | None) -> None:
        """Start a target that is at `box` in `image`."""

    @abstractmethod
    def correct(self, image: Image, id: int, box: Box) -> None:
        """Move a target to `box`, keeping what it has learned."""

    @abstractmethod
    def remove(self, id: int) -> None:
        """Drop a target and free what it holds."""

    @abstractmethod
    def update(self, image: Image, steps: float) -> list[Estimate]:
        """Advance by `steps` usual frame intervals; return the targets in the order they were added."""

    def steer(self, image: Image, id: int, box: Box, relearn: bool) -> None:
        """Move a target to where detections put it. It need not learn there unless told to `relearn`."""
        self.correct(image, id, box)

    def similarity(self, image: Image, ids: Sequence[int], boxes: Sequence[Box]) -> NDArray[np.floating]:
        """Return how like each target each box looks: shape (ids, boxes), in [0, 1]; 0.5 is no opinion."""
        return np.full((len(ids), len(boxes)), 0.5)

    @abstractmethod
    def snapshot(self) -> Arrays:
        """Return everything that `restore` needs to continue bit for bit, as plain numeric arrays."""

    @abstractmethod
    def restore(self, ids: Sequence[int], saved: Snapshot) -> None:
        """Fill a new method from a snapshot of targets `ids`, refusing values that are unsafe to run."""
