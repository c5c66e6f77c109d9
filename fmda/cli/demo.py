"""Draw a scene of look-alike walkers, track it and score the result."""

import argparse
import time
from pathlib import Path

import imageio.v3 as imageio
import numpy as np

from fmda.cli import options
from fmda.cli.progress import Progress, load_kernels
from fmda.draw import Overlay
from fmda.io.outputs import check_outputs, writing
from fmda.io.video_writer import VideoWriter
from fmda.metrics import evaluate
from fmda.pipeline import track_steps
from fmda.synthetic import crossing
from fmda.tracker import Tracker, thread_count
from fmda.trajectories import Trajectories

_WALKERS = 6
_LENGTH = 150
_RATE = 25
_PICTURED_FRAMES = (30, 75, 120)
_OUTPUTS = ("scene.mp4", "truth.csv", "tracks.csv", "tracks.mp4", "tracks.jpg")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("--out", type=Path, default="fmda-demo", metavar="DIR", help="default: fmda-demo")
    options.add_method(parser)
    options.add_threads(parser)


def run(args: argparse.Namespace) -> int:
    """Write the scene, its truth, the tracks and their pictures, and print the figures."""
    threads = thread_count(args.threads)
    tracker = Tracker(args.method, config=options.config_of(args), threads=threads)
    with writing(args.out):
        args.out.mkdir(parents=True, exist_ok=True)
    paths = [args.out / name for name in _OUTPUTS]
    check_outputs(paths, [args.config])
    scene_path, truth_path, tracks_path, video_path, picture_path = paths
    load_kernels(args.method, threads)

    scene = crossing(_WALKERS, (400, 300), _LENGTH, box=(28, 64))
    frames = list(scene)
    began = time.perf_counter()
    steps = list(track_steps(frames, tracker, scene.boxes(0)))
    seconds = time.perf_counter() - began

    result = Trajectories.collect((frame.number, frame.number / _RATE, tracks) for frame, tracks in steps)
    truth = scene.truth()
    result.save(tracks_path)
    truth.save(truth_path)
    overlay = Overlay()
    with (
        Progress(_LENGTH) as progress,
        VideoWriter(scene_path, _RATE, threads=threads) as plain,
        VideoWriter(video_path, _RATE, threads=threads) as drawn,
    ):
        for frame, tracks in steps:
            plain.write(frame.pixels)
            drawn.write(overlay.draw(frame.pixels, tracks, copy=False))
            progress.finished(frame.number)
    panels = [np.pad(frames[n], ((0, 0), (2, 2), (0, 0)), constant_values=255) for n in _PICTURED_FRAMES]
    with writing(picture_path):
        imageio.imwrite(picture_path, np.hstack(panels), plugin="pillow", quality=85, subsampling=0)

    scores = evaluate(result, truth)
    print(f"Followed {_WALKERS} look-alike walkers through {_LENGTH} frames with the {args.method} method.")
    print(
        f"accuracy  success {scores.success:.3f}, centre error {scores.centre_error:.1f} px, "
        f"{scores.switches} identity switches"
    )
    per_target = 1000 * seconds / (_LENGTH * _WALKERS)
    print(f"speed     {_LENGTH / seconds:,.0f} frames a second, {per_target:.2f} ms a target")
    print(f"watch     {video_path}")
    return 0
