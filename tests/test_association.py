"""Targets that detections start, correct, revive and retire."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from runs import SCENE, frame, on_target, started, state_of

import fmda
from fmda import Detections
from fmda.association import roster
from fmda.io.annotations import Start
from fmda.overlap import overlap_ratio
from fmda.synthetic import Scene, Walker, crossing, route, steady
from perf.arrivals import arrivals

NOTHING = Detections(xywh=[])
SIZE = (18, 40)
GROUND = (70, 75, 18, 40)  # No walker of SCENE is here in its first frames.


def detect(scene, index):
    """Find, exactly, the walkers that can be seen."""
    return Detections(xywh=scene.boxes(index)[scene.visibility(index) > 0.6])


def run(scene, tracker, every=1, start=0, stop=None):
    return [
        tracker.update(scene.frame(index), None if index % every else detect(scene, index))
        for index in range(start, stop or scene.length)
    ]


@pytest.mark.parametrize("every", [1, 5])
def test_detections_start_targets_and_pixels_carry_them_between_runs(method, every):
    frames = run(SCENE, fmda.Tracker(method), every)
    assert len(frames[0]) == 0
    for index in range(5, SCENE.length):
        assert frames[index].ids.tolist() == [1, 2] and on_target(frames[index], index)
        assert [track.detection for track in frames[index]] == ([None, None] if index % every else [0, 1])


def test_a_stray_detection_is_never_reported_and_uses_no_id(method):
    tracker = fmda.Tracker(method)
    runs = [Detections(xywh=[GROUND]), *[None] * 8, *[NOTHING] * 4]
    assert not any(tracker.update(frame(index), found) for index, found in enumerate(runs))
    assert len(tracker._roster) == 0 and tracker.add(frame(12), GROUND) == 1


def test_one_run_is_enough_for_what_moves_and_two_for_what_stands_still():
    scene = Scene([Walker(steady((10, 10), (2, 0)), SIZE), Walker(steady((100, 70)), SIZE)], (160, 120), 12)
    assert run(scene, tracker := fmda.Tracker(), every=12)[-1].ids.tolist() == [1]
    assert run(scene, tracker, start=12, stop=13)[-1].ids.tolist() == [1, 2]


def test_scores_near_zero_start_nothing():
    tracker = fmda.Tracker()
    assert not any(
        tracker.update(frame(i), Detections(xywh=SCENE.boxes(i), scores=[0.05] * 2)) for i in range(9)
    )


def test_order_duplicates_and_useless_boxes_change_nothing_but_the_index():
    clean, messy, random = fmda.Tracker(), fmda.Tracker(), np.random.default_rng(0)
    useless = [(500, 10, 20, 40), (-30, 10, 20, 40), (50, 50, 0, 0), (50, 50, 20, 0), (1e300, 0, 5, 5)]
    for index in range(12):
        true, order = SCENE.boxes(index), random.permutation(11)
        boxes = np.vstack([true, true, true + 0.5, useless])[order]
        scores = np.array([0.9, 0.9, 0.9, 0.9, 0.8, 0.8, 1, 1, 1, 1, 1])[order]
        expected = clean.update(frame(index), Detections(xywh=true, scores=[0.9, 0.9]))
        tracks = messy.update(frame(index), Detections(xywh=boxes, scores=scores))
        assert [track[:5] for track in tracks] == [track[:5] for track in expected]
    np.testing.assert_array_equal(boxes[[track.detection for track in tracks]], true)


def test_detections_correct_the_place_and_size_of_a_target_added_by_hand(method):
    tracker = fmda.Tracker(method)
    tracker.add(frame(0), SCENE.boxes(0)[0] + (-2, 4, 8, -8), 7, label="Ada")
    for index in range(20):
        tracks = tracker.update(frame(index), Detections(xywh=SCENE.boxes(index), labels=["person", "dog"]))
    assert [(track.id, track.label) for track in tracks] == [(7, "Ada"), (8, "dog")]
    assert overlap_ratio(tracks.boxes, SCENE.boxes(19)).min() > 0.8


def test_a_detection_goes_to_the_target_of_its_class():
    still, tracker = frame(0), fmda.Tracker()
    for _ in range(3):
        tracker.update(still, Detections(xywh=[(60, 60, 20, 40), (72, 60, 20, 40)], labels=["cat", "dog"]))
    for label, expected in (("cat", [0, None]), ("dog", [None, 0])):
        tracks = pickle.loads(pickle.dumps(tracker)).update(
            still, Detections(xywh=[(66, 60, 20, 40)], labels=[label])
        )
        assert [track.detection for track in tracks] == expected


@pytest.mark.parametrize("every", [1, 5])
def test_look_alikes_that_cross_keep_their_ids(every):
    scene = crossing(4)
    result = fmda.track(scene, detections={i: detect(scene, i) for i in range(100)}, detect_every=every)
    scores = fmda.evaluate(result, scene.truth())
    assert len(set(result.ids)) == 4 and scores.switches == 0 and scores.success > 0.9


def behind_a_wall(*others):
    walker = Walker(route((0, 5, 30), (30, 70, 30), (70, 70, 30), (100, 135, 30)), SIZE)
    return Scene([walker, *others], (160, 120), 101, walls=[(55, 0, 50, 120)], likeness=0.2)


@pytest.mark.parametrize("every", [1, 5])
def test_a_lost_target_is_revived_under_its_old_id(method, every):
    scene = behind_a_wall()
    frames = run(scene, fmda.Tracker(method), every)
    assert {track.id for tracks in frames for track in tracks} == {1}
    assert [frames[index][0].state for index in (15, 70, 100)] == ["tracked", "lost", "tracked"]
    assert overlap_ratio(frames[100].boxes, scene.boxes(100)) > 0.6


def test_a_stranger_does_not_get_a_lost_target_s_id():
    scene = behind_a_wall(Walker(route((45, 200, 70), (65, 130, 70)), SIZE))
    last = run(scene, fmda.Tracker())[-1]
    assert last.ids.tolist() == [1, 2] and (overlap_ratio(last.boxes, scene.boxes(100)) > 0.6).all()


def test_a_lost_target_can_be_corrected_and_removed_by_hand():
    scene, tracker = behind_a_wall(), fmda.Tracker()
    assert run(scene, tracker, stop=70)[-1][0].state == "lost"
    removed = pickle.loads(pickle.dumps(tracker))
    removed.remove(1)
    assert run(scene, removed, start=70)[-1].ids.tolist() == [2]
    tracker.correct(scene.frame(95), 1, scene.boxes(95)[0])
    (track,) = tracker.update(scene.frame(96))
    assert track.state == "tracked" and overlap_ratio(np.array([track.box]), scene.boxes(96)) > 0.6


@pytest.mark.parametrize("detections", [NOTHING, None], ids=["found nothing", "did not run"])
def test_detected_targets_retire_and_those_added_by_hand_never_do(detections):
    tracker, empty = fmda.Tracker(), Scene([], SCENE.size).frame(0)
    tracker.add(frame(0), SCENE.boxes(0)[0], 5)
    assert run(SCENE, tracker, stop=30)[-1].ids.tolist() == [5, 6]
    for _ in range(300):
        tracks = tracker.update(empty, detections)
    assert tracks.ids.tolist() == [5] and not tracks.present


def test_the_detector_s_silence_counts_only_against_its_own_targets():
    tracker = fmda.Tracker()
    tracker.add(frame(0), SCENE.boxes(0)[0])
    run(SCENE, tracker, stop=10)
    states = [[track.state for track in tracker.update(frame(index), NOTHING)] for index in range(10, 30)]
    assert states[0] == ["tracked", "tracked"] and states[-1] == ["tracked", "lost"]


def test_a_start_box_keeps_its_id_and_replaces_a_detected_target_on_the_same_object():
    starts = [Start(20, 1, fmda.Box(*SCENE.boxes(20)[0]), None)]
    result = fmda.track(SCENE, starts, detections={index: detect(SCENE, index) for index in range(40)})
    assert [result.ids[result.frames == index].tolist() for index in (19, 20, 39)] == [[2, 3], [3, 1], [3, 1]]


def test_at_the_limit_the_surest_detections_start_and_a_hand_comes_first(monkeypatch):
    for module in (roster, fmda.tracker):
        monkeypatch.setattr(module, "MAX_TARGETS", 3)
    tracker = started("joint")
    found = Detections(xywh=[(40, 70, 10, 20), GROUND], scores=[0.8, 0.9])
    tracker.update(frame(0), found)
    by_hand = pickle.loads(pickle.dumps(tracker))
    assert [track.detection for track in tracker.update(frame(0), found)] == [None, None, 1]
    assert by_hand.add(frame(0), (100, 5, 10, 20)) == 3 and len(by_hand._roster) == 3


def test_a_refused_update_keeps_the_candidates_as_they_were():
    tracker = fmda.Tracker()
    run(SCENE, tracker, stop=1)
    before = state_of(tracker)
    with pytest.raises(fmda.InputError, match="4,096 detections; got 4,097"):
        tracker.update(frame(1) / 255, Detections(xywh=[GROUND] * 4097), time=1)
    with pytest.raises(fmda.InputError, match="xyxy="):
        tracker.update(frame(1), [], time=1)
    with pytest.raises(fmda.InputError, match="time"):
        tracker.update(frame(1), detect(SCENE, 1), time=np.nan)
    assert state_of(tracker) == before


def test_cutting_a_clip_short_changes_no_earlier_row():
    scene = behind_a_wall(Walker(steady((150, 70), (-2, 0)), SIZE))
    frames, found = list(scene), {index: detect(scene, index) for index in range(scene.length)}
    for detections in (found, "motion"):
        whole = fmda.track(frames, detections=detections, detect_every=2)
        for length in (8, 41, 92):
            short = fmda.track(frames[:length], detections=detections, detect_every=2)
            for name in ("frames", "ids", "boxes", "scores", "states"):
                np.testing.assert_array_equal(
                    getattr(short, name), getattr(whole, name)[whole.frames < length]
                )
        assert len(short) > 50


def test_saving_on_any_frame_continues_bit_for_bit(method, tmp_path):
    scene = behind_a_wall(Walker(route((45, 200, 70), (65, 130, 70)), SIZE))
    unbroken, carried, seen = fmda.Tracker(method), fmda.Tracker(method), set()
    for index in range(scene.length):
        if index % 6 == 1:
            carried.save(tmp_path / "saved")
            carried = pickle.loads(pickle.dumps(fmda.Tracker.load(tmp_path / "saved")))
            seen |= {(member.confirmed, member.asleep) for member in carried._roster._everyone()}
        assert run(scene, carried, 2, index, index + 1) == run(scene, unbroken, 2, index, index + 1)
    assert state_of(carried) == state_of(unbroken) and seen == {(0, 0), (1, 0), (1, 1)}


@pytest.mark.parametrize(
    "change",
    [{"key": [1, 1]}, {"id": [1, 9]}, {"confirmed": [0, 1]}, {"by_hand": [1, 0]}, {"next_key": -(2**62) - 1}],
    ids=lambda change: next(iter(change)),
)
def test_inconsistent_saved_members_are_refused(change):
    run(SCENE, tracker := fmda.Tracker(), stop=5)
    arrays = tracker.__getstate__() | {f"members.{name}": np.array(value) for name, value in change.items()}
    with pytest.raises(fmda.InputError, match="inconsistent"):
        fmda.Tracker.__new__(fmda.Tracker).__setstate__(arrays)


def test_what_is_kept_stays_flat_over_arrivals_and_departures():
    tracker, sizes, counts = fmda.Tracker(), [], []
    for index, (pixels, found) in enumerate(arrivals(2000)):
        counts.append(len(tracker.update(pixels, found)))
        if index % 50 == 0:
            sizes.append(sum(array.nbytes for array in tracker.__getstate__().values()))
    assert tracker.tracks.ids.max() > 40 and max(counts) <= 6
    assert max(sizes[20:]) < 1.3 * max(sizes[:20])


PLACES, SIDES = st.floats(-60, 200), st.sampled_from([0, 1e-9, 1, 2, 18, 40, 300, 65_536])
RUNS = st.none() | st.lists(st.tuples(PLACES, PLACES, SIDES, SIDES, st.floats(0, 1)), max_size=4)


@settings(max_examples=25)
@given(st.lists(RUNS, max_size=5))
def test_any_detections_give_sound_tracks_and_a_tracker_that_loads(runs):
    tracker = started("joint")
    for index, rows in enumerate(rows for rows in runs for _ in range(3)):
        table = np.array(rows or []).reshape(-1, 5)
        found = None if rows is None else Detections(xywh=table[:, :4], scores=table[:, 4])
        tracks = tracker.update(frame(index), found)
        matched = [track.detection for track in tracks if track.detection is not None]
        assert len(set(matched)) == len(matched) and set(matched) <= set(range(len(table)))
        assert np.isfinite(tracks.boxes).all() and (tracks.boxes[:, 2:] > 0).all()
        assert ((tracks.scores >= 0) & (tracks.scores <= 1)).all() and tracks.ids[:2].tolist() == [1, 2]
    assert state_of(pickle.loads(pickle.dumps(tracker))) == state_of(tracker)
