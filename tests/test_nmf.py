"""The NMF tracker's kernels, dictionary and classifier against their references."""

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls
from scipy.stats import norm

from fmda._jit.nmf import summarise_codes, update_atoms
from fmda._jit.rectified import describe_boxes
from fmda.image import as_image
from fmda.learning.bayes import NaiveBayes
from fmda.learning.nmf import Dictionary, Samples, code


def as_samples(rows):
    """One part for each row of (n, d)."""
    cells = rows.shape[1] // 16
    return Samples(
        rows.astype(np.float32).reshape(-1, 16), np.arange(len(rows)) * cells, np.arange(cells)[None]
    )


def overlapping_samples(random, count):
    offsets = np.array([[0, 1, 7], [2, 3, 9]])
    return Samples(random.random((count + 9, 16), np.float32) ** 3, np.arange(count), offsets)


def error(basis, rows):
    return np.sqrt(np.mean([nnls(np.asarray(basis, float), row)[1] ** 2 for row in rows]))


def mixtures(random, parts, count):
    weights = random.exponential(1, (count, len(parts))) * (random.random((count, len(parts))) < 0.6)
    return weights @ parts + 0.2 * random.random((count, parts.shape[1]))


def planted_parts(random):
    return np.eye(4)[:, random.permutation(96) % 4] * random.uniform(0.5, 1, 96)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (5, 8), (3, 13), (2, 14), (2, 15), (2, 16), (4, 33)])
def test_cells_match_reference(rows, columns, threads):
    random = np.random.default_rng(0)
    image = as_image(random.integers(0, 256, (90, 90, 3), np.uint8), "bgr")
    boxes = np.array([(20.3, 30.1, 1.7 * columns, 3.1 * rows), (-1.2, 86.4, 3.3 * columns, 1.9 * rows)])
    gains, out = random.random(16, np.float32), np.empty((2, rows, columns, 16), np.float32)
    describe_boxes(*image, boxes, 0.04, gains, out, threads=threads)
    expected = [
        reference.rectified_cells(image.pixels, box, rows, columns, 0.04, image.order) for box in boxes
    ]
    np.testing.assert_allclose(out, np.array(expected) * gains, atol=2e-4)
    assert out.min() >= 0


@pytest.mark.parametrize("threads", [1, 2])
@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(1, 13), st.integers(1, 35), st.integers(0, 1000))
def test_coding_matches_scipy(threads, rank, count, seed):
    random = np.random.default_rng(seed)
    atoms, samples = random.random((2, rank, 48), np.float32) ** 2, overlapping_samples(random, count)
    codes = code(atoms, samples, 500, threads)
    for part, index in np.ndindex(2, count):
        expected, residual = nnls(atoms[part].T.astype(float), samples.vectors()[part, index].astype(float))
        np.testing.assert_allclose(codes[part, index], [*expected, residual**2], atol=2e-4)


def test_summary_matches_reference():
    codes, out = np.random.default_rng(0).random((3, 5, 8), np.float32), np.empty((5, 3, 3))
    summarise_codes(codes, 2, out)
    expected = np.stack([codes[..., :2].sum(2), codes[..., 2:7].sum(2), np.sqrt(codes[..., 7])], axis=2)
    np.testing.assert_allclose(out, expected.swapaxes(0, 1), rtol=1e-5)


@pytest.mark.parametrize("threads", [1, 2])
def test_update_matches_reference(threads):
    random = np.random.default_rng(0)
    samples, codes = overlapping_samples(random, 5), random.random((2, 5, 4), np.float32)
    atoms, cross = 0.1 + random.random((2, 2, 3, 48), np.float32)
    gram = codes[..., :3].swapaxes(1, 2) @ codes[..., :3]
    expected = [
        reference.incremental_step(w.T, a.T, b, v.T, h[:, :3].T, 0.1)
        for w, a, b, v, h in zip(atoms, cross, gram, samples.vectors(), codes, strict=True)
    ]
    update_atoms(*samples, codes, 0.1, atoms, cross, gram, threads=threads)
    for part in range(2):
        for found, wanted in zip((atoms, cross, gram), expected[part], strict=True):
            np.testing.assert_allclose(found[part], wanted.T, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_stream_is_followed_nearly_as_well_as_by_batch_nmf(seed):
    random = np.random.default_rng(seed)
    before, after = (mixtures(random, planted_parts(random), 800) for _ in range(2))
    dictionary = Dictionary.start(as_samples(before[:20]), 4, random)
    for stream in (before, after):
        best = error(reference.batch_nmf(stream.T, 4, 300), stream[-100:])
        if stream is after:
            assert error(dictionary.atoms[0].T, stream[-100:]) > 3 * best
        for row in stream[:-100]:
            dictionary.learn(as_samples(row[None]), 0.04)
            assert dictionary.atoms.min() > 0
        assert error(dictionary.atoms[0].T, stream[-100:]) < 1.1 * best


@pytest.mark.parametrize("level", [0, 0.5])
def test_a_flat_stream_stays_finite_and_leaves_the_dictionary_able_to_learn(level):
    random, flat = np.random.default_rng(0), as_samples(np.full((3, 96), level))
    dictionary = Dictionary.start(flat, 4, random)
    for _ in range(2000):
        dictionary.learn(flat, 0.1)
    assert all(np.isfinite(array).all() for array in dictionary.snapshot().values())
    pattern = random.random((1, 96))
    for _ in range(100):
        dictionary.learn(as_samples(pattern), 0.1)
    assert error(dictionary.atoms[0].T, pattern) < 0.02 * np.linalg.norm(pattern)


def test_confidence_is_the_scaled_gaussian_log_likelihood_ratio():
    random = np.random.default_rng(0)
    classes = random.normal([3, 1, 2], [1, 0.5, 1], (40, 3)), random.normal(1, [0.5, 2, 1], (60, 3))
    classifier, rows = NaiveBayes.untrained(3), random.normal(2, 1, (10, 3))
    assert not classifier.confidences(rows).any()
    for half in (slice(0, None, 2), slice(1, None, 2)):
        classifier.learn(classes[0][half], classes[1][half], 0.05)
    means, variances = np.array([(each.mean(0), each.var(0)) for each in classes]).swapaxes(0, 1)
    spreads = np.sqrt(variances + 0.04 * variances.mean())

    def ratio(x):
        return (norm.logpdf(x, means[0], spreads[0]) - norm.logpdf(x, means[1], spreads[1])).sum(axis=-1)

    expected = (ratio(rows) - ratio(means[1])) / (ratio(means[0]) - ratio(means[1]))
    np.testing.assert_allclose(classifier.confidences(rows), expected, atol=1e-6)
