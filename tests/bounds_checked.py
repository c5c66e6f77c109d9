"""Random use and abuse of a tracker. `test_modes` runs this file under NUMBA_BOUNDSCHECK=1."""

import copy
import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from runs import SCENE, follow, frame, started, state_of
from test_simd import LANES, copy_lanes, gather

import fmda
from fmda._jit.warp import crop_patches
from fmda.image import as_image
from fmda.methods import method_class

SIZES = [(120, 160), (120, 160), (37, 53), (1, 1), (2, 3), (1, 160), (120, 1), (5, 17)]
FORMS = [
    np.asarray,
    np.asfortranarray,
    np.zeros_like,
    lambda pixels: pixels[::-1, ::-1, ::-1],
    lambda pixels: pixels[..., 0],
    lambda pixels: pixels[..., :1],
    lambda pixels: pixels[..., [0, 1, 2, 0]],
    lambda pixels: np.broadcast_to(pixels[:1, :1], pixels.shape),
    lambda pixels: pixels.astype(">u2") * 257,
    lambda pixels: pixels > 128,
    lambda pixels: pixels * 1e300,
    lambda pixels: pixels * 1e-320,
    lambda pixels: np.where(pixels > 130, np.float32(np.nan), pixels),
    lambda pixels: np.where(pixels > 130, np.inf, -np.inf),
]
BAD_FORMS = [
    lambda pixels: None,
    lambda pixels: pixels[:0],
    lambda pixels: pixels[None],
    lambda pixels: pixels[..., :2],
    lambda pixels: pixels.astype(object),
    lambda pixels: np.concatenate([pixels, pixels]),
]
ODD_NUMBERS = st.sampled_from([math.nan, math.inf, -math.inf, 0, -1, 5e-324, 1e-9, 16_384, 65_536, 1e300])

frames = st.tuples(st.integers(0, 39), st.sampled_from(FORMS * 2 + BAD_FORMS))
sides = st.floats(0.5, 60) | st.sampled_from([1e-6, 1, 2, 700, 65_536])
# The point at a share of the frame lies at a share of the box, so that most boxes touch the frame.
placements = st.tuples(sides, sides, *[st.floats(0, 1)] * 4)
ids = st.integers(0, 4) | st.sampled_from([1, 2, -(2**62), 2**62, 2**63, 1.5, "a"])
motions = st.none() | st.tuples(*[st.sampled_from([0, 1e-300, 0.5, 8, 16_384])] * 4) | st.tuples(ODD_NUMBERS)
times = st.none() | st.floats(0, 3) | ODD_NUMBERS


def values_of(default, limits):
    """Values of one setting: its least, some near its default, and its greatest where that is quick."""
    if isinstance(default, tuple):
        return st.tuples(*(values_of(item, limits) for item in default))
    if isinstance(default, bool | str):
        return st.sampled_from(limits["choices"] or [False, True])
    if isinstance(default, int):
        low, high = int(limits["low"]), int(min(limits["high"], max(2 * default, 16)))
        return st.sampled_from([low, high]) | st.integers(low, high)
    return st.sampled_from([limits["low"], limits["high"]]) | st.floats(limits["low"], limits["high"])


def quick_config(method):
    """Checked kernels do not vectorise, and more particles reach no other code."""
    return method_class(method).config_class(**({"particles": 10} if method == "paper" else {}))


@st.composite
def configs(draw, method):
    config = quick_config(method)
    for field in draw(st.lists(st.sampled_from(dataclasses.fields(config)), max_size=6)):
        try:
            config = dataclasses.replace(
                config, **{field.name: draw(values_of(field.default, field.metadata))}
            )
        except fmda.InputError:
            continue
    return config


def check_tracks(tracks):
    assert np.isfinite(tracks.boxes).all() and (tracks.boxes[:, 2:] > 0).all()
    assert ((tracks.scores >= 0) & (tracks.scores <= 1)).all()


