"""The joint method's search, stage by stage against its references."""

import numpy as np
import pytest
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
    assert_cells_close,
    cases,
    compiled_only,
    picture,
    random_models,
    search_jobs,
    searched,
    texture,
)
from reference import cells, search

from fmda._jit import model as layout
from fmda._jit.cells import CHANNELS
from fmda._jit.model import NO_PEAK, PEAK
from fmda.image import as_image

FIT, VISIBLE = PEAK.names.index("fit"), PEAK.names.index("visible")
ROUNDING = 1e-4
CASES = {
    "covered": (FULLEST, {"last_cover": 2}),
    "usual": (USUAL, {}),
    "second cover only": (USUAL, {"first_cover": 1, "last_cover": 2}),
    "tallest grid, widest margins": (TALLEST, WIDEST_MARGINS),
    "widest grid, widest margins": (WIDEST, WIDEST_MARGINS | {"last_cover": 1}),
    "over the top left corner": (USUAL, {"x": 3.3, "y": -2.2}),
    "over the bottom right corner": (WIDEST, {"x": WIDTH - 1.3, "y": HEIGHT + 4.4}),
    "cells smaller than pixels": (USUAL, {"cell_w": 0.83, "cell_h": 0.57}),
    "larger than the frame": (USUAL, {"cell_w": 14.27, "cell_h": 9.13}),
}


def check_window(image, model, job):
    rows, columns = model.rows + 2 * job.margin_y, model.columns + 2 * job.margin_x
    grid = cells.Grid(job.x, job.y, job.cell_w, job.cell_h, rows, columns)
    assert cells.window_of(model) == pytest.approx(grid)
    patch = cells.samples(image, grid)
    assert_cells_close(grid.take(model.window, CHANNELS), cells.cell_features(patch, model.projection), 2e-4)
    assert_cells_close(cells.bins_of(model), cells.colour_bins(patch), 0)


def is_among(row, rows):
    return np.isclose(rows, row, rtol=0, atol=2e-3).all(axis=1).any()


def check_peaks(image, model, job, peaks):
    """Beyond the frame the fit has level ridges, on which rounding picks the summit and its vertex."""
    visible = cells.visibility(image, cells.window_of(model), COVERS[job.first_cover : job.last_cover])
    maps = search.cues(model, visible)
    possible, certain = search.summits(maps, job, -ROUNDING), search.summits(maps, job, ROUNDING)
    found = peaks[peaks[:, 0] > NO_PEAK]
    assert min(len(certain), layout.PEAKS) <= len(found) <= len(possible)
    assert all(is_among(peak[FIT:], possible[:, FIT:]) for peak in found)
    assert all(is_among(peak, found) for peak in certain if peak[0] > peaks[:, 0].min() - ROUNDING / 10)
    return len(found)


@pytest.mark.parametrize("case", cases(CASES))
def test_matches_reference(case):
    grid, change = CASES[case]
    image, models, jobs = picture(), random_models(grid), search_jobs(change)
    peaks = searched(image, models, jobs, COVERS)
    check_window(image, models[0], jobs[0])
    assert check_peaks(image, models[0], jobs[0], peaks[0]) > 0


@compiled_only
@pytest.mark.parametrize("glance", [5, 6])
def test_a_glance_keeps_only_ample_peaks_or_else_searches_the_whole_window(glance):
    def peaks_of(change):
        models = random_models(USUAL)
        peaks = searched(picture(), models, search_jobs(change))[0]
        return models, peaks[peaks[:, 0] > NO_PEAK]

    narrow = {"margin_x": glance, "margin_y": glance}
    models, near = peaks_of(narrow)
    check_window(picture(), models[0], search_jobs(narrow)[0])
    assert check_peaks(picture(), models[0], search_jobs(narrow)[0], near) > 1
    best = near[:, FIT].max()
    for ample_fit, (same_models, same_peaks) in [
        (best - ROUNDING, (models, near[near[:, FIT] == best])),
        (best, peaks_of({})),
    ]:
        models, peaks = peaks_of({"glance": glance, "ample_fit": ample_fit})
        np.testing.assert_array_equal(peaks, same_peaks)
        assert cells.window_of(models[0]) == cells.window_of(same_models[0])


