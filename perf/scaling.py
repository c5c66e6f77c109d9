"""How the default method's time changes with the frame, the boxes, the targets and the threads."""

import numpy as np
from numpy.typing import NDArray

import fmda
from fmda.synthetic import Scene, crowd
from fmda.tracker import thread_count
from perf.options import Options, Row, Rows
from perf.timing import drain, seconds, started, update_times

UHD, SD = (3840, 2160), (854, 480)
BURST = 10


def _ratio(larger: Scene, smaller: Scene, frames: int) -> Row:
    times = update_times([(started(scene), scene) for scene in (larger, smaller)], frames)
    first, second = 1e3 * np.median(times, axis=1)
    return {"ms": first, "against": second, "ratio": float(np.median(times[0] / times[1]))}


def _slowest_frames(frames: int, passes: int) -> Row:
    """Walkers cross and pass behind a wall, so that the frames with the most to do are among these."""
    scene = Scene(crowd(10).walkers, (640, 480), None, walls=[(300, 0, 40, 480)])
    times = np.median([update_times([(started(scene), scene)], frames)[0] for _ in range(passes)], axis=0)
    slowest, usual = 1e3 * np.sort(times)[-max(1, frames // 100) :].mean(), 1e3 * np.median(times)
    return {"ms": slowest, "against": usual, "ratio": slowest / usual}


def scaling(options: Options) -> Rows:
    """Milliseconds a frame in two cases, and their ratio."""
    fmda.warm_up()
    frames, walkers = options.size(100, 10), crowd(5, SD).walkers
    boxes = [crowd(4, UHD, box=(26 * zoom, 60 * zoom), speed=0.5 * zoom) for zoom in (10, 1)]
    return {
        "slowest 1% of frames / median": _slowest_frames(options.size(600, 100), options.size(3, 1)),
        "4K / 480p frames": _ratio(Scene(walkers, UHD), Scene(walkers, SD), frames),
        "600 px / 60 px boxes": _ratio(boxes[0], boxes[1], frames),
        # Each target has the same room in both.
        "500 / 50 targets": _ratio(crowd(500, UHD), crowd(50, (1214, 683)), options.size(30, 4)),
    }


def _in_bursts(trackers: list[fmda.Tracker], scene: Scene, frames: int) -> NDArray[np.float64]:
    """Let trackers take turns at frames that were drawn beforehand. Returns seconds a frame in each turn."""
    turns = []
    for first in range(1, frames, BURST):
        drawn = [scene.frame(at) for at in range(first, first + BURST)]
        turns.append([seconds(drain, map(tracker.update, drawn)) / BURST for tracker in trackers])
    return np.transpose(turns)


def threads(options: Options) -> Rows:
    """Milliseconds a frame on one thread and on two. There are no rows on a machine with one core."""
    rows, frames = {}, options.size(400, 10)
    for count in (5, 20, 100) if thread_count(0) > 1 else ():
        fmda.warm_up(threads=2)
        scene = crowd(count, (1280, 720) if count <= 20 else (1920, 1080))
        one, two = started(scene), started(scene, threads=2)
        times = _in_bursts([one, two], scene, frames)
        paused = update_times([(started(scene), scene), (started(scene, threads=2), scene)], frames)
        first, second = 1e3 * np.median(times, axis=1)
        rows[f"{count} targets"] = {
            "one": first,
            "two": second,
            "speed-up": float(np.median(times[0] / times[1])),
            "after pauses": float(np.median(paused[0] / paused[1])),
            "identical": list(one.tracks) == list(two.tracks),
        }
    return rows
