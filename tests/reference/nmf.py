"""The NMF tracker's features and dictionary update, in float64."""

import numpy as np

from reference.warp import crop


def rectified_cells(pixels, box, rows, columns, floor, order=(0, 1, 2)):
    """Sixteen non-negative channels for each cell of 2×2 samples, as (rows, columns, 16)."""
    patch = crop(pixels, box, 2 * rows, 2 * columns, 3, order)
    across, down = patch[1:-1, 2:] - patch[1:-1, :-2], patch[2:, 1:-1] - patch[:-2, 1:-1]
    strongest = np.hypot(across, down).argmax(axis=2)[..., None]
    x, y = (np.take_along_axis(values, strongest, 2)[..., 0] for values in (across, down))
    magnitude, angle = np.hypot(x, y), np.arctan2(y, x)

    def pooled(values):
        return values.reshape(rows + 2, 2, columns + 2, 2).mean(axis=(1, 3))

    edges = [magnitude * np.cos(angle - k * np.pi / 4) ** 4 for k in range(4)]
    edges += [np.maximum(values, 0) for values in (x, -x, y, -y)]
    contrast = np.lib.stride_tricks.sliding_window_view(pooled(magnitude), (3, 3)).mean(axis=(2, 3))
    channels = [pooled(edge)[1:-1, 1:-1] / (contrast + floor) for edge in edges]
    colours = [pooled(patch[1:-1, 1:-1, colour])[1:-1, 1:-1] for colour in range(3)]
    grey = sum(colours) / 3
    channels += [grey, 1 - grey]
    channels += [np.maximum(sign * (colour - grey), 0) for colour in colours for sign in (1, -1)]
    return np.stack(channels, axis=2)


def incremental_step(basis, cross, gram, data, codes, rate):
    """Bucak and Gunsel's update of W (d, r), A and B by the columns of `data`; W's end at unit length."""
    cross = (1 - rate) * cross + rate * data @ codes.T / data.shape[1]
    gram = (1 - rate) * gram + rate * codes @ codes.T / data.shape[1]
    basis = basis * cross / (basis @ gram)
    lengths = np.linalg.norm(basis, axis=0)
    return basis / lengths, cross * lengths, gram * np.outer(lengths, lengths)


def batch_nmf(data, rank, rounds=1000):
    """Lee and Seung's multiplicative rules on the columns of `data`; returns W."""
    random = np.random.default_rng(0)
    basis, codes = random.random((len(data), rank)), random.random((rank, data.shape[1]))
    for _ in range(rounds):
        codes *= basis.T @ data / (basis.T @ basis @ codes)
        basis *= data @ codes.T / (basis @ (codes @ codes.T))
    return basis
