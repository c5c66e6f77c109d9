"""Thumbnails and the camera's shift, against their references."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joint_kernels import compiled_only, texture
from reference import camera

from fmda._jit.camera import BORDER_X, BORDER_Y, THUMBNAIL, compare_thumbnails, take_thumbnail
from fmda.image import as_image

# Pixels a side in one sample of a thumbnail of SCENE.
ZOOM = 2
SCENE = texture(shape=(ZOOM * THUMBNAIL[0], ZOOM * THUMBNAIL[1]), blur=4)
REACH_X, REACH_Y = ZOOM * (BORDER_X - 2), ZOOM * (BORDER_Y - 2)


def thumbnails(image, threads=1):
    fine, coarse = np.empty(THUMBNAIL, np.float32), np.empty(np.floor_divide(THUMBNAIL, 2), np.float32)
    take_thumbnail(*image, fine, coarse, threads=threads)
    return fine, coarse


def pair(before, after):
    return *thumbnails(as_image(before)), *thumbnails(as_image(after))


@pytest.mark.parametrize(
    ("shape", "channel_order"),
    [
        ((483, 641, 3), "rgb"),
        ((483, 641, 3), "bgr"),
        ((90, 101, 4), "bgr"),
        ((700, 33, 1), "rgb"),
        ((1, 1, 3), "rgb"),
    ],
)
def test_thumbnails_match_reference(shape, channel_order):
    image = as_image(np.random.default_rng(0).integers(0, 256, shape, np.uint8), channel_order)
    for actual, expected in zip(thumbnails(image), camera.thumbnails(image), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-6)


@compiled_only
def test_two_threads_take_the_same_thumbnails():
    image = as_image(texture(shape=(483, 641)))
    for parallel, serial in zip(thumbnails(image, threads=2), thumbnails(image), strict=True):
        np.testing.assert_array_equal(parallel, serial)


@compiled_only
@settings(max_examples=15)
@given(st.integers(-REACH_X, REACH_X), st.integers(-REACH_Y, REACH_Y))
def test_a_pan_is_recovered_despite_a_moving_object(x, y):
    after = np.roll(SCENE, (y, x), axis=(0, 1))
    after[50:80, 100:120] = 255
    pictures = pair(SCENE, after)
    found = compare_thumbnails(*pictures)
    assert found == pytest.approx(camera.camera_shift(*pictures), abs=1e-3)
    assert found[:2] == pytest.approx((x / ZOOM, y / ZOOM), abs=0.15)


@compiled_only
@pytest.mark.parametrize("sign", [-1, 1])
def test_a_pan_beyond_reach_matches_reference(sign):
    pictures = pair(SCENE, np.roll(SCENE, (sign * ZOOM * BORDER_Y, sign * ZOOM * BORDER_X), axis=(0, 1)))
    assert compare_thumbnails(*pictures) == pytest.approx(camera.camera_shift(*pictures), abs=1e-3)


def test_a_cut_matches_reference_and_correlates_little():
    pictures = pair(SCENE, texture(1, shape=SCENE.shape[:2], blur=4))
    found = compare_thumbnails(*pictures)
    assert found == pytest.approx(camera.camera_shift(*pictures), abs=1e-3)
    assert abs(found[2]) < 0.35


@compiled_only
@pytest.mark.parametrize("level", [0, 77, 255])
def test_flat_frames_neither_move_nor_correlate(level):
    flat = np.full_like(SCENE, level)
    assert compare_thumbnails(*pair(flat, flat)) == pytest.approx((0, 0, 0), abs=1e-3)
