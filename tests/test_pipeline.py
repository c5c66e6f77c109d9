import numpy as np
import pytest
from media import street

import fmda

FIRST, SECOND = (10, 40, 16, 36), (120, 40, 16, 36)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("pipeline") / "street.mp4"
    street(path)
    return path


class Spy(fmda.Tracker):
    """Records what `update` is given."""

    def __init__(self, **options):
        super().__init__(**options)
        self.calls = []

    def update(self, frame, detections=None, *, time=None):
        self.calls.append((np.array(frame), detections, time))
        return super().update(frame, time=time)


def test_track_equals_the_loop_in_the_docs(video):
    tracker, rows = fmda.Tracker(), []
    for index, frame in enumerate(fmda.read_frames(video)):
        tracker.update(frame)
        if index == 0:
            tracker.add(frame, FIRST)
            tracker.add(frame, SECOND)
        rows.append(tracker.tracks.boxes)
    for source, threads in [(video, 1), (str(video), 2), (fmda.read_frames(video), 1)]:
        result = fmda.track(source, [FIRST, SECOND], threads=threads)
        assert np.array_equal(result.boxes, np.concatenate(rows))
    assert tuple(result[2].boxes[0]) == SECOND


def test_a_span_keeps_the_sources_numbers_and_times(video):
    result = fmda.track(video, {7: FIRST}, start=5, stop=8)
    assert (result.frames.tolist(), result.ids.tolist()) == ([5, 6, 7], [7, 7, 7])
    assert result.times == pytest.approx([0.2, 0.24, 0.28])
    assert fmda.track(list(fmda.read_frames(video)), FIRST, start=5, stop=8).frames.tolist() == [5, 6, 7]


def test_targets_from_a_file_start_at_their_own_frames_and_ids_never_collide(video, tmp_path):
    boxes = tmp_path / "boxes.csv"
    boxes.write_text("frame,id,x,y,w,h\n0,,10,40,16,36\n4,1,120,40,16,36\n5,1,99,40,16,36\n90,3,1,1,9,9\n")
    with pytest.warns(UserWarning, match="before frame 90"):
        result = fmda.track(video, boxes)
    assert (result[4].frames[0], result[1].frames[0], tuple(result[1].boxes[0])) == (0, 4, SECOND)
    assert tuple(fmda.track(video, boxes, start=5, stop=6)[1].boxes[0]) == (99, 40, 16, 36)


def test_a_tracker_continues_across_clips(video):
    frames, tracker = list(fmda.read_frames(video)), fmda.Tracker()
    fmda.track(frames[:10], [FIRST], tracker=tracker)
    rest = fmda.track(frames[10:], tracker=tracker)
    assert np.array_equal(rest.boxes, fmda.track(frames, [FIRST]).boxes[10:])


def test_a_bgr_tracker_gets_a_files_frames_as_bgr(video):
    spy = Spy(channel_order="bgr")
    fmda.track(video, tracker=spy, stop=1)
    assert np.array_equal(spy.calls[0][0][..., ::-1], next(fmda.read_frames(video)))


def test_detections_are_none_when_not_due_and_empty_when_nothing_was_found(video, tmp_path):
    (tmp_path / "det.txt").write_text("2,-1,11,41,16,36,0.9,-1,-1,-1\n3,-1,11,41,16,36,0.9,-1,-1,-1\n")
    spy = Spy()
    fmda.track(video, detections=tmp_path / "det.txt", detect_every=2, start=1, stop=5, tracker=spy)
    assert [None if found is None else len(found) for _, found, _ in spy.calls] == [1, None, 0, None]
    seen = []
    fmda.track(video, detections=seen.append, detect_every=8, tracker=Spy())
    assert np.array_equal(seen, list(fmda.read_frames(video))[::8])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "nothing to track"),
        ({"boxes": [(1, 2, 3)]}, "four numbers"),
        ({"boxes": 5}, "boxes must be"),
        ({"boxes": [(500, 2, 3, 4)]}, "outside the 160×120 frame"),
        ({"boxes": [FIRST], "start": 20}, "no frame 20"),
        ({"detections": np.zeros((1, 4))}, "detections must be"),
        ({"detections": print, "detect_every": 0}, "detect_every"),
        ({"tracker": object(), "seed": 1}, "not both"),
    ],
)
def test_bad_arguments_are_refused(video, arguments, message):
    with pytest.raises(fmda.InputError, match=message):
        fmda.track(video, **arguments)
