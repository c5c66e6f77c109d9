import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fmda
from fmda import Box, State, Track
from fmda.draw import colour_of

BLACK = np.zeros((120, 160, 3), np.uint8)


def target(box=(40, 40, 60, 50), state=State.TRACKED, id=1, label=None):
    return Track(id, Box(*box), 1.0, state, label)


def test_the_box_is_drawn_on_its_own_edge_of_a_copy():
    picture = fmda.draw_tracks(BLACK, [target()])
    outline = np.zeros((120, 160), bool)
    outline[40:90, 40:100] = True
    outline[41:89, 41:99] = False
    assert np.array_equal((picture == colour_of(1)).all(axis=2)[40:], outline[40:])
    assert picture[25:40, 40:50].any() and not BLACK.any()


def test_each_state_has_its_own_look():
    inked = [fmda.draw_tracks(BLACK, [target(state=state)])[89].any(axis=1).sum() for state in State]
    assert inked[0] > inked[1] > inked[2] > inked[3] == 0


def test_colours_differ_by_id_and_follow_the_channel_order():
    colours = np.array([colour_of(id) for id in range(1, 13)])
    assert np.sort(np.abs(colours[:, None] - colours).sum(axis=2))[:, 1].min() > 40
    bgr = fmda.draw_tracks(BLACK, [target()], channel_order="bgr")
    assert np.array_equal(bgr[..., ::-1], fmda.draw_tracks(BLACK, [target()]))


def test_a_trail_is_short_and_does_not_span_a_loss():
    overlay = fmda.Overlay(trail=4)
    for x in range(0, 100, 10):
        picture = overlay.draw(BLACK, [target((x, 40, 4, 50))])
    assert np.flatnonzero(picture[90].any(axis=1))[[0, -1]] == pytest.approx([52, 92], abs=1)
    overlay.draw(BLACK, [target(state=State.LOST)])
    assert not overlay.draw(BLACK, [target((0, 40, 4, 50))])[90, 4:70].any()


def test_thermal_counts_are_stretched_to_be_visible():
    picture = fmda.draw_tracks(np.linspace(7900, 8300, 1200).reshape(30, 40).astype(np.uint16), [])
    assert picture.shape == (30, 40, 3) and picture.min() < 40 and picture.max() > 215


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.tuples(st.integers(1, 700), st.integers(1, 700), st.sampled_from([1, 3, 4])),
    st.lists(st.tuples(*[st.floats(-900, 900)] * 2, *[st.floats(0.01, 2000)] * 2), max_size=3),
    st.sampled_from(State),
    st.none() | st.text(),
)
def test_any_box_and_label_fit_any_frame(shape, boxes, state, label):
    frame, overlay = np.zeros(shape, np.uint8, order="F"), fmda.Overlay()
    for turn in (boxes, boxes[::-1]):
        picture = overlay.draw(frame, [target(box, state, id - 1, label) for id, box in enumerate(turn)])
        assert picture.shape == (*shape[:2], 3) and not frame.any()
