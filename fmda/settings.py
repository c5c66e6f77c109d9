"""Frozen, validated settings: the base of every method's config."""

import dataclasses
import difflib
import numbers
from collections.abc import Mapping
from typing import Any, Self

from fmda.errors import InputError
from fmda.quoting import quoted


def setting(default: Any, low: float = 0, high: float = 1e6, *, choices: tuple[str, ...] = ()) -> Any:
    """Declare a field. Its type is that of `default`; numbers, also in a tuple, lie in [low, high]."""
    return dataclasses.field(default=default, metadata={"low": low, "high": high, "choices": choices})


def _checked(name: str, value: Any, default: Any, limits: Mapping[str, Any]) -> Any:
    if isinstance(default, tuple):
        if isinstance(value, tuple | list) and len(value) == len(default):
            return tuple(_checked(name, item, default[0], limits) for item in value)
        wanted = f"{len(default)} numbers"
    elif isinstance(default, bool):
        if isinstance(value, bool):
            return value
        wanted = "true or false"
    elif isinstance(default, str):
        if isinstance(value, str) and value in limits["choices"]:
            return value
        wanted = f"one of {', '.join(limits['choices'])}"
    else:
        whole = isinstance(default, int)
        is_number = isinstance(value, numbers.Integral if whole else numbers.Real)
        if is_number and not isinstance(value, bool) and limits["low"] <= value <= limits["high"]:
            return type(default)(value)
        wanted = f"{'a whole number' if whole else 'a number'} from {limits['low']} to {limits['high']}"
    raise InputError(f"setting {name} must be {wanted}; got {quoted(value)}")


@dataclasses.dataclass(frozen=True)
class Settings:
    """Subclasses declare each field with `setting`, and extend `__post_init__` for joint conditions."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = _checked(field.name, getattr(self, field.name), field.default, field.metadata)
            object.__setattr__(self, field.name, value)

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Build from names and values, such as a TOML file's. An unknown name is an error."""
        names = [field.name for field in dataclasses.fields(cls)]
        for name in values:
            if name not in names:
                nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0)[0]
                raise InputError(f"{cls.__name__} has no setting {name!r}; the nearest is {nearest!r}")
        return cls(**values)
