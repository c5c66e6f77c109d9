"""What the two papers' trackers promise alike: following, honest states, odd input and resuming."""

import dataclasses
import gc
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fmda
from fmda.image import as_image
from fmda.methods import method_class
from fmda.overlap import overlap_ratio
from fmda.snapshot import Snapshot
from fmda.synthetic import Scene, Walker, route, steady

QUICK = {"paper": fmda.PaperConfig(patch=(32, 16)), "inmf": fmda.InmfConfig()}
PAIR = Scene([Walker(steady((30, 30), (2, 0.5))), Walker(steady((250, 150), (-2, -0.5)))], length=40)
NOISE = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)

pytestmark = pytest.mark.parametrize("method", QUICK)


def started(method, scene, **options):
    tracker = fmda.Tracker(method, config=QUICK[method], **options)
    for box in scene.boxes(0):
        tracker.add(scene.frame(0), box)
    return tracker


def follow(tracker, scene, start=1, stop=None):
    return [tracker.update(scene.frame(index)) for index in range(start, stop or scene.length)]


def on_target(tracks, truth):
    return (
        all(track.state == "tracked" for track in tracks) and overlap_ratio(tracks.boxes, truth).min() > 0.6
    )


def bare(method, seed=0):
    return method_class(method)(QUICK[method], np.random.default_rng(seed), 1)


@pytest.mark.parametrize("count", [1, 2])
def test_follows_one_target_or_many(method, count):
    scene = Scene(PAIR.walkers[:count], length=40)
    for index, tracks in enumerate(follow(started(method, scene), scene), 1):
        assert on_target(tracks, scene.boxes(index))


def test_follows_a_change_of_size(method):
    scene = Scene([Walker(route((0, 100, 60, 32, 72), (60, 120, 70, 44, 99)))], length=61)
    box = follow(started(method, scene), scene)[-1][0].box
    assert box.w > 36
    assert overlap_ratio(np.array([box]), scene.boxes(60))[0] > 0.6


def test_targets_join_and_leave_at_any_frame(method):
    tracker = fmda.Tracker(method, config=QUICK[method])
    assert not tracker.update(PAIR.frame(0))
    tracker.add(PAIR.frame(0), PAIR.boxes(0)[0])
    follow(tracker, PAIR, 1, 8)
    tracker.add(PAIR.frame(7), PAIR.boxes(7)[1])
    assert on_target(follow(tracker, PAIR, 8, 15)[-1], PAIR.boxes(14))
    tracker.remove(1)
    assert on_target(follow(tracker, PAIR, 15)[-1], PAIR.boxes(39)[1:])


def test_motion_is_set_for_each_target(method):
    scene = Scene([Walker(steady((20, 20), (35, 0))), Walker(steady((20, 150), (1, 0)))], length=7)
    tracker = fmda.Tracker(method, config=QUICK[method])
    tracker.add(scene.frame(0), scene.boxes(0)[0], motion=(25, 0, 0, 0))
    tracker.add(scene.frame(0), scene.boxes(0)[1], motion=(0, 0, 0, 0))
    np.testing.assert_allclose(
        follow(tracker, scene)[-1].boxes, [scene.boxes(6)[0], scene.boxes(0)[1]], atol=2
    )


def test_dropped_frames_widen_the_search(method):
    scene = Scene([Walker(steady((20, 90), (3, 0)))])
    tracker = started(method, scene)
    for index in (1, 2, 3, 4, 10):
        tracks = tracker.update(scene.frame(index), time=index / 25)
    assert on_target(tracks, scene.boxes(10))


@pytest.mark.parametrize("level", [0, 130, 255])
def test_a_blank_frame_is_not_tracked_and_harms_nothing(method, level):
    tracker = started(method, PAIR)
    follow(tracker, PAIR, 1, 15)
    for _ in range(3):
        tracks = tracker.update(np.full_like(PAIR.frame(0), level))
        assert [(track.state, track.score) for track in tracks] == [("occluded", 0)] * 2
    assert on_target(follow(tracker, PAIR, 18, 21)[-1], PAIR.boxes(20))