class Life(RuleBasedStateMachine):
    """`tracker` gets every call. `spared` gets only those that were accepted, and is never reloaded."""

    def __init__(self, method):
        super().__init__()
        self.method = method

    @initialize(data=st.data(), size=st.sampled_from(SIZES), placement=placements, fixed=st.booleans())
    def start(self, data, size, placement, fixed):
        options = {"config": data.draw(configs(self.method)), "intensity_range": (3, 200) if fixed else None}
        self.size = size
        self.tracker, self.spared = (fmda.Tracker(self.method, **options) for _ in range(2))
        self.add((0, np.asarray), placement, None, None)

    def pixels(self, drawn):
        index, form = drawn
        return form(frame(index)[: self.size[0], : self.size[1]])

    def box(self, placement):
        w, h, across, down, inner_x, inner_y = placement
        return [across * self.size[1] - inner_x * w, down * self.size[0] - inner_y * h, w, h]

    def call(self, name, *arguments, **options):
        try:
            result = getattr(self.tracker, name)(*arguments, **options)
        except fmda.FmdaError as error:
            assert "\n" not in str(error)
        else:
            assert result == getattr(self.spared, name)(*arguments, **options)

    @rule(drawn=frames, placement=placements, id=st.none() | ids, motion=motions)
    def add(self, drawn, placement, id, motion):
        self.call("add", self.pixels(drawn), self.box(placement), id, motion=motion)

    @rule(drawn=frames, placement=placements, place=st.integers(0, 3), number=ODD_NUMBERS)
    def add_an_odd_box(self, drawn, placement, place, number):
        box = self.box(placement)
        box[place] = number
        self.call("add", self.pixels(drawn), box)

    @rule(drawn=frames, time=times)
    def update(self, drawn, time):
        self.call("update", self.pixels(drawn), time=time)

    @rule(drawn=frames, found=st.lists(placements, max_size=3), runs=st.integers(1, 4))
    def update_with_detections(self, drawn, found, runs):
        detections = fmda.Detections(xywh=[self.box(placement) for placement in found])
        for _ in range(runs):
            self.call("update", self.pixels(drawn), detections)

    @rule(first=st.integers(0, 27))
    def update_until_it_relearns(self, first):
        for index in range(first, first + 12):
            self.call("update", self.pixels((index, np.asarray)), time=index / 25)

    @rule(drawn=frames, id=ids, placement=placements)
    def correct(self, drawn, id, placement):
        self.call("correct", self.pixels(drawn), id, self.box(placement))

    @rule(id=ids)
    def remove(self, id):
        self.call("remove", id)

    @rule()
    def reload(self):
        self.tracker = copy.deepcopy(self.tracker)

    @invariant()
    def is_sound_and_unmarked_by_refusals(self):
        check_tracks(self.tracker.tracks)
        ours, theirs = state_of(self.tracker), state_of(self.spared)
        assert [name for name in ours | theirs if ours.get(name) != theirs.get(name)] == []


def test_any_sequence_of_calls(method):
    run_state_machine_as_test(
        lambda: Life(method), settings=settings(max_examples=40, stateful_step_count=12)
    )


def test_a_tampered_save_is_refused_or_safe_to_run(method):
    tracker = started(method, config=quick_config(method))
    follow(tracker)
    arrays = tracker.__getstate__()
    numbers = st.sampled_from([0, 1, -1, 2, 7, 100, 1e4, -1e4, 1e-30, 1e9, 1e18, -1e18, 1e29])

    @settings(max_examples=300)
    @given(
        st.sampled_from(sorted(arrays)), numbers, st.sampled_from(["all", "first", "last", "fewer", "more"])
    )
    def tamper(name, number, how):
        array = arrays[name].copy()
        if how in ("fewer", "more") and array.ndim:
            array = array[:-1] if how == "fewer" else np.concatenate([array, array[:1]])
        else:
            where = {"first": slice(1), "last": slice(-1, None)}.get(how, slice(None))
            with np.errstate(invalid="ignore"):
                array.reshape(-1)[where] = np.array(number).astype(array.dtype)
        loaded = fmda.Tracker.__new__(fmda.Tracker)
        try:
            loaded.__setstate__(arrays | {name: array})
            results = follow(loaded, 14, 16)
            loaded.correct(frame(15), loaded.tracks[0].id, SCENE.boxes(15)[0])
        except fmda.FmdaError:
            return
        for tracks in (*results, loaded.update(frame(16))):
            check_tracks(tracks)

    tamper()


def test_the_checks_are_on():
    lanes, offsets = np.zeros(LANES, np.float32), np.zeros(LANES + 1, np.int32)
    for start, at in [(1, 0), (0, 1), (-1, 0)]:
        with pytest.raises(IndexError):
            copy_lanes(lanes, start, lanes, at)
    with pytest.raises(IndexError):
        gather(
            np.zeros((1, 2, 3), np.uint8), 3, offsets, offsets, (0, 1, 2), np.zeros((3, LANES), np.float32)
        )
    with pytest.raises(IndexError):
        crop_patches(*as_image(frame(0)), np.ones((1, 3)), np.zeros((1, 2, 2, 3), np.float32))
