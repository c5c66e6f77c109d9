"""Submanifolds, scatter matrices and the discriminant analysis."""

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st

from fmda import InputError
from fmda._jit.project import embedded_distances
from fmda.learning import Analysis, Discriminant, fit_discriminant
from fmda.learning.discriminant import analyse, scatter_matrix
from fmda.learning.manifold import Submanifold, heat_weights
from fmda.snapshot import Snapshot

CRITERIA = ["difference", "ratio"]


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def orthonormal(length, rank):
    return np.ascontiguousarray(np.linalg.qr(normal(length, rank))[0])


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("mode", [0, 1, 2])
@pytest.mark.parametrize("shape", [(5, 3, 37), (4, 12, 32), (3, 17, 1)])
def test_scatter_matches_equation_14(shape, mode, threads):
    tensors, weights = normal(6, *shape), normal(6, 6).clip(0)
    expected = reference.scatter_matrix(tensors, tensors, weights, mode)
    found = scatter_matrix(tensors, weights, mode, threads)
    np.testing.assert_allclose(found, expected, atol=1e-5 * expected.max())


@pytest.mark.parametrize("threads", [1, 2])
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 9), st.integers(1, 12), st.integers(1, 20), st.sampled_from([1, 1.5]))
def test_embedded_distance_matches_equation_19(threads, first, second, third, scale):
    shape, out = (9, 12, 20), np.empty(3, np.float32)
    projections = tuple(
        scale * orthonormal(*size) for size in zip(shape, (first, second, third), strict=True)
    )
    model, tensors = Discriminant(normal(*shape), projections), normal(3, *shape)
    expected = [reference.embedded_distance(tensor, model.centre, projections) for tensor in tensors]
    embedded_distances(tensors.reshape(3, -1), model.centre.ravel(), shape, model.basis, out, threads=threads)
    np.testing.assert_allclose(out, expected, rtol=1e-4)


def test_high_ranks_work_with_the_dropped_directions():
    model = Discriminant(normal(9, 12, 20), (orthonormal(9, 6), orthonormal(12, 12), orthonormal(20, 3)))
    _, counts, dropped = model.basis
    assert (counts.tolist(), dropped.tolist()) == ([3, 0, 3], [True, True, False])


@pytest.mark.parametrize(("neighbours", "bandwidth"), [(1, 0), (3, 0), (9, 0), (3, 2.5)])
def test_heat_weights_match_equation_11(neighbours, bandwidth):
    distances = np.abs(normal(5, 5))
    np.fill_diagonal(distances, np.inf)
    expected = reference.heat_weights(distances, neighbours, bandwidth)
    np.testing.assert_allclose(heat_weights(distances, neighbours, bandwidth), expected, rtol=1e-5)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("shape", [(6, 4, 3), (7,), (5, 4), (3, 2, 4, 3)])
def test_analysis_matches_the_literal_equations(shape, criterion):
    samples, rivals, queries = normal(7, *shape) + 3, 0.5 * normal(9, *shape) + 3, normal(4, *shape)
    model = fit_discriminant(samples, rivals, criterion=criterion)
    ridge = Analysis().regularisation if criterion == "ratio" else None
    centre, projections = reference.discriminant(samples, rivals, regularisation=ridge)
    np.testing.assert_allclose(model.centre, centre, atol=1e-5)
    assert model.ranks == tuple(matrix.shape[1] for matrix in projections)
    expected = [reference.embedded_distance(query, centre, projections) for query in queries]
    np.testing.assert_allclose(model.distances(queries), expected, rtol=1e-3)
    np.testing.assert_allclose(
        np.linalg.norm(model.transform(queries).reshape(4, -1), axis=1), expected, 1e-3
    )


