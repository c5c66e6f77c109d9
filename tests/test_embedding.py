"""Trackers inside other programs: threads, pools, forks and global state. `hosts` holds the programs."""

import importlib
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from media import street, wait_for
from runs import TESTS, follow, frame, python, run, started, state_of

import fmda
from fmda._jit.warp import crop_patches
from fmda.image import as_image
from fmda.methods import METHODS

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's fork and affinity")


def host(name, *arguments, **options):
    """Run a program of `hosts`, which must print nothing. Two threads are offered even on one core."""
    # From 3.12 Python itself warns a host that forks while it has threads.
    quiet = "-Wignore:This process:DeprecationWarning"
    assert python(quiet, TESTS / "hosts.py", name, *arguments, NUMBA_NUM_THREADS=2, **options) == ("", "")


def require_layer(layer):
    try:
        importlib.import_module(f"numba.np.ufunc.{'omppool' if layer == 'omp' else layer}")
    except ImportError:
        pytest.skip(f"Numba cannot load its {layer} layer here")


@pytest.mark.parametrize("layer", ["omp", "workqueue"])
def test_every_kind_of_pool_gives_the_same_results(layer, tmp_path):
    require_layer(layer)
    street(tmp_path / "street.mp4", 12)
    host("pools", *METHODS, cwd=tmp_path, NUMBA_THREADING_LAYER=layer)


@linux_only
def test_a_host_that_used_openmp_may_fork_and_then_import():
    require_layer("omp")
    host("openmp_before_import", *METHODS, NUMBA_THREADING_LAYER="omp")


def test_a_fork_during_compilation_does_not_hang():
    host("fork_while_compiling", "inmf")


def test_a_fork_during_an_update_does_not_hang():
    host("fork_while_tracking", "inmf")


def test_nothing_prints_and_no_global_setting_changes(tmp_path):
    host("side_effects", *METHODS, cwd=tmp_path)


@linux_only
def test_all_cores_means_those_that_the_process_may_use():
    host("serial_starts_no_pool", *METHODS)


@pytest.mark.parametrize("threads", [1, 2])
def test_warm_up_leaves_nothing_for_a_later_frame(method, threads):
    host("warm_up_leaves_nothing_to_load", method, threads)


def test_interleaved_trackers_share_nothing(method):
    expected, first, second = run(method), started(method), started(method, seed=1)
    for index, tracks in enumerate(expected, 1):
        second.update(frame(index)[::-1])
        assert first.update(frame(index)) == tracks


def test_a_host_that_makes_warnings_errors_gets_the_same_results(method):
    def life():
        tracker = started(method)
        return follow(tracker) + follow(tracker, 14, 18, np.zeros_like) + follow(tracker, 18, 22, np.float32)

    expected = life()
    with np.errstate(all="raise"), warnings.catch_warnings(action="error"):
        assert life() == expected


def test_threads_that_share_a_tracker_take_turns(method):
    shared, alone = started(method), started(method)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(shared.update, [frame(1)] * 24))
    assert set(results) == {alone.update(frame(1)) for _ in range(24)}
    assert state_of(shared) == state_of(alone)


def test_saving_while_another_thread_tracks_catches_a_whole_frame(method, tmp_path):
    shared, alone = started(method), started(method)
    states = [state_of(alone)] + [alone.update(frame(index)) and state_of(alone) for index in range(1, 14)]
    with ThreadPoolExecutor(1) as pool:
        tracking = pool.submit(follow, shared)
        for _ in range(5):
            shared.save(tmp_path / "saved")
            loaded = fmda.Tracker.load(tmp_path / "saved")
            assert state_of(loaded) == states[loaded.frame_index + 1]
        tracking.result()


def test_python_runs_while_a_kernel_does():
    boxes, out = np.tile([0.0, 0, 160, 120], (200, 1)), np.empty((200, 64, 64, 3), np.float32)

    def seen_half_done():
        out[:] = -1
        worker = threading.Thread(target=crop_patches, args=(*as_image(frame(0)), boxes, out))
        worker.start()
        seen = False
        while worker.is_alive():
            seen |= out[0, 0, 0, 0] >= 0 > out[-1, 0, 0, 0]
        return seen

    assert wait_for(seen_half_done)
