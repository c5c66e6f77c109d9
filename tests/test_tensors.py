"""Feature tensors, mode products and the tensor distance."""

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st

from fmda import InputError
from fmda.image import as_image
from fmda.learning import feature_tensors, tensor_distance, tensor_distances
from fmda.learning.tensors import Metric, euclidean_distances, planar_tensors, project

FRAME = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
BOXES = [(3.3, 4.1, 20.7, 11.2), (-9.1, -7.3, 81.3, 66.1)]
SHAPES = st.lists(st.integers(1, 5), min_size=1, max_size=4).map(tuple)
quick = settings(derandomize=True, deadline=None, max_examples=40)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("columns", [1, 8, 14, 15, 16, 17, 30, 32])
def test_features_match_equation_4(columns, threads):
    planar = planar_tensors(as_image(FRAME), BOXES, (5, columns), 0.5, threads)
    expected = [reference.feature_tensor(FRAME, box, 5, columns, 0.5) for box in BOXES]
    np.testing.assert_allclose(planar.transpose(0, 1, 3, 2), expected, atol=1e-6)


def test_features_of_a_red_ramp():
    frame = np.zeros((10, 10, 3), np.uint8)
    frame[..., 0] = 10 * np.arange(10)
    tensor = feature_tensors(frame, [(2, 2, 4, 3)], (3, 4))[0]
    np.testing.assert_allclose(255 * tensor[1, 1], [30, 20, 0, 20] + [0] * 8, atol=1e-4)


def test_every_kind_of_frame_gives_the_same_features():
    expected = feature_tensors(FRAME, BOXES)
    assert expected.shape == (2, 64, 32, 12)
    assert np.array_equal(feature_tensors(FRAME[..., ::-1], BOXES, channel_order="bgr"), expected)
    assert np.array_equal(feature_tensors(FRAME / 255, BOXES, intensity_range=(0, 1)), expected)
    assert feature_tensors(FRAME[..., 0] + 7900.0, BOXES)[..., 0].std() > 0.1
    assert feature_tensors(FRAME, []).shape == (0, 64, 32, 12)


@pytest.mark.parametrize(
    ("boxes", "options", "message"),
    [
        ((1, 2, 3, 4), {}, "four numbers"),
        (None, {}, "list of"),
        ([(90, 2, 3, 4)], {}, "outside"),
        (BOXES, {"size": (0, 4)}, "size"),
        (BOXES, {"channel_order": "hsv"}, "hsv"),
    ],
)
def test_bad_feature_requests_are_refused(boxes, options, message):
    with pytest.raises(InputError, match=message):
        feature_tensors(FRAME, boxes, **options)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("mode", [0, 1, 2])
@pytest.mark.parametrize("shape", [(5, 3, 37), (18, 33, 1), (1, 1, 1), (6, 12, 32)])
def test_mode_product_matches_equation_1(shape, mode, threads):
    tensors = normal(3, *shape)
    for rank in (1, 4, 7):
        matrix = normal(shape[mode], rank)
        expected = [reference.mode_product(tensor, matrix, mode) for tensor in tensors]
        np.testing.assert_allclose(project(tensors, matrix, mode, threads), expected, atol=1e-4)


@quick
@given(SHAPES, st.sampled_from([(0, 1.0), (1, 0.8), (2, 1.0), (4, 1.3)]))
def test_distance_is_the_double_sum_of_equation_6(shape, metric):
    first, second = normal(2, *shape)
    distance = tensor_distance(first, second, radius=metric[0], sigma=metric[1])
    assert distance == pytest.approx(reference.tensor_distance(first, second, *metric), rel=1e-4)


@pytest.mark.parametrize("threads", [1, 2])
def test_distances_between_stacks(threads):
    first, second = normal(3, 7, 4, 5), normal(2, 7, 4, 5)
    found = euclidean_distances(Metric().whiten(first, threads), Metric().whiten(second, threads), threads)
    expected = [[reference.tensor_distance(a, b) for b in second] for a in first]
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    assert np.array_equal(found, tensor_distances(first, second))


@quick
@given(SHAPES)
def test_distance_is_a_metric(shape):
    tensors = normal(4, *shape)
    distances = tensor_distances(tensors, tensors)
    assert np.array_equal(distances, distances.T)
    assert np.array_equal(distances == 0, np.eye(4, dtype=bool))
    assert (distances[:, None] <= distances[:, :, None] + distances[None] + 1e-4).all()


@quick
@given(st.integers(1, 40), st.integers(1, 3), st.floats(0.3, 3))
def test_refuses_exactly_the_settings_that_are_no_metric(length, radius, sigma):
    first, second = normal(2, length, 2)
    if np.linalg.eigvalsh(reference.metric_coefficients((length, 2), radius, sigma))[0] > 0:
        assert tensor_distance(first, second, radius=radius, sigma=sigma) > 0
    else:
        with pytest.raises(InputError, match="no metric"):
            tensor_distance(first, second, radius=radius, sigma=sigma)


def test_sigma_one_is_no_metric_at_the_papers_size():
    with pytest.raises(InputError, match=r"radius 1 and sigma 1\.0"):
        tensor_distance(*normal(2, 64, 32, 12), sigma=1)


@pytest.mark.parametrize("second", [[1, 2, 3], [1, np.nan], [1, -np.inf], [1, 1e30], [1j, 2], "ab", None, []])
def test_bad_tensors_are_refused_in_one_line(second):
    with pytest.raises(InputError) as caught:
        tensor_distance([1, 2], second)
    assert "\n" not in str(caught.value)
