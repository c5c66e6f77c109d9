"""The joint method's learning and its measures of a box, against their references."""

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given, settings
from hypothesis import strategies as st
from joint_kernels import (
    COVERS,
    FULLEST,
    GRIDS,
    HEIGHT,
    TALLEST,
    USUAL,
    WIDEST,
    WIDEST_MARGINS,
    WIDTH,
    adapt_jobs,
    adapted,
    assert_cells_close,
    blank_models,
    cases,
    compiled_only,
    picture,
    random_models,
    search_jobs,
    searched,
    texture,
)
from reference import adapt, cells

from fmda._jit import model as layout
from fmda._jit.size import SIZE_STEP
from fmda.image import as_image

EVERYTHING = {
    "steps": 1,
    "memory_slot": 2,
    "label": 0.8,
    "size_axes": 2,
    "size_rate": 0.3,
    "colour_rate": 0.2,
}
CORNER = {"x": 3.3, "y": HEIGHT + 2.2}
# A grid, the changes to the search, and the changes to what is then learned.
CASES = {
    "usual": (USUAL, {}, {"x": 102.4, "y": 73.2}),
    "covered, rehearsing": (FULLEST, {}, {"last_cover": 2, "rehearsed": 7}),
    "last slot, two steps": (USUAL, {}, {"memory_slot": layout.MEMORY_SLOTS - 1, "steps": 2}),
    "tallest grid, far corner": (TALLEST, WIDEST_MARGINS, {"x": 143.2, "y": 112.9, "w": 9.7, "h": 80.2}),
    "widest grid, near corner": (WIDEST, WIDEST_MARGINS, {"x": 60.3, "y": 35.1, "w": 88.1, "h": 9.3}),
    "widest margins, off centre": (USUAL, WIDEST_MARGINS, {"x": 113.1, "y": 66.3, "rehearsed": 4}),
    "over the frame's corner": (USUAL, CORNER, CORNER),
    "box smaller than a cell": (USUAL, {}, {"x": 101.9, "y": 74.6, "w": 2.0, "h": 2.0, "colour_rate": 1.0}),
}


def check_training(before, after, job, visible):
    window, label = adapt.remembered(before, job, visible)
    np.testing.assert_allclose(adapt.memory_of(after, job.memory_slot), window, atol=1e-5)
    np.testing.assert_allclose(after.labels[job.memory_slot], label, atol=1e-5)
    others = np.arange(layout.MEMORY_SLOTS) != job.memory_slot
    np.testing.assert_array_equal(after.memory[others], before.memory[others])
    np.testing.assert_array_equal(after.labels[others], before.labels[others])
    slots = [slot for slot in (job.memory_slot, job.rehearsed) if slot >= 0]
    weights = start = cells.tensor_of(before, before.weights)
    for _ in range(job.steps):
        weights = adapt.descended(after, slots, weights, job.learning_rate)
    error = cells.tensor_of(after, after.weights) - weights
    assert np.linalg.norm(error) < 1e-3 * np.linalg.norm(weights - start)


def check_sizes(image, before, after, job, shape):
    for axis in range(job.size_axes):
        change, templates = adapt.size_change(image, before, job, axis)
        assert shape[2 * axis : 2 * axis + 2] == pytest.approx(change, rel=0.02, abs=0.01)
        for learned, template in zip(after.size_templates[2 * axis :], templates, strict=False):
            assert_cells_close(cells.tensor_of(after, learned), template, 1e-5)


def check(image, before, after, job, shape):
    visible = cells.visibility(image, cells.window_of(before), COVERS[job.first_cover : job.last_cover])
    check_training(before, after, job, visible)
    check_sizes(image, before, after, job, shape)
    histograms, likelihoods = adapt.learned_colours(before, job, visible)
    np.testing.assert_allclose(after.histograms, histograms, atol=1e-6)
    np.testing.assert_allclose(after.likelihoods, likelihoods, atol=1e-4)


def ready(image, grids, looks, seed=0):
    """Models that have just searched, with size templates from a slightly different box."""
    models = random_models(*grids, seed=seed)
    jobs = search_jobs(*looks)
    searched(image, models, jobs)
    nearby = [{"x": job.x + 0.4, "y": job.y - 0.3, "size_axes": 2, "size_rate": 1.0} for job in jobs]
    adapted(image, models, adapt_jobs(*nearby))
    return models


def run_and_check(image, grid, look, lesson, seed=0):
    before, jobs = ready(image, [grid], [look], seed), adapt_jobs(EVERYTHING | lesson)
    after = before.copy()
    shapes = adapted(image, after, jobs, COVERS)
    check(image, before[0], after[0], jobs[0], shapes[0])


@pytest.mark.parametrize("case", cases(CASES))
def test_matches_reference(case):
    run_and_check(picture(), *CASES[case])


@compiled_only
@pytest.mark.parametrize(("depth", "channel_order"), [(1, "rgb"), (3, "bgr"), (4, "bgr")])
def test_every_layout_of_frame_matches_reference(depth, channel_order):
    run_and_check(picture(1, depth, channel_order), USUAL, {}, {"x": 101.9, "y": 73.8})


