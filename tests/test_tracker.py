"""What `Tracker` promises whichever method it runs."""

import dataclasses
import gc
import itertools
import math
import weakref

import numpy as np
import pytest
from PIL import Image
from runs import SCENE, follow, frame, on_target, run, started, state_of

import fmda
from fmda.clock import Clock
from fmda.image import to_bytes
from fmda.tracker import MAX_TARGETS

BOX = (60, 40, 18, 40)


def grey(pixels):
    return np.rint(pixels.mean(axis=2)).astype(np.uint8)


def thermal(pixels):
    return (7900 + 400 / 255 * grey(pixels)).astype(np.uint16)


def test_reports_every_target_as_plain_values(method):
    tracker = fmda.Tracker(method)
    assert (tracker.frame_index, len(tracker.update(frame(0))), tracker.frame_index) == (-1, 0, 0)
    assert tracker.tracks.boxes.shape == (0, 4)
    tracker.add(frame(0), SCENE.boxes(0)[0], np.int16(7), label="first")
    tracker.add(frame(0), SCENE.boxes(0)[1], 3)
    np.testing.assert_array_equal(tracker.tracks.boxes, SCENE.boxes(0))
    tracks = follow(tracker)[-1]
    assert on_target(tracks, 13) and tracks == tracker.tracks and tracker.frame_index == 13
    assert [(track.id, track.label, track.detection) for track in tracks] == [
        (7, "first", None),
        (3, None, None),
    ]
    assert {type(value) for track in tracks for value in (*track.box, track.score)} == {float}
    assert {type(track.id) for track in tracks} == {int}


def test_automatic_ids_count_from_one_and_never_repeat(method):
    tracker = fmda.Tracker(method)
    assert [tracker.add(frame(0), BOX, id) for id in (None, 5, None, -2, 0)] == [1, 5, 6, -2, 0]
    tracker.remove(6), tracker.remove(5)
    assert [tracker.add(frame(0), BOX, id) for id in (None, 5)] == [7, 5]
    assert tracker.update(frame(0)).ids.tolist() == [1, -2, 0, 7, 5]


@pytest.mark.parametrize("order", ["update first", "update after", "no update"])
def test_the_starting_frame_may_be_updated_on_or_not(method, order):
    tracker = fmda.Tracker(method)
    if order == "update first":
        tracker.update(frame(0))
    for box in SCENE.boxes(0):
        tracker.add(frame(0), box)
    assert on_target(follow(tracker, 0 if order == "update after" else 1)[-1], 13)


def test_correct_moves_a_target_and_remove_drops_it(method):
    tracker = started(method)
    follow(tracker, 1, 5)
    for id, box in enumerate(SCENE.boxes(30), 1):
        tracker.correct(frame(30), id, box)
    np.testing.assert_array_equal(tracker.tracks.boxes, SCENE.boxes(30))
    assert on_target(follow(tracker, 31, 36)[-1], 35)
    tracker.remove(1)
    assert tracker.update(frame(36)).ids.tolist() == [2]


def test_hidden_targets_keep_a_box_and_are_not_called_tracked(method):
    tracker = started(method)
    follow(tracker)
    for tracks in follow(tracker, 14, 18, np.zeros_like):
        assert len(tracks) == 2 and np.isfinite(tracks.boxes).all()
        assert all(track.state != "tracked" for track in tracks)


