"""Memory and time a frame while targets keep arriving and leaving: `python -m perf.arrivals [FRAMES]`."""

import argparse
import itertools
import time
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import fmda
from fmda.synthetic import Scene, Walker, steady

_SIZE, _BOX = (96, 64), (12, 26)
_WALKERS, _HEADWAY, _SPEED = 40, 25, 3
_DETECT_EVERY = 5
_STRETCHES = 10


def arrivals(length: int) -> Iterator[tuple[NDArray[np.uint8], fmda.Detections | None]]:
    """Yield tiny frames that a new walker enters every second, with detections on every fifth."""
    walkers = [
        Walker(steady((-_BOX[0] - _SPEED * _HEADWAY * turn, 4 + 30 * (turn % 2)), (_SPEED, 0)), _BOX)
        for turn in range(_WALKERS)
    ]
    scene = Scene(walkers, _SIZE, likeness=0.3)
    loop = [
        (scene.frame(index), None if index % _DETECT_EVERY else fmda.Detections(xywh=scene.boxes(index)))
        for index in range(_HEADWAY * (_WALKERS + 1))
    ]
    return itertools.islice(itertools.cycle(loop), length)


def main() -> None:
    """Print a row for each tenth of the run."""
    import psutil

    parser = argparse.ArgumentParser(prog="python -m perf.arrivals", description=__doc__)
    parser.add_argument("frames", nargs="?", type=int, default=100_000)
    stretch = max(parser.parse_args().frames // _STRETCHES, 1)
    tracker, frames = fmda.Tracker(), arrivals(stretch * _STRETCHES)
    print("| Frames | Highest id | Resident MB | CPU ms a frame |\n|---|---|---|---|")
    for _ in range(_STRETCHES):
        began = time.process_time()
        for frame, detections in itertools.islice(frames, stretch):
            tracker.update(frame, detections)
        spent, held = time.process_time() - began, psutil.Process().memory_info().rss
        highest = tracker.tracks.ids.max(initial=0)
        print(
            f"| {tracker.frame_index + 1:,} | {highest:,} | {held / 1e6:.1f} | {1e3 * spent / stretch:.3f} |"
        )


if __name__ == "__main__":
    main()
