"""Reading video, writing an overlay and the whole command, each against the least that it has to do."""

import functools
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import av
import numpy as np

import fmda
from fmda import synthetic
from fmda.io.frames import open_clip, stream
from perf.options import Options, Row, Rows
from perf.sequences import Sequence, write_sequence, write_video
from perf.timing import box_arguments, command_seconds, drain, medians, seconds

PREFERRED_SEQUENCE = "MOT16-09"
TARGETS = 10
CORES = 2


def _decode(path: Path, frames: int, threads: int) -> None:
    """Decode to RGB with PyAV alone."""
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = threads
        for frame in itertools.islice(container.decode(video=0), frames):
            frame.to_ndarray(format="rgb24", threads=threads)


def _sequence(options: Options) -> Sequence:
    for sequence in itertools.chain(*options.suites.values()) if options.data else ():
        if sequence.name == PREFERRED_SEQUENCE and sequence.source.is_file():
            return sequence
    scene = synthetic.crowd(TARGETS, (1920, 1080), options.size(150, 12), box=(90, 220), speed=5)
    return write_sequence(options.scratch / "generated 1080p", scene)


def _row(ours: float, least: float, frames: int) -> Row:
    return {"ms": 1e3 * ours / frames, "against": 1e3 * least / frames, "ratio": ours / least}


def _overlay(options: Options, sequence: Sequence) -> Row:
    frames = list(itertools.islice(sequence.frames(), options.size(40, 6)))
    tracks = [sequence.truth.at(number) for number in range(len(frames))]

    def write(drawn: bool) -> float:
        copies, overlay = [frame.copy() for frame in frames], fmda.Overlay()
        pictures = map(functools.partial(overlay.draw, copy=False), copies, tracks) if drawn else copies
        return seconds(write_video, options.scratch / "overlay.mp4", pictures)

    taken = medians({"drawn": lambda: write(True), "plain": lambda: write(False)}, options.size(3, 1))
    return _row(taken["drawn"], taken["plain"], len(frames))


def video(options: Options) -> Rows:
    """Milliseconds a frame. The command follows the first ten ids' first boxes through the whole clip."""
    sequence = _sequence(options)
    source, frames = sequence.source, options.size(sequence.length, 12)
    firsts = np.sort(np.unique(sequence.truth.ids, return_index=True)[1])[:TARGETS]
    arguments = [source, *box_arguments(sequence.truth.boxes[firsts]), "--stop", frames, "--threads", CORES]
    fmda.warm_up(threads=CORES)

    def read(threads: int) -> None:
        drain(stream(open_clip(source), 0, frames, threads))

    work: dict[str, Callable[[], Any]] = {
        "PyAV": lambda: _decode(source, frames, 1),
        "read": lambda: read(1),
        "PyAV on two": lambda: _decode(source, frames, CORES),
        "read on two": lambda: read(CORES),
    }
    measures: dict[str, Callable[[], float]] = {
        name: functools.partial(seconds, f) for name, f in work.items()
    }
    measures["command"] = lambda: command_seconds(*arguments, "-o", options.scratch / "tracks.csv")
    taken = medians(measures, options.size(3, 1))
    fastest = min(taken[name] for name in work)
    rows = {
        "read_frames / PyAV alone": _row(taken["read"], taken["PyAV"], frames),
        "drawing and encoding / encoding": _overlay(options, sequence),
        "fmda track / decoding, two cores": _row(taken["command"], fastest, frames),
    }
    return {name: {"sequence": sequence.name} | row for name, row in rows.items()}
