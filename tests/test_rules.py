"""The kernels of the joint method's rules against their references, on random crowds."""

import copy

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from reference import rules as reference

from fmda import JointConfig
from fmda._jit import model as layout
from fmda._jit.policy import kernel
from fmda._jit.rules import frame as rules
from fmda._jit.rules.decision import MOST_COVERS
from fmda._jit.rules.records import QUESTION, REPORT, SETTINGS, TARGET
from fmda._jit.rules.sweep import rising_order
from fmda._jit.rules.target import LARGEST_SIDE
from fmda.tracks import MAX_BOX_SIDE

HEIGHT, WIDTH = 360, 480
seeds, counts = st.integers(0, 2**32), st.integers(1, 14)


def fill(table, random, **ranges):
    for name, (low, high) in ranges.items():
        table[name] = random.uniform(low, high, table.shape)
    return table


def random_peaks(random, centres, shape):
    peaks = np.zeros(shape, layout.PEAK)
    fill(
        peaks, random, fit=(0.2, 1.3), response=(-9, 9), colour=(0, 1), first_response=(0, 1), relief=(0, 0.3)
    )
    peaks["score"] = np.where(
        random.random(shape) < 0.4, layout.NO_PEAK, peaks["fit"] - random.random(shape) / 2
    )
    peaks["visible"] = np.minimum(random.uniform(0.2, 2, shape), 1)
    for name in "xy":
        peaks[name] = (centres[name] + (random.normal(size=shape) * random.choice([3, 3, 70], shape)).T).T
    return peaks


def crowd(random, count, room=1.0):
    """Targets in every condition, many of which overlap, and settings near the defaults."""
    targets = np.zeros(count, TARGET)
    fill(
        targets, random, w=(3, 90), h=(3, 120), given_aspect=(0.3, 2), growth=(-0.1, 0.1), best_view=(0.5, 1)
    )
    fill(targets, random, acceleration=(0, 0.1), size_freedom=(0, 1), security=(0, 1), recent_fit=(0, 1))
    fill(
        targets,
        random,
        usual_response=(0.25, 1),
        usual_colour=(0.02, 1),
        last_x=(0, WIDTH),
        last_y=(0, HEIGHT),
    )
    fill(targets, random, last_speed_x=(-4, 4), last_speed_y=(-4, 4), suspect=(0, 1.2), cover_count=(0, 3))
    fill(targets, random, id=(-50, 50), slot=(0, 99), columns=(layout.SHORTEST_SIDE, layout.LONGEST_SIDE))
    targets["rows"] = np.round(layout.GRID_CELLS / targets["columns"])
    targets["missed"] = random.integers(0, random.choice([1, 1, 20, 200], count))
    targets["lessons"] = random.integers(0, random.choice([2, 40], count))
    targets["stored"] = random.choice([1, 9, layout.PASSING_SLOT], count)
    mover = fill(targets["mover"], random, x=(-60 * room, 240 * room), y=(150, 150 + 270 * room))
    fill(mover, random, **dict.fromkeys(("speed_x", "speed_y", "heading_x", "heading_y"), (-5, 5)))
    fill(mover, random, sightings=(0, 12), covariance=(0, 1), speed_variance=(1, 9), jitter=(0, 2))
    fill(mover, random, surprise_x=(0, 30), surprise_y=(0, 30))
    mover["position_variance"] = 10 ** random.uniform(0, 4.5, count)
    targets["peak"] = random_peaks(random, mover, (count,))
    for target in targets:
        reference.resize(target)
    config = JointConfig(depth_order=random.random() < 0.9, search_widely=random.random() < 0.9)
    return targets, np.array([tuple(getattr(config, name) for name in SETTINGS.names)], SETTINGS)


def assert_close(actual, expected, where):
    for name in actual.dtype.names or ():
        assert_close(actual[name], expected[name], f"{where}.{name}")
    if not actual.dtype.names:
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-9, err_msg=where)


def check(name, *arguments):
    """Run a kernel and its reference on the same arguments, and compare all that they leave."""
    copies = copy.deepcopy(arguments)
    result = getattr(rules, name)(*arguments)
    assert result == getattr(reference, name)(*copies)
    for place, (actual, expected) in enumerate(zip(arguments, copies, strict=True)):
        if isinstance(actual, np.ndarray):
            # Beyond those that are asked, questions are scratch.
            used = result if actual.dtype == QUESTION else None
            assert_close(actual[:used], expected[:used], f"argument {place}")


@settings(max_examples=30)
@given(seeds, counts, st.sampled_from([1.0, 0.5, 3.0]), st.sampled_from([0j, 7 - 4j]), st.booleans())
def test_planned_searches_match_reference(seed, count, steps, jolt, cut):
    outputs = np.zeros(count, layout.SEARCH_JOB), np.zeros((count * MOST_COVERS, 4))
    check(
        "plan_searches", *crowd(np.random.default_rng(seed), count), steps, jolt, cut, HEIGHT, WIDTH, *outputs
    )


