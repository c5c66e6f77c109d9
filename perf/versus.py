"""The default method's speed beside the peers', on every sequence.

fmda runs each whole sequence, its starts and learning included. A peer is too slow for that, so it is
started on true boxes at frames spread over the sequence, and timed for a few frames in the same pass.
"""

import statistics
from typing import Any

import numpy as np

import fmda
from perf.accuracy import Entry
from perf.options import Options, Row, Rows
from perf.peers import Peer, as_bgr, installed_peers
from perf.protocol import Attempt, Trial
from perf.sequences import Frame, Sequence
from perf.timing import seconds

SAMPLE_FRAMES = 6


class Sample:
    """Every peer on one target, from its true box on frame `first`. Starting is not timed."""

    def __init__(self, peers: list[str], first: int, box: Any) -> None:
        self.frames = range(first, first + SAMPLE_FRAMES + 1)
        self.seconds: dict[str, list[float]] = {name: [] for name in peers}
        self._box = box
        self._trackers = {name: Peer(name) for name in peers}

    def step(self, number: int, bgr: Frame) -> None:
        for name, tracker in self._trackers.items():
            if number == self.frames[0]:
                tracker.add(bgr, 1, self._box)
            else:
                self.seconds[name].append(seconds(tracker.update, bgr))
        if number == self.frames[-1]:
            self._trackers.clear()


def _samples(trials: list[Trial], size: tuple[int, ...], count: int) -> list[Sample]:
    """Spread samples evenly over the target-frames, among those wholly in view, which peers need."""
    places = [
        (t, box) for trial in trials for t, box in trial.truth.items() if t + SAMPLE_FRAMES <= trial.last
    ]
    places = [(t, box) for t, box in places if fmda.Box(*box).share_in_view(*size) > 0.95]
    peers = installed_peers()
    return [Sample(peers, *places[len(places) * (2 * k + 1) // (2 * count)]) for k in range(count)]


def _race(sequence: Sequence, passes: int, count: int) -> Row:
    attempts = [Attempt(sequence, Entry().create, "whole") for _ in range(passes)]
    if not attempts[0].clips:
        return {}
    samples = _samples(list(attempts[0].trials()), next(sequence.frames()).shape[:2], passes * count)
    for turn, attempt in enumerate(attempts):
        for number, frame in enumerate(sequence.frames()):
            attempt.step(number, frame)
            due = [sample for sample in samples[turn::passes] if number in sample.frames]
            bgr = as_bgr(frame) if due else frame
            for sample in due:
                sample.step(number, bgr)
    # Every pass does the same work on a frame, so the median removes only the machine's noise.
    ours = 1e3 * np.median([attempt.seconds for attempt in attempts], axis=0).sum() / attempts[0].updates
    row = {"ms": float(ours)}
    for name in samples[0].seconds:
        row[f"{name} ms"] = 1e3 * statistics.mean(statistics.median(one.seconds[name]) for one in samples)
        row[name] = row[f"{name} ms"] / row["ms"]
    return row


def peers(options: Options) -> Rows:
    """Milliseconds a target and frame, and how many times as long each peer takes."""
    fmda.warm_up()
    rows = {}
    for suite, sequences in options.suites.items():
        for sequence in sequences:
            count = options.size(8 if sequence.has_several_targets else 2, 2)
            if row := _race(sequence, options.size(3, 1), count):
                rows[sequence.name] = {"suite": suite, "several": sequence.has_several_targets} | row
    return rows
