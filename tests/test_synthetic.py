import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fmda
from fmda.synthetic import Scene, Walker, crossing, crowd, route, steady


def test_frames_depend_only_on_the_seed_and_the_index():
    frames = list(crossing(length=6, seed=3))
    assert len(frames) == 6 and frames[0].shape == (240, 320, 3) and frames[0].dtype == np.uint8
    assert np.array_equal(crossing(length=6, seed=3).frame(4), frames[4])
    assert not np.array_equal(crossing(length=6, seed=4).frame(4), frames[4])


def test_the_truth_is_the_tight_box_around_what_is_drawn():
    scene = Scene([Walker(route((0, 20, 30, 24, 56), (10, 100, 60, 48, 112)))], noise=0)
    for index in (0, 5, 10):
        rows, columns = np.nonzero((scene.frame(index) != Scene([], noise=0).frame(index)).any(axis=2))
        drawn = (columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)
        assert drawn == pytest.approx(scene.boxes(index)[0], abs=1)


def test_depth_walls_and_edges_decide_the_state():
    def states(*walkers, **options):
        return [track.state for track in Scene(walkers, **options).tracks(0)]

    near, far = steady((50, 52)), steady((50, 50))
    assert states(Walker(near), Walker(far)) == ["tracked", "occluded"]
    assert states(Walker(near, depth=1), Walker(far)) == ["occluded", "tracked"]
    assert states(Walker(near), Walker(steady((-30, 0))), walls=[(40, 0, 60, 240)]) == ["occluded", "outside"]


def test_a_pan_moves_ground_walls_and_walkers_together():
    scene = Scene(
        [Walker(steady((99, 50)))], walls=[(200, 0, 30, 90)], camera=steady((-2, 0), (3, 0)), noise=0
    )
    assert np.array_equal(scene.frame(0)[:, 3:], scene.frame(1)[:, :-3])
    assert scene.boxes(1)[0, 0] == scene.boxes(0)[0, 0] - 3


def test_walkers_with_one_look_are_identical():
    first, same, other = (Scene([Walker(steady((9, 9)), look=look)]).frame(0) for look in (5, 5, 6))
    assert np.array_equal(first, same) and not np.array_equal(first, other)


def test_crossing_walkers_change_sides_and_overlap():
    scene = crossing(2)
    assert scene.boxes(0)[0, 0] < scene.boxes(0)[1, 0] and scene.boxes(99)[0, 0] > scene.boxes(99)[1, 0]
    truth = scene.truth()
    assert len(truth) == 200 and truth.scores.min() < 0.8


@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 40), st.integers(2, 60), st.integers(0, 10**6))
def test_an_endless_crowd_stays_in_view(count, side, index):
    scene = crowd(count, (160, 120), None, box=(side, side))
    boxes = scene.boxes(index)
    assert (boxes[:, :2] >= 0).all() and (boxes[:, :2] + boxes[:, 2:] <= (160, 120)).all()
    assert len(list(itertools.islice(scene, 3))) == 3
    with pytest.raises(fmda.InputError, match="endless"):
        scene.truth()
