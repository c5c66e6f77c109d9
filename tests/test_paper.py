"""The paper's tracker against a literal transcription: its kernels, its gate and a whole run."""

import numpy as np
import pytest
import reference

import fmda
from fmda._jit.particles import likeness, particle_errors, second_order_entropies
from fmda.image import as_image
from fmda.learning import Discriminant
from fmda.learning.gate import Gate
from fmda.methods.paper import NO_PROJECTION

IMAGE = as_image(np.random.default_rng(0).integers(0, 256, (60, 70, 3), np.uint8))
BOXES = np.array([(10.3, 7.7, 21.4, 33.1), (-6.1, 41.3, 50.2, 30.9)])


def errors_of(centre, basis, threads):
    out = np.empty(len(BOXES))
    particle_errors(*IMAGE, BOXES, 0.5, centre, basis, out, threads=threads)
    return out


def planar_references(rows, columns):
    return [reference.feature_tensor(IMAGE.pixels, box, rows, columns, 0.5).swapaxes(1, 2) for box in BOXES]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("columns", [5, 16, 32])
@pytest.mark.parametrize("dropped", [(0, 0, 0), (2, 0, 0), (0, 1, 0), (0, 0, 1), (3, 3, 1), (6, 9, 4)])
def test_particle_errors_match_reference(dropped, columns, threads):
    random = np.random.default_rng(1)
    centre = random.random((7, 12, columns), np.float32)
    projections = tuple(
        np.linalg.qr(random.normal(size=(length, length)))[0][:, drop:].astype(np.float32)
        for length, drop in zip(centre.shape, dropped, strict=True)
    )
    expected = [reference.embedded_distance(t, centre, projections) for t in planar_references(7, columns)]
    found = errors_of(centre, Discriminant(centre, projections).basis, threads)
    np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("size", [(64, 32), (3, 5)])
def test_template_matching_matches_reference(size, threads):
    tensors = planar_references(*size)
    found = errors_of(np.ascontiguousarray(tensors[0], np.float32), NO_PROJECTION, threads)
    np.testing.assert_allclose(found, [0, np.linalg.norm(tensors[1] - tensors[0])], atol=1e-3)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("levels", [1, 3, 256])
def test_entropy_matches_reference(levels, threads):
    image = as_image(255 - np.random.default_rng(0).integers(0, levels, (70, 40, 3), np.uint8))
    boxes, out = np.array([(3.0, 2, 32, 64), (-5, 20, 32, 64)]), np.empty(2)
    second_order_entropies(*image, boxes, 64, 32, out, threads=threads)
    expected = [reference.second_order_entropy(image.pixels, box, 64, 32) for box in boxes]
    np.testing.assert_allclose(out, expected, atol=1e-9)


@pytest.mark.parametrize("mean_weight", [0.0, 0.5])
def test_likeness_matches_reference_and_is_zero_when_flat(mean_weight):
    first, noise = np.random.default_rng(0).random((2, 6, 4, 19), np.float32)
    found = likeness(first, first + noise, mean_weight)
    assert found == pytest.approx(reference.likeness(first, first + noise, mean_weight), rel=1e-4)
    assert likeness(first, np.full_like(first, 0.7), mean_weight) == 0


@pytest.mark.parametrize(
    ("entropy", "error", "argued", "printed"),
    [(5.1, 10, True, False), (5.1, 20, False, True), (6, 10, False, False), (4, 20, False, False)],
)
def test_gate(entropy, error, argued, printed):
    for as_printed, admitted in ((False, argued), (True, printed)):
        gate = Gate(5.0, frames=9, change_sum=1.8, error_sum=90)
        assert gate.admits(entropy, error, 1.2, as_printed) is admitted


def blocks(count):
    """Two blocky objects that move and fade. Multiples of 12 keep grey levels clear of rounding ties."""
    random = np.random.default_rng(0)
    looks = random.integers(6, 19, (2, 2, 2, 3)).repeat(24, axis=1).repeat(24, axis=2)
    for index in range(count):
        frame = np.full((110, 220, 3), 2)
        for look, x, y in zip(looks, (20 + 2 * index, 150 - index), (20 + index, 40), strict=True):
            frame[y : y + 48, x : x + 48] = look - index // 5
        yield (12 * (frame + (random.random((110, 220, 1)) < 0.03))).astype(np.uint8)


@pytest.mark.parametrize(("patch", "gate"), [((7, 6), "argued"), ((5, 4), "printed"), ((2, 16), "argued")])
def test_a_whole_run_matches_the_reference_given_the_same_particles(patch, gate):
    frames, boxes, motion = (
        list(blocks(14)),
        [(20, 20, 48, 48), (150, 40, 48, 48)],
        np.array([3, 3, 0.5, 0.5]),
    )
    expected, sizes = reference.paper_run(
        frames, boxes, motion, np.random.default_rng(7), patch, 12, 3, gate == "printed"
    )
    # The gate both admitted and refused, and as argued it led to a second analysis.
    assert (6 if gate == "argued" else 4) <= max(sizes) < len(frames)
    config = fmda.PaperConfig(patch=patch, particles=12, initial_frames=3, gate=gate, coast=False)
    tracker = fmda.Tracker("paper", config=config, seed=7)
    for box in boxes:
        tracker.add(frames[0], box, motion=motion)
    np.testing.assert_allclose([tracker.update(frame).boxes for frame in frames[1:]], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sigma": 1.0}, "no metric"),
        ({"initial_frames": 30}, "capacity 20"),
        ({"patch": (128, 128), "capacity": 256}, "32 MiB"),
        ({"gate": "other"}, "argued, printed"),
    ],
)
def test_unusable_settings_are_refused(settings, message):
    with pytest.raises(fmda.InputError, match=message):
        fmda.PaperConfig(**settings)
