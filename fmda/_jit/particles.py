"""Judge boxes straight from a frame: the error (19) and entropy (20) of Deng et al. (2014), and likeness."""

import numpy as np
from numba import prange

from fmda._jit.features import gradient, neighbours_in, patch_features
from fmda._jit.policy import kernel, leaf, piece, variable
from fmda._jit.project import Basis, Shape, embedded_distance, energy, mode_product
from fmda._jit.simd import LANES, load, splat, store, total
from fmda._jit.warp import Doubles, Floats, Order, Pixels, crop

_LEVELS = 256
_FLAT_VARIANCE = 1e-7


@leaf
def _differences(patch: Floats, gain: float, centre: Floats, out: Floats) -> float:
    """Set `out` to the features of `patch` less `centre` in one pass, and return its energy."""
    rows, _, columns = centre.shape
    width, scale = patch.shape[2], splat(gain)
    result = 0.0
    for line in range(3 * rows):
        squares = splat(0)
        for column in range(0, columns, LANES):
            middle, at = (line + 3) * width + column + 1, 4 * line * columns + column
            value, across, down, magnitude = gradient(patch, middle, neighbours_in(patch, middle), scale)
            a = value - load(centre, at)
            b = across - load(centre, at + columns)
            c = down - load(centre, at + 2 * columns)
            d = magnitude - load(centre, at + 3 * columns)
            store(out, at, a)
            store(out, at + columns, b)
            store(out, at + 2 * columns, c)
            store(out, at + 3 * columns, d)
            squares += (a * a + b * b) + (c * c + d * d)
        result += total(squares)
    return result


@leaf
def _energy_along_columns(tensor: Floats, columns: int, directions: Floats, count: int) -> float:
    """Return the energy along `count` directions of a flat tensor's last mode, four lines at a time."""
    result = np.float32(0)
    for line in range(0, len(tensor), 4 * columns):
        for direction in range(0, count * columns, columns):
            a = b = c = d = splat(0)
            for column in range(0, columns, LANES):
                weights, at = load(directions, direction + column), line + column
                a, b = a + weights * load(tensor, at), b + weights * load(tensor, at + columns)
                c += weights * load(tensor, at + 2 * columns)
                d += weights * load(tensor, at + 3 * columns)
            result += total(a) ** 2 + total(b) ** 2 + total(c) ** 2 + total(d) ** 2
    return float(result)


@piece
def _dropped_energy(tensor: Floats, shape: Shape, basis: Basis) -> float:
    """Return the energy that the last two modes drop from a flat tensor: each one's, less what both do."""
    directions, counts, _ = basis
    rows, _, columns = shape
    lost = _energy_along_columns(tensor, columns, directions[2], counts[2])
    if counts[1]:
        # Zeros fill the last group of four lines.
        amounts = np.zeros((rows * counts[1] + 3) // 4 * 4 * columns, np.float32)
        mode_product(tensor, shape, directions[1], counts[1], amounts)
        lost += energy(amounts) - _energy_along_columns(amounts, columns, directions[2], counts[2])
    return lost


@piece
def _particle_error(
    pixels: Pixels, order: Order, box: Doubles, gain: float, centre: Floats, basis: Basis
) -> float:
    rows, channels, columns = centre.shape
    directions, counts, dropped = basis
    patch = crop(pixels, order, box, rows, columns, variable(1))
    tensor = np.empty_like(centre)
    values = tensor.reshape(-1)
    if columns % LANES or not dropped.all():
        patch_features(patch, gain, tensor)
        return embedded_distance(values, centre.reshape(-1), centre.shape, basis)
    # The usual case, whole vectors and few dropped directions, needs energies but no projected tensor.
    kept = _differences(patch, gain, centre, tensor) - _dropped_energy(values, centre.shape, basis)
    if counts[0]:
        amounts = np.empty(counts[0] * channels * columns, np.float32)
        mode_product(values, (variable(1), rows, channels * columns), directions[0], counts[0], amounts)
        kept -= energy(amounts) - _dropped_energy(amounts, (counts[0], channels, columns), basis)
    return np.sqrt(max(kept, 0.0))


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
    patch = crop(pixels, order, box, rows, columns, variable(1))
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
            # Indices, since each slice would count a reference.
            for line in range(row, row + 3):
                around += grey[line, column] + grey[line, column + 1] + grey[line, column + 2]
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


@kernel
def likeness(first: Floats, second: Floats, mean_weight: float) -> float:
    """Return the correlation of two patches (rows, channels, columns), with each channel's mean removed.

    It is 0 for a flat patch of any colour. The squared distance between the two patches' means,
    times `mean_weight`, is added to the denominator, as in Lin's concordance.
    """
    rows, channels, columns = first.shape
    count = rows * columns
    ab = aa = bb = apart = 0.0
    for channel in range(channels):
        # Counting from the first entry makes a flat channel exactly zero.
        origin_a, origin_b = first[0, channel, 0], second[0, channel, 0]
        sum_a = sum_b = sum_ab = sum_aa = sum_bb = np.float32(0)
        for row in range(rows):
            for column in range(columns):
                a, b = first[row, channel, column] - origin_a, second[row, channel, column] - origin_b
                sum_a, sum_b = sum_a + a, sum_b + b
                sum_ab, sum_aa, sum_bb = sum_ab + a * b, sum_aa + a * a, sum_bb + b * b
        ab += sum_ab - sum_a * sum_b / count
        aa += sum_aa - sum_a * sum_a / count
        bb += sum_bb - sum_b * sum_b / count
        apart += count * (origin_a - origin_b + (sum_a - sum_b) / count) ** 2
    if min(aa, bb) <= _FLAT_VARIANCE * first.size:
        return 0.0
    return min(ab / (np.sqrt(aa * bb) + mean_weight * apart), 1.0)
