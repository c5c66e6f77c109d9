"""Write a small saved tracker for each method: `python tests/saved_samples.py tests/data`.

The committed files stand for those that users hold, so they are written once for each format
version and never again.
"""

import sys
from pathlib import Path

from runs import SCENE, frame

import fmda
from fmda.checkpoint import FORMAT_VERSION
from fmda.methods import METHODS, method_class

LAST_FRAME = 6
_SMALL = {"paper": {"patch": (16, 8), "initial_frames": 4, "capacity": 6}, "inmf": {"cells": 48}}


def write_sample(folder, method):
    config = method_class(method).config_class(**_SMALL.get(method, {}))
    tracker = fmda.Tracker(method, config=config, seed=5)
    tracker.add(frame(0), SCENE.boxes(0)[0], 7, label="piéton", motion=(3, 3, 0.3, 0.3))
    tracker.remove(tracker.add(frame(0), SCENE.boxes(0)[1]))
    for index in range(LAST_FRAME + 1):
        tracker.update(frame(index), time=index / 25)
    path = Path(folder, f"version-{FORMAT_VERSION}-{method}.npz")
    path.parent.mkdir(exist_ok=True)
    tracker.save(path)
    return path


if __name__ == "__main__":
    for name in METHODS:
        written = write_sample(sys.argv[1], name)
        print(f"{written}: {written.stat().st_size:,} bytes")
