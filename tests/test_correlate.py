"""Correlation in 16-bit integers, against exact arithmetic."""

import numpy as np
import pytest
from joint_kernels import FULLEST, GRIDS, USUAL, compiled_only
from reference import cells

from fmda._jit.correlate import correlate, round_weights, round_window
from fmda._jit.policy import kernel
from fmda._jit.simd import LANES


@kernel
def correlate_floats(window, weights, rows, columns, shifts_y, shifts_x):
    whole = round_window(window, len(window) // LANES)
    return correlate(whole, round_weights(weights, rows, columns), rows, columns, shifts_y, shifts_x)


def responses(window, weights):
    shifts = np.subtract(window.shape[:2], weights.shape[:2]) + 1
    flat = (array.astype(np.float32).ravel() for array in (window, weights))
    return correlate_floats(*flat, *weights.shape[:2], *shifts.tolist())


@pytest.mark.parametrize("grid", [USUAL, FULLEST])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e6])
def test_matches_exact_products_at_any_scale(grid, scale):
    window = scale * np.random.default_rng(0).normal(size=(grid[0] + 2, grid[1] + 4, LANES))
    weights = window[1:-1, 2:-2] / scale
    exact = cells.correlate(window, weights)
    np.testing.assert_allclose(responses(window, weights), exact, rtol=0, atol=1e-4 * exact.max())


@compiled_only
@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("sign", [-1, 1])
def test_the_worst_case_does_not_overflow(grid, sign):
    # All of the weights' norm lands in one lane, and meets the window's largest entry everywhere.
    window, weights = np.full((*grid, LANES), sign), np.zeros((*grid, LANES))
    weights[:, ::2, :2] = 1
    assert responses(window, weights)[0, 0] == pytest.approx(sign * weights.sum(), rel=1e-3)


@compiled_only
def test_zeros_respond_with_zero():
    zeros = np.zeros((*USUAL, LANES))
    assert responses(zeros, zeros + 1) == responses(zeros + 1, zeros) == 0
