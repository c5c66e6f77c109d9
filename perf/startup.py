"""How long a new process takes to import fmda, and to give its first result."""

import functools
import os
import sys
from collections.abc import Callable

import fmda
from fmda import synthetic
from fmda.methods import METHODS
from fmda.tracker import thread_count
from perf.options import Options, Rows
from perf.sequences import write_video
from perf.timing import COMMAND, box_arguments, execute, medians, seconds

_IMPORTS = ("import numba", "import fmda", "from fmda import Tracker")


def startup(options: Options) -> Rows:
    """Seconds from launch to exit. A first result is `fmda track` on two frames, with default threads."""
    scene = synthetic.crossing(2, length=2)
    track = (
        *COMMAND,
        "track",
        write_video(options.scratch / "two.mp4", scene),
        *box_arguments(scene.boxes(0)),
    )
    commands: dict[str, tuple[object, ...]] = {code: (sys.executable, "-c", code) for code in _IMPORTS}
    commands["fmda --help"] = (*COMMAND, "--help")
    for method in METHODS:
        fmda.warm_up(method, thread_count(0))
        commands[f"first result, {method}, cache warm"] = (*track, "--method", method)
    measures: dict[str, Callable[[], float]] = {
        name: functools.partial(seconds, execute, *command) for name, command in commands.items()
    }
    taken = medians(measures, options.size(5, 1))
    rows: Rows = {
        name: {"seconds": value, "ratio": value / taken[_IMPORTS[0]]} for name, value in taken.items()
    }
    imported = execute(sys.executable, "-X", "importtime", "-m", "fmda", "--help").split()
    rows["fmda --help"]["imports Numba"] = "numba" in imported
    if not options.quick:
        cache, said = options.scratch / "empty cache", []
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        cold = seconds(lambda: said.append(execute(*track, env=environment)))
        rows["first result, joint, cache cold"] = {
            "seconds": cold,
            "ratio": cold / taken[_IMPORTS[0]],
            "says why": "compiling" in said[0],
            "compiled": sorted(path.name.split(".")[-3] for path in cache.rglob("*.nbc")),
        }
    return rows
