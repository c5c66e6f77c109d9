"""What every section is given, and what it returns."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from perf.sequences import Suites, find_suites, generate_suite

Row = dict[str, Any]
Rows = dict[str, Row]
"""A section's figures, by row and then by column."""
Size = TypeVar("Size")


@dataclass(frozen=True)
class Options:
    """`scratch` is an empty folder. `quick` shrinks the work until it only shows that a section runs."""

    scratch: Path
    data: Path | None = None
    only: tuple[str, ...] = ()
    quick: bool = False
    workers: int = 1
    changes: tuple[str, ...] = ()

    def size(self, full: Size, quick: Size) -> Size:
        """Choose between the real amount of work and the quick one."""
        return quick if self.quick else full

    @functools.cached_property
    def suites(self) -> Suites:
        """The sequences in `data`, or else generated ones."""
        if self.data:
            return find_suites(self.data, self.only)
        return generate_suite(self.scratch / "generated", self.size(180, 30))
