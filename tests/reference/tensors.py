"""The equations of Deng et al. (2014), transcribed literally in float64."""

import numpy as np
import scipy.linalg

from reference.warp import crop


def feature_tensor(pixels, box, rows, columns, gain=1.0, order=(0, 1, 2)):
    """Equation (4), as (rows, columns, 12)."""
    patch = crop(pixels, box, rows, columns, 1, order)
    channels = []
    for colour in np.moveaxis(patch, 2, 0):
        across = gain * (colour[1:-1, 2:] - colour[1:-1, :-2])
        down = gain * (colour[2:, 1:-1] - colour[:-2, 1:-1])
        channels += [colour[1:-1, 1:-1], across, down, np.hypot(across, down)]
    return np.stack(channels, axis=2)


def metric_coefficients(shape, radius, sigma):
    """Equations (7) and (8): g_lm for every pair of entries."""
    places = np.array(list(np.ndindex(shape)))
    steps = places[:, None] - places[None]
    return np.exp(-(steps**2).sum(axis=2) / (2 * sigma**2)) * (np.abs(steps).max(axis=2) <= radius)


def tensor_distance(first, second, radius=1, sigma=0.8):
    """Equation (6), as its double sum."""
    difference = np.subtract(first, second, dtype=float).ravel()
    coefficients = metric_coefficients(np.shape(first), radius, sigma)
    return np.sqrt((coefficients * difference[:, None] * difference[None, :]).sum())


def mode_product(tensor, matrix, mode):
    """Equation (1), with the transpose of a (length, rank) matrix."""
    return np.moveaxis(np.tensordot(np.asarray(matrix, float).T, tensor, (1, mode)), 0, mode)


def embed(tensor, projections):
    for mode, matrix in enumerate(projections):
        tensor = mode_product(tensor, matrix, mode)
    return tensor


def embedded_distance(tensor, centre, projections):
    """The error in equation (19)."""
    return np.linalg.norm(embed(np.subtract(tensor, centre, dtype=float), projections))


def heat_weights(distances, neighbours, bandwidth=0.0):
    """Equation (11). An infinite distance is no neighbour."""
    pairs = [
        (r, s)
        for r, row in enumerate(distances)
        for s in sorted(range(len(row)), key=row.__getitem__)[:neighbours]
        if np.isfinite(row[s])
    ]
    weights = np.zeros(distances.shape)
    for pair in pairs:
        weights[pair] = np.exp(-distances[pair] / (bandwidth or np.mean([distances[p] for p in pairs])))
    return weights


def scatter_matrix(first, second, weights, mode):
    """Equation (14), between two stacks."""
    length = np.shape(first)[1 + mode]
    matrix = np.zeros((length, length))
    for r, s in np.argwhere(weights):
        unfolded = np.moveaxis(np.subtract(first[r], second[s], dtype=float), mode, 0).reshape(length, -1)
        matrix += weights[r, s] * unfolded @ unfolded.T
    return matrix


def discriminant(samples, rivals, intra_neighbours=3, inter_neighbours=5, ranks=None, regularisation=None):
    """Equations (11) to (16): the centre and projections. A regularisation selects the ratio criterion."""
    within = np.array([[tensor_distance(a, b) for b in samples] for a in samples])
    between = np.array([[tensor_distance(a, b) for b in rivals] for a in samples])
    np.fill_diagonal(within, np.inf)
    intra_weights = heat_weights(within, intra_neighbours)
    inter_weights = heat_weights(between, inter_neighbours)
    centre = np.average(samples, axis=0, weights=intra_weights.sum(axis=1) if len(samples) > 1 else None)
    projections = []
    for mode in range(centre.ndim):
        own, others = ([embed(tensor, projections) for tensor in stack] for stack in (samples, rivals))
        intra = scatter_matrix(own, own, intra_weights, mode)
        inter = scatter_matrix(own, others, inter_weights, mode)
        if regularisation is None:
            values, vectors = np.linalg.eigh(inter - intra)
        else:
            spread = np.trace(intra) / len(intra)
            values, vectors = scipy.linalg.eigh(inter, intra / spread + regularisation * np.eye(len(intra)))
            values = values / spread - 1
        projections.append(vectors[:, ::-1][:, : ranks[mode] if ranks else max(1, (values > 0).sum())])
    return centre, projections
