"""Resident memory for each target, and over a long run through `Tracker` and through the command."""

import itertools
import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import av
import psutil

import fmda
from fmda import synthetic
from fmda.methods import METHODS
from perf.options import Options, Row, Rows
from perf.sequences import write_video
from perf.timing import COMMAND, box_arguments, started

MEGABYTE = 1e6
LOOP_FRAMES = 200
# More lines than a pipe holds, so that a process is still running when its last sample is taken.
SPARE_FRAMES = 3000
_TRACKER_LOOP = """
import itertools, sys, fmda
tracker, frames = fmda.Tracker(), list(fmda.read_frames(sys.argv[1], stop=int(sys.argv[2])))
tracker.add(frames[0], [float(value) for value in sys.argv[4:]])
for frame in itertools.islice(itertools.cycle(frames), int(sys.argv[3])):
    print(*tracker.update(frame))
"""


def _per_target(method: str, targets: int, frames: int) -> Row:
    """Run in a new process, whose heap holds nothing that the targets could reuse."""
    scene = synthetic.crowd(targets, (1280, 720), box=(32, 80))
    fmda.warm_up(method)
    for index in range(frames):
        scene.frame(index)
    before = psutil.Process().memory_info().rss
    tracker = started(scene, method)
    for index in range(1, frames):
        tracker.update(scene.frame(index))
    return {"MB": (psutil.Process().memory_info().rss - before) / targets / MEGABYTE}


def _repeat(source: Path, path: Path, times: int) -> None:
    """Write a video `times` over, without encoding it again."""
    with av.open(str(path), "w") as output:
        for turn in range(times):
            with av.open(str(source)) as loop:
                original = loop.streams.video[0]
                stream = output.streams.video[0] if turn else output.add_stream_from_template(original)
                for packet in loop.demux(original):
                    if packet.pts is not None:
                        packet.pts = packet.dts = packet.pts + turn * (original.duration or 0)
                        packet.stream = stream
                        output.mux(packet)


def _growth(command: list[object], frames: int) -> Row:
    """Sample a process that prints a line a frame, after a tenth of `frames` and after all of them."""
    sizes = []
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        for line, _ in enumerate(process.stdout or (), 1):
            if line in (frames // 10, frames):
                sizes.append(psutil.Process(process.pid).memory_info().rss / MEGABYTE)
        said = process.communicate()[1]
    if process.returncode:
        raise RuntimeError(f"the long run failed: {said.decode()}")
    return {"MB": sizes[1], "growth": sizes[1] - sizes[0], "frames": frames}


def _long_runs(options: Options) -> Rows:
    there_and_back = synthetic.route((0, 10, 20), (LOOP_FRAMES // 2, 120, 30), (LOOP_FRAMES, 10, 20))
    scene = synthetic.Scene([synthetic.Walker(there_and_back)], (160, 96), LOOP_FRAMES)
    frames, boxes = options.size(100_000, 1000), scene.boxes(0)
    loop, long = write_video(options.scratch / "loop.mp4", scene), options.scratch / "long.mp4"
    _repeat(loop, long, (frames + SPARE_FRAMES) // LOOP_FRAMES)
    commands: dict[str, list[object]] = {
        "Tracker": [sys.executable, "-c", _TRACKER_LOOP, loop, LOOP_FRAMES, frames + SPARE_FRAMES, *boxes[0]],
        "fmda track": [*COMMAND, "track", long, *box_arguments(boxes), "--threads", 1],
    }
    with ThreadPoolExecutor(options.workers) as pool:
        rows = pool.map(_growth, commands.values(), itertools.repeat(frames))
        return {f"long run, {name}": row for name, row in zip(commands, rows, strict=True)}


def memory(options: Options) -> Rows:
    """Megabytes. Nothing here is timed, so processes run side by side."""
    sizes = options.size((16, 150), (8, 10))
    with ProcessPoolExecutor(
        options.workers, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        futures = {method: pool.submit(_per_target, method, *sizes) for method in METHODS}
        rows = {f"a target, {method}": future.result() for method, future in futures.items()}
    return rows | _long_runs(options)
