"""Tracking from detections, beside ByteTrack: `python -m perf.detections SEQUENCE...`.

Each sequence is a MOTChallenge folder with `gt/gt.txt` and `det/det.txt`. Scores are TrackEval's, over
every frame. This needs the packages `trackers` and `trackeval`.
"""

import argparse
import itertools
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import fmda
from fmda.io.annotations import read_detections
from fmda.io.frames import open_clip, stream
from fmda.overlap import overlap_ratio
from fmda.pipeline import MOTION, as_detector
from perf.sequences import Sequence

Table = NDArray[np.float64]
"""Rows of frame, id, x, y, w, h, in order of frame."""
Found = Mapping[int, fmda.Detections]

# ByteTrack's matching and memory. Each sequence and interval gets its own best, which favours it.
SWEEP = {
    "buffer": (0, 0.3, 0.6, 1.0, 2.0),
    "minimum_iou_threshold": (0.05, 0.2),
    "lost_track_buffer": (30, 120),
    "minimum_consecutive_frames": (1, 2),
    "scores": ((0.7, 0.6), (0.9, 0.8), (0.3, 0.2)),
}
_DEFAULTS = {"buffer": 0, "scores": (0.7, 0.6)}
_NOTHING = fmda.Detections(xywh=[])


class Run(NamedTuple):
    """A tracker's rows, and the processor time that its own calls took, in seconds."""

    rows: Table
    seconds: float


def run_fmda(sequence: Sequence, found: Found | str, every: int, method: str) -> Run:
    """Keep the rows that a MOT file would hold. The built-in detector's time counts."""
    tracker, rows, seconds = fmda.Tracker(method), [], 0.0
    detect = as_detector(found, every)
    assert detect is not None
    for frame in itertools.islice(stream(open_clip(sequence.source), 0, None, 1), sequence.length):
        began = time.thread_time()
        tracks = tracker.update(frame.pixels, detect(frame), time=frame.time)
        seconds += time.thread_time() - began
        rows += [(frame.number, track.id, *track.box) for track in tracks.present]
    return Run(np.array(rows).reshape(-1, 6), seconds)


def run_bytetrack(
    found: Found, length: int, every: int, fps: float, settings: dict[str, Any]
) -> Iterator[Run]:
    """Yield its result under each causal way to fill the frames between runs: held, and extrapolated."""
    import supervision
    from trackers import BIoU, ByteTrackTracker

    options = dict(settings)
    buffer, (starting, high) = options.pop("buffer"), options.pop("scores")
    tracker = ByteTrackTracker(
        frame_rate=fps / every,
        track_activation_threshold=starting,
        high_conf_det_threshold=high,
        iou=BIoU(buffer) if buffer else None,
        **options,
    )
    last: dict[int, tuple[int, Table]] = {}
    sightings, seconds = [], 0.0
    for frame in range(0, length, every):
        seen = found.get(frame, _NOTHING)
        theirs = supervision.Detections(seen.xyxy, confidence=seen.scores.copy())
        began = time.thread_time()
        out: Any = tracker.update(theirs)
        seconds += time.thread_time() - began
        for id, box in zip(out.tracker_id.tolist(), supervision.xyxy_to_xywh(out.xyxy), strict=True):
            if id >= 0:
                then, before = last.get(id, (frame - every, box))
                last[id] = frame, box
                sightings.append((frame, id, *box, *(box - before) / (frame - then)))
    table = np.array(sightings).reshape(-1, 10)
    for carried in (0, 1) if every > 1 else (0,):
        pace = np.column_stack([np.ones(len(table)), np.zeros(len(table)), carried * table[:, 6:]])
        rows = np.concatenate([table[:, :6] + ahead * pace for ahead in range(every)])
        rows = rows[(rows[:, 0] < length) & (rows[:, 4:] > 0).all(axis=1)]
        yield Run(rows[np.argsort(rows[:, 0], kind="stable")], seconds)


