"""A detector's output on one frame."""

from collections.abc import Iterable, Mapping, Set
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmda.errors import InputError
from fmda.quoting import quoted
from fmda.tracks import MAX_BOX_SIDE


class Detections:
    """Boxes that a detector found on one frame, in any order. It keeps read-only copies.

    Parameters
    ----------
    xyxy, xywh
        Corners, or top-left corner and size: shape (n, 4), in pixels. Give one of the two; they are
        named because one would pass for the other. A box with no area, or outside the frame, keeps its
        index and is never matched.
    scores
        Shape (n,), in [0, 1]; 1 by default.
    labels
        A class name or number for each box, kept as text.
    """

    def __init__(
        self,
        *,
        xyxy: ArrayLike | None = None,
        xywh: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        labels: Iterable[Any] | None = None,
    ) -> None:
        if (xyxy is None) == (xywh is None):
            raise InputError("Detections takes either xyxy= or xywh=")
        self._xywh = _as_boxes("xywh", xywh) if xyxy is None else _as_boxes("xyxy", xyxy)
        self._scores = np.ones(len(self)) if scores is None else _as_scores(scores, len(self))
        self._labels = None if labels is None else _as_labels(labels, len(self))

    @classmethod
    def from_supervision(cls, detections: Any) -> Self:
        """Convert a `supervision.Detections`. Its class names, or else its class ids, become labels."""
        try:
            labels = detections.data.get("class_name", detections.class_id)
            xyxy, scores = detections.xyxy, detections.confidence
        except AttributeError:
            raise InputError(f"expected supervision's Detections; got {quoted(detections)}") from None
        return cls(xyxy=xyxy, scores=scores, labels=labels)

    @property
    def xywh(self) -> NDArray[np.float64]:
        """Shape (n, 4): x, y, w, h in pixels."""
        return _read_only(self._xywh)

    @property
    def xyxy(self) -> NDArray[np.float64]:
        """Shape (n, 4): left, top, right, bottom in pixels."""
        return np.hstack([self._xywh[:, :2], self._xywh[:, :2] + self._xywh[:, 2:]])

    @property
    def scores(self) -> NDArray[np.float64]:
        """Shape (n,), in [0, 1]."""
        return _read_only(self._scores)

    @property
    def labels(self) -> tuple[str | None, ...] | None:
        """One for each box, or None if none were given."""
        return self._labels

    def __len__(self) -> int:
        return len(self._xywh)

    def __repr__(self) -> str:
        return f"Detections(xywh={self._xywh.tolist()}, scores={self._scores.tolist()}, labels={self.labels})"


def _read_only(array: NDArray[np.float64]) -> NDArray[np.float64]:
    view = array.view()
    view.flags.writeable = False
    return view


def _as_numbers(name: str, value: Any) -> NDArray[np.float64]:
    try:
        array = np.asarray(value)
        if array.dtype.kind in "iuf" or (array.dtype.kind == "O" and array.ndim):
            return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        pass
    raise InputError(f"{name} must be an array of numbers; got {quoted(value)}")


def _as_boxes(name: str, value: Any) -> NDArray[np.float64]:
    """Return (n, 4) boxes as x, y, w, h from the form that `name` says."""
    given = _as_numbers(name, value)
    if given.shape in ((0,), (4,)) or given.shape[:1] == (0,):
        given = given.reshape(given.size // 4, 4)
    if given.ndim != 2 or given.shape[1] != 4:
        raise InputError(f"{name} must have shape (n, 4), with scores given apart; got {given.shape}")
    _require(np.isfinite(given).all(axis=1), given, "is not finite: it has a NaN or an infinity")
    boxes = given.copy()
    if name == "xyxy":
        with np.errstate(over="ignore"):
            boxes[:, 2:] -= boxes[:, :2]
    _require((boxes[:, 2:] >= 0).all(axis=1), given, f"has a negative width or height as {name}")
    _require((boxes[:, 2:] <= MAX_BOX_SIDE).all(axis=1), given, f"is over {MAX_BOX_SIDE:,} px a side")
    return boxes


def _as_scores(value: Any, count: int) -> NDArray[np.float64]:
    scores = _as_numbers("scores", value)
    if scores.size != count or scores.squeeze().ndim > 1:
        raise InputError(f"scores must have shape ({count},), one for each box; got {scores.shape}")
    scores = scores.reshape(count)
    _require((scores >= 0) & (scores <= 1), scores, "has a score that is NaN or outside [0, 1]")
    return scores


def _as_labels(value: Any, count: int) -> tuple[str | None, ...]:
    items = value.tolist() if hasattr(value, "tolist") else value
    is_series = isinstance(items, Iterable) and not isinstance(items, str | bytes | Mapping | Set)
    if not is_series or len(labels := tuple(map(_as_label, items))) != count:
        raise InputError(f"labels must be {count} names or numbers, one for each box; got {quoted(value)}")
    return labels


def _as_label(value: Any) -> str | None:
    # Many detectors give class numbers as floats.
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return None if value is None else str(value)


def _require(valid: NDArray[np.bool_] | np.bool_, values: NDArray[np.float64], problem: str) -> None:
    if not valid.all():
        index = int(valid.argmin())
        raise InputError(f"detection {index} {problem}; got {values[index].tolist()}")
