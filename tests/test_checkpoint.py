"""Saving, loading, pickling and copying a tracker."""

import copy
import errno
import io
import json
import os
import pickle
import signal
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from runs import SCENE, TESTS, execute, follow, frame, python, started, state_of, unprivileged
from saved_samples import LAST_FRAME, write_sample

import fmda
from fmda.overlap import overlap_ratio
from fmda.snapshot import encoded


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved"


def through_a_file(tracker, path):
    tracker.save(path)
    return fmda.Tracker.load(path)


CARRIERS = {
    "file": through_a_file,
    "pickle": lambda tracker, _: pickle.loads(pickle.dumps(tracker)),
    "deepcopy": lambda tracker, _: copy.deepcopy(tracker),
    "copy": lambda tracker, _: copy.copy(tracker),
}


def live(tracker, index):
    """One frame of an eventful life: thermal frames, dropped ones, a blackout, and changing targets."""
    pixels = 7900 + frame(index).astype(np.uint16) * (index not in (15, 16, 17))
    if index in (1, 5, 26):
        motion = (3, 3, 0.2, 0.2) if index == 5 else None
        tracker.add(pixels, SCENE.boxes(index)[int(index == 5)], label=f"né\0\udc80{index}", motion=motion)
    if index == 21:
        tracker.correct(pixels, 2, SCENE.boxes(index)[1])
    if index == 24:
        tracker.remove(1)
    return tracker.update(pixels, time=(index + 2 * (index // 9)) / 25)


@pytest.mark.parametrize("carrier", CARRIERS)
def test_a_tracker_carried_over_before_every_frame_continues_bit_for_bit(method, carrier, path):
    unbroken, carried = (fmda.Tracker(method, seed=3, channel_order="bgr") for _ in range(2))
    for index in range(32):
        left_behind, carried = carried, CARRIERS[carrier](carried, path)
        assert (carried.tracks, carried.frame_index) == (unbroken.tracks, unbroken.frame_index)
        left_behind.update(frame(39))
        assert live(carried, index) == live(unbroken, index)
    assert state_of(carried) == state_of(unbroken)


def test_another_process_continues_bit_for_bit(method, path):
    tracker = started(method)
    follow(tracker)
    tracker.save(path)
    code = "import fmda, runs, sys; print(runs.follow(fmda.Tracker.load(sys.argv[1]), 14, 30))"
    assert python("-c", code, path) == (f"{follow(tracker, 14, 30)}\n", "")


def test_options_and_settings_are_kept(path):
    options = {"config": fmda.InmfConfig(parts=(2, 1), step=0.1 + 0.2), "intensity_range": (0.1, 7)}
    options |= {"method": "inmf", "threads": 0, "channel_order": "bgr"}
    loaded = through_a_file(fmda.Tracker(**options), str(path))
    assert {name: getattr(loaded, name) for name in options} == options


def check_sample(path):
    tracker = fmda.Tracker.load(path)
    held = tracker.__getstate__()
    with np.load(path, allow_pickle=False) as saved:
        for name in set(saved) - {"config"}:
            np.testing.assert_array_equal(held[name], saved[name], name, strict=True)
        # A later release may add settings.
        assert json.loads(saved["config"].tobytes()).items() <= json.loads(held["config"].tobytes()).items()
    assert tracker.frame_index == LAST_FRAME and path.stat().st_size < 400_000
    for index in range(LAST_FRAME + 1, SCENE.length):
        (track,) = tracks = tracker.update(frame(index), time=index / 25)
        assert (track.id, track.label, track.state) == (7, "piéton", "tracked")
        assert overlap_ratio(tracks.boxes, SCENE.boxes(index)[:1]) > 0.5
    assert tracker.add(frame(39), SCENE.boxes(39)[1]) == 9


def test_the_committed_version_1_file_loads_whole_and_tracks_on(method):
    check_sample(TESTS / f"data/version-1-{method}.npz")


def test_a_sample_written_now_loads_whole_and_tracks_on(method, tmp_path):
    check_sample(write_sample(tmp_path, method))


def refusal(path, words):
    with pytest.raises(fmda.InputError, match=words) as caught:
        fmda.Tracker.load(path)
    assert path.name in str(caught.value) and "\n" not in str(caught.value)


def write(path, arrays, writer=np.savez):
    with path.open("wb") as file:
        writer(file, **arrays)
    return path


def test_a_truncated_file_is_refused(method, path):
    started(method).save(path)
    size = path.stat().st_size
    for length in [size - 1, size - 22, *range(size - 100, 0, -size // 30), 0]:
        os.truncate(path, length)
        refusal(path, "truncated")


def test_a_flipped_bit_is_refused_or_harmless(path):
    tracker = started("inmf", config=fmda.InmfConfig(cells=16, parts=(1, 1)))
    tracker.save(path)
    content, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for place in random.integers(len(content), size=300):
        damaged = bytearray(content)
        damaged[place] ^= 1 << random.integers(8)
        path.write_bytes(damaged)
        try:
            assert state_of(fmda.Tracker.load(path)) == state_of(tracker)
        except fmda.InputError:
            refused += 1
    assert refused > 200


class Touch:
    """Creates a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_foreign_files_are_refused_and_run_no_code(path, tmp_path):
    arrays, trap = fmda.Tracker("inmf").__getstate__(), Touch(tmp_path / "ran")
    for content in (b"frame,id\n0,1\n", pickle.dumps(trap), pickle.dumps(fmda.Tracker("inmf"))):
        path.write_bytes(content)
        refusal(path, "not a saved tracker")
    refusal(write(path, {"weights": np.zeros(3)}), "not a saved tracker")
    refusal(write(path, arrays | {"options": np.array([trap])}), "not an array of numbers")
    assert not trap.path.exists()


def test_a_newer_format_is_refused_by_file_and_by_pickle(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(fmda.checkpoint, "FORMAT_VERSION", 99)
        pickled = pickle.dumps(fmda.Tracker("inmf"))
        fmda.Tracker("inmf").save(path)
    refusal(path, "newer fmda .* version 99")
    with pytest.raises(fmda.InputError, match="newer"):
        pickle.loads(pickled)


def test_a_small_file_cannot_ask_for_much_memory(path):
    arrays, header = fmda.Tracker("inmf").__getstate__(), io.BytesIO()
    compressed = write(path.with_name("small"), arrays | {"more": np.zeros(10**6)}, np.savez_compressed)
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**9,)})
    with zipfile.ZipFile(write(path, arrays), "a") as archive:
        archive.writestr("more.npy", header.getvalue())
    with zipfile.ZipFile(lying := write(path.with_name("lying"), arrays), "a") as archive:
        archive.writestr("more.npy", b"")
        archive.getinfo("more.npy").compress_size = 2**30
    tracemalloc.start()
    try:
        refusal(compressed, "compressed")
        refusal(path, "does not fit its data")
        refusal(lying, "more data than it holds")
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


def test_every_array_is_needed_and_checked(method):
    tracker = started(method)
    follow(tracker)
    arrays, accepted = tracker.__getstate__(), []
    for name, array in arrays.items():
        changes = {"missing": None, "rank": array[None], "type": np.zeros(array.shape, np.clongdouble)}
        if array.dtype.kind == "f" and array.size:
            changes["nan"] = np.full_like(array, np.nan)
        for kind, changed in changes.items():
            state = {key: value for key, value in (arrays | {name: changed}).items() if value is not None}
            try:
                fmda.Tracker.__new__(fmda.Tracker).__setstate__(state)
            except fmda.InputError:
                continue
            accepted.append((name, kind))
    assert not accepted


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("tracks.ids", np.array([1, 1]), "ids repeat"),
        ("tracks.ids", np.arange(5000), "limit of 4,096"),
        ("tracks.states", np.array([0, 4]), "states"),
        ("tracks.boxes", np.zeros((2, 4)), "empty"),
        ("tracks.labels", encoded([1, 2]), "labels"),
        ("tracks.labels", np.full(100_000, ord("["), np.uint8), "labels"),
        ("next_id", np.array(2), "next_id"),
        ("frame_size", np.array([], np.int64), "frame_size"),
        ("frame_size", np.array([120, 10**6]), "frame_size"),
        ("levels", np.array([3.0, 3.0]), "low < high"),
        ("clock.intervals", np.zeros(3), "intervals"),
        ("random.words", np.zeros((2, 2), np.uint64), "generator"),
        ("options", encoded({"method": "inmf"}), "options"),
        ("config", encoded({"cels": 3}), "cels"),
        ("config", encoded({"object_atoms": 5}), "inconsistent"),
    ],
)
def test_an_inconsistent_file_is_refused(name, value, words, path):
    refusal(write(path, started("inmf").__getstate__() | {name: value}), words)


def test_a_file_from_a_big_endian_machine_loads(path):
    tracker = started("inmf")
    swapped = {name: a.astype(a.dtype.newbyteorder(">")) for name, a in tracker.__getstate__().items()}
    assert state_of(fmda.Tracker.load(write(path, swapped))) == state_of(tracker)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(failure, path, monkeypatch):
    def fail(_):
        raise failure

    path.write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(fmda.FileError if isinstance(failure, OSError) else KeyboardInterrupt):
        fmda.Tracker("inmf").save(path)
    assert path.read_bytes() == b"earlier" and list(path.parent.iterdir()) == [path]


def test_a_process_killed_while_writing_leaves_the_old_file(path):
    path.write_bytes(b"earlier")
    code = """if True:
        import resource, signal, sys, fmda
        tracker = fmda.Tracker("inmf")
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        tracker.save(sys.argv[1])"""
    with pytest.raises(AssertionError, match=f"exit status -{signal.SIGXFSZ}"):
        python("-B", "-c", code, path)
    assert path.read_bytes() == b"earlier"


def test_saving_keeps_a_link_and_a_file_s_permissions(path, tmp_path):
    path.touch(0o600)
    (tmp_path / "link").symlink_to(path)
    fmda.Tracker("inmf").save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert fmda.Tracker.load(path).method == "inmf"


def test_a_read_only_file_is_not_replaced(path):
    path.touch(0o444)
    code = "import fmda, sys; fmda.Tracker('inmf').save(sys.argv[1])"
    with pytest.raises(AssertionError, match=r"FileError: .* it is read-only"):
        execute([*unprivileged(), sys.executable, "-c", code, path])


def test_bad_paths_are_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for call in (fmda.Tracker("inmf").save, fmda.Tracker.load):
        for bad in (tmp_path, tmp_path / "no/folder", tmp_path / "pipe", f"{tmp_path}/new/", ""):
            with pytest.raises(fmda.FileError, match="cannot"):
                call(bad)
        for bad in (None, 1, "a\0b"):
            with pytest.raises(fmda.InputError, match="not a file name"):
                call(bad)
    assert [entry.name for entry in tmp_path.iterdir()] == ["pipe"]