LAYOUTS = {
    "by columns": np.asfortranarray,
    "negative strides": lambda pixels: pixels[::-1, ::-1].copy()[::-1, ::-1],
    "reversed channels": lambda pixels: pixels[..., ::-1].copy()[..., ::-1],
    "padded rows": lambda pixels: np.pad(pixels, ((0, 0), (0, 3), (0, 0)))[:, :-3],
    "alpha": lambda pixels: np.dstack([pixels, 255 - pixels[..., 0]]),
    "pillow": Image.fromarray,
    "writable": np.array,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_frame_s_layout_changes_nothing(method, layout):
    assert follow(started(method, LAYOUTS[layout]), convert=LAYOUTS[layout]) == run(method)


def test_the_layout_may_change_from_frame_to_frame(method):
    layouts = itertools.cycle(LAYOUTS.values())
    assert follow(started(method), convert=lambda pixels: next(layouts)(pixels)) == run(method)


def test_bgr_gives_what_rgb_does(method):
    def flip(pixels):
        return pixels[..., ::-1]

    assert follow(started(method, flip, channel_order="BGR"), convert=flip) == run(method)


def test_grey_is_the_same_in_any_number_of_channels(method):
    forms = [grey, lambda pixels: grey(pixels)[..., None], lambda pixels: np.dstack([grey(pixels)] * 3)]
    flat, one, three = (follow(started(method, form), convert=form) for form in forms)
    assert flat == one == three


SCALES = {
    "12 bits": lambda pixels: pixels.astype(np.uint16) * 16,
    "thermal counts": thermal,
    "big-endian": lambda pixels: thermal(pixels).astype(">u2"),
    "degrees": lambda pixels: grey(pixels).astype(np.float32) / 10 - 20,
    "unit": lambda pixels: pixels / 255,
    "half precision": lambda pixels: (pixels / 255).astype(np.float16),
    "tiny": lambda pixels: pixels * 1e-12,
    "int64": lambda pixels: pixels.astype(np.int64),
}


@pytest.mark.parametrize("dark_first", [False, True])
@pytest.mark.parametrize("scale", SCALES)
def test_intensities_have_no_assumed_scale(method, scale, dark_first):
    convert, tracker = SCALES[scale], fmda.Tracker(method)
    if dark_first:
        tracker.update(np.zeros_like(convert(frame(0))))
        tracker.update(convert(frame(0) // 100))
    for box in SCENE.boxes(0):
        tracker.add(convert(frame(0)), box)
    assert on_target(follow(tracker, convert=convert)[-1], 13)


def test_dead_pixels_and_a_closed_shutter_do_not_upset_the_scale(method):
    def faulty(pixels):
        values = thermal(pixels).astype(np.float32)
        values[0, :6] = np.nan, np.inf, -np.inf, 0, 65535, 1e30
        return values

    tracker = started(method, faulty)
    follow(tracker, 1, 12, faulty)
    tracker.update(np.zeros((120, 160), np.float32))
    assert on_target(follow(tracker, 13, 20, faulty)[-1], 19)


def test_a_fixed_range_maps_exactly(method):
    def counts(pixels):
        return 1000 + 4 * pixels.astype(np.uint16)

    assert follow(started(method, counts, intensity_range=(1000, 2020)), convert=counts) == run(method)


def test_scaling_a_large_frame_matches_the_formula():
    values = np.random.default_rng(0).normal(100, 100, (301, 400, 3))
    values[::7, ::5] = np.nan, np.inf, -np.inf
    expected = np.rint(np.nan_to_num(2 * (values - 10)).clip(0, 255))
    np.testing.assert_array_equal(to_bytes(values, (10, 137.5)), expected)


def test_a_frame_is_neither_written_nor_kept(method):
    buffer = frame(0).copy()

    def camera(pixels):
        buffer[:] = pixels
        return buffer

    tracker = started(method, camera)
    assert follow(tracker, convert=camera) == run(method)
    np.testing.assert_array_equal(buffer, frame(13))
    for call in (tracker.update, lambda f: tracker.add(f, BOX), lambda f: tracker.correct(f, 1, BOX)):
        pixels = frame(14).copy()
        call(pixels)
        assert pixels.flags.writeable
        reference = weakref.ref(pixels)
        del pixels
        gc.collect(0)
        assert reference() is None


@pytest.mark.parametrize("channel_order", ["rgb", "bgr"])
def test_a_contiguous_frame_reaches_the_method_uncopied(method, channel_order, monkeypatch):
    tracker, seen = fmda.Tracker(method, channel_order=channel_order), []
    monkeypatch.setattr(tracker._method, "update", lambda image, steps: seen.append(image.pixels) or [])
    tracker.update(frame(0)), tracker.update(frame(0)[..., ::-1])
    assert [np.shares_memory(pixels, frame(0)) for pixels in seen] == [True, True]


def test_steady_times_change_nothing(method):
    tracker = started(method)
    rounded = [tracker.update(frame(index), time=round(index / 29.97, 3)) for index in range(1, 14)]
    assert rounded == run(method)


def test_time_carries_targets_over_dropped_frames(method):
    tracker = started(method)
    for index in [*range(1, 15), *range(21, 25)]:
        tracks = tracker.update(frame(index), time=index / 25)
    assert on_target(tracks, 24)


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([0, 1, 2, 5, 6], [1, 1, 1, 3, 1]),
        ([0, 1, 2, 0, 1, 1], [1] * 6),
        ([0, 1, None, 9, 11], [1, 1, 1, 1, 2]),
        ([0, 1, 2, 1e300], [1, 1, 1, 30]),
        ([-1e308, 1e308], [1, 1]),
    ],
)
def test_the_clock_counts_usual_intervals(times, expected):
    clock = Clock()
    for time, wanted in zip(times, expected, strict=True):
        clock, steps = clock.tick(time)
        assert steps == wanted


@pytest.mark.parametrize(
    "box", [(50, 50, 2, 2), (10, 60, 140, 1), (80, 0, 1, 120), (-900, -900, 2000, 2000), (-15, 110, 18, 40)]
)
def test_tiny_thin_huge_and_partly_outside_boxes_work(method, box):
    tracker = fmda.Tracker(method)
    tracker.add(frame(0), box)
    for _ in range(12):
        (track,) = tracker.update(frame(0))
    assert np.isfinite(track.box).all() and min(track.box[2:]) > 0 and 0 <= track.score <= 1


def test_the_widest_frame_works(method):
    tracker, wide = fmda.Tracker(method), np.tile(frame(0), (1, 103, 1))[:, -16_384:]
    box = SCENE.boxes(0)[1] + (16_384 - 160, 0, 0, 0)
    tracker.add(wide, box)
    np.testing.assert_allclose(tracker.update(wide).boxes[0], box, atol=2)


REFUSED = {
    "nan": (ValueError, "nan", lambda t: t.add(frame(5), (1, math.nan, 5, 5))),
    "empty box": (ValueError, "0.0", lambda t: t.add(frame(5), (1, 1, 0, 5))),
    "outside": (ValueError, "160.0", lambda t: t.add(frame(5), (160, 1, 5, 5))),
    "three numbers": (ValueError, r"\(1, 2, 3\)", lambda t: t.correct(frame(5), 1, (1, 2, 3))),
    "repeated id": (ValueError, "id 2", lambda t: t.add(frame(5) / 9, BOX, 2)),
    "text id": (ValueError, "'a'", lambda t: t.add(frame(5), BOX, "a")),
    "huge id": (ValueError, "id must", lambda t: t.add(frame(5), BOX, 10**5000)),
    "label": (ValueError, "label", lambda t: t.add(frame(5), BOX, label=np.zeros((2, 1)))),
    "motion": (ValueError, "-1", lambda t: t.add(frame(5), BOX, motion=(1, 1, 1, -1))),
    "unknown id": (KeyError, "id 9", lambda t: t.remove(9)),
    "true as an id": (KeyError, "True", lambda t: t.remove(True)),
    "correct unknown": (KeyError, "id 9", lambda t: t.correct(frame(5), 9, BOX)),
    "size": (ValueError, r"\(119, 160\)", lambda t: t.update(frame(5)[1:], time=3)),
    "channels first": (ValueError, "channels-first", lambda t: t.update(frame(5).transpose(2, 0, 1))),
    "no frame": (ValueError, "None", lambda t: t.update(None)),
    "path": (ValueError, "a.png", lambda t: t.update("a.png")),
    "ragged": (ValueError, "frame", lambda t: t.update([[1, 2], [3]])),
    "complex": (ValueError, "frame", lambda t: t.update(frame(5) * 1j)),
    "too wide": (ValueError, "16,384", lambda t: t.update(np.broadcast_to(0.0, (16_385, 16_385, 3)))),
    "time": (ValueError, "inf", lambda t: t.update(frame(5) / 9, time=math.inf)),
    "huge time": (ValueError, "time", lambda t: t.update(frame(5), time=10**400)),
    "time span": (ValueError, "time", lambda t: t.update(frame(5), time=np.timedelta64(40, "ns"))),
    "bare detections": (ValueError, "Detections", lambda t: t.update(frame(5), np.array([BOX]))),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refused_call_says_why_and_changes_nothing(method, name):
    built_in, words, call = REFUSED[name]
    tracker = started(method)
    before = state_of(tracker)
    with pytest.raises(built_in, match=words) as refusal:
        call(tracker)
    assert isinstance(refusal.value, fmda.FmdaError) and "\n" not in str(refusal.value)
    assert state_of(tracker) == before


def test_a_refused_first_call_does_not_fix_the_frame_size(method):
    tracker = fmda.Tracker(method)
    with pytest.raises(fmda.InputError):
        tracker.add(frame(0)[:10, :10], BOX)
    assert tracker.add(frame(0), BOX) == 1


def test_the_number_of_targets_is_limited(method, monkeypatch):
    tracker = fmda.Tracker(method)
    monkeypatch.setattr(tracker._method, "add", lambda *_: None)
    for _ in range(MAX_TARGETS):
        tracker.add(frame(0), BOX)
    with pytest.raises(fmda.InputError, match="4,096"):
        tracker.add(frame(0), BOX)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "csrt"},
        {"method": "inmf", "config": fmda.PaperConfig()},
        {"config": {}},
        {"threads": -1},
        {"threads": 1.5},
        {"seed": None},
        {"channel_order": "hsv"},
        *({"intensity_range": bad} for bad in [(5, 5), (0, math.inf), (0, 10**400), "01", 255]),
    ],
    ids=lambda options: list(options)[-1],
)
def test_bad_options_are_refused(options):
    with pytest.raises(fmda.InputError, match=r"got "):
        fmda.Tracker(**options)


def test_configs_are_frozen_and_check_every_setting(method):
    config = fmda.Tracker(method).config
    for field in dataclasses.fields(config):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(config, field.name, field.default)
        for bad in (None, math.nan, 1e300, "?"):
            with pytest.raises(fmda.InputError, match=field.name):
                dataclasses.replace(config, **{field.name: bad})


def test_two_corner_points_are_not_taken_for_a_box():
    with pytest.raises(fmda.InputError, match="four numbers"):
        fmda.Tracker().add(np.zeros((60, 80), np.uint8), [(10, 10), (30, 40)])