def test_covers_in_a_heap_of_equal_boxes_match_reference_and_are_capped():
    count = MOST_COVERS + 4
    targets, config = crowd(np.random.default_rng(0), 1)
    targets["missed"], config["depth_order"] = 0, 1
    targets, outputs = (
        targets.repeat(count),
        (np.zeros(count, layout.SEARCH_JOB), np.zeros((count * MOST_COVERS, 4))),
    )
    check("plan_searches", targets, config, 1.0, 0j, False, HEIGHT, WIDTH, *outputs)
    assert targets["cover_count"].tolist() == [min(ahead, MOST_COVERS) for ahead in reversed(range(count))]


@settings(max_examples=30)
@given(seeds, counts)
def test_sifted_peaks_match_reference(seed, count):
    random = np.random.default_rng(seed)
    targets, config = crowd(random, count)
    peaks = random_peaks(random, targets["mover"], (count, layout.PEAKS))
    check("sift_peaks", targets, config, peaks, np.zeros(peaks.size, QUESTION))


@settings(max_examples=40)
@given(seeds, counts, st.sampled_from([0.15, 1.0]))
def test_decisions_match_reference(seed, count, room):
    random = np.random.default_rng(seed)
    targets, config = crowd(random, count, room)
    # Of equal size, since a small box inside several large ones overlaps some of them equally.
    targets["w"], targets["h"] = random.uniform(20, 60, 2)
    peaks = random_peaks(random, targets["mover"], (count, layout.PEAKS))
    check("decide", targets, config, peaks, random.random((count, 2)), np.zeros(count, layout.ADAPT_JOB))


@settings(max_examples=30)
@given(seeds, counts)
def test_sizes_and_reports_match_reference_and_apply_once(seed, count):
    random = np.random.default_rng(seed)
    targets, config = crowd(random, count)
    fill(targets, random, found=(0, 2), measured=(0, 2))
    shapes = fill(np.zeros(count, layout.SHAPE), random, long_stretch=(-2, 2), short_stretch=(-2, 2))
    fill(shapes, random, long_match=(0, 0.5), short_match=(0, 0.5))
    first, second = np.zeros((2, count), REPORT)
    check("conclude", targets, config, shapes, HEIGHT, WIDTH, first)
    rules.conclude(targets, config, shapes, HEIGHT, WIDTH, second)
    assert first.tolist() == second.tolist()


@settings(max_examples=30)
@given(seeds, st.sampled_from([0.01, 30.0, 1e6]), st.booleans(), st.booleans())
def test_placing_and_teaching_match_reference(seed, side, detected, is_new):
    random = np.random.default_rng(seed)
    targets, config = crowd(random, 3)
    fill(targets, random, found=(0, 2))
    x, y = (np.add(targets["mover"][["x", "y"]][1].tolist(), random.normal(0, 20, 2)) - side / 2).tolist()
    check("place_target", targets, 1, x, y, side, 1.2 * side, detected)
    jobs = np.ones(1, layout.SEARCH_JOB), np.ones(1, layout.ADAPT_JOB)
    check("plan_first_lesson", targets, config, 1, is_new, random.random(), *jobs)


@kernel
def order_of(table):
    return rising_order(table)


@settings(max_examples=30)
@given(seeds, st.integers(0, 300))
@example(0, 2)
@example(0, 3)
def test_the_order_matches_a_stable_sort(seed, count):
    table = np.random.default_rng(seed).integers(0, 20, (count, 2)).astype(float)
    assert order_of(table).tolist() == np.argsort(table[:, 0], kind="stable").tolist()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e300])
def test_no_state_of_the_filter_gives_a_window_that_does_not_fit_its_model(value):
    targets, config = crowd(np.random.default_rng(0), 9)
    for row, name in enumerate(("x", "speed_y", "position_variance", "covariance", "jitter", "surprise_x")):
        targets["mover"][name][row] = value
    jobs = np.zeros(9, layout.SEARCH_JOB)
    rules.plan_searches(targets, config, 1.0, 0j, False, HEIGHT, WIDTH, jobs, np.zeros((9 * MOST_COVERS, 4)))
    for name, least in (("margin_x", layout.MEMORY_MARGIN_X), ("margin_y", layout.MEMORY_MARGIN_Y)):
        assert least <= jobs[name].min() <= jobs[name].max() <= layout.WIDEST_MARGIN


def test_the_rules_allow_every_box_that_the_tracker_does():
    assert LARGEST_SIDE == MAX_BOX_SIDE
