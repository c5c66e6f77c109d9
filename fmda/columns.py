"""Save and restore dataclasses of numbers, whose fields are declared with `setting` and its limits."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from fmda.settings import setting
from fmda.snapshot import Arrays, Snapshot

Item = TypeVar("Item")

_FAR = 1e18


def real(default: float = 0.0, low: float = -_FAR, high: float = _FAR) -> Any:
    """Declare a saved real number."""
    return setting(float(default), low, high)


def whole(default: int = 0, low: int = 0, high: int = 2**62) -> Any:
    """Declare a saved integer."""
    return setting(default, low, high)


def to_columns(kind: Any, items: Sequence[Any]) -> Arrays:
    """Return one array, with an entry for each item, for every saved field of `kind`."""
    return {
        field.name: np.array([getattr(item, field.name) for item in items], type(field.default))
        for field in dataclasses.fields(kind)
        if field.metadata
    }


def from_columns(kind: type[Item], saved: Snapshot, count: int) -> list[Item]:
    """Rebuild `count` items, refusing values beyond their fields' limits."""
    columns = {
        field.name: saved.take(
            field.name, type(field.default), (count,), field.metadata["low"], field.metadata["high"]
        ).tolist()
        for field in dataclasses.fields(kind)  # type: ignore[arg-type]
        if field.metadata
    }
    return [kind(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]
