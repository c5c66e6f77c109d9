"""The stripe tensor and the projection that identity learns."""

import numpy as np
import scipy.linalg

from reference.tensors import heat_weights, scatter_matrix, tensor_distance
from reference.warp import crop


def stripe_tensor(pixels, box):
    """Return (8, 16): edge orientations, hues and grey levels of each stripe."""

    def root(values):
        return np.sqrt(values + 0.02) - np.sqrt(0.02)

    patch = root(crop(pixels, box, 32, 14, 1)) / root(1)
    grey = patch.mean(axis=2)
    across, down = grey[1:-1, 2:] - grey[1:-1, :-2], grey[2:, 1:-1] - grey[:-2, 1:-1]
    patch, grey = patch[1:-1, 1:-1], grey[1:-1, 1:-1]
    red, blue = 0.7 * (patch[..., 0] - patch[..., 1]), 1.2 * (patch[..., 2] - grey)
    edge, hue = 0.4 / (np.hypot(across, down) + 0.1), 0.4 / (np.hypot(red, blue) + 0.033)
    channels = [edge * abs(across * np.cos(a) + down * np.sin(a)) for a in np.arange(4) * np.pi / 4]
    channels += [hue * (red * np.cos(a) + blue * np.sin(a)).clip(0) for a in np.arange(4) * np.pi / 2]
    channels += [0.8 * (1 - abs(7 * grey - level)).clip(0) for level in range(8)]
    rows = np.average(np.stack(channels, axis=2), axis=1, weights=np.sin(np.pi * (np.arange(14) + 0.5) / 14))
    return (
        root(rows.reshape(8, 4, 16).mean(axis=1)) * np.sin(np.pi * (np.arange(8)[:, None] + 0.5) / 8) ** 0.3
    )


def projection(samples, others, ridge, power):
    """Return the (16, 16) channel projection, up to its columns' signs."""
    scatters = []
    for second, neighbours in ((others, 5), (samples, 3)):
        distances = np.array([[tensor_distance(a, b) or np.inf for b in second] for a in samples])
        weights = heat_weights(distances, neighbours)
        scatters.append(
            scatter_matrix(samples, second, weights, 1) / (8 * weights.sum()) + ridge * np.eye(16)
        )
    ratios, vectors = scipy.linalg.eigh(*scatters)
    vectors = vectors * ratios**power
    return 4 * vectors / np.linalg.norm(vectors)