@pytest.mark.parametrize("criterion", CRITERIA)
def test_recovers_a_planted_subspace(criterion):
    shape, ranks = (12, 8, 6), (3, 2, 2)
    planted = [orthonormal(*size) for size in zip(shape, ranks, strict=True)]
    spans = [matrix @ matrix.T for matrix in planted]
    noise = np.array([tensor - reference.embed(tensor, spans) for tensor in normal(80, *shape)])
    cores = 6 * normal(40, *ranks)
    rivals = noise[40:] + [reference.embed(core, [matrix.T for matrix in planted]) for core in cores]
    model = fit_discriminant(noise[:40], rivals, criterion=criterion, ranks=ranks, inter_neighbours=20)
    for found, wanted in zip(model.projections, planted, strict=True):
        cosines = np.linalg.svd(np.linalg.qr(found)[0].T @ wanted, compute_uv=False)
        assert cosines.min() > 0.95
    assert model.distances(noise[:40]).max() < model.distances(rivals).min()


def test_planar_layout_split_rivals_and_threads_change_nothing():
    samples, rivals = normal(7, 6, 4, 3), 0.5 * normal(9, 6, 4, 3)
    own, others = (stack.transpose(0, 1, 3, 2).copy() for stack in (samples, rivals))
    serial, parallel = (
        analyse(own, [others[:4], others[4:]], Analysis(), modes=(0, 2, 1), threads=n) for n in (1, 2)
    )
    assert np.array_equal(serial.distances(others), parallel.distances(others))
    expected = fit_discriminant(samples, rivals).distances(rivals)
    np.testing.assert_allclose(serial.distances(others), expected, rtol=1e-3)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("rival", [0, 1])
def test_flat_and_single_samples_give_finite_distances(criterion, count, rival):
    model = fit_discriminant(np.zeros((count, 4, 3, 2)), np.full((1, 4, 3, 2), rival), criterion=criterion)
    assert min(model.ranks) >= 1
    assert np.isfinite(model.distances(normal(2, 4, 3, 2))).all()


@pytest.mark.parametrize(
    ("samples", "rivals", "options", "message"),
    [
        (normal(3, 4, 2), normal(3, 2, 4), {}, r"\(n, 4, 2\); got \(3, 2, 4\)"),
        (normal(3, 4), np.empty((0, 4)), {}, "rivals must hold"),
        (normal(1, 1025), normal(1, 1025), {}, "limit"),
        (normal(3, 4), normal(3, 4), {"ranks": [5]}, "ranks"),
        (normal(3, 4), normal(3, 4), {"ranks": 2}, "ranks"),
        (normal(3, 4), normal(3, 4), {"regularization": 1}, "nearest is 'regularisation'"),
        (normal(3, 40), normal(3, 40), {"sigma": 1.0}, "no metric"),
    ],
)
def test_bad_requests_are_refused(samples, rivals, options, message):
    with pytest.raises(InputError, match=message):
        fit_discriminant(samples, rivals, **options)


def test_a_discriminant_is_restored_exactly_and_leaves_its_input_alone():
    model, queries = fit_discriminant(normal(7, 6, 4, 3), normal(9, 6, 4, 3)), normal(2, 6, 4, 3)
    restored = Discriminant.restore(Snapshot(model.snapshot()), (6, 4, 3))
    assert np.array_equal(restored.distances(queries), model.distances(queries))
    assert np.array_equal(queries, normal(2, 6, 4, 3))
    with pytest.raises(InputError, match="projection1"):
        Discriminant.restore(Snapshot(model.snapshot() | {"projection1": normal(4, 5)}), (6, 4, 3))


@pytest.mark.parametrize("saved_at", [1, 3, 4, 8])
def test_a_submanifold_keeps_the_first_and_the_newest_across_a_restore(saved_at):
    memory = Submanifold((2,), 4)
    for value in range(10):
        if value == saved_at:
            saved, memory = Snapshot(memory.snapshot()), Submanifold((2,), 4)
            memory.restore(saved)
        memory.add(np.full(2, value))
    assert (len(memory), memory.admitted) == (4, 10)
    assert memory.samples[:, 0].tolist() == [0, 7, 8, 9]
