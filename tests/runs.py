"""A short scene to track, and a way to run Python in another process."""

import contextlib
import functools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fmda
from fmda.overlap import overlap_ratio
from fmda.synthetic import Scene, Walker, steady

TESTS = Path(__file__).parent
ROOT = TESTS.parent
WALKERS = [Walker(steady((14, 10), (1.5, 0.25)), (18, 40)), Walker(steady((130, 68), (-1.5, 0)), (18, 40))]
SCENE = Scene(WALKERS, (160, 120), 40, likeness=0.3)
_NOBODY = "65534"


@functools.cache
def frame(index):
    pixels = SCENE.frame(index)
    pixels.flags.writeable = False
    return pixels


def started(method, convert=np.asarray, **options):
    """Return a tracker that has both walkers, as of frame 0."""
    tracker = fmda.Tracker(method, **options)
    for box in SCENE.boxes(0):
        tracker.add(convert(frame(0)), box)
    return tracker


def follow(tracker, start=1, stop=14, convert=np.asarray):
    return [tracker.update(convert(frame(index))) for index in range(start, stop)]


def run(method, **options):
    return follow(started(method, **options))


def on_target(tracks, index):
    """Say whether both walkers are tracked, and where they truly are on frame `index`."""
    overlaps = overlap_ratio(tracks.boxes, SCENE.boxes(index))
    return bool((overlaps > 0.5).all()) and all(track.state == "tracked" for track in tracks)


def state_of(tracker):
    """Return all that a tracker would save, in a form that `==` compares bit for bit."""
    return {name: (a.dtype.str, a.shape, a.tobytes()) for name, a in tracker.__getstate__().items()}


def execute(command, *, cwd=None, seconds=600, **environment):
    """Run `command` to success and return its output and errors. A hang fails, and leaves no process."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, TESTS)))} | environment
    with subprocess.Popen(
        [str(word) for word in command],
        cwd=cwd,
        env={name: str(value) for name, value in environment.items() if value is not None},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            output, errors = process.communicate(timeout=seconds)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, f"exit status {process.returncode}\n{output}\n{errors}"
    return output, errors


def python(*arguments, **options):
    return execute([sys.executable, *arguments], **options)


def unprivileged():
    """Return the prefix that runs a command as a user whom file permissions stop from writing."""
    if os.geteuid():
        return []
    # The user keeps the right to read, since root's Python may be installed in root's home.
    prefix = ["setpriv", "--reuid", _NOBODY, "--regid", _NOBODY, "--clear-groups"]
    prefix += ["--inh-caps", "+dac_read_search", "--ambient-caps", "+dac_read_search"]
    if not shutil.which("setpriv") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("root cannot change user here")
    return prefix


def make_read_only(*folders):
    for folder in folders:
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o555 if path.is_dir() else 0o444)
