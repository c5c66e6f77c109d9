"""Follow targets through a video or a folder of images."""

import argparse
import contextlib
import itertools
import sys

from fmda.cli import options, say
from fmda.cli.pick import pick_boxes
from fmda.cli.progress import Progress, load_kernels
from fmda.cli.render import overlay_writer
from fmda.errors import InputError
from fmda.io.annotations import open_writer, read_detections
from fmda.io.frames import check_span, open_clip, stream
from fmda.io.outputs import check_outputs
from fmda.pipeline import (
    Detector,
    as_detector,
    as_starts,
    check_in_view,
    first_frame,
    follow,
    is_motion,
)
from fmda.tracker import Tracker, thread_count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a video, GIF or TIFF, a folder of images, or a sequence folder")
    add(
        "--box",
        action="append",
        default=[],
        metavar="X,Y,W,H",
        help="a target on the first frame; repeatable",
    )
    add("--boxes", metavar="FILE", help="start each identity in an annotation file at its first row")
    add("--pick", action="store_true", help="drag boxes around the targets in a window")
    add(
        "--detections",
        metavar="FILE|motion",
        help="start and correct targets from a detector's output, or from what moves before a still camera",
    )
    add("--detect-every", type=options.whole_number(1), metavar="N", help="use detections every Nth frame")
    options.add_input_format(parser, "--boxes, or else --detections")
    options.add_method(parser)
    options.add_span(parser)
    add("-o", "--output", metavar="FILE", help=".csv, .txt (MOT), .xml (CVAT) or .jsonl; default: print CSV")
    add("--video", metavar="FILE.mp4", help="also write the video with the tracks drawn on it")
    options.add_threads(parser)


def run(args: argparse.Namespace) -> int:
    """Track, writing each frame's results as they come. Everything that can be checked is checked first."""
    check_span(args.start, args.stop)
    clip = open_clip(args.source)
    if not (args.box or args.boxes or args.pick or args.detections):
        raise InputError("say what to follow, with --box X,Y,W,H, --boxes FILE, --pick or --detections FILE")
    output = None if args.output == "-" else args.output
    check_outputs([output, args.video], [args.source, *clip.files, args.boxes, args.detections, args.config])
    starts = as_starts([box for text in args.box for box in options.typed_boxes(text)], args.start)
    starts += as_starts(args.boxes, args.start, args.input_format)
    detector = _detector(args)
    threads = thread_count(args.threads)
    writer = open_writer(output or sys.stdout)
    video = overlay_writer(args.video, clip, threads)
    with contextlib.closing(stream(clip, args.start, args.stop, threads)) as frames:
        first = first_frame(frames, args.start)
        check_in_view(starts, first)
        tracker = Tracker(args.method, config=options.config_of(args), threads=threads)
        if args.pick:
            picked = pick_boxes(first.pixels)
            boxes = " ".join(f"--box {x},{y},{w},{h}" for x, y, w, h in picked)
            say(f"next time, pass {f'--start {args.start} ' if args.start else ''}{boxes}")
            starts = as_starts(picked, args.start) + starts
        load_kernels(args.method, threads)
        steps = follow(itertools.chain([first], frames), tracker, starts, detector, args.stop)
        with Progress(clip.count, args.start, args.stop) as progress, writer, video as draw:
            for frame, tracks in steps:
                # The video first: an encoder that cannot start must leave an earlier result alone.
                draw(frame, tracks)
                writer.write(frame.number, frame.time, tracks)
                progress.finished(frame.number)
            if args.stop is not None and args.stop < (clip.count or 0):
                # An empty frame ends every track, which CVAT would otherwise hold to the end of the video.
                writer.write(args.stop, None, [])
    say(f"tracked {progress.summary()}")
    return 0


def _detector(args: argparse.Namespace) -> Detector | None:
    if args.detections is None:
        if args.detect_every:
            raise InputError("--detect-every needs --detections")
        return None
    detections = args.detections
    if not is_motion(detections):
        detections = read_detections(detections, None if args.boxes else args.input_format)
    return as_detector(detections, args.detect_every or 1, args.start)
