"""Checked access to a tracker's saved arrays."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fmda.errors import InputError

Arrays = dict[str, NDArray[Any]]


def nested(prefix: str, arrays: Arrays) -> Arrays:
    """Put `arrays` under `prefix`, where `Snapshot.part` finds them."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def encoded(value: Any) -> NDArray[np.uint8]:
    """Return text, or lists and dicts of text and numbers, as the JSON bytes that `Snapshot.decode` reads."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


class Snapshot:
    """Saved arrays, handed out only if they have the type, shape and range that kernels rely on."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], prefix: str = "") -> None:
        self._arrays = arrays
        self._prefix = prefix

    def part(self, prefix: str) -> "Snapshot":
        """Return the arrays that `nested` put under `prefix`."""
        return Snapshot(self._arrays, f"{self._prefix}{prefix}.")

    def take(
        self,
        name: str,
        dtype: DTypeLike,
        shape: tuple[int | None, ...],
        low: float = -1e30,
        high: float = 1e30,
    ) -> NDArray[Any]:
        """Return a writable, contiguous copy with values in [low, high]. None in `shape` is any length."""
        self.require(self._prefix + name in self._arrays, f"{name} is missing")
        array = self._arrays[self._prefix + name]
        fits = array.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        self.require(fits and array.dtype == dtype, f"{name} is {array.dtype} of shape {array.shape}")
        in_range = array.size == 0 or low <= array.min().item() <= array.max().item() <= high
        self.require(in_range, f"{name} has values out of range")
        return np.array(array, order="C")

    def decode(self, name: str, kind: type) -> Any:
        """Return the value that `encoded` stored, which must be a `kind`."""
        text = self.take(name, np.uint8, (None,)).tobytes()
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            value = None
        self.require(isinstance(value, kind), f"{name} is not a JSON {kind.__name__}")
        return value

    def require(self, condition: object, problem: str) -> None:
        """Refuse the snapshot, saying `problem`, unless `condition` holds."""
        if not condition:
            raise InputError(f"the saved tracker is inconsistent: {self._prefix}{problem}")
