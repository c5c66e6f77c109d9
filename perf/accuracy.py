"""The accuracy sections. Each returns figures by suite, then by entry, then by sequence."""

import dataclasses
import functools
import multiprocessing
import tomllib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import fmda
from fmda.methods import METHODS, method_class
from perf.options import Options, Rows
from perf.peers import PEERS, Contestant, Ours, Peer, as_bgr, installed_peers
from perf.protocol import VARIANTS, Attempt, varied
from perf.sequences import Sequence

# Numbers that have a value at which their part of the method does nothing.
_NEUTRAL = {"max_overlap": 1, "learning_fit": 0}
_ZERO_IS_NEUTRAL = ("_weight", "_gain", "_rate")
# The check runs the two slower methods only on sequences of up to this many frames.
_SHORT_SEQUENCE = 300


class Entry(NamedTuple):
    """A method or peer, a variant of the protocol, and changed settings as `name=value` in TOML."""

    tracker: str = "joint"
    variant: str = ""
    change: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.tracker, self.variant and f"--{self.variant}", self.change)))

    def create(self) -> Contestant:
        if self.tracker in PEERS:
            return Peer(self.tracker)
        try:
            return Ours(self.tracker, tomllib.loads(self.change.replace(" ", "\n")))
        except tomllib.TOMLDecodeError as error:
            raise fmda.InputError(f"{self.change!r} is not name=value in TOML: {error}") from None


def score_sequence(sequence: Sequence, entries: list[Entry]) -> Rows:
    """Run all entries in one pass of the decoder. An entry for which there is no trial is left out."""
    for method in {entry.tracker for entry in entries} & set(METHODS):
        _warm_up(method)
    attempts = {entry: Attempt(sequence, entry.create, entry.variant) for entry in entries}
    for number, frame in enumerate(sequence.frames()):
        for entry, attempt in attempts.items():
            shown = varied(frame, entry.variant)
            attempt.step(number, as_bgr(shown) if entry.tracker in PEERS else shown)
    return {str(entry): attempt.figures() for entry, attempt in attempts.items() if attempt.clips}


_warm_up = functools.cache(fmda.warm_up)


def _score(options: Options, entries_for: Callable[[Sequence], list[Entry]]) -> Rows:
    jobs = [
        (suite, one, entries_for(one)) for suite, sequences in options.suites.items() for one in sequences
    ]
    # The longest first, so that the workers finish together.
    longest_first = sorted((job for job in jobs if job[2]), key=lambda job: -len(job[1].truth))
    results: Rows = {}
    with ProcessPoolExecutor(options.workers, multiprocessing.get_context("spawn")) as pool:
        futures = {one: pool.submit(score_sequence, one, entries) for _, one, entries in longest_first}
        for suite, sequence, entries in jobs:
            for label, row in (futures[sequence].result() if entries else {}).items():
                results.setdefault(suite, {}).setdefault(label, {})[sequence.name] = row
    return results


def _usual_and_whole(tracker: str, sequence: Sequence) -> list[Entry]:
    return [Entry(tracker), *[Entry(tracker, "whole")] * sequence.has_several_targets]


def accuracy(options: Options) -> Rows:
    """Every method under the usual protocol, and the default one over whole sequences too."""
    others = [Entry(method) for method in METHODS if method != "joint"]
    return _score(options, lambda sequence: _usual_and_whole("joint", sequence) + others)


def guarded(options: Options) -> Rows:
    """The part of `accuracy` that the check repeats."""
    others = [Entry(method) for method in METHODS if method != "joint"]
    return _score(
        options, lambda one: _usual_and_whole("joint", one) + others * (one.length <= _SHORT_SEQUENCE)
    )


def variants(options: Options) -> Rows:
    """The default method under each variant, on the sequences with several targets."""
    entries = [Entry(variant=variant) for variant in ("", *VARIANTS)]
    return _score(options, lambda sequence: entries * sequence.has_several_targets)


def switches() -> list[str]:
    """List the changes that each turn off one part of the default method, or choose its alternative."""
    changes = []
    for field in dataclasses.fields(method_class("joint").config_class):
        values: list[Any] = [f'"{choice}"' for choice in field.metadata["choices"] if choice != field.default]
        if isinstance(field.default, bool):
            values = [str(not field.default).lower()]
        elif field.name in _NEUTRAL or field.name.endswith(_ZERO_IS_NEUTRAL):
            values = [_NEUTRAL.get(field.name, 0)]
        changes += [f"{field.name}={value}" for value in values]
    return changes


def ablation(options: Options) -> Rows:
    """The default method with one switch changed at a time, or with each of `--set`."""
    entries = [Entry(change=change) for change in ("", *(options.changes or switches()))]
    for entry in entries:
        entry.create()
    return _score(options, lambda _: entries)


def peer_accuracy(options: Options) -> Rows:
    """The installed peers under the usual protocol and over whole sequences, which takes long."""
    peers = installed_peers()
    return _score(options, lambda one: [entry for peer in peers for entry in _usual_and_whole(peer, one)])
