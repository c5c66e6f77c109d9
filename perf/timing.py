"""Clocks. Whatever is compared takes turns, so that a busy moment slows both sides."""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fmda
from fmda.synthetic import Scene

COMMAND = (sys.executable, "-m", "fmda")


def seconds(function: Callable[..., Any], *arguments: Any) -> float:
    """Time one call."""
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def medians(measures: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Take each measure in turn, `rounds` times over, and return its median."""
    taken = [{name: measure() for name, measure in measures.items()} for _ in range(rounds)]
    return {name: statistics.median(one[name] for one in taken) for name in measures}


def drain(items: Iterable[Any]) -> None:
    """Run through an iterable, keeping nothing."""
    for _ in items:
        pass


def started(scene: Scene, method: str = "joint", threads: int = 1) -> fmda.Tracker:
    """Return a tracker that has every walker of a scene's first frame."""
    tracker, frame = fmda.Tracker(method, threads=threads), scene.frame(0)
    tracker.update(frame)
    for box in scene.boxes(0):
        tracker.add(frame, box)
    return tracker


def update_times(runs: Iterable[tuple[fmda.Tracker, Scene]], frames: int) -> NDArray[np.float64]:
    """Step started trackers through their scenes in turn. Returns seconds, (trackers, frames - 1)."""
    runs = list(runs)
    steps = range(1, frames)
    return np.array([[seconds(tracker.update, scene.frame(at)) for tracker, scene in runs] for at in steps]).T


def box_arguments(boxes: Iterable[Iterable[float]]) -> list[str]:
    """Spell boxes as the command takes them."""
    return [f"--box={','.join(map(str, box))}" for box in boxes]


def execute(*arguments: object, **options: Any) -> str:
    """Run a program to its end, and return what it wrote to standard error."""
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, arguments))} failed: {done.stderr}")
    return done.stderr


def command_seconds(*arguments: object) -> float:
    """Run `fmda track`, and return the time that it reports, which leaves out start-up."""
    said = execute(*COMMAND, "track", *arguments)
    return float(re.findall(r"frames in ([\d.]+) s", said)[-1])
