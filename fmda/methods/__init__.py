"""The tracking methods. Each loads on first use, so that only its kernels are ever compiled."""

from importlib import import_module
from typing import TYPE_CHECKING

from fmda.errors import InputError

if TYPE_CHECKING:
    from fmda.methods.base import Method

METHODS = {"joint": "JointMethod", "paper": "PaperMethod", "inmf": "InmfMethod"}


def method_class(name: str) -> "type[Method]":
    """Return the class that implements the method called `name`."""
    if not isinstance(name, str) or name not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}; got {name!r}")
    return getattr(import_module(f"fmda.methods.{name}"), METHODS[name])
