"""Each vector operation against NumPy."""

import numba
import numpy as np
import pytest
from numba import prange
from numpy.testing import assert_allclose, assert_array_equal

from fmda._jit.policy import kernel
from fmda._jit.simd import (
    LANES,
    add_products,
    as_floats,
    floor,
    gather_colours,
    load,
    magnitude,
    prefetch,
    splat,
    sqrt,
    store,
    store_shorts,
    total,
    where_greater,
)


@kernel
def arithmetic(left, right, out, totals):
    for row in prange(len(left)):
        # Starting at 1 makes every access unaligned.
        a, b = load(left[row], 1), load(right[row], 1)
        running = a * splat(1)
        running += b
        running *= splat(0.5)
        running -= a
        chosen = where_greater(a, b, a, splat(-1))
        results = (a + b, a - b, a * b, a / b, sqrt(a), chosen, running, floor(a), magnitude(a))
        for index, result in enumerate(results):
            store(out[row], index * (LANES + 1) + 1, result)
        totals[row] = total(a)


@pytest.mark.parametrize("threads", [1, 2])
def test_arithmetic_matches_numpy(threads):
    left, right = np.random.default_rng(0).normal(size=(2, 6, LANES + 2)).astype(np.float32)
    left[0, 1:7], right[0, 1:7] = (np.nan, np.inf, 0, 1, 1e-42, 2), (1, 1, 0, 0, 1e-42, np.nan)
    out, totals = np.full((6, 9, LANES + 1), 99, np.float32), np.empty(6, np.float32)
    a, b = left[:, 1:-1], right[:, 1:-1]
    with np.errstate(all="ignore"):
        arithmetic(left, right, out, totals, threads=threads)
        expected = [a + b, a - b, a * b, a / b, np.sqrt(a), np.where(a > b, a, -1), (a + b) * 0.5 - a]
        expected += [np.floor(a), np.abs(a)]
    assert_allclose(out[..., 1:], np.stack(expected, axis=1), rtol=1e-6)
    assert (out[..., 0] == 99).all()
    assert_allclose(totals, a.sum(axis=1), atol=1e-5)


@kernel
def add_to_one_of_two_names(out):
    first = second = splat(1)
    first += splat(2)
    store(out, 0, first)
    store(out, LANES, second)


def test_a_vector_is_a_value():
    out = np.empty((2, LANES), np.float32)
    add_to_one_of_two_names(out)
    assert_array_equal(out, [[3] * LANES, [1] * LANES])


@kernel
def whole_products(values, shorts, out):
    for start in range(0, len(values), LANES):
        prefetch(values, start + 10**9)
        store_shorts(shorts, start + 1, load(values, start))
    sums = add_products(splat(0), shorts, 1, shorts, 1 + 2 * LANES)
    store(out, 0, as_floats(add_products(sums, shorts, 1, shorts, 1)))


def test_products_of_rounded_values_match_numpy():
    values = np.random.default_rng(0).uniform(-20_000, 20_000, 4 * LANES).astype(np.float32)
    values[:4] = 0.5, 1.5, -2.5, -0.6
    shorts, out = np.full(4 * LANES + 2, 99, np.int16), np.empty(LANES, np.float32)
    whole_products(values, shorts, out)
    assert_array_equal(shorts, [99, *np.rint(values), 99])
    a, b = np.rint(values).astype(int).reshape(2, LANES, 2)
    assert_array_equal(out, (a * b + a * a).sum(axis=1).astype(np.float32))


@kernel
def gather(pixels, row, offsets, skips, order, out):
    red, green, blue = gather_colours(pixels, row, offsets, skips, 1, order)
    store(out, 0, red)
    store(out, LANES, green)
    store(out, 2 * LANES, blue)


@pytest.mark.parametrize(
    ("channels", "order"), [(3, (0, 1, 2)), (3, (2, 1, 0)), (4, (2, 1, 0)), (1, (0, 0, 0))]
)
def test_gathering_reads_each_lane_s_pixel(channels, order):
    random = np.random.default_rng(0)
    pixels, columns = random.integers(0, 256, (3, 9, channels), np.uint8), np.arange(LANES + 1) * 4 % 9
    offsets = np.minimum(columns * channels, 9 * channels - 4).astype(np.int32)
    out = np.empty((3, LANES), np.float32)
    gather(pixels, 2 * 9 * channels, offsets, (columns * channels - offsets).astype(np.int32), order, out)
    assert_array_equal(out.T, pixels[2, columns[1:]][:, order])


@kernel
def copy_lanes(source, start, out, at):
    store(out, at, load(source, start))


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="the compiler makes this check")
@pytest.mark.parametrize("source", [np.zeros(32), np.zeros(64, np.float32)[::2]], ids=["float64", "strided"])
def test_an_unsuitable_array_does_not_compile(source):
    with pytest.raises(TypeError, match="C-contiguous array of float32"):
        copy_lanes(source, 0, np.zeros(LANES, np.float32), 0)