@compiled_only
@pytest.mark.parametrize(("depth", "channel_order"), [(1, "rgb"), (3, "bgr"), (4, "rgb"), (4, "bgr")])
def test_every_layout_of_frame_matches_reference(depth, channel_order):
    image, models = picture(1, depth, channel_order), random_models(USUAL)
    jobs = search_jobs({"x": WIDTH - 20.3, "y": HEIGHT - 30.1})
    searched(image, models, jobs)
    check_window(image, models[0], jobs[0])


@compiled_only
@settings(max_examples=8)
@given(st.sampled_from(GRIDS), st.integers(0, 2**32))
def test_any_window_matches_reference(grid, seed):
    random = np.random.default_rng(seed)
    margins = random.integers((layout.MEMORY_MARGIN_X, layout.MEMORY_MARGIN_Y), layout.WIDEST_MARGIN + 1)
    amounts = random.uniform((-20, -20, 0.5, 0.5), (WIDTH + 20, HEIGHT + 20, 9, 9))
    names = ("margin_x", "margin_y", "last_cover", "x", "y", "cell_w", "cell_h")
    jobs = search_jobs(dict(zip(names, (*margins, seed % 3, *amounts), strict=True)))
    image, models = picture(seed), random_models(grid, seed=seed)
    peaks = searched(image, models, jobs, COVERS)
    check_window(image, models[0], jobs[0])
    check_peaks(image, models[0], jobs[0], peaks[0])


@compiled_only
def test_parallel_twin_matches_reference_and_serial_bit_for_bit():
    image, jobs = picture(), search_jobs({"slot": 3}, {"slot": 0, "last_cover": 2}, {"slot": 1, "x": 9.1})
    before = random_models(TALLEST, WIDEST, USUAL, FULLEST)
    serial, parallel = before.copy(), before.copy()
    peaks = searched(image, parallel, jobs, COVERS, threads=2)
    np.testing.assert_array_equal(peaks, searched(image, serial, jobs, COVERS))
    assert (serial == parallel).all()
    assert parallel[2] == before[2]
    for name in layout.LEARNED:
        np.testing.assert_array_equal(parallel[name], before[name])
    for job, found in zip(jobs, peaks, strict=True):
        check_window(image, parallel[job.slot], job)
        assert check_peaks(image, parallel[job.slot], job, found) > 0


@compiled_only
@pytest.mark.parametrize("place", [-900.0, 1e9])
def test_a_window_wholly_off_the_frame_sees_nothing(place):
    peaks = searched(picture(), random_models(USUAL), search_jobs({"x": place, "y": place}))
    assert np.isfinite(peaks).all()
    assert not peaks[..., VISIBLE].any()


@compiled_only
@pytest.mark.parametrize("level", [0, 255])
def test_a_flat_frame_gives_finite_features_and_bins_in_range(level):
    models = random_models(USUAL)
    peaks = searched(as_image(np.full_like(texture(), level)), models, search_jobs({}))
    assert np.isfinite(peaks).all() and np.isfinite(models.window).all()
    assert models.colours.max() == (layout.COLOURS - 1 if level else 0)


def test_a_model_has_room_for_every_grid():
    for rows, columns in GRIDS:
        wide = 2 * layout.WIDEST_MARGIN
        assert min(rows, columns) >= 4
        assert rows * columns <= layout.MOST_CELLS
        assert (rows + wide) * (columns + wide) <= layout.MOST_WINDOW_CELLS
        remembered = (rows + 2 * layout.MEMORY_MARGIN_Y) * (columns + 2 * layout.MEMORY_MARGIN_X)
        assert remembered <= layout.MOST_MEMORY_CELLS
