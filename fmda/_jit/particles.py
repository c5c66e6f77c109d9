"""The observation model (19) and the second-order entropy (20) of Deng et al. (2014), straight from a frame."""

import numpy as np
from numba import prange

from fmda._jit.features import box_features
from fmda._jit.policy import kernel, piece
from fmda._jit.project import Basis, embedded_distance
from fmda._jit.warp import Doubles, Floats, Order, Pixels, crop

_LEVELS = 256


@piece
def _particle_error(
    pixels: Pixels, order: Order, box: Doubles, gain: float, centre: Floats, basis: Basis
) -> float:
    tensor = np.empty_like(centre)
    box_features(pixels, order, box, gain, tensor)
    return embedded_distance(tensor.reshape(-1), centre.reshape(-1), centre.shape, basis)


@kernel
def particle_errors(
    pixels: Pixels, order: Order, boxes: Doubles, gain: float, centre: Floats, basis: Basis, out: Doubles
) -> None:
    """Fill `out` (n,) with the embedded distance of each of `boxes` (n, 4) from the planar `centre`.

    Each tensor is warped, described, projected and forgotten while it is still in the cache.
    A basis with no directions leaves the plain distance, which makes this template matching.
    """
    for index in prange(len(boxes)):
        out[index] = _particle_error(pixels, order, boxes[index], gain, centre, basis)


@piece
def _entropy(pixels: Pixels, order: Order, box: Doubles, rows: int, columns: int) -> float:
    patch = crop(pixels, order, box, rows, columns, np.int64(1))
    grey = np.empty((rows + 2, columns + 2), np.int32)
    for row in range(rows + 2):
        for column in range(columns + 2):
            level = (patch[row, 0, column] + patch[row, 1, column] + patch[row, 2, column]) * 85 + 0.5
            grey[row, column] = min(level, _LEVELS - 1) if level > 0 else 0
    counts = np.zeros((_LEVELS, _LEVELS), np.int32)
    # Σ c ln c over the pairs, which grows by a known amount as each count does.
    concentration = 0.0
    for row in range(rows):
        for column in range(columns):
            around = 0
            for line in grey[row : row + 3]:
                around += line[column] + line[column + 1] + line[column + 2]
            pair = grey[row + 1, column + 1], (around + 4) // 9
            count = counts[pair]
            counts[pair] = count + 1
            if count:
                concentration += (count + 1) * np.log(count + 1.0) - count * np.log(float(count))
    return max(np.log(rows * columns) - concentration / (rows * columns), 0.0)


@kernel
def second_order_entropies(
    pixels: Pixels, order: Order, boxes: Doubles, rows: int, columns: int, out: Doubles
) -> None:
    """Fill `out` (n,) with −Σ p ln p over the pairs (grey level, mean level of the 3×3 neighbourhood).

    Each of `boxes` (n, 4) is first resampled to rows × columns. Grey is the mean of the three colours.
    """
    for index in prange(len(boxes)):
        out[index] = _entropy(pixels, order, boxes[index], rows, columns)
