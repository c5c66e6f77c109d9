"""Track many videos, each on one thread, on a local process pool or any other executor."""

import contextlib
import dataclasses
import multiprocessing
import multiprocessing.connection
import os
import pickle
import secrets
import signal
import threading
import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from fmda.errors import FileError, InputError
from fmda.io.annotations import annotation_file, open_writer
from fmda.io.frames import open_clip
from fmda.io.outputs import PathLike, check_outputs
from fmda.io.receipts import Receipt
from fmda.pipeline import Boxes, DetectionSource, as_starts, is_motion, track_steps
from fmda.quoting import quoted
from fmda.tracker import Tracker, thread_count

_INPUTS = ("source", "boxes", "detections")


@dataclasses.dataclass(frozen=True)
class Job:
    """One video to track into the file `output`, whose ending picks the format. The rest is as in `track`."""

    source: PathLike
    output: PathLike
    boxes: Boxes | None = None
    detections: DetectionSource | None = None
    detect_every: int = 1
    start: int = 0
    stop: int | None = None


@dataclasses.dataclass(frozen=True)
class Outcome:
    """How a job ended. `skipped` means that an earlier run had finished it."""

    job: Job
    error: BaseException | None = None
    skipped: bool = False
    frames: int = 0
    seconds: float = 0.0

    @property
    def ok(self) -> bool:
        """Whether the output is complete."""
        return self.error is None


Outcomes = Generator[tuple[int, Outcome], None, None]


def track_many(
    jobs: Iterable[Job], executor: Executor | None = None, *, workers: int = 0, **tracker_options: Any
) -> list[Outcome]:
    """Run every job, and return their outcomes in the same order. A job that fails stops no other.

    By default jobs run on `workers` local processes, where 0 means one a core. For Dask, pass
    `client.get_executor()`. `tracker_options` make each job's `Tracker`. An output appears only once it is
    whole, and a job that an earlier run finished from the same inputs and options is skipped.
    """
    outcomes = dict(outcomes_as_they_come(list(jobs), executor, workers, tracker_options))
    return [outcomes[place] for place in range(len(outcomes))]


def outcomes_as_they_come(
    jobs: list[Job], executor: Executor | None, workers: int, options: dict[str, Any]
) -> Outcomes:
    """Yield each job's place in `jobs` and its outcome. Closing this cancels the jobs that remain."""
    if not isinstance(workers, int) or workers < 0:
        raise InputError(f"workers must be a whole number, from 0; got {workers!r}")
    tracker = Tracker(**options, threads=1)
    options = options | {"method": tracker.method, "config": tracker.config}
    ready = dict(enumerate(map(_with_absolute_paths, jobs)))
    for place, error in list(_conflicts(ready)):
        del ready[place]
        yield place, Outcome(jobs[place], error)
    running = _on(executor, ready, options) if executor else _locally(ready, thread_count(workers), options)
    with contextlib.closing(running):
        for place, outcome in running:
            yield place, dataclasses.replace(outcome, job=jobs[place])


def _paths(job: Job, names: Iterable[str] = _INPUTS) -> dict[str, PathLike]:
    given = {
        name: getattr(job, name) for name in names if name != "detections" or not is_motion(job.detections)
    }
    return {name: path for name, path in given.items() if isinstance(path, str | os.PathLike)}


def _with_absolute_paths(job: Job) -> Job:
    """Workers elsewhere have another working folder."""
    if not isinstance(job, Job) or len(_paths(job, ("source", "output"))) < 2:
        raise InputError(f"expected a Job with the paths of a source and an output; got {quoted(job)}")
    paths = _paths(job, (*_INPUTS, "output"))
    absolute: dict[str, Any] = {name: os.path.join(os.getcwd(), path) for name, path in paths.items()}
    return dataclasses.replace(job, **absolute)