@pytest.mark.parametrize("seed", range(3))
def test_a_target_that_vanishes_is_occluded_and_then_lost(method, seed):
    scene = Scene([Walker(steady((100, 90), (seed, 0)))], seed=seed)
    tracker = started(method, scene)
    follow(tracker, scene, 1, 15)
    states = [tracks[0].state for tracks in follow(tracker, Scene([], seed=seed), 15, 50)]
    assert states == ["occluded"] * 30 + ["lost"] * 5


@pytest.mark.parametrize("speed", [1, 2])
def test_a_wall_that_slowly_hides_a_target_is_not_learned(method, speed):
    scene = Scene([Walker(steady((86, 90), (speed, 0)))], length=70 // speed, walls=[(120, 0, 200, 240)])
    for index, tracks in enumerate(follow(started(method, scene), scene), 1):
        assert scene.boxes(index)[0, 0] < 120 or tracks[0].state != "tracked"


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("start", "velocity"), [((286, 90), (1, 0)), ((30, 90), (-3, 0)), ((99, 40), (0, -3))]
)
def test_a_target_that_leaves_is_outside(method, start, velocity, seed):
    scene = Scene([Walker(steady(start, velocity))], length=50, seed=seed)
    results = enumerate(follow(started(method, scene), scene), 1)
    assert {tracks[0].state for index, tracks in results if not scene.visibility(index)[0]} == {"outside"}


def test_a_target_that_comes_back_where_it_left_resumes(method):
    scene = Scene([Walker(route((0, 270, 90), (35, 340, 90), (70, 270, 90)))], length=71)
    results = follow(started(method, scene), scene)
    assert results[35][0].state == "outside"
    assert on_target(results[-1], scene.boxes(70))


def test_two_ids_are_not_both_tracked_on_one_object(method):
    tracker = started(method, PAIR)
    follow(tracker, PAIR, 1, 12)
    tracker.correct(PAIR.frame(11), 2, PAIR.boxes(11)[0])
    assert sorted(track.state for track in tracker.update(PAIR.frame(12))) == ["occluded", "tracked"]


def test_correct_recovers_a_target(method):
    scene = Scene([Walker(route((0, 30, 30), (14, 50, 30), (15, 200, 150), (30, 230, 150)))], length=30)
    tracker = started(method, scene)
    assert follow(tracker, scene, 1, 18)[-1][0].state == "occluded"
    tracker.correct(scene.frame(17), 1, scene.boxes(17)[0])
    assert on_target(follow(tracker, scene, 18)[-1], scene.boxes(29))


@pytest.mark.parametrize(
    "box", [(30, 30, 2, 2), (5, 20, 70, 1), (40, 2, 1, 55), (-900, -900, 2000, 2000), (70, -14, 30, 24)]
)
def test_odd_boxes_hold_still_on_a_still_frame(method, box):
    frame = PAIR.frame(0)[:60, :80]
    tracker = fmda.Tracker(method, config=QUICK[method])
    tracker.add(frame, box)
    for _ in range(12):
        tracks = tracker.update(frame)
    assert on_target(tracks, np.array([box], float))


@pytest.mark.parametrize("level", [0, 200])
def test_a_flat_patch_gives_no_nan(method, level):
    frame = np.full_like(NOISE, level)
    tracker = fmda.Tracker(method, config=QUICK[method])
    tracker.add(frame, (10, 10, 20, 30))
    for shown in [frame] * 12 + [NOISE]:
        (track,) = tracker.update(shown)
        assert np.isfinite(track.box).all()
        assert (track.state, track.score) == ("occluded", 0)


