"""Time writing, reading and scoring long annotation files: `python -m perf.annotations ROWS...`."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fmda import Trajectories, evaluate, read_tracks
from perf.options import Options, Rows


def wanderers(rows: int, targets: int, noise: float = 0) -> Trajectories:
    """Return boxes on random walks, which are the same on every call but for `noise`, in pixels."""
    random, length = np.random.default_rng(0), rows // targets
    corners = random.uniform(0, max(200, 120 * targets**0.5), (1, targets, 2))
    corners = corners + np.cumsum(random.normal(0, 1, (length, targets, 2)), axis=0)
    corners += noise * random.normal(0, 1, corners.shape)
    boxes = np.concatenate([corners, np.broadcast_to([30, 70], corners.shape)], axis=2).reshape(-1, 4)
    frames, ids = np.divmod(np.arange(len(boxes)), targets)
    scores = random.uniform(size=len(boxes))
    return Trajectories(frames=frames, ids=ids, boxes=boxes, times=frames / 25, scores=scores)


def _timed(function: Callable[..., Any], *arguments: Any) -> float:
    began = time.process_time()
    function(*arguments)
    return time.process_time() - began


def _steps(rows: int, folder: Path) -> dict[str, float]:
    """Return the processor seconds of each step."""
    tracks, taken = wanderers(rows, 20), {}
    for path in (folder / f"tracks.{ending}" for ending in ("csv", "txt", "xml", "jsonl")):
        taken[f"write {path.suffix}"] = _timed(tracks.save, path)
        taken[f"read {path.suffix}"] = _timed(read_tracks, path)
    for targets in (1, 20, min(4000, rows)):
        sides = wanderers(rows, targets, noise=4), wanderers(rows, targets)
        taken[f"score {targets} ids"] = _timed(lambda *both: evaluate(*both).as_dict(), *sides)
    return taken


def annotations(options: Options) -> Rows:
    """Microseconds a row in a long file, and their ratio to those in one a fifth as long."""
    rows = options.size(200_000, 20_000)
    _steps(4000, options.scratch)
    short, long = _steps(rows // 5, options.scratch), _steps(rows, options.scratch)
    return {step: {"us": 1e6 * long[step] / rows, "ratio": long[step] / short[step] / 5} for step in long}


def main() -> None:
    """Print the processor time of each step."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="+")
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder:
            for step, taken in _steps(rows, Path(folder)).items():
                print(rows, step, f"{taken:.2f} s")


if __name__ == "__main__":
    main()
