"""`MotionDetector`, alone and through `track` and the command."""

import pickle

import numpy as np
import pytest

import fmda
from fmda.cli import main
from fmda.io.video_writer import VideoWriter
from fmda.motion_detector import MOST_DETECTIONS, MOST_SAMPLES
from fmda.overlap import overlap_ratio
from fmda.synthetic import Scene, Walker, route, steady

SCENE = Scene([Walker(steady((10, 20), (3, 0))), Walker(steady((280, 150), (-3, 0)))], length=50)
FRAMES = list(SCENE)


def last_of(frames):
    detector = fmda.MotionDetector()
    return [detector(frame) for frame in frames][-1]


def finds(detections, boxes):
    found = detections.xywh[np.argsort(detections.xywh[:, 1])]
    return len(found) == len(boxes) and (overlap_ratio(found, boxes) > 0.5).all()


def with_dead_pixels(frame):
    frame = frame / 255
    frame[0, 0], frame[2, 4], frame[4, 8] = np.nan, np.inf, 1e300
    return frame


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        lambda frame: frame[..., ::-1],
        lambda frame: frame[..., 0],
        lambda frame: np.dstack([frame, frame[..., 0]]),
        lambda frame: 7900 + frame[..., :1].astype(np.uint16),
        with_dead_pixels,
    ],
    ids=["rgb", "bgr", "grey", "rgba", "thermal", "float"],
)
def test_finds_the_walkers_and_not_where_they_began(convert):
    assert finds(last_of(map(convert, FRAMES[:20])), SCENE.boxes(19))


def test_a_still_picture_gives_nothing_despite_noise_exposure_and_a_cut():
    detector, scenes = fmda.MotionDetector(), [Scene([], noise=noise, seed=noise) for noise in (3, 25)]
    frames = [scenes[0].frame(index) + np.uint8(40 * (index > 5)) for index in range(10)]
    frames += [np.zeros_like(frames[0]), *(255 - scenes[1].frame(index) for index in range(10))]
    assert [len(detector(frame)) for frame in frames] == [0] * len(frames)


def test_one_that_stops_is_found_for_a_while_and_then_becomes_background():
    scene = Scene([Walker(route((0, -130, 30), (40, 60, 30)))], (128, 96))
    detector = fmda.MotionDetector()
    counts = [len(detector(scene.frame(index))) for index in range(250)]
    assert counts[40:65] == [1] * 25 and counts[-1] == 0


def test_its_work_is_bounded():
    detector, frame = fmda.MotionDetector(), np.zeros((2160, 3840), np.uint8)
    for _ in range(3):
        detector(frame)
    y, x = np.ogrid[:2160, :3840]
    frame[(y % 144 < 84) & (x % 120 < 72)] = 255
    assert len(detector(frame)) == MOST_DETECTIONS and len(detector._samples) <= MOST_SAMPLES


@pytest.mark.parametrize("shape", [(1, 1), (1, 9000), (5, 2, 3)])
def test_tiny_and_thin_frames_work(shape):
    assert len(last_of(np.random.default_rng(0).random((4, *shape)))) == 0


def test_a_refused_frame_changes_nothing_and_a_pickled_detector_continues():
    detector = fmda.MotionDetector()
    for frame in FRAMES[:19]:
        detector(frame)
    for bad in (FRAMES[0][1:], None):
        with pytest.raises(fmda.InputError, match="frame"):
            detector(bad)
    assert repr(pickle.loads(pickle.dumps(detector))(FRAMES[19])) == repr(last_of(FRAMES[:20]))


def test_track_and_the_command_need_no_box(tmp_path):
    video, output = tmp_path / "clip.mp4", tmp_path / "tracks.csv"
    with VideoWriter(video) as writer:
        for frame in FRAMES:
            writer.write(frame)
    assert main(["track", str(video), "--detections", "motion", "-o", str(output)]) == 0
    for result in (fmda.read_tracks(output), fmda.track(FRAMES, detections="motion", detect_every=3)):
        scores = fmda.evaluate(result, SCENE.truth())
        assert set(result.ids) == {1, 2} and scores.success > 0.6 and scores.switches == 0