def _conflicts(jobs: dict[int, Job]) -> Iterator[tuple[int, FileError]]:
    inputs = {os.path.realpath(path) for job in jobs.values() for path in _paths(job).values()}
    outputs = Counter(os.path.realpath(job.output) for job in jobs.values())
    for place, job in jobs.items():
        output = os.path.realpath(job.output)
        if output in inputs or outputs[output] > 1:
            clash = "would overwrite an input" if output in inputs else "is that of another job too"
            yield place, FileError(f"the output {os.fspath(job.output)!r} {clash}")


def _on(executor: Executor, jobs: dict[int, Job], options: dict[str, Any]) -> Outcomes:
    futures = {}
    try:
        for place, job in jobs.items():
            try:
                # Dask would answer a call that it has seen before from memory.
                futures[executor.submit(_run, job, options, secrets.token_hex())] = place
            except Exception as error:
                yield place, Outcome(job, error)
        for future in as_completed(futures):
            place = futures[future]
            try:
                outcome = Outcome(jobs[place], **future.result())
            except Exception as error:
                outcome = Outcome(jobs[place], error)
            yield place, outcome
    finally:
        for future in futures:
            future.cancel()


def _locally(jobs: dict[int, Job], workers: int, options: dict[str, Any]) -> Outcomes:
    """A worker that dies takes the whole pool down, so the jobs that were running are then tried alone."""
    while jobs:
        broken = {}
        with _pool(min(workers, len(jobs))) as pool:
            for place, outcome in _on(pool, jobs, options):
                if isinstance(outcome.error, BrokenProcessPool) and len(jobs) > 1:
                    broken[place] = jobs[place]
                else:
                    yield place, outcome
        for place in sorted(broken)[:workers]:
            yield from _locally({place: broken.pop(place)}, 1, options)
        jobs = dict(sorted(broken.items()))


@contextlib.contextmanager
def _pool(workers: int) -> Iterator[Executor]:
    told_to_stop, stop = multiprocessing.Pipe(duplex=False)
    with told_to_stop, stop, ProcessPoolExecutor(workers, None, _serve_until, (told_to_stop,)) as pool:
        try:
            yield pool
        except BaseException:
            stop.send(None)
            raise


def _serve_until(told_to_stop: Any) -> None:
    """End this worker, also in the middle of a job, when its parent says so or dies."""

    def watch() -> None:
        parent: Any = multiprocessing.parent_process()
        multiprocessing.connection.wait([told_to_stop, parent.sentinel])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _run(job: Job, options: dict[str, Any], _unique: str) -> dict[str, Any]:
    """Do one job in a worker, and return the fields of its `Outcome`."""
    began = time.perf_counter()
    inputs = _paths(job)
    check_outputs([job.output], inputs.values())
    if job.boxes is None and job.detections is None:
        raise InputError("there is nothing to track: the job has neither boxes nor detections")
    if "boxes" in inputs:
        inputs["boxes"] = annotation_file(inputs["boxes"])
    boxes = inputs.get("boxes") or as_starts(job.boxes, job.start)
    files = list(inputs.values())
    files += open_clip(job.source).files if os.path.isdir(job.source) else ()
    recipe = dataclasses.replace(job, boxes=boxes, detections=_name_of(job.detections))
    receipt = Receipt(job.output, repr((recipe, sorted(options.items()))), files)
    if receipt.is_finished():
        return {"skipped": True}
    tracker = Tracker(**options)
    steps = track_steps(job.source, tracker, boxes, job.detections, job.detect_every, job.start, job.stop)
    with receipt.draft() as draft, open_writer(draft) as writer, contextlib.closing(steps):
        for frame, tracks in steps:
            writer.write(frame.number, frame.time, tracks)
    return {"frames": tracker.frame_index + 1, "seconds": time.perf_counter() - began}


def _name_of(detections: DetectionSource | None) -> str:
    """Return text that is the same for the same detections on every run."""
    if callable(detections):
        return getattr(detections, "__qualname__", type(detections).__qualname__)
    return pickle.dumps(detections).hex()
