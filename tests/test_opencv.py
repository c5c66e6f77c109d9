"""The stand-in for OpenCV's trackers."""

import pickle

import numpy as np
import pytest
from runs import SCENE, frame

import fmda


def bgr(index):
    return np.ascontiguousarray(frame(index)[..., ::-1])


def test_it_gives_the_tracker_s_boxes_as_python_integers(method):
    ours, plain = fmda.opencv.Tracker(method), fmda.Tracker(method)
    assert ours.init(bgr(0), SCENE.boxes(0)[0]) is None
    plain.add(frame(0), SCENE.boxes(0)[0])
    for index in range(1, 14):
        ok, box = ours.update(bgr(index))
        assert ok is True and type(box) is tuple and {type(value) for value in box} == {int}
        np.testing.assert_allclose(box, plain.update(frame(index))[0].box, atol=0.5)


def test_ok_means_tracked(method):
    tracker = fmda.opencv.Tracker(method)
    tracker.init(bgr(0), SCENE.boxes(0)[0])
    ok, box = tracker.update(np.zeros_like(bgr(1)))
    assert ok is False and min(box[2:]) >= 1
    assert tracker.update(bgr(2))[0]


def test_init_starts_afresh_unless_it_is_refused(method):
    used, new = fmda.opencv.Tracker(method), fmda.opencv.Tracker(method)
    used.init(bgr(0)[:60], SCENE.boxes(0)[0])
    used.update(bgr(1)[:60])
    used.init(bgr(0), SCENE.boxes(0)[1]), new.init(bgr(0), SCENE.boxes(0)[1])
    with pytest.raises(ValueError, match="empty"):
        used.init(bgr(0), (0, 0, 0, 0))  # What a cancelled cv2.selectROI returns.
    assert pickle.loads(pickle.dumps(used)).update(bgr(1)) == new.update(bgr(1))


def test_update_before_init_is_refused(method):
    with pytest.raises(fmda.InputError, match="init"):
        fmda.opencv.Tracker(method).update(bgr(0))
