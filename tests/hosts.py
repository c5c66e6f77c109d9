"""Programs that embed fmda, each run in a new process: `python hosts.py NAME [METHOD...]`.

Imports are inside the functions, because what a host does before importing fmda is part of the test.
"""

import faulthandler
import multiprocessing
import os
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor


def in_forked_child(work):
    """Run `work` after a bare fork, which multiprocessing knows nothing about."""
    child = os.fork()
    if not child:
        faulthandler.dump_traceback_later(300, exit=True)
        work()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def track_video(method):
    import fmda

    return fmda.track(
        "street.mp4", [(20, 40, 16, 36), (120, 40, 16, 36)], method=method, threads=2
    ).boxes.tolist()


def continue_tracking(tracker):
    from runs import follow

    return follow(tracker)


def pools(*methods):
    """Track in parallel and decode video, and then do the same in every kind of pool."""
    import numba
    from runs import run, started

    expected = [run(method) for method in methods]
    assert [run(method, threads=2) for method in methods] == expected
    assert numba.threading_layer() == os.environ["NUMBA_THREADING_LAYER"]
    from_video = [track_video(method) for method in methods]

    def check(pool):
        with pool:
            trackers = [started(method, threads=2) for method in methods * 2]
            assert list(pool.map(continue_tracking, trackers)) == expected * 2
            assert list(pool.map(track_video, methods)) == from_video

    check(ThreadPoolExecutor(6))
    for start_method in ("fork", "spawn", "forkserver"):
        check(ProcessPoolExecutor(2, multiprocessing.get_context(start_method)))

    inherited = [started(method, threads=2) for method in methods]
    in_forked_child(lambda: require([continue_tracking(tracker) for tracker in inherited] == expected))


def require(condition):
    assert condition


def openmp_before_import(*methods):
    """Run the host's own parallel kernel, fork, and only then import fmda."""
    import numba
    import numpy as np

    numba.njit(parallel=True)(lambda values: values + 1)(np.zeros(1000))
    assert numba.threading_layer() == "omp"

    def child():
        from runs import run

        assert all(run(method, threads=2) == run(method) for method in methods)

    in_forked_child(child)


def fork_while_compiling(method):
    """Fork while another thread holds Numba's compiler, and then load kernels in the child."""
    import time

    from numba.core.compiler_lock import global_compiler_lock
    from runs import on_target, run

    import fmda

    fmda.Tracker(method)
    holding = threading.Event()

    def compile_slowly():
        with global_compiler_lock:
            holding.set()
            time.sleep(0.3)

    threading.Thread(target=compile_slowly).start()
    holding.wait()
    in_forked_child(lambda: require(on_target(run(method)[-1], 13)))


def fork_while_tracking(method):
    """Fork while another thread is inside `update`: that tracker is refused, and the others work."""
    import pytest
    from runs import follow, frame, run, started

    import fmda

    busy, idle, expected = started(method, threads=2), started(method, threads=2), run(method)
    inside, forked = threading.Event(), threading.Event()

    class SlowFrame:
        def __array__(self, dtype=None, copy=None):
            inside.set()
            forked.wait()
            return frame(1)

    def child():
        with pytest.raises(fmda.FmdaError, match="forked while another thread"):
            busy.update(frame(1))
        assert follow(idle) == expected

    threading.Thread(target=busy.update, args=(SlowFrame(),), daemon=True).start()
    inside.wait()
    in_forked_child(child)
    forked.set()
    assert follow(busy, 2) == expected[1:]


def global_settings():
    import gc
    import logging
    import random
    import signal
    import warnings

    import numba
    import numpy as np

    return {
        "environment": dict(os.environ),
        "folder": (os.getcwd(), sorted(os.listdir())),
        "python": (sys.getswitchinterval(), sys.getrecursionlimit(), gc.isenabled(), list(sys.path)),
        "hooks": (sys.excepthook, threading.excepthook, signal.getsignal(signal.SIGINT)),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "warnings": list(warnings.filters),
        "random": (random.getstate(), repr(np.random.get_state())),  # noqa: NPY002
        "numpy": (np.geterr(), np.get_printoptions()),
        "denormals": float(np.float32(1e-40) * np.float32(2)),
        "numba": {name: value for name, value in vars(numba.config).items() if name.isupper()},
        "threads": threading.active_count(),
        "start method": multiprocessing.get_start_method(allow_none=True),
    }


def side_effects(*methods):
    """Import, track in parallel and compare the process with what it was."""
    import numba
    import scipy.linalg
    import scipy.optimize  # noqa: F401  SciPy's own import adds warning filters.

    before = global_settings()
    from runs import run

    for method in methods:
        run(method, threads=2)
    after = global_settings()
    assert after == before, [(before[name], after[name]) for name in before if before[name] != after[name]]
    assert not {"av", "imageio", "matplotlib", "cv2"} & sys.modules.keys()

    multiprocessing.set_start_method("spawn")
    numba.set_num_threads(1)
    run(methods[0], threads=2)
    assert numba.get_num_threads() == 1 and multiprocessing.get_start_method() == "spawn"


def serial_starts_no_pool(*methods):
    """Track on one thread, and on "all" of the one core that the host allows."""
    import numba
    import pytest
    from runs import run

    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    assert all(run(method, threads=0) == run(method) for method in methods)
    with pytest.raises(ValueError, match="not initialized"):
        numba.threading_layer()


def without_compiling(*methods):
    """Print the results of a run that must find every kernel in the cache of a read-only install."""
    from numba.core.event import install_recorder
    from runs import run

    import fmda

    assert os.geteuid() and fmda.__file__.startswith(os.getcwd())
    assert not os.access(fmda.__path__[0], os.W_OK) and not os.access(os.environ["HOME"], os.W_OK)
    with install_recorder("numba:compile") as compilations:
        print([run(method) for method in methods])
    assert not compilations.buffer


def warm_up_leaves_nothing_to_load(method, threads):
    """After `warm_up`, a varied life must not enter Numba's compiler, even to read the cache."""
    import numpy as np
    from numba.core.event import install_recorder
    from runs import SCENE, follow, frame, started

    import fmda

    fmda.warm_up(method, int(threads))
    with install_recorder("numba:compiler_lock") as entries:
        tracker = started(method, threads=int(threads))
        follow(tracker, 1, 25)
        tracker.correct(frame(24), 1, SCENE.boxes(24)[0])
        follow(tracker, 25, 30, np.zeros_like)
        follow(tracker, 30, 35, lambda pixels: pixels[..., 0] / 255)
        tracker.remove(2)
        tracker.add(frame(34), (-5, 30, 150, 4))
        follow(tracker, 35, 60)
    assert not entries.buffer


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
