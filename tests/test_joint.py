"""The default method on generated scenes, checked frame by frame."""

import numpy as np
import pytest

import fmda
from fmda.overlap import overlap_ratio
from fmda.synthetic import Scene, Walker, crossing, crowd, route, steady


def follow(scene, show=lambda index, frame: frame, stride=1, **options):
    """Yield each later frame's index, tracks, IoU with the truth and true visibility."""
    tracker = fmda.Tracker(**options)
    for box in scene.boxes(0):
        tracker.add(show(0, scene.frame(0)), box)
    for index in range(stride, scene.length, stride):
        tracks = tracker.update(show(index, scene.frame(index)))
        yield index, tracks, overlap_ratio(tracks.boxes, scene.boxes(index)), scene.visibility(index)


def assert_kept(scene, grace=4, **options):
    """Whoever has been in plain view for `grace` frames is tracked; nobody is tracked in a wrong place."""
    in_view_for = np.full(len(scene.walkers), grace)
    for index, tracks, overlaps, visible in follow(scene, **options):
        in_view_for = np.where(visible > 0.95, in_view_for + 1, 0)
        for track, overlap, frames in zip(tracks, overlaps, in_view_for, strict=True):
            assert 0 <= track.score <= 1
            if frames > grace:
                assert (track.state, overlap > 0.5) == ("tracked", True), (index, track, overlap)
            if track.state == "tracked":
                assert overlap > 0.3, (index, track)
    assert (in_view_for > grace).all(), "the scene must end with everyone in view"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("likeness", [0.7, 1.0])
def test_look_alikes_that_cross_keep_their_ids(seed, likeness):
    assert_kept(crossing(4, likeness=likeness, seed=seed))


@pytest.mark.parametrize("seed", range(3))
def test_look_alikes_that_stop_together_keep_their_ids(seed):
    first = Walker(route((0, 60, 90), (30, 140, 90), (70, 140, 90), (100, 230, 90)))
    second = Walker(route((0, 230, 94), (30, 148, 94), (70, 148, 94), (100, 60, 94)))
    assert_kept(Scene([first, second], length=100, seed=seed))


@pytest.mark.parametrize("seed", range(3))
def test_look_alikes_that_meet_and_turn_back_keep_their_ids(seed):
    first = Walker(route((0, 60, 90), (35, 145, 90), (70, 60, 90)))
    second = Walker(route((0, 230, 93), (35, 145, 93), (70, 230, 93)))
    assert_kept(Scene([first, second], length=70, seed=seed), grace=8)


@pytest.mark.parametrize("seed", range(3))
def test_a_long_pass_behind_a_wall_is_never_tracked_and_then_resumes(seed):
    scene = Scene([Walker(steady((20, 90), (2, 0)))], (400, 240), 170, walls=[(100, 0, 170, 240)], seed=seed)
    assert_kept(scene, grace=8)
    hidden = [tracks[0].state for _, tracks, _, visible in follow(scene) if visible[0] == 0]
    assert len(hidden) > 60
    assert (hidden[0], hidden[-1], "tracked" in hidden) == ("occluded", "lost", False)


@pytest.mark.parametrize(
    "return_trip",
    [((70, 340, 90), (120, 220, 90)), ((69, 340, 160), (70, -40, 160), (120, 110, 160))],
    ids=["same", "far"],
)
def test_a_target_that_leaves_is_outside_and_resumes_under_its_id(return_trip):
    leaver = Walker(route((0, 240, 90), (35, 340, 90), *return_trip))
    scene = Scene([leaver, Walker(steady((60, 20), (0.5, 0)))], length=130, likeness=0.5)
    assert_kept(scene, grace=15)
    assert {tracks[0].state for index, tracks, *_ in follow(scene) if 35 <= index < 70} == {"outside"}


def test_a_target_that_left_does_not_take_over_one_that_stayed():
    scene = Scene(
        [Walker(steady((260, 90), (3, 0))), Walker(steady((200, 90), (0.3, 0)))], length=120, likeness=1
    )
    for index, (gone, stayed), overlaps, _ in follow(scene):
        assert (stayed.state, overlaps[1] > 0.5) == ("tracked", True), index
        assert index < 25 or gone.state != "tracked", index