@compiled_only
@settings(max_examples=8)
@given(st.sampled_from(GRIDS), st.integers(0, 2**32))
def test_any_lesson_matches_reference(grid, seed):
    random = np.random.default_rng(seed)
    margins = random.integers((layout.MEMORY_MARGIN_X, layout.MEMORY_MARGIN_Y), layout.WIDEST_MARGIN + 1)
    x, y, cell_w, cell_h = random.uniform((0, 0, 1, 1), (WIDTH, HEIGHT, 7, 7))
    look = {
        "margin_x": margins[0],
        "margin_y": margins[1],
        "x": x,
        "y": y,
        "cell_w": cell_w,
        "cell_h": cell_h,
    }
    box = {"x": x + random.normal(), "y": y + random.normal(), "w": grid[1] * cell_w, "h": grid[0] * cell_h}
    run_and_check(picture(seed), grid, look, box | {"last_cover": seed % 3, "rehearsed": seed % 5}, seed)


@compiled_only
def test_parallel_twin_matches_reference_and_serial_bit_for_bit():
    image = picture()
    before = ready(image, [TALLEST, USUAL, WIDEST], [{}, {}, {}])
    jobs = adapt_jobs(EVERYTHING | {"slot": 2, "x": 101.9}, EVERYTHING | {"slot": 0, "last_cover": 2})
    serial, parallel = before.copy(), before.copy()
    shapes = adapted(image, parallel, jobs, COVERS, threads=2)
    np.testing.assert_array_equal(shapes, adapted(image, serial, jobs, COVERS))
    assert (serial == parallel).all()
    assert parallel[1] == before[1]
    for job, shape in zip(jobs, shapes, strict=True):
        check(image, before[job.slot], parallel[job.slot], job, shape)


@compiled_only
def test_a_job_with_nothing_to_learn_leaves_its_model_alone():
    before = ready(picture(), [USUAL], [{}])
    after = before.copy()
    assert not adapted(picture(), after, adapt_jobs({})).any()
    assert after[0] == before[0]


@compiled_only
@pytest.mark.parametrize("place", [{}, {"x": -900.0, "y": 1e9}])
def test_a_black_frame_teaches_nothing_infinite(place):
    image, models = as_image(np.zeros_like(texture())), blank_models(USUAL)
    models.projection[:, -1] = 0
    searched(image, models, search_jobs(place))
    assert np.isfinite(adapted(image, models, adapt_jobs(EVERYTHING | place))).all()
    assert all(np.isfinite(models[name]).all() for name in layout.LEARNED)


@compiled_only
@settings(max_examples=3)
@given(st.sampled_from(GRIDS), st.integers(0, 2**32))
def test_training_lowers_the_loss(grid, seed):
    image, models = picture(seed), blank_models(grid)
    searched(image, models, search_jobs({}))
    model, losses = models[0], []
    for _ in range(8):
        adapted(image, models, adapt_jobs({"steps": 1}))
        losses.append(adapt.loss(model, [0], cells.tensor_of(model, model.weights)))
    assert (np.diff(losses) < 0).all()
    assert losses[-1] < adapt.loss(model, [0], 0 * cells.tensor_of(model, model.weights))


@compiled_only
def test_a_trained_model_finds_its_target_after_a_shift():
    frame, models, jobs = texture(), blank_models(USUAL), search_jobs({"colour_weight": 0, "prior_weight": 0})
    searched(as_image(frame), models, jobs)
    adapted(as_image(frame), models, adapt_jobs({"steps": 6}))
    peaks = searched(as_image(np.roll(frame, (-7, 11), axis=(0, 1))), models, jobs)[0]
    assert peaks[peaks[:, 0].argmax(), 1:3] == pytest.approx((jobs[0].x + 11, jobs[0].y - 7), abs=0.7)


@compiled_only
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("steps", [-0.5, 0, 0.5])
def test_a_change_of_size_is_measured_in_steps(axis, steps):
    frame, models, jobs = texture(blur=3), blank_models(USUAL), adapt_jobs({"size_axes": 2, "size_rate": 1.0})
    searched(as_image(frame), models, search_jobs({}))
    adapted(as_image(frame), models, jobs)
    shrink = SIZE_STEP ** (-steps * np.array([1 - axis, axis, 0]))
    centre = np.array([jobs[0].y - 0.5, jobs[0].x - 0.5, 0])
    zoomed = scipy.ndimage.affine_transform(frame, np.diag(shrink), centre * (1 - shrink), order=1)
    assert adapted(as_image(zoomed), models, jobs)[0, 2 * axis] == pytest.approx(steps, abs=0.15)


@compiled_only
def test_nothing_is_trained_on_the_narrow_window_of_a_glance():
    image, models = picture(), random_models(USUAL)
    searched(image, models, search_jobs({"glance": 4, "ample_fit": -50}))
    before = models.copy()
    adapted(image, models, adapt_jobs({"steps": 1}))
    assert models[0].margin_y == 4 and models == before
