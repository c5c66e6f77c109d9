"""Every method through each way in, on one generated scene, with the peers on the same frames."""

import functools
import statistics
from collections.abc import Callable

import fmda
from fmda import synthetic
from fmda.methods import METHODS
from perf.options import Options, Rows
from perf.peers import Peer, as_bgr, installed_peers
from perf.sequences import Frame, write_video
from perf.timing import box_arguments, command_seconds, medians, seconds, started, update_times

TARGETS = 6
BOX = (32, 80)
PEER_FRAMES = 5


def methods(options: Options) -> Rows:
    """Milliseconds a target and frame. The command also decodes the video and writes CSV."""
    length = options.size(90, 12)
    scene = synthetic.crowd(TARGETS, length=length, box=BOX)
    frames, boxes = list(scene), scene.boxes(0)
    video = write_video(options.scratch / "methods.mp4", frames)

    def add(method: str) -> float:
        tracker = fmda.Tracker(method)
        return statistics.median(seconds(tracker.add, frames[0], box) for box in boxes)

    def update(method: str) -> float:
        return float(update_times([(started(scene, method), scene)], length).mean()) / TARGETS

    def track(method: str) -> float:
        return seconds(lambda: fmda.track(frames, boxes, method=method)) / (TARGETS * length)

    def command(method: str) -> float:
        taken = command_seconds(video, *box_arguments(boxes), "--method", method, "--threads", 1)
        return taken / (TARGETS * length)

    measures: dict[str, Callable[[], float]] = {}
    for method in METHODS:
        fmda.warm_up(method)
        measures |= {
            f"{method} {f.__name__}": functools.partial(f, method) for f in (add, update, track, command)
        }
    bgr = [as_bgr(frame) for frame in frames[: PEER_FRAMES + 1]]
    for peer in installed_peers():
        measures[f"{peer} update"] = functools.partial(_peer_update, peer, bgr, boxes.tolist())
    rows: Rows = {}
    for name, taken in medians(measures, options.size(3, 1)).items():
        tracker, route = name.split()
        rows.setdefault(tracker, {})[route] = 1e3 * taken
    for row in rows.values() if "CSRT" in rows else ():
        row["CSRT"] = rows["CSRT"]["update"] / row["update"]
    return rows


def _peer_update(name: str, frames: list[Frame], boxes: list[list[float]]) -> float:
    peer = Peer(name)
    for id, box in enumerate(boxes):
        peer.add(frames[0], id, box)
    return statistics.median(seconds(peer.update, frame) for frame in frames[1:]) / len(boxes)
