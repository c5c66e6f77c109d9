"""The warp against its reference."""

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st

from fmda._jit.policy import kernel
from fmda._jit.warp import crop_patches, warp
from fmda.image import as_image


def noise(shape, channel_order="rgb"):
    return as_image(np.random.default_rng(0).integers(0, 256, shape, np.uint8), channel_order)


def cropped(image, boxes, rows, columns, threads=1):
    out = np.empty((len(boxes), rows, columns, 3), np.float32)
    crop_patches(image.pixels, image.order, np.array(boxes, float), out, threads=threads)
    return out


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("channel_order", ["rgb", "bgr"])
@pytest.mark.parametrize("shape", [(40, 53, 3), (40, 53, 4), (40, 53, 1), (1, 1, 3), (3, 2, 1)])
def test_matches_reference(shape, channel_order, threads):
    image = noise(shape, channel_order)
    boxes = [(3.3, 4.1, 20.7, 11.2), (-9.1, -7.3, 81.3, 66.1), (48.2, 35.6, 9, 9), (0.2, 0.3, 0.5, 0.5)]
    expected = [reference.crop(image.pixels, box, 7, 19, order=image.order) for box in boxes]
    np.testing.assert_allclose(cropped(image, boxes, 7, 19, threads), expected, atol=1e-6)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 30), st.integers(0, 20), st.integers(1, 20), st.integers(1, 20))
def test_a_box_on_the_pixel_grid_is_copied(x, y, w, h):
    image = noise((40, 50, 3))
    expected = image.pixels[y : y + h, x : x + w] / 255
    np.testing.assert_allclose(cropped(image, [(x, y, w, h)], h, w)[0], expected, atol=1e-6)


def test_boxes_far_outside_repeat_the_corner():
    image = noise((9, 9, 3))
    patches = cropped(image, [(-1e300, -1e300, 5, 5), (1e300, 1e300, 5, 5)], 1, 1)
    np.testing.assert_allclose(patches[:, 0, 0], image.pixels[[0, -1], [0, -1]] / 255, atol=1e-6)


@kernel
def warp_in_phases(pixels, order, phases, out):
    warp(pixels, order, (1.3, 2.4, 0.9, 1.1), phases, out)


@pytest.mark.parametrize("phases", [1, 2, 3])
def test_phases_deal_the_columns_into_runs(phases):
    image, out = noise((20, 60, 3)), np.empty((5, 3, 48), np.float32)
    warp_in_phases(image.pixels, image.order, phases, out)
    plain = reference.crop(image.pixels, (1.3, 2.4, 0.9 * 48, 1.1 * 5), 5, 48).transpose(0, 2, 1)
    expected = np.concatenate([plain[..., phase::phases] for phase in range(phases)], axis=2)
    np.testing.assert_allclose(out, expected, atol=1e-6)