@pytest.mark.parametrize(
    "camera",
    [steady((0, 0), (1.2, 0.3)), lambda index: (16 * (index // 7 % 2), 9 * (index // 5 % 2))],
    ids=["pan", "jolts"],
)
def test_targets_are_kept_while_the_camera_moves(camera):
    walkers = [Walker(steady((110, 60), (1.8, 0.2))), Walker(steady((260, 70), (-0.5, 0.2)))]
    assert_kept(Scene(walkers, length=90, camera=camera))


@pytest.mark.parametrize("stride", [1, 4, 12])
def test_frame_rates_from_60_down_to_5_need_no_setting(stride):
    walkers = [Walker(steady((20, 90), (0.9, 0))), Walker(steady((280, 96), (-0.9, 0)))]
    assert_kept(Scene(walkers, length=280), stride=stride)


@pytest.mark.parametrize(
    "show",
    [lambda _, frame: frame[..., 2], lambda _, frame: 7900 + frame.sum(axis=2, dtype=np.uint16) // 2],
    ids=["grey", "thermal"],
)
def test_footage_without_colour_is_tracked(show):
    assert_kept(crossing(2), show=show)


@pytest.mark.parametrize("size", [(48, 112), (14, 32), (40, 56)], ids=["larger", "smaller", "wider"])
def test_the_box_follows_size_and_aspect(size):
    scene = Scene([Walker(route((0, 60, 60, 24, 56), (90, 180, 70, *size)))], length=100)
    assert min(overlaps[0] for _, _, overlaps, _ in follow(scene)) > 0.65


@pytest.mark.parametrize("level", [0, 60, 128, 255])
def test_a_blank_frame_is_never_tracked_and_tracking_resumes(level):
    def show(index, frame):
        return np.full_like(frame, level) if 10 <= index < 16 else frame

    for index, tracks, overlaps, _ in follow(crossing(2, length=100), show):
        if index < 30 and not 16 <= index < 18:
            assert [track.state == "tracked" for track in tracks] == [not 10 <= index < 16] * 2, index
            assert (overlaps > 0.5).all()


@pytest.mark.parametrize("seed", range(1, 4))
def test_nothing_is_tracked_after_a_cut_to_another_scene(seed):
    elsewhere = Scene([], seed=seed, walls=[(150, 40, 60, 120)])
    for index, tracks, *_ in follow(
        crossing(4), lambda index, frame: frame if index < 15 else elsewhere.frame(index)
    ):
        assert [track.state == "tracked" for track in tracks] == [index < 15] * 4, index


def test_two_ids_never_settle_on_one_object():
    scene = Scene([Walker(steady((60, 90), (2, 0)))], length=30)
    tracker = fmda.Tracker()
    tracker.add(scene.frame(0), scene.boxes(0)[0])
    tracker.add(scene.frame(0), scene.boxes(0)[0] + (2, 1, 0, 0))
    for index in range(1, 30):
        assert [track.state for track in tracker.update(scene.frame(index))].count("tracked") == 1


def test_correct_brings_back_a_target_that_jumped():
    scene = Scene([Walker(route((0, 30, 30), (10, 40, 30), (11, 250, 160), (30, 270, 160)))], length=30)
    tracker = fmda.Tracker(config=fmda.JointConfig(search_widely=False))
    tracker.add(scene.frame(0), scene.boxes(0)[0])
    for index in range(1, 30):
        (track,) = tracks = tracker.update(scene.frame(index))
        found = overlap_ratio(tracks.boxes, scene.boxes(index))[0] > 0.6
        assert (track.state == "tracked") == found == (not 11 <= index <= 15), index
        if index == 15:
            tracker.correct(scene.frame(index), track.id, scene.boxes(index)[0])


def test_results_do_not_depend_on_the_thread_count():
    scene = crowd(12, length=40)
    serial, parallel = ([tracks for _, tracks, *_ in follow(scene, threads=threads)] for threads in (1, 2))
    assert serial == parallel
