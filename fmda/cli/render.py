"""Draw a file of tracks over its video."""

import argparse
import contextlib
import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from fmda.cli import options, say
from fmda.cli.progress import Progress
from fmda.draw import Overlay
from fmda.io.annotations import read_tracks
from fmda.io.clip import Clip, Frame
from fmda.io.frames import check_span, open_clip, stream
from fmda.io.outputs import PathLike, check_outputs
from fmda.pipeline import first_frame
from fmda.tracker import thread_count
from fmda.tracks import Tracks

if TYPE_CHECKING:
    from fmda.io.video_writer import VideoWriter

Draw = Callable[[Frame, Tracks], None]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("source", metavar="SOURCE", help="the video or folder that was tracked")
    parser.add_argument("tracks", metavar="TRACKS", help="a result or ground truth, in any format")
    parser.add_argument("-o", "--output", metavar="FILE.mp4", required=True, help="the video to write")
    options.add_input_format(parser, "TRACKS")
    options.add_span(parser)
    options.add_threads(parser)


def run(args: argparse.Namespace) -> int:
    """Write the overlay video."""
    check_span(args.start, args.stop)
    clip = open_clip(args.source)
    check_outputs([args.output], [args.source, *clip.files, args.tracks])
    threads = thread_count(args.threads)
    video = overlay_writer(args.output, clip, threads)
    result = read_tracks(args.tracks, args.input_format)
    with contextlib.closing(stream(clip, args.start, args.stop, threads)) as frames:
        first = first_frame(frames, args.start)
        with Progress(clip.count, args.start, args.stop) as progress, video as draw:
            for frame in itertools.chain([first], frames):
                draw(frame, result.at(frame.number))
                progress.finished(frame.number)
    if args.stop is None and len(result) and result.frames[-1] > frame.number:
        ends = f"runs to frame {result.frames[-1]}, but {args.source} ends at {frame.number}"
        warnings.warn(f"{args.tracks} {ends}", stacklevel=1)
    say(f"drew {progress.summary()}")
    return 0


def overlay_writer(
    path: PathLike | None, clip: Clip, threads: int
) -> contextlib.AbstractContextManager[Draw]:
    """Check `path` now. The context gives a function that draws on a frame, in place, and encodes it."""
    if path is None:
        return contextlib.nullcontext(lambda frame, tracks: None)
    from fmda.io.video_writer import VideoWriter

    return _drawing(VideoWriter(path, clip.rate, pixel_aspect=clip.pixel_aspect, threads=threads))


@contextlib.contextmanager
def _drawing(writer: "VideoWriter") -> Iterator[Draw]:
    overlay = Overlay()
    with writer:
        yield lambda frame, tracks: writer.write(overlay.draw(frame.pixels, tracks, copy=False), frame.time)