def _matches(sequence: Sequence, rows: Table) -> dict[str, Any]:
    """Return the truth, a result and their overlaps, as TrackEval's metrics take them."""
    data: dict[str, Any] = {"num_timesteps": sequence.length}
    truth, boxes = sequence.truth, []
    for side, (frames, ids, xywh) in {
        "gt": (truth.frames, truth.ids, truth.boxes),
        "tracker": (rows[:, 0], rows[:, 1], rows[:, 2:]),
    }.items():
        names, ranks = np.unique(ids, return_inverse=True)
        cuts = np.searchsorted(frames, np.arange(1, sequence.length))
        data |= {
            f"{side}_ids": np.split(ranks, cuts),
            f"num_{side}_ids": len(names),
            f"num_{side}_dets": len(ids),
        }
        boxes.append(np.split(xywh, cuts))
    data["similarity_scores"] = [
        overlap_ratio(true.repeat(len(own), axis=0), np.tile(own, (len(true), 1))).reshape(
            len(true), len(own)
        )
        for true, own in zip(*boxes, strict=True)
    ]
    return data


def hota(sequence: Sequence, run: Run) -> float:
    """In percent."""
    from trackeval.metrics import HOTA

    return 100 * float(HOTA().eval_sequence(_matches(sequence, run.rows))["HOTA"].mean())


def figures(sequence: Sequence, run: Run) -> str:
    """Return the cells for HOTA, IDF1, MOTA, identity switches and milliseconds a frame."""
    from trackeval.metrics import CLEAR, Identity

    data, quiet = _matches(sequence, run.rows), {"PRINT_CONFIG": False}
    clear, identity = CLEAR(quiet).eval_sequence(data), Identity(quiet).eval_sequence(data)
    percents = f"{hota(sequence, run):.1f} | {100 * identity['IDF1']:.1f} | {100 * clear['MOTA']:.1f}"
    return f"{percents} | {clear['IDSW']} | {1e3 * run.seconds / sequence.length:.2f}"


def compare(sequence: Sequence, every: int, args: argparse.Namespace) -> Iterator[tuple[str, Run]]:
    """Yield each tracker's name and run."""
    found = (
        MOTION if args.detections == MOTION else read_detections(sequence.folder / "det" / args.detections)
    )
    for method in args.methods:
        yield f"fmda, {method}", run_fmda(sequence, found, every, method)
    if isinstance(found, str):
        return
    fps = float(args.fps or open_clip(sequence.source).rate or 30)

    def best(choices: list[dict[str, Any]]) -> tuple[dict[str, Any], Run]:
        tried = (
            (one, run) for one in choices for run in run_bytetrack(found, sequence.length, every, fps, one)
        )
        return max(tried, key=lambda pair: hota(sequence, pair[1]))

    yield "ByteTrack", best([_DEFAULTS])[1]
    if args.sweep:
        settings, run = best(
            [dict(zip(SWEEP, values, strict=True)) for values in itertools.product(*SWEEP.values())]
        )
        yield f"ByteTrack, swept: {' '.join(map(str, settings.values()))}", run


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(prog="python -m perf.detections", description=__doc__)
    add = parser.add_argument
    add("sequences", nargs="+", type=Path, metavar="SEQUENCE")
    add("--every", nargs="+", type=int, default=[1, 5], metavar="N", help="detection intervals")
    add("--detections", default="det.txt", metavar="NAME", help="a file in det/, or motion")
    add("--methods", nargs="*", default=["joint"], metavar="METHOD")
    add("--fps", type=float, help="the true frame rate, for ByteTrack; default: the clip's")
    add("--sweep", action="store_true", help=f"also show ByteTrack's best over {', '.join(SWEEP)}")
    args = parser.parse_args()
    print(
        "| Sequence | Every | Tracker | HOTA | IDF1 | MOTA | Switches | CPU ms a frame |\n" + "|---" * 8 + "|"
    )
    try:
        for method in args.methods:
            fmda.warm_up(method)
        for sequence, every in itertools.product(map(Sequence, args.sequences), args.every):
            for name, run in compare(sequence, every, args):
                print(f"| {sequence.name} | {every} | {name} | {figures(sequence, run)} |", flush=True)
    except fmda.FmdaError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
