"""The tensor distance: equations (6) to (8) of Deng et al. (2014).

Over a box-shaped neighbourhood, the matrix of g_lm is a Kronecker product of one banded matrix a mode.
Once each factor's Cholesky root has been applied to two tensors, (6) is their Euclidean distance.
"""

import numpy as np
from numba import prange
from numpy.typing import NDArray

from fmda._jit.policy import kernel, leaf, piece
from fmda._jit.simd import LANES, load, splat, store, total
from fmda._jit.warp import Floats


@leaf
def squared_distance(first: Floats, second: Floats) -> float:
    """Return ‖first − second‖² for two flat arrays."""
    whole = len(first) // LANES * LANES
    lanes = splat(0)
    for index in range(0, whole, LANES):
        difference = load(first, index) - load(second, index)
        lanes += difference * difference
    result = total(lanes)
    for index in range(whole, len(first)):
        rest = first[index] - second[index]
        result += rest * rest
    return result


@kernel
def squared_distances(first: Floats, second: Floats, out: Floats) -> None:
    """Fill `out` (n, m) with the squared distances between the rows of `first` and of `second`."""
    for index in prange(len(first)):
        for other in range(len(second)):
            out[index, other] = squared_distance(first[index], second[other])


@leaf
def _apply_bands(source: Floats, shape: tuple[int, int, int], bands: Floats, target: Floats) -> None:
    """Multiply by a banded upper-triangular matrix along the middle of (outer, length, inner).

    Vectors overrun: the surplus lanes meet a weight of zero, or a later store overwrites them.
    """
    outer, length, inner = shape
    for block in range(outer):
        start = block * length * inner
        if inner == 1:
            for index in range(0, length, LANES):
                lanes = splat(0)
                for band in range(len(bands)):
                    lanes += load(bands, band * bands.shape[1] + index) * load(source, start + index + band)
                store(target, start + index, lanes)
            continue
        for index in range(length):
            for entry in range(start + index * inner, start + (index + 1) * inner, LANES):
                lanes = splat(0)
                for band in range(min(len(bands), length - index)):
                    lanes += splat(bands[band, index]) * load(source, entry + band * inner)
                store(target, entry, lanes)


@piece
def _whiten(tensor: Floats, lengths: NDArray[np.int64], bands: Floats, out: Floats) -> None:
    size = len(tensor)
    buffers = np.empty((2, size + bands.shape[1] + LANES), np.float32)
    source, target = buffers[0], buffers[1]
    for entry in range(size):
        source[entry] = tensor[entry]
    for entry in range(size, len(source)):
        source[entry] = target[entry] = 0
    inner = size
    for mode in range(len(lengths)):
        outer, inner = size // inner, inner // lengths[mode]
        _apply_bands(source, (outer, lengths[mode], inner), bands[mode], target)
        source, target = target, source
    for entry in range(size):
        out[entry] = source[entry]


@kernel
def whiten_tensors(tensors: Floats, lengths: NDArray[np.int64], bands: Floats, out: Floats) -> None:
    """Apply each mode's Cholesky root to flat `tensors` (n, size) of shape `lengths`, writing `out`.

    `bands[p, k, i]` is the weight that index i of mode p gives to index i + k. It is zero past the end
    of the mode, and padded to whole vectors.
    """
    for index in prange(len(tensors)):
        _whiten(tensors[index], lengths, bands, out[index])