def extreme_settings(config):
    """Draw each setting from its default and its two limits."""

    def values(field):
        default, limits = getattr(config, field.name), field.metadata
        if isinstance(default, bool | str):
            return st.sampled_from(limits["choices"] or (False, True))
        # Many particles or sweeps only take long.
        high = 30 if field.name in ("particles", "sweeps") else limits["high"]
        if isinstance(default, tuple):
            return st.tuples(*(st.sampled_from((item, limits["low"], high)) for item in default))
        return st.sampled_from((default, limits["low"], high))

    return st.fixed_dictionaries(
        {}, optional={field.name: values(field) for field in dataclasses.fields(config)}
    )


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.data())
def test_any_settings_boxes_and_calls_give_finite_results_that_can_be_saved(method, data):
    try:
        config = dataclasses.replace(QUICK[method], **data.draw(extreme_settings(QUICK[method])))
    except fmda.InputError:
        config = QUICK[method]
    running = method_class(method)(config, np.random.default_rng(0), 1)
    sides = st.sampled_from((1e-9, 2.0, 25.0, 65536.0))
    boxes = st.builds(fmda.Box, st.floats(0, 79), st.floats(0, 59), sides, sides)
    images = st.sampled_from([as_image(frame) for frame in (NOISE, NOISE // 2, NOISE * 0, NOISE[..., :1])])
    for id in range(2):
        running.add(as_image(NOISE), id, data.draw(boxes), data.draw(st.sampled_from([None, (16384.0,) * 4])))
        running.correct(data.draw(images), 0, data.draw(boxes))
        for _ in range(2):
            for box, score, _ in running.update(data.draw(images), data.draw(st.sampled_from((0.01, 1, 30)))):
                assert np.isfinite(box).all() and min(box[2:]) > 0 and 0 <= score <= 1
    method_class(method)(config, np.random.default_rng(0), 1).restore([0, 1], Snapshot(running.snapshot()))


def test_threads_change_nothing(method):
    assert follow(started(method, PAIR, threads=2), PAIR) == follow(started(method, PAIR), PAIR)


def run_bare(running, start, stop):
    frames = (PAIR.frame(index) * (index % 16 != 0) for index in range(start, stop))
    return [running.update(as_image(frame), 1.0) for frame in frames]


def started_bare(method):
    running = bare(method)
    for id, (box, motion) in enumerate(zip(PAIR.boxes(0), (None, (5.0, 5.0, 0.5, 0.5)), strict=True)):
        running.add(as_image(PAIR.frame(0)), id, fmda.Box(*box), motion)
    return running


@pytest.mark.parametrize("pause", [1, 5, 17, 30])
def test_a_snapshot_continues_bit_for_bit(method, pause):
    original, copy = started_bare(method), bare(method)
    run_bare(original, 1, pause)
    saved, copy.random.bit_generator.state = original.snapshot(), original.random.bit_generator.state
    expected = run_bare(original, pause, 40)
    copy.restore([0, 1], Snapshot(saved))
    assert run_bare(copy, pause, 40) == expected


def test_a_damaged_snapshot_is_refused(method):
    original = started_bare(method)
    run_bare(original, 1, 12)
    saved = original.snapshot()
    for name, array in saved.items():
        damages = [array[None], array.astype(np.int8)]
        if array.size and array.dtype != bool:
            damages.append(np.full_like(array, np.nan if array.dtype.kind == "f" else -1))
        if array.size > 1:
            damages.append(array[:-1])
        for damaged in damages:
            with pytest.raises(fmda.InputError, match="inconsistent"):
                bare(method).restore([0, 1], Snapshot(saved | {name: damaged}))


def test_memory_is_flat(method):
    scene = Scene([Walker(route((0, 10, 10), (10, 30, 14), (20, 10, 10)))], (96, 80), 20)
    tracker, frames, held = started(method, scene), list(scene), []
    tracemalloc.start()
    try:
        for laps in (5, 15):
            for frame in frames * laps:
                tracks = tracker.update(frame)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert tracks[0].state == "tracked"
    assert held[1] - held[0] < 20_000


WARM_UP_CHECK = """
import gc, sys, fmda
from fmda._jit.policy import Kernel
from fmda.synthetic import crossing

def compiled():
    kernels = [each for each in gc.get_objects() if isinstance(each, Kernel)]
    return {(k.__name__, str(s)) for k in kernels if "serial" in vars(k) for s in k.serial.signatures}

fmda.warm_up(sys.argv[1])
before, scene, tracker = compiled(), crossing(2, length=60), fmda.Tracker(sys.argv[1])
tracker.add(scene.frame(0), scene.boxes(0)[0], motion=(4, 4, 1, 1))
for frame in scene:
    tracker.update(frame)
tracker.correct(frame, 1, (5, 5, 20, 20))
assert before and compiled() == before, compiled() - before
"""


def test_warm_up_reaches_every_kernel(method):
    result = subprocess.run([sys.executable, "-c", WARM_UP_CHECK, method], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
