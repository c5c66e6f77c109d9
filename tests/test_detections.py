"""What `Detections` takes, refuses and gives back."""

import copy
import pickle

import numpy as np
import pytest

import fmda
from fmda import Detections

BOXES = [(10, 20, 30, 40), (5, 6, 7, 8)]


def test_corners_and_sizes_give_the_same_detections():
    found = Detections(xyxy=np.array([(10, 20, 40, 60)], np.uint8), scores=[[0.5]], labels=np.array([2.0]))
    assert (found.xywh.tolist(), found.xyxy.tolist()) == ([[10, 20, 30, 40]], [[10, 20, 40, 60]])
    assert (found.scores.tolist(), found.labels) == ([0.5], ("2",))
    assert Detections(xywh=BOXES[0]).xywh.tolist() == found.xywh.tolist()
    assert Detections(xywh=BOXES).scores.tolist() == [1, 1]


@pytest.mark.parametrize("nothing", [[], (), np.empty((0, 4)), np.empty((0, 6))])
def test_it_may_be_empty(nothing):
    found = Detections(xyxy=nothing, scores=[], labels=[])
    assert (len(found), found.xywh.shape, found.scores.shape) == (0, (0, 4), (0,))


def test_nothing_can_change_it_after_the_checks():
    boxes = np.array(BOXES, float)
    found = Detections(xywh=boxes)
    boxes[:] = np.nan
    for each in (found, pickle.loads(pickle.dumps(found)), copy.deepcopy(found)):
        assert each.xywh.tolist() == list(map(list, BOXES))
        for array in (each.xywh, each.scores):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = np.nan


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "either"),
        ({"xyxy": BOXES, "xywh": BOXES}, "either"),
        ({"xywh": [BOXES[0], (1, np.nan, 3, 4)]}, r"detection 1 .*NaN.*\[1.0, nan, 3.0, 4.0\]"),
        ({"xyxy": [(1, 2, np.inf, 4)]}, "inf"),
        ({"xyxy": [(-1e308, 0, 1e308, 4)]}, "65,536"),
        ({"xyxy": [(50, 60, 10, 20)]}, "negative width or height as xyxy"),
        ({"xywh": np.ones((2, 6))}, r"\(n, 4\).*\(2, 6\)"),
        ({"xywh": np.ones(8)}, r"\(8,\)"),
        ({"xywh": 3}, r"\(n, 4\)"),
        ({"xywh": [(1, 2, 3, 4), (1, 2)]}, "numbers"),
        ({"xywh": "1234"}, "numbers"),
        ({"xywh": np.ones((1, 4)) * 1j}, "numbers"),
        ({"xywh": [(1, 2, 3, 10**400)]}, "numbers"),
        ({"xywh": BOXES, "scores": [1]}, r"\(2,\)"),
        ({"xywh": BOXES, "scores": [1, 87]}, r"\[0, 1\]; got 87"),
        ({"xywh": BOXES, "scores": [np.nan, 1]}, "NaN"),
        ({"xywh": BOXES, "labels": "ab"}, "labels"),
        ({"xywh": BOXES, "labels": {0: "cat", 1: "dog"}}, "labels"),
        ({"xywh": BOXES, "labels": ["cat"]}, "2 names"),
    ],
)
def test_bad_input_is_refused_on_one_line(arguments, words):
    with pytest.raises(fmda.InputError, match=words) as refusal:
        Detections(**arguments)
    assert "\n" not in str(refusal.value)


def test_supervision_goes_in_and_comes_out():
    sv = pytest.importorskip("supervision")
    frame = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
    theirs = sv.Detections(np.array([[10.0, 20, 40, 80]]), confidence=np.array([0.9]), class_id=np.array([7]))
    tracker = fmda.Tracker()
    none = tracker.update(frame, Detections.from_supervision(sv.Detections.empty()))
    assert len(sv.Detections(**none.supervision_fields())) == 0
    for _ in range(2):
        tracks = tracker.update(frame, Detections.from_supervision(theirs))
    back = sv.Detections(**tracks.present.supervision_fields())
    assert (back.tracker_id.tolist(), back.class_id.tolist()) == ([1], [7])
    np.testing.assert_allclose(back.xyxy, theirs.xyxy, atol=2)
    assert (sv.BoxAnnotator().annotate(frame.copy(), back) != frame).any()
    theirs.data["class_name"] = np.array(["cat"])
    assert Detections.from_supervision(theirs).labels == ("cat",)
    with pytest.raises(fmda.InputError, match="from_supervision"):
        tracker.update(frame, theirs)
    with pytest.raises(fmda.InputError, match="supervision"):
        Detections.from_supervision(theirs.xyxy)
